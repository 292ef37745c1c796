import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import eqcell
from eqcell import tl
from eqcell.analysis import single
from eqcell.analysis.simulated import simulate_experiment, simulate_tcc
from eqcell.compute import using_threads
from eqcell.errors import InputError, NotApplicable
from eqcell.io.results import Results
from eqcell.numerics.fdr import false_discovery_rates, rates_within_families
from eqcell.simulate.design import Design
from eqcell.steps.compare.options import Options
from eqcell.steps.compare.run import run
from eqcell.study import Result, Study

USUAL = {"condition": "treatment", "pool_by": "kind"}
PLANTED = {("a", f"g{gene}") for gene in range(20)}


def compared(adata, **options):
    return tl.compare(adata, copy=True, **USUAL | options).uns["compare"]


def hits(table):
    return set(table.query("fdr <= 0.05")[["group", "gene"]].itertuples(index=False, name=None))


def test_planted_genes_are_found_in_their_type_alone(experiment, tmp_path):
    adata = experiment()
    single.run("compare", adata, Results(tmp_path), **USUAL)
    table, comparisons = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("differential_expression", "comparisons"))
    assert len(hits(table) & PLANTED) >= 19
    assert len(hits(table) - PLANTED) <= 1
    assert comparisons["down"].tolist()[1:] == comparisons["up"].tolist()[1:] == [0, 0, 0]
    assert table["log2_fold_change"][:20].median() == pytest.approx(-2, abs=0.15)
    assert pd.read_csv(tmp_path / "differential_abundance.csv")["fdr"].min() > 0.05
    sums = ad.read_h5ad(tmp_path / "compared_counts.h5ad")
    own = sums[(sums.obs["group"] == "b") & (sums.obs["sample"] == "s5")]
    assert (adata[(adata.obs["kind"] == "b") & (adata.obs["sample"] == "s5")].X.sum(axis=0) == own.X).all()


def test_donors_that_differ_are_noise_and_pairing_sees_through_them(experiment):
    adata = experiment(donors=[0, 1, 2, 3] * 2, donor_effect=1.5)
    assert len(hits(compared(adata)["differential_expression"])) < 5
    assert len(hits(compared(adata, covariates="donor")["differential_expression"]) & PLANTED) >= 18
    null = compared(experiment(["ctrl"] * 4 + ["sugar"] * 4, donor_effect=0.5))["differential_expression"]
    assert 0.02 < (null["p_value"] < 0.05).mean() < 0.09  # three standard errors of 300 genes
    assert len(hits(null)) <= 1


def test_each_condition_meets_the_control_and_one_without_replicates_has_effects_only(experiment):
    found = compared(experiment(["ctrl"] * 3 + ["drug"] * 3 + ["sugar"] * 2 + ["salt"]))
    table = found["differential_expression"]
    assert len(hits(table.query("condition == 'drug'")) & PLANTED) >= 18
    assert not hits(table.query("condition == 'sugar'"))
    assert (table["p_value"].isna() == (table["condition"] == "salt")).all()
    assert ["'salt'" in alert and "no p-values" in alert for alert in found["alerts"]] == [True]


def test_one_sample_a_side_gives_effects(experiment):
    found = compared(experiment(["ctrl", "drug"]))
    table = found["differential_expression"]
    assert len({*zip(table["group"][:20], table["gene"][:20], strict=True)} & PLANTED) >= 16
    for name in ("differential_expression", "differential_abundance"):
        assert found[name][["p_value", "fdr"]].isna().all(axis=None)
        assert np.isfinite(found[name]["log2_fold_change"]).all()


@pytest.mark.parametrize("kind", ["a", "c"])
def test_a_fall_of_one_type_is_not_a_rise_of_the_others(experiment, kind):
    adata = experiment(cells=(200, 50, 50, 30))
    lost = (adata.obs["kind"] == kind) & (adata.obs["treatment"] == "drug") & (np.arange(adata.n_obs) % 10 < 7)
    table = compared(adata[~lost])["differential_abundance"].set_index("group")
    assert table.index[table["fdr"] <= 0.05].tolist() == [kind]
    assert table["log2_fold_change"].to_numpy() == pytest.approx(np.log2(0.3) * (table.index == kind), abs=0.45)


def test_groups_with_too_few_cells_are_listed_as_untested(experiment, tmp_path):
    adata = experiment(cells=(60, 40, 30, 3))
    adata.obs.loc[(adata.obs["kind"] == "c") & (adata.obs["treatment"] == "drug"), "kind"] = "new"
    found = compared(adata)
    untested = found["comparisons"].set_index("group")["untested"]
    assert untested["new"] == "it needs 10 cells in 3 samples of ctrl, and has them in 0 of 4"
    assert set(found["differential_expression"]["group"]) == set(untested.index[untested == ""]) == {"a", "b"}
    assert found["differential_abundance"].query("fdr <= 0.05")["group"].tolist() == ["c", "new"]
    apart = tl.compare(adata, condition="treatment", pool_by="treatment", copy=True)
    assert apart.uns["compare"]["differential_expression"].empty
    apart.write_h5ad(tmp_path / "saved.h5ad")


@pytest.mark.parametrize("error", [0.75, 1, 1.3])
def test_what_the_soup_can_explain_is_not_called(experiment, error):
    adata, rng = experiment(), np.random.default_rng(0)
    counts, share = adata.X.toarray(), np.where(adata.obs["treatment"] == "drug", 0.2, 0.04)
    soup = counts.sum(axis=0) * np.where(np.arange(300) >= 290, 20, 1)
    soup = soup / soup.sum()
    adata.X = sparse.csr_matrix(counts + rng.poisson(np.outer(counts.sum(axis=1) * share / (1 - share), soup)))
    assert len(hits(compared(adata, ambient=False)["differential_expression"]) - PLANTED) >= 35

    study, soups = Study.of(adata), pd.DataFrame({f"s{sample}": soup for sample in range(8)}, adata.var_names)
    study.add("ambient", Result(obs={"ambient_share": share * error}, varm={"soup": soups}))
    table = run(study, Options(**USUAL)).tables["differential_expression"]
    assert len(hits(table) & PLANTED) >= 18
    assert len(hits(table) - PLANTED) <= 1
    assert table["ambient"].sum() >= 35


def test_a_gene_of_a_few_odd_cells_is_not_called(experiment):
    adata = experiment()
    odd = adata.obs.query("kind == 'b' and treatment == 'drug'").drop_duplicates("sample").index
    adata.X = adata.X.toarray()
    adata.X[adata.obs_names.isin(odd), 100] += 500
    row = compared(adata)["differential_expression"].query("group == 'b' and gene == 'g100'").iloc[0]
    assert row["log2_fold_change"] > 2
    assert row["p_value"] == pytest.approx(0.04, abs=0.02)  # four such cells give a z-score of two


def test_doublets_stay_out_and_groups_carry_their_names(experiment):
    study = Study.of(adata := experiment())
    doublet = (adata.obs["kind"] == "b") & (np.arange(adata.n_obs) % 2 == 0)
    study.add("quality", Result(obs={"doublet": doublet.to_numpy()}))
    study.add("annotate", Result(obs={"predicted_type": pd.Categorical(np.where(adata.obs["kind"] == "a", "T", ""))}))
    table = run(study, Options(**USUAL)).tables["comparisons"]
    assert table["predicted_type"].tolist() == ["T", "", "", ""]
    assert table["cells"][0] == (adata.obs["kind"] == "a").sum()
    assert table["cells"][1] == ((adata.obs["kind"] == "b") & ~doublet).sum()
    study.obs["cluster"] = study.obs["kind"]
    study.results["annotate"].tables["cell_types"] = pd.DataFrame(
        {"node": ["a", "c"], "predicted_type": ["lymph", "B"]}
    )
    table = run(study, Options(condition="treatment")).tables["comparisons"]
    assert table["predicted_type"].tolist() == ["lymph", "", "B", ""]


def test_the_order_of_cells_and_genes_and_the_threads_change_nothing(experiment):
    adata, rng = experiment(donors=[0, 1, 2, 3] * 2), np.random.default_rng(0)
    with using_threads(1):
        first = compared(adata, covariates="donor")
    second = compared(adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)], covariates="donor")
    for name in ("differential_expression", "differential_abundance", "comparisons"):
        pd.testing.assert_frame_equal(first[name], second[name], check_exact=True)


def test_isoform_switches_are_found_in_their_group_with_donors_as_replicates():
    design = Design(
        cells=1600, genes=150, shares=(1, 1), donors=8, subtype=0.5, subtype_switches=20, expression_spread=1
    )
    truth = simulate_experiment(design)
    adata = simulate_tcc(truth)
    treated, kind = adata.obs["donor"].astype(str) > "donor4", adata.obs["cell_type"].astype(str)
    adata.obs = adata.obs.assign(treatment=treated, kind=kind.str.removesuffix("_subtype"))
    table = compared(adata[(kind == "type2") | (treated == (kind == "type1_subtype"))])["differential_isoforms"]
    found = table.query("fdr <= 0.05 and group == 'type1'").merge(truth.switches, on="gene")
    assert len(found) >= 17
    assert len(hits(table)) - len(found) <= 2
    assert (found["transcripts_up"].str.split(",").str[0] == found["transcript_up"]).mean() > 0.85


def test_a_bad_design_is_refused_before_any_work_and_none_is_no_comparison(experiment, tmp_path):
    with pytest.raises(InputError, match="confounded"):
        eqcell.analyze(experiment(), tmp_path, covariates="donor", **USUAL)
    assert not list(tmp_path.rglob("*.csv"))
    with pytest.raises(NotApplicable, match="--condition"):
        tl.compare(experiment())


def test_a_family_without_evidence_gains_nothing_from_anothers():
    p_values, families = np.r_[[1e-9] * 50, 0.01, np.linspace(0.1, 1, 49), np.nan], np.repeat([0, 1, 2], [50, 50, 1])
    assert rates_within_families(np.r_[1e-9, p_values], np.r_[1, families])[51] == pytest.approx(0.01 * 51 / 2)
    assert false_discovery_rates(p_values)[50] == pytest.approx(0.01 * 100 / 51)
    assert rates_within_families(p_values, families)[[0, 50, 100]] == pytest.approx([2e-9, 0.5, np.nan], nan_ok=True)


def test_interferon_genes_lead_in_every_large_type(real_data):
    adata = ad.read_h5ad(real_data / "studies/kang_pbmc_donors.h5ad")
    table = compared(adata, condition="condition", covariates="donor", pool_by="cell_type")["differential_expression"]
    for kind in ("CD14 Mono", "CD16 Mono", "CD4 Naive T", "CD4 Memory T", "B"):
        leading = table[table["group"] == kind].head(25).query("fdr <= 0.05 and log2_fold_change > 1")["gene"]
        assert leading.str.match("ISG|IFI|MX[12]|OAS|RSAD2|LY6E").sum() >= 5
