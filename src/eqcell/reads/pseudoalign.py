"""Pseudoaligning one shard of FASTQ files.

The files are unpacked and checked here, once. Each read's cell and UMI are set aside, and the reads are put in groups
that must align alike. kallisto gets only the cDNA of one read from each, through pipes, and reports the number of
every read that aligns. So one command line serves every protocol, the index loads once for any number of cells, and
no name or path of the user's reaches kallisto.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

import numpy as np

from eqcell.compute import thread_count
from eqcell.errors import InputError
from eqcell.io.classes import read_classes
from eqcell.reads import kallisto
from eqcell.reads.grouping import Grouping
from eqcell.reads.pipes import PIPE_BYTES, send
from eqcell.reads.probe import Probe
from eqcell.reads.protocols import STRANDS, Protocol
from eqcell.reads.shard import RECORD, records_of, write_shard
from eqcell.reads.source import Run
from eqcell.reads.tagging import TAG, Tagger

_UNFLUSHED = 256  # records that kallisto may still have in its buffer


def pseudoalign(
    runs: Sequence[Run],
    protocol: Protocol,
    probe: Probe,
    onlist: np.ndarray | None,
    index: Path,
    transcripts: list[str],
    out: Path,
    scratch: Path,
    memory: int,
) -> None:
    """Write the shard of these runs to `out`, with their barcodes corrected if there is an `onlist`."""
    threads = min(thread_count(), os.cpu_count() or 1)
    trials = probe.trials(protocol)
    bus, tags = scratch / "output.bus", scratch / "tags"
    with ExitStack() as stack:
        exits, entries = zip(*(os.pipe() for _ in protocol.cdna), strict=True)
        pipes = [stack.enter_context(os.fdopen(entry, "wb", buffering=0)) for entry in entries]
        piped_line = _write_batch(scratch, list(trials.values()), exits, threads)
        arguments = ("-i", index.absolute(), "-o", ".", "-t", threads, "-x", "BULK", "-B", "batch.txt", "--num")
        log = stack.enter_context((scratch / "log").open("w"))
        process = subprocess.Popen(
            kallisto.command("bus", *arguments, STRANDS[protocol.strand]), cwd=scratch, stderr=log, pass_fds=exits
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        for end in exits:
            os.close(end)
        tagger = Tagger(protocol, Grouping(index, memory), onlist, stack.enter_context(tags.open("wb")))
        # These blank lines are more than a pipe holds. So once they are taken, kallisto is past the probe.
        blank = np.full(2 * PIPE_BYTES, ord("\n"), np.uint8)
        with suppress(BrokenPipeError):  # kallisto died, and its log says why
            progress = send(chain([[blank] * len(pipes)], tagger.cdna(runs)), pipes)
            if any(sent >= len(blank) for sent in progress):
                probe.judge(_probe_hits(bus, list(trials)), protocol, _UNFLUSHED)
            for _ in progress:
                pass
        code = process.wait()

    info = scratch / "run_info.json"
    if code not in (0, 1) or not info.exists():  # 1 also means that no read aligned
        raise kallisto.failure(code, (scratch / "log").read_text(errors="replace"))
    figures = json.loads(info.read_text())
    expected = tagger.sent + len(trials) * len(probe.reads)
    if figures["n_processed"] != expected:
        raise InputError(
            f"kallisto read {figures['n_processed']:,} of {expected:,} reads in the job that starts with "
            f"{runs[0].sources[0].name}. Check those files for lines of bases that hold other characters."
        )
    cells = tagger.cells.table()
    needed = tags.stat().st_size // TAG.itemsize * RECORD.itemsize + cells.nbytes + 4 * tagger.sent + bus.stat().st_size
    written = sum(map(len, kallisto.bus_records(bus)))
    if written != figures["n_pseudoaligned"] or shutil.disk_usage(scratch).free < needed:  # HDF5 would crash
        raise InputError(f"The disk of {scratch.parent.absolute()} is full. Free some space and run again.")
    if (scratch / "transcripts.txt").read_text(encoding="utf-8").splitlines() != transcripts:
        raise InputError(f"{index} holds other transcripts than the table beside it. Rebuild it with --transcriptome.")

    lengths = (scratch / "flens.txt").read_text().splitlines()[0].split() if len(protocol.cdna) == 2 else []
    summary = {
        "reads": tagger.seen,
        "unusable": tagger.seen - tagger.usable,
        "alerts": probe.judge(_probe_hits(bus, list(trials)), protocol),
        "fragment_lengths": [int(count) for count in lengths],
    }
    classes = _group_classes(bus, piped_line, tagger.sent, scratch / "classes")
    records = _records(tags, classes, has_umis=bool(protocol.umi))
    write_shard(out, records, cells, read_classes(scratch / "matrix.ec", len(transcripts)), summary)


def _write_batch(folder: Path, trials: list[list[list[str]]], pipes: Sequence[int], threads: int) -> int:
    """Write kallisto's batch file: a line for each trial of the probe, then the pipes, whose line is returned.

    kallisto finishes each `threads` lines before it starts the next, so empty ones pad the probe to such a round.
    """
    padded = trials + [[[]] * len(pipes)] * (-len(trials) % threads)
    lines = []
    for line, trial in enumerate(padded):
        lines.append([f"trial{line}_{mate}.fa" for mate in range(len(trial))])
        for name, reads in zip(lines[-1], trial, strict=True):
            (folder / name).write_text("".join(f">\n{bases or 'N'}\n" for bases in reads), encoding="latin-1")
    lines.append([f"/dev/fd/{pipe}" for pipe in pipes])
    (folder / "batch.txt").write_text("".join(f"line{i} {' '.join(files)}\n" for i, files in enumerate(lines)))
    return len(padded)


def _probe_hits(bus: Path, trials: list[str]) -> dict[str, np.ndarray]:
    """Return the reads of each trial that aligned. Their records come first, with the trial's line as barcode."""
    parts = [np.empty(0, kallisto.BUS_RECORD)]
    for records in kallisto.bus_records(bus, 1 << 16):
        parts.append(records[records["barcode"] < len(trials)])
        if len(parts[-1]) < len(records):
            break
    hits = np.concatenate(parts)
    return {trial: hits["read"][hits["barcode"] == line] for line, trial in enumerate(trials)}


def _group_classes(bus: Path, line: int, count: int, path: Path) -> np.ndarray:
    """Return, mapped from `path`, one more than the class of each read of a batch line; 0 if it did not align."""
    classes = np.memmap(path, np.int32, "w+", shape=count + 1)
    for records in kallisto.bus_records(bus):
        real = records[records["barcode"] == line]
        classes[real["read"]] = real["ec"] + 1
    return classes


def _records(tags_file: Path, classes: np.ndarray, *, has_umis: bool) -> Iterator[np.ndarray]:
    """Yield a record for each read whose group aligned. Without UMIs, repeats are added up."""
    with tags_file.open("rb") as file:
        while len(tags := np.fromfile(file, TAG, 1 << 20)):
            ec = classes[tags["group"]] - 1
            aligned = np.flatnonzero(ec >= 0)
            cell, ec = tags["cell"][aligned], ec[aligned]
            if has_umis:
                yield records_of(cell, tags["umi"][aligned], ec, 1)
            else:
                pairs, reads = np.unique(cell.astype(np.int64) << 32 | ec, return_counts=True)
                yield records_of(pairs >> 32, 0, pairs & 0xFFFFFFFF, reads)
