"""`eqcell quantify`, and its stage."""

from typing import Any

import click

from eqcell.cli import common

earlier = click.option(
    "--earlier",
    type=common.FOLDER,
    help="Folder with the results of earlier commands.  [default: the output folder]",
)
fragment_length = click.option(
    "--fragment-length",
    type=click.FloatRange(20, 900),
    help="Mean fragment length of full-length reads.  [default: measured from pairs, else 200]",
)
_pool_by = click.option("--pool-by", metavar="COL", default="cluster", help="Column of the groups to quantify.")
_sample_column = click.option(
    "--sample-column", metavar="COL", help="Column of the samples to sum.  [default: sample, if each holds many cells]"
)


options = common.together(_pool_by, _sample_column, fragment_length)


@common.eqcell.command()
@common.matrix
@common.results
@earlier
@options
@common.seed
@common.threads
def quantify(adata: Any, results: Any, **chosen: Any) -> None:
    """Quantify each cluster's transcripts and genes, and sum the counts of each sample and cluster.

    The clusters are those of cells.csv, which `eqcell cluster` writes.
    """
    from eqcell.stages.quantify import run

    run(adata, results, **chosen)


common.stage.add_command(quantify)
