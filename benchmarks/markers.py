"""How right the markers are. `blur` needs scanpy and igraph.

python benchmarks/markers.py accuracy   marker AUC and types recovered on labelled data
python benchmarks/markers.py constants  the same, with each of the score's constants taken away
python benchmarks/markers.py few        markers in 48 real cells, and false ones in few cells of one kind
python benchmarks/markers.py errors     false discoveries, a rare type, and a treatment given as the batch
python benchmarks/markers.py blur       simulated types that fade until clustering fails
"""

import sys
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
import peers
from measure import real_data

import eqcell
from eqcell.analysis.simulated import simulate_genes
from eqcell.evaluation.agreement import adjusted_rand
from eqcell.evaluation.truth import marker_auc, recovering_genes, true_markers
from eqcell.simulate.design import Design
from eqcell.steps.markers import rank

SETS = {
    "counts": "counts/*.h5ad",
    "more": "counts/more/*.h5ad",
    "unseen": "studies/[kmp]*.h5ad",  # those with labels
}
KANG_LINEAGES = {
    "monocyte": ["CD14 Mono", "CD16 Mono"],
    "myeloid": ["CD14 Mono", "CD16 Mono", "DC"],
    "T": ["CD4 Memory T", "CD4 Naive T", "CD8 T", "T activated"],
    "B lineage": ["B", "B Activated"],
    "cytotoxic": ["NK", "CD8 T"],
}


def ranked(adata, **options) -> np.ndarray:
    eqcell.tl.markers(adata, **options)
    return np.argsort(adata.var["rank"].to_numpy())


def read(name: str):
    return eqcell.read_counts(real_data() / "counts" / f"{name}.h5ad")


def labelled(*groups: str):
    for group in groups:
        for path in sorted(real_data().glob(SETS[group])):
            yield group, path.stem, eqcell.read_counts(path)


def accuracy() -> None:
    variants = {"default": {}, "pooled": {"size_factors": "pooled"}, "published": {"ranking": "published"}}
    rows = {}
    for group, name, adata in labelled(*SETS):
        truth = true_markers(adata.X, adata.obs["cell_type"])
        for variant, options in variants.items() if group == "counts" else [("default", {})]:
            order = ranked(adata, **options)
            types = recovering_genes(adata.layers["on"][:, order[:300]], adata.obs["cell_type"])
            rows[variant, group, name] = marker_auc(order, truth) | {"picked": (types >= 0).sum(), "types": len(types)}
            if variant == "default":
                print(name, *adata.var_names[order[:20]], flush=True)
    table = pd.DataFrame(rows).T.sort_index()
    means = table.groupby(level=[0, 1]).agg({"gap": "mean", "specific": "mean", "picked": "sum", "types": "sum"})
    print(table.loc["default"].round(4).to_string(), means.round(4).to_string(), sep="\n")


def constants() -> None:
    without = {
        "nothing": (rank, "LEAD", rank.LEAD),
        "spread": (rank, "SPREAD", 0),
        "discount": (rank, "DISCOUNT", 0),
        "least genes of a module": (rank, "MIN_MODULE", 1),
        "most cells of a module": (rank, "MAX_ON_SHARE", 1),
        "fusion": (rank, "FUSION", 0),
        "lead": (rank, "LEAD", 0),
        "most candidates": (rank, "CANDIDATES", 10**6),
    }
    rows = {}
    for _, name, adata in labelled("more"):
        truth = true_markers(adata.X, adata.obs["cell_type"])
        for constant, change in without.items():
            with patch.object(*change):
                rows[constant, name] = marker_auc(ranked(adata), truth)
    print((1 - pd.DataFrame(rows).T.groupby(level=0, sort=False).mean()).round(4).to_string())


def few() -> None:
    def markers(adata, **options) -> int:
        ranked(adata, **options)
        return int((adata.var["fdr"] < 0.05).sum())

    for _, name, adata in labelled("counts", "more"):
        draws = [np.random.default_rng(100 + seed).choice(adata.n_obs, 48, replace=False) for seed in range(5)]
        print(name, sorted(markers(adata[rows].copy()) for rows in draws), flush=True)
    for cells, batches in ((24, 1), (48, 1), (96, 1), (96, 3), (480, 1)):
        found = 0
        for seed in range(20):
            settings = {"dispersion": (0.1, 0.5, 2)[seed % 3], "depth": (2000, 50_000)[seed % 2], "batch_effect": 0.5}
            design = Design(
                cells=cells, genes=3000, shares=(1,), depth_spread=0.8, batches=batches, seed=seed, **settings
            )
            found += markers(simulate_genes(design), batch="batch" if batches > 1 else None) > 0
        print(f"{cells} uniform cells, {batches} batches: {found} of 20 have a gene under 5% FDR", flush=True)


def errors() -> None:
    for batches in (1, 3):
        found = []
        for seed in range(20):
            # The middle 95% of depths span tenfold.
            settings = {"dispersion": (0.1, 0.5, 2)[seed % 3], "depth_spread": 0.59, "batch_effect": 0.5}
            adata = simulate_genes(Design(cells=2000, shares=(1,), batches=batches, seed=seed, **settings))
            ranked(adata, batch="batch" if batches > 1 else None)
            found.append((adata.var["fdr"] < 0.05).any())
        print(f"uniform, {batches} batches: {sum(found)} of 20 have a gene under 5% FDR", flush=True)

    for seed in range(5):
        adata = simulate_genes(Design(cells=10_000, genes=5000, shares=(0.5, 0.3, 0.195, 0.005), seed=seed))
        ranked(adata)
        rare, called = adata.var[adata.var["marker_of"] == "type4"], adata.var["fdr"] < 0.05
        changes = np.log(adata.varm["rates"].to_numpy() / adata.varm["rates"].to_numpy()[:, :1])
        null = np.ptp(changes - np.median(changes, axis=0), axis=1) < 1e-6
        print(
            f"a type of 0.5%: worst rank {rare['rank'].max()}, worst FDR {rare['fdr'].max():.0e};",
            f"{(called & null).sum()} of {called.sum()} discoveries false",
            flush=True,
        )

    adata = read("kang_pbmc_ifnb")
    truth, groups = true_markers(adata.X, adata.obs["cell_type"]), pd.get_dummies(adata.obs["cell_type"])
    groups = groups.assign(**{name: groups[types].any(axis=1) for name, types in KANG_LINEAGES.items()})
    groups["treatment"] = adata.obs["batch"] == "STIM"
    for batch in (None, "batch"):
        order = ranked(adata, batch=batch)
        on = adata.layers["on"][:, order[:50]].toarray()
        match = np.abs(np.corrcoef(on.T, groups.T.astype(float))[:50, 50:])
        treated = adata.var_names[order[:50]][match.argmax(axis=1) == groups.shape[1] - 1].tolist()
        types = (recovering_genes(adata.layers["on"][:, order[:300]], adata.obs["cell_type"]) >= 0).sum()
        print(f"Kang, batch={batch}: follow the treatment {treated}; {types} types; {marker_auc(order, truth)}")


def cluster_then_test(adata) -> tuple[np.ndarray, float]:
    """Return the genes by their best Wilcoxon score over scanpy's Leiden clusters, and those clusters' ARI."""
    import scanpy as sc

    adata = adata.copy()
    peers.markers(adata)
    scores = sc.get.rank_genes_groups_df(adata, None).groupby("names")["scores"].max()[adata.var_names]
    return np.argsort(-scores.to_numpy()), adjusted_rand(adata.obs["cell_type"], adata.obs["leiden"])


def blur() -> None:
    """A true marker's rate jumps over twofold between types. Genes are judged as on real data: the top 30%."""
    rows = []
    for share in (0.02, 0.01, 0.005, 0.002):
        for seed in range(5):
            settings = {"depth": 10_000, "expression_spread": 1.2, "dispersion": 0.4, "markers": 0}
            adata = simulate_genes(Design(cells=1000, genes=5000, effect_share=share, seed=100 + seed, **settings))
            judged = true_markers(adata.X, adata.obs["cell_type"]).index
            jumps = np.diff(np.sort(np.log2(adata.varm["rates"].to_numpy()), axis=1), axis=1).max(axis=1)
            truth = pd.DataFrame({"auc": jumps[judged] > 1}, index=judged)
            if truth["auc"].any():
                wilcoxon, ari = cluster_then_test(adata)
                orders = {
                    "default": ranked(adata),
                    "wilcoxon": wilcoxon,
                    "published": ranked(adata, ranking="published"),
                }
                rows.append({"share": share, "ari": ari} | {k: marker_auc(v, truth)["auc"] for k, v in orders.items()})
    print(pd.DataFrame(rows).groupby("share").agg(["mean", "min"]).round(3).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {task.__name__: task for task in (accuracy, constants, few, errors, blur)}[sys.argv[1]]()
