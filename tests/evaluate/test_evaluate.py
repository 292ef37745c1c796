import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import eqcell
from eqcell.analysis import single
from eqcell.analysis.simulated import simulate_experiment, simulate_tcc
from eqcell.errors import InputError, NotApplicable
from eqcell.io.earlier import earlier_cells
from eqcell.io.results import Results
from eqcell.io.tcc import gene_counts
from eqcell.simulate.design import Design
from eqcell.steps.evaluate import depth
from eqcell.steps.evaluate import experiments as papers
from eqcell.steps.evaluate.request import known_types

LABELS = {"labels": "cell_type"}


@pytest.fixture(scope="module")
def tcc():
    """Two types, of which the first has a subtype that only classes show."""
    design = Design(cells=150, genes=200, shares=(2, 1), subtype=0.5, subtype_switches=40, switch=0.95, depth=4000)
    return simulate_tcc(simulate_experiment(design))


@pytest.fixture(scope="module")
def analysed(tcc, tmp_path_factory):
    results = Results(tmp_path_factory.mktemp("analysed"))
    single.run("markers", tcc, results)
    single.run("cluster", tcc, results)
    return results.folder


def evaluated(adata, **options):
    return eqcell.tl.evaluate(adata, copy=True, **options).uns["evaluate"]


def test_command_judges_earlier_results(tcc, analysed, command, tmp_path):
    tcc[::-1].copy().write_h5ad(tmp_path / "tcc.h5ad")
    said = command("evaluate", tmp_path / "tcc.h5ad", "--labels", "cell_type", "--earlier", analysed, "-o", tmp_path)
    results = Results(tmp_path)
    figures = results.records()["evaluate"].figures
    assert figures["ari"] > 0.95
    assert figures["error_rate"] < 0.02
    assert figures["auc_gap"] > 0.9
    assert figures["thinned"] == "reads"
    assert figures["depth"] in said
    assert results.table("confusion.csv").groupby("label")["cells"].sum().to_dict() == dict(
        tcc.obs["cell_type"].value_counts()
    )
    recovered = results.table("recovered_types.csv").set_index("type")
    assert recovered["recovered"].to_dict() == {"type1": False, "type1_subtype": False, "type2": True}
    first = Results(analysed).table("markers.csv").iloc[int(recovered.loc["type2", "rank"]) - 1]
    assert first["gene"] == recovered.loc["type2", "gene"]


def test_python_gives_the_figures_of_the_stage(tcc, analysed, tmp_path):
    single.run("evaluate", tcc, Results(tmp_path), earlier=analysed, **LABELS)
    adata = eqcell.tl.cluster(tcc, copy=True)
    eqcell.tl.evaluate(adata, markers=eqcell.tl.markers(gene_counts(tcc), copy=True), **LABELS)
    assert adata.uns["evaluate"]["figures"] == Results(tmp_path).records()["evaluate"].figures
    adata.write_h5ad(tmp_path / "saved.h5ad")


def test_classes_show_the_subtype_that_genes_hide(tcc):
    found = evaluated(tcc, experiments=["two-class", "abundances"], **LABELS)
    aris = found["representations"].set_index("representation")["label_ari"]
    assert min(aris["classes"], aris["transcripts"]) > 0.9 > 0.7 > aris["genes"]
    assert found["figures"]["pair"] == "type1 and type1_subtype"
    errors = found["two_class"].query("distance == 'js'").groupby(["share", "representation"])["error_rate"].mean()
    assert max(errors[1, "classes"], errors[1, "transcripts"]) < 0.05 < 0.3 < errors[1, "genes"]
    assert errors[0.01, "classes"] > errors[1, "classes"] == found["figures"]["two_class_error"]


def test_thinning_follows_reads_not_umis(tcc):
    once, often = tcc.copy(), tcc.copy()
    once.obsm["reads_per_umi"] = sparse.csr_matrix(np.outer(tcc.X.sum(axis=1), np.eye(200)[0]))
    often.obsm["reads_per_umi"] = sparse.csr_matrix(np.outer(tcc.X.sum(axis=1), np.eye(200)[199]))
    once, often = evaluated(once), evaluated(often)
    assert (once["figures"]["saturation"], often["figures"]["saturation"]) == pytest.approx((0, 0.995))
    assert once["figures"]["holds_to"] > often["figures"]["holds_to"] == 0.01
    np.testing.assert_allclose(often["thinning"]["counts"] / often["thinning"]["counts"][0], [1, 1, 1, 0.866], 0.02)


def test_sample_does_not_depend_on_order_or_threads(tcc, monkeypatch):
    monkeypatch.setattr(papers, "RECLUSTERED", 100)
    with eqcell.compute.using_threads(1):
        found = evaluated(tcc, **LABELS)
    with eqcell.compute.using_threads(3):
        shuffled = evaluated(tcc[np.random.default_rng(0).permutation(tcc.n_obs)].copy(), **LABELS)
    assert "100 sampled cells" in found["figures"]["depth"]
    for name in "thinning", "representations":
        pd.testing.assert_frame_equal(found[name], shuffled[name], check_exact=True)


def test_modules_of_doublets_are_marked(tcc):
    genes = gene_counts(tcc)
    genes.var["rank"], genes.layers["on"] = np.arange(genes.n_vars) + 1, genes.X > 0
    genes.obsm["modules"] = sparse.csc_matrix(np.arange(genes.n_obs)[:, None] < [100, 10])
    genes.obs["doublet"] = np.arange(genes.n_obs) < 8
    found = evaluated(genes)
    assert found["module_doublets"].to_numpy().tolist() == [[1, 0.08, False], [2, 0.8, True]]
    assert "mostly doublets: 2." in found["alerts"][0]


def test_missing_results_are_told_and_the_rest_runs(tcc, tmp_path):
    single.run("evaluate", tcc, Results(tmp_path), earlier=tmp_path / "nothing", experiments=["grid"], **LABELS)
    record = Results(tmp_path).records()["evaluate"]
    assert record.files == ["thinning.csv", "representations.csv"]
    assert len(record.alerts) == 3


def test_results_of_another_matrix_are_refused(tcc, analysed, tmp_path):
    with pytest.raises(InputError, match=r"cells\.csv is not of this matrix"):
        single.run("evaluate", tcc[1:].copy(), Results(tmp_path), earlier=analysed)
    with pytest.raises(InputError, match="markers are not of this matrix"):
        single.run("evaluate", gene_counts(tcc)[:, 1:].copy(), Results(tmp_path), earlier=analysed)


def test_numbers_as_labels_are_named_as_the_user_writes_them():
    labels, pair = known_types(pd.DataFrame({"kind": [1, 2, np.nan]}), "kind", "2,1")
    assert (labels.tolist(), pair) == (["1", "2", ""], ("2", "1"))


def test_types_may_hold_commas(tcc):
    adata = gene_counts(tcc)
    adata.obs["kind"] = np.where(adata.obs["cell_type"] == "type2", "B, naive", "T, naive")
    found = evaluated(adata, labels="kind", experiments="two-class", types="T, naive,B, naive")["figures"]
    assert (found["pair"], found["two_class_error"]) == ("T, naive and B, naive", 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "kind"}, "--labels names the column"),
        ({"experiments": ["grids"]}, "--experiments must be one of"),
        ({"experiments": ["grid"]}, "Give --labels"),
        ({"experiments": ["abundances"]}, "needs classes"),
        ({"types": "type1,type2", **LABELS}, "--types is for"),
        ({"experiments": ["grid"], "types": "type1,type9", **LABELS}, "Choose from 'type1'"),
    ],
)
def test_bad_options_are_refused(tcc, options, message):
    with pytest.raises(InputError, match=message):
        evaluated(gene_counts(tcc), **options)


@pytest.mark.parametrize(
    "counts",
    [np.eye(2), np.ones((12, 1)), np.ones((12, 5)), np.eye(12) * 2e9, np.tril(np.ones((12, 4)), -1)],
    ids=["two cells", "one gene", "identical", "huge", "empty cell"],
)
def test_odd_matrices_give_finite_figures(counts):
    adata = ad.AnnData(sparse.csr_matrix(counts))
    adata.obs["cell_type"], adata.obs["cluster"] = np.arange(adata.n_obs) % 2, 1
    adata.var["rank"], adata.layers["on"], adata.obsm["modules"] = 1, adata.X > 0, adata.X[:, :0]
    found = evaluated(adata, experiments=["two-class", "grid"], **LABELS)
    assert ("feature_grid" in found) == (adata.n_obs > 2)
    for name in {"thinning", "agreement", "marker_auc", "two_class"} & set(found):
        assert np.isfinite(found[name].select_dtypes("number")).all(axis=None)


def test_no_counts_leave_nothing_to_evaluate():
    with pytest.raises(NotApplicable, match="two cells"):
        evaluated(ad.AnnData(np.zeros((5, 3))))


def test_an_edited_table_of_cells_is_read_rightly_or_refused(tmp_path):
    (tmp_path / "cells.csv").write_text("cell,cluster\nb,T cells\n,\na,2\n")
    assert earlier_cells(tmp_path, pd.Index(["a", "b"]))["cluster"].tolist() == ["2", "T cells"]
    (tmp_path / "cells.csv").write_text("cell, cluster\na, 1\nb, 2\n")
    with pytest.raises(eqcell.InputError, match="needs the columns cell and cluster"):
        earlier_cells(tmp_path, pd.Index(["a", "b"]))


def test_a_small_cluster_that_thinning_loses_does_not_hold():
    before = np.repeat([0, 1, 2], [500, 480, 20])
    compared = depth._compared(before, np.minimum(before, 1))
    assert compared["ari"] > 0.95
    assert not depth._holds(pd.DataFrame([compared])).any()


@pytest.mark.parametrize("options", [{"k": 2}, {"method": "spectral", "k": 5}])
def test_thinning_repeats_the_clustering_that_was_asked_for(tcc, options):
    found = evaluated(eqcell.tl.cluster(tcc, copy=True, **options))
    assert (found["thinning"]["clusters"] == options["k"]).all()
    assert "differ from the study's" not in found["figures"]["depth"]
