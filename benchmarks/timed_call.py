"""Call one feature from Python, for interfaces.py: timed_call.py eqcell|peer FEATURE STUDY TIMES

Prints the seconds of each call. The matrix is read before the clock starts; the tool is imported after.
"""

import sys
import time
from pathlib import Path

import anndata as ad
import pandas as pd

tool, feature, study, times = sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])
results, on_classes = study / "results", feature in ("isoforms", "quantify")


def matrix() -> ad.AnnData:
    """Return counts with their cells, and no more."""
    adata = ad.read_h5ad(results / ("tcc.h5ad" if on_classes else "genes.h5ad"))
    if feature == "quantify":
        adata.obs["cluster"] = pd.read_csv(results / "cells.csv", dtype=str)["cluster"].to_numpy()
    return adata if on_classes else ad.AnnData(adata.X, adata.obs, adata.var[[]])


def call(adata: ad.AnnData | None) -> None:
    if tool == "peer":
        import peers

        getattr(peers, feature)(adata, *[results / "index/kallisto.idx"] * on_classes)
        return
    import eqcell

    if feature == "count":
        eqcell.count_reads(study / "samples.csv", "out", protocol="10xv3", index=results / "index")
    else:
        getattr(eqcell.tl, feature)(adata)


for _ in range(times):
    given = None if feature == "count" else matrix()
    start = time.perf_counter()
    call(given)
    print(time.perf_counter() - start, flush=True)
