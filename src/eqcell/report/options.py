"""The report's options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eqcell.options import Labels, Species, option


@dataclass(frozen=True, kw_only=True)
class Options(Species, Labels):
    """Write one offline page on a folder of results.

    It shows whichever steps have run there.
    """

    files = ("report.html",)

    gene_info: Path | None = option(None, "NCBI's gene_info file, for descriptions and aliases.")
    title: str | None = option(None, "Heading of the report. By default the input's name.")

    def check(self, cells: Any) -> None:
        if self.gene_info:
            from eqcell.report.gene_info import read_gene_info

            read_gene_info(self.gene_info, rows=1)
