"""The first two steps. Each matrix is read and judged alone, and the cells that are kept are joined."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

from eqcell.analysis.checks import check_cells, check_sheet
from eqcell.analysis.raw import write_raw
from eqcell.analysis.step import run_step
from eqcell.errors import InputError
from eqcell.io.notes import NOTES
from eqcell.io.records import digest
from eqcell.io.results import Results
from eqcell.io.tcc import gene_counts
from eqcell.steps.load import run as load
from eqcell.steps.load.join import join
from eqcell.steps.load.samples import Sample
from eqcell.steps.quality import run as quality
from eqcell.steps.quality.earlier import measured_again, renamed
from eqcell.steps.quality.measures import is_unfiltered
from eqcell.steps.quality.options import Options as QualityOptions
from eqcell.steps.quality.status import CELL
from eqcell.study import Result, Study
from eqcell.study.keys import remove
from eqcell.study.study import with_matrix

_SHAPING = ("seed", "doublets", "sample_column")  # the options for which cells that were kept are measured again

log = logging.getLogger("eqcell")


@dataclass
class Judged:
    """One matrix's kept cells."""

    adata: ad.AnnData
    quality: Result
    notes: list[str]  # of its reader
    digest: str  # of the whole matrix


def take_in(samples: list[Sample], chosen: dict[str, Any], results: Results | None) -> Study:
    """Return the study after `load` and `quality`. With `results`, also write the matrices that those make."""
    if samples[0].columns:
        check_sheet(pd.DataFrame([{"sample": sample.name, **sample.columns} for sample in samples]), chosen)

    def taken_in() -> Study:
        return joined(samples, [judge(sample, chosen, results) for sample in samples], chosen)

    return taken_in() if results is None else kept_in(results, taken_in)


def kept_in(results: Results, taken_in: Callable[[], Study]) -> Study:
    """Write `tcc.h5ad` and `raw/` under a record of their own, which stays when only the analysis is run again."""
    with results.stage("keep", True) as record:
        study = taken_in()
        if study.has_classes and not results.is_input("tcc.h5ad"):
            results.write_matrix("tcc.h5ad", with_matrix(study.adata, study.adata.X))
        record.matrices.append(study.results["load"].figures["digest"])
    return study


def judge(sample: Sample, chosen: dict[str, Any], raw: Results | None = None) -> Judged:
    """Read one matrix and choose its cells. If it is alone and unfiltered, `raw` gets all its rows' gene counts."""
    study, options = load.read(sample, chosen["load"]), chosen["quality"]
    notes = [note if sample.alone else f"{sample.name}: {note}" for note in study.adata.uns.pop(NOTES, [])]
    if sample.alone:
        check_cells(study.obs, chosen)
    if not options.flags() and (earlier := study.results.pop("quality", None) or _judged_in_format_1(study, sample)):
        judgement = _up_to_date(earlier, study, options)
        judgement = judgement if sample.alone else renamed(judgement, sample.name)
    else:
        judgement = run_step(study, "quality", options)
        if raw and sample.alone and (options.flags() or is_unfiltered(study.adata)):
            write_raw(study, judgement, raw)

    whole, kept = digest(study.adata), np.asarray(judgement.obs["status"] == CELL)
    adata = _kept_cells(study.adata, kept, list(judgement.obs))
    judgement.obs = {name: values[kept] for name, values in judgement.obs.items() if name != "status"}
    if not sample.alone:
        log.info("%s: %s cells.", sample.name, f"{adata.n_obs:,}")
    return Judged(adata, judgement, notes, whole)


def joined(samples: list[Sample], parts: list[Judged], chosen: dict[str, Any]) -> Study:
    """Join the judged matrices. `parts` is emptied on the way, so that no counts are held twice."""
    judgements, notes = [part.quality for part in parts], [note for part in parts for note in part.notes]
    if not any(part.adata.n_obs for part in parts):
        flags = " ".join(chosen["quality"].flags())
        alerts = " ".join(alert for judgement in judgements for alert in judgement.alerts)
        raise InputError(f"No cell passes {flags or 'the checks'}. {alerts} Loosen that, or give --keep-all.")
    if alone := samples[0].alone:
        adata, whole = parts[0].adata, parts[0].digest
        genes = [gene_counts(adata[:0].copy()).var_names.to_series()]
    else:
        matrices = [parts.pop(0).adata for _ in samples]
        adata, genes = join(matrices, [sample.name for sample in samples], notes)
        adata.obs, whole = load.with_columns(adata.obs, samples, chosen["load"]), digest(adata)
        check_cells(adata.obs, chosen)

    study, loaded = Study(adata), load.described(adata, samples, notes, chosen["load"])
    loaded.figures["digest"] = whole
    study.add("load", loaded)
    judgement = judgements[0]
    if not (alone and judgement.summary):  # else it is whole already
        judgement = quality.joined(judgements, genes, chosen["quality"])
    study.add("quality", replace(judgement, uns=judgement.uns | judgement.tables, parameters=judgements[0].parameters))
    return study


def _up_to_date(earlier: Result, study: Study, options: QualityOptions) -> Result:
    """Keep the cells that passed before, and measure them again if these options would change their measures."""
    if earlier.obs and all(earlier.parameters.get(name) == getattr(options, name) for name in _SHAPING):
        judgement = earlier
    else:
        judgement = measured_again(earlier, run_step(study, "quality", replace(options, keep_all=True)))
    # Unlike an analysis, `tl.quality` leaves the rows that did not pass in the matrix.
    status = earlier.obs.get("status", np.full(study.adata.n_obs, CELL))
    return replace(judgement, obs=judgement.obs | {"status": status})


def _kept_cells(adata: ad.AnnData, kept: np.ndarray, measures: list[str]) -> ad.AnnData:
    """Return these rows, without what an earlier judgement left."""
    remove(adata, "quality")
    adata = adata if kept.all() else adata[kept].copy()
    adata.uns.pop("unfiltered", None)
    if "format" in adata.uns.get("eqcell", {}):  # eqcell wrote the file, so the columns are not the user's
        adata.obs = adata.obs.drop(columns=measures, errors="ignore")
    return adata


def _judged_in_format_1(study: Study, sample: Sample) -> Result | None:
    """A `tcc.h5ad` of format 1 does not tell what was dropped from it, but the folder that it lies in does."""
    path = sample.matrix
    if not isinstance(path, Path) or path.name != "tcc.h5ad" or study.adata.uns.get("eqcell", {}).get("format") != 1:
        return None
    folder = Results(path.resolve().parent)
    if (record := folder.records().get("keep")) is None or record.format != 1 or path.name not in record.files:
        return None
    tables = {name: table for name in ("dropped", "knee") if (table := folder.table(f"{name}.csv")) is not None}
    summary = f"Took the {study.adata.n_obs:,} cells that were kept when the reads were counted."
    return Result(
        tables=tables, figures=record.figures, alerts=record.alerts, summary=summary, parameters=record.parameters
    )
