"""Each cell's share of soup, and its counts without those that are likelier soup than its own."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from eqcell.compute import blocks, in_parallel, kernel
from eqcell.numerics.groups import pooled
from eqcell.steps.ambient.soup import fit, soup_from_cells

HIGHEST_SHARE = 0.6  # of a cell
_FULLER = 10  # times the soup of an empty droplet, at most, is in one with a cell
_BLOCK = 2_000_000  # non-zeros
_PRIOR = 3  # stray counts that a group's share is worth, beside a cell's own
_SHAPE = 2  # of the gamma distribution of a gene's own level among a group's cells
_CAUTION = 0.3  # standard deviations under the expected number of stray counts, that are removed


@dataclass(frozen=True)
class Cleaned:
    soup: np.ndarray  # each gene's share of it
    shares: np.ndarray | None  # each cell's; None if the cells do not show them
    stray: np.ndarray  # what to take from each stored count


def cleaned(
    counts: sparse.csr_array, groups: np.ndarray, empty: np.ndarray | None = None, empty_size: float = np.inf
) -> Cleaned:
    """Estimate the soup of one sample's cells, which must have counts, given their rough groups.

    `empty` is the sum of its empty droplets, if they are known, and `empty_size` the counts of a usual one.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    sums = pooled(counts, groups, groups.max() + 1).toarray().astype(float)
    overall = sums.sum(axis=0)
    seen = overall > 0
    if empty is None:
        soup = np.zeros(len(seen))
        soup[seen] = soup_from_cells(sums[:, seen])
    else:
        soup = empty + 10_000 * overall / overall.sum()  # a gene too rare to be seen there is still in the soup
        soup /= soup.sum()
    stray = np.zeros(counts.nnz, np.int32)
    if (found := fit(sums[:, seen], np.bincount(groups), soup[seen], _FULLER * empty_size)) is None:
        return Cleaned(soup, None, stray)
    tables = np.zeros((*sums.shape, 3), np.float32)
    tables[:, seen] = np.stack([found.floor, found.stray, found.own], axis=2)
    floor_sums = tables[..., 0].sum(axis=1, dtype=float)
    shares = found.shares[groups]

    def clean(rows: slice) -> None:
        indptr = counts.indptr[rows.start : rows.stop + 1]
        _clean(indptr, counts.indices, counts.data, groups[rows], tables, floor_sums, shares[rows], stray)

    in_parallel(clean, blocks(counts.indptr, _BLOCK))
    return Cleaned(soup, shares, stray)


@kernel
def _clean(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    groups: np.ndarray,
    tables: np.ndarray,
    floor_sums: np.ndarray,
    shares: np.ndarray,
    stray: np.ndarray,
) -> None:
    """Turn each cell's entry of `shares` from its group's into its own, and fill in its `stray` counts.

    `tables` is groups by genes by a `Fit`'s `floor`, `stray` and `own`; `floor_sums` sums the first over the genes.
    """
    on_floor = np.empty((tables.shape[1] + 1, 2))  # a cell's counts of the genes that its group lacks, and their shares
    for cell in range(len(groups)):
        table, usual, start, stop = tables[groups[cell]], shares[cell], indptr[cell], indptr[cell + 1]
        total, share, n = 0, usual, 0
        for entry in range(start, stop):
            total += data[entry]
            on_floor[n, 0], on_floor[n, 1] = data[entry], table[indices[entry], 0]
            n += on_floor[n, 1] > 0
        for _ in range(3):  # a count far above what the others imply is the cell's own
            found = 0.0
            for gene in range(n):
                found += min(on_floor[gene, 0], _highest_count(2 * share * total * on_floor[gene, 1]))
            share = min((found + _PRIOR) / (total * floor_sums[groups[cell]] + _PRIOR / usual), HIGHEST_SHARE)
        shares[cell] = share
        for entry in range(start, stop):
            count, soup = data[entry], share * total * table[indices[entry], 1]
            own = total * table[indices[entry], 2] * (1 - share) / (1 - usual)
            if count * soup > 0.2 * own:  # else none of it can go
                own *= (_SHAPE + max(count - soup, 0)) / (_SHAPE + own)
                part = soup / (soup + own)
                spread = np.sqrt(count * part * (1 - part))
                stray[entry] = min(count * part - _CAUTION * spread + 0.5, _highest_count(1.5 * soup))


@kernel
def _highest_count(mean: float) -> float:
    """Return about the highest count that this Poisson mean gives."""
    return mean + 3 * np.sqrt(mean) + 1.5
