"""An analysis in the pieces that the pipeline runs, one to a task, from files to files.

`loaded.h5ad` is the study after its first two steps, and `STEP.result.h5ad` each later step's result.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import pandas as pd

from eqcell.analysis import intake
from eqcell.analysis.analyze import complete, write_report
from eqcell.analysis.checks import TO_COME, check_cells, check_columns, check_sheet
from eqcell.analysis.options import LATER
from eqcell.analysis.step import run_step
from eqcell.io.atomic import write_text
from eqcell.io.exchange import built, hand_on, take_over
from eqcell.io.folders import MARKET
from eqcell.io.results import Results
from eqcell.steps import has_part, part_of
from eqcell.steps.load.samples import Sample, samples_in
from eqcell.study import Result, Study
from eqcell.study.keys import moved_columns

LOADED, SHARED = "loaded.h5ad", "shared.h5ad"


def load(staged: Sequence[Path], origins: Sequence[str], chosen: dict[str, Any], folder: Path, outlined: bool) -> None:
    """Take in a lone matrix at once, unless only `outlined`. Else write `samples/N.json`: each one, and what to stage.

    Samples are named after their paths, so the inputs are first linked to under the paths of their `origins`.
    """
    mirror = folder.absolute() / "given"
    paths = [mirror / origin.replace("://", ":/").lstrip("/") for origin in origins]
    for path, target in zip(paths, staged, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():  # else it is given twice, which `samples_in` refuses by name
            path.symlink_to(target.absolute())
    samples = samples_in(paths, exists=lambda path: True)  # the pipeline looks for what a sheet names
    if samples[0].alone and not outlined and not _needs_its_folder(paths[0]):
        _hand_on_study(intake.take_in(samples, chosen, Results(folder)), folder)
        return
    for number, sample in enumerate(samples):
        path = Path(str(sample.matrix))
        whole, member = (path.parent, path.name) if _needs_its_folder(path) else (path, "")
        origin = re.sub(r"^/?(\w+):/+", r"\1://", str(whole).removeprefix(str(mirror)))
        described = {"stage": origin, "sample": vars(replace(sample, matrix=member))}
        write_text(folder / f"samples/{number:05d}.json", json.dumps(described))


def judge(description: Path, staged: Path, chosen: dict[str, Any], folder: Path) -> None:
    """Read and judge the sample that `load` described."""
    sample = _sample(description)
    judged = intake.judge(replace(sample, matrix=staged / str(sample.matrix)), chosen)
    hand_on(folder / f"{description.stem}.judged.h5ad", judged)


def join(descriptions: Iterable[Path], judged: Iterable[Path], chosen: dict[str, Any], folder: Path) -> None:
    """Join what `judge` wrote into `loaded.h5ad`."""
    samples = [_sample(path) for path in sorted(descriptions)]
    parts = [built(intake.Judged, take_over(path)) for path in sorted(judged)]
    _hand_on_study(intake.kept_in(Results(folder), lambda: intake.joined(samples, parts, chosen)), folder)


def check(path: Path, chosen: dict[str, Any]) -> None:
    """Hold the options to the loaded cells or, before any read is counted, to `sheet.json`."""
    if path.name == LOADED:
        with h5py.File(path) as file:
            check_cells(ad.io.read_elem(file["obs"]), chosen)
    elif not chosen["load"].metadata:
        sheet = json.loads(path.read_bytes())
        samples = pd.DataFrame(sheet["samples"], dtype=object)
        check_columns(samples, chosen.values(), TO_COME, f"{sheet['name']} has")
        check_sheet(samples, chosen)


def run(step: str, files: Sequence[Path], options: Any, folder: Path, shards: int | None = None) -> None:
    """Write a step's result. One that scatters may instead write `shared.h5ad` and `shard_N.h5ad`."""
    how = partial(part_of(step, "scatter").scatter, shards=shards) if has_part(step, "scatter") else None
    found = run_step(_study(files), step, options, may_skip=True, how=how)
    if isinstance(found, Result):
        hand_on(folder / f"{step}.result.h5ad", found)
    else:
        hand_on(folder / SHARED, found[0])
        for number, shard in enumerate(found[1], 1):
            hand_on(folder / f"shard_{number:05d}.h5ad", shard)


def work(step: str, shared: Path, shard: Path, options: Any, folder: Path) -> None:
    """Write what a step makes of one shard, as `done_shard_N.h5ad`."""
    hand_on(folder / f"done_{shard.name}", part_of(step, "scatter").work(take_over(shared), take_over(shard), options))


def gather(step: str, files: Sequence[Path], options: Any, folder: Path) -> None:
    """Write a step's result, given `shared.h5ad` and all that `work` wrote beside the study's files."""
    shared = take_over(next(path for path in files if path.name == SHARED))
    done = [take_over(path) for path in sorted(files, key=lambda path: path.name) if path.name.startswith("done_")]
    how = partial(part_of(step, "scatter").gather, shared=shared, done=done)
    hand_on(folder / f"{step}.result.h5ad", run_step(_study(files), step, options, may_skip=True, how=how))


def assemble(files: Sequence[Path], chosen: dict[str, Any], folder: Path, title: str) -> None:
    """Write all that `eqcell analyze` does, from the steps' results. Those with nothing to do have had no task."""
    results = Results(folder)
    moved = moved_columns(complete(_loaded(files), _results(files), chosen, results))
    write_report(results, moved, chosen, title)


def _loaded(files: Sequence[Path]) -> Study:
    return Study.of(ad.read_h5ad(next(path for path in files if path.name == LOADED)))


def _study(files: Sequence[Path]) -> Study:
    study = _loaded(files)
    for step, result in _results(files).items():
        study.add(step, result)
    return study


def _results(files: Sequence[Path]) -> dict[str, Result]:
    paths = {path.name.removesuffix(".result.h5ad"): path for path in files}
    return {step: built(Result, take_over(paths[step])) for step in LATER if step in paths}


def _hand_on_study(study: Study, folder: Path) -> None:
    Results(folder).write_matrix(LOADED, study.adata)


def _sample(description: Path) -> Sample:
    return Sample(**json.loads(description.read_bytes())["sample"])


def _needs_its_folder(matrix: Path) -> bool:
    """A Matrix Market file has its names in the files beside it."""
    return bool(MARKET.fullmatch(matrix.name))
