"""The ways to colour a map of the cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LogNorm, Normalize, to_rgba_array

from eqcell.pl._common import RAMP, legend, log_colorbar
from eqcell.report import colours


@dataclass(frozen=True)
class Painting:
    values: np.ndarray  # each cell's colour or amount
    explain: Callable[[Axes, PathCollection], Any] = lambda ax, dots: None  # draws the key
    front: np.ndarray | None = None  # the cells to draw over the others
    style: dict[str, Any] = field(default_factory=dict)


def by_code(codes: np.ndarray, names: Sequence[str], shades: Sequence[str]) -> Painting:
    """Colour the cells by their code from 1, over those of code 0 in grey."""
    codes = codes.astype(int)
    return Painting(to_rgba_array([colours.NONE, *shades])[codes], lambda ax, _: legend(ax, names, shades), codes > 0)


def by_amount(values: np.ndarray) -> Painting:
    scale = Normalize()
    scale.autoscale(np.ma.masked_invalid(values))
    return Painting(values, lambda ax, dots: ax.figure.colorbar(dots, ax=ax, shrink=0.6), None, _shading(scale))


def by_expression(counts: np.ndarray, size_factors: pd.Series | None) -> Painting:
    """Shade counts from their 1st to their 99th percentile. The scale is pointed where values lie beyond it."""
    sizes = np.ones(len(counts)) if size_factors is None else size_factors.to_numpy()
    seen = (counts > 0) & (sizes > 0)
    levels = np.divide(counts, sizes, out=np.full(len(counts), np.nan), where=seen)
    low, high = np.quantile(levels[seen], [0.01, 0.99]) if seen.any() else (1, 10)
    extend = ["neither", "min", "max", "both"][(levels < low).any() + 2 * (levels > high).any()]
    label = "Counts" if size_factors is None else "Counts at average depth"
    return Painting(levels, lambda ax, dots: log_colorbar(ax, dots, label, extend), seen, _shading(LogNorm(low, high)))


def _shading(scale: Normalize) -> dict[str, Any]:
    return {"cmap": RAMP.with_extremes(bad=colours.NONE), "norm": scale, "plotnonfinite": True}


def scatter(ax: Axes, points: np.ndarray, painting: Painting, shown: np.ndarray | None = None) -> PathCollection:
    """Draw the cells, or those `shown`, in a random order."""
    order = np.random.default_rng(0).permutation(len(points))
    order = order if shown is None else order[shown[order]]
    order = order if painting.front is None else order[np.argsort(painting.front[order], kind="stable")]
    ax.set(aspect="equal", xticks=[], yticks=[], frame_on=False)
    size, (x, y) = np.clip(20_000 / len(points), 0.3, 25), points[order].T
    return ax.scatter(x, y, size, painting.values[order], linewidths=0, rasterized=len(points) > 2000, **painting.style)
