"""edgeR's quasi-likelihood F-test, by edgePython."""

import atexit
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import NamedTuple

import numba
import numpy as np

from eqcell.compute import thread_count
from eqcell.numerics.blas import serial_blas
from eqcell.steps.compare.model import Model

ASSUMED_DISPERSION = 0.1  # without replicates; it only weighs the samples of a side
FEWEST_FOR_TREND = 50  # rows from which variances are told apart by their size


class Effects(NamedTuple):
    """For each row of the counts. Without replicates the statistics are NaN."""

    log2_fold_change: np.ndarray
    p_values: np.ndarray
    statistic: np.ndarray  # F, whose numerator has one degree of freedom
    df: np.ndarray  # of its denominator


def expressed(counts: np.ndarray, model: Model) -> np.ndarray:
    """Mark the genes that have counts enough in as many samples as the smaller side has, whichever those are."""
    return _library().filter_by_expr(counts, group=model.treated, preset="moderate")


def sizes_of(counts: np.ndarray) -> np.ndarray:
    """Return the library sizes, scaled by TMM so that a few large changes do not move all other genes."""
    totals = counts.sum(axis=0).clip(min=1)
    return totals * _library().calc_norm_factors(counts[np.lexsort(counts.T)], totals, method="TMMwsp")


def effects_of(counts: np.ndarray, sizes: np.ndarray, model: Model, tolerated: float = 1) -> Effects:
    """Test the condition in rows x samples of counts, given the samples' sizes and the fold that is no change."""
    order = np.lexsort(counts.T)  # ties in the trends would otherwise follow the given order
    back, given = np.argsort(order), {"y": counts[order], "design": model.matrix, "offset": np.log(sizes)}
    with _contained():
        if not model.replicated:
            fit = _library().glm_fit(**given, dispersion=ASSUMED_DISPERSION, prior_count=1)
            return Effects(fit["coefficients"][back, -1] / np.log(2), *np.full((3, len(counts)), np.nan))
        trend = len(counts) >= FEWEST_FOR_TREND
        fit = _library().glm_ql_fit(**given, abundance_trend=trend)
        test = _library().glm_ql_ftest(fit, fc=tolerated, upshot=False)
    table, df = test["table"].iloc[back], np.broadcast_to(test["df.total"], len(counts))[back]
    return Effects(table["logFC"].to_numpy(), table["PValue"].to_numpy(), table["F"].to_numpy().clip(min=0), df)


def moderated(variances: np.ndarray, df: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return limma's empirical Bayes variances, which follow a trend in `sizes`, and their degrees of freedom."""
    with _contained():
        found = _library().squeeze_var(
            variances, df, sizes if len(df) >= FEWEST_FOR_TREND else None, robust=True, legacy=False
        )
    return found["var_post"], np.minimum(df + found["df_prior"], df.sum())


@cache
def _library() -> ModuleType:
    """Import edgePython, which takes a second, only when something is compared."""
    try:
        return import_module("edgepython")
    except RuntimeError:  # its kernels insist on a cache, and the system is read-only with no home
        scratch = TemporaryDirectory()
        atexit.register(scratch.cleanup)
        numba.config.CACHE_DIR = scratch.name  # type: ignore[attr-defined]
        return import_module("edgepython")


@contextmanager
def _contained() -> Iterator[None]:
    """Hold edgePython to eqcell's threads, and keep its numerical warnings from the user."""
    before = numba.get_num_threads()
    numba.set_num_threads(min(thread_count(), before))
    try:
        with serial_blas(), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        numba.set_num_threads(before)
