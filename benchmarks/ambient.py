"""Removing ambient RNA from real cells, and what it costs. See docs/benchmarks/ambient.md."""

import time

import anndata as ad
import click
import numpy as np
from measure import real_data
from quality import cells_of, show
from scipy import sparse

import eqcell
from eqcell.analysis.simulated import simulate_genes
from eqcell.simulate.damage import drained, soup_for
from eqcell.simulate.design import Design


def cleaned(
    counts: sparse.csr_array, like: ad.AnnData, soup: np.ndarray | None = None
) -> tuple[sparse.csr_array, np.ndarray]:
    adata = ad.AnnData(sparse.csr_matrix(counts), var=like.var[[]])
    if soup is not None:
        adata.var["soup_counts"] = soup
    eqcell.tl.ambient(adata, ambient=True)
    return sparse.csr_array(adata.layers["decontaminated"]), adata.obs["ambient_share"].to_numpy()


@click.group()
def main() -> None:
    pass


@main.command()
def planted() -> None:
    """Add 3 to 25% of soup to each cell of a pancreas: its cells' mean, or that with each gene off by a factor."""
    rows, rng = {}, np.random.default_rng(1)
    for name in "baron_human_pancreas", "baron_mouse_pancreas", "pair_baron_pancreas":
        own, adata = cells_of(name)
        stray = np.ix_(adata.obs["cell_type"] != "beta", adata.var_names.isin(["INS", "Ins1", "Ins2"]))
        for kind in "mean", "uneven", "uneven, known":
            profile = own.sum(axis=0) * rng.lognormal(0, 0.5 * (kind != "mean"), adata.n_vars)
            soup = soup_for(own, shares := rng.uniform(0.03, 0.25, adata.n_obs), profile, rng)
            left, found = cleaned(own + soup, adata, soup.sum(axis=0) if "known" in kind else None)
            rows[name, kind] = {
                "stray insulin left": (left - own)[stray].maximum(0).sum() / soup[stray].sum(),
                "own counts kept": left.minimum(own).sum() / own.sum(),
                "share": found.mean(),
                "correlation": np.corrcoef(shares, found)[0, 1],
            }
    show(rows)


@main.command()
def real() -> None:
    """What real sets keep, and how much of their own soup goes."""
    rows = {}
    for path in sorted([*real_data().glob("counts/*.h5ad"), *real_data().glob("counts/more/*.h5ad")]):
        counts, adata = cells_of(path.stem)
        left, shares = cleaned(counts, adata)
        rows[path.stem] = {"share": np.median(shares), "kept": left.sum() / counts.sum()}
    for fold in 20, 1000:  # markers that all other types express a little look exactly like a soup
        adata = simulate_genes(Design(cells=3000, genes=8000, markers=40, marker_fold=fold))
        left, shares = cleaned(sparse.csr_array(adata.X), adata)
        rows[f"simulated, {fold}-fold markers"] = {"share": np.median(shares), "kept": left.sum() / adata.X.sum()}
    show(rows)

    counts, adata = cells_of("tenx_human_mouse_1k")
    human, kinds = (adata.var["genome"] == "hg19").to_numpy(), adata.obs["cell_type"].to_numpy()
    before, after = (
        own[kinds == "HEK293T"][:, ~human].sum() + own[kinds == "NIH3T3"][:, human].sum()
        for own in (counts, cleaned(counts, adata)[0])
    )
    print(f"tenx_human_mouse_1k: {1 - after / before:.1%} of the other species' counts removed")

    counts, adata = cells_of("tenx_pbmc4k_soup")
    stray = np.ix_(adata.obs["cell_type"].str.match("T|B|NK"), adata.var_names.isin(["LYZ", "S100A8", "S100A9"]))
    for source, soup in {"empty droplets": adata.var["soup_counts"].to_numpy(), "cells": None}.items():
        left, shares = cleaned(counts, adata, soup)
        print(
            f"tenx_pbmc4k_soup, from {source}: share {np.median(shares):.1%}, kept {left.sum() / counts.sum():.1%}, "
            f"{1 - left[stray].sum() / counts[stray].sum():.0%} of lymphocytes' LYZ, S100A8 and S100A9 removed"
        )


@main.command()
@click.option("--samples", default=4)
@click.option("--cells", default=5000, help="In each sample.")
def speed(samples: int, cells: int) -> None:
    """Time the step beside a whole analysis of real cells, resampled, once all has compiled."""
    (counts, adata), rng = cells_of("tenx_pbmc4k_soup"), np.random.default_rng(1)
    study = ad.AnnData(drained(counts[rng.integers(adata.n_obs, size=samples * cells)], 0.6, rng), var=adata.var[[]])
    study.obs["sample"] = np.arange(study.n_obs) % samples
    eqcell.analyze(study[:600].copy(), None)
    calls = {"ambient": lambda: eqcell.tl.ambient(study, copy=True), "analysis": lambda: eqcell.analyze(study, None)}
    for name, call in calls.items():
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        print(f"{name}: {time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)")


if __name__ == "__main__":
    main()
