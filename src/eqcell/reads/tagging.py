"""Splitting reads into a tag, which is kept on disk, and cDNA, of which kallisto gets one read for each group."""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat, starmap
from typing import BinaryIO, NamedTuple

import numpy as np

from eqcell.compute import progress_bar, thread_count
from eqcell.errors import InputError
from eqcell.numerics.numbering import Numbering
from eqcell.reads.barcodes import anchored, corrected, encode, mismatches
from eqcell.reads.fastq import Reads, read_blocks
from eqcell.reads.grouping import NOWHERE, Grouping
from eqcell.reads.protocols import Protocol, Segment
from eqcell.reads.shard import CELL
from eqcell.reads.source import Run
from eqcell.reads.streams import interleaved, mapped

TAG = np.dtype([("cell", "<i4"), ("umi", "<u4"), ("group", "<u4")])
MAX_GROUPS = 4_000_000_000  # kallisto numbers reads with 32 bits
REMEMBERED = 16_000_000  # groups; then all are forgotten, and kallisto gets each again
CORES_PER_UNPACKER = 3  # that one thread, unpacking cDNA, can feed
MOST_UNPACKERS = 8


def usable(mates: list[Reads], protocol: Protocol) -> np.ndarray:
    """Tell which reads hold a whole barcode and UMI, and the protocol's tag with at most one error."""
    whole = np.logical_and.reduce([reads.lengths >= protocol.shortest(file) for file, reads in enumerate(mates)])
    if not protocol.tag:
        return whole
    return whole & (mismatches(packed(mates, [Segment(0, 0, len(protocol.tag))]), encode([protocol.tag])) <= 1)


def packed(mates: list[Reads], segments: list[Segment]) -> np.ndarray:
    """Return the bases of these segments as one integer for each read; 0 for no segments."""
    codes = np.zeros(len(mates[0]), np.int64)
    for file, start, stop in segments:
        codes = mates[file].part(start, stop).packed(codes)
    return codes


class _Split(NamedTuple):
    """A block of reads: the barcode of each usable one, and the rest of those `chosen` as able to count."""

    run: Run
    seen: int
    barcodes: np.ndarray
    chosen: np.ndarray
    umis: np.ndarray
    keys: np.ndarray
    cdna: list[Reads]


class _Cells:
    """Numbers each pair of a sample and a barcode as it arrives, and counts its reads."""

    def __init__(self) -> None:
        self._barcodes, self._pairs, self._reads = Numbering(), Numbering(), np.zeros(0, np.int64)

    def add(self, sample: int, barcodes: np.ndarray, reads: int = 1) -> np.ndarray:
        cells = self._pairs.add(np.int64(sample) << 32 | self._barcodes.add(barcodes))
        if len(self._pairs) > len(self._reads):
            self._reads = np.pad(self._reads, (0, len(self._pairs)))
        np.add.at(self._reads, cells, reads)
        return cells

    def table(self) -> np.ndarray:
        pairs, cells = self._pairs.keys, np.empty(len(self._pairs), CELL)
        cells["sample"], cells["barcode"] = pairs >> 32, self._barcodes.keys[pairs & 0xFFFFFFFF]
        cells["reads"] = self._reads[: len(cells)]
        return cells


class Tagger:
    """Writes the cell, UMI and group of every read that may align to `tags`. Groups are numbered as they are sent."""

    def __init__(self, protocol: Protocol, grouping: Grouping, onlist: np.ndarray | None, tags: BinaryIO) -> None:
        self.protocol, self.tags, self.cells = protocol, tags, _Cells()
        self.seen = self.usable = self.sent = 0
        self._grouping, self._groups = grouping, Numbering()
        self._onlist = None if onlist is None else Numbering(onlist)

    def cdna(self, runs: Sequence[Run]) -> Iterator[list[np.ndarray]]:
        """Yield blocks of FASTA with the first read of each group, one block for each cDNA read of the protocol."""
        for run in runs:  # so that a well without reads has a row
            self.cells.add(run.sample, np.array([0 if self._onlist is None else -1]), reads=0)
        return map(self.tag, progress_bar(self._splits(runs), "Reading", unit=" blocks"))

    def tag(self, split: _Split) -> list[np.ndarray]:
        """Write a block's tags, and return the FASTA of its new groups. This part cannot be shared among threads."""
        self.seen, self.usable = self.seen + split.seen, self.usable + len(split.barcodes)
        tags = np.empty(len(split.keys), TAG)
        tags["cell"], tags["umi"] = self.cells.add(split.run.sample, split.barcodes)[split.chosen], split.umis
        tags["group"], firsts = self._number(split.keys)
        if self.sent > MAX_GROUPS:
            raise InputError(f"{split.run.sources[0].name} has too many reads for one job. Split it in lanes.")
        self.tags.write(tags.data)
        return [mate[firsts].fasta() for mate in split.cdna]

    def _splits(self, runs: Sequence[Run]) -> Iterator[_Split]:
        """One unpacking thread cannot feed many cores, so they get several runs at once, or several threads a file."""
        threads = thread_count()
        unpackers = min(math.ceil(threads / CORES_PER_UNPACKER), MOST_UNPACKERS)
        at_once = min(unpackers, len(runs))
        each = unpackers // at_once if threads > 1 else 0
        streams = (zip(repeat(run), read_blocks(run.sources, each)) for run in progress_bar(runs, "Files"))
        blocks = interleaved(streams, at_once)
        return mapped(lambda block: self.split(*block), blocks, threads) if each else starmap(self.split, blocks)

    def split(self, run: Run, raw: list[Reads]) -> _Split:
        """Correct a block's barcodes and group its reads. Any thread may."""
        mates = anchored(raw, self.protocol)
        if not (good := usable(mates, self.protocol)).all():
            mates = [reads[good] for reads in mates]
        barcodes = packed(mates, self.protocol.barcode)
        if self._onlist is not None:
            barcodes = corrected(barcodes, self._onlist, self.protocol.barcode_length)
        valid = np.flatnonzero(barcodes >= 0)
        cdna = [mates[file].part(start, stop)[valid] for file, start, stop in self.protocol.cdna]
        keys = self._grouping.keys(cdna)
        placed = np.flatnonzero(keys != NOWHERE)
        umis = packed(mates, self.protocol.umi)[valid[placed]]
        return _Split(run, len(good), barcodes, valid[placed], umis, keys[placed], [reads[placed] for reads in cdna])

    def _number(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the group of each key, and where each new group comes first."""
        if len(self._groups) > REMEMBERED:
            self._groups = Numbering()
        known, forgotten = len(self._groups), self.sent - len(self._groups)
        numbers = self._groups.add(keys)
        self.sent = forgotten + len(self._groups)
        firsts = np.searchsorted(np.maximum.accumulate(numbers), np.arange(known, len(self._groups)))
        return numbers + np.int64(forgotten), firsts
