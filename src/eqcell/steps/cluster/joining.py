"""Growing a tree by joining pieces of the neighbour graph, the most alike first."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eqcell.steps.cluster.contrasts import Contrast, cost_of_choosing
from eqcell.steps.cluster.evidence import Backdrop, Split
from eqcell.steps.cluster.tallies import Tally
from eqcell.steps.cluster.tree import DISTINCT, Node, mark_types, prune

PLAIN = 0.35  # least distinctness of the rough types within which genes are seen to vary
GROWTH = 1.25  # of a group, after which its comparisons are made again
RIVALS = 4  # closest groups with which each is compared


@dataclass(frozen=True)
class Pieces:
    cells: list[np.ndarray]
    tallies: list[Tally]
    links: np.ndarray  # the weight of the graph's edges between each two
    centres: np.ndarray  # the mean direction of each one's cells


def grown(pieces: Pieces, *, whole_study: bool) -> Node:
    """Return the tree over pieces, with its clusters marked.

    Those of the `whole_study` are joined twice, as the first time shows which genes vary within types.
    """
    groups = _Groups(pieces, [list(range(len(pieces.cells)))], PLAIN)
    if whole_study:
        groups = _Groups(pieces, list(groups.members.values()), DISTINCT)
    root = groups.lineages()
    prune(root, root.size)
    mark_types(root)
    return root


class _Groups:
    """The groups that are left once all pieces within `bound` are joined. Each is known by its first piece.

    `types` are lists of pieces, for the `Backdrop`.
    """

    def __init__(self, pieces: Pieces, types: list[list[int]], bound: float) -> None:
        self._nodes = {piece: Node(cells) for piece, cells in enumerate(pieces.cells)}
        self.members = {piece: [piece] for piece in self._nodes}
        self._tallies, self._links, self._centres = list(pieces.tallies), pieces.links.copy(), pieces.centres.copy()
        self._sizes, self._bound = list(map(len, pieces.cells)), bound
        self._backdrop = Backdrop([[pieces.tallies[piece] for piece in own] for own in types])
        self._types = {piece: code for code, own in enumerate(types) for piece in own}
        self._known: dict[tuple[int, int], tuple[bool, float, tuple[int, int]]] = {}
        while len(self._nodes) > 1 and (pair := self._most_alike()):
            self._join(pair)

    def lineages(self) -> Node:
        """Join the groups too, first those whose cells lie most in the same direction, and return the root."""
        while len(left := np.array(list(self._nodes))) > 1:
            first, second = np.triu_indices(len(left), 1)
            best = self._cosines(left)[first, second].argmax()
            self._join((left[first[best]], left[second[best]]))
        return self._nodes[left[0]]

    def _most_alike(self) -> tuple[int, int] | None:
        """Return the two least distinct groups that are not different types, if there are any."""
        pairs = self._rivals()
        for growth in GROWTH, 1:  # a group that takes in piece after piece is not compared with all after each
            pair = min(pairs, key=partial(self._unlikeness, growth=growth))
            if not self._unlikeness(pair, 1)[0]:
                return pair
        return None

    def _join(self, pair: tuple[int, int]) -> None:
        (one, other), (contrast, split) = pair, self._compared(pair)
        self._nodes[one] = Node(children=[self._nodes[one], self._nodes.pop(other)], split=split, gain=contrast.gain)
        self.members[one] += self.members.pop(other)
        self._centres[one] = np.average(self._centres[[one, other]], 0, [self._sizes[one], self._sizes[other]])
        self._tallies[one] += self._tallies[other]
        self._sizes[one] += self._sizes[other]
        self._links[one] += self._links[other]
        self._links[:, one] += self._links[:, other]
        self._links[other] = self._links[:, other] = 0

    def _rivals(self) -> list[tuple[int, int]]:
        """Pair each group with those that it is most linked to, or else nearest to."""
        left = np.array(list(self._nodes))
        closeness = self._connectivities(left) + 1e-6 * self._cosines(left)
        np.fill_diagonal(closeness, -np.inf)
        closest = np.argsort(-closeness, kind="stable")[:, : min(RIVALS, len(left) - 1)]
        pairs = np.sort([np.repeat(left, closest.shape[1]), left[closest].ravel()], axis=0)
        return list(zip(*pairs.tolist(), strict=True))

    def _unlikeness(self, pair: tuple[int, int], growth: float) -> tuple[bool, float]:
        """Tell whether two groups are different types, and how distinct they are; or were, within `growth`."""
        sizes, known = (self._sizes[pair[0]], self._sizes[pair[1]]), self._known.get(pair)
        if not known or sizes[0] > growth * known[2][0] or sizes[1] > growth * known[2][1]:
            contrast, split = self._compared(pair)
            differ = split.distinctness > self._bound and contrast.gain > cost_of_choosing(sizes, sum(sizes))
            known = self._known[pair] = differ, split.distinctness, sizes
        return known[:2]

    def _compared(self, pair: tuple[int, int]) -> tuple[Contrast, Split]:
        contrast = Contrast.between(self._tallies[pair[0]], self._tallies[pair[1]])
        within = sorted({self._types[piece] for group in pair for piece in self.members[group]})
        return contrast, self._backdrop.weigh(contrast, self._connectivities(np.array(pair))[0, 1], within)

    def _connectivities(self, groups: np.ndarray) -> np.ndarray:
        volumes = self._links[groups].sum(axis=1)
        return self._links[np.ix_(groups, groups)] / np.maximum(np.minimum.outer(volumes, volumes), 1e-9)

    def _cosines(self, groups: np.ndarray) -> np.ndarray:
        """The mean cosine between two groups' cells."""
        return self._centres[groups] @ self._centres[groups].T
