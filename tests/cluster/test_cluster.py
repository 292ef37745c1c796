"""`eqcell cluster` and `eqcell.tl.cluster`, as users call them."""

from types import SimpleNamespace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import eqcell
from eqcell.analysis import single
from eqcell.analysis.simulated import simulate_genes
from eqcell.compute import using_threads
from eqcell.errors import NotApplicable
from eqcell.io.distances import read_distances
from eqcell.io.results import Results
from eqcell.simulate.design import Design
from eqcell.steps.cluster.options import Options
from eqcell.steps.cluster.run import run
from eqcell.study import Study

METHODS = [{}, {"method": "spectral", "k": 2}, {"method": "affinity"}]


def tables(adata, options):
    return SimpleNamespace(**run(Study.of(adata), options).tables)


@pytest.fixture(scope="module")
def cells():
    return simulate_genes(Design(cells=150, genes=300, markers=30, depth_spread=0.1, batches=2, batch_effect=0.05))


def test_command_writes_the_map_in_the_matrix_order(cells, command, tmp_path):
    cells.write_h5ad(tmp_path / "counts.h5ad")
    command("cluster", tmp_path / "counts.h5ad", "--root", "cell_type=type2", "-o", tmp_path)
    table = pd.read_csv(tmp_path / "cells.csv", index_col="cell")
    assert table.index.tolist() == cells.obs_names.tolist()
    assert adjusted_rand_score(cells.obs["cell_type"], table["cluster"]) == 1
    assert (table["subcluster"].str[0] == table["cluster"].astype(str)).all()
    assert cells.obs.loc[table["pseudotime"].idxmin(), "cell_type"] == "type2"
    assert (pd.read_csv(tmp_path / "clusters.csv")["stability"] > 0.9).all()


def test_command_takes_distances(cells, command, tmp_path):
    np.savez(tmp_path / "d.npz", d=eqcell.jensen_shannon(cells.X), cell=cells.obs_names.to_numpy(str))
    command("cluster", tmp_path / "d.npz", "-o", tmp_path)
    table = pd.read_csv(tmp_path / "cells.csv", index_col="cell")
    assert adjusted_rand_score(cells.obs["cell_type"], table.loc[cells.obs_names, "cluster"]) == 1


def test_the_stage_skips_a_single_cell(cells, command, tmp_path):
    cells[:1].copy().write_h5ad(tmp_path / "one.h5ad")
    with pytest.raises(NotApplicable, match="two cells"):
        single.run("cluster", ad.read_h5ad(tmp_path / "one.h5ad"), Results(tmp_path))


@pytest.mark.parametrize(
    "options", [{"k": 4}, {"method": "spectral", "k": 4}, {"method": "affinity", "distance": "l1"}]
)
def test_methods_on_anndata(cells, options, tmp_path):
    found = eqcell.tl.cluster(cells, copy=True, **options)
    assert "cluster" not in cells.obs
    assert adjusted_rand_score(cells.obs["cell_type"], found.obs["cluster"]) == 1
    found.write_h5ad(tmp_path / "found.h5ad")
    assert ad.read_h5ad(tmp_path / "found.h5ad").obsm["X_umap"].shape == (150, 2)


@pytest.mark.parametrize("k", [1, 2, 9])
def test_the_default_gives_k_clusters_on_request(cells, k):
    assert len(tables(cells, Options(k=k)).clusters) == k


@pytest.mark.parametrize("options", [*METHODS, {"batch": "batch", "doublets": True, "trajectory": True}])
def test_order_and_threads_change_nothing_even_with_repeated_cells(cells, options):
    repeated = ad.concat([cells, cells[:5]], index_unique="-")
    order = np.random.default_rng(0).permutation(155)
    with using_threads(1):
        shuffled = tables(repeated[order].copy(), Options(**options))
    with using_threads(3):
        found = tables(repeated, Options(**options))
    pd.testing.assert_frame_equal(found.cells.iloc[order].reset_index(drop=True), shuffled.cells, check_exact=True)
    pd.testing.assert_frame_equal(found.subclusters, shuffled.subclusters, check_exact=True)


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize(
    ("counts", "clusters"),
    [
        ([[1, 2], [3, 1]], 1),
        (np.arange(1, 61)[:, None], 1),
        (np.tile([5, 2, 9], (60, 1)), 1),
        (np.repeat([[2 * 10**9, 10**9, 0, 0], [1, 2 * 10**9, 10**9, 0]], 30, axis=0), 2),
    ],
    ids=["two cells", "one gene", "identical", "two huge profiles"],
)
def test_degenerate_matrices(counts, clusters, options):
    found = tables(ad.AnnData(sparse.csr_matrix(np.array(counts, np.int32))), Options(doublets=True, **options))
    assert np.isfinite(found.cells.select_dtypes("number")).all(axis=None)
    assert len(found.clusters) == (2 if "k" in options and len(counts) == 2 else clusters)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"method": "spectral"}, "Give --k"),
        ({"k": 151}, "from 1 to 150"),
        ({"preference": -1}, "is for --method affinity"),
        ({"method": "affinity", "batch": "batch"}, "cannot remove batches"),
        ({"batch": "plate"}, "'plate'"),
        ({"root": "nobody"}, "is no cell"),
        ({"root": "99z"}, "no cluster"),
        ({"root": "cell_type=none"}, "no cell has"),
        ({"distances": np.ones((150, 150))}, "zeros on the diagonal"),
        ({"distances": np.zeros((3, 3))}, "shape"),
    ],
)
def test_refusals(cells, options, said):
    with pytest.raises(eqcell.InputError, match=said):
        eqcell.tl.cluster(cells, **options)


def test_dense_methods_refuse_many_cells_and_name_the_default():
    with pytest.raises(eqcell.InputError, match=r"at most 10,000.*default, graph"):
        eqcell.tl.cluster(ad.AnnData(sparse.eye(10_001, dtype=np.int32, format="csr")), method="affinity")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",a,b\na,0,2\nb,2,0\n", ["a", "b"]),
        (",0,1\n0,0,2\n1,2,0\n", ["0", "1"]),
        ('"007"\t"NA"\r\n"007"\t0\t2\r\n"NA"\t2\t0\r\n', ["007", "NA"]),
        ("Distances, by hand;;\n;;\n;a;b\na;0;2,0\nb;2,0;0\n", ["a", "b"]),
        ("0.0e+00 2.0e+00\n2.0e+00 0.0e+00\n", ["0", "1"]),
    ],
)
def test_tables_of_distances(text, names, tmp_path):
    (tmp_path / "d.txt").write_text(text)
    found = read_distances(tmp_path / "d.txt")
    assert found.obs_names.tolist() == names
    assert found.obsp["distances"].tolist() == [[0, 2], [2, 0]]


@pytest.mark.parametrize(
    "text", ["", ",a,b\nb,0,2\na,2,0\n", ",a,b\na,0,x\nb,2,0\n", ",a,b\na,0,2\n", "\ta\tb\na\t0\t1,200\nb\t1,200\t0\n"]
)
def test_bad_tables_of_distances(text, tmp_path):
    (tmp_path / "d.csv").write_text(text)
    with pytest.raises(eqcell.InputError, match=r"d\.csv"):
        read_distances(tmp_path / "d.csv")


@pytest.mark.parametrize("options", [{"doublets": True}, {"method": "spectral", "k": 4}])
def test_empty_cells_and_genes_change_nothing_and_get_cluster_0(cells, options):
    padded = ad.AnnData(sparse.csr_matrix(np.pad(cells.X.toarray(), 30)))
    expected, found = (eqcell.tl.cluster(adata, copy=True, **options) for adata in (cells, padded))
    for name in found.obs:
        assert found.obs[name][30:-30].tolist() == expected.obs[name].tolist()
    assert (found.obsm["X_umap"][30:-30] == expected.obsm["X_umap"]).all()
    assert set(found.obs[["cluster", "subcluster"]].iloc[np.r_[:30, -30:0]].stack()) == {"0"}
