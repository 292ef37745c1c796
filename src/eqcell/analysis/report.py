"""A folder of results to `report.html`."""

from pathlib import Path

import pandas as pd

from eqcell.analysis.checks import check_columns
from eqcell.io.results import Results
from eqcell.options import Labels
from eqcell.report.contents import MOST_GROUPS, Contents
from eqcell.report.folder import Folder
from eqcell.report.gene_info import describe, read_gene_info, species_gene_info
from eqcell.report.page import render
from eqcell.steps import STEPS
from eqcell.steps.sections import sections_of

FEW_DESCRIBED = 0.2  # of the best genes


def run(
    results: Results,
    *,
    labels: str | None = None,
    gene_info: Path | None = None,
    species: str | None = None,
    title: str | None = None,
    output: Results | None = None,
) -> None:
    """Write the page into `output`, by default beside the results. The labels are by default those evaluated."""
    folder, output = Folder(results, STEPS), output or results
    labels = labels or folder.parameters("evaluate").get("labels")
    title = title or folder.title or results.folder.resolve().name
    with output.stage(
        "report", labels=labels, gene_info=gene_info and gene_info.name, species=species, title=title
    ) as record:
        _check_labels(folder, labels, record.alerts)
        contents = Contents(folder, labels, _gene_info(gene_info, species, record.alerts))
        if contents.gene_info is not None and len(best := contents.genes.head(1000)):
            known = describe(best["gene"], best["symbol"], contents.gene_info)["ncbi"] != ""
            if known.mean() < FEW_DESCRIBED:
                record.alerts.append(f"gene_info knows only {known.mean():.0%} of the best genes. Check its species.")
        page = render(contents, sections_of(contents), title, record.alerts).encode(errors="replace")
        with output.writing("report.html") as path:
            path.write_bytes(page)
        record.figures.update(bytes=len(page), cells_drawn=len(contents.drawn.rows))
        output.conclude(f"The report shows {len(folder.obs):,} cells in {len(page) / 1e6:.1f} MB.", "report.html")


def _check_labels(folder: Folder, labels: str | None, alerts: list[str]) -> None:
    if labels is None:
        return
    if folder.matrix is None:
        alerts.append(
            f"The cells are not coloured by {labels!r}, as no matrix is among the results. Run `eqcell markers`."
        )
        return
    check_columns(folder.obs, [Labels(labels=labels)])
    if (size := folder.obs[labels].nunique()) > MOST_GROUPS:
        alerts.append(f"The cells are not coloured by {labels!r}, which has {size:,} values. Give a column of types.")


def _gene_info(path: Path | None, species: str | None, alerts: list[str]) -> pd.DataFrame | None:
    if path:
        return read_gene_info(path)
    try:
        return species_gene_info(species) if species else None
    except OSError as error:
        alerts.append(
            f"Genes have no descriptions, as NCBI's file could not be fetched ({error}). "
            "Download it elsewhere, and give it as --gene-info."
        )
        return None
