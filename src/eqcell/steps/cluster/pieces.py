"""One round of clustering: the cells' graph is cut into small pieces, over which a tree is grown."""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np
from scipy import sparse

from eqcell.numerics.groups import group_means
from eqcell.numerics.neighbours import directions, k_means, nearest, nearest_neighbours
from eqcell.numerics.order import Fingerprints, fingerprints, shuffled
from eqcell.steps.cluster.communities import communities, contracted, neighbour_graph
from eqcell.steps.cluster.joining import Pieces, grown
from eqcell.steps.cluster.tallies import Tally, tallies_of
from eqcell.steps.cluster.tree import Node

NEIGHBOURS = 15
MAX_PIECES = 300
SETTLING = 4  # rounds


@dataclass(frozen=True)
class Cells:
    """Some rows of a matrix, in a random order that their counts fix. Trees and points refer to this order."""

    counts: sparse.csr_array
    prints: Fingerprints
    batch: np.ndarray  # a code for every row of `counts`
    ranks: np.ndarray  # of every row in the order; identical cells share one
    rows: np.ndarray
    depth: float  # the median of the whole study
    seed: int

    @classmethod
    def of(cls, counts: sparse.csr_array, batch: np.ndarray | None = None, seed: int = 0) -> "Cells":
        """Take the rows that hold counts."""
        prints, batch = fingerprints(counts, seed), np.zeros(counts.shape[0], int) if batch is None else batch
        order, ranks = shuffled(prints.hashes, batch)
        rows = order[prints.totals[order] > 0]
        return cls(counts, prints, batch, ranks, rows, float(np.median(prints.totals[rows])) if len(rows) else 1, seed)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Cells":
        return replace(self, rows=self.rows[chosen])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def twins(self) -> np.ndarray:
        """For each cell the first that is identical to it, whose results it must share."""
        return np.searchsorted(self.ranks[self.rows], self.ranks[self.rows])

    def tallies(self, columns: np.ndarray, groups: list[np.ndarray]) -> list[Tally]:
        """Return `tallies_of` some groups of these cells."""
        rows = [self.rows[own] for own in groups]
        return tallies_of(self.counts, columns, self.prints.totals, rows, self.batch, self.depth)


class Round:
    """Cells with their graph. `columns` has each feature's place among those that the points were made of, or -1."""

    def __init__(
        self, cells: Cells, points: np.ndarray, columns: np.ndarray, resolution: float, *, whole_study: bool = False
    ) -> None:
        self.cells, self.points, self.columns, self.resolution = cells, points, columns, resolution
        self.graph, self.whole_study = neighbour_graph(neighbours_of(points)[0]), whole_study

    def tree(self, chosen: np.ndarray | slice = slice(None), runs: int = 1) -> Node:
        """Return the tree of the `chosen` cells, on a consensus of `runs` of Leiden."""
        cells, points, graph = self.cells[chosen], self.points[chosen], self.graph[chosen][:, chosen]
        codes, unit = communities(graph, self.resolution, cells.seed, runs), directions(points)
        if codes.max() >= MAX_PIECES:  # as when cells have a count or two each, and come in many identical sets
            centres = group_means(unit, codes)
            codes = nearest(k_means(centres, MAX_PIECES, rounds=3), centres, 1)[0][codes, 0]
        codes = np.unique(_settled(points, codes)[cells.twins], return_inverse=True)[1]
        own = members(codes)
        pieces = Pieces(own, cells.tallies(self.columns, own), contracted(graph, codes), group_means(unit, codes))
        return grown(pieces, whole_study=self.whole_study)


def _settled(points: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Move cells to the likeliest piece, by linear discriminants. The graph pads a rare type with cells of noise."""
    for _ in range(SETTLING):
        codes = np.unique(codes, return_inverse=True)[1]
        centres = group_means(points, codes)
        covariance = np.atleast_2d(np.cov((points - centres[codes]).T, bias=True))
        ridge = 0.01 * covariance.trace() / len(covariance) + 1e-9
        slopes = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), centres.T)
        codes = (points @ slopes - (centres.T * slopes).sum(axis=0) / 2 + np.log(np.bincount(codes))).argmax(axis=1)
    return codes


def neighbours_of(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's cosine neighbours, and the chords to them. Few cells get few neighbours."""
    return nearest_neighbours(directions(points), min(NEIGHBOURS, max(2, isqrt(len(points)))))


def members(codes: np.ndarray, count: int = 0) -> list[np.ndarray]:
    """Return the places that hold each code."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes, minlength=count).cumsum()[:-1])
