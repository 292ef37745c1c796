"""The default clustering: grow a tree over the cells, then again within each of its types on that type's own genes."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from eqcell.compute import in_parallel
from eqcell.numerics.neighbours import directions, nearest
from eqcell.steps.cluster.integration import Embedding, embedded
from eqcell.steps.cluster.pieces import Cells, Round, members
from eqcell.steps.cluster.tree import Node, codes_of, mark_types, weigh_subtrees

ROUNDS = (6.0, 20_000), (2.0, 10_000), (2.0, 10_000)  # Leiden's resolution, and the most cells in the graph
FEWEST = 40  # cells in a type that is clustered again
RUNS, EFFORT = 8, 40_000  # most runs of Leiden in a consensus, and most cells in all of them
VOTERS = 5  # neighbours that place a cell which had no part in the graph
RESAMPLES = 3
KEPT = 0.8  # share of the cells in a resample


def tree_of(cells: Cells, embedding: Embedding, *, judged: bool = False, depth: int = 0) -> Node:
    """Return the whole tree, with stabilities if `judged`. Cells beyond a round's graph follow their neighbours."""
    points, (resolution, most) = embedding.points, ROUNDS[depth]
    first = Round(cells[:most], points[:most], embedding.space.columns, resolution, whole_study=not depth)
    root = first.tree(runs=min(RUNS, EFFORT // len(first.cells)))
    if judged:
        judge(root, first.tree, cells.seed)
    if len(cells) > most:
        codes = codes_of(root.leaves)
        codes = np.append(codes, codes[voters(points[:most], codes, points[most:])[:, 0]])
        for leaf, own in zip(root.leaves, members(codes[cells.twins], len(root.leaves)), strict=True):
            leaf.own = own

    def divide(node: Node) -> None:
        if len(own := np.sort(node.cells)) >= FEWEST:
            within = embedded(cells[own], of_a_type=True)
            node.graft(tree_of(cells[own], within, judged=judged, depth=depth + 1), own)

    if len(types := root.clusters) > 1 and depth + 1 < len(ROUNDS):
        in_parallel(divide, types, None if depth else "Types")
        if not depth:
            tallies = cells.tallies(first.columns, [leaf.own for leaf in root.leaves])
            weigh_subtrees(types, dict(zip(root.leaves, tallies, strict=True)))
            mark_types(root)
    return root


def judge(root: Node, regrow: Callable[[np.ndarray], Node], seed: int) -> None:
    """Give each node its mean Jaccard index with its best match among resamples (Hennig, 2007).

    `regrow` takes the cells of a resample. A cluster is matched with clusters, any other node with any node.
    """
    nodes, n, random = list(root.walk()), root.size, np.random.default_rng(seed)
    if len(nodes) == 1:
        root.stability = 1.0
        return
    resamples = [np.sort(random.permutation(n)[: int(np.ceil(KEPT * n))]) for _ in range(RESAMPLES)]
    leaves, is_cluster = codes_of(root.leaves), np.array([node.is_cluster for node in nodes])
    total, times = np.zeros((2, len(nodes)))
    for chosen, again in zip(resamples, in_parallel(regrow, resamples), strict=True):
        shape = len(root.leaves), len(again.leaves)
        crossed = sparse.coo_array((np.ones(len(chosen)), (leaves[chosen], codes_of(again.leaves))), shape).toarray()
        shared = root.spans() @ crossed @ again.spans().T
        jaccard = shared / np.maximum(shared[0] + shared[:, :1] - shared, 1)  # the first node holds all cells
        jaccard[np.ix_(is_cluster, np.array([not node.is_cluster for node in again.walk()]))] = 0
        total += jaccard.max(axis=1)
        times += shared[:, 0] > 0
    for node, stability in zip(nodes, total / np.maximum(times, 1), strict=True):
        node.stability = stability


def cut(root: Node, k: int, points: np.ndarray) -> None:
    """Make `k` nodes the clusters, taking the splits with the best markers first.

    Where the tree ends too soon, its largest leaves are halved along their widest axes, with no support.
    """
    chosen = [root]
    while len(chosen) < k:
        if divided := [node for node in chosen if node.split]:
            node = max(divided, key=lambda node: (len(node.clusters) > 1, node.split and node.split.markers))
        elif wide := [node for node in chosen if np.ptp(points[node.own], axis=0).any()]:
            node = max(wide, key=lambda node: node.size)
            spread = points[node.own] - points[node.own].mean(axis=0, dtype=float)
            is_past = spread @ np.linalg.eigh(spread.T @ spread)[1][:, -1] > 0
            node.children, node.own = [Node(node.own[is_past]), Node(node.own[~is_past])], node.own[:0]
        else:
            break
        chosen = [other for other in chosen if other is not node] + node.children
    for node in root.walk():
        node.is_cluster = node in chosen


def voters(points: np.ndarray, codes: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return each query's nearest points. Those without the commonest of their codes give way to the first with it."""
    found = nearest(directions(points), directions(queries), VOTERS)[0]
    votes, rows = codes[found], np.arange(len(found))
    best = (votes[:, :, None] == votes[:, None]).sum(axis=2).argmax(axis=1)
    return np.where(votes == votes[rows, best][:, None], found, found[rows, best][:, None])
