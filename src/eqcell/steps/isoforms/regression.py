"""Weighted least squares of one contrast's scores, over the cells that have reads of its gene.

`cells` are those cells' rows. Batches and columns are given for all cells; scores, totals and weights for these alone.
"""

import numpy as np

from eqcell.compute import kernel

USUAL_CORRELATION = 0.1  # where its estimate starts
FAST = {"reassoc", "contract", "arcp"}  # sums may be vectorised


@kernel
def _batches_of(cells: np.ndarray, batch: np.ndarray) -> tuple[np.ndarray, int]:
    """Return these cells' batches, and one more than the highest. Unsigned indices spare a check at each use."""
    own, count = np.empty(len(cells), np.uint32), 1
    for i in range(len(cells)):
        own[i] = code = batch[np.uint32(cells[i])]
        count = max(count, code + 1)
    return own, count


@kernel(fastmath=FAST)
def weigh(
    scores: np.ndarray, totals: np.ndarray, cells: np.ndarray, batch: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the scores less their batch's mean, the cells' weights, and the correlation between two reads of a cell.

    That is the Dirichlet-multinomial's overdispersion: a score has variance 1 / n + correlation (1 - 1 / n), and a
    cell's weight is its inverse.
    """
    n, (own, n_batches) = len(cells), _batches_of(cells, batch)
    alone, weights, centred = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        alone[i] = 1 / totals[i]
        weights[i] = 1 / (alone[i] + USUAL_CORRELATION * (1 - alone[i]))
    sums = np.zeros((n_batches, 2))
    for i in range(n):
        sums[own[i], 0] += weights[i] * scores[i]
        sums[own[i], 1] += weights[i]
    for code in range(n_batches):
        sums[code, 0] /= sums[code, 1]
    for i in range(n):
        centred[i] = scores[i] - sums[own[i], 0]
    for _ in range(2):
        excess, possible = 0.0, 1e-30
        for i in range(n):
            trust = weights[i] * weights[i] * (1 - alone[i])
            excess += trust * (centred[i] * centred[i] - alone[i])
            possible += trust * (1 - alone[i])
        correlation = min(max(excess / possible, 0.0), 1.0)
        for i in range(n):
            weights[i] = 1 / (alone[i] + correlation * (1 - alone[i]))
    return centred, weights, correlation


@kernel(fastmath=FAST)
def within_batches(
    scores: np.ndarray, weights: np.ndarray, cells: np.ndarray, batch: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return the columns and then the scores, less their batch's means and times the roots of the weights.

    Also return how many batches have cells.
    """
    width, (own, n_batches) = columns.shape[1], _batches_of(cells, batch)
    table, means, sizes = np.empty((len(cells), width + 1)), np.zeros((n_batches, width + 1)), np.zeros(n_batches)
    for i in range(len(cells)):
        cell, code, weight = np.uint32(cells[i]), own[i], weights[i]
        for j in range(width):
            means[code, j] += weight * columns[cell, j]
        means[code, width] += weight * scores[i]
        sizes[code] += weight
    present = 0
    for code in range(n_batches):
        present += sizes[code] > 0
        for j in range(width + 1):
            means[code, j] /= sizes[code] + 1e-300
    for i in range(len(cells)):
        cell, code, root = np.uint32(cells[i]), own[i], np.sqrt(weights[i])
        for j in range(width):
            table[i, j] = (columns[cell, j] - means[code, j]) * root
        table[i, width] = (scores[i] - means[code, width]) * root
    return table, present


@kernel(fastmath=FAST)
def orthonormal(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply Gram and Schmidt's process to all columns but the last, the response.

    Return the mixes, so that `table @ mixes.T` is the basis, and the response's coordinates in it. A column that
    earlier ones explain gets a mix of zeros.
    """
    gram, width = np.dot(table.T, table), table.shape[1] - 1
    mixes, coordinates = np.zeros((width, width + 1)), np.zeros(width)
    for j in range(width):
        mixes[j, j], left = 1, gram[j, j]
        for earlier in range(j):
            overlap = 0.0
            for k in range(earlier + 1):
                overlap += mixes[earlier, k] * gram[j, k]
            left -= overlap * overlap
            for k in range(earlier + 1):
                mixes[j, k] -= overlap * mixes[earlier, k]
        scale = 1 / np.sqrt(left) if left > 1e-9 * (gram[j, j] + 1e-9) else 0.0
        for k in range(j + 1):
            mixes[j, k] *= scale
            coordinates[j] += mixes[j, k] * gram[width, k]
    return mixes, coordinates


@kernel(fastmath=FAST)
def fit(table: np.ndarray, nuisance: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    """Regress the last column on the others, of which the first are `nuisance` and the rest are tested.

    Return the response without the nuisance, what the tested columns fit of it, each row's leverage on those, and the
    ranks of both sets.
    """
    mixes, coordinates = orthonormal(table)
    basis, width = np.dot(mixes, table.T), len(mixes)
    rest, fitted, leverage = table[:, width].copy(), np.zeros(len(table)), np.zeros(len(table))
    nuisance_rank, tested_rank = 0, 0
    for j in range(width):
        axis, coordinate = basis[j], coordinates[j]
        if j < nuisance:
            nuisance_rank += mixes[j, j] > 0
            for i in range(len(table)):
                rest[i] -= coordinate * axis[i]
        else:
            tested_rank += mixes[j, j] > 0
            for i in range(len(table)):
                fitted[i] += coordinate * axis[i]
                leverage[i] += axis[i] * axis[i]
    return rest, fitted, leverage, nuisance_rank, tested_rank
