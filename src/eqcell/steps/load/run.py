"""Read one sample's matrix, and say what was made of all of them."""

import anndata as ad
import pandas as pd

from eqcell.errors import InputError
from eqcell.io.aside import make_room
from eqcell.io.counts import read_matrix
from eqcell.io.metadata import with_metadata
from eqcell.io.tables import typed
from eqcell.steps.load.options import Options
from eqcell.steps.load.samples import Sample
from eqcell.study import Result, Study
from eqcell.study.keys import remove, results_in
from eqcell.study.ledger import ledger_of
from eqcell.study.study import repeats_counts


def read(sample: Sample, options: Options) -> Study:
    """Return a sample's cells, with `sample` set. Of an earlier analysis only the judgement of the cells is kept."""
    adata = Study.of(_counts(sample, options)).adata
    adata.uns.pop("log1p", None)
    for run in ledger_of(adata).keys() - {"quality"}:
        remove(adata, run)
    if repeats_counts(adata):  # study.h5ad gets that layer again
        del adata.layers["counts"]
    if not sample.alone:
        adata.obs = _with_sheet(_as_one_of_several(adata.obs, sample), [sample])
    elif "sample" not in adata.obs:
        adata.obs["sample"] = pd.Categorical([sample.name]).repeat(adata.n_obs)
    if sample.alone and options.metadata:
        adata.obs = with_metadata(adata.obs, options.metadata)
    return Study(adata, results_in(adata))


def with_columns(obs: pd.DataFrame, samples: list[Sample], options: Options) -> pd.DataFrame:
    """Give the joined cells the sheet's and the metadata's columns. Their sample stays the one they were judged in."""
    obs = _with_sheet(obs, samples)
    if not options.metadata:
        return obs
    joined = with_metadata(obs, options.metadata)
    make_room(joined, "sample", obs["sample"].astype(str))
    return joined.assign(sample=obs["sample"])


def described(adata: ad.AnnData, samples: list[Sample], notes: list[str], options: Options) -> Result:
    """Return the step's result for the joined matrix."""
    notes = [*(note for sample in samples for note in sample.notes), *notes]
    figures = {"cells": adata.n_obs, "features": adata.n_vars, "matrices": len(samples)}
    found = Result(figures=figures, alerts=notes, parameters=options.values())
    if len(samples) > 1:
        found.summary = f"Joined {len(samples):,} matrices."
        found.methods = [f"The count matrices of {len(samples):,} samples were analysed together."]
    if "in_all_samples" in adata.var and (lacking := int((~adata.var["in_all_samples"]).sum())):
        found.figures["not_in_all_samples"] = lacking
        found.methods.append(f"The {lacking:,} genes that some of the matrices do not list entered no analysis.")
    return found


def _counts(sample: Sample, options: Options) -> ad.AnnData:
    if isinstance(sample.matrix, ad.AnnData):
        return sample.matrix
    try:
        return read_matrix(sample.matrix, options.cells_in)
    except InputError as fault:
        if not sample.alone:  # their files often have one name
            fault.args = (f"Sample {sample.name!r}: {fault}",)
        raise


def _as_one_of_several(obs: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    """Name the cells SAMPLE_BARCODE, and clear the way for the sheet's columns."""
    for name, value in {"sample": sample.name, **sample.columns}.items():
        make_room(obs, name, value)
    prefix = f"{sample.name}_"
    barcodes = obs.index.str.removeprefix(prefix) if obs.index.str.startswith(prefix).all() else obs.index
    obs = obs.assign(barcode=obs.get("barcode", barcodes), sample=pd.Categorical([sample.name]).repeat(len(obs)))
    return obs.set_axis(prefix + barcodes)


def _with_sheet(obs: pd.DataFrame, samples: list[Sample]) -> pd.DataFrame:
    """Add the sheet's columns. Each is of numbers or of text by what it holds for all of these samples."""
    sheet = pd.DataFrame([sample.columns for sample in samples], [sample.name for sample in samples], dtype=object)
    if sheet.columns.empty:
        return obs
    rows = typed(sheet.fillna("")).loc[obs["sample"].astype(str)]
    return obs.assign(**{name: column.array for name, column in rows.items()})
