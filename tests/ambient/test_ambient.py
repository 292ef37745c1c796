"""Estimating and removing ambient RNA."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import eqcell
from eqcell.analysis.intake import take_in
from eqcell.analysis.options import chosen_among
from eqcell.analysis.step import run_step
from eqcell.compute import using_threads
from eqcell.errors import NotApplicable
from eqcell.simulate.damage import drawn, soup_for
from eqcell.steps.load.samples import Sample

TYPES = np.repeat([0, 1, 2], [250, 150, 100])
STRAY = TYPES[:, None] != np.arange(60) // 20  # in the first 60 genes, which are the types' markers


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def own(rng):
    rates = np.append(np.where(STRAY, 0, 15), np.tile(rng.lognormal(0, 1, 440), (500, 1)), axis=1)
    return sparse.csr_array(rng.poisson(3 * rates * rng.gamma(5, 0.2, rates.shape)).astype(np.int32))


def cleaned(counts, **given):
    adata = eqcell.tl.ambient(ad.AnnData(sparse.csr_matrix(counts), **given), copy=True)
    return sparse.csr_array(adata.layers["decontaminated"]), adata


def test_soup_is_measured_cell_by_cell_and_its_markers_go(own, rng):
    soup = soup_for(own, shares := rng.uniform(0.03, 0.25, 500), own.sum(axis=0), rng)
    left, adata = cleaned(own + soup)
    assert left[:, :60].toarray()[STRAY].sum() < 0.1 * soup[:, :60].toarray()[STRAY].sum()
    assert left.minimum(own).sum() > 0.99 * own.sum()
    assert left.dtype == np.int32
    assert left.data.min() > 0
    assert (left > own + soup).nnz == (own + soup != adata.X).nnz == 0
    assert np.abs(adata.obs["ambient_share"] - shares).mean() < 0.02
    np.testing.assert_allclose(adata.varm["soup"].sum(), 1)


def test_cells_without_soup_and_cells_of_one_type_keep_their_counts(own):
    assert cleaned(own)[0].sum() > 0.999 * own.sum()
    left, adata = cleaned(own[:250])
    assert (left != own[:250]).nnz == 0
    assert adata.uns["ambient"]["ambient"]["source"].tolist() == ["not measurable"]


def test_a_lone_cell_keeps_a_marker_that_its_group_lacks(own, rng):
    own = own.tolil()
    own[0, 59] = 60
    own = own.tocsr()
    assert cleaned(own + soup_for(own, np.full(500, 0.1), own.sum(axis=0), rng))[0][0, 59] >= 55


def test_each_sample_has_its_own_share_and_a_dirty_one_is_named(own, rng):
    dirty = np.arange(500) % 2 == 1
    counts = own + soup_for(own, np.where(dirty, 0.25, 0.02), own.sum(axis=0), rng)
    found = cleaned(counts, obs={"sample": np.where(dirty, "dirty", "clean")})[1].uns["ambient"]
    assert found["ambient"]["ambient_share"].tolist() == pytest.approx([0.02, 0.25], rel=0.2)
    assert [alert.split(":")[0] for alert in found["alerts"]] == ["Sample 'dirty' holds much ambient RNA"]


def test_empty_droplets_show_a_soup_that_no_cell_made(own, rng):
    own = own @ sparse.diags_array(np.arange(500) != 499, dtype=np.int32)
    profile = own.sum(axis=0) + (np.arange(500) == 499) * own.sum() / 10  # as from burst red cells
    counts = sparse.vstack([own + drawn(profile, [200] * 500, rng), drawn(profile, [200] * 3000, rng)], format="csr")
    chosen = chosen_among({})
    study = take_in([Sample("a", ad.AnnData(sparse.csr_matrix(counts)), alone=True)], chosen, None)
    found = run_step(study, "ambient", chosen["ambient"])
    assert found.tables["ambient"]["source"].tolist() == ["empty droplets"]
    assert found.layers["decontaminated"][:, 499].sum() < 0.1 * study.genes.X[:, 499].sum()


def test_spike_ins_are_left_as_they_are(own, rng):
    counts = own + soup_for(own, np.full(500, 0.1), own.sum(axis=0), rng)
    left, _ = cleaned(counts, var=pd.DataFrame(index=["ERCC-00002", *map(str, range(499))]))
    assert (left[:, [0]] != counts[:, [0]]).nnz == 0
    assert left[250:, 1:20].sum() < 0.1 * counts[250:, 1:20].sum()


def test_plates_are_cleaned_only_on_request(own):
    plate = ad.AnnData(sparse.csr_matrix(own), uns={"library": {"droplets": False}})
    with pytest.raises(NotApplicable, match="come from wells"):
        eqcell.tl.ambient(plate)
    assert "decontaminated" in eqcell.tl.ambient(plate, ambient=True, copy=True).layers


def test_droplets_are_cleaned_beside_a_plate(own, rng):
    droplets = own + soup_for(own, np.full(500, 0.1), own.sum(axis=0), rng)
    obs = pd.DataFrame({"sample": np.repeat(["droplets", "plate"], 500), "well": np.repeat([None, "A1"], 500)})
    found = cleaned(sparse.vstack([droplets, own]), obs=obs.rename(index=str))[1].uns["ambient"]
    assert found["ambient"]["source"].tolist() == ["cells", "wells"]
    assert found["figures"]["ambient_share"] == pytest.approx(0.1, abs=0.03)


def test_the_order_of_cells_and_genes_and_the_threads_change_nothing(own, rng):
    counts = own + soup_for(own, np.full(500, 0.1), own.sum(axis=0), rng)
    cells, genes = rng.permutation(500), rng.permutation(500)
    with using_threads(3):
        other = cleaned(counts[cells][:, genes])[0]
    assert (cleaned(counts)[0][cells][:, genes] != other).nnz == 0


@given(arrays(np.int32, st.tuples(st.integers(60, 90), st.integers(1, 30)), elements=st.sampled_from([0, 1, 9, 900])))
def test_any_counts_lose_at_most_what_they_have(counts):
    counts[0, 0] = 1
    left, adata = cleaned(counts)
    assert ((left.toarray() >= 0) & (left.toarray() <= counts)).all()
    assert adata.obs["ambient_share"].between(0, 1).all()


def test_a_real_pancreas_loses_its_stray_insulin_and_little_else(real_data, rng):
    cells = ad.read_h5ad(real_data / "counts/more/baron_human_pancreas.h5ad")
    own, stray = sparse.csr_array(cells.X), np.ix_(cells.obs["cell_type"] != "beta", cells.var_names == "INS")
    soup = soup_for(own, rng.uniform(0.03, 0.25, cells.n_obs), own.sum(axis=0), rng)
    left, _ = cleaned(own + soup)
    assert (left - own)[stray].maximum(0).sum() <= 0.15 * soup[stray].sum()
    assert left.minimum(own).sum() >= 0.97 * own.sum()
    assert cleaned(own)[0].sum() >= 0.99 * own.sum()


def test_four_fifths_of_the_other_species_counts_go(real_data):
    cells = eqcell.tl.ambient(ad.read_h5ad(real_data / "studies/tenx_human_mouse_1k.h5ad"), copy=True)
    human, kinds = (cells.var["genome"] == "hg19").to_numpy(), cells.obs["cell_type"].to_numpy()
    before, after = (
        counts[kinds == "HEK293T"][:, ~human].sum() + counts[kinds == "NIH3T3"][:, human].sum()
        for counts in (cells.X, cells.layers["decontaminated"])
    )
    assert after <= before / 5
