"""Which genes the labels make markers, and how well a ranking finds them. Cells with no label are left out."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from eqcell.compute import blocks, in_parallel
from eqcell.errors import NotApplicable
from eqcell.evaluation.agreement import label_codes
from eqcell.numerics.groups import membership

JUDGED_SHARE = 0.3
TRUE_MARKERS = 200
SMALLEST_TYPE = 5
LEAST_AUROC = 0.7
INSIDE, OUTSIDE, PURITY = 0.7, 0.2, 0.7
_BLOCK = 1 << 19  # non-zeros ranked at once


def true_markers(counts: sparse.sparray | sparse.spmatrix, labels: ArrayLike) -> pd.DataFrame:
    """Flag the true markers among the 30% of genes with the highest mean of log2(1 + count / size factor).

    Returns
    -------
    A row for each judged gene, indexed by its column in `counts` (cells by genes), with two independent definitions.
    `gap`, MarcoPolo's: the 200 genes with the widest step between their sorted type means, if over two-fold.
    `specific`: each type's equal part of 200 genes by the AUROC of that type against all other cells, if over 0.7.
    """
    labelled, members = _types(labels)
    counts = sparse.csr_array(counts)
    logged = _log_normalised(counts if labelled.all() else counts[labelled])
    totals = np.bincount(logged.indices, logged.data, logged.shape[1])
    judged = np.flatnonzero(totals >= np.quantile(totals, 1 - JUDGED_SHARE))
    logged = logged[:, judged].tocsc()

    means = (members @ logged).toarray() / members.sum(axis=1)[:, None]
    step = np.diff(np.sort(means, axis=0), axis=0).max(axis=0, initial=0)
    aurocs = np.hstack(in_parallel(lambda genes: _aurocs(logged[:, genes], members), blocks(logged.indptr, _BLOCK)))
    specific = [_leading(auroc, max(TRUE_MARKERS // len(aurocs), 1)) & (auroc > LEAST_AUROC) for auroc in aurocs]
    return pd.DataFrame({"gap": _leading(step, TRUE_MARKERS) & (step > 1), "specific": np.any(specific, 0)}, judged)


def marker_auc(ranked: ArrayLike, truth: pd.DataFrame) -> dict[str, float]:
    """Return, for each definition, the chance that a true marker stands before another judged gene.

    `ranked` lists genes best first, named as in the index of `truth`; those that it lacks tie for last. A definition
    under which no gene is a marker, or every one, has no AUC and is left out.
    """
    place = pd.Series(pd.Index(np.asarray(ranked)).get_indexer(truth.index), truth.index)
    ranks = place.mask(place < 0).rank(ascending=False, na_option="top")
    return {
        str(name): float(_auroc(ranks[flags].sum(), flags.sum(), len(flags)))
        for name, flags in truth.items()
        if 0 < flags.sum() < len(flags)
    }


def recovering_genes(on: sparse.sparray | sparse.spmatrix, labels: ArrayLike) -> pd.Series:
    """Return, for each type of 5 cells or more, the first column of `on` (cells by genes) that picks it out, or -1.

    A gene picks out a type if it is on in over 70% of its cells and under 20% of the others, and over 70% of its
    on-cells are of that type. Without the last, a lineage's gene would pick out each small type in the lineage.
    """
    labelled, members = _types(labels)
    on = sparse.csr_array(on, dtype=bool)[labelled]
    hits, sizes = (members @ on).toarray(), members.sum(axis=1)[:, None]
    picks = (hits / sizes > INSIDE) & ((on.sum(axis=0) - hits) / (labelled.sum() - sizes) < OUTSIDE)
    picks &= hits > PURITY * on.sum(axis=0)
    codes, names = label_codes(labels)
    first = [next(iter(np.flatnonzero(row)), -1) for row in picks]
    return pd.Series(first, names[np.bincount(codes[labelled]) >= SMALLEST_TYPE])


def _types(labels: ArrayLike) -> tuple[np.ndarray, sparse.csr_array]:
    """Return which cells have a label, and ones at types by those cells. A type too small to judge has no row."""
    codes, names = label_codes(labels)
    labelled = codes >= 0
    codes = codes[labelled]
    large = np.bincount(codes) >= SMALLEST_TYPE
    if len(names) < 2 or not large.any():
        raise NotApplicable(f"Markers are judged on two labels or more, one with at least {SMALLEST_TYPE} cells.")
    return labelled, membership(codes, len(large)).T.tocsr()[large]


def _log_normalised(counts: sparse.csr_array) -> sparse.csr_array:
    depths = counts.sum(axis=1, dtype=np.float64)
    scaled = counts.data * np.repeat(depths.mean() / np.maximum(depths, 1), np.diff(counts.indptr))
    logged = sparse.csr_array((np.log2(1 + scaled.astype(np.float32)), counts.indices, counts.indptr), counts.shape)
    return logged if logged.data.all() else logged.multiply(logged > 0).tocsr()


def _aurocs(values: sparse.csc_array, members: sparse.csr_array) -> np.ndarray:
    """Return types by genes. Only the positive values are sorted, as all zeros share the lowest rank."""
    stored = np.diff(values.indptr)
    gene = np.repeat(np.arange(len(stored)), stored)
    keys = gene << 32 | values.data.view(np.int32)  # positive floats sort as their bits do
    _, tie, ties = np.unique(keys, return_inverse=True, return_counts=True)
    among_stored = (np.cumsum(ties) - (ties - 1) / 2)[tie] - values.indptr[gene]
    zeros = values.shape[0] - stored
    above_zero = sparse.csc_array((among_stored + (zeros[gene] - 1) / 2, values.indices, values.indptr), values.shape)
    sizes = members.sum(axis=1)[:, None]
    return _auroc((members @ above_zero).toarray() + sizes * (zeros + 1) / 2, sizes, values.shape[0])


def _auroc(rank_sum: np.ndarray, inside: np.ndarray, total: int) -> np.ndarray:
    """Mann and Whitney's U of a group, as a share of its pairs with the rest."""
    return (rank_sum - inside * (inside + 1) / 2) / (inside * (total - inside))


def _leading(scores: np.ndarray, count: int) -> np.ndarray:
    leads = np.zeros(len(scores), bool)
    leads[np.argsort(-scores, kind="stable")[:count]] = True
    return leads
