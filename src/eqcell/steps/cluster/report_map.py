"""The cell map: where the cells lie, and the ways to colour them."""

from typing import Any

import numpy as np
import pandas as pd

from eqcell.report.contents import Contents
from eqcell.report.groups import Grouping
from eqcell.report.panels import Section
from eqcell.steps.cluster.report_tree import UNPLACED, doublet_groups, tree_nodes

EMBEDDINGS = {"UMAP": ["umap_1", "umap_2"], "Diffusion map": ["diffusion_1", "diffusion_2"]}
GRID = 65_535  # steps of a coordinate


def map_section(contents: Contents) -> Section:
    mapped, rows = contents.folder.mapped, contents.drawn.rows
    if mapped is None:
        return Section("cells", "Cell map", reason=contents.folder.why_not("cluster"))
    drawn = mapped.iloc[rows]
    flat = [_flat(contents, title, grouping) for title, grouping in contents.groupings.items() if title != "Cluster"]
    leaves = _codes(contents, contents.groupings["Subcluster"].groups)
    tree = {"title": "Cluster", "types": True, "codes": leaves, "nodes": tree_nodes(contents, mapped)}
    data = {
        "names": drawn.index.tolist(),
        "embeddings": [
            {"title": title, **_placed(drawn[columns].to_numpy(float), drawn["cluster"].to_numpy() != UNPLACED)}
            for title, columns in EMBEDDINGS.items()
            if set(columns) <= set(drawn)
        ],
        "groupings": [tree, *flat],
        "measures": _measures(contents, drawn),
        "trajectory": _trajectory(contents),
    }
    intro = "Each dot is a cell. Open the tree for finer groups. Pick one, or draw around cells, for its markers."
    return Section("cells", "Cell map", intro, data=data)


def _placed(points: np.ndarray, mapped: np.ndarray) -> dict[str, np.ndarray]:
    """Centre the `mapped` points in a square, scaling both axes alike, and put the others out of sight."""
    low, high = points[mapped].min(axis=0), points[mapped].max(axis=0)
    shares = (points - (low + high) / 2) / ((high - low).max() or 1) + 0.5
    x, y = (np.where(mapped[:, None], shares.clip(0, 1), 10) * GRID).round().astype(int).T
    return {"x": x, "y": y}


def _codes(contents: Contents, groups: pd.Categorical) -> np.ndarray:
    return groups.codes[contents.drawn.rows].astype(int) + 1  # 0 for none


def _flat(contents: Contents, title: str, grouping: Grouping) -> dict[str, Any]:
    groups, doublets = grouping.groups, doublet_groups(contents) if title == "Subcluster" else set()
    nodes = [
        {"id": name, "size": size, "depth": 0, "leaves": [place], "colour": place, "doublets": name in doublets}
        | {"markers": contents.marker_symbols(name if title == "Subcluster" else None, grouping.markers[place])}
        for place, (name, size) in enumerate(groups.value_counts().items())
    ]
    return {"title": title, "types": grouping.types, "codes": _codes(contents, groups), "nodes": nodes}


def _measures(contents: Contents, drawn: pd.DataFrame) -> list[dict[str, Any]]:
    metrics, ambient = contents.metrics.reindex(contents.drawn.rows), contents.folder.column_of_study("ambient_share")
    measures = [
        ("Depth (counts)", metrics.get("counts"), {"log": True}),
        ("Genes detected", metrics.get("genes"), {"log": True}),
        ("Mitochondrial share", metrics.get("mito_share"), {"percent": True}),
        ("Unspliced share", metrics.get("unspliced_share"), {"percent": True}),
        ("Ambient share", None if ambient is None else pd.Series(ambient[contents.drawn.rows]), {"percent": True}),
        ("Doublet score", drawn.get("doublet_score", metrics.get("doublet_score")), {}),
        ("Pseudotime", drawn.get("pseudotime"), {"trajectory": True}),
    ]
    return [
        {"title": title, "values": values.to_numpy(float), **style}
        for title, values, style in measures
        if values is not None and values.any()
    ]


def _trajectory(contents: Contents) -> dict[str, Any] | None:
    """Return the trajectory's edges, if there is one, between places in the list of subclusters."""
    table = contents.folder.table("subclusters.csv", "subcluster")
    if table is None or "on_longest_path" not in table or (edges := table.dropna(subset="parent")).empty:
        return None
    groups, main = contents.groupings["Subcluster"].groups, table.set_index("subcluster")["on_longest_path"]
    place = groups.categories.get_loc
    return {
        "edges": [
            {"from": place(parent), "to": place(child), "main": bool(main[parent] and main[child])}
            for parent, child in zip(edges["parent"], edges["subcluster"], strict=True)
        ],
        "codes": _codes(contents, groups),
        "count": len(groups.categories),
    }
