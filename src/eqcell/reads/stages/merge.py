"""Merge the shards into `raw/tcc.h5ad`: every well and barcode, before any cell is dropped."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.errors import InputError
from eqcell.io.reference import read_transcripts
from eqcell.io.results import Results, file_names
from eqcell.io.tables import typed
from eqcell.io.tcc import CELL_COLUMNS, Library, is_unspliced, tcc_matrix
from eqcell.reads.barcodes import decode
from eqcell.reads.merge import Merged, lists_wells, merge
from eqcell.reads.methods import describe_merge
from eqcell.reads.plan import Plan
from eqcell.reads.protocols import Protocol
from eqcell.reads.shard import Shard

LOW_RATE = 0.3
MANY_UNUSABLE = 0.05


def run(plan: Plan, shards: list[Path], transcripts: Path, results: Results, *, onlist: Path | None = None) -> None:
    """Write the matrix, and any on-lists that were made from the reads."""
    protocol, parts = plan.protocol, [Shard(path) for path in shards]
    table, listed = read_transcripts(transcripts), np.load(onlist) if onlist else None
    results.folder.mkdir(parents=True, exist_ok=True)
    with results.stage("merge", protocol=protocol.name, layout=protocol.layout, strand=protocol.strand) as record:
        with TemporaryDirectory(dir=results.folder) as scratch:
            merged = merge(parts, protocol, listed, pd.factorize(table["gene_id"])[0], Path(scratch))
        if not merged.counts.nnz:
            raise InputError(
                f"No read of {plan.sheet.name} aligned{' with a valid barcode' if protocol.barcode else ''}. "
                "Check that the reference is of the right species, and --protocol."
            )
        summaries = [part.figures() for part in parts]
        # Shards of FASTQ files all measure the same probe; those of BAM files, each its own reads.
        measured = summaries if plan.sheet.bam else summaries[:1]
        lengths = np.array([summary["fragment_lengths"] for summary in measured], np.int64).sum(axis=0)
        library = Library(
            umis=bool(protocol.umi),
            droplets=protocol.droplets,
            barcoded=bool(protocol.barcode),
            wells=lists_wells(protocol, listed),
            full_length=not protocol.umi and not protocol.barcode,
            paired=bool(lengths.any()),
        )
        cells = _cells(plan, merged)
        adata = tcc_matrix(
            merged.counts,
            cells,
            merged.classes,
            table,
            protocol=protocol.name,
            library=library,
            fragment_lengths=lengths,
        )
        if merged.reads_per_umi is not None:
            adata.obsm["reads_per_umi"] = sparse.csr_matrix(merged.reads_per_umi)
        adata.uns["unfiltered"] = True
        results.write_matrix("raw/tcc.h5ad", adata)
        for name, made in zip(file_names(plan.sheet.samples["sample"]), merged.onlists, strict=False):
            with results.writing(f"raw/{name}.onlist.txt") as path:
                path.write_text("".join(f"{barcode}\n" for barcode in decode(made, protocol.barcode_length)))

        record.figures.update(
            reads=sum(summary["reads"] for summary in summaries),
            unusable=sum(summary["unusable"] for summary in summaries),
            assigned=int(merged.assigned.sum()),
            aligned=int(merged.aligned.sum()),
            counts=int(merged.counts.data.sum(dtype=np.int64)),
            classes=merged.counts.shape[1],
        )
        record.figures["rate"] = record.figures["aligned"] / record.figures["assigned"]
        describe_merge(record, protocol)
        record.alerts += sorted({alert for summary in summaries for alert in summary["alerts"]})
        record.alerts += _alerts(plan, merged, record.figures, introns=bool(is_unspliced(table).any()))
        results.conclude(f"{adata.n_obs:,} barcodes or wells by {adata.n_vars:,} classes.")


def _cells(plan: Plan, merged: Merged) -> pd.DataFrame:
    """Return each row's sample with its columns, its barcode, and its reads."""
    described = pd.DataFrame(plan.sheet.samples, dtype=object)
    names = described.pop("sample")
    described = described.rename(
        columns=lambda name: f"{name}_sheet" if name in CELL_COLUMNS else name.replace("/", "_")
    )
    samples = pd.concat([pd.Series(pd.Categorical(names, names), name="sample"), typed(described)], axis=1)
    cells = samples.iloc[merged.cells["sample"]].set_axis(names.to_numpy()[merged.cells["sample"]])
    if plan.protocol.barcode:
        barcodes = decode(merged.cells["barcode"], plan.protocol.barcode_length).astype(object)
        cells = cells.assign(barcode=barcodes).set_axis(cells.index + "_" + barcodes)
    return cells.assign(reads=merged.cells["reads"], rate=merged.aligned / np.maximum(merged.cells["reads"], 1))


def _alerts(plan: Plan, merged: Merged, figures: dict[str, Any], *, introns: bool) -> list[str]:
    names, alerts = plan.sheet.samples["sample"], []
    rates = {plan.sheet.name: figures["rate"]}
    if plan.protocol.barcode:
        aligned = np.bincount(merged.cells["sample"], merged.aligned, len(names))
        reads = np.pad(merged.assigned, (0, len(names) - len(merged.assigned)))
        rates = {f"sample {name}": rate for name, rate in zip(names, aligned / np.maximum(reads, 1), strict=True)}
    cause = (
        "" if introns else " Introns were not counted, where most reads of nuclei lie: --genome with --gtf counts them."
    )
    alerts += [
        f"Only {rate:.0%} of the reads of {name} aligned. Check the species and that the reference is whole.{cause}"
        for name, rate in rates.items()
        if rate < LOW_RATE
    ]
    if (share := figures["unusable"] / figures["reads"]) > MANY_UNUSABLE:
        alerts.append(f"{share:.0%} of the reads {_why_unusable(plan.protocol)}")
    if plan.sheet.bam and merged.classes.nnz == merged.classes.shape[0]:
        alerts.append(
            "No read in the BAM files aligns to two transcripts, so each class is one transcript, perhaps picked at "
            "random. Have the aligner report all alignments, as bowtie2 -k 200 does."
        )
    return alerts


def _why_unusable(protocol: Protocol) -> str:
    if protocol.tag:
        return "lack Smart-seq3's tag and UMI. To count all reads, give --protocol smartseq2."
    if protocol.linker:
        return "lack inDrop's linker, or end before their UMI does."
    return "are too short for their barcode and UMI. Give the files before trimming."
