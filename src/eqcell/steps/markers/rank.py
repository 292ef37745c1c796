"""Last step: compare the genes, to order them, group them into modules and select features.

The default score adds the reciprocals of a gene's places in two lists, so that a high place in either carries it:

- its *effect*: the largest difference in log2 expression between some module's cells and the rest, or between the
  neighbourhoods where the gene itself is on and off. To that is added the spread that it has beyond genes
  of its mean, which needs no neighbours, and so holds when they fail;
- its *specificity*: how well it tells some module's cells from the rest, discounted by its place among the genes that
  do so. The best genes of every module then come before the hundredth of any.

The first places are kept for genes that are significant, and that do more than tell samples apart.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from eqcell.compute import in_parallel
from eqcell.numerics.components import excess_variance
from eqcell.numerics.fdr import FDR, false_discovery_rates
from eqcell.numerics.groups import membership
from eqcell.steps.markers.cell_sets import overlaps, packed, sizes_of
from eqcell.steps.markers.fit import Columns
from eqcell.steps.markers.mixture import EFFECTS, ODDS, OFF, ON
from eqcell.steps.markers.modules import find_modules, separations
from eqcell.steps.markers.prepare import Prepared
from eqcell.steps.markers.published import MAX_ON_SHARE, bimodality, mean_shift, published_order, voting

CANDIDATES = 2000  # best genes, which may found or join modules
MIN_MODULE = 3  # genes
DISCOUNT = 0.25  # power of the place within a module
FUSION = 50  # added to each place, so that the very first genes stand high in both lists
LEAD = 200  # first places, which only sound markers may take
SPREAD = 2  # weight of the standard deviation beyond that of genes of like mean
VOTERS = 500  # best genes, among which the default ranking counts votes
FEATURES = 2000


@dataclass(frozen=True)
class Markers:
    """Results for every gene of the matrix. Those not tested rank last, with an FDR of one and zeros elsewhere."""

    columns: Columns
    on: sparse.csc_array  # cells by genes
    effects: np.ndarray  # genes by terms of the design
    modules: np.ndarray  # modules by rows of the matrix, true for members
    of_samples: np.ndarray  # the genes, best first, that were kept from the lead as they only tell samples apart


def rank(counts: sparse.csr_array, cells: Prepared, genes: Columns, names: np.ndarray, samples: np.ndarray) -> Markers:
    """Rank the fitted genes, and after them the others by their `names`. `samples` has each row's, from 0."""
    n_cells, indptr = len(cells.order), np.concatenate([[0], np.cumsum(_for_all_genes(genes["on_cells"], cells))])
    indptr = indptr.astype(sparse.get_index_dtype(maxval=indptr[-1]))  # or SciPy would widen the rows, too
    on = sparse.csc_array((np.ones(indptr[-1], bool), genes["on"], indptr), shape=counts.shape)
    if not cells.published:  # whose ties fall in the given order, as in the authors' program
        cells, genes = _by_abundance(cells, genes)
    p_values = np.exp(genes["log_p"])
    if len(cells.few_cell_p):
        p_values = (2 * np.minimum(p_values, cells.few_cell_p[cells.tested])).clip(max=1)
    fdr = false_discovery_rates(p_values)
    shift = mean_shift(genes, n_cells)
    proximity = np.where(genes["on_cells"], genes["proximity"], cells.plane.std(axis=0).mean())  # none: as if all
    scores = {"proximity": proximity, "bimodality": bimodality(genes["q_ratio"], shift)}
    excess = excess_variance(genes["mean"], genes["variance"])
    if cells.published:
        scores["voting"] = voting(on, cells.tested, cells.tested)
        order, score = published_order(genes | scores, n_cells)
        module, members = _modules(on, order, fdr < FDR, fdr, cells)
        held = np.zeros(0, int)
    else:
        module, members = _modules(on, np.argsort(-genes["gap"], kind="stable"), genes["split"], fdr, cells)
        effect, specificity = _effect_and_specificity(counts, cells, genes, excess, members)
        score = 1 / (FUSION + _places(effect)) + bool(len(members)) / (FUSION + _places(specificity))
        lead, held = _lead(np.lexsort((-effect, -score)), fdr, on, cells, samples)
        score[lead] += 1  # more than any has
        order = np.lexsort((-effect, -score))
        own = {"effect": effect, "gap": genes["gap"], "specificity": specificity, "coherence": genes["coherence"]}
        scores = own | scores | {"voting": voting(on, cells.tested, cells.tested[order[:VOTERS]])}

    parameters = genes["parameters"]
    columns = {
        "rank": 1 + np.argsort(order),
        "fdr": fdr,
        "score": score,
        "module": module,
        "on_cells": genes["on_cells"],
        "log2_fold_change": _log2_fold_change(genes, n_cells) * (genes["split"] | cells.published),
        "split": genes["split"],
        **scores,
        "q_ratio": genes["q_ratio"],
        "mean_shift": shift,
        "rate_off": np.exp(parameters[:, OFF]),
        "rate_on": np.exp(parameters[:, ON]),
        "weight_on": 1 / (1 + np.exp(-parameters[:, ODDS])),
        "likelihood_gain": genes["likelihood_gain"],
        "selected": _selected(order, excess),
        "tested": np.ones(len(order), bool),
    }
    if broken := [name for name, column in columns.items() if not np.isfinite(column).all()]:
        raise FloatingPointError(f"The marker statistics {broken} are not finite. This is a fault in eqcell.")
    columns = {name: _for_all_genes(column, cells) for name, column in columns.items()}
    untested = ~columns["tested"]
    columns["rank"][untested], columns["fdr"][untested] = len(order) + 1 + np.argsort(np.argsort(names[untested])), 1
    return Markers(columns, on, _for_all_genes(parameters[:, EFFECTS], cells), members, cells.tested[held])


def _by_abundance(cells: Prepared, genes: Columns) -> tuple[Prepared, Columns]:
    """Rearrange the tested genes, so that their given order settles no tie."""
    order = np.argsort(np.argsort(cells.by_abundance)[cells.tested])
    columns = {name: column[order] for name, column in genes.items() if name != "on"}
    return replace(cells, tested=cells.tested[order]), columns


def _modules(
    on: sparse.csc_array, order: np.ndarray, eligible: np.ndarray, fdr: np.ndarray, cells: Prepared
) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's module and the modules' cells. A module has several genes, and a significant one."""
    sizes = np.diff(on.indptr)[cells.tested]
    candidates = order[(eligible & (sizes > 0) & (sizes < MAX_ON_SHARE * len(cells.order)))[order]][:CANDIDATES]
    module = np.zeros(len(order), np.int64)
    module[candidates], members = find_modules(packed(on, cells.tested[candidates]), cells.n_rows)
    genes, significant = (np.bincount(module, weights, len(members) + 1) for weights in (None, fdr < FDR))
    kept = (genes >= MIN_MODULE) & (significant > 0) & (np.arange(len(genes)) > 0)
    return (np.cumsum(kept) * kept)[module], members[kept[1:]]


def _effect_and_specificity(
    counts: sparse.csr_array, cells: Prepared, genes: Columns, excess: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    spread = SPREAD * (np.sqrt(genes["variance"]) - np.sqrt((genes["variance"] - excess).clip(0))).clip(0)
    if not len(members):
        return genes["gap"] + spread, np.zeros(len(spread))
    differences, areas = separations(counts, cells, members)
    specificity = np.max(in_parallel(lambda area: area / _places(area) ** DISCOUNT, areas.T), axis=0)
    return np.maximum(genes["gap"], np.abs(differences).max(axis=1)) + spread, specificity


def _lead(
    order: np.ndarray, fdr: np.ndarray, on: sparse.csc_array, cells: Prepared, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the genes that take the first places, and those that lose theirs for only telling samples apart."""
    significant = order[fdr[order] < FDR][:CANDIDATES]
    held = _only_samples(on, cells.tested[significant], cells.order, samples)
    return significant[~held][:LEAD], significant[held & np.isin(significant, order[:LEAD])]


def _only_samples(on: sparse.csc_array, genes: np.ndarray, rows: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Tell which of the `genes`, best first, are on and off by sample rather than within samples.

    If most of the best genes are, the samples are themselves kinds of cells, sorted or staged, and none is told.
    """
    codes = np.full(len(samples), -1)
    present, codes[rows] = np.unique(samples[rows], return_inverse=True)
    if len(present) < 2 or not len(genes):
        return np.zeros(len(genes), bool)
    sets = packed(membership(codes, len(present)).tocsc(), np.arange(len(present)))
    shared = overlaps(packed(on, genes), sets)
    within = (shared * (1 - shared / sizes_of(sets))).sum(axis=1) / max(len(rows) - len(present), 1)
    shares = shared.sum(axis=1) / len(rows)
    follows = within < shares * (1 - shares) / 2  # samples explain over half of the variance in being on
    return follows & (follows[:LEAD].mean() < 0.5)


def _places(values: np.ndarray) -> np.ndarray:
    """Number the values from 1, largest first."""
    return 1 + np.argsort(np.argsort(-values, kind="stable"))


def _log2_fold_change(genes: Columns, n_cells: int) -> np.ndarray:
    """Compare counts per size in on- and off-cells, each with one average cell added so that it is never zero."""
    mean = genes["counts"] / n_cells
    on = (genes["on_counts"] + mean) / (genes["on_sizes"] + 1)
    off = (genes["counts"] - genes["on_counts"] + mean) / (n_cells - genes["on_sizes"] + 1)
    return np.log2(on / off)


def _selected(order: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """Take half of the features from the best markers, and the rest from the most variable other genes."""
    return _places(np.where(np.argsort(order) < FEATURES // 2, np.inf, excess)) <= FEATURES


def _for_all_genes(values: np.ndarray, cells: Prepared) -> np.ndarray:
    whole = np.zeros((len(cells.detected), *values.shape[1:]), values.dtype)
    whole[cells.tested] = values
    return whole
