"""What the step says of itself."""

import pandas as pd

from eqcell.steps.quality.options import Options

NO_MITOCHONDRIA = (
    "No mitochondrial gene was found, by its chromosome or by a name like MT-CO1, so dying cells cannot be told. "
    "Give counts that include those genes, with their symbols."
)
DOUBLETS = (
    "Doublets were flagged in each sample by the share of simulated doublets among their neighbours, after Wolock et "
    "al. (2019)."
)
_EMPTY_DROPS = (
    "Lun ATL, Riesenfeld S, Andrews T, et al. EmptyDrops: distinguishing cells from empty droplets in droplet-based "
    "single-cell RNA sequencing data. Genome Biology (2019). doi:10.1186/s13059-019-1662-y"
)
SCRUBLET = (
    "Wolock SL, Lopez R, Klein AM. Scrublet: computational identification of cell doublets in single-cell "
    "transcriptomic data. Cell Systems (2019). doi:10.1016/j.cels.2018.11.005"
)


def of(options: Options, cells: pd.DataFrame, *, called: bool, doublets: bool) -> tuple[list[str], list[str]]:
    """Return the sentences for a paper, and the works that they cite."""
    chosen = bool(options.flags())
    rule = " ".join(
        [*options.flags(), *(str(number) for number in (options.force_cells, options.min_counts) if number)]
    )
    said = [
        (chosen, f"Cells were chosen with {rule}, without further filtering.", None),
        (
            called and not chosen,
            "In each sample, cells were told from empty droplets by the knee of the barcodes' counts and, below it, by "
            "a likelihood ratio against the Dirichlet-multinomial ambient model of Lun et al. (2019).",
            _EMPTY_DROPS,
        ),
        (not chosen, "Wells and barcodes were kept unless they had far fewer counts than their sample's others.", None),
        (
            not chosen and cells["mito_share"].any(),
            "Cells were kept unless their mitochondrial share was far higher than that of the cells most like them.",
            None,
        ),
        (doublets, DOUBLETS, SCRUBLET),
    ]
    return [text for holds, text, _ in said if holds], [work for holds, _, work in said if holds and work]
