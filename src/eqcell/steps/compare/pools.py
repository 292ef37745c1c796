"""The cells of each group in each sample, and the comparisons that they allow."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.compute import blocks
from eqcell.errors import NotApplicable
from eqcell.numerics.groups import membership, pooled
from eqcell.steps.ambient import run as ambient
from eqcell.steps.compare.design import Design
from eqcell.steps.compare.model import Model
from eqcell.study import Result, Study

FEWEST_CELLS = 10  # of a group in a sample
ENOUGH_SAMPLES = 3  # on a side; two that are left of many too often share a genotype by chance
_BLOCK = 10_000_000  # non-zeros


@dataclass(frozen=True)
class Pools:
    """Pseudobulks, numbered by group and then by sample."""

    codes: np.ndarray  # each cell's, or -1
    cells: np.ndarray  # groups x samples
    counts: sparse.csr_array  # pools x genes, raw
    variances: sparse.csr_array  # of those, by the sampling of cells
    soup_counts: np.ndarray | None  # pools x libraries: the molecules of each library's soup that are expected
    soups: np.ndarray | None  # genes x libraries: each gene's share of a soup

    def numbers(self, group: int, samples: np.ndarray) -> np.ndarray:
        return group * self.cells.shape[1] + samples

    @property
    def used(self) -> np.ndarray:
        """Groups x samples: whether the pool enters the tests of genes."""
        return (self.cells >= FEWEST_CELLS) & (self.counts.sum(axis=1) > 0).reshape(self.cells.shape)

    def soup(self, numbers: np.ndarray) -> np.ndarray | None:
        """Return genes x pools of the counts that ambient RNA is expected to give, if it was estimated."""
        return None if self.soups is None or self.soup_counts is None else self.soups @ self.soup_counts[numbers].T


def pools_of(study: Study, design: Design, groups: pd.Categorical, options: ambient.Options) -> Pools:
    """Sum the singlets that have a group and a condition."""
    shape = len(groups.categories), len(design.conditions)
    known = study.singlets & (groups.codes >= 0) & (design.samples.codes >= 0)
    codes = np.where(known, groups.codes.astype(np.int64) * shape[1] + design.samples.codes, -1)
    cells = np.bincount(codes[known], minlength=shape[0] * shape[1])
    soup_counts = soups = None
    if (found := _ambient(study, options)) and np.any(np.asarray(found.obs["ambient_share"])):
        libraries = study.samples
        soups = found.varm["soup"][libraries.categories].to_numpy(float)
        # Whole numbers add up alike in any order of the cells.
        expected = np.rint(np.asarray(found.obs["ambient_share"], float) * study.gene_counts.sum(axis=1) * 1000)
        places = codes[known], libraries.codes[known]
        soup_counts = sparse.coo_array((expected[known], places), (len(cells), soups.shape[1])).toarray() / 1000
    sums = pooled(study.gene_counts, codes, len(cells))
    return Pools(codes, cells.reshape(shape), sums, _variances(study.gene_counts, codes, sums), soup_counts, soups)


def _variances(counts: sparse.csr_array, codes: np.ndarray, sums: sparse.csr_array) -> sparse.csr_array:
    """Sum for each pool and gene the squares of the cells' counts less their depth times the pool's rate."""
    squares = products = sparse.csr_array(sums.shape, dtype=np.int64)
    depths, known = counts.sum(axis=1, dtype=np.int64), codes >= 0
    for rows in blocks(counts.indptr, _BLOCK):
        part = counts[rows].astype(np.int64)
        squares = squares + pooled(part.power(2), codes[rows], sums.shape[0])
        products = products + membership(codes[rows], sums.shape[0], depths[rows], np.int64).T.tocsr() @ part
    squared_depths = np.zeros(sums.shape[0], np.int64)
    np.add.at(squared_depths, codes[known], depths[known] ** 2)
    rates = sums / sums.sum(axis=1).clip(min=1)[:, None]
    return sparse.csr_array(squares - 2 * rates * products + rates.power(2) * squared_depths[:, None])


def _ambient(study: Study, options: ambient.Options) -> Result | None:
    """Return the estimate of ambient RNA: the earlier step's if that was of these samples, else a new one."""
    found = study.results.get("ambient", Result())
    samples = found.varm["soup"].columns if "soup" in found.varm and "ambient_share" in found.obs else []
    if options.ambient is not False and study.samples.categories.isin(samples).all():
        return found
    try:
        return ambient.run(study, options)
    except NotApplicable:
        return None


def model_for(design: Design, condition: str, used: np.ndarray) -> Model | str:
    """Return the model of one group, given the samples in which it has cells enough; or why there is none."""
    for side in (design.control, condition):
        own = design.conditions == side
        if (have := (own & used).sum()) < (needed := min(ENOUGH_SAMPLES, own.sum() // 2 + 1)):
            return f"it needs {FEWEST_CELLS} cells in {needed} samples of {side}, and has them in {have} of {own.sum()}"
    model, whole = design.model(condition, used), design.model(condition)
    if model is None or (whole and whole.replicated and not model.replicated):
        return f"too few samples have {FEWEST_CELLS} cells of it to allow for {', '.join(design.covariates)}"
    return model
