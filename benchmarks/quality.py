"""Quality control on real cells with made-up damage, and its speed against scanpy. See docs/benchmarks/quality.md."""

import time

import anndata as ad
import click
import numpy as np
import pandas as pd
import peers
from measure import real_data
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

import eqcell
from eqcell.io.features import mitochondrial
from eqcell.simulate.damage import drained, drawn, with_doublets

WITH_MITO = ["zheng_pbmc_facs", "tenx_pbmc4k_soup", "baccin_marrow_progenitors", "moor_villus_enterocytes"]
DROPLETS = ["zheng_pbmc_facs", "tenx_pbmc4k_soup", "kang_pbmc_ifnb", "baron_human_pancreas", "han_mouse_bladder"]


def cells_of(name: str) -> tuple[sparse.csr_array, ad.AnnData]:
    adata = ad.read_h5ad(next(real_data().glob(f"**/{name}.h5ad")))
    return sparse.csr_array(adata.X), adata


def judged(counts: sparse.csr_array, like: ad.AnnData, **options: object) -> pd.DataFrame:
    return eqcell.tl.quality(ad.AnnData(sparse.csr_matrix(counts), var=like.var[[]]), copy=True, **options).obs


def dropped(counts: sparse.csr_array, like: ad.AnnData) -> np.ndarray:
    return (judged(counts, like, doublets=False)["status"] != "cell").to_numpy()


def show(rows: dict[object, dict[str, object]]) -> None:
    print(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string())


@click.group()
def main() -> None:
    pass


@main.command()
def clean() -> None:
    """What the labelled sets lose as they are."""
    rows = {}
    for path in sorted(real_data().glob("counts/**/*.h5ad")):
        if path.parent.name != "not_counts":
            obs = eqcell.tl.quality(ad.read_h5ad(path), copy=True).obs
            lost = (obs["status"] != "cell").groupby(obs["cell_type"], observed=True).mean()
            rows[path.stem] = {"dropped": (obs["status"] != "cell").mean(), "worst type": lost.max()}
            rows[path.stem]["doublets"] = obs["doublet"].mean()
    show(rows)


@main.command()
def dying() -> None:
    """Drain 15% of the cells of all but their mitochondrial RNA; and give the second type a healthy 30% of it."""
    rows, rng = {}, np.random.default_rng(1)
    for name in WITH_MITO:
        counts, adata = cells_of(name)
        n, mito = adata.n_obs, mitochondrial(adata.var)
        bad = rng.random(n) < 0.15
        gone = dropped(drained(counts, np.where(bad, rng.uniform(0.05, 0.2, n), 1), rng, np.flatnonzero(mito)), adata)
        rich = (adata.obs["cell_type"] == adata.obs["cell_type"].value_counts().index[1]).to_numpy()
        due = counts[:, ~mito].sum(axis=1) * (1 / (1 - rng.beta(15, 35, n)) - 1) - counts[:, mito].sum(axis=1)
        lost = dropped(counts + drawn(counts.sum(axis=0) * mito, rich * due.clip(0), rng), adata)
        rows[name] = {"dying dropped": gone[bad].mean(), "healthy kept": 1 - gone[~bad].mean()}
        rows[name]["rich type kept"] = 1 - lost[rich].mean()
    show(rows)


@main.command()
def calling() -> None:
    """1,000 cells, 300 at a twentieth of their depth and 10,000 empty droplets; and the empty ones alone."""
    rows, rng = {}, np.random.default_rng(1)
    for name in DROPLETS:
        counts, adata = cells_of(name)
        counts = counts[rng.permutation(adata.n_obs)]
        large, small, soup = counts[:1000], drained(counts[1000:1300], 0.05, rng), counts[:1000].sum(axis=0)
        for ambient in 15, 60:
            empty = drawn(soup, rng.lognormal(np.log(ambient), 0.5, 10_000), rng)
            tiny = small + drawn(soup, rng.poisson(ambient, 300), rng)
            kept = ~dropped(sparse.vstack([large, tiny, empty], format="csr"), adata)
            rows[name, ambient] = {
                "small cells' UMIs": np.median(small.sum(axis=1)),
                "large": kept[:1000].mean(),
                "small": kept[1000:1300].mean(),
                "empty called": kept[1300:].sum(),
                "called with no cells": (~dropped(empty, adata)).sum(),
            }
    show(rows)


@main.command()
@click.option("--peer/--no-peer", default=True, help="Whether to run Scrublet too.")
def doublets(peer: bool) -> None:
    """Hashed doublets, and 8% of made-up ones, at full depth and at less."""
    rows, rng = {}, np.random.default_rng(1)
    for name in ["stoeckius_hashed_cell_lines", *DROPLETS]:
        counts, adata = cells_of(name)
        if (truth := adata.obs.get("doublet")) is None:
            counts = with_doublets(counts[rng.permutation(adata.n_obs)[:2100]], 150, rng)
            truth = np.arange(counts.shape[0]) < 150
        truth, depths = np.asarray(truth, bool), [drained(counts, share, rng) for share in (1, 0.5, 0.25)]
        found = {"eqcell": [judged(own, adata, keep_all=True) for own in depths]}
        if peer:
            found["Scrublet"] = [peers.quality(ad.AnnData(own, var=adata.var[[]])) for own in depths]
        for method, runs in found.items():
            flags = [np.asarray(obs.get("predicted_doublet", obs.get("doublet")), bool) for obs in runs]
            rows[name, method] = {
                "AUC": roc_auc_score(truth, runs[0]["doublet_score"]),
                "precision": average_precision_score(truth, runs[0]["doublet_score"]),
                "found": flags[0][truth].mean(),
                "false": flags[0][~truth].mean(),
            } | {f"called at {share}": own.mean() for share, own in zip((1, 0.5, 0.25), flags, strict=True)}
    show(rows)


@main.command()
@click.option("--samples", default=24)
@click.option("--cells", default=10_000, help="In each sample.")
@click.option("--peer-samples", default=1, help="How many of them scanpy takes; it goes through them one by one.")
def speed(samples: int, cells: int, peer_samples: int) -> None:
    """Time both on real cells, resampled, once they have compiled."""
    (counts, adata), rng = cells_of("tenx_pbmc4k_soup"), np.random.default_rng(1)
    made = [drained(counts[rng.integers(adata.n_obs, size=cells)], 0.6, rng) for _ in range(min(samples, 3))]

    def study(number: int) -> ad.AnnData:
        matrix = sparse.csr_matrix(sparse.vstack([made[i % len(made)] for i in range(number)], format="csr"))
        obs = pd.DataFrame({"sample": np.repeat(np.arange(number).astype(str), cells)}).rename(index=str)
        return ad.AnnData(matrix, obs.astype("category"), adata.var[[]])

    methods = {
        "eqcell": (eqcell.tl.quality, samples),
        "scanpy": (lambda own: peers.quality(own, "sample"), peer_samples),
    }
    for name, (method, number) in methods.items():
        if number:
            method(study(1)[: 4200 if name == "scanpy" else 500].copy())
            given = study(number)
            wall, cpu = time.perf_counter(), time.process_time()
            method(given)
            wall, cpu = (time.perf_counter() - wall) / number, (time.process_time() - cpu) / number
            print(f"{name}: {wall:.2f} s a sample ({cpu:.2f} s of CPU), over {number} of {cells:,} cells")


if __name__ == "__main__":
    main()
