"""Reads as FASTQ records: arrays with one row of bytes for each record."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eqcell.errors import InputError
from eqcell.simulate.design import Design
from eqcell.simulate.splicing import Experiment
from eqcell.simulate.transcriptome import LETTERS

BARCODE_LENGTH, UMI_LENGTH = 16, 12


def plate_reads(experiment: Experiment, block: slice) -> list[list[np.ndarray]]:
    """Return for each cell of a block its records: one array, or one for each mate."""
    rng = np.random.default_rng([experiment.design.seed, 6, block.start])
    cells, transcripts = experiment.molecules(block)
    wells = []
    for cell, own in enumerate(np.split(transcripts, np.searchsorted(cells, range(block.start + 1, block.stop)))):
        decay = experiment.decays[block.start + cell]
        first, second, reverse = experiment.read_starts(rng, rng.permutation(own), decay)
        mates = [(first, reverse), (second, ~reverse)][: 1 + experiment.design.paired]
        wells.append(_sequenced(rng, [_cdna(experiment, *mate) for mate in mates], experiment.design)[1])
    return wells


def droplet_reads(
    experiment: Experiment, block: slice, barcodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the library, the barcode record and the cDNA record of each read of a block, shuffled.

    `barcodes` holds rows of bases: those of the cells, then those of each library's empty droplets. Every block adds
    its share of the ambient molecules to all of them.
    """
    design, libraries = experiment.design, experiment.population.libraries
    rng = np.random.default_rng([design.seed, 7, block.start])
    droplets, transcripts = experiment.molecules(block)
    decays = experiment.decays[droplets]

    soup = np.bincount(experiment.population.types, minlength=len(experiment.usage)) @ experiment.read_shares()
    ambient = rng.poisson(design.ambient * len(barcodes) * (block.stop - block.start) / design.cells)
    droplets = np.r_[droplets, rng.integers(len(barcodes), size=ambient)]
    transcripts = np.r_[transcripts, rng.choice(len(soup), ambient, p=soup / soup.sum())]
    decays = np.r_[decays, np.full(ambient, design.decay)]
    umis = rng.integers(4, size=(len(droplets), UMI_LENGTH), dtype=np.uint8)

    # Copies of a molecule are fragmented after amplification, so each is read from its own place.
    copies = rng.geometric(1 / (1 + design.duplicates), len(droplets))
    molecules = rng.permutation(np.repeat(np.arange(len(droplets)), copies))
    starts, _, reverse = experiment.read_starts(rng, transcripts[molecules], decays[molecules])
    tags = np.hstack([barcodes[droplets[molecules]], umis[molecules]])
    libraries = np.r_[libraries, np.repeat(np.arange(design.batches * design.donors), design.empty_droplets)]
    origins, (first, second) = _sequenced(rng, [tags, _cdna(experiment, starts, reverse)], design)
    return libraries[droplets[molecules[origins]]], first, second


def draw_barcodes(count: int, seed: int, onlist: np.ndarray | None = None) -> np.ndarray:
    """Return distinct barcodes as rows of bases: random ones, or some of `onlist`, which has two bits for a base."""
    if onlist is not None and len(onlist) < count:
        raise InputError(f"--barcodes lists {len(onlist):,} barcodes, too few for {count:,} droplets. Ask for fewer.")
    possible = 4**BARCODE_LENGTH if onlist is None else onlist
    codes = np.random.default_rng([seed, 8]).choice(possible, count, replace=False)
    return ((codes.astype(np.int64)[:, None] >> 2 * np.arange(BARCODE_LENGTH)[::-1]) & 3).astype(np.uint8)


def _cdna(experiment: Experiment, starts: np.ndarray, reverse: np.ndarray) -> np.ndarray:
    reads = sliding_window_view(experiment.transcriptome.bases, experiment.design.read_length)[starts]
    reads[reverse] = 3 - reads[reverse, ::-1]
    return reads


def _sequenced(
    rng: np.random.Generator, mates: list[np.ndarray], design: Design
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Misread some bases, then add unalignable reads and repeats. Return whose cell each read has, and the records."""
    for reads in mates:
        wrong = rng.integers(max(reads.size, 1), size=rng.binomial(reads.size, design.errors))
        reads.flat[wrong] ^= rng.integers(1, 4, len(wrong), dtype=np.uint8)
    true = len(mates[0])
    origins = _topped_up(rng, true, design.unalignable)
    mates = [reads[origins] for reads in mates]
    for mate, reads in enumerate(mates):
        added = reads[true:, BARCODE_LENGTH if design.droplets and not mate else 0 :]
        added[:] = rng.integers(4, size=added.shape, dtype=np.uint8)
    rows = _topped_up(rng, len(origins), design.repeats)
    rows = rng.permutation(rows) if len(rows) > true else rows
    return origins[rows], [_records(reads[rows]) for reads in mates]


def _topped_up(rng: np.random.Generator, count: int, share: float) -> np.ndarray:
    """Return the numbers up to `count`, and then some of them again, which make up `share` of all."""
    return np.r_[:count, rng.integers(max(count, 1), size=round(count * share / (1 - share)))]


def _records(reads: np.ndarray) -> np.ndarray:
    """Lay reads out with numbered names and constant quality."""
    count, length = reads.shape
    digits = len(str(count))
    template = b"@%s\n%s\n+\n%s\n" % (b"0" * digits, b"N" * length, b"I" * length)
    records = np.tile(np.frombuffer(template, np.uint8), (count, 1))
    for place in range(digits):
        records[:, digits - place] += (np.arange(count, dtype=np.uint32) // 10**place % 10).astype(np.uint8)
    records[:, digits + 2 : digits + 2 + length] = LETTERS[reads]
    return records
