"""Figures that the report has as panels."""

from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import sparse

from eqcell.errors import NotApplicable
from eqcell.io.arrays import column_of
from eqcell.io.results import Results
from eqcell.numerics.groups import as_groups
from eqcell.pl._common import LONGEST_NAME, axes, despined, need, with_usual_keys
from eqcell.pl._panels import KINDS, draw, height_of
from eqcell.report.contents import Contents
from eqcell.report.folder import Folder
from eqcell.report.groups import is_marker, marked
from eqcell.steps.cluster import report as cluster_report
from eqcell.steps.sections import sections_of

WIDE = ("dots", "stacks", "strips")  # panels that take a row of their own
COLUMNS = 3


def markers(adata: ad.AnnData, groupby: str = "cluster", *, ax: Axes | None = None) -> Axes:
    """Draw each group's best markers as dots, whose area is the share of a group's cells in which the gene is on."""
    adata = with_usual_keys(adata)
    on, groups = need(adata.layers, "on", "markers"), as_groups(column_of(adata, groupby, "groupby"))
    order = np.argsort(adata.var["rank"].to_numpy())
    order = order[is_marker(adata.var).to_numpy()[order]]
    grouping = marked(groups, sparse.csc_array(on)[:, order], np.arange(adata.n_obs), np.ones(adata.n_obs))
    if not any(grouping.markers):
        raise NotApplicable(f"No marker tells the groups of {groupby!r} apart.")
    panel = cluster_report.dots(
        groupby, grouping, adata.var.get("symbol", adata.var_names.to_series()).to_numpy()[order]
    )
    names = [0.08 * min(max(map(len, map(str, panel.data[side]))), LONGEST_NAME) for side in ("rows", "columns")]
    width, height = 0.25 * len(panel.data["columns"]), 0.27 * len(groups.categories)
    return draw(panel, axes(ax, 2 + names[0] + width, 0.7 + names[1] + height))


def composition(adata: ad.AnnData, by: str = "sample", *, groupby: str = "cluster", ax: Axes | None = None) -> Axes:
    """Draw the share of each sample's cells in each group."""
    adata = with_usual_keys(adata)
    samples, groups = as_groups(column_of(adata, by, "by")), as_groups(column_of(adata, groupby, "groupby"))
    height = 1.2 + max(0.35 * len(samples.categories), 0.2 * min(len(groups.categories), 20))
    return draw(cluster_report.composition(by, samples, groups), axes(ax, 7, height))


def quality(results: str | Path) -> Figure:
    """Draw the quality of the run in a results folder: reads, knee, saturation, depth, dropped cells and plates."""
    return _figure("quality", results)


def clusters(results: str | Path) -> Figure:
    """Draw the clusters of a results folder: their sizes, markers, composition, and the mixing of the samples."""
    return _figure("cluster", results)


def types(results: str | Path) -> Figure:
    """Draw the sizes of the named cell types in a results folder."""
    return _figure("annotate", results)


def evaluation(results: str | Path) -> Figure:
    """Draw the evaluation's curves and confusion table from a results folder."""
    return _figure("evaluate", results)


def _figure(step: str, results: str | Path) -> Figure:
    """Draw the panels that a step gives the report."""
    sections = sections_of(Contents(Folder(Results(Path(results)))), [step])
    panels = [panel for section in sections for panel in section.findings + section.panels if panel.kind in KINDS]
    if not panels:
        raise NotApplicable(sections[0].reason or sections[0].intro)
    small = [panel for panel in panels if panel.kind not in WIDE]
    rows = [small[start : start + COLUMNS] for start in range(0, len(small), COLUMNS)]
    rows += [[panel] for panel in panels if panel.kind in WIDE]
    heights = [max(map(height_of, row)) for row in rows]
    columns = min(len(small), COLUMNS) if len(small) == len(panels) else COLUMNS
    figure = plt.figure(figsize=(4.3 * columns, sum(heights)), layout="constrained")
    for row, part in zip(rows, figure.subfigures(len(rows), height_ratios=heights, squeeze=False).flat, strict=True):
        for place, panel in enumerate(row, 1):
            draw(panel, despined(part.add_subplot(1, 1 if panel.kind in WIDE else columns, place)))
    return figure
