"""The evidence that a split lies between two types, weighed against the rest of the study."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from eqcell.steps.cluster.contrasts import Contrast
from eqcell.steps.cluster.tallies import Tally

DOUBT = 0.5  # share of a gene's variance within other types that counts as error in a marker
STEADY = 50  # cells that are taken to vary in nothing, so that a handful of others discount no gene


@dataclass(frozen=True)
class Split:
    markers: float  # that each side has against the other
    shared: float  # the markers that both have against the whole study
    connectivity: float  # the share of the smaller side's links that go to the other

    @property
    def distinctness(self) -> float:
        """The markers, discounted as far as the two sides are kin or run into each other."""
        return self.markers * (1 - self.connectivity) / (1 + self.shared / 2)


class Backdrop:
    """How often each feature is seen in the study, and how much that varies within types.

    What varies within other types too, such as sex, stress or the cell cycle, is no marker of a type.
    It is made from each type's pieces.
    """

    def __init__(self, types: list[list[Tally]]) -> None:
        wholes = [reduce(add, pieces) for pieces in types]
        self._everywhere = reduce(add, wholes).seen[0]
        self._sizes = np.array([whole.cells.sum() for whole in wholes])
        self._scatters = np.array(list(map(_scatter, types, wholes)))
        self._total = self._scatters.sum(axis=0)

    def weigh(self, contrast: Contrast, connectivity: float, within: list[int]) -> Split:
        """Return the evidence for a split of cells that lie `within` some of the types."""
        scatter = np.maximum(self._total - self._scatters[within].sum(axis=0), 0)
        elsewhere = DOUBT * scatter / float(self._sizes.sum() - self._sizes[within].sum() + STEADY)
        return Split(contrast.markers(elsewhere), contrast.shared(self._everywhere), connectivity)


def _scatter(pieces: list[Tally], whole: Tally) -> np.ndarray:
    """Return the sum of squares between the pieces of one type, within batches, less what sampling explains."""

    def squares(piece: Tally) -> np.ndarray:
        contrast = Contrast.between(piece, whole)
        (share, variance), (mean, _) = contrast.one.seen, contrast.other.seen
        return piece.cells.sum() * ((share - mean) ** 2 - variance)

    return np.maximum(sum(map(squares, pieces)), 0)
