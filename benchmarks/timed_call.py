"""Call one feature from Python, for interfaces.py: timed_call.py eqcell|peer FEATURE FOLDER

After each call it prints the seconds taken and the time of day. The matrix is read before the clock starts, and the
tool is imported after.
"""

import sys
import time
from pathlib import Path

import anndata as ad
import pandas as pd

tool, feature, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
ON_CLASSES = feature in ("isoforms", "quantify")
OURS = {
    "count": {"protocol": "10xv3", "index": folder / "counted/index"},
    "cluster": {"doublets": False},
    "annotate": {"atlas": folder / "atlas.h5ad", "atlas_labels": "cell_type"},
    "compare": {"condition": "batch", "control": "batch1", "covariates": "donor"},
}
THEIRS = {
    "quality": ["sample"],
    "annotate": [folder / "atlas.h5ad"],
    "isoforms": [folder / "counted/index/kallisto.idx"],
    "compare": ["batch", "batch1", "batch2"],
    "quantify": [folder / "counted/index/kallisto.idx"],
}


def given() -> ad.AnnData | Path:
    """Return the feature's sheet, or counts with the clusters if it builds on them."""
    if feature in ("count", "analyze"):
        return folder / ("samples.csv" if feature == "count" else "matrices/samples.csv")
    adata = ad.read_h5ad(folder / ("counted/tcc.h5ad" if ON_CLASSES else "genes.h5ad"))
    if feature in ("annotate", "compare", "quantify") or (tool, feature) == ("peer", "ambient"):
        clusters = pd.read_csv(folder / "clustered/cells.csv", usecols=["cluster", "subcluster"], dtype="category")
        adata.obs = adata.obs.join(clusters.set_axis(adata.obs_names))
    return adata


def call(counts: ad.AnnData | Path, turn: int) -> None:
    if tool == "peer":
        import peers

        getattr(peers, feature)(counts, *THEIRS.get(feature, []))
        return
    import eqcell

    if isinstance(counts, Path):
        (eqcell.count_reads if feature == "count" else eqcell.analyze)(counts, f"out{turn}", **OURS.get(feature, {}))
    else:
        getattr(eqcell.tl, feature)(counts, **OURS.get(feature, {}))


for turn in range(4):
    counts = given()
    start = time.perf_counter()
    call(counts, turn)
    print("timed", seconds := time.perf_counter() - start, time.time(), flush=True)
    if turn and seconds > 0.5:
        break
