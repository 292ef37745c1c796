"""Clustering the cells again as the study did, with fewer reads or other features, and what that says of the depth."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.compute import in_parallel
from eqcell.errors import NotApplicable
from eqcell.evaluation.agreement import adjusted_rand, confusion, error_rate
from eqcell.io.tcc import is_tcc, library_of
from eqcell.numerics.blas import serial_blas
from eqcell.steps.cluster import inputs
from eqcell.steps.cluster.cell_map import labels_of
from eqcell.steps.cluster.options import Options as Clustering
from eqcell.steps.evaluate import experiments
from eqcell.steps.evaluate.options import Options
from eqcell.steps.evaluate.subject import Subject
from eqcell.steps.evaluate.thinning import SHARES, reads_of, saturation, thinned
from eqcell.study import Result, Study

HOLDS = 0.8  # least ARI with the clusters of all reads
RETURNS = 0.5  # a cluster is lost if no other has a higher Jaccard index with it
SATURATED = 0.8  # past this, more reads find few new molecules
_SETTINGS = ("method", "k", "distance", "preference", "batch", "integrate", "sample_column", "seed")


def add_depth(found: Result, study: Study, subject: Subject, options: Options) -> None:
    """Add the tables `thinning` and, for classes, `representations`, and say in words whether the reads were enough."""
    clustering, reported = _clustering(study, options), study.results.get("cluster", Result()).obs.get("cluster")
    seen = Study(study.adata, study.results, clustering.sample_column or "sample")
    batches = inputs.integrated(inputs.batches_of(seen, clustering), clustering)
    subject = replace(subject, counts=inputs.clean_counts(study), batches=batches)
    shaping = study.singlets & (np.diff(subject.counts.indptr) > 0)
    shaping &= reported is None or np.asarray(reported) != "0"  # the cells that are not on the map
    if len(rows := subject.sample(experiments.RECLUSTERED, shaping)) < 2:
        raise NotApplicable("Fewer than two cells shaped the clusters.")
    if clustering.preference is not None:  # the cost of a cluster, against the sum of its cells' distances
        clustering = replace(clustering, preference=clustering.preference * len(rows) / shaping.sum())
    tables, clusters = reclustered(subject, rows, clustering, "abundances" in options.experiments)

    table, library = tables["thinning"], library_of(subject.adata)
    unit = "reads" if "saturation" in table or (library and not library.umis) else "counts"
    found.tables |= tables
    found.figures |= {"sampled_cells": len(rows), "thinned": unit}
    of = f" of {len(rows):,} sampled cells" if len(rows) < shaping.sum() else ""
    if reported is not None and not _holds(pd.DataFrame([_compared(np.asarray(reported)[rows], clusters)])).all():
        said = f"The clusters{of}, made again, differ from the study's, so thinning cannot tell if the {unit} sufficed."
    elif table["clusters"][0] == 1:
        said = f"There is one cluster{of}, so thinning cannot tell whether more reads would show others."
    else:
        holds = _holds(table) & (table["clusters"] == table["clusters"][0])
        share = found.figures["holds_to"] = table["share"][holds.cummin()].min()
        before, after = table["clusters"][:2]
        change = f"the {before} found at full depth become {after}, with an ARI of {table['ari'][1]:.2f}"
        said = (
            f"The clusters{of} hold down to {share:.0%} of the {unit}, so these were enough for them."
            if share < 1
            else f"The clusters{of} change with half of the {unit}: {change}. More may change them too."
        )
    if "saturation" in table:
        repeated = found.figures["saturation"] = table["saturation"][0]
        gain = "few" if repeated > SATURATED else "many"
        said += f" Saturation is {repeated:.0%}: more reads would find {gain} new molecules."
    found.figures["depth"] = said


def reclustered(
    subject: Subject, rows: np.ndarray, clustering: Clustering, abundances: bool
) -> tuple[dict[str, pd.DataFrame], np.ndarray]:
    """Return the tables, and the clusters of all counts, with which those compare."""
    counts, batches, random = subject.counts_of(rows), subject.batches_of(rows), np.random.default_rng(subject.seed)
    reads_per_umi = subject.reads_per_umi(rows)
    depths = list(thinned(counts, reads_per_umi, random))
    forms = {"genes": subject.genes(counts)} if is_tcc(subject.adata) else {}
    if abundances:
        forms["transcripts"] = _rounded_at_random(subject.transcripts(counts)[0], random)
    cluster = partial(labels_of, batch=batches, options=clustering)
    with serial_blas():
        found = in_parallel(cluster, [*depths, *forms.values()])

    def judged(clusters: np.ndarray) -> dict[str, Any]:
        row = _compared(found[0], clusters)
        if subject.labels is not None and (labels := subject.labels[rows]).any():
            row |= {"label_ari": adjusted_rand(labels, clusters), "label_error": error_rate(labels, clusters)}
        return row

    def depth(share: float, kept: sparse.csr_array, clusters: np.ndarray) -> dict[str, Any]:
        row = {"share": share, "counts": np.median(kept.sum(axis=1)), "features": np.median(np.diff(kept.indptr))}
        if reads_per_umi is not None:
            row |= {"reads": share * np.median(reads_of(reads_per_umi)), "saturation": saturation(reads_per_umi, share)}
        return row | judged(clusters)

    tables = {"thinning": pd.DataFrame(map(depth, SHARES, depths, found))}
    if forms:
        described = zip({"classes": counts, **forms}.items(), [found[0], *found[len(SHARES) :]], strict=True)
        tables["representations"] = pd.DataFrame(
            {"representation": name, "features": np.count_nonzero(np.bincount(form.indices)), **judged(clusters)}
            for (name, form), clusters in described
        )
    return tables, found[0]


def _clustering(study: Study, options: Options) -> Clustering:
    """Return the settings that made the study's clusters; if it has none, the defaults."""
    made = study.results.get("cluster", Result())
    settings: dict[str, Any] = {"seed": options.seed}
    settings |= {name: made.parameters[name] for name in _SETTINGS if name in made.parameters}
    settings["method"] = made.figures.get("method")
    if options.batch and settings["method"] in (None, "graph"):
        settings |= {"batch": options.batch, "integrate": True}
    return Clustering(**settings)


def _compared(before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    shared = confusion(before, after).to_numpy()
    jaccard = shared / (shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared)
    lost = int((jaccard.max(axis=1) <= RETURNS).sum())
    return {"clusters": after.max() + 1, "lost": lost, "ari": adjusted_rand(before, after)}


def _holds(table: pd.DataFrame) -> pd.Series:
    """The ARI alone would overlook small clusters."""
    return (table["ari"] >= HOLDS) & (table["lost"] == 0)


def _rounded_at_random(values: sparse.csr_array, random: np.random.Generator) -> sparse.csr_array:
    """Round to whole counts without bias, so that reads split among many transcripts are not lost."""
    parts = np.floor(values.data + random.random(values.nnz)), values.indices, values.indptr
    counts = sparse.csr_array(sparse.csr_matrix(parts, values.shape, np.int32, copy=True))
    counts.eliminate_zeros()
    return counts
