"""How two groups of cells differ: whether each has markers of its own, and whether the counts support the split.

All follows from sums over a group's cells, kept for each batch, so two groups are joined by adding their sums.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from eqcell.compute import in_parallel, kernel

SHALLOW, DEEP = 0.2, 10_000  # markers are judged at this share of the usual depth, at all of it, and at so many counts
MARKERS = 10  # of each side
ERRORS = 2  # standard errors taken off each difference
MOST_BATCHES = 32  # that are kept apart; the smaller ones share the last place
OVERLAP = 0.2  # groups with less than this share of their batches in common are compared as they are
RATE_COST = 1.5  # nats, to state that a feature has a rate of its own


def sums_of(
    counts: sparse.csr_array,
    columns: np.ndarray,
    depths: np.ndarray,
    groups: list[np.ndarray],
    batch: np.ndarray,
    usual: float,
) -> list[np.ndarray]:
    """Return each group's sums, as batches by six kinds by the chosen features and one column for the cells.

    For a count y in a cell of depth t the kinds are y, y^2, y t, and the chances that y is seen at three depths:
    `SHALLOW`, the `usual` one and `DEEP`. In the last column they are t, t^2, 1, and the share of each that t reaches.

    Parameters
    ----------
    columns
        Each feature's place among those chosen, or -1.
    groups
        Rows of `counts`. `depths` and `batch` have a value for every row.
    """
    by_size = np.argsort(np.argsort(-np.bincount(batch), kind="stable"))
    strata = np.minimum(by_size, MOST_BATCHES - 1)[batch]
    shape = strata.max() + 1, max(columns.max(), 0) + 2, 6
    judged = np.array([SHALLOW * usual, usual, DEEP])

    def add_up(cells: np.ndarray) -> np.ndarray:
        sums = np.zeros(shape)
        _add(counts.indptr, counts.indices, counts.data, cells, columns, depths, strata, judged, sums)
        return np.ascontiguousarray(sums.transpose(0, 2, 1), np.float32)

    return in_parallel(add_up, groups)


@dataclass
class Contrast:
    """Two groups' sums, with the batches weighted so that both have them in the same shares."""

    one: np.ndarray
    other: np.ndarray
    overlap: float  # the share of each group's cells that this leaves

    @classmethod
    def between(cls, one: np.ndarray, other: np.ndarray) -> "Contrast":
        shares = np.array([sums[:, 2, -1] / sums[:, 2, -1].sum() for sums in (one, other)])
        common = shares.min(axis=0)
        weights = common / np.maximum(shares, 1e-12) if common.sum() >= OVERLAP else np.ones_like(shares)
        # Deep batches are scaled down to the harmonic mean depth, or their cells would drown the others.
        cells = one[:, 2, -1] + other[:, 2, -1]
        inverse = cells / np.maximum(one[:, 0, -1] + other[:, 0, -1], 1)
        scales = np.minimum(inverse / np.average(inverse, weights=cells), 1)[:, None] ** np.array([1, 2, 2, 0, 0, 0])
        sides = []
        for weight, sums in zip(weights, (one, other), strict=True):
            side = np.einsum("bk,bkf->kf", (weight[:, None] * scales).astype(np.float32), sums).astype(float)
            side[2, -1] = weight @ sums[:, 2, -1]
            sides.append(side)
        return cls(sides[0], sides[1], float(weights[0] @ shares[0]))

    @cached_property
    def sides(self) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
        """How often each feature is `seen` on either side."""
        return seen(self.one), seen(self.other)

    def markers(self, elsewhere: np.ndarray | float = 0) -> float:
        """By how much more of one side's cells than of the other's its best markers are seen, from 0 to 1.

        This is the geometric mean of the two sides, so a state, a depth or a mixture, which only adds genes, is low.
        Each difference loses its error, to which a feature's variance `elsewhere` adds.
        """
        (first, first_variance), (second, second_variance) = self.sides
        sure = np.maximum(abs(first - second) - ERRORS * np.sqrt(first_variance + second_variance + elsewhere), 0)
        gaps = np.copysign(sure, first - second)
        # A gene so abundant that ambient RNA shows it in every cell tells more at the shallow depth.
        usual = _best(np.array([gaps[:2].max(axis=0), -gaps[:2].min(axis=0)]))
        deep = np.maximum(_best(np.array([gaps[2], -gaps[2]])), usual / 2)  # a small panel is seen whole at that depth
        return float(np.exp(np.log(np.append(usual, deep) + 0.01).mean()))

    def shared(self, everywhere: np.ndarray) -> float:
        """Return the same for the markers that both sides have against the study, whose shares are `everywhere`."""
        (first, _), (second, _) = self.sides
        return float(_best((np.minimum(first, second) - everywhere)[1:]).mean())

    @cached_property
    def gain(self) -> float:
        """The nats that are saved in describing the counts, if the groups may differ.

        A feature saves its quasi-Poisson log-likelihood ratio, less the cost of naming it. The best is left out, as
        any one feature can split cells along its own noise.
        """
        first, second = self.one[0, :-1], self.other[0, :-1]
        total, dispersion = first + second, np.maximum(_dispersions(self.one), _dispersions(self.other))
        own = xlogy(first, first) + xlogy(second, second) - xlogy(total, total)
        weights = start = 1 / (dispersion + total / (self.one[2, -1] + self.other[2, -1]))
        for _ in range(3):  # the groups' sizes in counts, from the features that do not differ
            share = np.clip((weights @ first + 1e-9) / (weights @ total + 2e-9), 1e-12, 1 - 1e-12)
            ratios = np.maximum(own - first * np.log(share) - second * np.log1p(-share), 0) / dispersion
            weights = start / (1 + ratios / 4)
        # The dispersions are estimates, which gives the ratios Student's tails.
        freedom = max(sum(_effective(sums) for sums in (self.one, self.other)) - 2, 1)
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


def seen(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of cells that would show each feature at each depth, and its variance. Shallow cells pool."""
    sums = sums.astype(np.float32)  # for the speed of its powers
    cells = sums[2, -1]
    pool, share = cells / sums[3:, -1:], np.minimum(sums[3:, :-1] / cells, 1)
    eased = (share * cells + 1) / (cells + 2)
    return 1 - _power(1 - share, pool), pool**2 * _power(1 - eased, 2 * pool - 1) * eased / cells


def _power(bases: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """As `**` for bases from 0 to 1, several times as fast."""
    return np.exp(np.maximum(exponents * np.log(np.maximum(bases, 1e-30)), -40))


def _best(gaps: np.ndarray) -> np.ndarray:
    """Return the mean of each row's largest values, or 0 if that is more."""
    count = max(1, min(MARKERS, gaps.shape[1] // 20))  # a small panel has fewer to give
    return np.maximum(np.partition(gaps, -count)[:, -count:].mean(axis=1), 0)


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
def _add(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    cells: np.ndarray,
    columns: np.ndarray,
    depths: np.ndarray,
    strata: np.ndarray,
    judged: np.ndarray,
    sums: np.ndarray,
) -> None:
    missed = np.empty(3)
    for cell in cells:
        depth, own = depths[cell], sums[strata[cell]]
        own[-1, 0] += depth
        own[-1, 1] += depth * depth
        own[-1, 2] += 1
        for place in range(3):
            own[-1, 3 + place] += min(depth / judged[place], 1)
            missed[place] = max(1 - judged[place] / depth, 0)
        for entry in range(indptr[cell], indptr[cell + 1]):
            column, count = columns[indices[entry]], np.int64(data[entry])
            if column >= 0:
                own[column, 0] += count
                own[column, 1] += count * count
                own[column, 2] += count * depth
                for place in range(3):
                    own[column, 3 + place] += 1 - missed[place] ** count
