"""A matrix of more than 2^31 non-zeros, on a machine that cannot hold one (Linux): python benchmarks/huge.py

One block of cells is mapped into memory again and again. Only the last block, which lies wholly past 2^31, holds a
fifth type, so an index that overflowed would lose it.
"""

import ctypes
import mmap
import os
import time

import anndata as ad
import numpy as np
from scipy import sparse

import eqcell
from eqcell.analysis.simulated import simulate_genes
from eqcell.evaluation.agreement import adjusted_rand
from eqcell.simulate.design import Design

DESIGN = Design(cells=30_000, genes=20_000, depth=15_000, shares=(4, 3, 2, 1, 2), markers=30)
_MAP_FIXED = 0x10
_map = ctypes.CDLL(None).mmap
_map.argtypes, _map.restype = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long], ctypes.c_void_p


def repeated(block: np.ndarray, times: int, last: np.ndarray) -> np.ndarray:
    """Return `block` so many times and then `last`, in the memory of one of each. The block must fill whole pages."""
    whole = np.frombuffer(mmap.mmap(-1, times * block.nbytes + last.nbytes, mmap.MAP_PRIVATE | 0x4000), block.dtype)
    with open(os.memfd_create("block"), "r+b") as file:  # noqa: PTH123
        file.write(block.data)
        file.flush()
        for start in range(0, times * block.nbytes, block.nbytes):
            flags = mmap.MAP_SHARED | _MAP_FIXED
            _map(whole.ctypes.data + start, block.nbytes, mmap.PROT_READ | mmap.PROT_WRITE, flags, file.fileno(), 0)
    whole[times * len(block) :] = last
    return whole


def huge() -> tuple[ad.AnnData, np.ndarray]:
    """Return the matrix and each cell's type."""
    drawn = simulate_genes(DESIGN)
    types = drawn.obs["cell_type"].cat.codes.to_numpy()
    block, last = drawn.X[types < 4], drawn.X[types == 4]
    size = block.nnz // 1024 * 1024  # the last cell loses a few counts
    times = 2**31 // size + 1
    counts = sparse.csr_matrix((times * block.shape[0] + last.shape[0], drawn.n_vars), dtype=np.int32)
    counts.data = repeated(block.data[:size], times, last.data)
    counts.indices = repeated(block.indices[:size].astype(np.int64), times, last.indices.astype(np.int64))
    lengths = np.tile(np.diff(block.indptr.clip(max=size)), times)
    counts.indptr = np.cumsum(np.concatenate([[0], lengths, np.diff(last.indptr)]), dtype=np.int64)
    return ad.AnnData(counts, var=drawn.var), np.append(np.tile(types[types < 4], times), types[types == 4])


if __name__ == "__main__":
    adata, types = huge()
    print(f"{adata.n_obs:,} cells, {adata.X.nnz:,} non-zeros", flush=True)

    start = time.perf_counter()
    eqcell.tl.cluster(adata, k=5, doublets=False)
    print(
        f"cluster: {time.perf_counter() - start:.0f} s, ARI {adjusted_rand(types, adata.obs['cluster']):.3f}",
        flush=True,
    )

    start = time.perf_counter()
    eqcell.tl.markers(adata)
    own = np.flatnonzero(adata.var["marker_of"] == "type5")
    on = adata.layers["on"][:, own]
    print(
        f"markers: {time.perf_counter() - start:.0f} s; the last type's have an FDR up to",
        f"{adata.var['fdr'].iloc[own].max():.0e}, and are on in {on[types == 4].mean():.1%} of its cells",
        f"and {on[types < 4].mean():.2%} of the others",
    )
