"""The papers' experiments on a pair of types."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from eqcell.errors import NotApplicable
from eqcell.evaluation.truth import SMALLEST_TYPE
from eqcell.io.tcc import is_tcc
from eqcell.numerics.components import principal_components
from eqcell.numerics.groups import group_means
from eqcell.steps.cluster.distances import METRICS
from eqcell.steps.evaluate.feature_grid import feature_grid
from eqcell.steps.evaluate.subject import Subject
from eqcell.steps.evaluate.thinning import SHARES, thinned
from eqcell.steps.evaluate.two_class import CLASS_SIZE, equal_samples, two_class_errors

RECLUSTERED = 5000  # most cells
USUAL_TYPE = 22  # cells in the smallest class of the published test


def two_class(subject: Subject, side: np.ndarray, abundances: bool) -> tuple[pd.DataFrame, int]:
    """Return the errors of the two-class test at each depth, and the number of cells of each type in a repeat."""
    rows, random = _with_pair(subject, side, 5 * CLASS_SIZE), np.random.default_rng(subject.seed)
    is_second, records = side[rows] == 1, []
    samples = equal_samples(is_second, random)
    depths = thinned(subject.counts_of(rows), subject.reads_per_umi(rows), random)
    for share, counts in zip(SHARES, depths, strict=True):
        forms = ({"classes": counts} if is_tcc(subject.adata) else {}) | {"genes": subject.genes(counts)}
        if abundances:
            forms["transcripts"] = subject.transcripts(counts)[1]
        for name, form in forms.items():
            for metric in METRICS:
                errors = two_class_errors(form, is_second, samples, metric, subject.seed)
                records += [(name, metric, share, repeat, error) for repeat, error in enumerate(errors, 1)]
    columns = ["representation", "distance", "share", "repeat", "error_rate"]
    return pd.DataFrame(records, columns=columns), samples.shape[1] // 2


def grid(subject: Subject, side: np.ndarray, markers: pd.Index) -> pd.DataFrame:
    """Return the outcome of each setting of the feature grid, given gene names, best first."""
    rows = _with_pair(subject, side, CLASS_SIZE, subject.sample(RECLUSTERED))
    columns = subject.gene_names.get_indexer(markers)
    isolated = feature_grid(subject.genes(subject.counts_of(rows)), columns, side[rows])
    return isolated.all(axis=1).reset_index(name="separated")


def closest_pair(subject: Subject, labels: np.ndarray) -> tuple[str, str]:
    """Return the two types that are closest by their genes, among those of 22 cells or more if there are two."""
    rows = subject.sample(RECLUSTERED, labels != "")
    names, codes, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    usable = np.flatnonzero(sizes >= (USUAL_TYPE if (sizes >= USUAL_TYPE).sum() > 1 else SMALLEST_TYPE)).tolist()
    if len(usable) < 2:
        raise NotApplicable(f"No two labels have {SMALLEST_TYPE} cells each.")
    points = principal_components(subject.genes(subject.counts_of(rows)), subject.batches_of(rows), seed=subject.seed)
    centres, spreads = group_means(points, codes), {code: np.cov(points[codes == code].T) for code in usable}

    def separation(pair: tuple[int, int]) -> float:
        """The distance between two centres, in standard deviations along the line through them."""
        step = centres[pair[0]] - centres[pair[1]]
        return step @ step / np.sqrt(np.sum((spreads[pair[0]] + spreads[pair[1]]) * np.outer(step, step)) + 1e-12)

    return tuple(names[list(min(combinations(usable, 2), key=separation))])


def _with_pair(subject: Subject, side: np.ndarray, each: int, others: Sequence[int] | np.ndarray = ()) -> np.ndarray:
    """Return, still shuffled, the rows of `others` and of up to `each` cells of either type."""
    samples = [subject.sample(each, side == code) for code in (0, 1)]
    if min(map(len, samples)) < SMALLEST_TYPE:
        raise NotApplicable(f"One of the two types has under {SMALLEST_TYPE} cells with counts.")
    return subject.order[np.isin(subject.order, [*others, *samples[0], *samples[1]])]
