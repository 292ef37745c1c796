"""The robustness grid of Kim et al. (2022): in how many settings of a Seurat-like workflow do two types separate?"""

from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.compute import in_parallel
from eqcell.numerics.blas import serial_blas
from eqcell.numerics.neighbours import nearest_neighbours
from eqcell.steps.cluster.communities import communities, neighbour_graph

GENES = range(200, 1001, 100)
COMPONENTS = range(10, 31, 5)
RESOLUTIONS = (0.6, 0.8, 1.0, 1.2, 1.4)
NEIGHBOURS = 20
Z_CAP = 10
PURE = HELD = 0.8
_SETTINGS = "features", "variable_genes", "genes", "components", "resolution"
_SPAN = 0.3  # share of the genes in each local fit of the variance trend


def feature_grid(counts: sparse.csr_array, markers: np.ndarray, types: np.ndarray) -> pd.DataFrame:
    """Cluster under each of 450 settings, on variable genes alone and with half of them replaced by markers.

    Parameters
    ----------
    counts
        Shuffled cells by genes.
    markers
        Columns, best first.
    types
        Each cell's type from 0, or -1.

    Returns
    -------
    Settings by types, true where the clusters isolate the type.
    """
    scaled = sparse.csr_array(counts * (1e4 / np.maximum(counts.sum(axis=1), 1))[:, None])
    scores = {"vst": standardised_variances(counts), "disp": dispersions(scaled)}
    logged = scaled.log1p().tocsc()

    def outcomes(choice: tuple[str, str, int]) -> list[tuple]:
        features, score, n_genes = choice
        genes = np.argsort(-scores[score], kind="stable")
        if features == "mixed":
            genes = pd.unique(np.append(markers[: n_genes // 2], genes))
        points, rows = _components(logged[:, genes[:n_genes]].toarray()), []
        for n_components in COMPONENTS:
            graph = neighbour_graph(nearest_neighbours(points[:, :n_components], NEIGHBOURS)[0])
            for resolution in RESOLUTIONS:
                isolated = isolated_types(communities(graph, resolution), types)
                rows.append(((*choice, n_components, resolution), isolated))
        return rows

    with serial_blas():
        found = in_parallel(outcomes, product(("variable", "mixed"), scores, GENES), "Feature grid")
    settings, isolated = zip(*(row for rows in found for row in rows), strict=True)
    return pd.DataFrame(list(isolated), pd.MultiIndex.from_tuples(settings, names=_SETTINGS))


def isolated_types(clusters: np.ndarray, types: np.ndarray) -> list[bool]:
    """Tell for each type whether over 80% of it lies in clusters that are over 80% that type."""
    sizes = np.bincount(clusters)
    spreads = (np.bincount(clusters[types == code], minlength=len(sizes)) for code in range(types.max() + 1))
    return [bool(cells[cells > PURE * sizes].sum() > HELD * cells.sum()) for cells in spreads]


def standardised_variances(counts: sparse.csr_array) -> np.ndarray:
    """Seurat's VST: the variance of counts in units of the trend's standard deviation, capped at sqrt(cells)."""
    n, (means, variances) = counts.shape[0], _moments(counts)
    varying, expected = variances > 0, np.full(len(means), np.inf)
    if varying.any():
        expected[varying] = np.exp(_loess(np.log(means[varying]), np.log(variances[varying])))
    squares = np.minimum((counts.data - means[counts.indices]) ** 2 / expected[counts.indices], n)
    zeros = n - np.bincount(counts.indices, minlength=len(means))
    return (np.bincount(counts.indices, squares, len(means)) + zeros * means**2 / expected) / (n - 1)


def dispersions(scaled: sparse.csr_array) -> np.ndarray:
    """Seurat's DISP, without its logarithm: variance over mean of depth-normalised counts."""
    means, variances = _moments(scaled)
    return variances / np.maximum(means, 1e-300)


def _moments(values: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    n, data = values.shape[0], values.data.astype(float)
    means, squares = (np.bincount(values.indices, terms, values.shape[1]) / n for terms in (data, data**2))
    return means, (squares - means**2) * n / (n - 1)


def _loess(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fit tricube-weighted parabolas at a hundred places, and interpolate between them."""

    def fitted(place: float) -> float:
        offsets = x - place
        reach = 1.001 * np.quantile(np.abs(offsets), _SPAN, method="higher") + 1e-12
        roots = np.maximum(1 - np.abs(offsets / reach) ** 3, 0) ** 1.5
        return np.linalg.lstsq(np.vander(offsets, 3) * roots[:, None], y * roots, rcond=None)[0][-1]

    places = np.linspace(x.min(), x.max(), 100)
    return np.interp(x, places, [fitted(place) for place in places])


def _components(logged: np.ndarray) -> np.ndarray:
    scores = np.minimum((logged - logged.mean(axis=0)) / np.maximum(logged.std(axis=0), 1e-9), Z_CAP).astype(np.float32)
    scores -= scores.mean(axis=0)
    return scores @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, : max(COMPONENTS)]
