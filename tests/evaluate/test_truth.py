import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from eqcell.errors import NotApplicable
from eqcell.evaluation import truth
from eqcell.evaluation.truth import marker_auc, recovering_genes, true_markers


@pytest.fixture(scope="module")
def planted():
    """Three types of 30 cells, with more differing genes than may be flagged."""
    random, labels = np.random.default_rng(0), np.repeat(["a", "b", "c"], 30)
    rates = random.lognormal(0, 1, 1500) * random.lognormal(0, 0.9, (3, 1500))
    return random.poisson(np.repeat(rates, 30, axis=0) * random.lognormal(0, 0.3, (90, 1))), labels


def test_true_markers_equal_their_definitions(planted, monkeypatch):
    counts, labels = planted
    monkeypatch.setattr(truth, "_BLOCK", 5000)
    depths = counts.sum(axis=1, keepdims=True)
    logged = pd.DataFrame(np.log2(1 + (counts * (depths.mean() / depths)).astype(np.float32)))
    logged = logged[logged.mean().nlargest(450).index.sort_values()]
    steps = logged.groupby(labels).mean().apply(lambda means: np.diff(sorted(means)).max()).nlargest(200)
    specific = set()
    for name in "abc":
        wins = stats.mannwhitneyu(logged[labels == name], logged[labels != name]).statistic
        best = pd.Series(wins / (30 * 60), logged.columns).nlargest(66)
        specific |= set(best.index[best > 0.7])

    found = true_markers(sparse.csr_array(counts), labels)
    assert list(found.index) == list(logged.columns)
    assert set(found.index[found["gap"]]) == set(steps.index[steps > 1])
    assert set(found.index[found["specific"]]) == specific
    assert found.sum().between(100, 200).all()


def test_unlabelled_cells_change_nothing(planted):
    counts, labels = planted
    more = true_markers(sparse.csr_array(np.vstack([counts, counts[:20, ::-1]])), [*labels, *[None] * 20])
    pd.testing.assert_frame_equal(more, true_markers(sparse.csr_array(counts), labels))


def test_one_label_has_no_markers(planted):
    with pytest.raises(NotApplicable, match="two labels"):
        true_markers(sparse.csr_array(planted[0]), ["a"] * 90)


def test_auc_ties_unlisted_genes_and_ignores_unjudged_ones():
    flags = pd.DataFrame({"some": [True, False, True, False], "none": False, "all": True}, list("abcd"))
    assert marker_auc(["x", "a", "b"], flags) == {"some": (1 + 1 + 0 + 0.5) / 4}


def test_a_type_is_recovered_by_its_first_fitting_gene():
    labels = ["a"] * 10 + ["b"] * 8 + ["tiny"] * 2 + [None] * 10
    on = np.zeros((30, 4), bool)
    on[:7, 0] = True  # 70% of the type is too few
    on[:12, 1] = True  # 20% of the others is too many
    on[:8, 2] = on[10, 2] = on[20:, 2] = True
    on[:10, 3] = True
    assert recovering_genes(sparse.csc_matrix(on), labels).to_dict() == {"a": 2, "b": -1}


def test_a_gene_of_two_small_types_picks_out_neither():
    labels = np.repeat(["a", "b", "rest"], [10, 10, 180])
    on = sparse.csc_matrix(np.c_[labels != "rest", labels == "b"])
    assert recovering_genes(on, labels).to_dict() == {"a": -1, "b": 1, "rest": -1}


def test_known_markers_of_blood_cells_are_true(real_data):
    adata = ad.read_h5ad(real_data / "counts/zheng_pbmc_facs.h5ad")
    found = true_markers(adata.X, adata.obs["cell_type"])
    found = found.set_axis(adata.var_names[found.index])
    assert found.loc[["CD79A", "GNLY", "S100A8"]].all(axis=None)
    assert not found.loc["EIF1"].any()
