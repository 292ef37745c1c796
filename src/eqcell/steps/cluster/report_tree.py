"""The tree of clusters as the page lists it: from the top down, and open as far as the clusters."""

from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.numerics.groups import membership
from eqcell.report.contents import Contents
from eqcell.report.groups import best_markers

UNPLACED = "0"  # the cluster, and subcluster, of the cells that are not on the map
EVIDENCE = {
    "stability": ("Stability", "{:.2f}: how well it returns when some cells are left out; below 0.6, doubt it"),
    "support": ("Its split", "support {:.1f}: above 1, its two parts differ by more than noise"),
}


def tree_nodes(contents: Contents, mapped: pd.DataFrame) -> list[dict[str, Any]]:
    """Describe each node for `assets/tree.js`. Its `leaves` are places in the list of subclusters."""
    clusters, leaves = contents.groupings["Cluster"].groups.categories, contents.groupings["Subcluster"].groups
    nodes = _from_the_top(_parents(contents, mapped), clusters, leaves.categories)
    within = np.zeros((len(nodes), len(leaves.categories)))
    for row, node in enumerate(nodes):
        within[row, node["leaves"]] = 1
    rows, weights = contents.drawn.rows, contents.drawn.weights
    members = sparse.csr_array(within) @ membership(leaves.codes[rows], within.shape[1], weights).T
    best = best_markers(members, contents.on[:, contents.markers], weights)[1]
    sizes, doublets = within @ leaves.value_counts().to_numpy(), doublet_groups(contents)
    evidence, spare = _evidence(contents), count(len(clusters))
    for node, size, markers in zip(nodes, sizes, best, strict=True):
        name = node["id"]
        node["colour"] = clusters.get_loc(name) if name in clusters else next(spare)
        node |= {"name": contents.names.get(name), "size": int(size), "doublets": name in doublets}
        node |= {"markers": contents.marker_symbols(name, markers), "evidence": evidence.get(name, [])}
    return nodes


def _from_the_top(parents: dict[str, str], clusters: pd.Index, leaves: pd.Index) -> list[dict[str, Any]]:
    children: dict[str, list[str]] = {}
    for name, parent in parents.items():
        children.setdefault(parent, []).append(name)
    nodes: list[dict[str, Any]] = []

    def visit(name: str, depth: int, above: bool) -> list[int]:
        node: dict[str, Any] = {"id": name, "depth": depth, "open": above and name not in clusters}
        nodes.append(node)
        below = [leaf for child in children.get(name, []) for leaf in visit(child, depth + 1, node["open"])]
        node["leaves"] = below or [leaves.get_loc(name)]
        return node["leaves"]

    for root in children[""]:
        for top in [root] if root in clusters else children[root]:  # closed, a root would make one group of all
            visit(top, 0, True)
    return nodes


def _parents(contents: Contents, mapped: pd.DataFrame) -> dict[str, str]:
    """Read the tree. Results without one have two levels: the clusters, and their subclusters."""
    if (table := contents.folder.table("tree.csv", "node", "parent")) is not None:
        unplaced = {UNPLACED: ""} if (mapped["cluster"] == UNPLACED).any() else {}
        return dict(zip(table["node"], table["parent"].fillna(""), strict=True)) | unplaced
    clusters, leaves = (contents.groupings[title].groups.categories for title in ("Cluster", "Subcluster"))
    return mapped.groupby("subcluster")["cluster"].first()[leaves].to_dict() | dict.fromkeys(clusters, "")


def _evidence(contents: Contents) -> dict[str, list[tuple[str, str]]]:
    """Say how firm each node is, and its division."""
    if (table := contents.folder.table("tree.csv", "node")) is None:
        return {}
    return {
        row["node"]: [
            (title, text.format(row[name])) for name, (title, text) in EVIDENCE.items() if pd.notna(row.get(name))
        ]
        for row in table.to_dict("records")
    }


def doublet_groups(contents: Contents) -> set[str]:
    found: set[str] = set()
    for level in ("cluster", "subcluster"):
        if (table := contents.folder.table(f"{level}s.csv", level)) is not None and "doublets" in table:
            found.update(table.loc[table["doublets"], level])
    return found
