"""Keeping a difference in the unspliced share, as between cells and nuclei, from passing for an isoform switch.

Unspliced RNA gives reads in exons too, and in other proportions than spliced RNA does. Only reads across a junction are
surely spliced. So where a gene's classes move with the unspliced share, those reads alone are compared.
"""

import numpy as np
import pandas as pd
from scipy import sparse, special

from eqcell.io.classes import ClassRegister, canonical_order
from eqcell.io.tcc import SPLICING_LAYERS, class_genes, class_layers, exons_first, is_unspliced
from eqcell.numerics.groups import merged_columns

DOUBT = 0.05  # a gene's exonic reads are set aside at this p-value, far above that of any switch reported
_SPLICED, _UNSPLICED, _AMBIGUOUS = map(SPLICING_LAYERS.index, ("spliced", "unspliced", "ambiguous"))


def spliced_classes(
    counts: sparse.csr_array, classes: sparse.csr_array, transcripts: pd.DataFrame
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the counts that can tell spliced isoforms apart, and the classes without their unspliced transcripts.

    Both keep their shape. Of classes that have become equal, one holds the counts.
    """
    if not is_unspliced(transcripts).any():
        return counts, classes
    gene, spliced = class_genes(classes, transcripts), exons_first(classes, transcripts)
    layer = class_layers(classes, transcripts, gene)
    used = (layer == _SPLICED) | (layer == _AMBIGUOUS) & _steady(counts, gene, layer)[gene]
    order = canonical_order(classes)
    numbers = ClassRegister(len(transcripts)).add(spliced[order])
    _, first, same = np.unique(numbers, return_index=True, return_inverse=True)
    column = np.empty_like(order)
    column[order] = order[first[same]]
    return merged_columns(counts, np.where(used, column, -1), len(column)), spliced


def _steady(counts: sparse.csr_array, gene: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """Tell the genes whose classes ignore the cells' unspliced share, and whose own share varies only by chance."""
    n_genes = gene.max(initial=0) + 1
    totals = merged_columns(counts, gene, n_genes).astype(float)
    unspliced = merged_columns(counts, np.where(layer == _UNSPLICED, gene, -1), n_genes).astype(float)
    share = unspliced.sum(axis=1) / totals.sum(axis=1).clip(min=1)
    reads = totals.sum(axis=0).clip(min=1)

    # The score test of a trend in the classes' proportions, with a degree of freedom for each class but one.
    mean = share @ totals / reads
    variance = (share**2 @ totals / reads - mean**2).clip(min=1e-12)
    sizes = counts.sum(axis=0)
    seen = np.flatnonzero((gene >= 0) & (sizes > 0))
    squares = ((share @ counts - sizes * mean[gene]) ** 2)[seen] / (sizes * variance[gene])[seen]
    trend = special.chdtrc(np.bincount(gene[seen], minlength=n_genes) - 1, np.bincount(gene[seen], squares, n_genes))

    # Pearson's test that all cells have one unspliced share in the gene.
    own = unspliced.sum(axis=0) / reads
    spread = unspliced.power(2).multiply(totals.power(-1)).sum(axis=0) - reads * own**2
    cells = np.bincount(totals.indices, minlength=n_genes)
    even = special.chdtrc(cells - 1, spread / (own * (1 - own)).clip(min=1e-12))
    return ~(np.fmin(trend, even) < DOUBT)
