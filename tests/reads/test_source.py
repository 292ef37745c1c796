"""BGZF files are unpacked by several threads, to the same bytes or the same refusal as by one."""

import gzip

import numpy as np
import pysam
import pytest

from eqcell.errors import InputError
from eqcell.reads.source import Source, unpacked

TEXT = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), 1_000_000).tobytes()
SIZE = 200_000


@pytest.fixture
def bgzf(tmp_path):
    with pysam.BGZFile(str(tmp_path / "reads.gz"), "wb") as file:
        file.write(TEXT)
    return tmp_path / "reads.gz"


@pytest.mark.parametrize(
    ("joined", "copies"),
    [
        (lambda packed: packed, 1),
        (lambda packed: packed + bytes(100), 1),
        (lambda packed: packed + packed[-28:] * 5000 + packed, 2),  # the empty member that ends a file
        (lambda packed: packed + gzip.compress(TEXT, 1) + packed, 3),
    ],
)
def test_threads_unpack_the_same_bytes(bgzf, joined, copies):
    bgzf.write_bytes(joined(bgzf.read_bytes()))
    pieces = list(unpacked(Source(bgzf, "reads.gz"), SIZE, threads=3))
    assert b"".join(pieces) == TEXT * copies
    assert all(pieces)
    assert len(pieces[0]) != SIZE  # but whole members


@pytest.mark.parametrize("place", [5, 100, 100_000, -100])
def test_threads_miss_no_damage(bgzf, place):
    packed = bgzf.read_bytes()
    for spoilt in (packed[:place], packed[:place] + bytes(30) + packed[place + 30 :]):
        bgzf.write_bytes(spoilt)
        with pytest.raises(InputError, match=r"reads\.gz is cut short or damaged"):
            list(unpacked(Source(bgzf, "reads.gz"), SIZE, threads=3))
