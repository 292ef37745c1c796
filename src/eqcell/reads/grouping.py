"""Telling which reads kallisto must put in the same class, so that it need see only one of each group.

kallisto intersects the transcripts of the blocks in which it finds a read's k-mers, and takes the strand from the
first. So reads that pass through the same blocks are one group, wherever they start and whatever errors they have, and
a read with no k-mer in the graph cannot align.

But from each k-mer that it finds, kallisto skips to the end of that block. A read is therefore grouped only with its
own copies if a skip could miss another block, or if it holds an N, which lengthens skips, or a k-mer of the d-list.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eqcell.compute import kernel
from eqcell.reads import kallisto
from eqcell.reads.fastq import Reads
from eqcell.reads.graph import read_graph
from eqcell.reads.kallisto import KMER
from eqcell.reads.kmers import SHARING, Kmers, block_at, expect, find, index_kmers, kmer_at, mixed, ruled_out, twin_of

NOWHERE = 0  # the key of the reads that cannot align
_APART = 1  # stands for the key of a read that is grouped only with its copies
_BATCH = 32  # reads whose first k-mers are prefetched together
_CODES = np.full(256, 4, np.uint8)
_CODES[list(b"AaCcGgTt")] = [0, 0, 1, 1, 2, 2, 3, 3]
_JOB_BYTES = 1_300_000_000  # that the rest of a job takes
_KALLISTO_BYTES = 8  # for each k-mer

log = logging.getLogger("eqcell")


class Grouping:
    """Gives reads 64-bit keys.

    Only copies of a read share one if kallisto is too new for its skips to be known, if the graph cannot be read, or
    if it does not fit beside kallisto in the job's bytes of `memory`.
    """

    def __init__(self, index: Path, memory: int) -> None:
        self._kmers = None
        try:
            if kallisto.release() < kallisto.UNTRIED and (graph := read_graph(index)):
                kmers = index_kmers(graph, memory - _JOB_BYTES - _KALLISTO_BYTES * graph.size)
                self._kmers, self._barred = kmers, _d_listed(kmers, graph.d_list)
        except MemoryError:
            log.info(
                "Counting would be faster with more than %.0f GB of memory. The counts are the same.", memory / 1e9
            )

    def keys(self, mates: Sequence[Reads]) -> np.ndarray:
        """Return the key of each cDNA read, or pair."""
        keys = np.zeros(len(mates[0]), np.int64)
        for reads in mates:
            own = np.full(len(keys), _APART)
            if self._kmers:
                _paths(self._kmers, self._barred, reads.text, reads.starts, reads.stops, own)
            _join(keys, own, reads.text, reads.starts, reads.stops)
        return keys


@kernel
def _d_listed(kmers: Kmers, places: np.ndarray) -> np.ndarray:
    """Tell which blocks hold a k-mer of the d-list. Some of those are in the unitigs too."""
    barred = np.zeros(len(kmers.gaps), np.bool_)
    for place in places:
        barred[block_at(kmers, place)] = barred[block_at(kmers, find(kmers, kmer_at(kmers.words, place)))] = True
    return barred


@kernel
def _paths(
    kmers: Kmers, barred: np.ndarray, text: np.ndarray, starts: np.ndarray, stops: np.ndarray, keys: np.ndarray
) -> None:
    """Set each read's key to a hash of its blocks and their strands, or to NOWHERE or _APART."""
    words = np.zeros(64, np.int64)
    for read in range(len(starts)):
        if read % _BATCH == 0:
            expect(kmers, _first_kmers(text, starts[read : read + _BATCH], words))
        length = stops[read] - starts[read]
        if length // 32 + 3 > len(words):
            words = np.zeros(length // 16, np.int64)
        whole = _pack(text[starts[read] : stops[read]], words)
        key, at, last = NOWHERE, 0, length - KMER
        current = reach = -1  # the block met last, and the furthest k-mer of the read to which a skip may lead
        while at <= last:
            kmer = kmer_at(words, at)
            if ruled_out(kmers, kmer):
                at += SHARING
                continue
            place = find(kmers, kmer)
            if place < 0:
                at += 1
                continue
            block, forward = block_at(kmers, place), kmer_at(kmers.words, place) == kmer
            if barred[block] or not whole or (at <= reach and block != current):
                key = _APART
                break
            if block != current:
                key, current = mixed(key + 2 * block + forward), block
            ahead = kmers.bounds[block + 1] - 1 - place if forward else place - kmers.bounds[block]
            reach = max(reach, at + ahead)
            at += 1 + _agreeing(words, at, kmers.words, place, forward, min(ahead, last - at))
        keys[read] = key


@kernel
def _first_kmers(text: np.ndarray, starts: np.ndarray, words: np.ndarray) -> np.ndarray:
    firsts = np.empty(len(starts), np.int64)
    for read, start in enumerate(starts):
        _pack(text[start : start + KMER], words)
        firsts[read] = words[0]
    return firsts


@kernel(forceinline=True)
def _pack(bases: np.ndarray, words: np.ndarray) -> bool:
    """Write bases into words, with A for any other letter. Tell whether there was none."""
    seen = np.int64(0)
    for word in range(len(bases) // 32 + 1):
        packed, part = np.int64(0), bases[32 * word : 32 * word + 32]
        for i in range(len(part)):
            code = _CODES[part[i]]
            packed, seen = packed | np.int64(code & 3) << 2 * i, seen | code
        words[word] = packed
    return bool(seen < 4)


@kernel(forceinline=True)
def _agreeing(read: np.ndarray, at: int, graph: np.ndarray, place: int, forward: bool, most: int) -> int:
    """Count the next k-mers of a read, up to `most`, that go on along the unitig."""
    count = 0
    while count < most:
        step = min(KMER, most - count)
        theirs = kmer_at(graph, place + count + step) if forward else twin_of(kmer_at(graph, place - count - step))
        different = (kmer_at(read, at + count + step) ^ theirs) >> 2 * (KMER - step)
        for base in range(step if different else 0):
            if different >> 2 * base & 3:
                return count + base
        count += step
    return count


@kernel
def _join(keys: np.ndarray, own: np.ndarray, text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
    """Add a mate's keys to those of the pairs. The key of a read that stands apart is a hash of its letters."""
    for read in range(len(keys)):
        key = own[read]
        if key == _APART:
            key = mixed(~(stops[read] - starts[read]))
            for start in range(starts[read], stops[read], 8):
                letters = 0
                for letter in text[start : min(start + 8, stops[read])]:
                    letters = letters << 8 | letter
                key = mixed(key ^ letters)
        keys[read] = mixed(keys[read]) + key
