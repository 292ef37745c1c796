"""Taking what batches and covariates explain out of the cells' coordinates."""

from collections.abc import Sequence

import numpy as np

from eqcell.numerics.blas import serial_blas
from eqcell.numerics.groups import group_means
from eqcell.steps.markers.design import standardised


def centred(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Subtract from each row the mean of its group."""
    return points - group_means(points, groups).astype(points.dtype)[groups]


def without_values(points: np.ndarray, values: Sequence[np.ndarray], groups: np.ndarray) -> np.ndarray:
    """Remove what a quadratic in each continuous covariate explains within groups."""
    scores = standardised(values)
    if not scores:
        return points
    basis = centred(np.stack([column**power for column in scores for power in (1, 2)], axis=1), groups)
    with serial_blas():
        slopes = np.linalg.lstsq(basis.T @ basis, basis.T @ points, rcond=1e-9)[0]
        return points - (basis @ slopes).astype(points.dtype)
