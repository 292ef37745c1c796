"""Estimate each sample's soup, and make the layer `decontaminated`."""

from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.compute import in_parallel
from eqcell.errors import NotApplicable
from eqcell.io.features import left_out
from eqcell.io.tcc import library_of
from eqcell.numerics.groups import row_sums
from eqcell.numerics.rough_groups import CELLS_A_GROUP, rough_groups
from eqcell.steps.ambient.options import Options
from eqcell.steps.ambient.removal import cleaned
from eqcell.steps.quality import empties
from eqcell.steps.quality.measures import surely_wells
from eqcell.study import Result, Study

SOUP_COLUMN = "soup_counts"  # of `var`: the summed empty droplets of a filtered matrix
FROM_EMPTY, FROM_CELLS, UNKNOWN, WELLS = "empty droplets", "cells", "not measurable", "wells"
_MUCH, _MUCH_REMOVED = 0.2, 0.03  # shares of a sample's counts
_SOUPX = (
    "Young MD, Behjati S. SoupX removes ambient RNA contamination from droplet-based single-cell RNA sequencing data. "
    "GigaScience (2020). doi:10.1093/gigascience/giaa151"
)


def run(study: Study, options: Options) -> Result:
    if options.ambient is False:
        raise NotApplicable("--no-ambient was given.")
    counts, samples = study.gene_counts, study.samples
    totals = row_sums(counts)
    rows = pd.DataFrame({"sample": samples}).groupby("sample", observed=True).indices
    rows = {sample: own[totals[own] > 0] for sample, own in rows.items() if totals[own].any()}
    treated = [sample for sample, own in rows.items() if options.ambient or not _are_wells(study, own, totals)]
    if study.adata.n_obs < 2 * CELLS_A_GROUP:
        raise NotApplicable(f"Ambient RNA can be told only among at least {2 * CELLS_A_GROUP} cells.")
    if not treated:
        raise NotApplicable("The cells come from wells, which share no soup. If they are droplets, give --ambient.")

    # Doublets would raise the floor of their group, so they get one of their own.
    groups, known = np.where(study.singlets, rough_groups(counts, options.seed), -1), _empty_droplets(study)
    layer, shares = sparse.csr_array(study.genes.X, copy=True), np.zeros(len(totals))
    soups = pd.DataFrame(0.0, study.genes.var_names, samples.categories.rename(None))
    symbols = study.genes.var.get("symbol", study.genes.var_names).astype(str).to_numpy()

    def clean(sample: str) -> tuple[dict[str, Any], np.ndarray]:
        own = counts if len(rows[sample]) == len(totals) else counts[rows[sample]]
        found = cleaned(own, groups[rows[sample]], *known.get(sample, ()))
        _subtract(layer, rows[sample], own, found.stray)
        shares[rows[sample]] = 0 if found.shares is None else found.shares
        row = {
            "sample": sample,
            "ambient_share": np.median(shares[rows[sample]]),
            "removed_share": found.stray.sum() / totals[rows[sample]].sum(),
            "source": UNKNOWN if found.shares is None else FROM_EMPTY if sample in known else FROM_CELLS,
            "top_genes": " ".join(symbols[np.lexsort((symbols, -found.soup.round(9)))[:5]]),
        }
        return row, found.soup

    outcomes = dict(zip(treated, in_parallel(clean, treated), strict=True))
    for sample, (_, soup) in outcomes.items():
        soups[sample] = soup
    layer.eliminate_zeros()
    left = {"ambient_share": 0.0, "removed_share": 0.0, "source": WELLS, "top_genes": ""}
    table = pd.DataFrame(outcomes[sample][0] if sample in outcomes else {"sample": sample} | left for sample in rows)
    result = _described(table, 1 - layer.data.sum(dtype=np.int64) / study.genes.X.data.sum(dtype=np.int64))
    result.obs, result.varm = {"ambient_share": shares}, {"soup": soups}
    result.layers = {"decontaminated": sparse.csr_matrix(layer)}
    if "load" not in study.results:  # run alone, so that there is no study.h5ad to hold the layer
        cells = study.obs.assign(**result.obs)
        result.matrices["decontaminated"] = ad.AnnData(result.layers["decontaminated"], cells, study.genes.var.copy())
    return result


def _are_wells(study: Study, rows: np.ndarray, totals: np.ndarray) -> bool:
    return surely_wells(library_of(study.adata), study.obs.iloc[rows], np.median(totals[rows]))


def _empty_droplets(study: Study) -> dict[str, tuple[np.ndarray, float]]:
    """Return each sample's summed empty droplets and their usual size, as far as they are known."""
    var, samples = study.genes.var, study.samples.categories
    known = empties.of_samples(study.results["quality"].uns, var.index) if "quality" in study.results else {}
    if not known and len(samples) == 1 and SOUP_COLUMN in var:
        given = pd.to_numeric(var[SOUP_COLUMN], errors="coerce").fillna(0).to_numpy(float)
        if given.min() >= 0 and empties.FEWEST_COUNTS <= given.sum() < np.inf:
            known = {samples[0]: (given, np.inf)}
    return {sample: (sums * ~left_out(var), size) for sample, (sums, size) in known.items()}


def _subtract(layer: sparse.csr_array, rows: np.ndarray, own: sparse.csr_array, stray: np.ndarray) -> None:
    """Take the stray counts of `own`, which holds these rows less some columns, from the layer's stored values."""
    sizes = layer.indptr[rows + 1] - layer.indptr[rows]
    places = np.flatnonzero(stray)
    row = np.searchsorted(own.indptr, places, "right") - 1
    if sizes.sum() == own.nnz:
        layer.data[layer.indptr[rows[row]] + places - own.indptr[row]] -= stray[places]
    else:
        layer[rows[row], own.indices[places]] = own.data[places] - stray[places]


def _described(table: pd.DataFrame, removed: float) -> Result:
    sources = " or, without those, from ".join(
        text
        for source, text in {FROM_EMPTY: "its empty droplets", FROM_CELLS: "its cells"}.items()
        if (table["source"] == source).any()
    )
    measured = table["ambient_share"][table["source"].isin([FROM_EMPTY, FROM_CELLS])]
    share = float(measured.median()) if sources else 0.0
    found = Result(tables={"ambient": table}, uns={"ambient": table})
    found.figures = {"ambient_share": share, "removed_share": float(removed)}
    if not sources:
        found.summary = "Ambient RNA cannot be told from these cells' own, and none was removed."
        return found
    found.summary = f"Ambient RNA is about {share:.1%} of a cell. {removed:.1%} of the counts were removed."
    found.methods = [
        f"Each sample's ambient RNA was estimated from {sources}, and each cell's share of it from the genes that "
        "like cells do not express (after Young and Behjati, 2020). Counts of those genes that it explained were "
        f"removed ({removed:.1%} of all counts)."
    ]
    found.references = [_SOUPX]
    found.alerts = [
        f"Sample {row.sample!r} holds much ambient RNA: about {row.ambient_share:.0%} of a cell, led by "
        f"{row.top_genes}. Distrust low counts of such genes in layers['counts']."
        for row in table.itertuples()
        if row.ambient_share > _MUCH and row.removed_share > _MUCH_REMOVED
    ]
    return found
