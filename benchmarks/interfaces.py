"""Every feature through the pipeline, the command line and Python, cold and warm, at two sizes, beside its peer.

It needs `pip install '.[bench]'`; see docs/benchmarks/interfaces.md.
"""

import json
import os
import shutil
import sys
import time
from dataclasses import astuple, replace
from functools import partial
from math import inf, nan
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import click
import pandas as pd
import peers
from measure import Cost, cost_of

import eqcell
from eqcell.compute import thread_count
from eqcell.io.tenx import write_tenx
from eqcell.reads import kallisto

EQCELL = Path(sys.executable).with_name("eqcell")
TIMED_CALL = Path(__file__).with_name("timed_call.py")
DESIGN = "--droplets --genes 8000 --isoforms 2.5 --depth 1200 --duplicates 0.2 --shares 30,22,16,12,9,6,3,2"
DESIGN += " --markers 25 --type-switches 80 --read-length 90 --ambient 8 --donors 3 --batches 2 --batch-effect 0.1"
COMPARISON = "--condition", "batch", "--control", "batch1", "--covariates", "donor"
ATLAS_CELLS = 2000
LONG = 15  # seconds of `count` or `analyze`, past which Python, with the same work from files to files, is not timed
STEPS = "ambient", "cluster", "annotate", "markers", "isoforms", "compare", "quantify", "evaluate"
FEATURES = "count", "quality", *STEPS, "report", "analyze"
# The pipeline's processes, by feature.
TASKS = {"count": ":READS:|:LOAD", "quality": ":LOAD", "report": ":ASSEMBLE", "analyze": "EQCELL:(?!READS)"}
TASKS |= {step: f":{step.upper()}" for step in STEPS}

Costs = dict[str, dict[str, Cost]]  # by feature, then by column
sizes = click.option("--cells", "sizes", multiple=True, default=[2000, 20_000], help="Sizes of the inputs.")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=Path)
@sizes
def prepare(folder: Path, sizes: tuple[int, ...]) -> None:
    """Simulate the reads, and make from them what each feature starts from."""
    for cells in sizes:
        study = folder.resolve() / str(cells)
        if not (study / "samples.csv").exists():
            numbers = "--cells", cells, "--empty-droplets", cells, "--barcodes", peers.onlist()
            cost_of(EQCELL, "simulate", "reads", *DESIGN.split(), *numbers, "-o", study)
        if not (study / "counted/tcc.h5ad").exists():
            built = next(folder.resolve().glob("*/counted/index"), None)  # all sizes have the same transcripts
            reference = ("--index", built) if built else ("--transcriptome", "cdna.fa.gz", "--t2g", "t2g.tsv")
            cost_of(EQCELL, "count", "samples.csv", "--protocol", "10xv3", *reference, "-o", "counted", cwd=study)
        write_genes(study)
        cost_of(EQCELL, "cluster", "genes.h5ad", "--no-doublets", "-o", "clustered", cwd=study)


def write_genes(study: Path) -> None:
    """Write the counted cells by genes: as one matrix, as Cell Ranger's files, and as a labelled atlas."""
    genes = eqcell.gene_counts(eqcell.read_counts(study / "counted/tcc.h5ad"))
    truth = pd.read_csv(study / "truth/cells.csv", usecols=["sample", "barcode", "cell_type"])
    types = genes.obs[["sample", "barcode"]].astype(str).merge(truth, "left")["cell_type"].to_numpy()
    genes = ad.AnnData(genes.X, genes.obs[["sample", "donor", "batch"]], genes.var[[]])
    genes.write_h5ad(study / "genes.h5ad")
    atlas = ad.AnnData(genes.X, pd.DataFrame({"cell_type": types}, genes.obs_names), genes.var)[pd.notna(types)]
    atlas[:: max(atlas.n_obs // ATLAS_CELLS, 1)].copy().write_h5ad(study / "atlas.h5ad")
    (study / "matrices").mkdir(exist_ok=True)
    samples = genes.obs.groupby("sample", observed=True).indices
    for sample, rows in samples.items():
        write_tenx(study / f"matrices/{sample}.h5", genes.X[rows], genes.obs_names[rows], genes.var)
    sheet = pd.DataFrame({"sample": list(samples), "matrix": [f"{sample}.h5" for sample in samples]})
    sheet.to_csv(study / "matrices/samples.csv", index=False)


def run(study: Path, *command: object) -> Cost:
    """Run eqcell in an empty folder, with the benchmark's own cache of compiled kernels."""
    with TemporaryDirectory(dir=study) as scratch:
        return cost_of(*command, cwd=scratch, env=os.environ | {"NUMBA_CACHE_DIR": str(study.parent / "cache")})


def counting(study: Path) -> list[object]:
    return [study / "samples.csv", "--protocol", "10xv3", "--index", study / "counted/index"]


def atlas(study: Path) -> list[object]:
    return ["--atlas", study / "atlas.h5ad", "--atlas-labels", "cell_type"]


def by_command(study: Path, feature: str) -> Cost:
    """Features work on genes, as their peers do, unless they need classes. `report` draws what `analyze` left."""
    genes, classes, earlier = study / "genes.h5ad", study / "counted/tcc.h5ad", ("--earlier", study / "clustered")
    words = {
        "count": counting(study),
        "cluster": [genes, "--no-doublets"],  # which are timed under quality
        "annotate": [genes, *earlier, *atlas(study)],
        "isoforms": [classes],
        "compare": [genes, *earlier, *COMPARISON],
        "quantify": [classes, *earlier],
        "evaluate": [genes, *earlier],
        "report": [study / "analysed"],
        "analyze": [study / "matrices/samples.csv"],
    }
    if feature == "analyze":
        shutil.rmtree(study / "analysed", ignore_errors=True)
    out = study / "analysed" if feature == "analyze" else "out"
    return run(study, EQCELL, feature, *words.get(feature, [genes]), "-o", out)


def calls_of(cost: Cost) -> list[tuple[float, ...]]:
    """Return the seconds that each of timed_call.py's calls took, and when it ended."""
    return [tuple(map(float, line.split()[1:])) for line in cost.printed.splitlines() if line.startswith("timed ")]


def by_peer(study: Path, feature: str, patience: float) -> dict[str, Cost]:
    """Time a peer in one process. Its command is that process up to the end of the first call."""
    command = [sys.executable, TIMED_CALL, "peer", feature, study]
    if feature == "count":
        command = peers.kb(study / "counted/index/kallisto.idx", study / "t2g.tsv", study / "samples.csv")
    with TemporaryDirectory(dir=study) as scratch:
        start, cost = time.time(), cost_of(*command, cwd=scratch, patience=patience)
    if not (calls := calls_of(cost)):
        return {"peer command": cost}
    (first, end), *later = calls
    costs = {"peer command": Cost(end - start, cost.peak_gb), "peer first": Cost(first, nan)}
    return costs | ({"peer later": Cost(min(later)[0], nan)} if later else {})


def of_feature(study: Path, feature: str, patience: float) -> Costs:
    costs = {} if feature == "quality" else {"command": by_command(study, feature)}  # it has no command
    if feature == "report":  # it has no function, and no peer
        return {feature: costs}
    if feature not in ("count", "analyze") or costs["command"].wall < LONG:
        first, *later = calls_of(run(study, sys.executable, TIMED_CALL, "eqcell", feature, study))
        costs |= {"first": Cost(first[0], nan)} | ({"later": Cost(min(later)[0], nan)} if later else {})
    ours = costs.get("command") or costs["first"]
    return {feature: costs | by_peer(study, feature, max(patience, 2.1 * ours.wall))}


def of_cold(study: Path) -> Costs:
    """Run the commands in turn from an empty cache, so that each compiles what no earlier one has."""
    shutil.rmtree(study.parent / "cache", ignore_errors=True)
    return {feature: {"cold": by_command(study, feature)} for feature in ("count", *STEPS, "analyze", "report")}


def of_pipeline(study: Path) -> Costs:
    """Return the whole run, and by feature the summed time of its tasks. Nextflow's memory samples miss short ones."""
    (config := study / "raw.config").write_text("trace.raw = true")
    shutil.rmtree(out := study / "piped", ignore_errors=True)
    flags = "--input", *counting(study), *atlas(study), *COMPARISON, "--outdir", out
    whole, tasks = run(study, EQCELL, "run", "-c", config, *flags), pd.read_csv(out / "pipeline/trace.tsv", sep="\t")
    seconds = {
        feature: tasks["realtime"][tasks["name"].str.contains(own)].sum() / 1000 for feature, own in TASKS.items()
    }
    return {feature: {"pipeline": Cost(own, nan)} for feature, own in seconds.items()} | {"all": {"pipeline": whole}}


def of_floors(study: Path) -> Costs:
    """What no change to eqcell could save."""
    (empty := study / "empty.nf").write_text("workflow {}")
    options = "-i", study / "counted/index/kallisto.idx", "-x", "10xv3", "-t", thread_count(), "--fr-stranded"
    commands = {
        "`kallisto bus`": kallisto.command("bus", *options, "-o", "out", *sorted(study.glob("reads/*"))),
        "importing AnnData and numba": [sys.executable, "-c", "import anndata, numba, os; os._exit(0)"],
        "an empty Nextflow run": [EQCELL, "nextflow", "run", empty],
    }
    return {"floors": {name: run(study, *words) for name, words in commands.items()}}


@main.command("time")
@click.argument("folder", type=Path)
@sizes
@click.option("--only", multiple=True, type=click.Choice([*FEATURES, "cold", "pipeline", "floors"]), help="Redo these.")
@click.option("--patience", default=40.0, help="Seconds after which a peer is stopped, or 2.1 times eqcell's if more.")
@click.option("--minutes", default=inf, help="Start nothing more after so long.")
def time_all(folder: Path, sizes: tuple[int, ...], only: tuple[str, ...], patience: float, minutes: float) -> None:
    """Time what has not been timed yet, saving each part as it ends, and print the tables."""
    compiled, deadline = False, time.perf_counter() + 60 * minutes
    for cells in sorted(sizes):
        study = folder.resolve() / str(cells)
        parts = {"cold": of_cold, "floors": of_floors} if cells == min(sizes) else {}
        for feature in "analyze", "report", "quality", *STEPS, "count":
            parts[feature] = partial(of_feature, feature=feature, patience=patience)
        for name, part in (parts | {"pipeline": of_pipeline}).items():
            saved, start = study / f"times/{name}.json", time.perf_counter()
            if start > deadline or (name not in only if only else saved.exists()):
                continue
            if name != "cold" and not compiled:
                run(study, EQCELL, "warm-up")
                compiled = True
            costs = part(study)
            saved.parent.mkdir(exist_ok=True)
            saved.write_text(json.dumps(costs, default=lambda cost: astuple(replace(cost, printed=""))))
            click.echo(f"{cells:,} cells, {name}: done in {time.perf_counter() - start:.0f} s", err=True)
    click.get_current_context().invoke(table, folder=folder, sizes=sizes)


@main.command()
@click.argument("folder", type=Path)
@sizes
def table(folder: Path, sizes: tuple[int, ...]) -> None:
    """Print what has been timed, as Markdown."""
    for cells in sorted(sizes):
        costs: Costs = {feature: {} for feature in (*FEATURES, "all", "floors")}
        for saved in folder.glob(f"{cells}/times/*.json"):
            for feature, own in json.loads(saved.read_text()).items():
                costs[feature] |= {column: Cost(*values) for column, values in own.items()}
        floors = "; ".join(f"{name} {entry(cost, memory=False)} s" for name, cost in costs.pop("floors").items())
        rows = [{"": feature} | row_of(own) for feature, own in costs.items()]
        columns = [name for name in rows[0] if not name or any(row[name] for row in rows)]
        lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in rows)]
        print(f"### {cells:,} cells\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")
        print(f"\nFloors: {floors}.\n" if floors else "")


def row_of(costs: dict[str, Cost]) -> dict[str, str]:
    def entries(*names: str, memory: bool = True) -> str:
        return " / ".join(entry(costs[name], memory) for name in names if name in costs)

    def ratio(name: str) -> str:
        if not (ours := costs.get(name)) or not (peer := costs.get(f"peer {name}")):
            return ""
        return f"{'' if peer.finished else 'over '}{peer.wall / ours.wall:.1f}"

    return {
        "Pipeline": entries("pipeline"),
        "Cold command": entries("cold", memory=False),
        "Command": entries("command"),
        "Peer's command": entries("peer command"),
        "Command, times as fast": ratio("command"),
        "Python": entries("first", "later"),
        "Peer's Python": entries("peer first", "peer later"),
        "Later call, times as fast": ratio("later"),
    }


def entry(cost: Cost, memory: bool) -> str:
    seconds = f"{cost.wall:.{1 + (cost.wall < 1)}f}" if cost.finished else f"over {cost.wall:.0f}"
    return f"{seconds} ({cost.peak_gb:.1f} GB)" if memory and cost.peak_gb > 0 else seconds


if __name__ == "__main__":
    main()
