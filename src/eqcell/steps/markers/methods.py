"""The step's sentences for a paper, from what really ran."""

from eqcell.steps.markers.options import Options
from eqcell.steps.markers.prepare import MIN_DETECTED, Prepared
from eqcell.steps.markers.published import KEPT_SHARE
from eqcell.steps.markers.rank import LEAD

_MARCOPOLO = (
    "Kim C, Lee H, Jeong J, et al. MarcoPolo: a method to discover differentially expressed genes in single-cell "
    "RNA-seq data without depending on prior clustering. Nucleic Acids Research (2022). doi:10.1093/nar/gkac216"
)
_SCRAN = (
    "Lun ATL, Bach K, Marioni JC. Pooling across cells to normalize single-cell RNA sequencing data with many zero "
    "counts. Genome Biology (2016). doi:10.1186/s13059-016-0947-7"
)


def describe(options: Options, cells: Prepared, *, cleaned: bool, held: list[str]) -> tuple[list[str], list[str]]:
    """Return the sentences and the works that they cite. `held` names the genes that only tell samples apart."""
    if cells.published:
        genes = f"in the {KEPT_SHARE:.0%} with the highest mean log expression"
        order = "in MarcoPolo's published order, by voting, proximity and bimodality"
    else:
        genes = f"detected in at least {MIN_DETECTED} cells"
        order = "by their effect, and their specificity for the cells of modules of like genes"
    if cells.pooled:
        sizes = "size factors from pools of cells (after Lun et al., 2016)"
    elif options.size_factors in ("total", "pooled"):
        sizes = "total counts as size factors"
    else:
        sizes = f"the size factors in the column {options.size_factors!r}"
    covariates = [repr(name) for name in dict.fromkeys(options.covariates) if name != options.batch]
    terms = [f"the batch ({options.batch!r})"] * bool(options.batch) + covariates
    allowed = f", allowing for {', '.join(terms)}" if len(cells.design.terms) else ""
    second_test = " and an F-test" if len(cells.few_cell_p) else ""
    sentences = [
        f"Markers were found without clustering. A mixture of two Poisson distributions (after MarcoPolo; Kim et al., "
        f"2022) was fitted to the {'decontaminated' if cleaned else 'raw'} counts of each of the {len(cells.tested):,} "
        f"genes {genes}, with {sizes}{allowed}. Genes were ranked {order}.",
        "Each gene's ranks were tested against principal components of the other half of the genes, by a Chernoff "
        f"bound{second_test}, with Benjamini and Hochberg's false discovery rate.",
    ]
    if held:
        sentences.append(
            f"Genes that were on or off by sample ({', '.join(held[:5])}{' and others' * (len(held) > 5)}) were ranked "
            f"after the other markers, or the {LEAD} best of them."
        )
    return sentences, [_MARCOPOLO] + [_SCRAN] * cells.pooled
