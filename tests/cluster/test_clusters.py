"""The default clustering: which groups it finds, and which it must not."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, f1_score

import eqcell
from eqcell.analysis.simulated import simulate_experiment, simulate_genes, simulate_tcc
from eqcell.simulate.design import Design
from eqcell.steps.cluster import clusters
from eqcell.steps.cluster.cell_map import labels_of, map_of
from eqcell.steps.cluster.contrasts import Contrast
from eqcell.steps.cluster.evidence import Backdrop
from eqcell.steps.cluster.options import Options
from eqcell.steps.cluster.pieces import Cells, members
from eqcell.steps.cluster.tree import Node


def drawn(**settings):
    adata = simulate_genes(Design(**{"cells": 600, "genes": 500} | settings))
    return sparse.csr_array(adata.X), adata.obs


def default_labels(counts, batch=None):
    return labels_of(sparse.csr_array(counts), batch, Options())


def leaves(counts, batch=None):
    return len(map_of(Cells.of(sparse.csr_array(counts), batch), Options(), judged=False).root.leaves)


def thinned(counts, shares):
    return sparse.csr_array(np.random.default_rng(0).binomial(counts.toarray(), shares), dtype=np.int32)


@pytest.mark.parametrize("cells", [10, 40, 600])
@pytest.mark.parametrize("settings", [{}, {"dispersion": 2}, {"depth_spread": 1.0}, {"depth": 1e6}, {"depth": 100}])
def test_one_population_gives_one_subcluster(cells, settings):
    assert leaves(drawn(cells=cells, shares=(1,), **settings)[0]) == 1


@pytest.mark.parametrize("depth", [8, 15, 30, 60])
def test_a_few_counts_among_many_genes_make_no_groups(depth):
    assert leaves(drawn(cells=500, genes=10_000, depth=depth, shares=(1,))[0]) == 1


def test_counts_shuffled_within_genes_give_one_subcluster():
    counts = drawn(markers=20, marker_fold=100)[0].toarray()
    assert leaves(np.random.default_rng(0).permuted(counts, axis=0)) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"shares": (1,) * 12, "genes": 1000},
        {"cells": 2000, "shares": (50, 49, 1), "markers": 20},
        {"cells": 10, "genes": 1000, "shares": (1, 1), "markers": 150},
    ],
)
def test_types_are_found_without_their_number(settings):
    counts, cells = drawn(**settings)
    labels = default_labels(counts)
    assert labels.max() + 1 == cells["cell_type"].nunique()
    assert adjusted_rand_score(cells["cell_type"], labels) > 0.98


def test_cells_beyond_the_sample_follow_their_neighbours(monkeypatch):
    monkeypatch.setattr(clusters, "ROUNDS", [(4.0, 200), (2.0, 100)])
    counts, cells = drawn()
    assert adjusted_rand_score(cells["cell_type"], default_labels(counts)) > 0.98


def test_a_subtype_that_differs_only_in_isoforms_is_a_cluster():
    tcc = simulate_tcc(
        simulate_experiment(Design(cells=200, genes=300, depth=10_000, subtype=0.5, subtype_switches=30))
    )
    assert adjusted_rand_score(tcc.obs["cell_type"], default_labels(tcc.X)) > 0.95


@pytest.mark.parametrize("as_batch", [False, True])
def test_shallow_cells_neither_split_types_nor_join_them(as_batch):
    (counts, cells), batch = drawn(), np.arange(600) % 2
    labels = default_labels(thinned(counts, np.where(batch, 0.15, 1)[:, None]), batch if as_batch else None)
    assert adjusted_rand_score(cells["cell_type"], labels) > 0.95


@pytest.mark.parametrize("effect", [0.3, 1.0])
def test_batches_are_removed_though_each_lacks_a_type(effect):
    counts, cells = drawn(cells=1000, genes=1000, batches=2, batch_effect=effect)
    batch = pd.factorize(cells["batch"])[0]
    kept = (cells["cell_type"] != np.array(["type1", "type2"])[batch]).to_numpy()
    assert adjusted_rand_score(cells["cell_type"][kept], default_labels(counts[kept], batch[kept])) > 0.98


@pytest.mark.parametrize("alone", [["type2"], ["type1", "type2", "type3"]])
def test_batches_that_hold_one_type_each_stay_apart(alone):
    counts, cells = drawn(markers=20)
    batch = pd.Index(alone).get_indexer(cells["cell_type"]) + 1
    assert adjusted_rand_score(cells["cell_type"], default_labels(counts, batch)) > 0.98


def test_one_population_in_two_batches_is_one_subcluster():
    counts, cells = drawn(shares=(1,), batches=2)
    assert leaves(counts, pd.factorize(cells["batch"])[0]) == 1


def test_types_crossed_with_unnamed_batches_are_not_joined():
    counts, cells = drawn(cells=1000, batches=3, batch_effect=0.8)
    assert (cells.groupby(default_labels(counts))["cell_type"].nunique() == 1).all()


def test_genes_that_vary_within_other_types_are_poorer_markers():
    random = np.random.default_rng(0)
    types, is_stressed = np.arange(1200) % 3, np.arange(1200) // 3 % 2
    rates = np.full((1200, 600), 0.3)
    rates[np.arange(600) // 40 == types[:, None]] = 4

    def markers_of_stress(genes):
        """In the first type, given the genes that stress moves in each."""
        moved = rates.copy()
        moved[(np.arange(600) // 10 == (np.array(genes)[types] + is_stressed)[:, None])] = 3
        cells = Cells.of(sparse.csr_array(random.poisson(moved).astype(np.int32)))
        groups = cells.tallies(np.arange(600, dtype=np.int32), members((2 * types + is_stressed)[cells.rows]))
        return Backdrop([groups[:2], groups[2:4], groups[4:]]).weigh(Contrast.between(*groups[:2]), 0, [0]).markers

    assert markers_of_stress([20, 20, 20]) < markers_of_stress([20, 30, 40]) / 2


def test_stability_is_the_mean_best_jaccard_index():
    def flat(labels):
        return Node(children=[Node(own, is_cluster=True) for own in members(labels)])

    root = flat(labels := np.repeat([0, 1, 2], 1000))
    clusters.judge(root, lambda chosen: flat(np.minimum(labels[chosen], 1)), seed=0)
    np.testing.assert_allclose([node.stability for node in root.walk()], [1, 1, 0.5, 0.5], atol=0.02)


def test_real_types(real_data):
    scanpy = {"baron": 0.795, "cellbench": 1.0, "kang": 0.481, "zeisel": 0.810}  # at its best fixed resolution
    for name, peer in scanpy.items():
        adata = eqcell.read_counts(next(real_data.glob(f"counts/{name}*.h5ad")))
        assert adjusted_rand_score(adata.obs["cell_type"], default_labels(adata.X)) > peer - 0.05, name


@pytest.mark.parametrize("alone", ["alpha", "gamma"])
def test_a_type_that_one_study_lacks_stays_whole_and_apart(real_data, alone):
    studies = [ad.read_h5ad(real_data / f"studies/pair_{name}_pancreas.h5ad") for name in ("baron", "segerstolpe")]
    pair = ad.concat([studies[0][studies[0].obs["cell_type"] != alone], studies[1]], label="study", index_unique="-")
    labels, is_alone = default_labels(pair.X, pair.obs["study"].cat.codes.to_numpy()), pair.obs["cell_type"] == alone
    assert f1_score(is_alone, labels == np.bincount(labels[is_alone]).argmax()) > 0.9


def test_blood_cells_of_150_counts_keep_their_types(real_data):
    adata = eqcell.read_counts(real_data / "counts/zheng_pbmc_facs.h5ad")
    counts = sparse.csr_array(adata.X)
    counts.data = np.random.default_rng(0).binomial(counts.data, 0.1).astype(np.int32)
    counts.eliminate_zeros()
    assert adjusted_rand_score(adata.obs["cell_type"], default_labels(counts)) > 0.6
