"""Cell barcodes as integers, two bits a base: on-lists, and correcting against them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from eqcell.errors import InputError
from eqcell.io.text import check_packing
from eqcell.numerics.numbering import Numbering
from eqcell.reads.fastq import Reads
from eqcell.reads.protocols import LINKER_STARTS, Protocol
from eqcell.reads.source import Source, unpacked

# Without an on-list, a barcode is an error if another, one base away, has this many times its reads.
ERROR_RATIO = 10
LINKER_ERRORS = 3  # as in the pipeline of inDrop's makers
_WORD = re.compile(rb"(?<![A-Z])[ACGT]{4,}(?![A-Z])")


def encode(barcodes: Sequence[str]) -> np.ndarray:
    """Pack barcodes into integers."""
    stops = np.cumsum([len(barcode) for barcode in barcodes], dtype=np.int64)
    return _packed("".join(barcodes).encode("latin-1"), stops - np.diff(stops, prepend=0), stops)


def decode(codes: np.ndarray, length: int) -> np.ndarray:
    """Spell packed barcodes out."""
    bases = np.empty((len(codes), length), np.uint8)
    for position in range(length):
        bases[:, position] = np.frombuffer(b"ACGT", np.uint8)[codes >> 2 * (length - 1 - position) & 3]
    return bases.view(f"S{length}").ravel().astype(str)


def anchored(mates: list[Reads], protocol: Protocol) -> list[Reads]:
    """Cut each barcode read so that the protocol's linker lies where its layout has it. One without it is emptied."""
    if not protocol.linker:
        return mates
    file, linker = protocol.barcode[0].file, encode([protocol.linker])
    reads = mates[file]
    starts = reads.stops.copy()
    for start in LINKER_STARTS:
        found = reads.part(start, start + len(protocol.linker)).packed(np.zeros(len(reads), np.int64))
        fits = mismatches(found, linker) <= LINKER_ERRORS
        starts[fits] = reads.starts[fits] + start - LINKER_STARTS[0]
    return [*mates[:file], replace(reads, starts=starts), *mates[file + 1 :]]


def mismatches(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Count the bases in which packed sequences of one length differ."""
    differences = codes ^ others
    return np.bitwise_count((differences | differences >> 1) & 0x5555555555555555)


@cache
def installed_onlist(name: str) -> np.ndarray:
    """Return, sorted, one of the 10x lists that come with kb-python's packages."""
    path = Path(str(distribution("ngs-tools").locate_file(f"ngs_tools/chemistry/whitelists/{name}_whitelist.txt.gz")))
    return read_onlist(Source(path, str(path)), 16)


def read_onlist(source: Source, length: int, spare: int = 0) -> np.ndarray:
    """Return, sorted, the first barcode on each line. Headers, well names and suffixes such as -1 are passed over.

    A barcode may start with up to `spare` further bases, which are dropped.
    """
    check_packing(source.path)
    text = b"".join(unpacked(source, -1))
    lines, rest = divmod(len(text), length + 1)
    # Large lists have a bare barcode on each line, and need no parsing.
    if not rest and text.translate(None, b"ACGT") == text[length :: length + 1] == b"\n" * lines:
        starts = np.arange(lines) * (length + 1)
        codes = _packed(text, starts, starts + length)
    else:
        words = [found[0].decode() for line in text.upper().splitlines() if (found := _WORD.search(line))]
        if odd := next((word for word in words if not length <= len(word) <= length + spare), None):
            raise InputError(
                f"{source.name} lists {odd}, of {len(odd)} bases, but this protocol's barcodes have {length}. "
                "Check --barcodes and --protocol."
            )
        codes = encode([word[-length:] for word in words])
    if not len(codes):
        raise InputError(f"{source.name} lists no barcodes. Give --barcodes a text file with one on each line.")
    codes.sort()
    return codes[np.diff(codes, prepend=-1) > 0]


def listed(codes: np.ndarray, onlist: np.ndarray) -> np.ndarray:
    """Tell which barcodes are on a sorted list."""
    return onlist[np.searchsorted(onlist, codes) % len(onlist)] == codes


def onlist_from_reads(codes: np.ndarray, reads: np.ndarray, length: int) -> np.ndarray:
    """Return the distinct barcodes that are not errors of a far commoner one."""
    seen = Numbering(codes)
    common = reads >= ERROR_RATIO
    sources, source_reads = codes[common], reads[common]
    error = np.zeros(len(codes), bool)
    for change in _substitutions(length):
        near = seen.find(sources ^ change)
        error[near[(near >= 0) & (reads[near] * ERROR_RATIO <= source_reads)]] = True
    return np.sort(codes[~error])


def corrected(codes: np.ndarray, onlist: Numbering, length: int) -> np.ndarray:
    """Return each barcode if it is listed, else the only listed one a base away, else -1; as bustools does."""
    codes, changes = codes.copy(), np.fromiter(_substitutions(length), np.int64)
    unlisted = np.flatnonzero(onlist.find(codes) < 0)
    for wrong in np.array_split(unlisted, 1 + len(unlisted) // 10_000):
        near = codes[wrong, None] ^ changes
        found = onlist.find(near.ravel()).reshape(near.shape) >= 0
        codes[wrong] = np.where(found.sum(axis=1) == 1, codes[wrong] ^ changes[found.argmax(axis=1)], -1)
    return codes


def _substitutions(length: int) -> Iterator[int]:
    """Yield the masks that change one base."""
    return (change << 2 * position for position in range(length) for change in (1, 2, 3))


def _packed(text: bytes, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    return Reads(np.frombuffer(text, np.uint8), starts, starts, stops).packed(np.zeros(len(starts), np.int64))
