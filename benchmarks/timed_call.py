"""Call one feature from Python, for interfaces.py: timed_call.py eqcell|peer FEATURE STUDY [repeat]

Prints the seconds of each call, of which `repeat` makes up to six. The matrix is read before the clock starts, and the
tool is imported after.
"""

import sys
import time
from pathlib import Path

import anndata as ad
import pandas as pd

tool, feature, study = sys.argv[1], sys.argv[2], Path(sys.argv[3])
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


for turn in range(6 if "repeat" in sys.argv else 1):
    given = None if feature == "count" else matrix()
    start = time.perf_counter()
    call(given)
    print(seconds := time.perf_counter() - start, flush=True)
    if turn and seconds > 3:
        break
