"""The notebook's plots: each draws the right numbers, and renders whatever its names hold."""

import io

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from eqcell import InputError, pl, tl
from eqcell.analysis.simulated import simulate_genes
from eqcell.pl._genes import fitted_histogram
from eqcell.report import colours
from eqcell.report.groups import is_split
from eqcell.simulate.design import Design


@pytest.fixture(autouse=True)
def rendered():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), dpi=30)
    plt.close("all")


@pytest.fixture(scope="module")
def adata(run):
    return pl.load(run.folder)


def cells_in(ax, colour, layer=0):
    return [to_hex(shade) for shade in ax.collections[layer].get_facecolors()].count(colour)


def test_the_map_by_group_module_number_and_gene(adata):
    ax = pl.cells(adata, trajectory=True)
    assert cells_in(ax, colours.GROUPS[1]) == (adata.obs["cluster"] == "2").sum()
    assert len(ax.lines) == (adata.uns["cluster"]["subclusters"]["parent"].str.len() > 0).sum()
    assert len(pl.cells(adata, "cell_type", basis="diffmap").get_legend().texts) == 3
    assert cells_in(pl.cells(adata, "module 2"), colours.ON) == adata.obsm["modules"][:, 1].sum()
    assert pl.cells(adata, "counts").collections[0].get_array().sum() == adata.obs["counts"].sum()
    assert pl.cells(adata, adata.var["symbol"].iloc[1]).collections[0].get_array().count() == adata.X[:, 1].nnz


def test_a_gene(adata):
    best = adata.var["rank"].idxmin()
    on_map, histogram = pl.gene(adata, best).axes
    assert cells_in(on_map, colours.ON) == adata.var.loc[best, "on_cells"]
    assert sum(bar.get_height() for bar in histogram.patches) == adata[:, best].X.nnz


@pytest.mark.parametrize("symbol", ["PDCD1", "FOXP3", "NEVER"])
def test_a_gene_without_on_and_off_cells_is_drawn_by_its_counts(blood, symbol):
    adata, counts = pl.load(blood.folder), blood.counts[:, blood.counts.var["symbol"] == symbol].X
    assert not is_split(adata.var)[adata.var["symbol"] == symbol].item()
    on_map, histogram, _ = pl.gene(adata, symbol).axes
    assert on_map.collections[0].get_array().count() == counts.nnz
    for ax in histogram, *pl.gene(blood.counts, symbol).axes:  # the second before any tool has run
        assert sum(bar.get_height() for bar in ax.patches) == counts.nnz


def test_the_components_fit_poisson_counts_in_two_batches():
    genes = simulate_genes(Design(cells=1500, genes=200, dispersion=0, effect_share=0, batches=2, batch_effect=0.8))
    tl.markers(genes, batch="batch")
    for place in np.argsort(genes.var["rank"].to_numpy())[:5]:
        _, seen, expected = fitted_histogram(genes, place)
        assert np.abs(seen.sum(axis=0) - expected.sum(axis=0)).sum() < 0.2 * seen.sum()
    assert len(pl.gene(genes, genes.var["rank"].idxmin()).axes) == 1
    with pytest.raises(InputError, match=r"Run eqcell\.tl\.cluster"):
        pl.cells(genes)
    tl.cluster(few := genes[:200].copy(), method="spectral", k=4)
    assert len(pl.cells(few, trajectory=True).lines) == 3


def test_a_switch(adata):
    switch = adata.uns["isoforms"]["table"].iloc[0]
    on_map, *shares = pl.isoform(adata, switch["symbol"]).axes
    assert [cells_in(on_map, side) for side in colours.SIDES] == [switch["cells_a"], switch["cells_b"]]
    assert [sum(bar.get_width() for bar in ax.patches) for ax in shares] == pytest.approx([2, 2], abs=1e-4)


def test_markers_and_composition(adata):
    ax = pl.markers(adata, "cell_type")
    assert (len(ax.get_yticks()), len(ax.get_xticks())) == (3, 12)
    shares = pd.crosstab(adata.obs["cluster"], adata.obs["plate"], normalize="columns").to_numpy().ravel()
    assert [bar.get_width() for bar in pl.composition(adata, "plate").patches] == pytest.approx(shares)


def test_quality_and_evaluation(run):
    titles = [ax.get_title("left") for ax in pl.quality(run.folder).axes]
    assert {"Counts in a cell", "Why cells were dropped", "Plate 2"} <= set(titles)
    curves, confusion = pl.evaluation(run.folder).axes
    assert curves.lines[0].get_ydata() == pytest.approx(run.results.table("thinning.csv")["ari"], abs=1e-3)
    assert sum(int(text.get_text()) for text in confusion.texts) == 157


@pytest.mark.parametrize("plot", [pl.cells, pl.gene, pl.isoform, pl.markers, pl.composition])
def test_unknown_names_are_refused(adata, plot):
    with pytest.raises(InputError, match="'absent'"):
        plot(adata, "absent")


def test_a_study_is_drawn_from_its_counts_and_split_in_the_same_colours(blood):
    adata = pl.load(blood.folder)
    assert "counts" in adata.layers
    dots = pl.cells(adata, "CD20").collections[0]
    counts, sizes = adata[:, "ENSG10"].layers["counts"].toarray().ravel(), adata.obs["size_factor"]
    assert dots.get_array().sum() == pytest.approx((counts / sizes).sum())
    assert dots.colorbar.extend == "both"
    assert not pl.cells(adata, "donor").texts
    parts = pl.split(adata, "condition").axes
    wanted = (adata.obs["cluster"] == "2").groupby(adata.obs["condition"], observed=True).sum()
    assert {ax.get_title(): cells_in(ax, colours.GROUPS[1], 1) for ax in parts} == wanted.to_dict()


def test_the_comparison(blood):
    genes = blood.results.table("differential_expression.csv", ("group",)).query("group == '1'")
    ax = pl.volcano(blood.folder, "1")
    assert cells_in(ax, colours.UP) == ((genes["fdr"] <= 0.05) & (genes["log2_fold_change"] > 0)).sum() > 0
    ax = pl.samples(blood.folder, "IP-10", "1")
    assert len(ax.lines) == 4
    assert all(line.get_ydata()[1] > 3 * line.get_ydata()[0] for line in ax.lines)
    assert [dots.get_offsets()[:, 0].sum() for dots in pl.shares(blood.folder).collections] == pytest.approx(
        [4, 4], 1e-3
    )
    assert "Marker genes by cluster" in [ax.get_title("left") for ax in pl.clusters(blood.folder).axes]
    assert any("B cell" in text.get_text() for text in pl.types(blood.folder).axes[0].texts)
    with pytest.raises(InputError, match="'absent' is not one group"):
        pl.volcano(blood.folder, "absent")


def test_what_is_loaded_can_be_written_with_or_without_a_study(run, copied, tmp_path):
    for folder in run.folder, copied("study"):
        pl.load(folder).write_h5ad(tmp_path / "again.h5ad")
        again = ad.read_h5ad(tmp_path / "again.h5ad")
        assert {"X_umap", "isoforms"} <= set(again.obsm)
        assert ("counts" in again.layers) == (folder == run.folder)


def test_a_column_of_the_users_does_not_pass_for_the_clusters():
    genes = simulate_genes(Design(cells=90, genes=80, markers=6))
    genes.obs["cluster"] = "mine"
    tl.cluster(genes)
    assert pl.cells(genes).get_legend().texts[0].get_text() == "1"
    assert set(genes.obs["cluster"]) == {"mine"}
