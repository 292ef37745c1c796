"""Maps of the cells."""

import math
import re

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from eqcell.errors import InputError, some
from eqcell.io.arrays import column_of
from eqcell.numerics.groups import as_groups
from eqcell.pl._common import axes, column, gene_counts, literal, need, place_of, with_usual_keys
from eqcell.pl._paintings import Painting, by_amount, by_code, by_expression, scatter
from eqcell.report import colours
from eqcell.report.contents import MOST_GROUPS
from eqcell.steps.cluster.report_tree import UNPLACED

MOST_PARTS = 64
SHADOW = "#f0f2f5"
EMBEDDINGS = {"umap": "UMAP", "diffmap": "Diffusion component"}
NAMED_ON_THE_MAP = ("cluster", "subcluster")  # a batch's name would pass for that of the cells under it


def cells(
    adata: ad.AnnData,
    color: str = "cluster",
    *,
    basis: str = "umap",
    trajectory: bool = False,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the cell map.

    Parameters
    ----------
    color
        A column of `obs`, a gene's id, symbol or common alias, or a module such as `"module 3"`.
    basis
        `"umap"`, `"diffmap"`, or any other `X_...` of `obsm`.
    trajectory
        Whether to draw the tree of subclusters.
    layer
        Layer that holds a gene's counts; by default `X`, or `counts` in a log-normalised study.
    """
    adata = with_usual_keys(adata)
    points, ax = points_of(adata, basis), axes(ax, 6, 4.5)
    painting = _painting(adata, color, layer)
    painting.explain(ax, scatter(ax, points, painting))
    if color in NAMED_ON_THE_MAP and color in adata.obs:
        halo = [withStroke(linewidth=2.5, foreground="white")]
        for group, (x, y) in _centres(points, as_groups(adata.obs[color])).iterrows():
            ax.text(x, y, literal(group), ha="center", va="center", weight="bold", path_effects=halo, zorder=4)
    if trajectory:
        _trajectory(ax, adata, points)
    embedding = EMBEDDINGS.get(basis, literal(basis))
    ax.set(title=literal(color), xlabel=f"{embedding} 1", ylabel=f"{embedding} 2")
    return ax


def split(
    adata: ad.AnnData, by: str, color: str = "cluster", *, basis: str = "umap", layer: str | None = None
) -> Figure:
    """Draw the map once for each value of the column `by`, in the same colours. The rest is as for `cells`."""
    adata = with_usual_keys(adata)
    parts = as_groups(column_of(adata, by, "by"))
    if not 0 < (number := len(parts.categories)) <= MOST_PARTS:
        raise InputError(f"{by!r} has {number:,} values. Give a column with 1 to {MOST_PARTS}, such as the condition.")
    points, painting, across = points_of(adata, basis), _painting(adata, color, layer), math.isqrt(number - 1) + 1
    down = math.ceil(number / across)
    width, height = np.nanmax(points, axis=0) - np.nanmin(points, axis=0) + 1e-9
    row = 0.4 + 3 * np.clip(height / width, 0.6, 1)  # inches
    figure = plt.figure(figsize=(3 * across + 1.5, row * down + 0.3), layout="constrained")
    for place, name in enumerate(parts.categories):
        ax = figure.add_subplot(down, across, place + 1, title=literal(name))
        scatter(ax, points, Painting(to_rgba_array([SHADOW] * len(points))))
        dots = scatter(ax, points, painting, parts.codes == place)
        if place == across - 1:
            painting.explain(ax, dots)
    figure.suptitle(literal(color))
    return figure


def points_of(adata: ad.AnnData, basis: str) -> np.ndarray:
    """Return each cell's place. Those that the cluster step left off the map, at its origin, have none."""
    points = np.array(need(adata.obsm, f"X_{basis}", "cluster"), float)[:, :2]
    points[np.asarray(adata.obs.get("cluster") == UNPLACED) & ~points.any(axis=1)] = np.nan
    return points


def _painting(adata: ad.AnnData, color: str, layer: str | None) -> Painting:
    if color in adata.obs and adata.obs[color].dtype.kind in "iuf":
        return by_amount(adata.obs[color].to_numpy(float, na_value=np.nan))
    if color in adata.obs:
        groups = as_groups(adata.obs[color])
        if (number := len(groups.categories)) > MOST_GROUPS:
            raise InputError(f"{color!r} has {number:,} values, too many to colour. Give a column of types.")
        return by_code(groups.codes.astype(int) + 1, groups.categories, colours.of_groups(number))
    if (place := place_of(color, adata.var_names, adata.var.get("symbol"))) is not None:
        return by_expression(gene_counts(adata, place, layer), adata.obs.get("size_factor"))
    if (module := re.fullmatch(r"module ([1-9]\d*)", color)) and "modules" in adata.obsm:
        if int(module[1]) > adata.obsm["modules"].shape[1]:
            raise InputError(f"There is no {color}: the data have {adata.obsm['modules'].shape[1]}.")
        return by_code(column(adata.obsm["modules"], int(module[1]) - 1), ["in the module"], [colours.ON])
    raise InputError(f"{color!r} is no gene, module or column. The cells have {some(adata.obs, 20)}.")


def _centres(points: np.ndarray, groups: pd.Categorical) -> pd.DataFrame:
    return pd.DataFrame(points).groupby(groups, observed=True).median().dropna()


def _trajectory(ax: Axes, adata: ad.AnnData, points: np.ndarray) -> None:
    table = need(adata.uns, "cluster", "cluster")["subclusters"].set_index("subcluster")
    if "on_longest_path" not in table:
        raise InputError("The data have no trajectory. Run eqcell.tl.cluster with trajectory=True first.")
    centres = _centres(points, as_groups(adata.obs["subcluster"]))
    for child, parent in table["parent"].items():
        if child in centres.index and parent in centres.index:
            main = table.loc[[parent, child], "on_longest_path"].all()
            ax.plot(
                *centres.loc[[parent, child]].T.to_numpy(),
                "o-",
                color="black",
                markersize=3,
                linewidth=2 if main else 0.8,
            )
