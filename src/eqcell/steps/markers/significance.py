"""A p-value for each gene that assumes no law for its counts.

The null is that, among cells of one batch and depth, a gene is independent of all other genes. Neighbours found with
a gene's help would always seem to agree on it, so the genes are split into two halves, and each gene is tested against
principal axes of the other half. Each half has its own measure of depth, as a shared one would tie them together.

The statistic for an axis z is ``sum(a z)``, with `a` the gene's ranks. Its variance is that under shuffling within
strata of batch and depth. Its tail is a Chernoff bound, which unlike a normal tail allows for a gene seen in ten cells
meeting an axis that ten cells dominate. With V the variance and A the largest centred rank, Bennett's argument bounds
the log moment generating function at u / A by

    V / A^2 psi(u),   psi(u) = mean(exp(u |z|) - 1 - u |z|) / mean(z^2).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from eqcell.numerics.groups import group_means
from eqcell.steps.markers.centring import centred, without_values
from eqcell.steps.markers.design import combined
from eqcell.steps.markers.halves import Halves
from eqcell.steps.markers.shards import each_count, gene_sums, rank_scores, weighted_sums

CELLS_PER_AXIS = 10  # more axes than this allows would be noise, and each costs power


@dataclass(frozen=True)
class CrossAxes:
    """For each half of the genes, the axes of the other half."""

    halves: np.ndarray  # of the genes, 0 or 1
    axes: np.ndarray  # halves by cells by axes, of mean zero in each stratum
    depths: np.ndarray  # halves by cells, of mean one
    strata: np.ndarray  # halves by cells
    sizes: np.ndarray  # of the strata, which are the same in both halves
    variances: np.ndarray  # halves by strata by axes
    tails: np.ndarray  # halves by axes by 2 by points: see `_tail`


def cross_axes_of(halves: Halves, groups: np.ndarray, values: Sequence[np.ndarray]) -> CrossAxes:
    """Take out of each half's axes what its own depth, the other's and the covariates explain."""
    strata = np.array([_strata(depth, groups) for depth in halves.depths])
    points = halves.points[:, :, : len(groups) // CELLS_PER_AXIS]
    axes, sizes = np.zeros(points.shape, np.float32), np.bincount(strata[0])
    for half, own in enumerate(strata):
        others = centred(points[1 - half], strata[1 - half])
        axes[half] = centred(without_values(others, values, own), own)
    unbiased = (sizes / np.maximum(sizes - 1, 1))[:, None]
    variances = np.array([group_means(axes[half] ** 2, own) * unbiased for half, own in enumerate(strata)])
    tails = np.array([[_tail(axis) for axis in half.T] for half in axes])
    return CrossAxes(halves.of_genes, axes, halves.depths, strata, sizes, variances, tails)


def _tail(axis: np.ndarray) -> np.ndarray:
    """Tabulate the Legendre transform of psi: arguments, and square roots of values, which are near linear."""
    magnitudes = np.abs(axis)
    step = float(magnitudes.max()) / 100 + 1e-9
    tallies = np.bincount((magnitudes / step).astype(np.intp))
    z = step * (1 + np.arange(len(tallies)))
    weights = tallies / (tallies * z**2).sum()
    u = np.append(0, np.geomspace(0.01, 50, 60)) / z[-1]
    grown = np.expm1(u[:, None] * z)
    psi, slope = ((grown - u[:, None] * z) * weights).sum(axis=1), (grown * z * weights).sum(axis=1)
    return np.array([slope, np.sqrt(u * slope - psi)])


def _strata(depths: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Cut each group of n cells by depth into about sqrt(n) strata.

    Each costs a degree of freedom, and the bias that they remove grows with the cells, so a small experiment has fewer.
    """
    sizes = np.bincount(groups)
    places = np.argsort(np.lexsort((depths, groups))) - (np.cumsum(sizes) - sizes)[groups]
    n_strata = np.minimum(np.sqrt(sizes), sizes / max(4, 1000 / len(groups))).astype(int)
    return combined([groups, places * n_strata[groups] // sizes[groups]], len(groups))[0]


def log_p_values(counts: sparse.csc_array, genes: np.ndarray, cross_axes: CrossAxes) -> np.ndarray:
    """Return the natural log of each gene's p-value, corrected for trying both tails of every axis."""
    (n_cells, n_genes), halves = counts.shape, cross_axes.halves[genes]
    cells = counts.indices + each_count((halves * n_cells).astype(np.int32), counts)  # within the stacked halves
    scores = rank_scores(counts, cross_axes.depths.take(cells))
    sums = weighted_sums(scores, cells, counts, cross_axes.axes.reshape(2 * n_cells, -1))

    sizes = cross_axes.sizes
    keys = each_count(np.arange(n_genes) * len(sizes), counts) + cross_axes.strata.take(cells)
    first, second = (
        np.bincount(keys, scores.astype(float) ** power, n_genes * len(sizes)).reshape(n_genes, -1) for power in (1, 2)
    )
    both = np.einsum("gs,hsk->hgk", (second - first**2 / sizes).clip(0), cross_axes.variances)
    variances = both[halves, np.arange(n_genes)] + 1e-9

    mean = gene_sums(scores, counts) / n_cells
    largest = np.maximum(np.maximum.reduceat(scores, counts.indptr[:-1]) - mean, mean)
    ratios, roots = np.abs(sums) * largest[:, None] / variances, np.empty(sums.shape)
    for half, tails in enumerate(cross_axes.tails):
        for axis, tail in enumerate(tails):
            roots[halves == half, axis] = np.interp(ratios[halves == half, axis], *tail)
    evidence = variances * (roots / largest[:, None]) ** 2
    return np.minimum(np.log(2 * sums.shape[1]) - evidence.max(axis=1), 0)
