from dataclasses import dataclass
from typing import Any

from eqcell.options import Batch, FragmentLength, Labels, Seed, option

ON_A_PAIR = {"two-class", "grid"}


@dataclass(frozen=True, kw_only=True)
class Options(Seed, FragmentLength, Batch, Labels):
    """Test how the clusters hold with fewer reads and on genes, and judge the results against labels.

    The results judged are cells.csv and genes.h5ad, which `eqcell cluster` and `eqcell markers` write.
    """

    uses = ("quality", "ambient", "cluster", "markers")
    files = (
        "thinning.csv",
        "representations.csv",
        "agreement.csv",
        "confusion.csv",
        "marker_auc.csv",
        "recovered_types.csv",
        "module_doublets.csv",
        "two_class.csv",
        "feature_grid.csv",
    )

    experiments: tuple[str, ...] = option(
        (), "Slower experiments of the papers, between commas.", choices=("two-class", "abundances", "grid")
    )
    types: str | None = option(None, "Two labels for two-class and grid, as A,B. By default the closest two.")

    def contradictions(self) -> dict[str, Any]:
        on_a_pair = ON_A_PAIR.intersection(self.experiments)
        return {
            "--types is for --experiments two-class or grid.": self.types is not None and not on_a_pair,
            "The two-class test and the grid separate known types. Give --labels.": on_a_pair and self.labels is None,
        }

    def check(self, cells: Any) -> None:
        from eqcell.steps.evaluate.request import known_types

        known_types(cells, self.labels, self.types)
