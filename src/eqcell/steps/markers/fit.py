"""Second step: everything that can be found for a gene without looking at the others."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse, special

from eqcell.compute import progress_bar
from eqcell.errors import InputError
from eqcell.steps.markers.devices import choose_device
from eqcell.steps.markers.mixture import EFFECTS, ODDS, OFF, ON, log_odds
from eqcell.steps.markers.neighbourhoods import COHERENT, smooth_calls
from eqcell.steps.markers.observations import fit_genes
from eqcell.steps.markers.prepare import Prepared
from eqcell.steps.markers.published import proximity
from eqcell.steps.markers.shards import Shard, each_count, gene_sums, log_expression
from eqcell.steps.markers.significance import log_p_values

Columns = dict[str, np.ndarray]  # each with a row for each gene; but `on` lists each gene's `on_cells` rows in turn

HEAVY = 5_000_000  # profiles times genes, from which a GPU is worth loading
FEWEST_ON = 3  # cells
_LOG_FACTORIALS = special.gammaln(np.arange(256) + 1)


def fit(shard: Shard, cells: Prepared, device_name: str) -> Columns:
    """Fit a shard's genes and describe their on-cells."""
    device = choose_device(device_name, heavy=cells.design.terms.shape[1] * len(cells.tested) > HEAVY)
    parameters, likelihood, single = fit_genes(shard.counts, cells.design, device, equal_weights=cells.published)
    gain = likelihood - single
    parts = shard.map_blocks(lambda run, counts: _describe(counts, shard.genes[run], parameters[run], gain[run], cells))
    genes = _joined(parts)
    constant = genes.pop("constant")
    # The published program leaves out the components' weights of one half.
    q_two = -(likelihood + constant) - cells.published * len(cells.order) * np.log(2)
    genes["q_ratio"] = -(single + constant) / q_two
    return genes | {"gene": shard.genes, "parameters": parameters, "likelihood_gain": gain}


def gathered(fits: Iterable[Columns], cells: Prepared) -> Columns:
    """Join the fits of all shards, given in the order of their genes."""
    parts, on = [], np.zeros(0, np.int32)
    with progress_bar(desc="Fitting", total=len(cells.tested), unit=" genes") as bar:
        for part in fits:
            rows, filled = part.pop("on"), len(on)
            on.resize(filled + len(rows), refcheck=False)  # in place: a second copy would set the peak of memory
            on[filled:] = rows
            parts.append(part)
            bar.update(len(part["gene"]))
    genes = _joined(parts)
    if not np.array_equal(genes["gene"], cells.tested):
        raise InputError("The fits are not those of the prepared genes. Give the fit of every shard, once.")
    return genes | {"on": on}


def _joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _describe(
    counts: sparse.csc_array, genes: np.ndarray, parameters: np.ndarray, gain: np.ndarray, cells: Prepared
) -> Columns:
    n_cells, sizes = counts.shape[0], cells.design.size_factors
    exposures = cells.design.exposures(counts, parameters[:, EFFECTS])
    off, on, prior = (parameters[:, column] for column in (OFF, ON, ODDS))
    odds = log_odds(
        counts.data, exposures, *(each_count(x, counts) for x in (np.exp(on) - np.exp(off), on - off, prior))
    )
    expression = log_expression(counts, exposures)
    mean = gene_sums(expression, counts) / n_cells
    columns = {
        "mean": mean,
        "variance": (gene_sums(expression**2, counts) / n_cells - mean**2).clip(0),
        "counts": gene_sums(counts.data, counts),
        "constant": gene_sums(counts.data * np.log(sizes[counts.indices]) - _log_factorials(counts.data), counts),
        "log_p": log_p_values(counts, genes, cells.cross_axes),
    }
    if cells.published:
        called = sparse.csc_array((odds > 0, counts.indices, counts.indptr), counts.shape, copy=True)
        called.eliminate_zeros()
    else:
        posterior = 1 / (1 + np.exp(-odds.clip(-30, 30).astype(np.float32)))
        called, columns["gap"], columns["coherence"] = smooth_calls(counts, posterior, expression, cells.graph)
    columns |= {"on_counts": counts.multiply(called).sum(axis=0, dtype=float), "on_sizes": called.T @ sizes}
    # "Off" means something if the off-cells lie apart, or if there are two rates and the lower gives the lesser part.
    split = (gain > np.log(n_cells)) & (columns["on_counts"] >= columns["counts"] / 2)
    if not cells.published:
        split |= (columns["coherence"] > COHERENT) & (np.diff(called.indptr) >= FEWEST_ON)
        called = _columns_of(called, counts, split)
    offsets = each_count(np.arange(len(genes)) * cells.n_rows, called)
    return columns | {
        "split": split,
        "on": (np.sort(cells.order.take(called.indices) + offsets) - offsets).astype(np.int32),
        "on_cells": np.diff(called.indptr).astype(np.int64),
        "proximity": proximity(called, cells.plane),
    }


def _columns_of(first: sparse.csc_array, second: sparse.csc_array, is_first: np.ndarray) -> sparse.csc_array:
    """Return the pattern of each column of one matrix or of the other."""
    return sparse.hstack([first, second], "csc", bool)[:, np.arange(len(is_first)) + len(is_first) * ~is_first]


def _log_factorials(counts: np.ndarray) -> np.ndarray:
    """Look up log(y!) for small counts, which are nearly all."""
    logs = _LOG_FACTORIALS.take(counts, mode="clip")
    large = np.flatnonzero(counts >= len(_LOG_FACTORIALS))
    logs[large] = special.gammaln(counts[large] + 1.0)
    return logs
