"""The whole `eqcell markers` command against scanpy and Hotspot (`pip install scanpy igraph hotspotsc`).

python benchmarks/markers_speed.py simulate 100000 big.h5ad     20,000 genes, about 1,000 non-zeros a cell
python benchmarks/markers_speed.py compare COUNTS [PEER...]     ours, then each of `scanpy` and `hotspot`
"""

import sys
import tempfile
import time

import anndata as ad
import numpy as np
import peers
from measure import cost_of

HOTSPOT_GENES = 400  # it takes one gene at a time, so a sample gives its pace


def simulate(cells: str, path: str) -> None:
    """Write the matrix block by block, as a large one does not fit in memory twice."""
    import h5py
    from scipy import sparse

    from eqcell.simulate.design import Design
    from eqcell.simulate.expression import draw_population

    design = Design(cells=int(cells), genes=20_000, depth=1400, shares=tuple(0.7 ** np.arange(12)))
    population = draw_population(design, np.ones(design.genes, bool))
    ad.AnnData(shape=(design.cells, design.genes)).write_h5ad(path)
    with h5py.File(path, "a") as file:
        for block in population.blocks():
            counts = sparse.csr_matrix(population.counts(block))
            if "X" in file:
                ad.io.sparse_dataset(file["X"]).append(counts)
            else:
                ad.io.write_elem(file, "X", counts, dataset_kwargs={"chunks": (1 << 20,)})


def scanpy(path: str) -> None:
    peers.markers(ad.read_h5ad(path))


def hotspot(path: str) -> None:
    """Time the embedding, the graph and a sample of genes, and extrapolate to all that we test."""
    from hotspot import Hotspot

    start = time.perf_counter()
    adata = ad.read_h5ad(path)
    tested = np.flatnonzero(adata.X.getnnz(axis=0) >= 5)
    genes = np.random.default_rng(0).choice(tested, HOTSPOT_GENES, replace=False)
    sample = ad.AnnData(adata.X[:, genes].tocsc(), adata.obs.assign(depth=np.ravel(adata.X.sum(axis=1))))
    peers.embed(adata)
    sample.obsm["pcs"] = adata.obsm["X_pca"]
    spots = Hotspot(sample, model="danb", latent_obsm_key="pcs", umi_counts_obs_key="depth")
    spots.create_knn_graph(weighted_graph=False, n_neighbors=30)
    graph = time.perf_counter() - start
    spots.compute_autocorrelations()  # compiles
    start = time.perf_counter()
    spots.compute_autocorrelations()
    tests = (time.perf_counter() - start) * len(tested) / HOTSPOT_GENES
    print(f"  Hotspot: {graph:.0f} s to its graph, then {tests:.0f} s on one core, extrapolated")


def compare(path: str, *names: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print("eqcell:", cost_of(sys.executable, "-m", "eqcell", "markers", path, "-o", folder), flush=True)
    for peer in names:
        cost = cost_of(sys.executable, __file__, peer, path)
        print(f"{cost.printed}{peer}, whole process: {cost}", flush=True)


if __name__ == "__main__":
    {task.__name__: task for task in (simulate, scanpy, hotspot, compare)}[sys.argv[1]](*sys.argv[2:])
