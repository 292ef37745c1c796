"""Cells with their raw counts, and what the steps so far have added."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.compute import blocks, in_parallel
from eqcell.io.arrays import checked_counts, column_of, counts_of, matrix_of
from eqcell.io.aside import move_aside
from eqcell.io.features import spike_ins
from eqcell.io.spill import spill
from eqcell.io.tcc import gene_counts, is_tcc
from eqcell.numerics.groups import as_groups
from eqcell.study.keys import add, results_in, use_usual_keys
from eqcell.study.ledger import ledger_of
from eqcell.study.result import SLOTS, Result

SCALED_TO = 10_000  # counts of a cell, before the logarithm
_BLOCK = 1 << 22  # non-zeros


@dataclass
class Study:
    """A step reads it and changes nothing.

    `adata` has the counts in `X`, of equivalence classes or of genes, and earlier steps' fields under their usual keys.
    `results` has those steps' results, but for the skipped ones.
    """

    adata: ad.AnnData
    results: dict[str, Result] = field(default_factory=dict)
    sample_column: str = "sample"

    @classmethod
    def of(cls, adata: ad.AnnData, layer: str | None = None) -> Self:
        """See a user's object as a study, which shares its arrays and never changes it."""
        if layer is None and "load" in ledger_of(adata) and "counts" in adata.layers and "log1p" in adata.uns:
            layer = "counts"  # as in study.h5ad
        adata = adata.to_memory() if adata.isbacked else adata
        matrix = matrix_of(adata, layer)
        seen = with_matrix(adata, None if matrix is None else checked_counts(matrix, layer))
        use_usual_keys(seen)
        return cls(seen, results_in(seen))

    def add(self, step: str, result: Result) -> None:
        for copy in ("counts", "gene_counts"):  # as large as the matrix, and the next step may need neither
            vars(self).pop(copy, None)
        if result.skipped:
            return
        self.results[step] = result
        if self.has_classes:
            add(self.genes, step, result, make_room=True)
        add(self.adata, step, result, make_room=True)

    @property
    def obs(self) -> pd.DataFrame:
        return self.adata.obs

    @property
    def has_classes(self) -> bool:
        return is_tcc(self.adata)

    @cached_property
    def genes(self) -> ad.AnnData:
        """The same cells by genes, with earlier steps' layers and columns of `var`."""
        return gene_counts(self.adata)

    @cached_property
    def counts(self) -> sparse.csr_array:
        """The counts of `adata`, with the columns that no method may use set to zero."""
        return counts_of(self.adata)

    @cached_property
    def gene_counts(self) -> sparse.csr_array:
        """The same of `genes`."""
        return counts_of(self.genes) if self.has_classes else self.counts

    @property
    def is_decontaminated(self) -> bool:
        """Whether `ambient` has run. A user's own layer of the same name does not count."""
        return "ambient" in self.results and "decontaminated" in self.genes.layers

    @property
    def clean_gene_counts(self) -> sparse.csr_array:
        """`gene_counts`, without the ambient RNA if that has been removed."""
        return counts_of(self.genes, "decontaminated") if self.is_decontaminated else self.gene_counts

    @property
    def samples(self) -> pd.Categorical:
        """Each cell's sample. The wells of a plate are one sample here, and so is a matrix that names none."""
        given = self.sample_column != "sample"
        names = column_of(self.adata, self.sample_column, "--sample-column") if given else self.obs.get("sample")
        if names is None or (not given and names.nunique() > max(self.adata.n_obs // 2, 1)):
            names = pd.Series("sample", self.obs.index)
        return as_groups(names.astype(object).fillna("unknown") if names.hasnans else names)

    @property
    def singlets(self) -> np.ndarray:
        """Whether each cell may shape clusters and enter comparisons: all but the doublets that `quality` found."""
        found = self.results["quality"].obs if "quality" in self.results else {}
        return ~np.asarray(found.get("doublet", np.zeros(self.adata.n_obs)), bool)

    def for_scanpy(self) -> ad.AnnData:
        """Return what `study.h5ad` holds: the genes, log-normalised in `X` and raw in the layer `counts`."""
        adata = with_matrix(self.genes, _log_normalised(self.genes.X, ~spike_ins(self.genes.var)))
        if "counts" in adata.layers and not repeats_counts(self.genes):
            move_aside(adata.layers, "counts")
        adata.layers["counts"], adata.uns["log1p"] = self.genes.X, {}
        # Other programs cannot read a dense array without columns, or an AnnData inside one.
        for arrays in (adata.obsm, adata.varm):
            for key in [key for key, array in arrays.items() if isinstance(array, np.ndarray) and not array.size]:
                del arrays[key]
        for step in self.results.keys() & adata.uns.keys():
            adata.uns[step] = {name: kept for name, kept in adata.uns[step].items() if not isinstance(kept, ad.AnnData)}
        return adata

    def spill(self, folder: Path) -> None:
        """Keep the large matrices on disk from now on. Only for a study that shares none with a user's object."""
        for adata in (self.adata, self.genes):
            for matrix in (adata.X, *adata.layers.values()):
                spill(matrix, folder)


def with_matrix(adata: ad.AnnData, matrix: Any) -> ad.AnnData:
    """Return an object with another `X`, whose keys can be changed without a change to `adata`."""
    arrays = {
        slot: {key: value for key, value in getattr(adata, slot).items() if key} for slot in SLOTS[1:] if slot != "var"
    }
    obs, var = adata.obs.copy(), adata.var.copy()
    return ad.AnnData(matrix, obs, var, dict(adata.uns), varp=dict(adata.varp), raw=adata.raw, **arrays)


def repeats_counts(adata: ad.AnnData) -> bool:
    """Tell whether the layer `counts` holds what `X` does."""
    layer = adata.layers.get("counts")
    return layer is not None and (layer is adata.X or not (sparse.csr_matrix(layer) != adata.X).nnz)


def _log_normalised(counts: sparse.csr_matrix, in_total: np.ndarray) -> sparse.csr_matrix:
    values = np.empty(counts.nnz, np.float32)

    def fill(rows: slice) -> None:
        part = counts[rows]
        scales = SCALED_TO / np.maximum(part @ in_total.astype(float), 1)
        scaled = part.data * np.repeat(scales.astype(np.float32), np.diff(part.indptr))
        np.log1p(scaled, out=values[counts.indptr[rows.start] : counts.indptr[rows.stop]], dtype=np.float32)

    in_parallel(fill, blocks(counts.indptr, _BLOCK))
    return sparse.csr_matrix((values, counts.indices, counts.indptr), counts.shape)
