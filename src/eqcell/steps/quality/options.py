from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eqcell.options import Doublets, SampleColumn, Seed, option

_CHOICES = ("force_cells", "min_counts", "cell_list", "keep_all")


@dataclass(frozen=True, kw_only=True)
class Options(Seed, SampleColumn, Doublets):
    """Tell cells from empty droplets, failed wells and dying cells, and find doublets."""

    files = ("dropped.csv", "knee.csv", "sample_quality.csv")

    force_cells: int | None = option(None, "Keep this many cells of each sample or plate, largest first.", minimum=1)
    min_counts: int | None = option(None, "Keep the cells with at least this many counts.", minimum=1)
    cell_list: Path | None = option(None, "Keep the cells that this file names.")
    keep_all: bool = option(False, "Keep every barcode and well.")

    def flags(self) -> list[str]:
        """Return the user's own way to choose cells, which replaces both calling and the outlier rules."""
        return [own.flag for own in self.declared() if own.name in _CHOICES and getattr(self, own.name)]

    def contradictions(self) -> dict[str, Any]:
        return {f"{' and '.join(self.flags())} each choose the cells. Give one.": len(self.flags()) > 1}
