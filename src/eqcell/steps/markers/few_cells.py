"""A second test for a small experiment, where the bound of `significance` is too loose to find anything.

It is an F-test of a gene's ranks on the leading axes of the other half of the genes, given depth and covariates. These
axes are of log expression, as a few cells would own those of Pearson residuals. The F-test takes the noise to be even,
and is too bold where gene and axes both vary most in the same cells, such as the deepest. Each gene's statistic is
therefore divided by the axes' mean leverage in the cells where it varies.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

from eqcell.numerics.blas import serial_blas
from eqcell.steps.markers.design import standardised
from eqcell.steps.markers.halves import Halves
from eqcell.steps.markers.shards import log_expression, rank_scores

FEW = 500  # cells
CELLS_PER_AXIS = 16
MAX_AXES = 8


def few_cell_p_values(
    counts: sparse.csr_array, genes: np.ndarray, halves: Halves, groups: np.ndarray, values: Sequence[np.ndarray]
) -> np.ndarray:
    """Return a p-value for every column, which is 1 outside `genes`. The rows are the cells of `halves`."""
    p_values, columns = np.ones(counts.shape[1]), counts.tocsc()
    sides = [genes[halves.of_genes[genes] == half] for half in (0, 1)]
    with serial_blas():
        known = [_basis(groups, [np.log(depths + 0.01), *values]) for depths in halves.depths]
        for own, other in ((0, 1), (1, 0)) if all(map(len, sides)) else ():
            part, rest = columns[:, sides[own]], columns[:, sides[other]]
            logs = _residuals(rest, log_expression(rest, halves.depths[other][rest.indices]), known[other])
            ranks = _residuals(part, rank_scores(part, halves.depths[own][part.indices]), known[own])
            p_values[sides[own]] = _f_test(ranks, logs, known[own])
    return p_values


def _f_test(ranks: np.ndarray, logs: np.ndarray, known: np.ndarray) -> np.ndarray:
    free = len(known) - known.shape[1]
    n_axes = min(max(round(free / CELLS_PER_AXIS), 1), MAX_AXES)
    variances, axes = np.linalg.eigh(logs @ logs.T)
    axes = axes[:, -n_axes:][:, variances[-n_axes:] > 1e-4 * max(variances[-1], 1)]
    axes = _span(axes - known @ (known.T @ axes))
    if not 0 < (n_axes := axes.shape[1]) < free:
        return np.ones(ranks.shape[1])
    leverage = known @ (known.T @ (axes**2).sum(axis=1)) * len(known) / n_axes  # smooth, and of mean one
    squares = ranks**2
    totals = np.maximum(squares.sum(axis=0), leverage @ squares) + 1e-3
    explained = ((axes.T @ ranks) ** 2).sum(axis=0, dtype=float) / totals
    return special.betainc((free - n_axes) / 2, n_axes / 2, (1 - explained).clip(1e-9))


def _basis(groups: np.ndarray, values: Sequence[np.ndarray]) -> np.ndarray:
    """Return orthonormal columns for the groups, and for a quadratic in each of the values."""
    scores = standardised(values)
    return _span(np.column_stack([np.eye(groups.max() + 1)[groups], *scores, *np.square(scores)]))


def _span(columns: np.ndarray) -> np.ndarray:
    basis, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, lengths > 1e-4].astype(np.float32)


def _residuals(counts: sparse.csc_array, values: np.ndarray, known: np.ndarray) -> np.ndarray:
    dense = sparse.csc_array((values, counts.indices, counts.indptr), counts.shape).toarray()
    return dense - known @ (known.T @ dense)
