"""What the clusters of a study are made from: its counts without the soup, its batches, and the method."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.compute import blocks
from eqcell.errors import InputError, NotApplicable
from eqcell.io.arrays import groups_of
from eqcell.io.tcc import class_genes, class_transcripts
from eqcell.steps.cluster.options import Options
from eqcell.steps.cluster.pieces import MAX_PIECES
from eqcell.steps.cluster.published import check_size
from eqcell.study import Study

_BLOCK = 1 << 22  # non-zeros


def clean_counts(study: Study) -> sparse.csr_array:
    """Return the counts, decontaminated if `ambient` has run. A class loses the share that its gene lost."""
    if not study.is_decontaminated:
        return study.counts
    clean = study.clean_gene_counts
    if not study.has_classes:
        return clean
    lost = study.gene_counts - clean
    lost = lost.multiply(study.gene_counts.astype(np.float32).power(-1)).tocsr()
    gene, counts = class_genes(class_transcripts(study.adata), study.adata.uns["transcripts"]), study.counts.copy()
    for rows in blocks(counts.indptr, _BLOCK):
        entries = slice(counts.indptr[rows.start], counts.indptr[rows.stop])
        cells = np.repeat(np.arange(rows.stop - rows.start), np.diff(counts.indptr[rows.start : rows.stop + 1]))
        genes = gene[counts.indices[entries]]
        shares = lost[rows][cells, np.maximum(genes, 0)] * (genes >= 0)
        counts.data[entries] -= np.rint(counts.data[entries] * shares).astype(counts.dtype)
    counts.eliminate_zeros()
    return counts


def batches_of(study: Study, options: Options) -> pd.Categorical:
    """Return the groups that should mix: those of `--batch`, or else the samples."""
    if (codes := groups_of(study.adata, options.batch, "--batch")) is None:
        return study.samples
    if 2 * codes.max() >= len(codes):
        raise InputError(
            f"--batch: {options.batch!r} has {codes.max() + 1:,} values for {len(codes):,} cells, "
            "so it names cells rather than batches. Choose another column."
        )
    return pd.Categorical(study.obs[options.batch].astype(str))


def integrated(batches: pd.Categorical, options: Options) -> np.ndarray | None:
    """Return the codes of the batches, if they are to be integrated."""
    is_wanted = options.integrate and options.method in (None, "graph") and len(batches.categories) > 1
    return batches.codes.astype(np.int32) if is_wanted else None


def method_for(options: Options, cells: int, *, precomputed: bool) -> str:
    """Return the method for so many cells, of counts or of `precomputed` distances, or name every problem."""
    k = options.k
    method = options.method or ("graph" if not precomputed else "spectral" if k else "affinity")
    dense = method != "graph"
    most = cells if dense else min(cells, MAX_PIECES)
    problems = {
        f"--k must lie from 1 to {most:,} here, not {k}.": k is not None and k > most,
        "--preference is for --method affinity, without --k.": options.preference is not None and not dense,
        "--distance is for --method spectral or affinity, on counts.": options.distance and precomputed,
        "The graph method needs counts. For distances use --method spectral or affinity.": precomputed and not dense,
        "Doublets are found from counts, not from distances. Leave out --doublets.": precomputed and options.doublets,
    }
    if found := [problem for problem, holds in problems.items() if holds]:
        raise InputError(" ".join(found))
    if cells < 2:
        raise NotApplicable(f"Clustering needs at least two cells with counts, but there are {cells}.")
    if dense:
        check_size(cells)
    return method


def checked_distances(distances: Any, cells: int) -> np.ndarray:
    matrix = np.asarray(distances, np.float64)
    if matrix.shape != (cells, cells):
        raise InputError(f"The distances have the shape {matrix.shape}, but there are {cells:,} cells.")
    if not np.isfinite(matrix).all() or matrix.min() < 0:
        raise InputError("The distances hold negative, missing or infinite values. Give one for every pair of cells.")
    if max(np.abs(matrix - matrix.T).max(), matrix.diagonal().max()) > 1e-4 * matrix.max():
        raise InputError("Distances must be symmetric, with zeros on the diagonal. Convert similarities first.")
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, 0)
    return matrix
