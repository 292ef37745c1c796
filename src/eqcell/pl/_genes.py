"""One gene, or one isoform switch, in detail."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter
from scipy.special import pdtr

from eqcell.errors import InputError, some
from eqcell.io.arrays import checked_counts
from eqcell.pl._cells import points_of
from eqcell.pl._common import column, despined, gene_counts, gene_place, literal, need, place_of, with_usual_keys
from eqcell.pl._paintings import Painting, by_code, by_expression, scatter
from eqcell.report import colours
from eqcell.report.groups import is_split
from eqcell.steps.isoforms.report import leading_shares, side_names

MOST_BINS = 24


def gene(adata: ad.AnnData, name: str, *, basis: str = "umap", layer: str | None = None) -> Figure:
    """Draw any gene on the map, if there is one, and the histogram of its counts without zeros.

    A gene that the marker search split into on and off cells shows those, and its two fitted components.
    """
    adata = with_usual_keys(adata)
    place = gene_place(adata, name)
    fit, counts = adata.var.iloc[place], gene_counts(adata, place, layer)
    checked_counts(counts[None], layer)
    edges, searched = _edges(counts), "on" in adata.layers
    bins, title = np.arange(len(edges) - 1), literal(name)
    if searched and is_split(adata.var).iloc[place]:
        _, seen, expected = fitted_histogram(adata, place, layer)
        figure, (ax,) = _beside_map(adata, basis, 1, by_code(column(adata.layers["on"], place), ["on"], [colours.ON]))
        ax.bar(bins, seen[0], 0.95, color=colours.NONE, label="off")
        ax.bar(bins, seen[1], 0.95, seen[0], color=colours.ON, alpha=0.4, label="on")
        ax.plot(bins, expected[0], "--", color="dimgrey", label="fitted off")
        ax.plot(bins, expected[1], color=colours.ON, label="fitted on")
        ax.legend(frameon=False, fontsize="small")
        title += f": rank {fit['rank']}, {2 ** fit['log2_fold_change']:.3g}-fold, {_fdr(fit['fdr'])}"
    else:
        figure, (ax,) = _beside_map(adata, basis, 1, by_expression(counts, adata.obs.get("size_factor")))
        ax.bar(bins, np.histogram(counts, edges)[0], 0.95, color=colours.OFF)
        title += f": rank {fit['rank']}, {_fdr(fit['fdr'])}" if searched and fit["tested"] else ""
    step = 1 + len(bins) // 7
    ax.set_xticks(bins[::step] - (0.5 if edges[-1] > len(edges) else 0), edges[:-1:step])
    ax.set(xlabel="Counts in a cell", ylabel="Cells")
    ax.locator_params("y", integer=True)
    figure.suptitle(title)
    return figure


def fitted_histogram(adata: ad.AnnData, place: int, layer: str | None = None) -> tuple[np.ndarray, ...]:
    """Return bin edges, and as (off, on) by bins the cells seen and those that each component expects."""
    counts, fit = gene_counts(adata, place, layer), adata.var.iloc[place]
    edges, on = _edges(counts), column(adata.layers["on"], place).astype(bool)
    effects = adata.obsm["marker_design"] @ adata.varm["marker_effects"][place] if "marker_design" in adata.obsm else 0
    exposures = adata.obs["size_factor"].to_numpy() * np.exp(effects)
    expected = [
        share * np.diff([pdtr(edge - 1, rate * exposures).sum() for edge in edges])
        for rate, share in [(fit["rate_off"], 1 - fit["weight_on"]), (fit["rate_on"], fit["weight_on"])]
    ]
    return edges, np.array([np.histogram(counts[cells], edges)[0] for cells in (~on, on)]), np.array(expected)


def _edges(counts: np.ndarray) -> np.ndarray:
    """Return bin edges from 1: single counts if they are few, and else half-octaves."""
    if (top := int(counts.max())) <= MOST_BINS:
        return np.arange(1, max(top, 4) + 2)
    return np.unique(np.round(2 ** (np.arange(np.ceil(2 * np.log2(top + 1)) + 1) / 2))).astype(int)


def isoform(adata: ad.AnnData, name: str, *, basis: str = "umap", key: str = "isoforms") -> Figure:
    """Draw a switch's two sides, if there is a map, and their shares of its transcripts and classes."""
    adata = with_usual_keys(adata)
    found, sides = need(adata.uns, key, "isoforms"), adata.obsm[key]
    table = found["table"].head(sides.shape[1])
    if (place := place_of(name, pd.Index(table["gene"]), table["symbol"])) is None:
        raise InputError(f"{name!r} is not among the genes that switch: {some(table['symbol']) or 'there are none'}.")
    switch = table.iloc[place]
    figure, panels = _beside_map(adata, basis, 2, by_code(column(sides, place), ["Side A", "Side B"], colours.SIDES))
    shares = leading_shares(found["shares"][found["shares"]["gene"] == switch["gene"]])
    for ax, (kind, entries) in zip(panels, shares.items(), strict=True):
        rows = np.arange(len(entries))
        for offset, side, shade in zip((-0.2, 0.2), "ab", colours.SIDES, strict=True):
            ax.barh(rows + offset, [entry[side] for entry in entries], 0.38, color=shade)
        ax.set_yticks(rows, [literal(entry["name"]) for entry in entries], fontsize="small")
        ax.set(xlabel=f"Share by {kind}", xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    names = [literal(name) for name in side_names(switch)]
    figure.legend(
        [Patch(color=shade) for shade in colours.SIDES], names, loc="outside lower center", ncols=2, frameon=False
    )
    figure.suptitle(
        f"{literal(name)}: {switch['effect']:.0%} of its molecules change transcript, {_fdr(switch['fdr'])}"
    )
    return figure


def _beside_map(adata: ad.AnnData, basis: str, number: int, painting: Painting) -> tuple[Figure, list[Axes]]:
    """Return a figure with `number` empty panels, after a map of the cells if they have been mapped."""
    mapped = basis != "umap" or "X_umap" in adata.obsm
    points = points_of(adata, basis) if mapped else None
    figure, (panels,) = plt.subplots(
        1, mapped + number, figsize=(4 * (mapped + number), 3.5), layout="constrained", squeeze=False
    )
    if points is not None:
        painting.explain(panels[0], scatter(panels[0], points, painting))
    return figure, [despined(ax) for ax in panels[-number:]]


def _fdr(value: float) -> str:
    return "FDR < 1e-99" if value < 1e-99 else f"FDR {value:.1g}"
