"""One function for each kind of the report's panels, as `report/assets/charts.js` has for the page."""

from collections.abc import Callable
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

from eqcell.pl._common import RAMP, legend, literal, log_colorbar
from eqcell.report import colours
from eqcell.report.panels import Panel

DASHES = ["-", "--", ":"]  # so that a curve shows through one that covers it


def draw(panel: Panel, ax: Axes) -> Axes:
    KINDS[panel.kind](ax, panel.data)
    ax.set_title(literal(panel.title), loc="left", fontsize="medium", weight="bold")
    return ax


def height_of(panel: Panel) -> float:
    """Return the inches that a panel needs."""
    rows = panel.data.get("names", panel.data.get("rows"))
    return max(3.1, 1.2 + 0.3 * len(rows)) if isinstance(rows, list) else 3.1


def _axis(ax: Axes, name: str, spec: dict[str, Any]) -> None:
    ax.set(**{f"{name}label": spec["label"], f"{name}scale": "log" if spec.get("log") else "linear"})
    axis = getattr(ax, f"{name}axis")
    if spec.get("log"):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1,) if high > 50 * low else (1, 2, 5) if high > 4 * low else "all"))
        axis.set_major_formatter(EngFormatter(sep=""))
        axis.set_minor_formatter(NullFormatter())
    if spec.get("percent"):
        axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


def _lines(ax: Axes, data: dict[str, Any]) -> None:
    for curve, shade, dashes in zip(data["series"], colours.of_groups(len(data["series"])), cycle(DASHES)):
        x, y = curve["x"], np.array(curve["y"], float)
        ax.plot(x, y, color=shade, alpha=0.3)
        solid = np.where(curve.get("faint", False), np.nan, y)
        style = "-" if "faint" in curve else f"o{dashes}" if len(x) <= 10 else dashes
        ax.plot(x, solid, style, color=shade, label=f" {literal(curve['name'])}")
    if len(data["series"]) > 1:
        ax.legend(frameon=False, fontsize="small")
    _axis(ax, "x", data["x"])
    _axis(ax, "y", data["y"])


def _histogram(ax: Axes, data: dict[str, Any]) -> None:
    ax.stairs(data["heights"], data["edges"], fill=True, color=colours.GROUPS[0], alpha=0.6)
    ax.axvline(max(data["median"], data["edges"][0]), color="black", linestyle="--", linewidth=1)
    ax.set_ylabel("Cells")
    ax.locator_params("y", integer=True)
    _axis(ax, "x", data["x"])


def _bars(ax: Axes, data: dict[str, Any]) -> None:
    rows = np.arange(len(data["names"]))
    ax.barh(rows, data["values"], 0.35, color=colours.of_groups(len(rows) if data["coloured"] else 1))
    for row, name, value in zip(rows, data["names"], data["values"], strict=True):
        ax.text(0, row - 0.25, f"{literal(name)}: {value:,} ({value / data['total']:.0%})", fontsize="small")
    ax.set(xlim=(0, data["total"]), ylim=(max(len(rows), 4) - 0.5, -0.7))
    ax.set_axis_off()


def _plate(ax: Axes, data: dict[str, Any]) -> None:
    wells = {name: np.array(values) for name, values in data["wells"].items()}
    x, y, kept, size = wells["column"] + 1, wells["row"], wells["reason"] == "", (150 / data["columns"]) ** 2
    dots = ax.scatter(x[kept], y[kept], size, wells["counts"][kept], cmap=RAMP, norm=LogNorm(*data["range"]))
    ax.scatter(x[~kept], y[~kept], size / 3, "black", marker="x")
    rows = range(0, min(data["rows"], 26), -(-data["rows"] // 8))
    ax.set_yticks(rows, [chr(ord("A") + row) for row in rows])
    ax.set_xticks(range(1, data["columns"] + 1, -(-data["columns"] // 12)))
    ax.set(xlim=(0.3, data["columns"] + 0.7), ylim=(data["rows"] - 0.3, -0.7), aspect="equal")
    log_colorbar(ax, dots, "Counts")


def _name_rows(ax: Axes, data: dict[str, Any]) -> None:
    ax.set_yticks(range(len(data["rows"])), [literal(name) for name in data["rows"]], fontsize="small")
    ax.set_ylim(len(data["rows"]) - 0.5, -0.5)


def _dots(ax: Axes, data: dict[str, Any]) -> None:
    shares = np.array(data["values"])
    rows, columns = np.indices(shares.shape).reshape(2, -1)
    if "levels" in data:
        dots = ax.scatter(columns, rows, 180 * shares.ravel(), np.ravel(data["levels"]), cmap=RAMP, vmin=0, vmax=1)
        ax.figure.colorbar(dots, ax=ax, shrink=0.6, label="Mean expression, of the highest")
    else:
        ax.scatter(columns, rows, 180 * shares.ravel(), np.array(colours.of_groups(len(shares)))[rows], linewidths=0)
    ax.set_xticks(range(shares.shape[1]), [literal(name) for name in data["columns"]], rotation=90, fontsize="small")
    ax.set_xlim(-0.7, shares.shape[1] - 0.3)
    sizes = [ax.scatter([], [], 180 * share, colours.OFF, linewidths=0) for share in (0.1, 0.5, 1)]
    beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "title_fontsize": "small"}
    ax.legend(sizes, ["10%", "50%", "100%"], title=fill(data["meaning"], 12), frameon=False, fontsize="small", **beside)
    _name_rows(ax, data)


def _strips(ax: Axes, data: dict[str, Any]) -> None:
    number = len(data["series"])
    for place, (series, shade) in enumerate(zip(data["series"], colours.of_groups(number), strict=True)):
        values = np.array(series["values"])
        ax.scatter(
            values, np.indices(values.shape)[0] + 0.7 * (place + 0.5 - number / 2) / number, 14, shade, alpha=0.75
        )
    _axis(ax, "x", data["x"])
    _name_rows(ax, data)
    legend(ax, [series["name"] for series in data["series"]], colours.of_groups(number))


def _heat(ax: Axes, data: dict[str, Any]) -> None:
    counts = np.array(data["values"])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(counts):
        ink = "white" if shares[row, column] > 0.6 else "black"
        ax.text(column, row, counts[row, column], ha="center", va="center", color=ink, fontsize="x-small")
    ax.set_xticks(range(counts.shape[1]), [literal(name) for name in data["columns"]], fontsize="small")
    ax.set_xlabel(data["corner"])
    _name_rows(ax, data)


def _stacks(ax: Axes, data: dict[str, Any]) -> None:
    counts, shades = np.array(data["values"]), colours.of_groups(len(data["columns"]))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    for share, end, shade in zip(shares.T, shares.cumsum(axis=1).T, shades, strict=True):
        ax.barh(range(len(shares)), share, left=end - share, color=shade, edgecolor="white", linewidth=0.5)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlim(0, 1)
    _name_rows(ax, data)
    legend(ax, data["columns"], shades)


KINDS: dict[str, Callable[[Axes, dict[str, Any]], None]] = {
    "lines": _lines,
    "histogram": _histogram,
    "bars": _bars,
    "strips": _strips,
    "plate": _plate,
    "dots": _dots,
    "heat": _heat,
    "stacks": _stacks,
}
