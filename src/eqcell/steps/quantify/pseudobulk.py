"""Each sample's composition, and its summed counts in each cluster."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.errors import InputError, NotApplicable
from eqcell.io.arrays import column_of
from eqcell.io.results import file_names
from eqcell.io.tcc import class_genes, gene_table
from eqcell.numerics.groups import as_groups, merged_columns, pooled
from eqcell.study import Result

MOST_CLUSTERS = 500


def groups_to_pool(adata: ad.AnnData, pool_by: str) -> pd.Categorical:
    """Return each cell's group in the column of `--pool-by`."""
    if pool_by in ("cluster", "subcluster") and pool_by not in adata.obs:
        raise NotApplicable(
            "There are no clusters to pool. Run `eqcell cluster` first, or name a column of the cells with --pool-by."
        )
    groups = as_groups(column_of(adata, pool_by, "--pool-by"))
    if not 0 < len(groups.categories) <= MOST_CLUSTERS:
        raise InputError(
            f"--pool-by takes 1 to {MOST_CLUSTERS} clusters, but {pool_by!r} has {len(groups.categories):,}."
        )
    return groups


def add_samples(
    found: Result,
    adata: ad.AnnData,
    counts: sparse.csr_array,
    classes: sparse.csr_array | None,
    cluster: pd.Categorical,
    column: str,
) -> None:
    """Add the table `composition` and the matrix `sample_counts`."""
    sample = as_groups(column_of(adata, column, "--sample-column"))
    n_samples, n_clusters = len(sample.categories), len(cluster.categories)
    known = (sample.codes >= 0) & (cluster.codes >= 0)
    if not known.any() or n_samples > max(adata.n_obs // 2, 1):
        raise InputError(
            f"--sample-column: {column!r} has {n_samples:,} values for {known.sum():,} clustered cells. "
            "Name a column whose samples hold several cells each."
        )
    pool = np.where(known, sample.codes.astype(np.int64) * n_clusters + cluster.codes, -1)
    pairs = pd.MultiIndex.from_product([sample.categories, cluster.categories], names=["sample", "cluster"])
    table = pairs.to_frame(index=False)
    table["cells"] = np.bincount(pool[known], minlength=len(table))
    table["share"] = table["cells"] / table.groupby("sample")["cells"].transform("sum").clip(lower=1)
    found.tables["composition"] = table

    sums, genes = pooled(counts, pool, len(table)), adata.var.filter(["symbol"])
    if classes is not None:
        genes = gene_table(adata.uns["transcripts"])[["symbol"]]
        sums = merged_columns(sums, class_genes(classes, adata.uns["transcripts"]), len(genes))
    described = table.drop(columns="share").assign(counts=sums.sum(axis=1))
    by_sample = adata.obs.drop(columns=[column, *described], errors="ignore").groupby(sample, observed=True)
    constant = by_sample.first().loc[:, by_sample.nunique(dropna=False).max() == 1]
    described = described.join(constant.rename(index=str), on="sample")
    # These names are valid in R, which would otherwise change them in one table and not in the other.
    names = file_names((described["cluster"] + "_" + described["sample"]).str.replace("-", "_"))
    described.index = [f"cluster_{name}" for name in names]
    used, seen = described["counts"].to_numpy() > 0, sums.sum(axis=0) > 0
    found.matrices["sample_counts"] = ad.AnnData(sparse.csr_matrix(sums[used][:, seen]), described[used], genes[seen])
    found.figures |= {"samples": n_samples, "sample_column": column}
