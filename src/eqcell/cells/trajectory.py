"""The trajectory: a minimum spanning tree over the centroids of groups of cells, and each cell's place on it."""

from dataclasses import dataclass

import numpy as np

from eqcell.groups import group_means


@dataclass(frozen=True)
class Tree:
    """One entry for each group."""

    parent: np.ndarray  # -1 for the root
    depth: np.ndarray  # length of the way from the root
    branch: np.ndarray  # from 1; a branch runs from the root or a fork to a leaf or a fork
    on_longest_path: np.ndarray


def spanning_tree(lengths: np.ndarray, root: int | None = None) -> Tree:
    """Return the minimum spanning tree of a square matrix of distances. The default root ends its longest path."""
    one_end = int(_grown(lengths, 0)[1].argmax())
    parent, depth, _ = _grown(lengths, one_end)
    path = [int(depth.argmax())]
    while parent[path[-1]] >= 0:
        path.append(parent[path[-1]])

    parent, depth, visits = _grown(lengths, min(path[0], path[-1]) if root is None else root)
    children, branch = np.bincount(parent[parent >= 0], minlength=len(parent)), np.ones(len(parent), int)
    for node in visits[1:]:
        branch[node] = branch[parent[node]] if children[parent[node]] == 1 else branch.max() + 1
    return Tree(parent, depth, branch, np.isin(np.arange(len(parent)), path))


def pseudotime(points: np.ndarray, groups: np.ndarray, tree: Tree) -> np.ndarray:
    """Return each cell's way from the root, from 0 to 1, after projecting it on the nearest edge of its group.

    An edge that ends in a leaf, or in a root with one child, runs on past it, so the outermost cells keep their order.
    """
    centres = group_means(points, groups)
    children = np.flatnonzero(tree.parent >= 0)
    is_end = np.bincount(np.append(children, tree.parent[children]), minlength=len(centres)) == 1
    times, misses = np.zeros(len(points)), np.full(len(points), np.inf)
    for child, parent in zip(children, tree.parent[children], strict=True):
        cells = np.flatnonzero((groups == child) | (groups == parent))
        edge, offsets = centres[child] - centres[parent], points[cells] - centres[parent]
        along = offsets @ edge / max(edge @ edge, 1e-300)
        along = np.clip(along, -np.inf if is_end[parent] else 0, np.inf if is_end[child] else 1)
        miss = np.linalg.norm(offsets - along[:, None] * edge, axis=1)
        closer = miss < misses[cells]
        misses[cells[closer]] = miss[closer]
        times[cells[closer]] = tree.depth[parent] + along[closer] * (tree.depth[child] - tree.depth[parent])
    return (times - times.min()) / (np.ptp(times) or 1)


def _grown(lengths: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Grow the tree from a root by Prim's algorithm; return parents, depths and the order of the visits."""
    n = len(lengths)
    parent, depth, visits = np.full(n, root), np.zeros(n), [root]
    reach, outside = lengths[root].astype(np.float64), np.arange(n) != root
    parent[root] = -1
    while outside.any():
        node = int(np.where(outside, reach, np.inf).argmin())
        visits.append(node)
        depth[node], outside[node] = depth[parent[node]] + reach[node], False
        closer = outside & (lengths[node] < reach)
        parent[closer], reach[closer] = node, lengths[node, closer]
    return parent, depth, visits
