import numpy as np
import pytest
from scipy import stats

from eqcell.analysis.simulated import simulate_genes
from eqcell.compute import using_threads
from eqcell.errors import InputError
from eqcell.simulate.design import Design


@pytest.mark.parametrize("dispersion", [0, 0.3, 3])
@pytest.mark.parametrize("mean", [0.05, 2, 30, 500])
def test_counts_follow_the_negative_binomial(mean, dispersion):
    even = {"shares": (1,), "effect_share": 0, "depth_spread": 0, "expression_spread": 0}
    counts = simulate_genes(Design(cells=2000, genes=20, depth=20 * mean, dispersion=dispersion, **even)).X.toarray()
    law = stats.nbinom(1 / dispersion, 1 / (1 + mean * dispersion)) if dispersion else stats.poisson(mean)
    values = np.arange(counts.max() + 1)
    assert np.abs(np.bincount(counts.ravel()).cumsum() / counts.size - law.cdf(values)).max() < 0.01
    assert abs(np.corrcoef(counts[:, :-1].ravel(), counts[:, 1:].ravel())[0, 1]) < 0.02


def test_types_have_their_shares_and_markers():
    adata = simulate_genes(Design(cells=2000, genes=500, shares=(0.6, 0.395, 0.005), markers=4))
    assert adata.obs["cell_type"].value_counts().tolist() == [1200, 790, 10]
    for name in ("type1", "type2", "type3"):
        counts, own = adata[:, adata.var["marker_of"] == name].X.toarray(), adata.obs["cell_type"] == name
        assert counts.shape[1] == 4
        assert 14 < counts[own].mean() / counts[~own].mean() < 28


def test_batches_change_genes_by_the_stated_effect():
    adata = simulate_genes(Design(cells=600, genes=300, shares=(1,), batches=2, batch_effect=0.5, expression_spread=0))
    first, second = (np.asarray(adata[adata.obs["batch"] == name].X.mean(axis=0)) for name in ("batch1", "batch2"))
    assert np.log(first / second).std() == pytest.approx(0.5 * 2**0.5, rel=0.1)


def test_the_seed_alone_fixes_the_counts():
    def counts(threads, seed):
        with using_threads(threads):
            return simulate_genes(Design(cells=1500, genes=100, seed=seed)).X

    assert (counts(1, 0) != counts(3, 0)).nnz == 0
    assert (counts(1, 0) != counts(1, 1)).nnz > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cells": 0}, "--cells"),
        ({"depth": float("nan")}, "--depth"),
        ({"shares": (1, -1)}, "--shares"),
        ({"subtype_switches": 3}, "--subtype"),
        ({"genes": 5}, "--markers"),
    ],
)
def test_impossible_designs_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        simulate_genes(Design(**settings))
