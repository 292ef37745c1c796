"""Naming: against known types, against CellTypist, and as a share of an analysis. Run it bare for the list."""

import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from unittest import mock

import anndata as ad
import click
import numpy as np
import pandas as pd
import peers
from measure import best_seconds, real_data

import eqcell
from eqcell.steps.annotate import run as step

PAIR = ("pair_baron_pancreas", "pair_segerstolpe_pancreas")


@click.group()
def main() -> None:
    logging.disable(logging.WARNING)


def path_of(name: str) -> Path:
    return next(real_data().rglob(f"{name}.h5ad"))


def clustered(name: str) -> ad.AnnData:
    return eqcell.tl.cluster(eqcell.read_counts(path_of(name)), copy=True)


@contextmanager
def timing(name: str) -> Iterator[list[float]]:
    """Collect the seconds that each call of one of the step's functions takes."""
    function, seconds = getattr(step, name), []

    def timed(*arguments: object) -> object:
        start, result = time.perf_counter(), function(*arguments)
        seconds.append(time.perf_counter() - start)
        return result

    with mock.patch.object(step, name, timed):
        yield seconds


@cache
def ontology() -> pd.Series:
    table = pd.read_csv(real_data() / "cell_types/cell_ontology_is_a.tsv", sep="\t", index_col="cl_id")
    return table["is_a"].dropna().str.split("|")


@cache
def is_a(term: str, other: str) -> bool:
    return term == other or any(is_a(parent, other) for parent in ontology().get(term, []))


def verdict(term: str, accepted: str) -> str:
    if any(is_a(term, goal) for goal in accepted.split("|")):
        return "right"
    return "wrong" if term and not any(is_a(goal, term) for goal in accepted.split("|")) else "broad or none"


@main.command()
@click.argument("terms", type=Path)
def names(terms: Path) -> None:
    """Score the names of whole analyses. TERMS has the columns dataset, label and accepted (ontology ids between |)."""
    by_type, rows = {}, {}
    for name, table in pd.read_csv(terms).groupby("dataset", sort=False):
        study = eqcell.analyze(path_of(name), None)
        labels = study.obs["cell_type"].astype(str)
        goals = labels.map(table.set_index("label")["accepted"])[labels.map(labels.value_counts()) >= 10].dropna()
        verdicts = goals.combine(study.obs["ontology_id"].astype(str)[goals.index], lambda goal, t: verdict(t, goal))
        by_type[name] = pd.crosstab(labels[goals.index], verdicts, normalize="index")
        rows[name] = {f"{kind}, types": share for kind, share in by_type[name].mean().items()}
        rows[name] |= {f"{kind}, cells": share for kind, share in verdicts.value_counts(normalize=True).items()}
        print(name, study.uns["annotate"]["figures"])

        shuffled, named = ad.AnnData(study.layers["counts"], study.obs[["cluster", "subcluster"]]), 0
        for seed in range(5):
            shuffled.var_names = np.random.default_rng(seed).permutation(study.var_names)
            eqcell.tl.annotate(shuffled)
            named += shuffled.uns["annotate"]["figures"]["named_cells"]
        rows[name]["named in 5 shuffles"] = named
    table = pd.DataFrame(rows).T.fillna(0).sort_index(axis=1)
    table.loc["mean"] = table.mean()
    print(pd.concat(by_type).fillna(0).round(2).to_string(), table.round(3).to_string(), sep="\n\n")


def by_eqcell(atlas: Path, study: ad.AnnData) -> pd.Series:
    eqcell.tl.annotate(study, atlas=atlas, atlas_labels="cell_type")
    return study.obs["predicted_type"].astype(str)


@main.command()
def atlas() -> None:
    """Carry names between two pancreases, from the atlas's file to the clustered study in memory."""
    for source, target in PAIR, PAIR[::-1]:
        study, path = clustered(target), path_of(source)
        truth, theirs = study.obs["cell_type"].astype(str), peers.annotate(study, path).astype(str)
        peer = best_seconds(partial(peers.annotate, study, path))
        with timing("by_atlas") as naming:
            ours = best_seconds(partial(by_eqcell, path, study))
        print(
            f"{source} to {target}\n  eqcell: {(by_eqcell(path, study) == truth).mean():.2%} right in "
            f"{min(naming):.2f} s, or {ours:.2f} s with the evidence and the clusters' markers\n"
            f"  CellTypist: {(theirs['predicted_labels'] == truth).mean():.2%}, "
            f"with voting {(theirs['majority_voting'] == truth).mean():.2%}, in {peer:.2f} s"
        )
        whole = ad.read_h5ad(path)
        with tempfile.TemporaryDirectory() as folder:
            for kind in sorted(truth.unique()):
                whole[whole.obs["cell_type"] != kind].write_h5ad(part := Path(folder, "atlas.h5ad"))
                print(f"  without {kind}: {(by_eqcell(part, study)[truth == kind] == '').mean():.0%} of it unnamed")


@main.command()
def share() -> None:
    """The time of the step, and of the analysis around it."""
    for name in "baccin_marrow_progenitors", "baron_human_pancreas", "zheng_pbmc_facs":
        with tempfile.TemporaryDirectory() as folder, timing("run") as seconds:
            whole = best_seconds(partial(eqcell.analyze, path_of(name), folder), 2)
        print(f"{name}: naming {min(seconds):.2f} s of {whole:.2f} s, {min(seconds) / whole:.1%}")


if __name__ == "__main__":
    main()
