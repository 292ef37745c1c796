"""The de Bruijn graph in a kallisto index: its unitigs, cut into blocks whose k-mers lie in the same transcripts.

The file (format 13) holds the graph, a perfect hash, the d-list, and then each unitig's blocks with their transcripts.
Only the bases and the bounds of the blocks are read here. What they stand for is left to kallisto.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from eqcell.compute import kernel
from eqcell.reads.kallisto import INDEX_FORMAT, KMER

_GRAPH, _K, _UNITIGS = 8, 24, 32  # where the file gives the graph's size, k, and the number of unitigs longer than k
_LETTERS = tuple(b"ACGT")


class Graph(NamedTuple):
    """Block b is the k-mers that start from `bounds[b]` to before `bounds[b + 1]`, unless it is a gap."""

    words: np.ndarray  # 32 bases each, the first in the lowest bits
    bounds: np.ndarray
    gaps: np.ndarray  # what lies between unitigs
    d_list: np.ndarray  # where its k-mers start; they follow the unitigs, as blocks of their own
    size: int  # in k-mers


def read_graph(index: Path) -> Graph | None:
    """Return the graph, or None if the index has another k or is not laid out as expected."""
    try:
        data = np.asarray(np.memmap(index, np.uint8, "r"))
        if _number(data, 0) != INDEX_FORMAT or _number(data, _K, 4) != KMER:
            return None
        perfect_hash = _GRAPH + 8 + _number(data, _GRAPH)
        d_list = perfect_hash + 8 + _number(data, perfect_hash)
        listed = np.frombuffer(data, "<i8", _number(data, d_list), d_list + 16)
        nodes = d_list + 16 + listed.nbytes
        bounds, gaps, end = _blocks(data, nodes + 8)
        rare = np.frombuffer(data, "<i8", _number(data, end), end + 8)
        common = np.frombuffer(data, "<i8", _number(data, end + 8 + rare.nbytes), end + 16 + rare.nbytes)
        if _number(data, _UNITIGS) + len(rare) + len(common) != _number(data, nodes):
            return None
    except (IndexError, OverflowError, ValueError):
        return None
    # A lone k-mer has its first base in the highest bits: inverted, it reads as its reverse complement, from base 1.
    long, lone = np.frombuffer(data, "<i8", end // 8 + 1), ~np.concatenate([rare, common, listed])
    words = np.concatenate([long, lone, np.zeros(2, np.int64)])
    starts = 32 * (len(long) + np.arange(len(lone))) + 1
    return Graph(
        words,
        np.concatenate([bounds, (starts[:, None] + [0, 1]).ravel(), [32 * len(words)]]),
        np.concatenate([gaps, np.tile([False, True], len(lone))]),
        starts[len(lone) - len(listed) :],
        int(np.diff(bounds)[~gaps[:-1]].sum()) + len(lone),
    )


def _number(data: np.ndarray, at: int, size: int = 8) -> int:
    return int(np.frombuffer(data, f"<u{size}", 1, at)[0])


@kernel(boundscheck=True)
def _blocks(data: np.ndarray, node: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Walk the long unitigs and their nodes in step. Return where blocks start, the gaps, and the unitigs' end."""

    def number(at: int) -> int:
        return data[at] | data[at + 1] << 8 | data[at + 2] << 16 | np.int64(data[at + 3]) << 24

    bounds, gaps, unitig = [0], [True], _UNITIGS + 8
    for _ in range(number(_UNITIGS)):
        length, first = number(unitig), 4 * (unitig + 8)
        for i in range(KMER):  # a node starts with its unitig's first k-mer, spelt out
            if data[node + i] != _LETTERS[data[unitig + 8 + i // 4] >> i % 4 * 2 & 3]:
                raise ValueError
        at, covered = node + KMER + 8, 0
        count, at = (number(at + 1), at + 9) if data[at] == 2 else (1, at + 1)
        for _ in range(count):
            if number(at) != covered or number(at + 4) <= covered:
                raise ValueError
            bounds.append(first + covered)
            gaps.append(False)
            covered = number(at + 4)
            at += 16 + number(at + 8)  # past its transcripts,
            transcripts, at = number(at), at + 8
            for _ in range(transcripts):  # and its places in each
                at += 8 + number(at)
        node += KMER + 4 + number(node + KMER)
        if at != node or covered != length - KMER + 1:
            raise ValueError
        bounds.append(first + covered)
        gaps.append(True)
        unitig += 8 + (length + 3) // 4
    return np.array(bounds), np.array(gaps), unitig
