"""The tree of groups of cells, from lineages through types down to the finest groups that the counts support.

Two groups are different types if each has clear markers of its own; weaker ones do if hardly any neighbours link them.
No split is kept unless it explains more than noise could.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from eqcell.steps.cluster.contrasts import Contrast, cost_of_choosing
from eqcell.steps.cluster.evidence import Backdrop, Split
from eqcell.steps.cluster.tallies import Tally

DISTINCT = 0.3  # least `Split.distinctness` of types
APART = 0.005  # or their most connectivity,
FEWEST_APART = 30  # with so many cells on each side, as fewer can lack links by chance,
OWN = 0.6  # and markers of at least this share of those that they have in common


@dataclass(eq=False)
class Node:
    own: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # a leaf's cells
    children: list["Node"] = field(default_factory=list)
    split: Split | None = None
    gain: float = 0  # of the split, in nats
    support: float = np.nan  # the split's gain over its cost: above 1, it is no noise
    stability: float = np.nan
    is_cluster: bool = False
    name: str = ""

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all below it, parents first."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children[::-1]

    @property
    def cells(self) -> np.ndarray:
        return np.concatenate([node.own for node in self.walk()])

    @property
    def size(self) -> int:
        return sum(len(node.own) for node in self.walk())

    @property
    def leaves(self) -> list["Node"]:
        return [node for node in self.walk() if not node.children]

    @property
    def clusters(self) -> list["Node"]:
        return [node for node in self.walk() if node.is_cluster]

    @property
    def parts_types(self) -> bool:
        """Whether the split lies between different types."""
        if not (self.split and self.support > 1):
            return False
        is_apart = self.split.connectivity < APART and min(child.size for child in self.children) >= FEWEST_APART
        return self.split.distinctness > DISTINCT or (is_apart and self.split.markers > OWN * self.split.shared)

    def spans(self) -> np.ndarray:
        """Return the nodes by the leaves that each holds."""
        counts = np.array([len(node.leaves) for node in self.walk()])
        is_leaf = np.array([not node.children for node in self.walk()])
        places = np.arange(counts[0]) - (is_leaf.cumsum() - is_leaf)[:, None]
        return (places >= 0) & (places < counts[:, None])

    def graft(self, tree: "Node", cells: np.ndarray) -> None:
        """Put in this cluster's place a tree that was grown on its `cells` alone, if that divides them."""
        if tree.children:
            for node in tree.walk():
                node.own = cells[node.own]
            vars(self).update(vars(tree), stability=self.stability)


def codes_of(nodes: list[Node]) -> np.ndarray:
    """Return each cell's place among nodes that share out all the cells."""
    cells = [node.cells for node in nodes]
    return np.repeat(np.arange(len(nodes)), list(map(len, cells)))[np.argsort(np.concatenate(cells))]


def prune(node: Node, among: int) -> None:
    """Undo each split that noise could give, unless one below it holds.

    `among` counts the cells of the last group that was shown to be real, from which the two sides were picked.
    """
    if node.split is None:
        return
    one, other = (child.size for child in node.children)
    node.support = node.gain / cost_of_choosing((one, other), among)
    for child in node.children:
        prune(child, child.size if node.support > 1 else among)
    if node.support <= 1 and not any(child.children for child in node.children):
        node.own, node.children, node.split, node.support = node.cells, [], None, np.nan


def weigh_subtrees(types: list[Node], tallies: dict[Node, Tally]) -> None:
    """Weigh the splits that were found within `types` against the whole study, given the leaves' tallies."""
    backdrop = Backdrop([[tallies[leaf] for leaf in node.leaves] for node in types])
    for code, top in enumerate(types):
        for node in reversed(list(top.walk())):
            if node.split:
                one, other = map(tallies.pop, node.children)
                node.split = backdrop.weigh(Contrast.between(one, other), node.split.connectivity, [code])
                tallies[node] = one + other


def mark_types(root: Node) -> None:
    """Make the clusters the largest nodes of a finished tree that hold no split between types."""
    mixed: set[Node] = set()
    for node in reversed(list(root.walk())):
        if node.parts_types or mixed.intersection(node.children):
            mixed.add(node)
    types = {child for node in mixed for child in node.children} - mixed or {root}
    for node in root.walk():
        node.is_cluster = node in types
