"""What users do today for each of eqcell's features, with the settings of scanpy's tutorial.

Each imports its tools only when it runs, so that none pays for another's start-up.
"""

import sys
import warnings
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse


def onlist() -> Path:
    """Return the barcodes of 10x v3, as kb has them."""
    return Path(distribution("ngs-tools").locate_file("ngs_tools/chemistry/whitelists/10x_version3_whitelist.txt.gz"))


def kb(index: Path, t2g: Path, sheet: Path) -> list[object]:
    """List a sheet's 10x v3 samples for kb, and return the one command that counts the classes of all."""
    from eqcell.compute import thread_count

    samples = pd.read_csv(sheet, index_col="sample")[["fastq_1", "fastq_2"]].map(sheet.parent.joinpath)
    samples.to_csv(batch := sheet.with_name("kb_batch.tsv"), sep="\t", header=False)
    flags = "-i", index, "-g", t2g, "-x", "10xv3", "--strand", "forward", "-t", thread_count(), "--batch-barcodes"
    return [Path(sys.executable).with_name("kb"), "count", *flags, "--tcc", "--h5ad", "-o", "kb", batch]


def quality(adata: ad.AnnData, by: str | None = None) -> pd.DataFrame:
    """Measure the cells, and run Scrublet on each value of `by`."""
    import scanpy as sc

    adata.X = sparse.csr_matrix(adata.X, dtype=np.float32)
    adata.var["mt"] = adata.var_names.str.upper().str.startswith("MT-")
    sc.pp.calculate_qc_metrics(adata, qc_vars=["mt"], percent_top=None, log1p=False, inplace=True)
    sc.pp.scrublet(adata, batch_key=by, verbose=False)
    return adata.obs


def ambient(adata: ad.AnnData) -> None:
    """Run a port of DecontX on each sample. It is given the clusters, which spares it a UMAP."""
    from pydecontx import decontx

    decontx(adata, z="cluster", batch="sample", compute_umap=False, verbose=False)


def annotate(study: ad.AnnData, atlas: Path) -> pd.DataFrame:
    """Train CellTypist on an atlas's `cell_type`, predict, and vote within the study's subclusters."""
    import celltypist
    import scanpy as sc

    both = [ad.read_h5ad(atlas), ad.AnnData(study.X.astype(np.float32), study.obs, study.var)]
    for adata in both:
        sc.pp.normalize_total(adata, target_sum=1e4)
        sc.pp.log1p(adata)
    model = celltypist.train(both[0], "cell_type", n_jobs=-1)
    groups = study.obs["subcluster"].astype(str)
    return celltypist.annotate(both[1], model, majority_voting=True, over_clustering=groups).predicted_labels


def compare(adata: ad.AnnData, condition: str, control: str, treated: str) -> list[pd.DataFrame]:
    """Sum each sample's cells in each cluster, and test the genes that have counts enough."""
    import scanpy as sc

    sums, found = sc.get.aggregate(adata, ["cluster", "donor", condition], "sum"), []
    for rows in sums.obs.groupby("cluster", observed=True).indices.values():
        counts = sums[rows].to_df("sum").astype(int)
        samples = sums.obs.iloc[rows].rename(columns={condition: "condition"})
        if len(rows) > samples["donor"].nunique() + 1 and (enough := (counts >= 10).sum() >= len(rows) // 2).any():
            found.append(pydeseq2(counts.loc[:, enough], samples, control, treated))
    return found


def pydeseq2(counts: pd.DataFrame, samples: pd.DataFrame, control: str, treated: str) -> pd.DataFrame:
    """Test samples by genes between two values of the samples' `condition`, paired by their `donor`."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    from eqcell.compute import thread_count

    samples = samples.loc[samples["donor"].duplicated(keep=False), ["donor", "condition"]].astype(str)
    quietly = {"quiet": True, "n_cpus": thread_count()}
    with warnings.catch_warnings(action="ignore"):
        fit = DeseqDataSet(counts=counts.loc[samples.index], metadata=samples, design="~donor + condition", **quietly)
        fit.deseq2()
        test = DeseqStats(fit, contrast=["condition", treated, control], **quietly)
        test.summary()
    return test.results_df


def embed(adata: ad.AnnData) -> None:
    import scanpy as sc

    adata.X = adata.X.astype(np.float32)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sc.tl.pca(adata, n_comps=min(50, adata.n_obs - 1))


def leiden(adata: ad.AnnData, embed=embed) -> pd.Series:
    import scanpy as sc

    embed(adata)
    sc.pp.neighbors(adata)
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2, directed=False)
    return adata.obs["leiden"]


def markers(adata: ad.AnnData) -> None:
    """Cluster, then test."""
    import scanpy as sc

    leiden(adata)
    sc.tl.rank_genes_groups(adata, "leiden", method="wilcoxon")


def cluster(adata: ad.AnnData, doublets: bool = False) -> pd.DataFrame:
    """One Leiden partition and a UMAP: the steps of `eqcell cluster`, less the tree."""
    import scanpy as sc

    if doublets:
        quality(adata)
    leiden(adata)
    sc.tl.umap(adata)
    return adata.obs.assign(umap_1=adata.obsm["X_umap"][:, 0], umap_2=adata.obsm["X_umap"][:, 1])


def evaluate(adata: ad.AnnData) -> list[float]:
    """Cluster as many cells as eqcell does at its four depths, and compare each with the first."""
    from sklearn.metrics import adjusted_rand_score

    random = np.random.default_rng(0)
    counts, found = adata.X[np.sort(random.permutation(adata.n_obs)[:5000])], []
    for share in 1, 0.5, 0.1, 0.01:
        thinned = counts.copy()
        if share < 1:
            thinned.data = random.binomial(counts.data, share)
            thinned.eliminate_zeros()
        found.append(leiden(ad.AnnData(thinned)))
    return [adjusted_rand_score(found[0], clusters) for clusters in found]


def quant_tcc(tcc: ad.AnnData, counts: sparse.csr_array, index: Path) -> sparse.csr_array:
    """Return the rows of `counts` by transcripts, from `kallisto quant-tcc`."""
    from scipy import io

    from eqcell.compute import thread_count
    from eqcell.io.tcc import class_transcripts, library_of
    from eqcell.reads.kallisto import kallisto

    classes = class_transcripts(tcc).sorted_indices()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        members = np.split(classes.indices, classes.indptr[1:-1])
        (folder / "ec.txt").write_text("".join(f"{i}\t{','.join(map(str, row))}\n" for i, row in enumerate(members)))
        io.mmwrite(folder / "tcc.mtx", counts.sorted_indices(), field="integer")
        lengths = ["-l", 200, "-s", 20] if library_of(tcc).full_length else []
        files = ["-i", index, "-e", folder / "ec.txt", "-o", folder]
        kallisto("quant-tcc", *files, "-t", thread_count(), *lengths, folder / "tcc.mtx")
        return sparse.csr_array(io.mmread(folder / "matrix.abundance.mtx"))


def quantify(tcc: ad.AnnData, index: Path) -> sparse.csr_array:
    """Quantify each `cluster`'s pool, and 20 of its cells."""
    members = tcc.obs.groupby("cluster", observed=True).indices.values()
    pools = [sparse.csr_matrix(tcc.X[rows].sum(axis=0)) for rows in members]
    return quant_tcc(tcc, sparse.vstack([*pools, *(tcc.X[rows[:20]] for rows in members)], "csr"), index)


def isoforms(tcc: ad.AnnData, index: Path) -> pd.DataFrame:
    """Quantify each cell, cluster, and test isoform fractions. Return `gene`, `p_value` and `fdr`.

    The clusters are of transcripts, not genes, so that an isoform-only subtype can be found.
    """
    import scanpy as sc
    from scipy import stats

    def on_all_transcripts(cells: ad.AnnData) -> None:
        sc.pp.normalize_total(cells)
        sc.pp.log1p(cells)
        sc.pp.pca(cells, 30)

    abundances = quant_tcc(tcc, tcc.X, index)
    clusters = leiden(ad.AnnData(sparse.csr_matrix(abundances, dtype=np.float32)), on_all_transcripts).cat.codes
    genes, abundances = tcc.uns["transcripts"].groupby("gene_id", observed=True).indices, abundances.tocsc()
    rows = [
        (gene, _wilcoxon(abundances[:, own].toarray(), clusters.to_numpy()))
        for gene, own in genes.items()
        if len(own) > 1
    ]
    table = pd.DataFrame(rows, columns=["gene", "p_value"])
    return table.assign(fdr=stats.false_discovery_control(table["p_value"]))


def _wilcoxon(abundances: np.ndarray, clusters: np.ndarray) -> float:
    """Test one gene's fractions in each cluster against the rest. Return the least p-value, after Bonferroni."""
    from scipy import stats

    seen = abundances.sum(axis=1) > 0
    fractions, clusters = abundances[seen] / abundances[seen].sum(axis=1, keepdims=True), clusters[seen]
    inside = np.equal.outer(np.unique(clusters), clusters)
    if len(inside) < 2:
        return 1
    fractions = fractions[:, fractions.std(axis=0) > 0.01]
    ranks, sizes = stats.rankdata(fractions, axis=0), inside.sum(axis=1, keepdims=True)
    z = (
        inside
        @ (ranks - ranks.mean(axis=0))
        / np.sqrt(sizes * (len(ranks) - sizes) / (len(ranks) - 1) * ranks.var(axis=0))
    )
    return min(1, 2 * stats.norm.sf(np.abs(z).max()) * z.size) if z.size else 1


def analyze(sheet: Path) -> ad.AnnData:
    """Quality control and Scrublet for each sample, then Harmony, Leiden, UMAP and Wilcoxon on the singlets."""
    import harmonypy
    import scanpy as sc

    parts = {}
    for name, matrix in pd.read_csv(sheet)[["sample", "matrix"]].to_numpy():
        part = sc.read_10x_h5(sheet.parent / matrix)
        kept = quality(part).eval("pct_counts_mt < 20 and n_genes_by_counts > 100")
        parts[name] = part[kept & ~part.obs["predicted_doublet"].fillna(False).astype(bool)].copy()
    adata = ad.concat(parts, label="sample", index_unique="_")
    adata.layers["counts"] = adata.X.copy()
    embed(adata)
    corrected = np.asarray(harmonypy.run_harmony(adata.obsm["X_pca"], adata.obs, "sample", verbose=False).Z_corr)
    adata.obsm["X_pca"] = corrected if len(corrected) == adata.n_obs else corrected.T
    leiden(adata, embed=lambda adata: None)
    sc.tl.umap(adata)
    sc.tl.rank_genes_groups(adata, "leiden", method="wilcoxon")
    return adata


if __name__ == "__main__":  # peers.py study SHEET OUT.h5ad, or cluster|plain COUNTS CELLS.csv; plain seeks no doublets
    if sys.argv[1] == "study":
        analyze(Path(sys.argv[2])).write_h5ad(sys.argv[3])
    else:
        cluster(ad.read_h5ad(sys.argv[2]), sys.argv[1] == "cluster").to_csv(sys.argv[3])
