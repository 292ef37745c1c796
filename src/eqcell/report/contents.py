"""What several sections of the page share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.numerics.groups import as_groups
from eqcell.report.folder import COUNTS, GENES, Folder
from eqcell.report.groups import MARKERS_OF_A_GROUP, Grouping, is_marker, marked
from eqcell.report.sample import Counts, Drawn, draw_cells, held_counts

MOST_GROUPS = 500  # a column with more names cells rather than groups
METRICS = ["counts", "genes", "rate", "mito_share", "spike_in_share", "unspliced_share", "doublet_score"]


@dataclass
class Contents:
    """A folder, with the user's column of known types and NCBI's table if given."""

    folder: Folder
    labels: str | None = None
    gene_info: pd.DataFrame | None = None

    @cached_property
    def drawn(self) -> Drawn:
        mapped = self.folder.mapped
        return draw_cells(self.folder.obs.index, None if mapped is None else mapped["subcluster"])

    @cached_property
    def var(self) -> pd.DataFrame | None:
        return self.folder.element(self.folder.matrix, "var") if self.folder.matrix in COUNTS else None

    @cached_property
    def genes(self) -> pd.DataFrame:
        """All genes, with `gene`, `symbol` and their `column` in the matrix: the tested by rank, the rest by name."""
        var = pd.DataFrame() if self.var is None else self.var
        names = var.index.astype(str)
        symbols = var.get("symbol", names.to_series()).astype(object)
        symbols = symbols.where(symbols.notna() & (symbols != ""), names).astype(str)
        genes = var.assign(gene=names, symbol=symbols, column=np.arange(len(var)))
        if self.folder.matrix != GENES:
            genes = genes.assign(tested=False, rank=0, fdr=1.0, module=0)
        places = genes["rank"].where(genes["tested"])
        return (
            genes.assign(place=places)
            .reset_index(drop=True)
            .sort_values(["place", "symbol", "gene"], ignore_index=True)
        )

    @cached_property
    def counts(self) -> Counts | None:
        """The counts of the rows of `genes`."""
        if self.var is None:
            return None
        return held_counts(self.folder, self.drawn.rows, self.var, self.genes["column"].to_numpy())

    @cached_property
    def on(self) -> sparse.csc_array:
        """Whether each gene of `genes` is on in each drawn cell."""
        if self.folder.matrix != GENES:
            return sparse.csc_array((len(self.drawn.rows), len(self.genes)), dtype=bool)
        return self.folder.columns(GENES, "layers/on", self.drawn.rows, self.genes["column"].to_numpy())

    @cached_property
    def markers(self) -> np.ndarray:
        """The rows of `genes` that are markers."""
        return np.flatnonzero(is_marker(self.genes))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """The cells' quality, indexed by row: of all cells if eqcell chose them, else of those drawn."""
        folder = self.folder
        measured = folder.ran("quality") or (folder.matrix and folder.element(folder.matrix, "uns/library"))
        if measured and {"counts", "genes"} <= set(folder.obs):
            return folder.obs.filter(METRICS).reset_index(drop=True)
        return self.counts.metrics.set_axis(self.drawn.rows) if self.counts else pd.DataFrame()

    @cached_property
    def names(self) -> dict[str, str]:
        """The name of each node of the tree that has one."""
        table = self.folder.table("cell_types.csv", "node", "predicted_type")
        return {} if table is None else table.set_index("node")["predicted_type"].dropna().to_dict()

    @cached_property
    def cluster_markers(self) -> pd.DataFrame:
        """The markers of each node of the tree, best first, if they were sought."""
        table = self.folder.table("cluster_markers.csv", *(columns := ["cluster", "against", "gene", "symbol"]))
        return pd.DataFrame(columns=columns) if table is None else table.fillna({"symbol": table["gene"]})

    @cached_property
    def best_markers(self) -> pd.DataFrame:
        """The first few of each node's `cluster_markers`, by which the page describes it."""
        return self.cluster_markers.drop_duplicates(["cluster", "gene"]).groupby("cluster").head(MARKERS_OF_A_GROUP)

    def marker_symbols(self, node: str | None, on_in_it: list[int]) -> list[str]:
        """Return the symbols of a node's best markers, or else of the given `markers` that are on in a group."""
        listed = self.best_markers["symbol"][self.best_markers["cluster"] == node].tolist()
        return listed or self.genes["symbol"].to_numpy()[self.markers[on_in_it]].tolist()

    def titles(self, nodes: pd.Index) -> pd.Index:
        """Return clusters or other nodes with their names, as in "3 B cell"."""
        return pd.Index([f"{node} {self.names[node]}" if node in self.names else node for node in nodes])

    @cached_property
    def groupings(self) -> dict[str, Grouping]:
        """Clusters, names, and the user's columns that the run names. No other column enters the page."""
        folder, rows, weights = self.folder, self.drawn.rows, self.drawn.weights
        on, found = self.on[:, self.markers], {}
        for name in ("cluster", "subcluster", "predicted_type"):
            if folder.mapped is not None and name in folder.mapped and folder.mapped[name].notna().any():
                found[name.replace("_", " ").capitalize()] = marked(as_groups(folder.mapped[name]), on, rows, weights)
        for name, role in self._roles().items():
            size = folder.obs[name].nunique() if name in folder.obs else 0
            if 0 < size <= MOST_GROUPS and (role == "Label" or 1 < size < len(folder.obs)):
                grouping = marked(as_groups(folder.obs[name]), on, rows, weights)
                found[role if role.lower() == name else f"{role} ({name})"] = replace(grouping, types=role == "Label")
        return found

    def _roles(self) -> dict[str, str]:
        """Map each column that the run names to its first part in the study."""
        folder = self.folder
        named = [(self.labels, "Label"), (folder.parameters("compare").get("condition"), "Condition")]
        named += [(folder.figures("quantify").get("sample_column"), "Sample"), ("sample", "Sample"), ("plate", "Plate")]
        named += [(folder.parameters(step).get("batch"), "Batch") for step in folder.records]
        named += [(name, "Covariate") for name in folder.parameters("compare").get("covariates", ())]
        named += [(folder.parameters("isoforms").get("groups"), "Group")]
        named += [(folder.parameters(step).get("pool_by"), "Group") for step in folder.records]
        roles: dict[str, str] = {}
        for name, role in named:
            if name and name not in ("cluster", "subcluster", "predicted_type"):
                roles.setdefault(name, role)
        return roles
