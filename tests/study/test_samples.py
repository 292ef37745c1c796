"""Several matrices as one study."""

from tempfile import TemporaryFile
from unittest.mock import Mock

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from runs import assert_same_study

from eqcell import InputError, analyze, gene_counts, pl
from eqcell.analysis import tasks
from eqcell.analysis.analyze import command
from eqcell.analysis.intake import take_in
from eqcell.analysis.options import chosen_among
from eqcell.analysis.simulated import simulate_experiment, simulate_tcc
from eqcell.simulate.design import Design
from eqcell.steps.load.samples import Sample, samples_in


def loaded(given, **options):
    samples = [Sample(*item) for item in given.items()] if isinstance(given, dict) else samples_in(given)
    return take_in(samples, chosen_among({"keep_all": True} | options), None)


@pytest.fixture(scope="module")
def analysed(sheet_of_matrices, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysed")
    return analyze(sheet_of_matrices, folder), folder


def test_mixed_formats_and_repeated_barcodes_keep_every_count(sheet_of_matrices, four_samples):
    study = loaded([sheet_of_matrices]).adata
    assert study.obs.groupby("sample", observed=True)[["arm", "day"]].first().to_numpy().tolist() == [
        ["x", 1],
        ["x", 2],
        ["y", 1],
        ["y", 2],
    ]
    assert study.var["in_all_samples"].sum() == 290
    for name, part in four_samples.items():
        genes = part.var_names[10 * (name == "a") :]
        assert (study[f"{name}_" + part.obs_names, genes].X != part[:, genes].X).nnz == 0


def test_genes_that_one_sample_lacks_are_no_difference(four_samples):
    strong = four_samples["a"].var_names[np.argsort(-four_samples["a"].X.sum(axis=0).A1)[:40]]
    cut = {name: part[:, part.var_names.difference(strong)].copy() for name, part in four_samples.items()}
    study, expected = analyze(four_samples | {"a": cut["a"]}, None, keep_all=True), analyze(cut, None, keep_all=True)
    assert not study.var.loc[strong, "tested"].any()
    assert study[:, strong].layers["counts"].sum() > 0
    assert study.obs["cluster"].tolist() == expected.obs["cluster"].tolist()


def test_the_file_holds_what_python_returns_and_scanpy_takes_it_as_it_is(analysed, tmp_path):
    study = sc.read_h5ad(analysed[1] / "study.h5ad")
    assert_same_study(study, analysed[0])
    assert all(array.shape[1] for array in (*study.obsm.values(), *study.varm.values()))
    pl.gene(study, study.var["rank"].idxmin())
    expected = sc.pp.log1p(
        sc.pp.normalize_total(ad.AnnData(study.layers["counts"].astype(float)), target_sum=1e4, copy=True), copy=True
    )
    np.testing.assert_allclose(study.X.toarray(), expected.X.toarray(), rtol=1e-5)
    sc.pl.umap(study, color=["cluster", "sample", study.var_names[0]], show=False)
    sc.pl.dotplot(study, study.var_names[:3], "cluster", show=False)
    sc.tl.paga(study, "sample")  # igraph fails where no edge joins any two groups, as with these made-up clusters
    assert study.uns["paga"]["connectivities"].shape == (4, 4)
    assert pd.read_csv(analysed[1] / "cells.csv")["cell"].tolist() == study.obs_names.tolist()


def test_a_study_can_be_analysed_again(analysed, tmp_path):
    again = analyze(analysed[1] / "study.h5ad", tmp_path)
    assert set(again.obs) == set(analysed[0].obs)
    assert again.obs["cluster"].tolist() == analysed[0].obs["cluster"].tolist()


def test_several_matrices_and_a_folder_of_them_are_named_after_their_files(four_samples, tmp_path):
    for name, part in four_samples.items():
        part.write_h5ad(tmp_path / f"{name}.h5ad")
    for given in [tmp_path], sorted(tmp_path.iterdir()):
        assert loaded(given).obs["sample"].value_counts().to_dict() == dict.fromkeys(four_samples, 80)
    assert set(loaded([tmp_path / "b.h5ad"]).obs["sample"]) == {"b"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sample;Dose\nb;1,5\na;0\n", [0, 1.5]),
        ("cell,Dose\na_{0},3\nb_{0},4\n", [3, 4]),
        ("barcode,sample,Dose\n{0},b,6\n{0},a,5\n", [5, 6]),
    ],
)
def test_metadata_by_sample_or_by_cell(four_samples, tmp_path, text, expected):
    first = four_samples["a"].obs_names[0]
    (tmp_path / "table.csv").write_text(text.format(first))
    dose = loaded(four_samples, metadata=tmp_path / "table.csv").obs["Dose"]
    assert dose[[f"a_{first}", f"b_{first}"]].tolist() == expected
    assert dose.count() == (160 if "Sample" in text else 2)


def test_classes_of_one_index_are_joined_as_classes_and_others_as_genes():
    tcc = simulate_tcc(simulate_experiment(Design(cells=40, genes=40, depth=200)))
    parts = {
        name: tcc[rows][:, tcc[rows].X.sum(axis=0).A1 > 0].copy()
        for name, rows in (("x", slice(20)), ("y", slice(20, 40)))
    }
    for given, classes in (parts, True), (parts | {"y": gene_counts(parts["y"])}, False):
        study = loaded(given)
        assert study.has_classes == classes
        assert (study.genes[:, gene_counts(tcc).var_names].X != gene_counts(tcc).X).nnz == 0


def test_layers_and_columns_that_go_in_come_out(four_samples):
    parts = {name: part.copy() for name, part in four_samples.items()}
    for part in parts.values():
        part.layers["spliced"], part.obs["cluster"], part.obs["sample"] = part.X * 2, part.obs["cell_type"], "theirs"
    study = analyze(parts, None, labels="cluster")
    assert (study.layers["spliced"] != study.layers["counts"] * 2).nnz == 0
    assert study.obs["cluster_input"].tolist() == study.obs["cell_type"].tolist()
    assert set(study.obs["sample_input"]) == {"theirs"}
    assert study.uns["evaluate"]["params"]["labels"] == "cluster_input"
    assert all(
        list(part.obs) == [*four_samples["a"].obs, "cluster", "sample"] and not part.uns for part in parts.values()
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,matrix\na,a.h5ad\nb,gone.h5\n", "line 3: gone.h5 does not exist"),
        ("sample,matrix\na,a.h5ad\na,b.h5ad\n", "have the same name"),
        ("sample,matrix\na,a.h5ad\nb,./a.h5ad\n", "have the same matrix"),
        ("sample,matrix\n,a.h5ad\n", "line 2: sample is empty"),
        ("sample,fastq_1\na,a.fq.gz\n", "lists reads"),
        ("sample,matrix\n", "lists no samples"),
        ("sample,matrix\na,a.h5ad\nb,b.h5ad\n", "Sample 'b' shares 0 genes"),
    ],
)
def test_a_wrong_sheet_is_refused(four_samples, tmp_path, text, message):
    other = four_samples["b"].copy()
    other.var = pd.DataFrame(index="mouse" + other.var_names)
    four_samples["a"].write_h5ad(tmp_path / "a.h5ad")
    other.write_h5ad(tmp_path / "b.h5ad")
    (tmp_path / "sheet.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        analyze(tmp_path / "sheet.csv", tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))


def test_the_pipeline_refuses_a_matrix_given_twice_by_its_name(tmp_path):
    (path := tmp_path / "a.h5ad").touch()
    with pytest.raises(InputError, match="have the same name"):
        tasks.load([path, path], [str(path)] * 2, chosen_among({}), tmp_path, outlined=False)


def test_all_faults_of_the_options_are_refused_before_any_file_is_read(tmp_path):
    with pytest.raises(InputError, match=r"no option 'ks'.*each choose the cells.*Give --k.*--ranking must be one"):
        analyze("absent.h5ad", tmp_path, ks=3, keep_all=True, min_counts=3, method="spectral", ranking="best")


def test_a_design_that_the_sheet_rules_out_is_refused_before_any_matrix_is_read(tmp_path):
    rows = [f"{name},{name}.h5ad,{arm},{arm}" for name, arm in zip("abcd", "xxyy", strict=True)]
    (tmp_path / "sheet.csv").write_text("\n".join(["sample,matrix,arm,lab", *rows]))
    for name in "abcd":
        (tmp_path / f"{name}.h5ad").touch()
    with pytest.raises(InputError, match="'lab'"):
        analyze(tmp_path / "sheet.csv", None, condition="arm", control="x", covariates="lab")


@pytest.mark.parametrize("names", ["a", "ab"])
def test_what_a_folder_holds_besides_is_an_alert_and_layers_are_kept(tmp_path, caplog, names):
    counts = np.random.default_rng(0).poisson(3, (20, 30))
    var, layers = pd.DataFrame(index=[*(f"g{i}" for i in range(29)), "HTO1"]), {"spliced": counts // 2}
    for name in names:
        ad.AnnData(counts, var=var, layers=layers).write_h5ad(tmp_path / f"{name}.h5ad")
    (tmp_path / "failed/outs").mkdir(parents=True)
    with caplog.at_level("INFO", "eqcell"):
        study = loaded([tmp_path], doublets=False)
    alerts = " ".join(study.results["load"].alerts)
    assert (alerts.count("no sample is taken from 'failed'"), alerts.count("HTO1")) == (1, len(names))
    assert "HTO1" not in caplog.text  # it is printed with the step's other alerts
    assert study.for_scanpy().layers["spliced"].sum() == len(names) * layers["spliced"][:, :-1].sum()


@pytest.mark.parametrize("text", ["row,Sample,dose\n1,10,30\n2,2,20\n10,1,10\n", "id,dose\n01,10\n02,20\n10,30\n"])
def test_numbered_samples_get_their_own_metadata_also_without_their_zeros(four_samples, tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    for names in ["01", "02", "10"], ["1", "2", "10"]:
        cells = loaded(dict(zip(names, four_samples.values(), strict=False)), metadata=tmp_path / "table.csv").obs
        assert cells.groupby("sample", observed=True)["dose"].first()[names].tolist() == [10, 20, 30]


def test_metadata_replaces_no_sample_and_a_sheet_no_column(four_samples, tmp_path):
    (tmp_path / "table.csv").write_text(f"cell,sample\na_{four_samples['a'].obs_names[0]},other\n")
    samples = [Sample(name, four_samples[name], {"cell_type": "sorted"}) for name in "ab"]
    cells = take_in(samples, chosen_among({"keep_all": True, "metadata": tmp_path / "table.csv"}), None).obs
    assert cells["sample"].value_counts().to_dict() == {"a": 80, "b": 80}
    assert cells["sample_input"].dropna().tolist() == ["other"]
    assert (cells["cell_type"].nunique(), cells["cell_type_input"].nunique()) == (1, 3)


def test_a_sample_without_cells_costs_the_others_nothing(four_samples):
    parts = {name: part.copy() for name, part in four_samples.items() if name in "ab"}
    for number, part in enumerate(parts.values()):
        part.layers["spliced"], part.var["n_cells"] = part.X * 2, number
    failed = four_samples["c"][:, :100].copy()
    failed.X = failed.X.sign()
    study = loaded({"failed": failed} | parts, keep_all=False, min_counts=200)
    assert list(study.obs["sample"].cat.categories) == ["a", "b"]
    assert list(study.adata.var) == ["symbol"]  # a number that differs between samples is of neither
    assert "spliced" in study.adata.layers


def test_a_matrix_that_cannot_be_read_is_named_by_its_sample(four_samples, tmp_path):
    (tmp_path / "matrix.h5").write_text("cut off")
    with pytest.raises(InputError, match=r"Sample 'b': matrix\.h5"):
        loaded({"a": four_samples["a"], "b": tmp_path / "matrix.h5"})


def test_matrices_kept_on_disk_give_the_same_study(analysed, sheet_of_matrices, tmp_path, monkeypatch):
    monkeypatch.setattr("eqcell.io.spill.LARGE", 1)
    monkeypatch.setattr("eqcell.io.spill.TemporaryFile", files := Mock(wraps=TemporaryFile))
    command([sheet_of_matrices], tmp_path)
    assert files.call_count == 6  # two arrays each of the counts, `decontaminated` and `on`
    assert_same_study(ad.read_h5ad(tmp_path / "study.h5ad"), analysed[0])
