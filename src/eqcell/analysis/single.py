"""One step alone, on every cell of a matrix: as a command, or as a tool on an AnnData."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import anndata as ad

from eqcell.analysis.options import OPTIONS, chosen_among
from eqcell.analysis.step import run_step, write_step
from eqcell.errors import InputError
from eqcell.io.counts import read_counts
from eqcell.io.distances import ARRAY_SUFFIXES, read_distances
from eqcell.io.records import Record, digest
from eqcell.io.results import Results
from eqcell.steps import has_part, part_of
from eqcell.steps.load.samples import files_read
from eqcell.study import Study, add
from eqcell.study.keys import remove
from eqcell.study.ledger import ledger_of, runs_in_use

log = logging.getLogger("eqcell")


def command(
    step: str, counts: Path, outdir: Path, *, earlier: Path | None = None, precomputed: bool = False, **given: Any
) -> None:
    """Read a matrix, or for `cluster` the distances between cells, and write a step's files."""
    chosen = chosen_among(given, {name: OPTIONS[name] for name in (step, "load")})
    load, options = chosen["load"], chosen[step].values()
    results = Results(outdir, inputs=[*files_read(counts), *load.paths(), *chosen[step].paths()])
    if step == "cluster" and (precomputed or counts.suffix.lower() in ARRAY_SUFFIXES):
        cells = read_distances(counts, load.metadata)
        run(step, cells, results, distances=cells.obsp.pop("distances"), **options)
    else:
        run(step, read_counts(counts, **load.values()), results, earlier=earlier, **options)


def run(step: str, adata: ad.AnnData, results: Results, *, earlier: Path | None = None, **given: Any) -> None:
    """Write a step's files. The results that it builds on are in `earlier`, by default the same folder."""
    results.check_free(OPTIONS[step].files)
    study, how, options = Study.of(adata), *_call(step, given)
    matrices = [digest(study.adata)]
    for used in options.needs():
        matrices += _recall(study, used, Results(earlier or results.folder), matrices[0])
    result = run_step(study, step, options, how=how)
    if "genes.h5ad" in options.files:
        study.add(step, result)
    write_step(results, study, step, result, options.needs(), matrices)


def tool(
    step: str, adata: ad.AnnData, study: Study, key_added: str | None, copy: bool, given: dict[str, Any]
) -> ad.AnnData | None:
    """Run a step on the study that `adata` was seen as, and write its result into `adata` or a copy."""
    how, options = _call(step, given)
    if "annotate" in options.needs() and _named_before_clustering(adata):
        log.warning("The names are of earlier clusters, and are not used. Run `tl.annotate` again.")
        study.results.pop("annotate", None)
        remove(study.adata, "annotate")
    result = run_step(study, step, options, how=how)
    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    elif adata.is_view:
        adata.obs = adata.obs.copy()  # which makes it an object of its own, as scanpy's tools do
    add(adata, step, result, key_added)
    return adata if copy else None


def _named_before_clustering(adata: ad.AnnData) -> bool:
    ledger = ledger_of(adata)
    order = {step: list(ledger).index(run) for step, run in runs_in_use(ledger).items()}
    return "annotate" in order and order["annotate"] < order.get("cluster", -1)


def _call(step: str, given: dict[str, Any]) -> tuple[Any, Any]:
    """Part the options from the one array that a step takes beside them."""
    arrays = {"distances": given.pop("distances")} if "distances" in given else {}
    return partial(part_of(step, "run").run, **arrays), chosen_among(given, {step: OPTIONS[step]})[step]


def _recall(study: Study, step: str, folder: Results, matrix: str) -> list[str]:
    """Add an earlier step's result from its files, if there are any. Return the digests of its input."""
    if not has_part(step, "recall") or (result := part_of(step, "recall").recall(study, folder)) is None:
        return []
    record = folder.records().get(step, Record({}))
    if matrix not in record.matrices and any(own.split(":")[0] == matrix.split(":")[0] for own in record.matrices):
        raise InputError(
            f"The results of `eqcell {step}` in {folder.folder} are of other counts. Run it on this matrix first."
        )
    result.parameters, result.figures = record.parameters, record.figures
    study.add(step, result)
    return record.matrices
