"""Users' input files, which may be compressed, damaged, or staged under another name."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from isal import igzip
from xopen import xopen

from eqcell.errors import InputError
from eqcell.io.damage import DAMAGED
from eqcell.reads.streams import mapped

_BGZF = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00(?P<size>..)", re.DOTALL)


class Source(NamedTuple):
    """An input file: where it lies now, and the name by which its owner knows it."""

    path: Path
    name: str
    whole_size: int = 0  # given where `path` may hold only the file's head

    @property
    def size(self) -> int:
        return self.whole_size or self.path.stat().st_size

    @property
    def is_head(self) -> bool:
        return self.size > self.path.stat().st_size


def unpacked(source: Source, size: int, threads: int = 1) -> Iterator[bytes]:
    """Yield a file, compressed or not, in pieces of about `size` (-1: whole), and name it if it is damaged.

    Only BGZF, the gzip that bcl2fastq and bgzip write, can be unpacked by several threads.
    """
    try:
        # Without a name, xopen goes by the content: staging renames files, and browsers unpack them as they save.
        with os.fdopen(os.open(source.path, os.O_RDONLY), "rb") as raw:
            if threads > 1 and not source.is_head:
                yield from filter(None, mapped(igzip.decompress, _bgzf_members(raw, size // 4), threads))
            with xopen(raw, "rb", threads=0) as file:
                yield from iter(partial((_whole_records(file) if source.is_head else file).read, size), b"")
    except DAMAGED as error:
        raise InputError(f"{source.name} is cut short or damaged ({error}). Copy or download it again.") from None


def _bgzf_members(raw: BinaryIO, size: int) -> Iterator[bytes]:
    """Yield whole members, up to `size` bytes at a time. Stop before the last, so that the rest is still gzip."""
    while True:
        data, last, end = raw.read(size), 0, 0
        while header := _BGZF.match(data, end):
            last, end = end, end + int.from_bytes(header["size"], "little") + 1
        raw.seek(last - len(data), os.SEEK_CUR)
        if not last:
            return
        yield data[:last]


def _whole_records(head: BinaryIO) -> BinaryIO:
    """Return the FASTQ records that lie before the cut."""
    pieces = []
    with suppress(*DAMAGED):
        while piece := head.read(1 << 14):
            pieces.append(piece)
    lines = b"".join(pieces).split(b"\n")[:-1]
    return BytesIO(b"\n".join([*lines[: len(lines) // 4 * 4], b""]))


class Run(NamedTuple):
    """A row of the sheet: the number of its sample, and its files."""

    sample: int
    sources: list[Source]
