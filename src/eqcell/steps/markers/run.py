"""Markers of an AnnData: prepare once, fit any shard of genes, rank."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.errors import InputError, some
from eqcell.io.arrays import column_of, groups_of
from eqcell.numerics.fdr import FDR
from eqcell.steps.markers.devices import choose_device
from eqcell.steps.markers.fit import Columns, fit, gathered
from eqcell.steps.markers.methods import describe
from eqcell.steps.markers.options import Options
from eqcell.steps.markers.prepare import Prepared, prepare
from eqcell.steps.markers.rank import rank
from eqcell.study import Result, Study

MODULE_GENES = 20  # named in modules.csv
MODEL_COLUMNS = ["rate_off", "rate_on", "weight_on", "likelihood_gain", "q_ratio", "mean_shift"]  # only in `var`


def run(study: Study, options: Options) -> Result:
    choose_device(options.device, heavy=False)  # refuse a missing GPU before any work
    counts = study.clean_gene_counts
    cells = prepared(study.genes, counts, options)
    fits = (fit(shard, cells, options.device) for shard in cells.shards(counts))
    return ranked(study, options, counts, cells, gathered(fits, cells))


def prepared(adata: ad.AnnData, counts: sparse.csr_array, options: Options) -> Prepared:
    """Check the options against the cells' columns, and take the first step."""
    categories, values = [groups_of(adata, options.batch, "--batch")], []
    for name in dict.fromkeys(options.covariates):
        if name == options.batch:
            continue
        if column_of(adata, name, "--covariates").dtype.kind in "iuf":
            values.append(_numbers(adata, name, "--covariates"))
        else:
            categories.append(groups_of(adata, name, "--covariates"))
    given = None
    if options.size_factors not in ("total", "pooled"):
        given = _numbers(adata, options.size_factors, "--size-factors")
        if (wrong := (given <= 0) & (np.diff(counts.indptr) > 0)).any():
            raise InputError(
                f"--size-factors: the column {options.size_factors!r} is not positive for "
                f"{some(adata.obs_names[wrong])}. Correct it, or drop those cells."
            )
    return prepare(
        counts,
        [codes for codes in categories if codes is not None],
        values,
        given,
        pooled=options.size_factors == "pooled",
        published=options.ranking == "published",
        seed=options.seed,
    )


def ranked(study: Study, options: Options, counts: sparse.csr_array, cells: Prepared, genes: Columns) -> Result:
    """Take the last step."""
    var, n = study.genes.var, study.adata.n_obs
    found = rank(counts, cells, genes, var.index.to_numpy(str), study.samples.codes)
    sizes, terms = np.zeros(n), np.zeros((n, len(cells.design.terms)), np.float32)
    sizes[cells.order] = cells.design.size_factors
    terms[cells.order] = cells.design.terms.T.astype(np.float32)[cells.design.profiles]
    modules = sparse.csc_matrix(found.modules.T)

    table = pd.DataFrame({"gene": var.index, **found.columns}).drop(columns=MODEL_COLUMNS)
    table.insert(3, "symbol", symbols := np.asarray(var.get("symbol", var.index), object))
    table = table.sort_values("rank")
    tested, significant = int(table["tested"].sum()), int((table["fdr"] < FDR).sum())
    none = f"No gene is a marker at {FDR:.0%} FDR. The cells may be of one kind, or too few to tell."
    result = Result(
        obs={"size_factor": sizes},
        obsm={"marker_design": terms, "modules": modules},
        var=dict(found.columns),
        varm={"marker_effects": found.effects},
        layers={"on": sparse.csc_matrix(found.on)},
        uns={"columns": list(found.columns)},
        tables={"markers": table, "modules": _modules(table, modules)},
        figures={"tested": tested, "significant": significant, "modules": modules.shape[1]},
        alerts=[] if significant else [none],
        summary=f"{significant:,} of {tested:,} genes tested are markers at {FDR:.0%} FDR, "
        f"in {modules.shape[1]} modules.",
    )
    if held := list(map(str, symbols[found.of_samples])):
        result.figures["genes_of_samples"] = held
    result.methods, result.references = describe(options, cells, cleaned=study.is_decontaminated, held=held)
    return result


def _modules(markers: pd.DataFrame, cells: sparse.csc_matrix) -> pd.DataFrame:
    named = markers[markers["module"] > 0].groupby("module")
    return pd.DataFrame(
        {
            "module": np.arange(1, cells.shape[1] + 1),
            "n_genes": named.size().to_numpy(),
            "n_cells": np.diff(cells.indptr),
            "fdr": named["fdr"].min().to_numpy(),
            "genes": [" ".join(map(str, rows["symbol"][:MODULE_GENES])) for _, rows in named],
        }
    )


def _numbers(adata: ad.AnnData, name: str, flag: str) -> np.ndarray:
    column = column_of(adata, name, flag).astype(object)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := ~np.isfinite(numbers)).any():
        raise InputError(f"{flag}: the column {name!r} has no number for {some(adata.obs_names[wrong])}. Fill it in.")
    return numbers
