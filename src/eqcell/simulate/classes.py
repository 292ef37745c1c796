"""Class counts without reads: a read's class is the set of transcripts that hold its exact sequence."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from eqcell.compute import kernel
from eqcell.simulate.splicing import Experiment
from eqcell.simulate.transcriptome import Transcriptome

MOST_WINDOWS = 20_000_000  # in a larger transcriptome a sample of the windows stands for their neighbours


@dataclass(frozen=True)
class ClassMap:
    """The class of a read from any place."""

    classes: sparse.csr_array  # classes x transcripts
    places: np.ndarray  # ascending positions in the transcriptome's bases ...
    class_from: np.ndarray  # ... and the class of the reads that start there or later

    def counts(self, experiment: Experiment, block: slice) -> sparse.csr_array:
        """Draw cells x classes for one of the population's blocks. A paired fragment counts as its first read."""
        cells, transcripts = experiment.molecules(block)
        rng = np.random.default_rng([experiment.design.seed, 5, block.start])
        starts = experiment.read_starts(rng, transcripts, experiment.decays[cells])[0]
        columns = self.class_from[np.searchsorted(self.places, starts, side="right") - 1]
        entries = np.ones(len(cells), np.int32), ((cells - block.start).astype(np.int32), columns)
        return sparse.csr_array(entries, shape=(block.stop - block.start, self.classes.shape[0]))


def map_classes(transcriptome: Transcriptome, read_length: int) -> ClassMap:
    """Group equal windows by their hashes, and then the windows that lie in the same transcripts."""
    offsets = transcriptome.offsets
    stride = 1 << (len(transcriptome.bases) // MOST_WINDOWS).bit_length()
    places, hashes = _hash_windows(transcriptome.bases, offsets, read_length, np.uint64(stride - 1))
    owners = np.searchsorted(offsets, places, side="right") - 1
    windows = np.unique(hashes, return_inverse=True)[1]
    holders = sparse.csr_array((np.ones(len(places), bool), (windows, owners)))
    keys = np.random.default_rng(0).integers(2**63, size=len(offsets), dtype=np.uint64)
    fingerprints = np.add.reduceat(keys[holders.indices], holders.indptr[:-1])
    _, examples, class_of = np.unique(fingerprints, return_index=True, return_inverse=True)
    classes = holders[examples]
    classes.resize(len(examples), len(offsets) - 1)

    first = np.r_[True, np.diff(owners) > 0]
    places[first] = offsets[owners[first]]
    class_from = class_of[windows].astype(np.int32)
    changes = np.r_[True, np.diff(class_from) != 0]
    return ClassMap(classes, places[changes], class_from[changes])


@kernel
def _hash_windows(bases: np.ndarray, offsets: np.ndarray, width: int, mask: np.uint64) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and hash of the windows whose hash passes the mask, and of one for a transcript with none."""
    factor, power = np.uint64(0x9E3779B97F4A7C15), np.uint64(1)
    for _ in range(width):
        power *= factor
    places: list[int] = []
    hashes = []
    for t in range(len(offsets) - 1):
        value, before = np.uint64(0), len(places)
        for end in range(offsets[t], offsets[t + 1]):
            value = value * factor + np.uint64(bases[end])
            start = end - width + 1
            if start > offsets[t]:
                value -= power * np.uint64(bases[start - 1])
            last_chance = end == offsets[t + 1] - 1 and len(places) == before
            if start >= offsets[t] and ((value >> np.uint64(40)) & mask == 0 or last_chance):
                places.append(start)
                hashes.append(value)
    return np.array(places), np.array(hashes)
