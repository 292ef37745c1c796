"""Whether the default clusters are the cell types. Run without arguments for the list of benchmarks."""

import anndata as ad
import click
import numpy as np
import pandas as pd
import peers
from measure import real_data
from scipy import sparse, stats
from scipy.cluster.hierarchy import linkage
from sklearn.metrics import adjusted_rand_score

import eqcell
from eqcell.analysis.simulated import simulate_genes
from eqcell.simulate.design import Design
from eqcell.steps.cluster.cell_map import map_of
from eqcell.steps.cluster.integration import mixing
from eqcell.steps.cluster.options import Options
from eqcell.steps.cluster.pieces import Cells
from eqcell.steps.cluster.tree import codes_of

SETS = [
    "baccin",
    "baron_human",
    "han",
    "kang_pbmc_ifnb",
    "zeisel",
    "zheng",
    "baron_mouse",
    "cellbench",
    "goolam",
    "jaitin",
    "packer",
    "paul",
]
RESOLUTIONS = (0.1, 0.2, 0.3, 0.5, 0.8, 1.0, 1.5, 2.0)
SCORES = ["ari", "type_f1", "tree_f1"]


@click.group()
def main() -> None:
    pass


def read(name: str) -> ad.AnnData:
    return ad.read_h5ad(next(real_data().glob(f"**/{name}*.h5ad")))


def best_f1(types: np.ndarray, groups: list[np.ndarray]) -> pd.Series:
    """Return, for each type of ten cells or more, the F1 of the group of cells that matches it best."""
    sizes = pd.Series(types).value_counts().loc[lambda sizes: sizes >= 10]
    matches = [2 * pd.Series(types[cells]).value_counts() / (sizes + len(cells)) for cells in groups]
    return pd.concat(matches, axis=1).max(axis=1)[sizes.index]


def scores(counts, types, batch=None, seed: int = 0) -> dict:
    found = map_of(Cells.of(sparse.csr_array(counts, dtype=np.int32), batch, seed), Options(), judged=False)
    root, types = found.root, np.asarray(types)[found.rows]
    each = best_f1(types, [node.cells for node in root.clusters])
    return {
        "clusters": len(root.clusters),
        "subclusters": len(root.leaves),
        "ari": adjusted_rand_score(types, codes_of(root.clusters)),
        "type_f1": each.mean(),
        "tree_f1": best_f1(types, [node.cells for node in root.walk()]).mean(),
        "each": each,
        "found": found,
    }


def show(rows: dict, columns: list[str]) -> None:
    print(pd.DataFrame(rows).T[columns].astype(float).round(3).to_string(), flush=True)


@main.command()
@click.option("--seeds", default=1, help="Also give the range of the ARI over so many.")
def labelled(seeds: int) -> None:
    """The twelve labelled sets, with no option."""
    rows = {}
    for name in SETS:
        adata = read(name)
        runs = [scores(adata.X, adata.obs["cell_type"], seed=seed) for seed in range(seeds)]
        rows[name] = runs[0] | {"range": np.ptp([run["ari"] for run in runs])}
    rows["mean"] = {score: np.mean([rows[name][score] for name in SETS]) for score in SCORES}
    show(rows, ["clusters", "subclusters", *SCORES, "range"])


@main.command()
def scanpy() -> None:
    """The same for scanpy, at eight resolutions. It is told Kang's conditions, and integrates them by Harmony."""
    import harmonypy
    import scanpy as sc

    rows = []
    for name in SETS:
        peers.embed(adata := read(name))
        if name.startswith("kang"):
            adata.obsm["X_pca"] = harmonypy.run_harmony(adata.obsm["X_pca"], adata.obs, "batch", verbose=False).Z_corr
        sc.pp.neighbors(adata)
        types = np.asarray(adata.obs["cell_type"])
        for resolution in RESOLUTIONS:
            sc.tl.leiden(adata, resolution=resolution, flavor="igraph", n_iterations=2, directed=False)
            groups = list(adata.obs.groupby("leiden", observed=True).indices.values())
            flat, centres = best_f1(types, groups).mean(), [adata.obsm["X_pca"][cells].mean(axis=0) for cells in groups]
            for pair in linkage(centres, "complete", metric="correlation")[:, :2].astype(int):  # scanpy's dendrogram
                groups.append(np.concatenate([groups[side] for side in pair]))
            ari = adjusted_rand_score(types, adata.obs["leiden"])
            rows.append((name, resolution, ari, flat, best_f1(types, groups).mean()))
    table = pd.DataFrame(rows, columns=["set", "resolution", *SCORES])
    best = table.groupby("set")[SCORES].max()
    print(table.groupby("resolution")[SCORES].mean().round(3), best.round(3), sep="\n")
    print(best.mean().round(3))


@main.command()
def noise() -> None:
    """Twenty runs each on one simulated population, and on 1,000 real cells shuffled within genes."""
    random, sets, single = np.random.default_rng(0), [read(name).X for name in SETS], []
    for seed in range(20):
        counts = sets[seed % len(sets)]
        shuffled = random.permuted(counts[random.permutation(counts.shape[0])[:1000]].toarray(), axis=0)
        for each in simulate_genes(Design(shares=(1,), seed=seed)).X, sparse.csr_array(shuffled):
            single.append(scores(each, np.zeros(each.shape[0]), seed=seed)["subclusters"] == 1)
    print(f"One subcluster: {sum(single[::2])} of 20 populations, {sum(single[1::2])} of 20 shuffled sets")


def nested(fold: float, cells: int = 8000, genes: int = 3000) -> tuple[sparse.csr_array, np.ndarray]:
    """Five lineages of four families of two types. Each node raises 20 genes `fold` times."""
    random = np.random.default_rng(0)
    rates = random.lognormal(0, 1.5, (1, genes))
    for children in 5, 4, 2:
        for row in (rates := np.repeat(rates, children, axis=0)):
            row[random.choice(genes, 20, replace=False)] *= fold
    shares = random.lognormal(0, 0.8, len(rates))
    types = random.choice(len(rates), cells, p=shares / shares.sum())
    means = (rates / rates.sum(axis=1, keepdims=True))[types] * random.lognormal(np.log(2500), 0.4, (cells, 1))
    return sparse.csr_array(random.poisson(means * random.gamma(5, 0.2, means.shape))), types


@main.command()
def simulated() -> None:
    """Many types, and a rare one."""
    rows = {f"40 nested, {fold}-fold": scores(*nested(fold)) for fold in (4, 6)}
    designs = {
        "60 equal": Design(cells=6000, genes=3000, shares=(1,) * 60, markers=20),
        "one of 0.5%": Design(cells=20_000, depth=1500, shares=(50, 30, 19.5, 0.5)),
    }
    for name, design in designs.items():
        adata = simulate_genes(design)
        rows[name] = scores(adata.X, adata.obs["cell_type"])
    show(rows, ["clusters", "subclusters", *SCORES])


@main.command()
def studies() -> None:
    """Two studies of the pancreas, whole and with a type taken from one; Kang's samples; a gradient."""
    import harmonypy

    pair = ad.concat([read("pair_baron"), read("pair_seg")], label="study", index_unique="-")
    types, study = np.asarray(pair.obs["cell_type"]), pair.obs["study"].cat.codes.to_numpy()
    print(f"Both studies: ARI {scores(pair.X, types, study)['ari']:.3f}")
    for name in np.unique(types):
        kept = [(types != name) | (study != code) for code in (0, 1)]
        left = [scores(pair.X[rows], types[rows], study[rows])["each"].get(name, np.nan) for rows in kept]
        print(f"F1 of {name} in Segerstolpe alone {left[0]:.2f}, in Baron alone {left[1]:.2f}", flush=True)

    kang = read("kang_pbmc_donors")
    ours = scores(kang.X, kang.obs["cell_type"], pd.factorize(kang.obs["sample"], sort=True)[0])
    peers.embed(kang)
    theirs = harmonypy.run_harmony(kang.obsm["X_pca"], kang.obs, "sample", verbose=False).Z_corr[ours["found"].rows]
    print(f"Kang: {ours['clusters']} clusters, ARI {ours['ari']:.3f}")
    for column in "donor", "condition":
        codes = pd.factorize(kang.obs[column])[0][ours["found"].rows]
        mixed = [np.average(mixing(each, codes), weights=np.bincount(codes)) for each in (ours["found"].points, theirs)]
        print(f"Mixing of {column}: {mixed[0]:.3f}, harmonypy {mixed[1]:.3f}")

    eqcell.tl.cluster(villus := read("moor"), trajectory=True, doublets=False)
    rank = stats.spearmanr(villus.obs["pseudotime"], villus.obs["cell_type"].astype(str))[0]
    print(f"Villus: rank correlation {abs(rank):.3f} of pseudotime with zone")


if __name__ == "__main__":
    main()
