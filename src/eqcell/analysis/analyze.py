"""A study through all of its steps, in one process: the pipeline from `load` on."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import anndata as ad

from eqcell.analysis import report
from eqcell.analysis.intake import take_in
from eqcell.analysis.options import FILES, INTAKE, LATER, chosen_among
from eqcell.analysis.step import keys_of, run_step, write_step
from eqcell.analysis.versions import versions
from eqcell.errors import InputError
from eqcell.io.counts import as_read
from eqcell.io.records import digest
from eqcell.io.results import Results
from eqcell.steps.load.samples import Sample, files_read, samples_in
from eqcell.study import Result, Study
from eqcell.study.keys import moved_columns
from eqcell.study.study import with_matrix

Matrix: TypeAlias = str | Path | ad.AnnData
_SHOWN = ("cluster", "annotate", "markers")  # once one of these has run anew, study.h5ad is out of date


def analyze(
    counts: Matrix | Iterable[str | Path] | Mapping[str, Matrix], outdir: str | Path | None = "results", **options: Any
) -> ad.AnnData:
    """Do what `eqcell analyze` does, and return the study as `study.h5ad` holds it.

    Parameters
    ----------
    counts
        A sheet of matrices, a folder of runs, one matrix or several, an AnnData, or matrices by their samples' names.
        No object that is given is changed.
    outdir
        Folder for the results and the report; with None, nothing is written.
    options
        The command's flags, with `_` for `-`.
    """
    chosen, (samples, paths) = chosen_among(options), _samples(counts)
    if outdir is None:
        study = take_in(samples, chosen, None)
        for step in LATER:
            study.add(step, run_step(study, step, chosen[step], may_skip=True))
        whole = study.for_scanpy()
    else:
        results = _folder(Path(outdir), samples, paths, chosen)
        whole = _written(samples, chosen, results)
        write_report(results, moved_columns(whole), chosen, _title(paths))
    # So far X shares these with the counts, which a change of X in place would spoil.
    whole.X.indices, whole.X.indptr = whole.X.indices.copy(), whole.X.indptr.copy()
    return whole


def command(counts: Iterable[Path], outdir: Path, **options: Any) -> None:
    """Do the same in less memory: with the large matrices on disk, and the study let go of before the report."""
    chosen, (samples, paths) = chosen_among(options), _samples(counts)
    results = _folder(outdir, samples, paths, chosen)
    moved = moved_columns(_written(samples, chosen, results, spills=True))
    write_report(results, moved, chosen, _title(paths))


def complete(
    study: Study, done: dict[str, Result], chosen: dict[str, Any], results: Results, *, spills: bool = False
) -> ad.AnnData:
    """Add the later steps to a study that has been taken in, running those that are not `done`, and write it all."""
    matrices = write_intake(study, results)
    for step in LATER:
        result = done.get(step) or run_step(study, step, chosen[step], may_skip=True)
        study.add(step, result)
        if spills:
            study.spill(results.home)
        write_step(results, study, step, result, chosen[step].needs(), matrices)
    whole = study.for_scanpy()
    with results.stage("study") as record:
        record.matrices, record.used = [*matrices, digest(study.genes)], keys_of(study, _SHOWN)
        results.write_matrix("study.h5ad", whole)
        with results.writing("versions.yml") as path:
            path.write_text(versions(results), encoding="utf-8")
        results.conclude(f"The study has {whole.n_obs:,} cells and {whole.n_vars:,} genes.", "study.h5ad")
    return whole


def write_intake(study: Study, results: Results) -> list[str]:
    """Write what the first steps found, and return the digest of the cells that they kept."""
    matrices = [digest(study.adata)]
    for step in INTAKE:
        write_step(results, study, step, study.results[step], (), [study.results["load"].figures["digest"], *matrices])
    return matrices


def write_report(results: Results, moved: dict[str, str], chosen: dict[str, Any], title: str) -> None:
    """Write the page. `moved` has the new names of the user's columns that made room for eqcell's."""
    options = chosen["report"].renamed(moved).values()
    report.run(results, **options | {"title": options["title"] or title or None})


def _written(samples: list[Sample], chosen: dict[str, Any], results: Results, spills: bool = False) -> ad.AnnData:
    with results.all_at_once() as fresh:
        return complete(take_in(samples, chosen, fresh), {}, chosen, fresh, spills=spills)


def _folder(outdir: Path, samples: list[Sample], paths: list[Path], chosen: dict[str, Any]) -> Results:
    """Return the output folder, or refuse one in which a result would replace an input or a user's file."""
    matrices = [file for one in samples if isinstance(one.matrix, Path) for file in files_read(one.matrix)]
    results = Results(outdir, inputs=[*paths, *matrices, *(path for own in chosen.values() for path in own.paths())])
    results.check_not_input("study.h5ad")
    results.check_free(FILES)
    return results


def _title(paths: list[Path]) -> str:
    return ", ".join(path.absolute().name for path in paths[:3])


def _samples(counts: Any) -> tuple[list[Sample], list[Path]]:
    """Return the samples, and the paths that the user gave for them."""
    if isinstance(counts, ad.AnnData):
        return [Sample("sample", _matrix(counts, "The AnnData"), alone=True)], []
    if isinstance(counts, Mapping) and counts:
        return [Sample(str(name), _matrix(given, str(name))) for name, given in counts.items()], []
    given = [counts] if isinstance(counts, str | Path) else list(counts)
    if any(isinstance(one, ad.AnnData) for one in given):
        raise InputError("A list of AnnData names no samples. Give a dictionary: {'a': first, 'b': second}.")
    paths = list(map(Path, given))
    return samples_in(paths), paths


def _matrix(given: Matrix, name: str) -> Path | ad.AnnData:
    if not isinstance(given, ad.AnnData):
        return Path(given)
    given = given.to_memory() if given.isbacked else given
    return as_read(with_matrix(given, given.X), name)
