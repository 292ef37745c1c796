"""What scales a cell's expected counts: its size factor and its covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from eqcell.errors import InputError

MAX_TERMS = 500


@dataclass(frozen=True)
class Design:
    """Cells with equal covariates share a profile. A cell's exposure is `size_factor * exp(effects @ terms)`."""

    size_factors: np.ndarray
    profiles: np.ndarray  # each cell's column of `terms`
    terms: np.ndarray  # terms by profiles
    n_levels: int  # the first terms, those of the covariate with most levels, by which the profiles are sorted

    def exposures(self, counts: sparse.csc_array, effects: np.ndarray) -> np.ndarray:
        """Return the exposure of each stored count, given each gene's effects."""
        exposures = self.size_factors[counts.indices]
        if len(self.terms):
            for gene, (start, stop) in enumerate(pairwise(counts.indptr)):
                scales = np.exp(np.einsum("k,kp->p", effects[gene], self.terms))
                exposures[start:stop] *= scales[self.profiles[counts.indices[start:stop]]]
        return exposures


def design_of(size_factors: np.ndarray, groups: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> Design:
    """Make a term of each level of the categorical `groups` (codes from 0), and of each of the continuous `values`.

    Terms have mean zero over the cells, so fitted rates are those of an average cell. Continuous ones have variance
    one. Covariates that do not vary are left out.
    """
    groups = sorted((codes for codes in groups if codes.any()), key=lambda codes: -codes.max())
    values = standardised(values)
    n_terms = sum(int(codes.max()) + 1 for codes in groups) + len(values)
    if n_terms > MAX_TERMS:
        raise InputError(f"The batch and covariates have {n_terms:,} levels; the limit is {MAX_TERMS}. Merge some.")
    profiles, first = combined([*groups, *values], len(size_factors))
    terms = [(codes[first] == level) - share for codes in groups for level, share in enumerate(_shares(codes))]
    terms += [column[first] for column in values]
    n_levels = int(groups[0].max()) + 1 if groups else 0
    return Design(size_factors, profiles, np.reshape(terms, (n_terms, len(first))), n_levels)


def standardised(values: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the z-scores of each column that varies."""
    return [(column - column.mean()) / column.std() for column in values if np.ptp(column)]


def combined(columns: Sequence[np.ndarray], n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of values that occur, in sorted order. Return each cell's, and a cell of each."""
    codes, first = np.zeros(n_cells, np.int64), np.zeros(1, np.int64)
    for column in columns:
        levels = np.unique(column, return_inverse=True)[1]
        _, first, codes = np.unique(codes * n_cells + levels, return_index=True, return_inverse=True)
    return codes.astype(np.int32), first


def _shares(codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes) / len(codes)
