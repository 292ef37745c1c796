"""Which cells the page holds, and for how many of them each gene, so that it stays small at any size."""

from bisect import bisect
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.io.features import mitochondrial, spike_ins
from eqcell.report.folder import BLOCK, Folder

MOST_CELLS = 50_000
FEWEST_OF_A_GROUP = 50
FEWEST_OF_A_GENE = 300  # cells
BYTES, BYTES_PER_CELL = 4_000_000, 170  # for counts, compressed
LEADING, LEADERS_ROOM = 200, 10  # so many of the best markers get so many times the room of another gene


@dataclass(frozen=True)
class Drawn:
    """The cells in the page, in a random order that does not depend on the matrix's."""

    rows: np.ndarray
    weights: np.ndarray  # the number of cells for which each stands
    note: str  # how they were sampled; empty if they are all


@dataclass(frozen=True)
class Counts:
    """The drawn cells by all genes. A gene that would take too much room has only the first so many cells."""

    counts: sparse.csc_array
    held: np.ndarray  # that number, for each gene
    metrics: pd.DataFrame  # each cell's `counts`, `genes` and `mito_share`


def draw_cells(names: pd.Index, groups: pd.Series | None) -> Drawn:
    """Take cells by a hash of their names, and more of any group that would otherwise be hard to see."""
    codes = np.zeros(len(names), int) if groups is None else pd.factorize(groups, sort=True)[0]
    shuffled = np.argsort(pd.util.hash_array(names.to_numpy(object), categorize=False), kind="stable")
    place_in_group = pd.Series(codes[shuffled]).groupby(codes[shuffled]).cumcount().to_numpy()
    rows = shuffled[(np.arange(len(names)) < MOST_CELLS) | (place_in_group < FEWEST_OF_A_GROUP)]
    weights = (np.bincount(codes) / np.bincount(codes[rows]))[codes[rows]]
    note = ""
    if len(rows) < len(names):
        note = f"Of the {len(names):,} cells, this page holds {MOST_CELLS:,} taken at random"
        if more := len(rows) - MOST_CELLS:
            note += f", and {more:,} more so that small subclusters have up to {FEWEST_OF_A_GROUP} each"
        note += ". Maps, histograms and the markers of groups come from this sample; all other figures, from all cells."
    return Drawn(rows, weights, note)


def held_counts(folder: Folder, rows: np.ndarray, var: pd.DataFrame, columns: np.ndarray) -> Counts:
    """Read the counts of the genes in `columns`, which are best first."""
    (probe,) = folder.count_blocks(rows[:BLOCK])
    held = _cells_that_fit(_compressed_bytes(probe)[columns] / probe.shape[0], len(rows))
    kinds = np.stack([~spike_ins(var), mitochondrial(var)], axis=1).astype(np.int64)
    parts, sums = [], []
    for number, block in enumerate(folder.count_blocks(rows)):
        parts.append(first_rows(block[:, columns], held - number * BLOCK))
        sums.append(np.column_stack([block @ kinds, (block > 0) @ kinds[:, 0]]))
    counts, mito, genes = np.concatenate(sums).T
    metrics = pd.DataFrame({"counts": counts, "genes": genes, "mito_share": mito / np.maximum(counts, 1)})
    return Counts(sparse.vstack(parts).tocsc(), held, metrics)


def first_rows(matrix: sparse.sparray, numbers: np.ndarray) -> sparse.csr_array:
    """Keep of each column only its first so many rows."""
    entries = matrix.tocoo()
    kept = entries.row < numbers[entries.col]
    return sparse.csr_array((entries.data[kept], (entries.row[kept], entries.col[kept])), matrix.shape)


def _cells_that_fit(costs: np.ndarray, cells: int) -> np.ndarray:
    """Give each gene the same room, given its bytes for a cell. Rare genes need less, and leave it to the others."""
    shares = np.where(np.arange(len(costs)) < LEADING, LEADERS_ROOM, 1)
    budget = BYTES + BYTES_PER_CELL * cells
    rooms = range(1, budget)  # bytes that a gene may take
    room = bisect(rooms, budget, key=lambda room: np.minimum(costs * cells, room * shares).sum())
    return (room * shares / costs.clip(1e-9)).clip(min(FEWEST_OF_A_GENE, cells), cells).astype(int)


def _compressed_bytes(counts: sparse.csr_array) -> np.ndarray:
    """Estimate each column's entropy: that of where its counts are, and of their digits."""
    seen = np.bincount(counts.indices, minlength=counts.shape[1])
    digits = np.bincount(counts.indices, np.log2(counts.data.clip(1)), counts.shape[1])
    return (seen * (np.log2(counts.shape[0] / seen.clip(1)) + 3.5) + digits) / 8
