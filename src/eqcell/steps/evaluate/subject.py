"""The cells on which an evaluation experiments, and the ways to describe them."""

from dataclasses import dataclass
from functools import cached_property

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.io.lengths import lengths_of
from eqcell.io.tcc import class_genes, class_transcripts, exons_first, gene_table, is_tcc
from eqcell.numerics.groups import merged_columns
from eqcell.numerics.order import arranged
from eqcell.steps.quantify.em import estimated_counts, per_million

NONZEROS_A_CELL = 4000  # a sample of n cells stops at n times as many


@dataclass
class Subject:
    """A matrix of classes or genes, with its cells shuffled so that the first of them are a random sample."""

    adata: ad.AnnData
    counts: sparse.csr_array
    order: np.ndarray  # rows of the cells with counts
    features: np.ndarray  # the columns in canonical order, in which all else here has them
    labels: np.ndarray | None  # text, empty where unknown
    batches: np.ndarray | None
    fragment_length: float | None
    seed: int

    def sample(self, most: int, among: np.ndarray | None = None) -> np.ndarray:
        """Return up to `most` rows of those in the mask `among`; fewer if the cells are very rich."""
        rows = (self.order if among is None else self.order[among[self.order]])[:most]
        return rows[np.cumsum(np.diff(self.counts.indptr)[rows]) <= most * NONZEROS_A_CELL]

    def counts_of(self, rows: np.ndarray) -> sparse.csr_array:
        return arranged(self.counts[rows], self.features)

    def batches_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.batches is None else np.unique(self.batches[rows], return_inverse=True)[1]

    def reads_per_umi(self, rows: np.ndarray) -> sparse.csr_array | None:
        known = self.adata.obsm.get("reads_per_umi")
        return None if known is None else sparse.csr_array(known)[rows]

    @cached_property
    def gene_names(self) -> pd.Index:
        if is_tcc(self.adata):
            return gene_table(self.adata.uns["transcripts"]).index
        return self.adata.var_names[self.features]

    def genes(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Sum some cells' classes that lie within one gene. Counts of genes are returned as they are."""
        return merged_columns(counts, self._class_genes, len(self.gene_names)) if is_tcc(self.adata) else counts

    def transcripts(self, counts: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Quantify some cells singly, and return their estimated counts and their TPM."""
        lengths = lengths_of(self.adata, self.fragment_length)[0]
        estimates = estimated_counts(counts, exons_first(self._classes, self.adata.uns["transcripts"]), lengths)
        return estimates, per_million(estimates, lengths)

    @cached_property
    def _classes(self) -> sparse.csr_array:
        return class_transcripts(self.adata)[self.features]

    @cached_property
    def _class_genes(self) -> np.ndarray:
        return class_genes(self._classes, self.adata.uns["transcripts"])
