"""The comparison between conditions, from a results folder."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eqcell.errors import InputError, NotApplicable, some
from eqcell.io.results import Results
from eqcell.numerics.fdr import FDR
from eqcell.pl._common import axes, column, gene_place, legend, literal
from eqcell.pl._panels import draw, height_of
from eqcell.report import colours
from eqcell.report.folder import Folder
from eqcell.steps.compare.report import overview_of, pairs_of, pseudobulk, shares_panel

NAMED_HITS = 12  # less those whose names would collide


def volcano(results: str | Path, group: str, *, condition: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw one group's fold changes against their FDR. `condition` is needed where there are several."""
    folder, overview = _compared(results)
    rows = _of_group(overview, group)
    rows = rows if condition is None else rows[rows["condition"] == condition]
    if len(rows) != 1:
        raise InputError(f"Give `condition` as one of {some(overview['condition'].unique())}.")
    (row,) = rows.itertuples()
    if (table := folder.table("differential_expression.csv", "group", "condition", "fdr")) is None:
        raise InputError(f"{folder.path} lacks differential_expression.csv. Run `eqcell compare` again.")
    genes = table[(table["group"] == row.group) & (table["condition"] == row.condition)].dropna(subset="fdr")
    if genes.empty:
        raise NotApplicable(f"The genes of {row.title} were not tested. comparisons.csv says why.")
    x, y, ax = genes["log2_fold_change"], -np.log10(genes["fdr"].clip(1e-300)), axes(ax, 6, 4)
    shades = np.select([genes["fdr"] > FDR, x > 0], [colours.OFF, colours.UP], colours.DOWN)
    ax.scatter(x[::-1], y[::-1], 8, shades[::-1], linewidths=0, rasterized=True)
    ax.axhline(-np.log10(FDR), color=colours.OFF, linestyle="--", linewidth=1)
    named: list[int] = []
    for gene in genes.index[genes["fdr"] <= FDR][:NAMED_HITS]:
        if all(
            abs(x[gene] - x[other]) > 0.12 * np.ptp(x) or abs(y[gene] - y[other]) > 0.04 * y.max() for other in named
        ):
            named.append(gene)
            look: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "size": "x-small"}
            ax.annotate(literal(genes["symbol"][gene]), (x[gene], y[gene]), (0, 3), **look)
    ax.margins(y=0.08)  # room for the highest name
    ax.set(xlabel="log₂ fold change", ylabel="\N{MINUS SIGN}log₁₀ FDR")
    ax.set_title(literal(row.title) + f": {literal(row.condition)} against {literal(row.control)}")
    legend(ax, ["Up", "Down", "Not called"], [colours.UP, colours.DOWN, colours.OFF])
    return ax


def samples(results: str | Path, gene: str, group: str, *, ax: Axes | None = None) -> Axes:
    """Draw a gene's counts per million in one group, sample by sample. Lines join paired samples."""
    folder, overview = _compared(results)
    rows, sums = _of_group(overview, group), pseudobulk(folder)
    place = gene_place(sums, gene)
    conditions, ax = pd.Index([rows["control"].iloc[0], *rows["condition"]]), axes(ax, 3.5, 3.5)
    used = sums.obs.assign(y=1e6 * column(sums.X, place) / sums.obs["size"].clip(1))
    used = used[used["used"] & (used["group"] == rows["group"].iloc[0])]
    used = used.assign(x=conditions.get_indexer(used["condition"]), pair=pairs_of(folder, used)).sort_values("x")
    for _, pair in used.groupby("pair"):
        ax.plot(pair["x"], pair["y"], color=colours.NONE, zorder=0)
    ax.scatter(used["x"], used["y"], 25, np.array(colours.of_groups(len(conditions)))[used["x"]])
    ax.set_xticks(range(len(conditions)), map(literal, conditions))
    ax.set(xlim=(-0.5, len(conditions) - 0.5), ylabel="Counts per million")
    ax.set_title(f"{literal(gene)} in {literal(rows['title'].iloc[0])}")
    return ax


def shares(results: str | Path, *, ax: Axes | None = None) -> Axes:
    """Draw each group's share of each sample's cells, by condition."""
    folder, overview = _compared(results)
    panel = shares_panel(pseudobulk(folder), overview)
    return draw(panel, axes(ax, 7, height_of(panel)))


def _compared(results: str | Path) -> tuple[Folder, pd.DataFrame]:
    folder = Folder(Results(Path(results)))
    if (overview := overview_of(folder)) is None:
        raise NotApplicable(folder.why_not("compare"))
    return folder, overview


def _of_group(overview: pd.DataFrame, group: str) -> pd.DataFrame:
    """Return the comparisons of a group, given as in the tables or by a name that only it has."""
    for key in ("group", "predicted_type"):
        if (rows := overview[overview[key] == str(group)])["group"].nunique() == 1:
            return rows
    raise InputError(f"{group!r} is not one group. The groups are {some(overview['group'].unique(), 30)}.")
