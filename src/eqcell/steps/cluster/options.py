from dataclasses import dataclass
from typing import Any

from eqcell.errors import InputError
from eqcell.options import Batch, Doublets, SampleColumn, Seed, option


@dataclass(frozen=True, kw_only=True)
class Options(Seed, SampleColumn, Batch, Doublets):
    """Cluster cells into a tree of types and subtypes, find doublets, and draw their map.

    COUNTS holds raw counts of genes or classes, or the distances between cells.
    """

    uses = ("quality", "ambient")
    files = ("cells.csv", "clusters.csv", "subclusters.csv", "tree.csv", "mixing.csv")

    method: str | None = option(
        None,
        "Of clustering. The default, graph, needs no tuning and scales; the other two are the published ones.",
        choices=("graph", "spectral", "affinity"),
    )
    k: int | None = option(None, "Number of clusters. By default it is chosen.", minimum=1)
    distance: str | None = option(
        None, "For spectral and affinity. By default js, Jensen-Shannon.", choices=("js", "l1", "l2")
    )
    preference: float | None = option(None, "For affinity: lower gives fewer clusters. By default it is chosen.")
    integrate: bool = option(True, "Whether to integrate the samples, for the clusters and the map alone.")
    within: str | None = option(None, "A node of tree.csv, whose cells alone are clustered again and mapped.")
    trajectory: bool = option(False, "Order the cells by pseudotime, through the groups that are connected.")
    root: str | None = option(None, "Start of pseudotime, which it asks for: a node, a cell or COLUMN=VALUE.")

    def contradictions(self) -> dict[str, Any]:
        dense = self.method in ("spectral", "affinity")
        return {
            "Spectral clustering needs a count of clusters. Give --k.": self.method == "spectral" and self.k is None,
            "--preference is for --method affinity, without --k.": self.preference is not None
            and (self.method not in (None, "affinity") or self.k),
            "--distance is for --method spectral or affinity, on counts.": self.distance and not dense,
            "The published methods cannot remove batches. Leave out --batch, or use the default.": dense and self.batch,
            "--batch names what to integrate. Leave out it or --no-integrate.": self.batch and not self.integrate,
            "--within takes a node of the default method's tree. Leave out --method.": dense and self.within,
        }

    def check(self, cells: Any) -> None:
        if self.preference is not None and self.method is None:  # which only given distances make affinity
            raise InputError("--preference is for --method affinity, without --k.")
