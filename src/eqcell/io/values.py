"""Telling counts from estimated counts, and both from what has been made of them."""

from typing import Any

import numpy as np
from scipy import sparse

_CHUNK = 1 << 20
_JUDGED = 2000  # cells
_MOST_MISSED = 20  # counts above 1 that chance can keep from a matrix
# What leaves many counts whole, with its inverse
_TRANSFORMS: dict[str, Any] = {
    "log2(count + 1)": (lambda x: np.log2(x + 1), lambda y: np.exp2(y) - 1),
    "square roots of counts": (np.sqrt, np.square),
}


def as_counts(matrix: Any) -> sparse.csr_matrix | None:
    """Return a matrix as canonical CSR of int32, sharing memory if it is one, or None if it does not hold counts."""
    if matrix is None:
        return None
    values = (matrix.data if sparse.issparse(matrix) else np.asarray(matrix)).ravel(order="K")
    lowest = values.min() if values.size else 1
    if values.size and not 0 <= lowest <= values.max() <= np.iinfo(np.int32).max:
        return None
    chunks = (values[start : start + _CHUNK] for start in range(0, len(values), _CHUNK))
    if values.dtype.kind == "f" and any((chunk != np.rint(chunk)).any() for chunk in chunks):
        return None
    counts = sparse.csr_matrix(matrix) if sparse.issparse(matrix) else nonzeros(np.asarray(matrix))
    counts = sparse.csr_matrix((counts.data.astype(np.int32, copy=False), counts.indices, counts.indptr), counts.shape)
    if not counts.has_canonical_format or (lowest == 0 and not counts.data.all()):
        counts = counts.copy()
        counts.sum_duplicates()
        counts.eliminate_zeros()
    return counts


def nonzeros(dense: np.ndarray) -> sparse.csr_matrix:
    """Make a matrix sparse, several times faster than SciPy, which goes by way of coordinates."""
    found = np.flatnonzero(dense != 0)
    starts = np.searchsorted(found, np.arange(dense.shape[0] + 1) * dense.shape[1])
    return sparse.csr_matrix((dense.ravel()[found], found % max(dense.shape[1], 1), starts), dense.shape)


def why_not_counts(matrix: Any) -> str | None:
    """Say what a matrix holds, unless it is counts or an EM's estimates of them, such as RSEM's or alevin's.

    Reads that fit one gene count whole, so many of an EM's values are whole in every cell. After scaling, almost none.
    """
    if matrix is None:
        return "no values"
    cells = sparse.csr_matrix(matrix[:: 1 + matrix.shape[0] // _JUDGED], dtype=np.float64, copy=True)
    cells.eliminate_zeros()
    cells = cells[np.diff(cells.indptr) > 0]
    if not (cells.data >= 0).all():
        return "negative or missing values"
    totals = np.asarray(cells.sum(axis=1)).ravel()
    if len(totals) >= 20 and np.ptp(totals) > 0:  # counts that were sampled down have the very same total
        for scale in (10**4, 10**5, 10**6):
            if (abs(totals / scale - 1) < 0.01).all():
                return f"values scaled to {scale:,} in each cell"
    if (cells.data == 1).all() and _repeats_expected(cells) > _MOST_MISSED and matrix.max() == 1:
        return "only 0 and 1, as if each gene were marked as seen or not"
    if (whole := cells.data == np.rint(cells.data)).all():
        return None
    small = cells.data[~whole & (cells.data < 5)]  # above that, any value is close to some count's
    for name, (forward, back) in _TRANSFORMS.items() if small.size else ():
        nearest = forward(np.rint(back(small)))
        to_one_decimal = len(np.unique(small)) > 2 and np.allclose(nearest.round(1), small)
        if np.mean(abs(nearest - small) < 0.006) > 0.5 or to_one_decimal:
            return name
    shares = np.add.reduceat(whole, cells.indptr[:-1], dtype=np.int64) / np.diff(cells.indptr)
    return "fractions, as normalised data do" if np.median(shares) < 0.25 else None


def _repeats_expected(cells: sparse.csr_matrix) -> float:
    """Return how many pairs of a cell's molecules would be of one gene, if all cells drew from the same shares."""

    def pairs(sizes: np.ndarray) -> float:
        return float(sizes @ (sizes - 1.0)) / 2

    return pairs(np.diff(cells.indptr)) * pairs(np.bincount(cells.indices)) / max(pairs(np.array([cells.nnz])), 1)


def rounded(matrix: Any) -> sparse.csr_matrix | None:
    values = sparse.csr_matrix(matrix)
    return as_counts(sparse.csr_matrix((np.rint(values.data), values.indices, values.indptr), values.shape))
