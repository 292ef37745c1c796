"""Choosing the level: which communities of the neighbour graph are types, and which are parts of one.

Modularity cuts any cloud of cells into pieces. Two groups are kept as different types only if few cells lie between
them, and if what sets them apart is not a state, such as stress or a treatment, that divides other types as well.
None of these tests depends on how far away the other types are, so a subtle but clean split survives.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from eqcell.groups import group_means
from eqcell.space.neighbours import directions

# Types are apart if the density between them falls below these shares of the lower peak, by direction and by position.
VALLEYS = 1 / 3, 2 / 3
FAINT_VALLEYS = 1 / 2, 2 / 3  # will do if none is that deep
NOISY_VALLEYS = 2 / 3, 5 / 6  # will do among noisy cells, if they part three types: one such may be a gradient's
NOISY = 500  # median counts under which sampling noise fills the valleys between types
SHALLOW = 0.25  # cells under this share of their group's upper decile of depth are too noisy to fill a valley
EVIDENCE = np.log(1000)  # two normal groups must also be this much likelier than one, for the sake of few cells
SAME_WAY = 0.5  # least cosine between two differences that count as the same state
ELSEWHERE = 0.75  # and their least distance, as a share of the longer
ONE_STATE = 0.6  # least share of all recurring differences that lies along one axis
MOST_GROUPS = 50  # among which states are sought: the work grows with their fourth power
RIVALS = 4  # nearest groups with which each is compared

_GRID = np.linspace(-1, 2, 121)  # the two groups lie at 0 and 1
_BLUR = np.exp(-0.5 * ((_GRID[:, None] - _GRID) / 0.1) ** 2)


@dataclass(frozen=True)
class Gap:
    """How two groups lie along the axis that best tells them apart."""

    width: float  # between the means, in standard deviations
    valley: float
    evidence: float  # log-likelihood ratio


def types_and_subtypes(
    points: np.ndarray, depths: np.ndarray, pieces: np.ndarray, k: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's type, and its subtype: its piece, unless its type is a round cloud of noise.

    With `k`, pieces are joined until that many types are left.
    """
    noisy = [(NOISY_VALLEYS, 3)] if not k and np.median(depths) < NOISY else []
    for valleys, fewest in [*noisy, (VALLEYS, 2), (FAINT_VALLEYS, 2)]:
        if (groups := _joined_without_gaps(points, depths, pieces, valleys, k)).max() + 1 >= fewest:
            break
    types = groups if k or groups.max() >= MOST_GROUPS else _joined_by_state(points, pieces, groups)[groups]
    subtypes = pieces.copy()
    for group in range(groups.max() + 1):
        if _is_round(points[inside := groups == group]):
            subtypes[inside] = pieces[inside].min()
    return types, _codes(subtypes)


def gap_between(one: np.ndarray, other: np.ndarray) -> Gap:
    """Measure the gap on Fisher's discriminant. Each cell is placed as if it had no part in its own group's mean."""
    n, m, dimensions = len(one), len(other), one.shape[1]
    if min(n, m) < 2:
        return Gap(0, 1, 0)
    step = other.mean(axis=0) - one.mean(axis=0)
    within = np.concatenate([one - one.mean(axis=0), other - other.mean(axis=0)])
    covariance = (within.T @ within).astype(np.float64) / (n + m)
    ridge = (0.1 + dimensions / (n + m)) * np.trace(covariance) / dimensions + 1e-9
    scaled = within @ np.linalg.inv(covariance + ridge * np.eye(dimensions)).astype(np.float32)
    own = np.einsum("ij,ij->i", scaled, within)
    along, length = scaled @ step, step @ np.linalg.solve(covariance + ridge * np.eye(dimensions), step)
    x = along[:n] + own[:n] * ((n / (n - 1)) ** 2 - 1) / 2
    y = along[n:] - own[n:] * ((m / (m - 1)) ** 2 - 1) / 2 + length
    low, high = np.median(x), np.median(y)
    if high <= low:
        return Gap(0, 1, 0)

    places = (np.concatenate([x, y]) - low) / (high - low)
    density = _BLUR @ np.bincount(np.clip(np.rint((places + 1) * 40), 0, 120).astype(int), minlength=121)
    upper = density + np.sqrt(density + 1)  # one standard error up, so that a few cells prove no valley
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    spreads = places[:n].var() + 1e-12, places[n:].var() + 1e-12
    pooled = (n * spreads[0] + m * spreads[1]) / (n + m)
    evidence = (n + m) / 2 * np.log(places.var() / pooled) + n * np.log(n / (n + m)) + m * np.log(m / (n + m))
    return Gap(float(np.mean(spreads) ** -0.5), float((upper / np.maximum(peaks, 1e-9))[40:81].min()), float(evidence))


def _joined_without_gaps(
    points: np.ndarray, depths: np.ndarray, pieces: np.ndarray, valleys: tuple[float, float], k: int | None
) -> np.ndarray:
    """Join the least separated pair until all have clear gaps, both in position and in direction from the centre.

    Depth alone can open a gap in position, and a smooth gradient through the centre one in direction.
    """
    unit = directions(points)
    members = {piece: np.flatnonzero(pieces == piece) for piece in range(pieces.max() + 1)}
    centres = dict(enumerate(group_means(unit, pieces)))

    @cache
    def deep(group: int) -> np.ndarray:
        ranked = np.sort(depths[cells := members[group]])[::-1]
        return cells[depths[cells] >= min(SHALLOW * ranked[len(cells) // 10], ranked[:20][-1])]  # twenty always stay

    @cache
    def separation(pair: tuple[int, int]) -> tuple[bool, float]:
        one, other = deep(pair[0]), deep(pair[1])
        gap = gap_between(unit[one], unit[other])
        is_clear = gap.valley < valleys[0] and gap.evidence > EVIDENCE
        return is_clear and gap_between(points[one], points[other]).valley < valleys[1], gap.width

    while len(members) > (k or 1):
        names, means = list(centres), np.array(list(centres.values()))
        ranks = np.linalg.norm(means[:, None] - means, axis=2).argsort(kind="stable").argsort()
        rivals = (ranks <= RIVALS) & (ranks.T <= 6 * RIVALS)  # or a central group would be compared with all
        pairs = {(names[min(i, j)], names[max(i, j)]) for i, j in np.argwhere(rivals) if i != j}
        one, other = min(sorted(pairs), key=separation)
        if separation((one, other))[0] and not k:
            break
        joined = names[-1] + 1
        members[joined] = np.concatenate([members.pop(one), members.pop(other)])
        centres[joined] = unit[members[joined]].mean(axis=0)
        del centres[one], centres[other]

    groups = np.empty_like(pieces)
    for group, cells in enumerate(members.values()):
        groups[cells] = group
    return groups


def _joined_by_state(points: np.ndarray, pieces: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each group's type: two groups share one if their difference recurs in two other, distant places.

    If differences recur along several axes, as when types cross with several batches, nothing says which of them are
    states, and no groups are joined.
    """
    centres, sizes = group_means(points, groups), np.bincount(groups)
    spots, spot_sizes = group_means(points, pieces), np.bincount(pieces)
    home = groups[np.unique(pieces, return_index=True)[1]]
    c, d = np.nonzero(~np.eye(len(spots), dtype=bool))
    steps, middles = spots[c] - spots[d], (spots[c] + spots[d]) / 2
    lengths, support = np.linalg.norm(steps, axis=1), np.minimum(spot_sizes[c], spot_sizes[d])
    steps = directions(steps)

    def recurs(a: int, b: int) -> bool:
        length = np.linalg.norm(centres[a] - centres[b])
        cosines = steps @ (centres[a] - centres[b]) / max(length, 1e-9)
        echoes = np.flatnonzero((cosines > SAME_WAY) & (support > 0.1 * min(sizes[a], sizes[b])))
        echoes = echoes[~np.isin(home[c[echoes]], (a, b)) & ~np.isin(home[d[echoes]], (a, b))]
        # Doublets and contaminated cells also echo a difference, but their step points at the other type itself.
        for pointing in centres[a] - spots[d[echoes]], spots[c[echoes]] - centres[b]:
            cosines[echoes[(steps[echoes] * directions(pointing)).sum(axis=1) > cosines[echoes]]] = 0
        away = np.linalg.norm(middles[echoes] - (centres[a] + centres[b]) / 2, axis=1)
        echoes = echoes[(cosines[echoes] > 0) & (away > ELSEWHERE * np.maximum(length, lengths[echoes]))]
        echoes = echoes[:200]  # bounds the next step
        apart = np.linalg.norm(middles[echoes, None] - middles[echoes], axis=2)
        return bool((apart > ELSEWHERE * np.maximum(lengths[echoes, None], lengths[echoes])).any())

    links = [pair for pair in combinations(range(len(centres)), 2) if recurs(*pair)]
    types = np.arange(len(centres))
    ways = directions(np.array([centres[a] - centres[b] for a, b in links]).reshape(-1, points.shape[1]))
    if links and np.linalg.norm(ways, 2) ** 2 > ONE_STATE * len(links):
        for a, b in links:
            types[types == types[b]] = types[a]
    return _codes(types)


def _is_round(points: np.ndarray) -> bool:
    """Tell whether the widest axis is within 1.5 times what noise would give (Marchenko and Pastur's edge)."""
    n, dimensions = points.shape
    if n < 4:
        return True
    variances = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[: n - 1] ** 2
    ratio = min(n, dimensions) / max(n, dimensions)
    return variances[0] <= 1.5 * (1 + np.sqrt(ratio)) ** 2 * np.median(variances)


def _codes(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]
