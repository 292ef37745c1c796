"""Accuracy and speed of `eqcell isoforms`.

Usage: isoforms.py switches|null|null_reads|power|mbp|speed|scale FOLDER

Simulated inputs are kept in FOLDER and used again.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import numpy as np
import pandas as pd
import peers
from measure import best_seconds, cost_of, real_data
from scipy import sparse

from eqcell import tl
from eqcell.analysis import count
from eqcell.analysis.simulate import read_transcriptome, write_reads
from eqcell.analysis.simulated import distinguishing_reads, simulate_experiment, simulate_tcc
from eqcell.io.results import Results
from eqcell.io.tcc import class_transcripts
from eqcell.reads.stages import index
from eqcell.simulate.classes import ClassMap, map_classes
from eqcell.simulate.design import Design
from eqcell.simulate.splicing import Experiment
from eqcell.simulate.transcriptome import Transcriptome
from eqcell.steps.isoforms.contrasts import contrasts_of
from eqcell.steps.isoforms.genes import Genes
from eqcell.steps.isoforms.regression import weigh

PROTOCOLS = {"plate": False, "droplet": True}
# The 5th and 95th percentiles of depth are tenfold apart, and those of 3' bias sevenfold.
BASE = Design(
    cells=160, depth=5000, depth_spread=0.7, expression_spread=1.3, effect_share=0.2, effect_size=1, bias_spread=0.6
)
BASE = replace(BASE, duplicates=0.2, empty_droplets=0)
SWITCHES = replace(BASE, subtype=0.4, subtype_switches=20, type_switches=20)
NULL = replace(BASE, cells=180, depth=4000)
NULL_SEEDS = range(200, 220)


def reference(name: str) -> dict[str, Path]:
    folder = real_data() / "reads/ref"
    return {"transcriptome": folder / f"{name}.fa.gz", "t2g": folder / f"{name}.t2g.tsv"}


@cache
def chromosome_21() -> Transcriptome:
    return read_transcriptome(*reference("human_chr21").values())


def index_in(folder: Path) -> Path:
    if not (folder / "index").exists():
        index.run(Results(folder), **reference("human_chr21"))
    return folder / "index"


def from_reads(design: Design, path: Path) -> tuple[Experiment, ad.AnnData]:
    """Simulate reads, and count those of the true cells as the pipeline does."""
    experiment = simulate_experiment(design, chromosome_21())
    if not path.exists():
        with TemporaryDirectory() as scratch:
            reads = Path(scratch)
            write_reads(experiment, reads)
            count.run(
                reads / "samples.csv",
                Results(reads / "out"),
                protocol="10xv3" if design.droplets else "smartseq2",
                barcodes=reads / "onlist.txt" if design.droplets else None,
                min_counts=100,
                index=index_in(path.parent),
            ).write_h5ad(path)
    return experiment, ad.read_h5ad(path)


@cache
def class_map() -> ClassMap:
    return map_classes(chromosome_21(), BASE.read_length)


def from_classes(design: Design) -> tuple[Experiment, ad.AnnData]:
    experiment = simulate_experiment(design, chromosome_21())
    return experiment, simulate_tcc(experiment, class_map())


def table_of(tcc: ad.AnnData, **options: str) -> pd.DataFrame:
    tl.isoforms(tcc, **options)
    return tcc.uns["isoforms"]["table"]


def judged(experiment: Experiment, tcc: ad.AnnData, table: pd.DataFrame) -> pd.DataFrame:
    """Join results and truth. A gene that shares many reads with a switching one is neither true nor false."""
    truth = experiment.switches.assign(reads=distinguishing_reads(experiment, tcc))
    truth["kind"] = np.where(truth["cell_type"] == "type1_subtype", "subtype", "type")
    rows = truth.merge(table[["gene", "p_value", "fdr"]], on="gene", how="outer").fillna({"p_value": 1, "fdr": 1})
    reads = tcc.var.assign(reads=tcc.X.sum(axis=0).A1, gene=tcc.var["genes"].astype(str).str.split(",")).explode("gene")
    reads["shared"] = reads["reads"] * reads["gene"].isin(truth["gene"]).groupby(level=0).transform("any")
    sums = reads.groupby("gene")[["reads", "shared"]].sum()
    rows = rows[rows["kind"].notna() | ~rows["gene"].isin(sums.index[sums["shared"] > 0.1 * sums["reads"]])]
    return rows.assign(true=rows["kind"].notna(), hit=rows["fdr"] <= 0.05)


def switches(folder: Path) -> None:
    """Power and FDR on reads, and the peer's misses at the same observed FDR."""
    for protocol, droplets in PROTOCOLS.items():
        runs: dict[str, list[pd.DataFrame]] = {"eqcell": [], "peer": []}
        for seed in range(10):
            path = folder / f"switches_{protocol}{seed}.h5ad"
            experiment, tcc = from_reads(replace(SWITCHES, droplets=droplets, seed=seed), path)
            if not (saved := path.with_suffix(".csv")).exists():
                peers.isoforms(tcc, index_in(folder) / index.INDEX).to_csv(saved, index=False)
            runs["eqcell"].append(judged(experiment, tcc, table_of(tcc)))
            runs["peer"].append(judged(experiment, tcc, pd.read_csv(saved)))
        for method, tables in runs.items():
            rows = pd.concat(tables).sort_values("p_value", kind="stable")
            found = rows[rows["reads"] >= 10].groupby("kind")["hit"].agg(["sum", "size"]).to_numpy().tolist()
            false, hits = (rows["hit"] & ~rows["true"]).sum(), rows["hit"].sum()
            print(f"{protocol} {method}: subtype, type {found}; {false} false in {hits}")
            observed = (~rows["true"]).cumsum() / np.arange(1, len(rows) + 1)
            rows["missed"] = np.arange(len(rows)) > np.flatnonzero(observed <= 0.05).max(initial=-1)
            for fewest in (10, 1, 0):
                missed = rows[rows["reads"] >= fewest]["missed"]
                print(f"  at 5% observed FDR, {fewest}+ reads: misses {missed.sum()} of {len(missed)}")


def report_alarms(name: str, runs: list[pd.DataFrame]) -> None:
    alarms = sum(table["fdr"].min() <= 0.05 for table in runs)
    print(f"{name}: {alarms} of {len(runs)} runs report a gene; at least {min(map(len, runs))} genes tested")
    print("  by symbol:", pd.concat(runs).query("fdr <= 0.05")["symbol"].value_counts().to_dict())


def null(_: Path) -> None:
    """False alarms on simulated classes: in the free search, and between three donors and three others."""
    for protocol, droplets in PROTOCOLS.items():
        designs = [replace(NULL, droplets=droplets, seed=seed) for seed in NULL_SEEDS]
        report_alarms(protocol, [table_of(from_classes(design)[1]) for design in designs])
        runs = []
        for design in designs:
            tcc = from_classes(replace(design, donors=6, donor_effect=0.3))[1]
            tcc.obs["treated"] = tcc.obs["donor"].isin(["donor1", "donor2", "donor3"])
            runs.append(table_of(tcc, groups="treated"))
        report_alarms(f"{protocol}, donors", runs)


def null_reads(folder: Path) -> None:
    """False alarms of the free search on reads."""
    for protocol, droplets in PROTOCOLS.items():
        designs = {
            f"null_{protocol}{i}.h5ad": replace(NULL, droplets=droplets, seed=seed) for i, seed in enumerate(NULL_SEEDS)
        }
        report_alarms(protocol, [table_of(from_reads(design, folder / name)[1]) for name, design in designs.items()])


def power(_: Path) -> None:
    """Share of a subtype's switches found, by its cells among 400 and by distinguishing reads, on simulated classes."""
    for protocol, droplets in PROTOCOLS.items():
        tables = []
        for cells in (10, 20, 40, 100):
            for seed, depth in enumerate([1000, 3000, 10_000] * 2):
                subtype = {"cells": 400, "subtype": cells / 160, "subtype_switches": 30, "depth": depth}
                experiment, tcc = from_classes(replace(BASE, droplets=droplets, seed=seed, **subtype))
                tables.append(judged(experiment, tcc, table_of(tcc)).assign(cells=cells))
        rows = pd.concat(tables, ignore_index=True)
        rows["reads"] = pd.cut(rows["reads"], [0.3, 1, 3, 10, np.inf])
        print(protocol, f"observed FDR {1 - rows[rows['hit']]['true'].mean():.3f}")
        print(rows.pivot_table("hit", "cells", "reads", ["mean", "size"], observed=True).round(2).to_string())


def permutations_beyond(tcc: ad.AnnData, inside: np.ndarray, rng: np.random.Generator) -> float:
    """Return the share of a million relabellings that part a single gene's weighted scores as much as `inside` does."""
    counts = sparse.csc_array(tcc.X)
    gene = Genes(counts, class_transcripts(tcc), tcc.uns["transcripts"]["length"].to_numpy(), np.array([0, tcc.n_vars]))
    cells, totals, scores, _ = gene.scores(0, contrasts_of(gene).values, np.arange(1))
    inside, weights = inside[cells], weigh(scores[0], totals, cells, np.zeros(tcc.n_obs, np.int32))[1]
    weights /= weights.sum()
    centred = weights * (scores[0] - weights @ scores[0])

    def parted(labels: np.ndarray) -> np.ndarray:
        return (labels @ centred) ** 2 / ((labels @ weights) * (~labels @ weights))

    shuffled = (rng.permuted(np.tile(inside, (50_000, 1)), axis=1) for _ in range(20))
    return np.mean([parted(labels) >= parted(inside) * (1 - 1e-9) for labels in shuffled])


def mbp(folder: Path) -> None:
    """The p-value for Mbp against permutations of the labels: on all cells, and on subsets that give larger ones."""
    sheet = real_data() / "reads/plate_smartseq2_mbp/samples.csv"
    tcc = count.run(sheet, Results(folder / "mbp"), protocol="smartseq2", **reference("mouse_mbp"))
    rng = np.random.default_rng(0)
    for cells in (tcc.n_obs, 40, 30, 24, 20, 16, 12):
        part = tcc[rng.permutation(tcc.n_obs)[:cells]].copy()
        row, eae = table_of(part, groups="label").iloc[0], (part.obs["label"] == "EAE").to_numpy()
        extreme = permutations_beyond(part, eae, rng)
        print(f"{cells} cells: p {row['p_value']:.2g}, permutations {extreme:.2g}; {row['groups_b']} has more", end=" ")
        print(row["transcripts_b"])
    nulls = []
    for _ in range(1000):
        tcc.obs["shuffled"] = rng.permutation(tcc.obs["label"].to_numpy())
        nulls.append(table_of(tcc, groups="shuffled")["p_value"].iloc[0])
    print("Permuted labels, share of p below 0.5, 0.05, 0.01:", np.less.outer(nulls, [0.5, 0.05, 0.01]).mean(axis=0))


def speed(_: Path) -> None:
    """One call on 3,000 droplets of eight types and 8,000 genes."""
    shares = 30, 22, 16, 12, 9, 6, 3, 2
    design = Design(cells=3000, genes=8000, shares=shares, depth=1200, isoforms=2.5, markers=25, type_switches=80)
    tcc = simulate_tcc(simulate_experiment(replace(design, droplets=True, read_length=90)))
    print(f"{best_seconds(lambda: tl.isoforms(tcc)):.2f} s for {len(tcc.uns['isoforms']['table']):,} tested genes")


def scale(folder: Path) -> None:
    """A million classes, for 100,000 cells and for a quarter of them."""
    eqcell, made = (sys.executable, "-m", "eqcell"), folder / "scale"
    if not (made / "tcc.h5ad").exists():
        settings = "--cells 100000 --genes 25500 --isoforms 12 --depth 2500 --subtype 0.25 --subtype-switches 100"
        cost_of(*eqcell, "simulate", "tcc", *settings.split(), "--type-switches", 100, "-o", made)
    if not (made / "quarter.h5ad").exists():
        ad.read_h5ad(made / "tcc.h5ad", backed="r")[:25_000].to_memory().write_h5ad(made / "quarter.h5ad")
    for name in ("tcc.h5ad", "quarter.h5ad"):
        cost = cost_of(*eqcell, "isoforms", made / name, "-o", made)
        hits = pd.read_csv(made / "isoforms.csv").query("fdr <= 0.05")["gene"]
        true = hits.isin(pd.read_csv(made / "truth/switches.csv")["gene"])
        print(f"{name}: {cost}; {true.sum()} of 200 switches found, {(~true).sum()} false", flush=True)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (switches, null, null_reads, power, mbp, speed, scale)}
    if len(sys.argv) != 3 or sys.argv[1] not in studies:
        sys.exit(__doc__)
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    studies[sys.argv[1]](Path(sys.argv[2]))
