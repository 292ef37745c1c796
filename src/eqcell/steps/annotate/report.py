"""The names of the cell types, and the evidence for each."""

from typing import Any

import pandas as pd

from eqcell.report import panels
from eqcell.report.contents import Contents
from eqcell.report.panels import Headline, Section

LISTED = 8  # markers of a contrast, in the page
SOURCES = {"catalogue": "the model-curated catalogue of markers", "atlas": "the atlas", "user": "you"}
GENES = {"markers_for": "For", "markers_against": "Against", "markers_missing": "Expected, but missing"}


def sections(contents: Contents) -> list[Section]:
    folder = contents.folder
    if (types := folder.table("cell_types.csv", "node", "predicted_type", "confidence")) is None:
        return [Section("names", "Cell types", reason=folder.why_not("annotate"))]
    markers, found = contents.cluster_markers, []
    if contents.names:
        columns = ["node", "cells", "predicted_type", "confidence", "markers_for", "markers_against", "runner_up"]
        note = "The clusters, then the other groups of the tree. Pick one beside the map for more."
        listed = types.sort_values("node", key=lambda nodes: pd.to_numeric(nodes, errors="coerce"), kind="stable")
        found.append(panels.table("Names", note, "cell_types.csv", panels.without_blanks(listed.filter(columns))))
    if len(markers):
        best = markers.groupby(["cluster", "against"], sort=False).head(LISTED).drop(columns="gene")
        note = f"The best {LISTED}, against the rest and against its siblings. Shares are of cells with a count."
        found.append(panels.table("Markers of each group", note, "cluster_markers.csv", best))
    types = types.fillna(dict.fromkeys(types.select_dtypes(object), ""))
    data = {row.node: _evidence(row, markers[markers["cluster"] == row.node]) for row in types.itertuples()}
    if (grouping := contents.groupings.get("Predicted type")) is None:
        return [Section("names", "Cell types", "No cell could be named.", found, data)]

    sizes, cells = grouping.groups.value_counts().sort_values(ascending=False, kind="stable"), len(grouping.groups)
    headline = Headline.of(len(sizes), "cell type", f"{sizes.sum() / cells:.0%} of cells named")
    shown = pd.concat([sizes, pd.Series({"No name": cells - sizes.sum()})])
    finding = panels.bars("Cell types", "Predicted: check their markers.", shown[shown > 0], cells)
    intro = _intro(folder.figures("annotate"))
    return [Section("names", "Cell types", intro, found, data, headlines=[headline], findings=[finding])]


def _intro(figures: dict[str, Any]) -> str:
    context = ", ".join(filter(None, [figures.get("species"), *figures.get("tissues", [])]))
    source = SOURCES.get(figures.get("source", ""), "a catalogue")
    return f"The names are predictions, from {source}" + (f", for {context}." if context else ".")


def _evidence(row: Any, markers: pd.DataFrame) -> list[tuple[str, str | list[str]]]:
    """Return titles, each with text or a list of genes. The page leaves out the empty ones."""
    found: list[tuple[str, str | list[str]]] = []
    if row.predicted_type:
        sure = "" if pd.isna(row.confidence) or row.source == "user" else f", with confidence {row.confidence:.2f}"
        term = f" ({row.ontology_id})" if row.ontology_id else ""
        found.append(("Named", f"{row.predicted_type}{term}, by {SOURCES.get(row.source, row.source)}{sure}"))
    found += [(title, getattr(row, name).split()) for name, title in GENES.items()]
    if row.runner_up:
        found.append(("Runner-up", f"{row.runner_up}, with confidence {row.runner_up_confidence:.2f}"))
    for against, genes in markers.groupby("against", sort=False)["symbol"]:
        found.append((f"Higher than {'the rest' if against == 'rest' else 'its siblings'}", genes[:LISTED].tolist()))
    return found
