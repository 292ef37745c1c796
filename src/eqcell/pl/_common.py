"""What the plots share: their look, and finding things in an AnnData."""

from collections.abc import Iterator, Sequence
from typing import Any

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator
from scipy import sparse

from eqcell.errors import InputError, some
from eqcell.io.arrays import matrix_of
from eqcell.report import colours
from eqcell.report.aliases import aliases_of, plain
from eqcell.study.keys import use_usual_keys
from eqcell.study.study import with_matrix

LONGEST_NAME = 40
RAMP = LinearSegmentedColormap.from_list("eqcell", colours.RAMP)


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return `ax`, or that of a new figure of this many inches."""
    return despined(ax or plt.subplots(figsize=(width, height), layout="constrained")[1])


def despined(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """Shorten a user's name if it is long, and keep matplotlib from reading it as a formula."""
    name = str(text)
    return (name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…").replace("$", r"\$")


def legend(ax: Axes, names: Sequence[object], shades: Sequence[str]) -> None:
    """Put a key of dots beside the plot."""
    handles = [Line2D([], [], marker="o", linestyle="", color=shade) for shade in shades]
    beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": 1 + len(names) // 20}
    ax.legend(handles, [literal(name) for name in names], frameon=False, fontsize="small", handletextpad=0, **beside)


def log_colorbar(ax: Axes, dots: ScalarMappable, label: str, extend: str = "neither") -> None:
    """Put a log scale of colours beside the plot, with plain numbers. It is pointed at the ends that `extend`."""
    ax.figure.colorbar(
        dots, ax=ax, shrink=0.6, label=label, extend=extend, ticks=LogLocator(subs=(1, 3)), format="%g"
    ).minorticks_off()


def with_usual_keys(adata: ad.AnnData) -> ad.AnnData:
    """See the tools' results under their usual keys, also where a key of the user's made them take another."""
    seen = with_matrix(adata, adata.X)
    use_usual_keys(seen)
    return seen


def gene_counts(adata: ad.AnnData, place: int, layer: str | None) -> np.ndarray:
    """Return one gene's counts. A log-normalised study has them in its layer `counts`."""
    if layer is None and "log1p" in adata.uns and "counts" in adata.layers:
        layer = "counts"
    return column(matrix_of(adata, layer), place)


def need(holder: Any, key: str, tool: str) -> Any:
    """Return what a tool sets in a part of the AnnData."""
    if key not in holder:
        raise InputError(f"The data have no {key!r}. Run eqcell.tl.{tool} first, or read a folder with eqcell.pl.load.")
    return holder[key]


def place_of(name: str, ids: pd.Index, symbols: pd.Series | None) -> int | None:
    """Find a gene by its id, else by a symbol that only it has, else by that or an alias however it is written."""
    symbols = (ids.to_series() if symbols is None else symbols).astype(str)

    def matches() -> Iterator[Any]:
        yield from (ids == name, symbols == name)
        for spelt in (str.lower, plain):
            for lists in (symbols, aliases_of(symbols)):
                yield [bool(names) and spelt(name) in map(spelt, names.split(", ")) for names in lists]

    found = next(filter(len, map(np.flatnonzero, matches())), np.zeros(0, int))
    if len(found) > 1:
        raise InputError(f"{name!r} names several genes: {', '.join(ids[found])}. Give one of these ids.")
    return int(found[0]) if len(found) else None


def gene_place(adata: ad.AnnData, name: str) -> int:
    """Find a gene that must be there."""
    if (place := place_of(name, adata.var_names, adata.var.get("symbol"))) is None:
        raise InputError(f"There is no gene {name!r}. Give an id, like {some(adata.var_names[:1])}, or a symbol.")
    return place


def column(matrix: Any, place: int) -> np.ndarray:
    values = matrix[:, [place]]
    return np.ravel(values.toarray() if sparse.issparse(values) else values)
