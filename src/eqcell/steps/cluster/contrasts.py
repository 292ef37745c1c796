"""How two groups of cells differ: whether each has markers of its own, and whether the counts support the split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from eqcell.compute import kernel
from eqcell.steps.cluster.tallies import Tally

MARKERS = 10  # of each side
ERRORS = 2  # standard errors taken off each difference
OVERLAP = 0.2  # groups with less than this share of their batches in common are compared as they are
RATE_COST = 1.5  # nats, to state that a feature has a rate of its own


@dataclass
class Contrast:
    """Two groups, with the batches weighted so that both have them in the same shares."""

    one: Tally
    other: Tally
    overlap: float  # the larger share of a group's cells that this leaves, in effect

    @classmethod
    def between(cls, one: Tally, other: Tally) -> "Contrast":
        if len(one.sums) == 1:
            return cls(one, other, 1.0)
        shares = np.array([side.cells / side.cells.sum() for side in (one, other)])
        common = shares.min(axis=0)
        weights = common / np.maximum(shares, 1e-12) if common.sum() >= OVERLAP else np.ones_like(shares)
        # Scaled so that a side's weights add up to its effective number of cells, on which its errors depend.
        weights *= (weights * shares).sum(axis=1, keepdims=True) / (weights**2 * shares).sum(axis=1, keepdims=True)
        # Deep batches are scaled down to the harmonic mean depth, or their cells would drown the others.
        cells = one.cells + other.cells
        inverse = cells / np.maximum(one.sums[:, 0, -1] + other.sums[:, 0, -1], 1)
        scales = np.minimum(inverse / np.average(inverse, weights=cells), 1)[:, None] ** np.array([1, 2, 2, 0, 0, 0])
        sides = []
        for weight, side in zip(weights, (one, other), strict=True):
            sums = np.einsum("bk,bkf->kf", (weight[:, None] * scales).astype(np.float32), side.sums)
            sums[2, -1] = weight @ side.cells
            sides.append(Tally(sums[None]))
        return cls(sides[0], sides[1], float((weights * shares).sum(axis=1).max()))

    def markers(self, elsewhere: np.ndarray | float = 0) -> float:
        """By how much more of one side's cells than of the other's its best markers are seen, from 0 to 1.

        This is the geometric mean of the two sides, so a state, a depth or a mixture, which only adds genes, is low.
        Each difference loses its error, to which a feature's variance `elsewhere` adds.
        """
        (first, first_variance), (second, second_variance) = self.one.seen, self.other.seen
        variance = first_variance + second_variance + elsewhere
        return (_markers(first, second, variance) * _markers(second, first, variance)) ** 0.5

    def shared(self, everywhere: np.ndarray) -> float:
        """Return the same for the markers that both sides have against the study, whose shares are `everywhere`."""
        gaps = np.minimum(self.one.seen[0], self.other.seen[0]) - everywhere
        return (_best(gaps[1]) + _best(gaps[2])) / 2

    @cached_property
    def gain(self) -> float:
        """The nats that are saved in describing the counts, if the groups may differ.

        A feature saves its quasi-Poisson log-likelihood ratio, less the cost of naming it. The best is left out, as
        any one feature can split cells along its own noise.
        """
        one, other = self.one.pooled.astype(float), self.other.pooled.astype(float)
        first, second = one[0, :-1], other[0, :-1]
        total, dispersion = first + second, np.maximum(_dispersions(one), _dispersions(other))
        own = xlogy(first, first) + xlogy(second, second) - xlogy(total, total)
        weights = start = 1 / (dispersion + total / (one[2, -1] + other[2, -1]))
        for _ in range(3):  # the groups' sizes in counts, from the features that do not differ
            share = np.clip((weights @ first + 1e-9) / (weights @ total + 2e-9), 1e-12, 1 - 1e-12)
            ratios = np.maximum(own - first * np.log(share) - second * np.log1p(-share), 0) / dispersion
            weights = start / (1 + ratios / 4)
        # The dispersions are estimates, which gives the ratios Student's tails.
        freedom = max(_effective(one) + _effective(other) - 2, 1)
        saved = np.sort((freedom - 1) / 2 * np.log1p(2 * ratios / freedom))[-2::-1]
        named = np.arange(1, len(saved) + 1)
        net = saved.cumsum() - named * (np.log(len(total) / named) + RATE_COST)
        return float(net.max(initial=0) / self.overlap)


def cost_of_choosing(cells: tuple[int, int], among: int) -> float:
    """Return the nats that it takes to say which of `among` cells are in either group, and three for odds of 20 to 1.

    Noise alone hardly ever gains as much, however the groups were sought: there are too few ways to choose them.
    """
    sizes = np.array([*cells, among - sum(cells)])
    return float(3 - xlogy(sizes, sizes / among).sum())


def _effective(sums: np.ndarray) -> float:
    """Return the number of equally deep cells that would tell as much."""
    return sums[0, -1] ** 2 / sums[1, -1]


def _dispersions(sums: np.ndarray) -> np.ndarray:
    """Return each feature's variance about its one rate in the group, over the Poisson variance; at least 1."""
    counts, rates = sums[0, :-1], sums[0, :-1] / sums[0, -1]
    squares = sums[1, :-1] - 2 * rates * sums[2, :-1] + rates**2 * sums[1, -1]
    freedom = max(1 - 1 / _effective(sums), 1e-3)
    return np.maximum(squares / freedom / np.maximum(counts, 1e-9), 1)


@kernel
def _markers(own: np.ndarray, other: np.ndarray, variance: np.ndarray) -> float:
    """Return one side's markers: the geometric mean of those at the usual depth and at the deep one."""
    sure = own - other - np.float32(ERRORS) * np.sqrt(variance)
    usual = _best(np.maximum(sure[0], sure[1]))  # a gene that ambient RNA shows everywhere tells more when shallow
    deep = max(_best(sure[2]), usual / 2)  # at which a small panel is seen whole
    return ((usual + 0.01) * (deep + 0.01)) ** 0.5


@kernel
def _best(gaps: np.ndarray) -> float:
    """Return the mean of the largest gaps, of which none counts as less than 0."""
    best = np.zeros(max(1, min(MARKERS, len(gaps) // 20)))  # a small panel has fewer to give
    least = 0
    for gap in gaps:
        if gap > best[least]:
            best[least] = gap
            least = int(best.argmin())
    return best.mean()
