from dataclasses import dataclass

from eqcell.options import SampleColumn, Seed, option


@dataclass(frozen=True, kw_only=True)
class Options(Seed, SampleColumn):
    """Estimate each sample's ambient RNA, and take it out of the cells' gene counts."""

    uses = ("quality",)
    files = ("ambient.csv", "decontaminated.h5ad")

    ambient: bool | None = option(None, "Whether to remove ambient RNA. By default, unless the cells are of plates.")
