from dataclasses import dataclass
from typing import ClassVar

from eqcell.options import SampleColumn, Seed, option


@dataclass(frozen=True, kw_only=True)
class Options(Seed, SampleColumn):
    """Estimate each sample's ambient RNA, and take it out of the cells' gene counts."""

    uses: ClassVar[tuple[str, ...]] = ("quality",)
    files: ClassVar[tuple[str, ...]] = ("ambient.csv", "decontaminated.h5ad")

    ambient: bool | None = option(None, "Whether to remove ambient RNA. By default, unless the cells are of plates.")
