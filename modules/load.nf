include { coresFor ; memoryFor } from './resources.nf'
include { stubbed } from './stub.nf'
include { isCopied ; outlineOf } from './heads.nf'
include { faultOfPath ; parsed ; pathOf ; quoted } from './parameters.nf'

// Read a lone matrix and judge its cells. Of a sheet, a folder of runs or several matrices, only list the samples.
process LOAD_MATRICES {
    cpus { coresFor(given, 50) }
    memory { memoryFor(given, 12, task.attempt) }

    input:
    tuple path(given, stageAs: 'input???/*'), val(origins), val(outlined)
    tuple val(job), path(files, stageAs: 'file??/*')

    output:
    path 'loaded.h5ad', emit: loaded, optional: true
    path 'samples/*.json', emit: samples, optional: true
    path 'info/keep.json', emit: info, optional: true
    path '{tcc.h5ad,raw/*}', optional: true

    script:
    """
    eqcell-task stage load input???/* ${origins.collect { origin -> "--origin ${quoted(origin)}" }.join(' ')} \\
        ${outlined ? '--outlined' : ''} ${job.flags} --threads ${task.cpus} -o .
    """

    stub:
    stubbed(['tcc.h5ad'], 'keep') + '; touch loaded.h5ad'
}

// Read one sample's matrix, and judge its cells.
process JUDGE_SAMPLE {
    tag "${sample.baseName}"
    cpus { coresFor(matrix, 50) }
    memory { memoryFor(matrix, 12, task.attempt) }

    input:
    tuple path(sample), path(matrix, stageAs: 'matrix/*')
    tuple val(job), path(files, stageAs: 'file??/*')

    output:
    path '*.judged.h5ad'

    script:
    """
    eqcell-task stage judge ${sample} matrix/* ${job.flags} --threads ${task.cpus} -o .
    """
}

// Join the samples' kept cells over the union of their genes.
process JOIN_SAMPLES {
    memory { memoryFor(judged, 2, task.attempt) }

    input:
    path samples, stageAs: 'input/*'
    path judged, stageAs: 'input/*'
    tuple val(job), path(files, stageAs: 'file??/*')

    output:
    path 'loaded.h5ad', emit: loaded
    path 'info/keep.json', emit: info, optional: true
    path 'tcc.h5ad', optional: true

    script:
    """
    eqcell-task stage join input/* ${job.flags} -o .
    """
}

def matrixOf(description) {
    def sample = parsed(description)
    def matrix = pathOf(sample.stage)
    if (faultOfPath(matrix)) {
        error("The matrix of sample ${sample.sample.name}, ${sample.stage}, ${faultOfPath(matrix)} Relative paths start at the sheet.")
    }
    return matrix
}

workflow LOAD {
    take:
    given // one list of sheets, folders or matrices
    job

    main:
    inputs = given.map { paths ->
        def outlined = paths.any { path -> isCopied(path) && (paths.size() > 1 || path.isDirectory()) }
        [outlined ? paths.collect { path -> outlineOf(path) } : paths, paths.collect { path -> path.toUriString() }, outlined]
    }
    LOAD_MATRICES(inputs, job)
    samples = LOAD_MATRICES.out.samples.flatten()
    JUDGE_SAMPLE(samples.map { sample -> [sample, matrixOf(sample)] }, job)
    JOIN_SAMPLES(samples.collect(sort: { path -> path.name }), JUDGE_SAMPLE.out.collect(sort: { path -> path.name }), job)
    loaded = LOAD_MATRICES.out.loaded.mix(JOIN_SAMPLES.out.loaded).first()
    info = LOAD_MATRICES.out.info.mix(JOIN_SAMPLES.out.info)

    emit:
    loaded // the study after its first two steps
    info // the record of tcc.h5ad and raw/, if there are any
}
