"""What is measured of each row of a matrix, and what kind of rows they are."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.io.features import mitochondrial, spike_ins
from eqcell.io.tcc import Library
from eqcell.numerics.groups import as_groups, row_sums
from eqcell.steps.quality.calling import mostly_empty
from eqcell.study import Study

DEEPEST_DROPLET = 50_000  # counts of the median cell; deeper ones are reads of wells
_MOST_WELLS = 500


def measures(study: Study) -> pd.DataFrame:
    """Return each row's quality figures. Spike-ins enter only their own share."""
    genes, spike_in = study.genes, spike_ins(study.genes.var)
    mito = row_sums(genes.X, mitochondrial(genes.var))
    spiked, own = row_sums(genes.X, spike_in), row_sums(genes.X, ~spike_in)
    counts = row_sums(study.adata.X) - spiked if study.has_classes else own
    found = {
        "counts": counts.astype(np.int64),
        "classes": np.diff(study.adata.X.indptr),
        "genes": np.diff(genes.X.indptr) - (np.diff(genes.X[:, spike_in].indptr) if spike_in.any() else 0),
        "mito_share": mito / np.maximum(own, 1),
        "spike_in_share": spiked / np.maximum(counts + spiked, 1),
    }
    if {"spliced", "unspliced"} <= set(genes.layers):
        names = [name for name in ("unspliced", "spliced", "ambiguous") if name in genes.layers]
        sums = [genes.layers[name] @ (~spike_in).astype(np.int32) for name in names]
        found["unspliced_share"] = sums[0] / np.maximum(sum(sums), 1)
    return pd.DataFrame(found, study.obs.index)


def is_unfiltered(adata: ad.AnnData) -> bool:
    """Tell eqcell's and kb's raw matrices by their mark, and other tools' by their mass of empty droplets."""
    if "unfiltered" in adata.uns:
        return bool(adata.uns["unfiltered"])
    return "format" not in adata.uns.get("eqcell", {}) and mostly_empty(sparse.csr_array(adata.X))


def surely_wells(library: Library | None, cells: pd.DataFrame, depth: float) -> bool:
    """Tell whether these cells, of this usual depth, are known or plainly seen to come from plates."""
    return not library.droplets if library else _filled(cells, "well") or depth > DEEPEST_DROPLET


def maybe_wells(library: Library | None, cells: pd.DataFrame, depth: float) -> bool:
    """Tell whether one sample's cells are to be judged as a plate's, as they are when they would fit on one."""
    could_fit = _filled(cells, "plate") or len(cells) < _MOST_WELLS
    return surely_wells(library, cells, depth) or (not library and could_fit)


def _filled(cells: pd.DataFrame, column: str) -> bool:
    """A study of plates and droplets has the plates' columns, empty for the droplets."""
    return column in cells and bool(as_groups(cells[column]).notna().any())
