"""Reducing a gene's many classes to a few numbers for each cell.

A contrast gives each class a value, of mean 0 and variance 1 over all the gene's reads. A cell's score is the mean
value of its reads, so its expectation does not depend on how many there are. Genes of like size are padded to one
shape and solved as a stack.
"""

from dataclasses import dataclass

import numpy as np

from eqcell.compute import in_parallel
from eqcell.steps.isoforms.genes import Genes, owners

MOST_BETWEEN, MOST_ALONG = 4, 2
FEWEST_READS = 10  # that a contrast must rest on
COMMON_CLASSES = 12
EM_STEPS, PRIOR = 10, 0.2  # so that a transcript with no class of its own keeps a share
_STACK = 200_000  # entries of padded classes x transcripts solved at once


@dataclass(frozen=True)
class Contrasts:
    """Each gene's contrasts, the most informative first.

    The first MOST_BETWEEN move when reads move between transcripts. No change of transcripts moves the MOST_ALONG that
    may follow, but a change of coverage along them does.
    """

    values: np.ndarray  # classes x contrasts
    information: np.ndarray  # genes x contrasts: in one read, on the log abundances behind it; 0 if there is none
    coverage: np.ndarray  # genes x contrasts x 2: how those along follow two signs that a class lies near the 3' end


def contrasts_of(genes: Genes, along: bool = False) -> Contrasts:
    """Find the contrasts of each gene, from its counts in all cells together."""
    own, pooled = genes.transcripts, genes.counts.sum(axis=0).astype(float)
    molecules = genes.abundances(pooled[:, None], EM_STEPS)[:, 0]
    means = np.add.reduceat(molecules, own.starts[:-1]) / np.diff(own.starts)
    members, gene = own.members, owners(genes.starts)
    # The score of a read for a transcript's log abundance is the chance that it came from that transcript.
    origins = members * (molecules + PRIOR * means[owners(own.starts)] + 1e-200)
    origins = (origins / origins.sum(axis=1)[:, None]).tocsr()
    shortest = np.minimum.reduceat(genes.lengths[own.numbers][members.indices], members.indptr[:-1])
    width = MOST_BETWEEN + MOST_ALONG * along
    found = Contrasts(np.zeros((len(gene), width)), np.zeros((len(genes), width)), np.zeros((len(genes), width, 2)))

    def solve(stack: tuple[np.ndarray, int, int]) -> None:
        chosen, n_classes, n_transcripts = stack
        classes = genes.starts[chosen, None] + np.arange(n_classes)
        real = classes < genes.starts[chosen + 1, None]
        classes[~real] = 0
        entries = origins[classes[real]].tocoo()
        layer, row = (index[entries.row] for index in np.nonzero(real))
        chances = np.zeros((*classes.shape, n_transcripts))
        chances[layer, row, entries.col - own.starts[chosen][layer]] = entries.data
        reads = (pooled[classes] * real).sum(axis=1, keepdims=True)
        shares = pooled[classes] * real / reads
        values, information = _principal(chances, shares, MOST_BETWEEN)
        if along:
            more, variances = _principal(_common_beyond(values, shares), shares, MOST_ALONG)
            values, information = np.concatenate([values, more], axis=2), np.hstack([information, variances])
            # A class is no further from the end than its shortest transcript is long; 3' bias makes near ones common.
            signs = np.stack([shortest[classes], np.log(shares + 1e-300)], axis=2)
            found.coverage[chosen, MOST_BETWEEN:] = (more * shares[:, :, None]).mT @ signs
        # A contrast that picks out a share p of the reads has a fourth moment of about 1 / p.
        supported = reads >= FEWEST_READS * (shares[:, None] @ (values**2) ** 2)[:, 0]
        found.values[classes[real]], found.information[chosen] = values[real], information * supported

    enough = np.add.reduceat(pooled, genes.starts[:-1]) >= FEWEST_READS
    in_parallel(solve, _stacks(np.flatnonzero(enough), np.diff(genes.starts), np.diff(own.starts)))
    return found


def _stacks(genes: np.ndarray, classes: np.ndarray, transcripts: np.ndarray) -> list[tuple[np.ndarray, int, int]]:
    """Sort genes by their numbers of classes and transcripts, each rounded up to a power of two."""
    sizes = np.column_stack([classes[genes], transcripts[genes]])
    padded = 2 ** np.ceil(np.log2(sizes.clip(min=MOST_BETWEEN))).astype(int)
    stacks = []
    for n_classes, n_transcripts in np.unique(padded, axis=0):
        alike = genes[(padded == (n_classes, n_transcripts)).all(axis=1)]
        most = _STACK // (n_classes * n_transcripts) + 1
        stacks += [(alike[first : first + most], n_classes, n_transcripts) for first in range(0, len(alike), most)]
    return stacks


def _common_beyond(between: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the indicators of each gene's commonest classes, less what the contrasts between transcripts explain."""
    commonest = np.argsort(-shares, axis=1, kind="stable")[:, None, :COMMON_CLASSES]
    common = (np.arange(shares.shape[1])[:, None] == commonest).astype(float)
    return common - between @ ((between * shares[:, :, None]).mT @ common)


def _principal(values: np.ndarray, shares: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's standardised principal components over its reads, and their variances. Slight ones are 0."""
    centred = values - shares[:, None] @ values
    variances, vectors = np.linalg.eigh((centred * shares[:, :, None]).mT @ centred)
    variances, vectors = variances[:, : -most - 1 : -1], vectors[:, :, : -most - 1 : -1]
    kept = variances > np.maximum(0.01 * variances[:, :1], 1e-4)
    return centred @ (vectors * (kept / np.sqrt(variances.clip(min=1e-4)))[:, None]), variances * kept
