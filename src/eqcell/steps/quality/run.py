"""Judge the rows of one matrix, and join the judgements of several."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.compute import in_parallel
from eqcell.io.cell_list import listed_cells
from eqcell.io.features import mitochondrial, spike_ins
from eqcell.io.tcc import library_of
from eqcell.numerics.blas import serial_blas
from eqcell.numerics.groups import as_groups
from eqcell.steps.quality import empties, methods
from eqcell.steps.quality.calling import TRANSCRIPTOME
from eqcell.steps.quality.doublets import FLAGGED
from eqcell.steps.quality.measures import is_unfiltered, measures, surely_wells
from eqcell.steps.quality.options import Options
from eqcell.steps.quality.status import CELL, EMPTY, Rows, judged
from eqcell.steps.quality.verdicts import TABLE, alerts_of, figures_of, summary_of, with_verdicts
from eqcell.study import Result, Study

_KNEE_POINTS = 200


def run(study: Study, options: Options) -> Result:
    """Return `obs['status']` and the quality of every row. An analysis goes on with those whose status is `CELL`."""
    found, own, library = Result(), measures(study), library_of(study.adata)
    cells = study.obs.assign(**own)
    if not library:  # a column of that name is then the user's, of unknown meaning
        cells = cells.drop(columns="rate", errors="ignore")
    if options.cell_list:
        cells["listed"] = listed_cells(cells.assign(sample=study.samples), options.cell_list, found.alerts)
    if not (mito := mitochondrial(study.genes.var)).any() and not options.flags():
        found.alerts.append(methods.NO_MITOCHONDRIA)
    counts, unfiltered, units = sparse.csr_array(study.genes.X), is_unfiltered(study.adata), _units(study)
    ignored = mito | spike_ins(study.genes.var)

    def judge(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        part = counts[rows]
        mito_counts = part @ mito.astype(np.int32)
        if ignored.any():
            part.data[ignored[part.indices]] = 0
            part.eliminate_zeros()
        return judged(Rows(cells.iloc[rows], part, mito_counts, library, unfiltered), options)

    with serial_blas():
        outcomes = in_parallel(judge, units.values())
    status, scores = np.empty(len(own), object), np.zeros(len(own))
    for rows, (said, scored) in zip(units.values(), outcomes, strict=True):
        status[rows], scores[rows] = said, 0 if scored is None else scored
    if sought := any(scored is not None for _, scored in outcomes):
        own["doublet_score"] = scores
    own = own.assign(doublet=scores > FLAGGED, status=pd.Categorical(status))

    found.obs = {name: column.array if name == "status" else column.to_numpy() for name, column in own.items()}
    found.tables = {TABLE: _samples(study, own, units, options), "dropped": _dropped(study.obs, own)}
    if unfiltered and (not library or library.barcoded):
        curves = (_knee_curve(own.iloc[rows]).assign(sample=sample) for (sample, _), rows in units.items())
        found.tables["knee"] = pd.concat(curves, ignore_index=True)[["sample", "counts", "rank", "called"]]
    if not options.flags():  # droplets that the user left out may well be cells
        found.uns = empties.summed(counts, study.genes.var_names, study.samples, status == EMPTY)
    found.methods, found.references = methods.of(options, own, called=(status == EMPTY).any(), doublets=sought)
    return _concluded(found)


def joined(parts: list[Result], genes: list[pd.Series], options: Options) -> Result:
    """Make one result of one or more matrices' results, whose `obs` are by now of the kept cells, without `status`.

    `genes` maps each matrix's names of genes to the study's.
    """
    cells = pd.concat([pd.DataFrame(part.obs) for part in parts if len(part.obs["counts"])], ignore_index=True)
    tables: dict[str, list[pd.DataFrame]] = {}
    for name, table in (named for part in parts for named in part.tables.items()):
        tables.setdefault(name, []).append(table)
    settled = {alert for table in tables.get(TABLE, []) for alert in alerts_of(table)}
    found = Result(
        obs={name: column.to_numpy() for name, column in cells.fillna({"doublet_score": 0}).items()},
        uns=empties.joined([part.uns for part in parts], genes),
        tables={name: pd.concat([t for t in own if len(t)] or own, ignore_index=True) for name, own in tables.items()},
        alerts=list(dict.fromkeys(alert for part in parts for alert in part.alerts if alert not in settled)),
        methods=list(dict.fromkeys(sentence for part in parts for sentence in part.methods)),
        references=list(dict.fromkeys(work for part in parts for work in part.references)),
    )
    return _concluded(found)


def _concluded(found: Result) -> Result:
    """Add the verdicts, and the figures and alerts that follow from the table of samples."""
    samples = found.tables[TABLE]
    samples = with_verdicts(samples.fillna({"plate": ""}))
    figures = {name: int(samples[name].sum()) for name in ("cells", "dropped", "empty_droplets", "doublets")}
    if "doublet_score" not in found.obs:
        del figures["doublets"]
    tables, alerts = found.tables | {TABLE: samples}, alerts_of(samples) + found.alerts
    return replace(
        found, tables=tables, uns=found.uns | tables, figures=figures, alerts=alerts, summary=summary_of(figures)
    )


def _units(study: Study) -> dict[tuple[str, str], np.ndarray]:
    """Return the rows of each set that is judged by itself, by its sample and its plate."""
    library = library_of(study.adata)
    by_plate = "plate" in study.obs and not (library and library.barcoded)
    plates = as_groups(study.obs["plate"]).add_categories("").fillna("") if by_plate else ""
    return pd.DataFrame({"sample": study.samples, "plate": plates}).groupby(["sample", "plate"], observed=True).indices


def _samples(study: Study, cells: pd.DataFrame, units: dict[Any, np.ndarray], options: Options) -> pd.DataFrame:
    library, rows = library_of(study.adata), []
    whole = study.genes.n_vars > TRANSCRIPTOME
    for (sample, plate), own in units.items():
        row = figures_of(cells.iloc[own], whole, by_rule=not options.flags())
        wells = surely_wells(library, study.obs.iloc[own], row["median_counts"])
        rows.append({"sample": sample} | ({"plate": plate} if plate else {}) | row | {"wells": wells})
    return pd.DataFrame(rows)


def _dropped(given: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """Return the dropped rows' reasons, columns and measures."""
    rows = ~own["status"].isin([CELL, EMPTY]).to_numpy()
    table = given[rows].assign(**own[rows].drop(columns=["status", "doublet", "doublet_score"], errors="ignore"))
    table = table.drop(columns=["cell", "reason", "status"], errors="ignore")
    table.insert(0, "reason", own["status"].to_numpy(object)[rows])
    return table.rename_axis("cell").reset_index()


def _knee_curve(cells: pd.DataFrame) -> pd.DataFrame:
    """Return one sample's counts by rank, at log-spaced ranks, with the share of cells since the rank before."""
    counts, called = cells["counts"].to_numpy(), (cells["status"] != EMPTY).to_numpy()
    order = np.lexsort((~called, -counts))
    ranks = np.unique(np.geomspace(1, len(order), _KNEE_POINTS).round().astype(int))
    share = np.diff(np.cumsum(called[order])[ranks - 1], prepend=0) / np.diff(ranks, prepend=0)
    return pd.DataFrame({"counts": counts[order[ranks - 1]], "rank": ranks, "called": share})
