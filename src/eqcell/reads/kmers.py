"""Finding a k-mer in the graph, exactly, on either strand.

Neighbouring k-mers mostly share their minimizer, the 19-mer with the lowest hash (Roberts et al., 2004), so one table
lists only the places of those. Where a repeat crowds that table, its k-mers go one by one into a second. Before
both, a Bloom filter of 22-mers rules out most absent k-mers ten at a time.
"""

from typing import NamedTuple

import numpy as np

from eqcell.compute import kernel
from eqcell.reads.graph import Graph
from eqcell.reads.kallisto import KMER
from eqcell.reads.prefetch import prefetch

SHARING = 10  # k-mers in a row hold the same 22-mer
_SPAN = 12  # a minimizer starts up to this far into its k-mer
_KMER_BITS, _MINIMIZER_BITS = (1 << 2 * KMER) - 1, (1 << 2 * (KMER - _SPAN)) - 1
_PLACE_BITS = (1 << 40) - 1  # of a slot; the others are from the hash
_CROWD = 16  # slots tried for a minimizer
_STRIDE = 6  # a signpost for every 2^6 bases
_MOST_SLOTS = 1 << 31  # that `_home` can reach
_CROWDED_BYTES = 28  # for each k-mer of the second table, while that is built
_AHEAD = 64  # entries of the filter that wait for their memory


class Kmers(NamedTuple):
    """A graph, with the tables that find its k-mers."""

    words: np.ndarray
    bounds: np.ndarray
    gaps: np.ndarray
    signposts: np.ndarray  # the block at the start of each stride
    bloom: np.ndarray
    minimizers: np.ndarray
    crowded: np.ndarray


def index_kmers(graph: Graph, room: int) -> Kmers:
    """Build the tables, of about 3.5 bytes for each k-mer. Raise MemoryError if they and the graph exceed `room`."""
    words, bounds, gaps = graph.words, graph.bounds, graph.gaps
    edges = bounds[np.flatnonzero(np.diff(gaps, prepend=True))]
    starts, stops = edges[::2], edges[1::2]
    sizes = graph.size // 8 + len(starts) + 1, (graph.size * 2 // (_SPAN + 2) + len(starts)) * 7 // 4 + _CROWD
    room -= 8 * sum(sizes) + 2 * (words.nbytes + bounds.nbytes) + edges.nbytes
    if room < 0 or max(sizes) > _MOST_SLOTS:
        raise MemoryError
    bloom, minimizers = (np.zeros(size, np.int64) for size in sizes)
    _fill_bloom(bloom, words, starts, stops)
    crowded = _fill_minimizers(minimizers, words, starts, stops, min(room // _CROWDED_BYTES, _MOST_SLOTS // 2))
    signposts = np.repeat(np.arange(len(gaps), dtype=np.int32), np.diff(-(-bounds >> _STRIDE)))
    return Kmers(words, bounds, gaps, signposts, bloom, minimizers, crowded)


@kernel(forceinline=True)
def _down(x: int, bits: int) -> int:
    """Shift right, filling with zeros."""
    return np.int64(np.uint64(x) >> np.uint64(bits))  # type: ignore[return-value]


@kernel(forceinline=True)
def _times(x: int, factor: int) -> int:
    """Multiply and wrap around, which the compiler assumes that signed integers never do."""
    return np.int64(np.uint64(x) * np.uint64(factor))  # type: ignore[return-value]


@kernel(forceinline=True)
def mixed(x: int) -> int:
    """Scramble 64 bits, one to one, keeping 0."""
    x = _times(x ^ _down(x, 32), 0x2545F4914F6CDD1D)
    x = _times(x ^ _down(x, 29), 0x5851F42D4C957F2D)
    return x ^ _down(x, 32)


@kernel(forceinline=True)
def kmer_at(words: np.ndarray, place: int) -> int:
    word, shift = np.uint64(place >> 5), 2 * (place & 31)
    return (_down(words[word], shift) | words[word + np.uint64(1)] << 1 << 63 - shift) & _KMER_BITS


@kernel(forceinline=True)
def twin_of(kmer: int) -> int:
    """Return the reverse complement."""
    x = ~kmer
    x = (x & 0x3333333333333333) << 2 | x >> 2 & 0x3333333333333333
    x = (x & 0x0F0F0F0F0F0F0F0F) << 4 | x >> 4 & 0x0F0F0F0F0F0F0F0F
    x = (x & 0x00FF00FF00FF00FF) << 8 | x >> 8 & 0x00FF00FF00FF00FF
    x = (x & 0x0000FFFF0000FFFF) << 16 | x >> 16 & 0x0000FFFF0000FFFF
    return _down(x << 32 | _down(x, 32), 2)


@kernel(forceinline=True)
def _rank(kmer: int, twin: int, offset: int) -> int:
    """Hash the 19-mer at an offset, alike on both strands, leaving the last four bits free."""
    either = min(kmer >> 2 * offset & _MINIMIZER_BITS, twin >> 2 * (_SPAN - offset) & _MINIMIZER_BITS)
    return _times(either ^ 0x1B5C3A96E7, 0x2545F4914F6CDD1D) & -16


@kernel(forceinline=True)
def _minimizer(kmer: int, twin: int) -> tuple[int, int]:
    """Return the lowest rank in a k-mer, and its first offset."""
    lowest = _rank(kmer, twin, 0)
    for offset in range(1, _SPAN + 1):
        lowest = min(lowest, _rank(kmer, twin, offset) | offset)
    return lowest & -16, lowest & 15


@kernel(forceinline=True)
def _sharing(words: np.ndarray, place: int, kmer: int, twin: int, rank: int, most: int) -> int:
    """Count the next k-mers, up to `most`, that bring no 19-mer of this rank or lower."""
    coming = kmer_at(words, place + KMER)
    for count in range(most):
        kmer, twin = kmer >> 2 | (coming & 3) << 2 * (KMER - 1), twin << 2 | ~coming & 3
        if _rank(kmer, twin, _SPAN) <= rank:
            return count
        coming >>= 2
    return most


@kernel(forceinline=True)
def _home(slots: int, key: int) -> tuple[int, int]:
    """Return a key's first slot, and the bits that mark its entries."""
    scrambled = mixed(key)
    return (scrambled & 0x7FFFFFFF) * slots >> 31, scrambled & ~_PLACE_BITS


@kernel(forceinline=True)
def _bloom_bits(words: int, kmer: int) -> tuple[int, int]:
    """Return the word and the bits that stand for a k-mer's last 22 bases, alike on both strands."""
    word, mark = _home(words, min(kmer >> 2 * (SHARING - 1), twin_of(kmer) & _KMER_BITS >> 2 * (SHARING - 1)))
    return word, 1 << (mark >> 40 & 63) | 1 << (mark >> 46 & 63) | 1 << (mark >> 52 & 63)


@kernel(forceinline=True)
def ruled_out(kmers: Kmers, kmer: int) -> bool:
    """Tell whether the filter shows a k-mer to be absent, and with it the next ones that hold its last 22 bases."""
    word, bits = _bloom_bits(len(kmers.bloom), kmer)
    return kmers.bloom[word] & bits != bits


@kernel(forceinline=True)
def _next(slot: int, slots: int) -> int:
    return slot + 1 if slot + 1 < slots else 0


@kernel(forceinline=True)
def _insert(table: np.ndarray, key: int, place: int, tries: int) -> bool:
    slot, mark = _home(len(table), key)
    for _ in range(tries):
        if not table[slot] or table[slot] == mark | place:
            table[slot] = mark | place
            return True
        slot = _next(slot, len(table))
    return False


@kernel
def _fill_bloom(bloom: np.ndarray, words: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
    waiting, turn = np.zeros((_AHEAD, 2), np.int64), 0
    for unitig in range(len(starts)):
        for place in range(starts[unitig] - SHARING + 1, stops[unitig]):
            bloom[waiting[turn, 0]] |= waiting[turn, 1]
            waiting[turn, 0], waiting[turn, 1] = _bloom_bits(len(bloom), kmer_at(words, place))
            prefetch(bloom, waiting[turn, 0])
            turn = (turn + 1) % _AHEAD
    for turn in range(_AHEAD):
        bloom[waiting[turn, 0]] |= waiting[turn, 1]


@kernel
def _fill_minimizers(
    table: np.ndarray, words: np.ndarray, starts: np.ndarray, stops: np.ndarray, most: int
) -> np.ndarray:
    """List the unitigs' minimizers. Return the table of the k-mers, `most` at most, that found no room."""
    left, waiting = [0 for _ in range(0)], [(0, 0, 0, 0, 0) for _ in range(0)]  # empty, and typed for numba
    for unitig in range(len(starts)):
        place = starts[unitig]
        while place < stops[unitig]:
            kmer = kmer_at(words, place)
            twin = twin_of(kmer)
            rank, first = _minimizer(kmer, twin)
            last = _SPAN - _minimizer(twin, kmer)[1]  # which comes first on the other strand
            count = 1 + _sharing(words, place, kmer, twin, rank, min(first, stops[unitig] - place - 1))
            prefetch(table, _home(len(table), rank)[0])
            waiting.append((rank, place, first, last, count))
            place += count
        for rank, place, first, last, count in waiting:
            if not (_insert(table, rank, place + first, _CROWD) and _insert(table, rank, place + last, _CROWD)):
                left.extend(range(place, place + count))
                if len(left) > most:
                    raise MemoryError
        waiting.clear()
    crowded = np.zeros(len(left) * 3 // 2 + 1, np.int64)
    for place in left:
        kmer = kmer_at(words, place)
        _insert(crowded, min(kmer, twin_of(kmer)), place, len(crowded))
    return crowded


@kernel(forceinline=True)
def block_at(kmers: Kmers, place: int) -> int:
    block = np.int64(kmers.signposts[place >> _STRIDE])
    while kmers.bounds[block + 1] <= place:
        block += 1
    return block  # type: ignore[return-value]


@kernel
def expect(kmers: Kmers, coming: np.ndarray) -> None:
    """Prefetch what `ruled_out` and `find` will most likely read for these k-mers, one table after another."""
    table, (slots, marks, places) = kmers.minimizers, np.empty((3, len(coming)), np.int64)
    for i, kmer in enumerate(coming):
        slots[i], marks[i] = _home(len(table), _minimizer(kmer, twin_of(kmer))[0])
        prefetch(kmers.bloom, _bloom_bits(len(kmers.bloom), kmer)[0])
        prefetch(table, slots[i])
    for i, slot in enumerate(slots):
        places[i] = 0
        for entry in table[slot : slot + 4]:
            if entry & ~_PLACE_BITS == marks[i]:
                places[i] = entry & _PLACE_BITS
        prefetch(kmers.words, places[i] >> 5)
        prefetch(kmers.signposts, places[i] >> _STRIDE)
    for place in places:
        prefetch(kmers.bounds, kmers.signposts[place >> _STRIDE])


# Without numba's runtime, which would count references to every table at each call, while all threads contend for them.
@kernel(forceinline=True, _nrt=False)
def find(kmers: Kmers, kmer: int) -> int:
    """Return where a k-mer or its reverse complement first starts, or -1."""
    table, twin = kmers.minimizers, twin_of(kmer)
    rank, offset = _minimizer(kmer, twin)
    slot, mark = _home(len(table), rank)
    for _ in range(_CROWD):
        if not table[slot]:
            return -1
        if table[slot] & ~_PLACE_BITS == mark:
            for place, bases in ((-offset, kmer), (offset - _SPAN, twin)):
                place += table[slot] & _PLACE_BITS
                if kmer_at(kmers.words, place) == bases and not kmers.gaps[block_at(kmers, place)]:
                    return place
        slot = _next(slot, len(table))
    table = kmers.crowded
    slot, mark = _home(len(table), min(kmer, twin))
    while table[slot]:
        place = table[slot] & _PLACE_BITS
        if table[slot] == mark | place and kmer_at(kmers.words, place) in (kmer, twin):
            return place
        slot = _next(slot, len(table))
    return -1
