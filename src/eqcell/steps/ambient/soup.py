"""The soup of one sample, and how much of each group of like cells it makes up.

Every droplet holds some soup, so no gene can be rarer in a group than the soup makes it. The genes that a group does
not express all lie on that floor, and its height is the group's share of soup (the idea of Young and Behjati, 2020).
`sums` are the counts of groups by genes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

HIGHEST_FLOOR = 0.4  # share of a group: a higher floor only means that all its genes are expressed
CONTRAST = 6  # a gene can be taken to be off where it is this many times lower than elsewhere
_MARKERS = 10  # of each group, that weigh its part in the soup
_ABUNDANT = 1000  # genes of the soup, among which the floor is sought
_Z = 3  # standard errors to a bound
_OFF_SHAPE, _ON_SHAPE = 6, 2.5  # of the gamma distributions of a gene's level, if it is soup alone and if not
_TRACE = 0.01  # of a gene's level in the soup: misread barcodes and misaligned reads add about this much to any cell
_NEAR, _FEWEST = 1.6, 4  # a floor has at least `_FEWEST` genes within `_NEAR` times its height


@dataclass(frozen=True)
class Fit:
    shares: np.ndarray  # of each group
    floor: np.ndarray  # a gene's share of the soup if it is surely on the group's floor, else 0
    stray: np.ndarray  # the gene's share of the soup, as the group has it; 0 if it is to be left alone
    own: np.ndarray  # its share of the group's counts that is not soup


def soup_from_cells(sums: np.ndarray) -> np.ndarray:
    """Return the soup's profile as a mixture of the groups', each weighed by how much its markers stray into others."""
    sizes = sums.sum(axis=1, keepdims=True)
    rates, parts = sums / sizes, sizes[:, 0] / sizes.sum()
    common = np.flatnonzero(sums.max(axis=0) > 20)  # fewer counts cannot show a marker
    if not len(common):
        return parts @ rates
    sums = sums[:, common]
    lowest = (_upper(sums) / sizes).min(axis=0)
    low = sums / sizes <= 2 * lowest
    strays = (sums * low).sum(axis=0)
    floor = (strays + 0.5) / (sizes * low).sum(axis=0)
    contrast = _lower(sums) / sizes / np.maximum(lowest, floor)
    best = np.sort(contrast, axis=1)[:, -min(_MARKERS, len(common)), None]
    markers = ((contrast >= best) & (contrast > CONTRAST)).any(axis=0)
    if not markers.any():
        return parts @ rates

    # Richardson and Lucy's deconvolution, with one marker's worth of belief that groups add to the soup by their size.
    sources = rates[:, common[markers]] / floor[markers]
    weights = parts / np.median(parts @ sources)
    for _ in range(30):
        fitted = weights @ sources
        trust = np.minimum(fitted, 1) ** 2  # a marker far above the fit is expressed a little everywhere
        weights = (weights * (sources @ (trust / fitted)) + 1) / (sources @ trust + 1 / (parts * weights.sum()))
    soup = weights @ rates
    measured = markers & (strays > 100)  # genes leak unequally, and these show by how much
    soup[common[measured]] *= (floor / soup[common]).clip(0.4, 2.5)[measured]
    return soup / soup.sum()


def fit(sums: np.ndarray, cells: np.ndarray, soup: np.ndarray, most: float = np.inf) -> Fit | None:
    """Split each group's counts into soup and its own, or return None if too few groups lack any of the soup's genes.

    `cells` is the number in each group, and `most` the molecules of soup that a droplet can hold.
    """
    sizes = sums.sum(axis=1)
    expected, depths = sizes[:, None] * soup, sizes / cells
    abundant = soup >= np.sort(soup)[-min(_ABUNDANT, len(soup))]
    shares, on_floor = _floors(sums[:, abundant], expected[:, abundant])
    highest = np.maximum((_lower(sums[:, abundant]) / expected[:, abundant]).max(axis=0), 1)
    measured = (shares < HIGHEST_FLOOR) & ((on_floor & (highest > CONTRAST * shares[:, None])).sum(axis=1) >= _FEWEST)
    if cells[measured].sum() < cells.sum() / 5:
        return None
    # The groups of a sample hold much the same soup, as a share or as molecules a droplet.
    share, amount = (_weighted_median(each[measured], cells[measured]) for each in (shares, shares * depths))
    usual = np.maximum(share, amount / depths)
    measured &= shares <= np.minimum(2 * usual, most / depths)
    shares = np.minimum.reduce(
        [np.where(measured, shares, usual), shares, most / depths, np.full(len(cells), HIGHEST_FLOOR)]
    )

    below = np.nonzero((sums > 0) & (sums < expected))
    part, level = _soup_parts(sums, expected, shares, abundant, below)
    stray, own = np.zeros((2, *sums.shape), np.float32)
    # To remove the soup from a gene that the group expresses in earnest would add as much noise as it takes away.
    stray[below] = soup[below[1]] * level * ((part > 0.5) | (sums[below] < HIGHEST_FLOOR * expected[below]))
    own[below] = shares[below[0]] * stray[below] * (1 / np.minimum(part, 0.99) - 1)
    floor = np.zeros(sums.shape, np.float32)
    floor[:, abundant] = on_floor * measured[:, None] * soup[abundant]
    return Fit(shares, floor, stray, own)


def _floors(sums: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's lowest common level of `sums / expected`, and which genes lie on it."""
    bounds = _upper(sums) / expected
    surest = bounds <= _NEAR * bounds.min(axis=1, keepdims=True)
    ceiling = ((sums * surest).sum(axis=1) + 1) / (expected * surest).sum(axis=1)
    # With few counts the surest genes are merely abundant. So climb from the lowest gene to where many lie.
    shares, on = ((sums + 1) / expected).min(axis=1), _log_chance(sums, expected, _ON_SHAPE)
    for _ in range(6):
        stray = shares[:, None] * expected
        weights = special.expit(_log_chance(sums, stray, _OFF_SHAPE) - on - 2) / (1 + stray / _OFF_SHAPE)
        shares = ((weights * sums).sum(axis=1) + 1) / ((weights * expected).sum(axis=1) + 1 / ceiling)
        shares = np.minimum(shares, ceiling + _TRACE / 2)
    return shares, (sums < _NEAR * shares[:, None] * expected + 1) & (expected > 10) & (sums < expected / 2)


def _soup_parts(
    sums: np.ndarray, expected: np.ndarray, shares: np.ndarray, abundant: np.ndarray, entries: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return for these entries the part that is soup, and how many times the group's share would have it."""
    typical = np.outer(sums.sum(axis=1), sums.sum(axis=0) / sums.sum())

    def weigh(where: tuple, share: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the log-likelihood ratio of off to on, and the mean count in either case."""
        found, off, on = sums[where], (share + _TRACE) * expected[where], share * expected[where] + typical[where]
        shape = (share + _TRACE) ** 2 / (share**2 / _OFF_SHAPE + 2 * _TRACE**2)
        ratio = _log_chance(found, off, shape) - _log_chance(found, on, _ON_SHAPE)
        return ratio, off * (found + shape) / (off + shape), on * (found + _ON_SHAPE) / (on + _ON_SHAPE)

    # How many of a group's abundant genes are off tells what to make of its rare ones.
    ratio, prior = weigh(np.s_[:, abundant], shares[:, None])[0], np.zeros(len(shares))
    for _ in range(4):
        prior = special.logit(special.expit(ratio + prior[:, None]).mean(axis=1).clip(0.05, 0.95))
    ratio, if_off, if_on = weigh(entries, shares[entries[0]])
    off, stray = special.expit(ratio + prior[entries[0]]), shares[entries[0]] * expected[entries]
    return off + (1 - off) * np.minimum(stray / if_on, 1), off * if_off / stray + 1 - off


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return np.quantile(values, 0.5, weights=weights, method="inverted_cdf")


def _upper(counts: np.ndarray) -> np.ndarray:
    """Bound the mean of a Poisson count from above."""
    return np.square(np.sqrt(counts + 1) + _Z / 2)


def _lower(counts: np.ndarray) -> np.ndarray:
    return np.square(np.maximum(np.sqrt(counts) - _Z / 2, 0))


def _log_chance(counts: np.ndarray, means: np.ndarray, shape: np.ndarray | float) -> np.ndarray:
    """Return the negative binomial log-probability, without the counts' factorials."""
    rising = special.gammaln(counts + shape) - special.gammaln(shape)
    return rising + counts * np.log(means / (means + shape)) - shape * np.log1p(means / shape)
