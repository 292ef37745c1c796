"""Testing whether one contrast's scores depend on the cells' places on some axes, or on their samples' groups.

The arguments are as in `regression.py`. Rows of `columns` are cells: technical axes first, then those to test.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special.cython_special import fdtrc

from eqcell.compute import kernel
from eqcell.steps.isoforms.regression import FAST, fit, orthonormal, weigh, within_batches

TOLERANCE = 0.1  # spread between cells, in log abundance, that does not count as a switch
FEW_CELLS = 40  # with many more in a group, the spread between them tells their noise


class Ratio(NamedTuple):
    """The parts of an F-test between samples. Variances are multiples of what the sampling of cells and reads gives."""

    explained: float
    variance: float
    df: int
    df_left: int
    reads: float  # the independent reads that it rests on


class Association(NamedTuple):
    """The outcome for one contrast. The arrays have one value for each cell with reads."""

    p_value: float
    statistic: float  # near chi-squared; it orders genes whose p-values underflow
    scores: np.ndarray  # without the effects of batch and technical axes
    fitted: np.ndarray
    weights: np.ndarray
    ratio: Ratio | None = None


class Samples(NamedTuple):
    """Replicates, and what is known of them."""

    codes: np.ndarray  # each cell's sample
    strata: np.ndarray  # each cell's sample and batch, as one code
    design: np.ndarray  # samples x columns: the nuisance, which spans a constant, and then those to test
    nuisance: int


def samples_of(codes: np.ndarray, batch: np.ndarray, groups: np.ndarray) -> Samples:
    """Describe samples by their cells' groups, which are tested, and by their shares of the batches."""
    batches = np.zeros((codes.max() + 1, batch.max() + 1))
    np.add.at(batches, (codes, batch), 1 / np.bincount(codes)[codes])
    members = np.zeros((len(batches), groups.max() + 1))
    members[codes, groups] = 1
    strata = np.unique(codes.astype(np.int64) * batches.shape[1] + batch, return_inverse=True)[1]
    return Samples(codes.astype(np.int32), strata.astype(np.int32), np.hstack([batches, members]), batches.shape[1])


def associate_cells(
    scores: np.ndarray,
    mixing: np.ndarray,
    totals: np.ndarray,
    cells: np.ndarray,
    batch: np.ndarray,
    columns: np.ndarray,
    technical: int,
    tolerated: float = 0,
) -> Association | None:
    """F-test with cells as the replicates; None if they are too few.

    `mixing` is the variance between each cell's reads. `tolerated` is the variance of expected scores that the null
    hypothesis allows.
    """
    *arrays, df, df_left, explained, variance, third, weight = _across_cells(
        scores, mixing, totals, cells, batch, columns, technical
    )
    if df < 1 or df_left < 3:
        return None
    statistic = _unskewed(explained / variance, third / variance**1.5)
    allowed = tolerated * weight / variance  # Patnaik's approximation to the noncentral F
    p_value = fdtrc((df + allowed) ** 2 / (df + 2 * allowed), float(df_left), statistic / (df + allowed))
    return Association(p_value, statistic, *arrays)


def associate_samples(
    scores: np.ndarray, totals: np.ndarray, cells: np.ndarray, samples: Samples, technical: np.ndarray
) -> Association | None:
    """F-test of the samples' mean scores; None if too few samples have reads.

    The slopes on technical axes are known only roughly, and their error would shift all samples of a group alike. So a
    difference must show both with and without them.
    """
    found = _test_samples(scores, totals, cells, samples, technical)
    if found and technical.size and (plain := _test_samples(scores, totals, cells, samples, technical[:, :0].copy())):
        return max(found, plain, key=lambda test: test.p_value)
    return found


def _test_samples(
    scores: np.ndarray, totals: np.ndarray, cells: np.ndarray, samples: Samples, technical: np.ndarray
) -> Association | None:
    adjusted, fitted, weights, parts = _across_samples(scores, totals, cells, *samples, technical)
    ratio = Ratio(*parts)
    if ratio.df < 1 or ratio.df_left < 1:
        return None
    statistic = ratio.explained / max(ratio.variance, 1)
    p_value = fdtrc(float(ratio.df), float(ratio.df_left), statistic / ratio.df)
    return Association(p_value, statistic, adjusted, fitted, weights, ratio)


def _unskewed(statistic: float, skew: float) -> float:
    """Turn a squared z-score into the deviance of a Poisson variable of that skew: rare classes have long tails."""
    step = skew * math.sqrt(statistic)
    return statistic if step < 1e-3 else 2 * ((1 + step) * math.log1p(step) - step) / skew**2


@kernel(fastmath=FAST)
def _across_cells(
    scores: np.ndarray,
    mixing: np.ndarray,
    totals: np.ndarray,
    cells: np.ndarray,
    batch: np.ndarray,
    columns: np.ndarray,
    technical: int,
) -> tuple:
    weights = weigh(scores, totals, cells, batch)[1]
    table, batches = within_batches(scores, weights, cells, batch, columns)
    rest, fitted, leverage, nuisance, df = fit(table, technical)
    df_left = len(cells) - df - nuisance - batches
    mixed, mixable, usual, own = 0.0, 1e-30, 1e-30, 0.0
    for i in range(len(cells)):
        mixed += weights[i] * mixing[i]
        mixable += weights[i] * (1 - 1 / totals[i])
    explained, cubes, fourths, squares, local, third, weight = 1e-30, 0.0, 1e-300, 0.0, 0.0, 0.0, 0.0
    for i in range(len(cells)):
        effect, residual = fitted[i] * fitted[i], rest[i] - fitted[i]
        explained += effect
        cubes += effect * fitted[i]
        fourths += effect * effect
        squares += residual * residual
        local += effect * residual * residual / max(1 - leverage[i], 0.01)
        usual += effect * weights[i] * mixed / mixable * (1 - 1 / totals[i])
        own += effect * weights[i] * mixing[i]
        third += residual * residual * residual
        weight += weights[i]
        root = np.sqrt(weights[i])
        rest[i] /= root
        fitted[i] /= root
    third *= cubes / (explained * np.sqrt(explained) * len(cells))
    # The cells that carry the effect may be noisier than the others, and then it is their noise that counts. A few
    # can agree by chance, but noise also shows within a cell: what its reads lack in variance, its score gains.
    overall, carriers = squares / df_left, explained * explained / fourths
    # A switch can make reads somewhat more alike too, so the lack counts as far as the cells are pure.
    purity = max(1 - own / usual, 0.0)
    gain = purity * purity * usual / explained * FEW_CELLS / (FEW_CELLS + carriers)
    variance = max(overall + gain, local / explained, 1e-3)
    return rest, fitted, weights, df, df_left, explained, variance, third, weight


@kernel(fastmath=FAST)
def _across_samples(
    scores: np.ndarray,
    totals: np.ndarray,
    cells: np.ndarray,
    codes: np.ndarray,
    strata: np.ndarray,
    design: np.ndarray,
    nuisance: int,
    technical: np.ndarray,
) -> tuple:
    # Technical slopes are learnt within samples, where no difference between samples can be taken for one.
    weights, adjusted = weigh(scores, totals, cells, strata)[1], scores.copy()
    mixes, coordinates = orthonormal(within_batches(scores, weights, cells, strata, technical)[0])
    for j in range(len(mixes)):
        slope = 0.0
        for k in range(len(mixes)):
            slope += coordinates[k] * mixes[k, j]
        for i in range(len(cells)):
            adjusted[i] -= slope * technical[cells[i], j]
    reads, means = np.zeros(len(design)), np.zeros(len(design))
    for i in range(len(cells)):
        reads[codes[cells[i]]] += weights[i]
        means[codes[cells[i]]] += weights[i] * adjusted[i]
    present, total = 0, 0.0
    for sample in range(len(design)):
        present += reads[sample] > 0
        total += reads[sample]
        means[sample] /= reads[sample] + 1e-300

    # DerSimonian and Laird's estimate of the variance between samples, beyond that of their reads.
    rest, fitted, leverage, _, rank = fit(_weighted(design, means, reads, 0.0)[0], np.int64(0))
    df_left, excess, possible = present - rank, 0.0, 1e-9
    for sample in range(len(design)):
        excess += (rest[sample] - fitted[sample]) ** 2
        possible += reads[sample] * max(1 - leverage[sample], 0.0)
    table, roots = _weighted(design, means, reads, max(excess - df_left, 0.0) / possible)
    rest, fitted, _, _, df = fit(table, nuisance)
    explained, squares, precision = 0.0, 0.0, 1e-300
    for sample in range(len(design)):
        explained += fitted[sample] ** 2
        squares += (rest[sample] - fitted[sample]) ** 2
        precision += roots[sample] ** 2
    effects = np.empty(len(cells))
    for i in range(len(cells)):
        sample = codes[cells[i]]
        adjusted[i] += rest[sample] / roots[sample] - means[sample]
        effects[i] = fitted[sample] / roots[sample]
    scale = total / precision
    return adjusted, effects, weights, (explained * scale, squares / df_left * scale, df, df_left, total)


@kernel
def _weighted(design: np.ndarray, means: np.ndarray, reads: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the design and then the means, each row times the root of its precision; and those roots."""
    table, roots = np.empty((len(design), design.shape[1] + 1)), np.empty(len(design))
    for sample in range(len(design)):
        roots[sample] = np.sqrt(reads[sample] / (1 + spread * reads[sample]))
        for j in range(design.shape[1]):
            table[sample, j] = design[sample, j] * roots[sample]
        table[sample, -1] = means[sample] * roots[sample]
    return table, roots
