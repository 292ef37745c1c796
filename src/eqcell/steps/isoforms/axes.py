"""The axes along which cells differ in the isoform use of other genes, and which of them are technical."""

from dataclasses import dataclass

import numpy as np

from eqcell.compute import in_parallel
from eqcell.steps.isoforms.genes import Genes
from eqcell.steps.isoforms.scores import Scores
from eqcell.steps.isoforms.technical import part_sources

FOLDS = 8  # a gene meets only axes learnt without its fold, so its own noise cannot confirm itself
LEARNT_GENES = 2000  # the best covered
COMPONENTS, ITERATIONS = 20, 4
SHARP_STEPS, SHARP_CUT = 5, 5  # the cut is a squared z-score


@dataclass(frozen=True)
class Axes:
    """Cells x axes, for one fold."""

    isoform: np.ndarray
    technical: np.ndarray  # 3' bias and whatever else moves reads along transcripts


def learn_axes(genes: Genes, batch: np.ndarray, seed: int) -> tuple[np.ndarray, list[Axes]]:
    """Return each gene's fold and each fold's axes. The first cells must be a random sample."""
    ranks = np.argsort(np.argsort(-np.diff(genes.counts.indptr[genes.starts]), kind="stable"))
    scores = Scores(genes.only(ranks < LEARNT_GENES), batch)
    if len(np.unique(scores.gene)) < FOLDS:
        return ranks % FOLDS, [Axes(*np.zeros((2, len(batch), 0), np.float32))] * FOLDS
    used = ranks[ranks < LEARNT_GENES][scores.gene] % FOLDS != np.arange(FOLDS)[:, None]
    isoform, technical = [], []
    for (axes, variances), own in zip(_principal_axes(scores, used, seed), used, strict=True):
        mixes = part_sources(axes, variances, scores, own)
        isoform.append(axes @ mixes[0])
        technical.append(axes @ mixes[1])
    for _ in range(SHARP_STEPS):
        isoform = _sharpened(isoform, technical, scores, used)
    loadings = [
        part / (np.linalg.norm(part, axis=0) + 1e-30)
        for parts in zip(isoform, technical, strict=True)
        for part in parts
    ]
    places = np.split(scores.places(np.hstack(loadings)), np.cumsum([part.shape[1] for part in loadings])[:-1], axis=1)
    technical = places[1::2]
    # Weak bias can escape a fold. If most folds saw it, the others borrow their covariates.
    if len(seen := [part for part in technical if part.size]) > FOLDS // 2:
        technical = [part if part.size else seen[0] for part in technical]
    return ranks % FOLDS, list(map(Axes, places[::2], technical))


def above_noise(variances: np.ndarray) -> int:
    """Count the leading components that stand out, but at least two.

    Near their upper edge, the variances of noise fall in step with rank^(2/3) (Onatski 2010), so the lower half gives
    that edge.
    """
    if len(variances) < 6:
        return len(variances)
    ranks = np.arange(1, len(variances) + 1) ** (2 / 3)
    edge = np.polyfit(ranks[len(ranks) // 2 :], variances[len(ranks) // 2 :], 1)[1]
    return max(2, int((variances > 1.05 * edge).sum()))


def _principal_axes(scores: Scores, used: np.ndarray, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return for each fold the principal axes of its scores that stand above the noise, and their sums of squares.

    They are found by block Lanczos iteration over the cells.
    """
    cells = scores.sample.shape[1]
    width = min(COMPONENTS, cells, used.sum(axis=1).min())
    start = np.linalg.qr(np.random.default_rng(seed).standard_normal((cells, width), np.float32))[0]
    shared = scores.responses([start], np.atleast_2d(used.any(axis=0)))[0]
    bases, steps = [start] * FOLDS, [[shared * own[:, None] for own in used]]
    for step in range(ITERATIONS):
        places = scores.sampled_places(steps[-1]) if step else scores.shared_places(shared, used)
        fresh = in_parallel(_new_directions, zip(bases, places, strict=True))
        bases = list(map(np.hstack, zip(bases, fresh, strict=True)))
        steps.append(scores.responses(fresh, used))

    def leading(parts: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
        responses = np.hstack(parts)
        variances, vectors = np.linalg.eigh(responses.T @ responses)
        variances, vectors = variances[::-1][:width], vectors[:, ::-1]
        kept = np.flatnonzero(variances[: above_noise(variances)] > max(1e-3, 1e-5 * variances[0]))
        return responses @ vectors[:, kept] / np.sqrt(variances[kept]), variances[kept]

    return in_parallel(leading, zip(*steps, strict=True))


def _new_directions(pair: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Return an orthonormal basis of what some columns add to one."""
    basis, columns = pair
    columns = columns / (np.linalg.norm(columns, axis=0) + 1e-30)
    for _ in range(2):  # once is not enough in single precision
        columns -= basis @ (basis.T @ columns)
        variances, vectors = np.linalg.eigh(columns.T @ columns)
        kept = variances > 1e-6
        columns = columns @ (vectors[:, kept] / np.sqrt(variances[kept]))
    return columns


def _sharpened(
    isoform: list[np.ndarray], technical: list[np.ndarray], scores: Scores, used: np.ndarray
) -> list[np.ndarray]:
    """Take one step of sparse PCA in each fold: few genes switch, so loadings that noise could give are set to zero."""
    places = scores.sampled_places(list(map(np.hstack, zip(technical, isoform, strict=True))))
    places = [np.linalg.qr(own)[0][:, first.shape[1] :] for own, first in zip(places, technical, strict=True)]
    return [
        responses * np.maximum(1 - SHARP_CUT * scores.noise[:, None] / (responses**2 + 1e-30), 0)
        for responses in scores.responses(places, used)
    ]
