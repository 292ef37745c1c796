"""The markers: their table, their modules, and the counts and fitted laws from which the page draws each gene."""

from typing import Any

import numpy as np
from scipy import sparse

from eqcell.numerics.fdr import FDR
from eqcell.report.contents import Contents
from eqcell.report.folder import GENES
from eqcell.report.groups import DISCOUNT, ON, is_split
from eqcell.report.packing import sparse_columns
from eqcell.report.panels import Headline, Section, columns_of

COLUMNS = ["rank", "fdr", "score", "module", "on_cells", "on_share", "log2_fold_change"]
SCORES = ["effect", "specificity", "voting", "proximity", "bimodality"]
FIT = ["rate_off", "rate_on", "weight_on"]


def sections(contents: Contents) -> list[Section]:
    folder, rows = contents.folder, contents.drawn.rows
    if not folder.has(GENES):
        return [Section("markers", "Markers", reason=folder.why_not("markers"))]
    tested = contents.genes[contents.genes["tested"]]
    table = tested.assign(on_share=tested["on_cells"] / len(folder.obs))
    table.loc[~is_split(tested), ["on_share", "log2_fold_change"]] = np.nan
    table = table.filter(COLUMNS + SCORES).reindex(contents.genes.index)
    modules = sparse.csc_array(folder.element(GENES, "obsm/modules"))
    doublets = folder.table("module_doublets.csv", "module", "doublets")
    data = {
        "columns": columns_of(table),
        "fdr": FDR,
        "meaning": ON,
        "cleaned": folder.ran("ambient"),
        "significant": contents.markers,
        "fit": {name: tested[name].to_numpy(float) for name in FIT},
        **_covariates(contents, tested["column"].to_numpy()),
        "modules": sparse_columns(modules[rows]),
        "moduleSizes": np.diff(modules.indptr).tolist(),
        "doubletModules": [] if doublets is None else doublets.loc[doublets["doublets"], "module"].tolist(),
        "discount": DISCOUNT,
    }
    intro = (
        f"Genes that are on in some cells and off in the others, found without using the clusters. {ON} "
        "A cell with few counts of it, or none, is “off”. Genes that are on in the same cells form a module."
    )
    found = Headline.of(int((tested["fdr"] < FDR).sum()), "marker", f"of {len(tested):,}, at {FDR:.0%} FDR")
    return [Section("markers", "Markers", intro, data=data, headlines=[found])]


def _covariates(contents: Contents, columns: np.ndarray) -> dict[str, Any]:
    """Describe `design @ effects`. Less its medians, the design of many batches is sparse; genes get the rest."""
    design = contents.folder.element(GENES, "obsm/marker_design")[contents.drawn.rows]
    effects = contents.folder.element(GENES, "varm/marker_effects")[columns].astype(float)
    usual = np.quantile(design, 0.5, axis=0, method="lower") if design.size else np.zeros(0, np.float32)
    return {"design": sparse_columns(sparse.csc_array(design - usual)), "effects": effects, "offsets": effects @ usual}
