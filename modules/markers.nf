include { coresFor ; memoryFor } from './resources.nf'

// Find size factors and neighbours once, and cut the genes into shards of about equal work. One shard's worth is
// finished here.
process PREPARE_GENES {
    cpus { coresFor(counts, 20) }
    memory { memoryFor(counts, 3, task.attempt) }

    input:
    path counts, stageAs: 'input/*'
    val job

    output:
    path 'prepared.h5ad', emit: prepared, optional: true
    path 'shard_*.h5ad', emit: shards, optional: true
    path '{markers.csv,modules.csv,genes.h5ad}', emit: results, optional: true
    path 'info/markers.json', emit: info

    script:
    """
    eqcell-task stage prepare ${counts} ${job.flags.markers} ${job.flags.fit} --threads ${task.cpus} -o .
    """
}

// Fit the mixture to one shard of genes, and call their on-cells.
process FIT_GENES {
    tag "${shard.baseName}"
    label 'scattered'
    label 'gpu'
    cpus { coresFor(shard, 50) }
    memory { memoryFor([prepared, shard], 4, task.attempt) }

    input:
    tuple path(prepared), path(shard)
    val job

    output:
    path 'fit_*.h5ad'

    script:
    """
    eqcell-task stage fit ${prepared} ${shard} ${job.flags.fit} --threads ${task.cpus} -o .
    """
}

// Rank the genes of all shards, and group them into modules.
process RANK_GENES {
    cpus { coresFor(counts, 20) }
    memory { memoryFor(counts, 3, task.attempt) }

    input:
    path counts, stageAs: 'input/*'
    path prepared
    path fits
    val job

    output:
    path '{markers.csv,modules.csv,genes.h5ad}', emit: results
    path 'info/markers.json', emit: info

    script:
    """
    eqcell-task stage rank ${counts} ${prepared} ${fits} --threads ${task.cpus} -o .
    """
}

workflow MARKERS {
    take:
    counts // one matrix, of genes or of classes
    job

    main:
    PREPARE_GENES(counts, job)
    FIT_GENES(PREPARE_GENES.out.prepared.combine(PREPARE_GENES.out.shards.flatten()), job)
    RANK_GENES(counts, PREPARE_GENES.out.prepared, FIT_GENES.out.collect(sort: { a, b -> a.name <=> b.name }), job)
    results = RANK_GENES.out.results.mix(PREPARE_GENES.out.results).flatten()
    // Without shards nothing is ranked, and the first step's record is the stage's.
    info = RANK_GENES.out.info.concat(PREPARE_GENES.out.info).first()

    emit:
    results
    info
}
