include { coresFor ; memoryFor } from './resources.nf'

// Judge the clusters and markers against labels, and test how the clusters hold with fewer reads.
process EVALUATE {
    // It clusters a sample of the cells at four depths, however many there are.
    cpus { Math.min(4, coresFor(counts, 20)) }
    memory { memoryFor(counts, 3, task.attempt) }

    input:
    path counts, stageAs: 'input/*'
    path earlier, stageAs: 'earlier/*' // cells.csv and genes.h5ad, unless their stages were skipped
    val job

    output:
    path '*.csv', emit: results, optional: true
    path 'info/*.json', emit: info

    script:
    """
    eqcell-task stage evaluate ${counts} --earlier earlier ${job.flags.evaluate} --threads ${task.cpus} -o .
    """
}
