"""First step: what every shard of genes needs to know of the cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from eqcell.errors import InputError, NotApplicable
from eqcell.numerics.blas import serial_blas
from eqcell.numerics.order import fingerprints
from eqcell.numerics.size_factors import pooled_size_factors
from eqcell.steps.markers.centring import without_values
from eqcell.steps.markers.design import Design, combined, design_of
from eqcell.steps.markers.few_cells import FEW, few_cell_p_values
from eqcell.steps.markers.halves import halves_of
from eqcell.steps.markers.neighbourhoods import Graph, graph_of
from eqcell.steps.markers.published import expressed_genes, leading_plane
from eqcell.steps.markers.shards import Shard, column_sums, cut
from eqcell.steps.markers.significance import CrossAxes, cross_axes_of

MIN_CELLS = 10
MIN_DETECTED = 5  # cells in which a gene must be seen to be tested
MAX_GROUPS = 2000  # combinations of categorical covariates


@dataclass(frozen=True)
class Prepared:
    """Arrays over cells follow `order`: the rows that hold counts, in an order fixed by their contents."""

    published: bool
    pooled: bool  # whether the size factors are, which takes enough cells
    n_rows: int
    order: np.ndarray
    groups: np.ndarray  # combinations of the categorical covariates
    design: Design
    graph: Graph
    plane: np.ndarray  # two principal components, for the proximity score
    cross_axes: CrossAxes
    few_cell_p: np.ndarray  # each gene's p-value by the test for few cells; empty for many
    detected: np.ndarray  # for each gene, the cells with a count
    tested: np.ndarray  # the genes to fit
    by_abundance: np.ndarray  # all genes, in an order fixed by their counts, which settles ties

    def shards(self, counts: sparse.csr_array, n_shards: int | None = None) -> Iterator[Shard]:
        return cut(counts, self.order, self.tested, self.detected, n_shards)


def prepare(
    counts: sparse.csr_array,
    categories: Sequence[np.ndarray] = (),
    values: Sequence[np.ndarray] = (),
    size_factors: np.ndarray | None = None,
    *,
    pooled: bool = False,
    published: bool = False,
    seed: int = 0,
) -> Prepared:
    """Find size factors, neighbours and the axes against which genes are tested.

    Parameters
    ----------
    counts
        Raw counts, cells by genes, with sorted indices and no stored zeros.
    categories, values
        Covariates of the cells: codes from 0, and numbers.
    size_factors
        Positive for every cell with counts. If not given they are `pooled`, or else the cells' totals.
    published
        Prepare for MarcoPolo's ranking: its genes and its principal components.
    """
    prints = fingerprints(counts, seed)
    totals = prints.totals
    order = np.lexsort((*categories, *values, totals if size_factors is None else size_factors, prints.hashes))
    order = order[totals[order] > 0]
    if len(order) < MIN_CELLS:
        raise NotApplicable(f"Markers need at least {MIN_CELLS} cells with counts, and the matrix has {len(order)}.")
    detected, gene_totals = column_sums(counts, order)
    if detected.max() < MIN_DETECTED:
        raise NotApplicable(f"No gene is detected in {MIN_DETECTED} cells or more, so none can be tested as a marker.")

    by_abundance = prints.features[np.argsort(-gene_totals[prints.features], kind="stable")]
    if size_factors is None and pooled:
        sizes = pooled_size_factors(counts, order, totals[order], gene_totals, by_abundance)
    else:
        sizes = (totals if size_factors is None else size_factors)[order]
        sizes = sizes / sizes.mean()
    pooled = pooled and not np.allclose(sizes, totals[order] / totals[order].mean())
    categories = [combined([codes[order]], len(order))[0] for codes in categories]  # without levels left empty
    groups, values = combined(categories, len(order))[0], [column[order] for column in values]
    if groups.max() >= MAX_GROUPS:
        raise InputError(f"The batch and covariates make {groups.max() + 1:,} groups; the limit is {MAX_GROUPS:,}.")
    design = design_of(sizes, categories, values)

    halves = halves_of(counts, order, gene_totals, by_abundance, groups, seed)
    if published:
        tested = expressed_genes(counts, order, sizes)
        plane, graph = leading_plane(counts[:, tested][order]), Graph(np.zeros(0), np.zeros(0))
    else:
        tested = np.flatnonzero(detected >= MIN_DETECTED)
        points = without_values(halves.joined(), values, groups)
        plane, graph = _widest_plane(points), graph_of(points)
    cross_axes = cross_axes_of(halves, groups, values)
    seen = by_abundance[detected[by_abundance] >= MIN_DETECTED]
    few_cell_p = few_cell_p_values(counts[order], seen, halves, groups, values) if len(order) <= FEW else np.zeros(0)
    return Prepared(
        published=published,
        pooled=pooled,
        n_rows=len(totals),
        order=order,
        groups=groups,
        design=design,
        graph=graph,
        plane=plane,
        cross_axes=cross_axes,
        few_cell_p=few_cell_p,
        detected=detected,
        tested=tested,
        by_abundance=by_abundance,
    )


def _widest_plane(points: np.ndarray) -> np.ndarray:
    with serial_blas():
        return points @ np.linalg.eigh(points.T @ points)[1][:, -2:].copy()
