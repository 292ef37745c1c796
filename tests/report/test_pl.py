"""The notebook's plots: each draws the right numbers, and renders whatever its names hold."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from eqcell import InputError, pl, tl
from eqcell.analysis.simulated import simulate_genes
from eqcell.pl._genes import fitted_histogram
from eqcell.report import colours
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


def cells_in(ax, colour):
    return [to_hex(shade) for shade in ax.collections[0].get_facecolors()].count(colour)


def test_the_map_by_group_module_number_and_gene(adata):
    ax = pl.cells(adata, trajectory=True)
    assert cells_in(ax, colours.GROUPS[1]) == (adata.obs["cluster"] == "2").sum()
    assert len(ax.lines) == adata.obs["subcluster"].nunique() - 1
    assert len(pl.cells(adata, "cell_type", basis="diffmap").get_legend().texts) == 3
    assert cells_in(pl.cells(adata, "module 2"), colours.ON) == adata.obsm["modules"][:, 1].sum()
    assert pl.cells(adata, "counts").collections[0].get_array().sum() == adata.obs["counts"].sum()
    assert pl.cells(adata, adata.var["symbol"].iloc[1]).collections[0].get_array().count() == adata.X[:, 1].nnz


def test_a_gene(adata):
    best = adata.var["rank"].idxmin()
    on_map, histogram = pl.gene(adata, best).axes
    assert cells_in(on_map, colours.ON) == adata.var.loc[best, "on_cells"]
    assert sum(bar.get_height() for bar in histogram.patches) == adata[:, best].X.nnz


def test_the_components_fit_poisson_counts_in_two_batches():
    genes = simulate_genes(Design(cells=1500, genes=200, dispersion=0, effect_share=0, batches=2, batch_effect=0.8))
    tl.markers(genes, batch="batch")
    for place in np.argsort(genes.var["rank"].to_numpy())[:5]:
        _, seen, expected = fitted_histogram(genes, place)
        assert np.abs(seen.sum(axis=0) - expected.sum(axis=0)).sum() < 0.2 * seen.sum()
    assert len(pl.gene(genes, genes.var["rank"].idxmin()).axes) == 1
    with pytest.raises(InputError, match=r"Run eqcell\.tl\.cluster"):
        pl.cells(genes)
    tl.cluster(genes)
    assert len(pl.cells(genes, trajectory=True).lines) == genes.obs["subcluster"].nunique() - 1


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
