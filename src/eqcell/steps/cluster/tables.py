"""The names of the tree's nodes, and the tables of nodes, clusters and subclusters."""

from string import ascii_lowercase

import numpy as np
import pandas as pd

from eqcell.steps.cluster.tree import Node

_EVIDENCE = ["markers", "shared", "connectivity", "distinctness"]
_PLACES = ["umap_1", "umap_2", "diffusion_1", "diffusion_2", "pseudotime"]


def name_nodes(root: Node) -> None:
    """Name lineages L1, L2, ... from the root, clusters 1, 2, ... and subclusters 1a, 1b, ..., the largest first.

    Unlike 1.1 and 1.10, no program takes those for the same number. A node between the two levels is 1-n1, 1-n2, ...
    """
    for number, cluster in enumerate(_by_size(root.clusters), 1):
        if not cluster.children:
            cluster.children, cluster.own = [Node(cluster.own, stability=cluster.stability)], cluster.own[:0]
        for rank, node in enumerate(_by_size([node for node in cluster.walk() if node.children])):
            node.name = f"{number}-n{rank}" if rank else str(number)
        for rank, leaf in enumerate(_by_size(cluster.leaves)):
            leaf.name = f"{number}{_letters(rank)}"
    for number, node in enumerate(_by_size([node for node in root.walk() if not node.name]), 1):
        node.name = f"L{number}"
    for node in root.walk():
        node.children = _by_size(node.children)


def tree_table(root: Node, sizes: pd.Series) -> pd.DataFrame:
    """Return a row for each node, parents first, with the evidence for its split. `sizes` are the subclusters'."""
    parents = {child.name: node.name for node in root.walk() for child in node.children}
    below = {node.name for cluster in root.clusters for node in cluster.walk()}

    def row(node: Node) -> dict[str, object]:
        leaves = [leaf.name for leaf in node.leaves]
        level = "lineage" if node.name not in below else "subtree" if node.children else "subcluster"
        return {
            "node": node.name,
            "parent": parents.get(node.name, ""),
            "level": "cluster" if node.is_cluster else level,
            "cells": sizes[leaves].sum(),
            **{name: getattr(node.split, name, np.nan) for name in _EVIDENCE},
            "support": node.support,
            "stability": node.stability,
            "subclusters": " ".join(leaves),
        }

    return pd.DataFrame(map(row, root.walk()))


def level_table(cells: pd.DataFrame, tree: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Describe each group of the column `names[0]`; its place in the pictures is the median of its cells'."""
    groups = cells.groupby(names, observed=True)
    table = groups.size().to_frame("cells")
    table["stability"] = tree.set_index("node")["stability"][table.index.get_level_values(0).astype(str)].to_numpy()
    if "doublet" in cells:
        table["doublet_share"] = groups["doublet"].mean()
        table["doublets"] = table["doublet_share"] > 0.5
    table = table.join(groups[cells.columns.intersection(_PLACES)].median()).reset_index()
    return table.astype({"subcluster": str}) if "subcluster" in table else table


def in_order(names: list[str]) -> list[str]:
    """Sort subclusters' names by number, and then from a to z and on to aa."""
    return sorted(names, key=lambda name: (int(name.rstrip(ascii_lowercase)), len(name), name))


def _by_size(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: (-node.size, node.cells.min()))


def _letters(rank: int) -> str:
    return (_letters(rank // 26 - 1) if rank >= 26 else "") + ascii_lowercase[rank % 26]
