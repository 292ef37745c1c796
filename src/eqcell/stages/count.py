"""Reads to `tcc.h5ad` in one process: the pipeline's first steps in a row, for tests and benchmarks."""

from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad

from eqcell.analysis.choice import Choice
from eqcell.files.counts import read_counts
from eqcell.files.results import Results
from eqcell.files.sheet import read_sheet
from eqcell.stages import check, index, keep, merge, pseudoalign


def run(
    sheet: Path,
    results: Results,
    *,
    protocol: str | None,
    strand: str | None = None,
    barcodes: Path | None = None,
    shards: int | None = None,
    choice: Choice | None = None,
    **reference: Path,
) -> ad.AnnData:
    """Return the kept cells' TCCs. `reference` holds the files that the index stage takes."""
    with TemporaryDirectory() as scratch:
        checked = Results(Path(scratch))
        plan = check.run(read_sheet(sheet), checked, protocol=protocol, strand=strand, barcodes=barcodes, shards=shards)
        made = {path.stem: path for path in checked.folder.iterdir()}
        index.run(results, references=made.get("references"), **reference)
        folder = results.folder / "index"
        parts = [pseudoalign.run(plan, number, folder, checked.folder) for number in range(len(plan.shards))]
        merge.run(plan, parts, folder / index.TRANSCRIPTS, results, onlist=made.get("onlist"))
    return keep.run(read_counts(results.folder / "raw/tcc.h5ad"), results, choice or Choice())
