"""Reading FASTQ files in blocks, checking every record and every pair of mates.

kallisto stops without a word at a bad record and never compares names, so it gets its reads from here. Records stay
in arrays throughout: a Python object for each would cost as much as pseudoaligning it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eqcell.compute import kernel
from eqcell.errors import InputError
from eqcell.reads.source import Source, unpacked
from eqcell.reads.streams import ahead

BLOCK = 1 << 21
_NEWLINE, _RETURN, _SPACE = b"\n\r "
_MARKS, _MATES = tuple(b"./_"), tuple(b"1234")

# Two bits a base, as in a BUS file, where anything else counts as G.
BASE_CODES = np.full(256, 2, np.uint8)
BASE_CODES[list(b"AaCcTt")] = [0, 0, 1, 1, 3, 3]


@dataclass(frozen=True)
class Reads:
    """Consecutive records of one file: their text, and where in it each one's name and bases lie."""

    text: np.ndarray
    names: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Reads":
        return Reads(self.text, self.names[chosen], self.starts[chosen], self.stops[chosen])

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    def part(self, start: int, stop: int) -> "Reads":
        """Cut every read down to these bases. A `stop` of 0 is the read's end."""
        stops = np.minimum(self.starts + stop, self.stops) if stop else self.stops
        return Reads(self.text, self.names, np.minimum(self.starts + start, stops), stops)

    def packed(self, onto: np.ndarray) -> np.ndarray:
        """Append each read's bases to its code in `onto`, two bits a base."""
        return _pack(self.text, self.starts, self.stops, onto)

    def fasta(self) -> np.ndarray:
        """Return the bytes of a FASTA file of these reads, without their names."""
        return _fasta(self.text, self.starts, self.stops)

    def sequences(self) -> list[str]:
        text = self.text.tobytes().decode("latin-1")
        return [text[start:stop].upper() for start, stop in zip(self.starts, self.stops, strict=True)]

    def name(self, index: int) -> str:
        return self.text[self.names[index] : self.starts[index]].tobytes().decode("latin-1").strip()


def read_blocks(sources: Sequence[Source], unpackers: int = 0) -> Iterator[list[Reads]]:
    """Yield the files of one run in step, a block of mates at a time.

    Given `unpackers`, each file is unpacked ahead by up to so many threads, and parsed by another.
    """
    stage: Callable[[Iterator], Iterator] = ahead if unpackers else iter
    streams = [stage(_blocks(stage(unpacked(source, BLOCK, unpackers)), source)) for source in sources]
    waiting: list[Reads | None] = [None] * len(sources)
    done = 0
    while True:
        waiting = [reads or next(stream, None) for reads, stream in zip(waiting, streams, strict=True)]
        blocks = [reads for reads in waiting if reads]
        if not blocks or any(not reads and source.is_head for reads, source in zip(waiting, sources, strict=True)):
            return
        if len(blocks) < len(sources):
            short, long = sources[waiting.index(None)], next(s for s, r in zip(sources, waiting, strict=True) if r)
            raise InputError(
                f"{short.name} ends after {done:,} reads, but its mate {long.name} goes on. "
                "Check that both are whole and from the same run."
            )
        count = min(map(len, blocks))
        mates = [reads[:count] for reads in blocks]
        _check_names(mates, sources, done)
        yield mates
        waiting = [reads[count:] for reads in blocks]
        done += count


def _blocks(chunks: Iterator[bytes], source: Source) -> Iterator[Reads]:
    done, rest = 0, b""
    while data := next(chunks, b"\n" if rest.strip() else b""):
        text = np.frombuffer(rest + data, np.uint8)
        newlines = np.flatnonzero(text == _NEWLINE)
        ends = newlines[: len(newlines) // 4 * 4].reshape(-1, 4)
        rest = text[ends[-1, -1] + 1 if len(ends) else 0 :].tobytes()
        if len(ends):
            yield _records(text, ends, source, done)
            done += len(ends)
        if len(rest) > BLOCK:
            raise InputError(f"{source.name} is not FASTQ: it has no read after its first {done:,}.")


def _records(text: np.ndarray, ends: np.ndarray, source: Source, done: int) -> Reads:
    """Check and locate the records whose four lines end at `ends`."""
    names = np.concatenate([[0], ends[:-1, 3] + 1])
    starts = ends[:, 0] + 1
    stops = ends[:, 1] - (text[ends[:, 1] - 1] == _RETURN)
    qualities = ends[:, 3] - (text[ends[:, 3] - 1] == _RETURN) - ends[:, 2] - 1
    faults = {
        "does not start with @": text[names] != ord("@"),
        "has no + line": text[ends[:, 1] + 1] != ord("+"),
        "has qualities of another length than its bases": qualities != stops - starts,
    }
    if (bad := np.flatnonzero(np.logical_or.reduce(list(faults.values())))).size:
        cause = next(cause for cause, found in faults.items() if found[bad[0]])
        raise InputError(
            f"{source.name}: the record at line {4 * (done + bad[0]) + 1:,} {cause}. "
            "The file is damaged, cut short or not FASTQ: get it again from its source."
        )
    return Reads(text, names, starts, stops)


def _check_names(mates: list[Reads], sources: Sequence[Source], done: int) -> None:
    first = mates[0]
    for other, source in zip(mates[1:], sources[1:], strict=True):
        if (bad := _first_stranger(first.text, first.names, other.text, other.names)) >= 0:
            raise InputError(
                f"{sources[0].name} and {source.name} are not mates: read {done + bad + 1:,} is "
                f"{first.name(bad)!r} in one and {other.name(bad)!r} in the other. "
                "Check the sheet, and that the files were trimmed and sorted as a pair."
            )


@kernel
def _first_stranger(text: np.ndarray, names: np.ndarray, other_text: np.ndarray, other_names: np.ndarray) -> int:
    """Return the first pair whose names differ by more than a last digit after a mark (/1, .2), or -1."""
    for read in range(len(names)):
        ours, theirs = text[names[read] :], other_text[other_names[read] :]
        at = 0
        while ours[at] == theirs[at] and ours[at] > _SPACE:
            at += 1
        if ours[at] <= _SPACE and theirs[at] <= _SPACE:
            continue
        numbered = ours[at - 1] in _MARKS and ours[at] in _MATES and theirs[at] in _MATES
        if not (numbered and ours[at + 1] <= _SPACE and theirs[at + 1] <= _SPACE):
            return read
    return -1


@kernel
def _pack(text: np.ndarray, starts: np.ndarray, stops: np.ndarray, onto: np.ndarray) -> np.ndarray:
    codes = np.empty_like(onto)
    for read in range(len(starts)):
        code = onto[read]
        for base in text[starts[read] : stops[read]]:
            code = code << 2 | BASE_CODES[base]
        codes[read] = code
    return codes


@kernel
def _fasta(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Every read gets a base before its newline, an N if it has none, so that no reader takes it for the end."""
    size = 0
    for read in range(len(starts)):
        size += max(stops[read] - starts[read], 1) + 3
    out = np.empty(size, np.uint8)
    at = 0
    for read in range(len(starts)):
        bases, target = text[starts[read] : stops[read]], out[at + 2 :]
        out[at], out[at + 1], target[0] = ord(">"), _NEWLINE, ord("N")
        for i in range(len(bases)):
            target[i] = bases[i]
        at += max(len(bases), 1) + 3
        out[at - 1] = _NEWLINE
    return out
