"""What is learnt once from all genes, in a matrix from which any run of whole genes can be cut and scored alone."""

import anndata as ad
import numpy as np
from scipy import sparse

from eqcell.errors import NotApplicable
from eqcell.io.classes import canonical_order
from eqcell.io.lengths import lengths_of
from eqcell.io.tcc import class_genes, class_transcripts, gene_table
from eqcell.numerics.blas import serial_blas
from eqcell.numerics.components import principal_components
from eqcell.numerics.groups import membership
from eqcell.numerics.order import fingerprints
from eqcell.steps.isoforms.axes import FOLDS, Axes, above_noise, learn_axes
from eqcell.steps.isoforms.comparison import Comparison
from eqcell.steps.isoforms.genes import Genes
from eqcell.steps.isoforms.switches import FEWEST_CELLS
from eqcell.steps.isoforms.unspliced import spliced_classes
from eqcell.study import Study

SHORTEST = 100  # effective length


def prepare(study: Study, comparison: Comparison, seed: int) -> ad.AnnData:
    """Return the cells in a canonical order by the classes by gene, with each fold's axes."""
    adata, codes = study.adata, comparison.codes
    classes = class_transcripts(adata)
    if adata.n_obs < FEWEST_CELLS:
        raise NotApplicable(f"Isoform switches need at least {FEWEST_CELLS} cells, but there are {adata.n_obs}.")
    counts, transcripts = study.counts, adata.uns["transcripts"]
    gene = class_genes(classes, transcripts)
    spliced, classes = spliced_classes(counts, classes, transcripts)
    columns = _informative_classes(spliced, gene, canonical_order(classes))
    order = np.lexsort((*codes.to_numpy().T, fingerprints(counts, seed).hashes))
    prepared = ad.AnnData(
        spliced[order].tocsc()[:, columns],
        obs=codes.iloc[order].assign(row=order),
        var=gene_table(transcripts).reset_index(names="gene").iloc[gene[columns]].set_axis(adata.var_names[columns]),
        varm={"transcripts": classes[columns]},
        uns={
            "transcripts": transcripts["id"].to_numpy(object),
            "lengths": _effective_lengths(adata),
            "groups": np.array(comparison.groups, object),
            "batch": comparison.batch,
            "replicate": comparison.replicate,
            "free": comparison.free,
        },
    )
    if comparison.free:
        batches = codes["batch"].to_numpy() if comparison.batch else None
        by_gene = counts @ membership(gene, gene.max() + 1, dtype=np.int32)  # unsorted, which the components allow
        expression = principal_components(by_gene, batches, seed=seed)[order]
        prepared.obsm["expression"] = expression[:, : above_noise(expression.var(axis=0))]
    genes = genes_of(prepared)
    with serial_blas():
        folds, axes = learn_axes(genes, prepared.obs["batch"].to_numpy(np.int32, copy=True), seed)
    prepared.var["fold"] = np.repeat(folds, np.diff(genes.starts))
    for fold, own in enumerate(axes):
        prepared.obsm[f"isoform{fold}"], prepared.obsm[f"technical{fold}"] = own.isoform, own.technical
    return prepared


def gene_starts(prepared: ad.AnnData) -> np.ndarray:
    """Return each gene's first class in a prepared matrix, and the number of classes."""
    return np.r_[np.flatnonzero(~prepared.var["gene"].duplicated()), prepared.n_vars]


def genes_of(prepared: ad.AnnData) -> Genes:
    counts, classes = sparse.csc_array(prepared.X), sparse.csr_array(prepared.varm["transcripts"])
    return Genes(counts, classes, prepared.uns["lengths"], gene_starts(prepared))


def axes_of(prepared: ad.AnnData) -> list[Axes]:
    return [Axes(prepared.obsm[f"isoform{fold}"], prepared.obsm[f"technical{fold}"]) for fold in range(FOLDS)]


def _informative_classes(counts: sparse.csr_array, gene: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return, by gene and then in `order`, the classes with reads that lie within one gene and are not its only one."""
    seen = np.zeros(len(gene), bool)
    seen[counts.indices] = True
    columns = order[(seen & (gene >= 0))[order]]
    columns = columns[np.bincount(gene[columns])[gene[columns]] > 1]
    if not len(columns):
        raise NotApplicable("No gene has reads in two classes, so nothing tells its isoforms apart.")
    return columns[np.argsort(gene[columns], kind="stable")]


def _effective_lengths(adata: ad.AnnData) -> np.ndarray:
    """kallisto's, with a floor: else a few reads of a transcript shorter than a fragment would outweigh its gene."""
    lengths = lengths_of(adata)[0]
    return np.maximum(lengths, min(SHORTEST, lengths.max()))
