"""MarcoPolo's scores and order (Kim et al., 2022), as its program `marcopolo-pytorch` 1.1.1 gives them."""

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.compute import in_parallel, row_blocks
from eqcell.numerics.blas import serial_blas
from eqcell.steps.markers.cell_sets import overlaps, packed

KEPT_SHARE = 0.3  # of the genes, by mean log expression
SUPPORT = 70  # per cent of the smaller of two sets that they must have in common
BLOCK = 128  # genes that are compared with all voters at once
Z_CAP = 10
MIN_LOG10_FOLD = 0.6
MIN_ON = 10
MAX_ON_SHARE = 0.7


def expressed_genes(counts: sparse.csr_array, order: np.ndarray, size_factors: np.ndarray) -> np.ndarray:
    """Return the 30% of the detected genes that have the highest mean log expression in the rows `order`."""

    def add_up(run: slice) -> np.ndarray:
        part = counts[order[run]]
        logged = np.log1p(part.data / np.repeat(size_factors[run], np.diff(part.indptr)))
        return np.bincount(part.indices, logged, counts.shape[1])

    sums = np.sum(in_parallel(add_up, row_blocks(counts.indptr, order, 10**6, 200)), axis=0)
    return np.flatnonzero(sums >= np.quantile(sums[sums > 0], 1 - KEPT_SHARE))


def leading_plane(counts: sparse.csr_array) -> np.ndarray:
    """Return the first two principal components of log(1 + counts per 10,000), z-scored and capped.

    The cap only ever touches stored entries, so the matrix stays sparse and is centred implicitly.
    """
    from scipy.sparse.linalg import LinearOperator, svds

    n_cells, n_genes = counts.shape
    values = np.log1p(1e4 * counts.data / np.repeat(counts.sum(axis=1), np.diff(counts.indptr)))
    means = np.bincount(counts.indices, values, n_genes) / n_cells
    spreads = np.sqrt((np.bincount(counts.indices, values**2, n_genes) / n_cells - means**2).clip(1e-12))
    values = np.minimum(values / spreads[counts.indices], (Z_CAP + means / spreads)[counts.indices])
    scaled = sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)
    centre = scaled.mean(axis=0)
    with serial_blas():
        if min(counts.shape) <= 50:
            left, lengths, _ = np.linalg.svd(scaled.toarray() - centre, full_matrices=False)
            return (left * lengths)[:, :2]
        matrix = LinearOperator(
            counts.shape,
            matvec=lambda axis: scaled @ axis - centre @ axis,
            rmatvec=lambda scores: scaled.T @ (scores - scores.mean()),
            dtype=float,
        )
        left, lengths, _ = svds(matrix, 2, tol=1e-5, rng=0)
    return left * lengths


def proximity(on: sparse.csc_array, plane: np.ndarray) -> np.ndarray:
    """Return the standard deviation of each gene's on-cells, averaged over two axes; 0 if none is on."""
    plane, sizes = plane.astype(float), np.diff(on.indptr).clip(1)[:, None]
    means, squares = np.hsplit(on.T @ np.hstack([plane, plane**2]) / sizes, 2)
    return np.sqrt((squares - means**2).clip(0)).mean(axis=1)


def voting(on: sparse.csc_array, genes: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """Count, for each of the columns `genes`, the `voters` with which it shares over 70% of the smaller set."""
    needed = (np.diff(on.indptr).astype(np.int64) * SUPPORT // 100).astype(np.int32)
    sets = packed(on, voters)

    def count(start: int) -> np.ndarray:
        block = genes[start : start + BLOCK]
        shared = overlaps(packed(on, block), sets)
        return np.count_nonzero(shared > np.minimum(needed[block, None], needed[voters]), axis=1)

    return np.concatenate(in_parallel(count, range(0, len(genes), BLOCK), "Voting"))


def mean_shift(genes: dict[str, np.ndarray], n_cells: int) -> np.ndarray:
    """Return the mean count of the on-cells, less that of all cells."""
    return genes["on_counts"] / genes["on_cells"].clip(1) - genes["counts"] / n_cells


def bimodality(q_ratio: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Return the better of a gene's two places, from 0: by Q1 / Q2, and by mean(on) - mean(all)."""
    return np.minimum(_places(-q_ratio), _places(-shift))


def published_order(genes: dict[str, np.ndarray], n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the genes' order, best first, and each one's best place under the three scores."""
    n_on, votes = genes["on_cells"], genes["voting"]
    with np.errstate(divide="ignore", invalid="ignore"):
        log_fold = np.log10(genes["on_counts"] / n_on / ((genes["counts"] - genes["on_counts"]) / (n_cells - n_on)))
    by_votes = np.where(votes > 1, _places(votes.astype(float), ascending=False), len(votes))
    best = np.min([by_votes, _places(np.where(n_on, genes["proximity"], np.nan)), genes["bimodality"]], axis=0)
    best[~((log_fold > MIN_LOG10_FOLD) & (n_on > MIN_ON) & (n_on < int(MAX_ON_SHARE * n_cells)))] = len(best)
    return np.lexsort((-log_fold, best)), best


def _places(scores: np.ndarray, *, ascending: bool = True) -> np.ndarray:
    """Number the genes by score. Ties, which are many among votes, fall as pandas leaves them, as in the program."""
    return np.argsort(pd.Series(scores).sort_values(ascending=ascending).index)
