"""A whole analysis of extreme matrices gives finite results or a reason."""

import anndata as ad
import numpy as np
import pytest
from scipy import sparse

from eqcell.files.results import Results
from eqcell.stages import analyze

RNG = np.random.default_rng(0)
USUAL = RNG.poisson(RNG.gamma(0.5, 4, (2, 40))[np.arange(60) % 2])
EDGES = {
    "one cell": USUAL[:1],
    "two cells": USUAL[:2],
    "one gene": USUAL[:, [USUAL.sum(axis=0).argmax()]],
    "identical cells": USUAL[[0] * 60],
    "counts in the millions": USUAL * 3_000_000,
    "empty cells and genes": np.pad(USUAL, 5),
    "no counts": USUAL * 0,
}
OWED = {"markers.csv": ["rank", "fdr"], "cells.csv": ["cluster", "umap_1", "pseudotime"], "thinning.csv": ["ari"]}


@pytest.mark.parametrize("edge", EDGES)
def test_extreme_matrices(edge, tmp_path):
    analyze.run(ad.AnnData(sparse.csr_matrix(EDGES[edge], dtype=np.int32)), tmp_path, columns=[])
    results = Results(tmp_path)
    for stage, name in zip(("markers", "cluster", "evaluate"), OWED, strict=True):
        if (table := results.table(name)) is None:
            assert results.records()[stage].skipped or results.records()[stage].alerts
        else:
            assert np.isfinite(table[OWED[name]].to_numpy(float)).all(), name
    if edge in ("counts in the millions", "empty cells and genes"):
        clusters = results.table("cells.csv")["cluster"][EDGES[edge].any(axis=1)]
        assert clusters.tolist() in ([1, 2] * 30, [2, 1] * 30)
    assert (tmp_path / "report.html").exists()
