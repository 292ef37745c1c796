"""Class counts arranged by gene, and what pooled counts say about transcripts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from eqcell.compute import blocks, in_parallel, kernel

_BLOCK = 100_000  # non-zeros


@dataclass(frozen=True)
class Transcripts:
    """The transcripts that the classes hold, with those of a gene next to each other."""

    numbers: np.ndarray  # among all transcripts
    starts: np.ndarray  # each gene's first, and the number of them
    members: sparse.csr_array  # classes x these transcripts, one for a member


@dataclass(frozen=True)
class Genes:
    """The classes that lie within one gene, with those of a gene next to each other."""

    counts: sparse.csc_array  # cells x classes
    classes: sparse.csr_array  # classes x all transcripts
    lengths: np.ndarray  # effective length of each transcript
    starts: np.ndarray  # each gene's first class, and the number of classes

    def __len__(self) -> int:
        return len(self.starts) - 1

    def span(self, gene: int) -> slice:
        return slice(self.starts[gene], self.starts[gene + 1])

    def runs(self) -> list[range]:
        """Cut the genes into runs for threads to share."""
        return [range(run.start, run.stop) for run in blocks(self.counts.indptr[self.starts], _BLOCK)]

    def only(self, chosen: np.ndarray) -> Self:
        """Return the genes that a mask marks."""
        sizes = np.diff(self.starts)
        kept, starts = np.flatnonzero(np.repeat(chosen, sizes)), np.append(0, np.cumsum(sizes[chosen]))
        return replace(self, counts=self.counts[:, kept], classes=self.classes[kept], starts=starts)

    @cached_property
    def transcripts(self) -> Transcripts:
        indptr, total = self.classes.indptr, self.classes.shape[1]
        pairs, columns = np.unique(owners(indptr[self.starts]) * total + self.classes.indices, return_inverse=True)
        members = sparse.csr_array((np.ones(len(columns)), columns, indptr), shape=(len(indptr) - 1, len(pairs)))
        return Transcripts(pairs % total, np.searchsorted(pairs // total, np.arange(len(self) + 1)), members)

    def scores(self, gene: int, values: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the cells with reads of a gene, their totals, and the means and variances of their reads' values.

        `values` is classes x contrasts, for all genes. The means and variances are the `chosen` contrasts x cells.
        """
        first, last, counts = self.starts[gene], self.starts[gene + 1], self.counts
        bounds = counts.indptr[first : last + 1]
        return _scores(bounds, counts.indices, counts.data, values[first:last], chosen, counts.shape[0])

    def sums(self, gene: int, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return a gene's classes x pools of counts, given cells x pools of weights for the cells that have reads."""
        counts = self.counts
        bounds = counts.indptr[self.starts[gene] : self.starts[gene + 1] + 1]
        return _sums(bounds, counts.indices, counts.data, cells, weights)

    def abundances(self, pools: np.ndarray, steps: int) -> np.ndarray:
        """Return `transcripts` x pools of molecules, by kallisto's EM on classes x pools of counts.

        The steps are fixed, so that a gene's result does not depend on the other genes.
        """
        own = self.transcripts
        indptr, members = own.members.indptr.astype(np.uint64), own.members.indices.astype(np.uint64)
        lengths, molecules = self.lengths[own.numbers].astype(float), np.ones((pools.shape[1], len(own.numbers)))

        def fit(run: range) -> None:
            classes, transcripts = (starts[run.start : run.stop + 1] for starts in (self.starts, own.starts))
            for pool, found in zip(pools.T, molecules, strict=True):
                _em(classes, transcripts, indptr, members, lengths, pool, steps, found)

        in_parallel(fit, self.runs())
        return molecules.T


def owners(starts: np.ndarray) -> np.ndarray:
    """Return the gene of each item, given each gene's first item and the number of items."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


@kernel
def _em(
    classes: np.ndarray,
    transcripts: np.ndarray,
    indptr: np.ndarray,
    members: np.ndarray,
    lengths: np.ndarray,
    counts: np.ndarray,
    steps: int,
    molecules: np.ndarray,
) -> None:
    """Update `molecules` in place, for the genes whose classes and transcripts start as given."""
    offset = np.uint64(transcripts[0])
    gains = np.zeros(transcripts[-1] - transcripts[0])
    for gene in range(len(classes) - 1):
        first, last = classes[gene], classes[gene + 1]
        seen = (first + np.flatnonzero(counts[first:last])).astype(np.uint64)
        for _ in range(steps):
            for column in seen:
                entries, total = range(indptr[column], indptr[column + np.uint64(1)]), 1e-200
                for entry in entries:
                    total += molecules[members[entry]]
                for entry in entries:
                    gains[members[entry] - offset] += counts[column] / total
            for transcript in range(np.uint64(transcripts[gene]), np.uint64(transcripts[gene + 1])):
                molecules[transcript] *= gains[transcript - offset] / lengths[transcript]
                gains[transcript - offset] = 0


@kernel
def _scores(
    bounds: np.ndarray, indices: np.ndarray, data: np.ndarray, values: np.ndarray, chosen: np.ndarray, n_cells: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    places = np.zeros(n_cells, np.uint32)  # each cell's total at first, and then its place among those with reads
    for entry in range(np.uint64(bounds[0]), np.uint64(bounds[-1])):
        places[np.uint64(indices[entry])] += data[entry]
    cells, totals, n = np.empty(n_cells, np.int32), np.empty(n_cells), np.uint64(0)
    for cell in range(n_cells):
        total = places[cell]
        cells[n], totals[n], places[cell] = cell, total, n
        n += np.uint64(total > 0)
    totals = totals[: np.int64(n)]
    scores, mixing = np.zeros((len(chosen), len(totals))), np.zeros((len(chosen), len(totals)))
    for contrast in range(len(chosen)):
        means, variances = scores[contrast], mixing[contrast]
        for column in range(len(values)):
            value = values[column, chosen[contrast]]
            for entry in range(np.uint64(bounds[column]), np.uint64(bounds[column + 1])):
                place = places[np.uint64(indices[entry])]
                means[place] += data[entry] * value
                variances[place] += data[entry] * value * value
        for i in range(len(totals)):
            means[i] /= totals[i]
            variances[i] = variances[i] / totals[i] - means[i] * means[i]
    return cells[: len(totals)].copy(), totals, scores, mixing


@kernel
def _sums(
    bounds: np.ndarray, indices: np.ndarray, data: np.ndarray, cells: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    places, sums = np.empty(cells[-1] + 1, np.int32), np.zeros((len(bounds) - 1, weights.shape[1]))
    for place in range(len(cells)):
        places[cells[place]] = place
    for column in range(len(sums)):
        for entry in range(bounds[column], bounds[column + 1]):
            for pool in range(weights.shape[1]):
                sums[column, pool] += data[entry] * weights[places[indices[entry]], pool]
    return sums
