"""Reads to `tcc.h5ad` in one process: the pipeline's first steps in a row."""

from pathlib import Path
from typing import Any

import anndata as ad

from eqcell.analysis.analyze import write_intake
from eqcell.analysis.intake import take_in
from eqcell.analysis.options import COUNTED_FILES, COUNTING, chosen_among
from eqcell.errors import InputError
from eqcell.io.results import Results
from eqcell.reads.sheet import read_sheet
from eqcell.reads.stages import check, index, merge, pseudoalign
from eqcell.steps.load.options import Options as LoadOptions
from eqcell.steps.load.samples import Sample


def run(sheet: Path, results: Results, *, shards: int | None = None, **options: Any) -> ad.AnnData:
    """Return the kept cells' TCCs."""
    chosen = chosen_among(options, COUNTING)
    results.inputs |= {sheet.resolve(), *(path.resolve() for own in chosen.values() for path in own.paths())}
    results.check_free(COUNTED_FILES)
    with results.all_at_once() as fresh:  # what the stages hand on goes with that folder
        plan = check.run(read_sheet(sheet), fresh, shards=shards or 1, **chosen["check"].values())
        made = {path.stem: path for path in fresh.folder.iterdir()}
        index.run(fresh, references=made.get("references"), **chosen["index"].values())
        folder, onlist = fresh.folder / "index", made.get("onlist")
        parts = [pseudoalign.run(plan, i, folder, fresh.folder, onlist=onlist) for i in range(len(plan.shards))]
        merge.run(plan, parts, folder / index.TRANSCRIPTS, fresh, onlist=onlist)
    with results.all_at_once() as fresh:  # by itself, so that the counts stay if no cell passes
        raw = Sample(sheet.stem, results.folder / "raw/tcc.h5ad", alone=True)
        study = take_in([raw], {"load": LoadOptions(), "quality": chosen["quality"]}, fresh)
        write_intake(study, fresh)
    return study.adata


def count_reads(sheet: str | Path, outdir: str | Path = "results", **options: Any) -> ad.AnnData:
    """Count reads by cell and equivalence class, as `eqcell count` does, and return the cells that are kept.

    Parameters
    ----------
    sheet
        A sample sheet, or a folder of FASTQ files.
    outdir
        Folder for `tcc.h5ad`, `raw/` and `index/`.
    options
        The command's flags, with `_` for `-`.
    """
    if not Path(sheet).exists():
        raise InputError(f"{sheet} does not exist. Check the path.")
    return run(Path(sheet), Results(Path(outdir)), **options)
