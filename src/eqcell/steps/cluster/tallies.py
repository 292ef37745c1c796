"""Sums over a group's cells, kept for each batch, from which all evidence on the group follows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from eqcell.compute import in_parallel, kernel

SHALLOW, DEEP = 0.2, 10_000  # markers are judged at this share of the usual depth, at all of it, and at so many counts
MOST_BATCHES = 32  # that are kept apart; the smaller ones share the last place


@dataclass(frozen=True, eq=False)
class Tally:
    """`sums` is batches by six kinds by the features and one column for the cells. Groups are joined by adding.

    For a count y in a cell of depth t the kinds are y, y^2, y t, and the chances that y is seen at three depths:
    `SHALLOW`, the usual one and `DEEP`. In the last column they are t, t^2, 1, and the share of each that t reaches.
    """

    sums: np.ndarray

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.sums + other.sums)

    @property
    def cells(self) -> np.ndarray:
        """Of each batch."""
        return self.sums[:, 2, -1]

    @cached_property
    def pooled(self) -> np.ndarray:
        return self.sums.sum(axis=0)

    @cached_property
    def seen(self) -> tuple[np.ndarray, np.ndarray]:
        """The share of cells that would show each feature at each depth, and its variance. Shallow cells pool."""
        cells = self.pooled[2, -1]
        pool, share = cells / self.pooled[3:, -1:], np.minimum(self.pooled[3:, :-1] / cells, 1)
        eased = (share * cells + 1) / (cells + 2)
        return 1 - _power(1 - share, pool), pool**2 * _power(1 - eased, 2 * pool - 1) * eased / cells


def tallies_of(
    counts: sparse.csr_array,
    columns: np.ndarray,
    depths: np.ndarray,
    groups: list[np.ndarray],
    batch: np.ndarray,
    usual: float,
) -> list[Tally]:
    """Return the tally of each group of rows. `depths` and `batch` have a value for every row; `usual` is a depth.

    `columns` has each feature's place among those chosen, or -1.
    """
    by_size = np.argsort(np.argsort(-np.bincount(batch), kind="stable"))
    strata = np.minimum(by_size, MOST_BATCHES - 1)[batch]
    shape = strata.max() + 1, max(columns.max(), 0) + 2, 6
    judged = np.array([SHALLOW * usual, usual, DEEP])

    def add_up(cells: np.ndarray) -> Tally:
        sums = np.zeros(shape)
        _add(counts.indptr, counts.indices, counts.data, cells, columns, depths, strata, judged, sums)
        return Tally(np.ascontiguousarray(sums.transpose(0, 2, 1), np.float32))

    return in_parallel(add_up, groups)


def _power(bases: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """As `**` for bases from 0 to 1, several times as fast."""
    return np.exp(np.maximum(exponents * np.log(np.maximum(bases, 1e-30)), -40))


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
