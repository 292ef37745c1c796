"""What the step says of itself: its figures, alerts, and sentences for a paper."""

from importlib.metadata import version

from eqcell.errors import some
from eqcell.numerics.fdr import FDR
from eqcell.steps.compare.abundance import TOLERATED
from eqcell.steps.compare.design import Design
from eqcell.steps.compare.expression import SOUP_ERROR
from eqcell.steps.compare.options import Options
from eqcell.steps.compare.pools import FEWEST_CELLS
from eqcell.study import Result

EDGER = (
    "Chen Y, Chen L, Lun ATL, Baldoni PL, Smyth GK (2025). edgeR v4: powerful differential analysis of sequencing data "
    "with expanded functionality and improved support for small counts and larger datasets. Nucleic Acids Research "
    "53, gkaf018. doi:10.1093/nar/gkaf018"
)
TMM = (
    "Robinson MD, Oshlack A (2010). A scaling normalization method for differential expression analysis of RNA-seq "
    "data. Genome Biology 11, R25. doi:10.1186/gb-2010-11-3-r25"
)


def add_account(result: Result, design: Design, options: Options, allowed_for_soup: bool) -> None:
    """Describe the tables of a result."""
    comparisons, abundance = result.tables["comparisons"], result.tables["differential_abundance"]
    tested, untested = comparisons[comparisons["untested"] == ""], comparisons[comparisons["untested"] != ""]
    hits, switches = int(comparisons[["up", "down"]].to_numpy().sum()), int(comparisons["switches"].sum())
    changed, has_isoforms = int((abundance["fdr"] <= FDR).sum()), "differential_isoforms" in result.tables
    replicated = any((model := design.model(name)) and model.replicated for name in design.treatments)
    result.parameters = {"control": design.control}
    result.figures = {
        "condition": options.condition,
        "control": design.control,
        "conditions": design.treatments,
        "replicate": design.replicate,
        "samples": len(design.conditions),
        "tested": len(tested),
        "untested": len(untested),
        "hits": hits,
        "changed_groups": changed,
        "switches": switches if has_isoforms else None,
        "fdr": FDR,
    }
    found = f"differences in genes: {hits:,}, in abundance: {changed:,}" + f", in isoforms: {switches:,}" * has_isoforms
    result.summary = (
        f"Compared {some(design.treatments)} with {design.control!r} in {tested['group'].nunique():,} of "
        f"{comparisons['group'].nunique():,} groups. "
        + (f"At {FDR:.0%} FDR, {found}." if replicated else "There are effects, but no p-values.")
    )
    if untested["cells"].sum() > tested["cells"].sum() / 4:
        result.alerts.append(
            f"The genes of {some(untested['group'].unique())} were not tested, as too few samples have enough of their "
            "cells; comparisons.csv says why. If the clusters are small, or each is of one condition, give coarser "
            "groups with --pool-by, such as predicted_type."
        )
    _add_methods(result, design, options, replicated, allowed_for_soup)


def _add_methods(result: Result, design: Design, options: Options, replicated: bool, allowed_for_soup: bool) -> None:
    kinds = [f"{name} ({'continuous' if name in design.continuous else 'categorical'})" for name in design.covariates]
    allowing = f", allowing for {', '.join(kinds)}" if kinds else ""
    library = f"edgeR (Chen et al., 2025), as ported in edgePython {version('edgepython')}"
    result.references = [EDGER, TMM]
    result.methods = [
        f"Each value of {options.condition} was compared with {design.control}{allowing}. Raw counts were summed for "
        f"each {options.pool_by} and {design.replicate} ({len(design.conditions)} samples), sums of fewer than "
        f"{FEWEST_CELLS} cells were left out, and sizes were scaled by TMM with singleton pairing (Robinson and "
        "Oshlack, 2010)."
    ]
    if not replicated:
        result.methods.append(f"Fold changes were estimated with {library}. Without replicates, nothing was tested.")
        return
    result.methods.append(
        f"Genes were tested by the quasi-likelihood F-test of {library}, with each p-value at least that of a z-test "
        "on the variance between single cells."
    )
    if allowed_for_soup:
        result.methods.append(
            "Each statistic was reduced to the part of the difference that ambient RNA could not explain, were its "
            f"estimate off by up to a factor of {SOUP_ERROR}."
        )
    result.methods.append(
        f"The groups' numbers of cells were tested in the same way for a change of over {TOLERATED}-fold, relative to "
        "the groups that held steady or, where fewer than two did, to all cells."
    )
    if "differential_isoforms" in result.tables:
        result.methods.append(
            "Isoform use was compared by F-tests of the samples' mean scores on contrasts between each gene's "
            "equivalence classes, with variances moderated across genes."
        )
    result.methods.append(
        "The FDR was controlled over all groups and conditions together by Benjamini and Hochberg's method. For genes, "
        "it was also controlled within each group, and over the groups by Simes' test."
    )
