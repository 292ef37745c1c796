"""The clusters: their map, what marks them, how firm they are and where their cells come from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from eqcell.report import panels
from eqcell.report.contents import Contents
from eqcell.report.groups import ON, Grouping, crossed
from eqcell.report.panels import Headline, Panel, Section, counted
from eqcell.steps.cluster.report_map import map_section

MOST_DOTS = 48  # genes in the dot plot
MOST_STACKS = 100


def sections(contents: Contents) -> list[Section]:
    if (clusters := contents.groupings.get("Cluster")) is None:
        return [map_section(contents)]
    titles, finer = contents.titles(clusters.groups.categories), len(contents.groupings["Subcluster"].markers)
    named, found = clusters.groups.rename_categories(titles), []
    if len(contents.best_markers) and contents.var is not None:
        found += _listed_dots(contents, clusters.groups)
    elif any(clusters.markers):
        found.append(
            dots("Cluster", replace(clusters, groups=named), contents.genes["symbol"].to_numpy()[contents.markers])
        )
    found += _table(contents, "cluster") + (_table(contents, "subcluster") if finer > len(titles) else [])
    found += [
        composition(title, grouping.groups, named)
        for title, grouping in contents.groupings.items()
        if not grouping.types and len(grouping.markers) <= MOST_STACKS
    ]
    found += _mixing(contents)
    sizes = panels.bars("Clusters", "The cells of each.", named.value_counts(), len(named), coloured=True)
    findings = [] if "Predicted type" in contents.groupings else [sizes]
    headline = Headline.of(len(titles), "cluster", counted(finer, "subcluster"))
    intro = "Clusters are the level of cell types; subclusters divide them more finely."
    return [
        map_section(contents),
        Section("clusters", "Clusters", intro, found, headlines=[headline], findings=findings),
    ]


def dots(title: str, grouping: Grouping, symbols: np.ndarray) -> Panel:
    """Each group's best markers, in every group. `symbols` names the columns of its shares."""
    each = max(MOST_DOTS // len(grouping.markers), 1)
    columns = list(dict.fromkeys(gene for best in grouping.markers for gene in best[:each]))
    shares = pd.DataFrame(grouping.shares[:, columns].round(3), grouping.groups.categories, symbols[columns])
    note = f"The genes that best tell each from the rest. {ON}"
    return panels.grid("dots", f"Marker genes by {title.lower()}", note, title, shares, "Cells in which it is on")


def _listed_dots(contents: Contents, clusters: pd.Categorical) -> list[Panel]:
    """The same for the genes of cluster_markers.csv, which need not have two levels."""
    best, rows = contents.best_markers, contents.drawn.rows
    best = (
        best[best["cluster"].isin(clusters.categories)]
        .groupby("cluster")
        .head(max(MOST_DOTS // len(clusters.categories), 1))
    )
    best = best.iloc[clusters.categories.get_indexer(best["cluster"]).argsort(kind="stable")]
    genes = contents.genes.drop_duplicates("gene").set_index("gene").loc[best["gene"].unique()]
    if genes.empty:
        return []
    blocks = contents.folder.count_blocks(rows)
    scaled = [block[:, genes["column"].to_numpy()].toarray() / block.sum(axis=1).clip(1)[:, None] for block in blocks]
    levels = pd.DataFrame(np.log1p(1e4 * np.concatenate(scaled)), columns=genes["symbol"])
    shares, means = (values.groupby(clusters[rows], observed=False).mean().round(3) for values in (levels > 0, levels))
    shares.index, note = contents.titles(shares.index), "The genes that best tell each from the rest, in raw counts."
    panel = panels.grid("dots", "Marker genes by cluster", note, "Cluster", shares, "Cells with a count")
    panel.data["levels"] = (means / means.max().clip(1e-9)).round(2).to_numpy().tolist()
    return [panel]


def composition(title: str, samples: pd.Categorical, clusters: pd.Categorical) -> Panel:
    """The share of each sample's cells in each cluster."""
    counts = crossed(samples, clusters)
    note = "The share of its cells in each cluster. A cluster found in only one may be real, or a batch effect."
    return panels.grid("stacks", f"Composition by {title[0].lower()}{title[1:]}", note, "Cluster", counts)


def _mixing(contents: Contents) -> list[Panel]:
    if (table := contents.folder.table("mixing.csv", "batch", "before")) is None:
        return []
    stages = {"before": "Before integration", "after": "After"} if "after" in table else {"before": "Not integrated"}
    values = table.set_index("batch")[list(stages)].rename(columns=stages).T
    note = (
        "A dot for each sample or batch: the share of its cells' neighbours that come from others, against chance. "
        "One with types of its own rightly stays low."
    )
    return [panels.strips("How well the samples mix", note, {"Samples": values}, {"label": "Mixing", "percent": True})]


def _table(contents: Contents, level: str) -> list[Panel]:
    if (table := contents.folder.table(f"{level}s.csv", level, "cells")) is None:
        return []
    grouping = contents.groupings[level.title()]
    table = table.filter([level, "cells", "stability", "doublet_share"])
    table.insert(2, "share", table["cells"] / table["cells"].sum())
    if contents.names:
        table.insert(1, "name", table[level].map(contents.names))
    best = dict(zip(grouping.groups.categories, grouping.markers, strict=True))
    table["markers"] = [", ".join(contents.marker_symbols(name, best.get(name, []))) or None for name in table[level]]
    note = "Stability is 1 if a group always returns when some cells are left out; below 0.6, doubt it."
    return [panels.table(f"{level.title()}s", note, f"{level}s.csv", panels.without_blanks(table))]
