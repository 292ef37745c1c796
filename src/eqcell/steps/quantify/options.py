from dataclasses import dataclass

from eqcell.options import FragmentLength, PoolBy, SampleColumn, Seed


@dataclass(frozen=True, kw_only=True)
class Options(Seed, FragmentLength, SampleColumn, PoolBy):
    """Quantify each cluster's transcripts and genes, and sum the counts of each sample and cluster.

    The clusters are those of cells.csv, which `eqcell cluster` writes.
    """

    uses = ("cluster",)
    files = (
        "cluster_genes.csv",
        "cluster_transcripts.csv",
        "sampled_cells.h5ad",
        "composition.csv",
        "sample_pools.csv",
        "sample_counts.csv",
        "sample_counts.h5ad",
    )
