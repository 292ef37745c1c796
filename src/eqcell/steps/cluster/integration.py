"""The cells' coordinates with their batches integrated, and how well those mix."""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from eqcell.numerics.batches import without_batches
from eqcell.numerics.components import FEATURES, Space, learn_space
from eqcell.numerics.neighbours import directions, nearest_neighbours
from eqcell.steps.cluster.contrasts import Contrast
from eqcell.steps.cluster.pieces import Cells, Round, members
from eqcell.steps.cluster.tallies import Tally

COMPONENTS = 50
OWN_FEATURES = 1000  # of a type
GLIMPSE = 500  # cells of a batch that show whether it holds several types
GLIMPSED = 3000  # of all batches, from which the components for that are learnt
OWN_MARKERS = 0.38  # `Contrast.markers` that only different types have
MINOR = 0.1  # least share of a second type in it
LINKS = 0.01  # and its most connectivity with the first
MIXED = 10_000  # cells among which mixing is measured
AROUND = 30  # and each one's neighbours


@dataclass(frozen=True)
class Embedding:
    space: Space
    raw: np.ndarray  # the components
    points: np.ndarray  # the same without batches, and balanced


def embedded(cells: Cells, *, of_a_type: bool = False) -> Embedding:
    """Place the cells by their own most variable features."""
    features, weighted = (OWN_FEATURES, _faded) if of_a_type else (FEATURES, balanced)
    space = learn_space(cells.counts, cells.prints, cells.rows, cells.batch, COMPONENTS, None, features)
    raw = space.project(cells.rows[:, None])
    return Embedding(space, raw, weighted(without_batches(raw, cells.batch[cells.rows], cells.seed))[cells.twins])


def without_lone_batches(cells: Cells) -> Cells:
    """Count with the largest batch each that holds one type, and differs from another batch as types do.

    A batch effect shows as a difference that several types share. Without that, the difference may be the type itself.
    """
    codes, batch = np.unique(cells.batch[cells.rows], return_inverse=True)
    if len(codes) == 1:
        return cells
    glimpses = [own[:GLIMPSE] for own in members(batch)]
    seen = cells.rows[np.sort(np.concatenate(glimpses))]
    space = learn_space(cells.counts, cells.prints, seen[:GLIMPSED], None, COMPONENTS, cells.seed)
    tallies = [Tally(each.pooled[None]) for each in cells.tallies(space.columns, glimpses)]

    def is_lone(place: int) -> bool:
        if all(Contrast.between(tallies[place], other).markers() <= OWN_MARKERS for other in tallies):
            return False
        points = space.project((own := cells[glimpses[place]]).rows[:, None])
        return len(own) > 1 and not any(
            node.split.markers > OWN_MARKERS and node.split.connectivity < LINKS
            for node in Round(own, balanced(points - points.mean(axis=0)), space.columns, 1.0).tree().walk()
            if node.split and min(child.size for child in node.children) >= MINOR * len(own)
        )

    lone = np.array([is_lone(place) for place in range(len(codes))])
    largest = codes[(np.bincount(batch) * ~lone).argmax()]
    return replace(cells, batch=np.where(np.isin(cells.batch, codes[lone]), largest, cells.batch))


def balanced(points: np.ndarray) -> np.ndarray:
    """Shrink the widest axes, which would drown rare types, and those that are as narrow as noise."""
    variances, signal = _spread(points)
    return _weighted(points, np.sqrt(signal) / variances**0.25)


def mixing(points: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """Return for each batch the share of its cells' neighbours that are of others, over the share that chance gives.

    The cells must be shuffled. A batch with none among the first `MIXED` gets NaN.
    """
    own, count = batch[:MIXED], batch.max() + 1
    strangers = own[nearest_neighbours(directions(points[:MIXED]), AROUND)[0]] != own[:, None]
    sizes = np.bincount(own, minlength=count)
    expected = sizes * (len(own) - sizes) / (len(own) - 1)
    return np.bincount(own, strangers.mean(axis=1), count) / np.where(expected > 0, expected, np.nan)


def _faded(points: np.ndarray) -> np.ndarray:
    """Weight each axis by its share of signal. Within a type most are noise, which would blur its subtypes."""
    return _weighted(points, _spread(points)[1])


def _spread(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each axis's variance, and the share of it that the narrowest of a full set does not have."""
    variances = points.var(axis=0, dtype=float)
    variances += 1e-6 * variances.max() + 1e-12
    return variances, 1 - variances.min() / variances * (0.99 if len(variances) == COMPONENTS else 0)


def _weighted(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Keep no more axes than the square root of the number of cells: the later ones describe single cells."""
    return np.ascontiguousarray((points * weights.astype(np.float32))[:, : isqrt(len(points)) + 1])
