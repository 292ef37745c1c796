"""The leading contrasts of many genes, as a dense matrix of scores for a sample of the cells."""

from collections.abc import Iterator

import numpy as np

from eqcell.compute import in_parallel, kernel
from eqcell.steps.isoforms.contrasts import MOST_BETWEEN, contrasts_of
from eqcell.steps.isoforms.genes import Genes
from eqcell.steps.isoforms.regression import FAST, weigh

SAMPLE = 10_000  # cells
LEADING = 2  # contrasts between transcripts that a gene gives
PARTS = 8  # of the genes, whose sums are held at once
BLOCK = 512  # rows of a product


class Scores:
    """`sample` is scores x the first cells, without batch means and scaled by the roots of the weights.

    For each score, `gene` is its gene, `along` and `coverage` are as in `Contrasts`, `weight` is its mean weight in a
    cell, and `noise` its mean square.
    """

    def __init__(self, genes: Genes, batch: np.ndarray) -> None:
        contrasts = contrasts_of(genes, along=True)
        used = contrasts.information > 0
        used[:, :MOST_BETWEEN] &= used[:, :MOST_BETWEEN].cumsum(axis=1) <= LEADING
        used &= used[:, :MOST_BETWEEN].any(axis=1, keepdims=True)
        self.gene, self._contrast = np.divmod(np.flatnonzero(used), used.shape[1])
        self.along, self.coverage = self._contrast >= MOST_BETWEEN, contrasts.coverage[used]
        self._genes, self._values, self._batch = genes, contrasts.values, batch
        self._parts = np.array_split(np.unique(self.gene), PARTS)
        self._starts = np.searchsorted(self.gene, np.arange(len(genes) + 1)).tolist()
        self.sample = np.zeros((len(self.gene), min(len(batch), SAMPLE)), np.float32)
        self.weight = np.zeros(len(self.gene))

        def fill(part: np.ndarray) -> None:
            for score, *measured in self._measured(part):
                self.weight[score] = _fill(*measured, self.sample[score]) / self.sample.shape[1] + 1e-30

        in_parallel(fill, self._parts)
        # Cells with extreme bias are also extremely noisy, and would each take an axis.
        norms = np.sqrt(np.einsum("ij,ij->j", self.sample, self.sample)) + 1e-30
        self.sample *= np.minimum(1, np.quantile(norms, 0.75) / norms)
        self.noise = np.einsum("ij,ij->i", self.sample, self.sample) / self.sample.shape[1]

    def responses(self, places: list[np.ndarray], used: np.ndarray) -> list[np.ndarray]:
        """Return scores x axes for each fold's sampled cells x axes: zero for the scores that the fold may not use."""
        return [found * own[:, None] for found, own in zip(_products(self.sample, places), used, strict=True)]

    def sampled_places(self, loadings: list[np.ndarray]) -> list[np.ndarray]:
        """Return sampled cells x axes for each fold's scores x axes."""
        return _products(self.sample.T, loadings)

    def shared_places(self, loadings: np.ndarray, used: np.ndarray) -> list[np.ndarray]:
        """Return `sampled_places` for loadings that all folds share, each without the scores that it may not use."""
        parts = in_parallel(lambda own: self.sample[~own].T @ loadings[~own], used)
        return [np.sum(parts[:fold] + parts[fold + 1 :], axis=0) for fold in range(len(parts))]

    def places(self, loadings: np.ndarray) -> np.ndarray:
        """Put all cells on some axes by weighted least squares, so that their places do not grow with their depth."""
        slopes = np.ascontiguousarray(loadings / np.sqrt(self.weight)[:, None], np.float32)

        def add_up(part: np.ndarray) -> np.ndarray:
            sums = np.zeros((2, len(self._batch), slopes.shape[1]), np.float32)
            for score, *measured in self._measured(part):
                _add_places(*measured, slopes[score], sums)
            return sums

        moments, precisions = np.sum(in_parallel(add_up, self._parts), axis=0)
        return moments / (precisions + 0.1)

    def _measured(self, part: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """Yield for some genes each score's number, its cells, their centred scores and their weights."""
        for gene in part.tolist():
            first, last = self._starts[gene : gene + 2]
            cells, totals, scores, _ = self._genes.scores(gene, self._values, self._contrast[first:last])
            for score in range(first, last):
                centred, weights, *_ = weigh(scores[score - first], totals, cells, self._batch)
                yield score, cells, centred, weights


def _products(matrix: np.ndarray, factors: list[np.ndarray]) -> list[np.ndarray]:
    """Multiply by all factors in one pass over the matrix."""
    joined = np.hstack(factors, dtype=np.float32)
    product = np.vstack(in_parallel(lambda first: matrix[first : first + BLOCK] @ joined, range(0, len(matrix), BLOCK)))
    return np.split(product, np.cumsum([factor.shape[1] for factor in factors])[:-1], axis=1)


@kernel
def _fill(cells: np.ndarray, centred: np.ndarray, weights: np.ndarray, row: np.ndarray) -> float:
    """Write the sampled cells' scaled scores, and return the sum of their weights."""
    total = 0.0
    for i in range(len(cells)):
        if cells[i] < len(row):
            row[cells[i]] = centred[i] * np.sqrt(weights[i])
            total += weights[i]
    return total


@kernel(fastmath=FAST)
def _add_places(
    cells: np.ndarray, centred: np.ndarray, weights: np.ndarray, slopes: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(cells)):
        moments, precisions = sums[0, cells[i]], sums[1, cells[i]]
        weight, moment = np.float32(weights[i]), np.float32(weights[i] * centred[i])
        for axis in range(len(slopes)):
            moments[axis] += moment * slopes[axis]
            precisions[axis] += weight * slopes[axis] * slopes[axis]
