"""`eqcell isoforms`, and its steps in the pipeline."""

from pathlib import Path
from typing import Any

import click

from eqcell.cli import common

options = common.together(
    click.option("--groups", metavar="COL", help="Compare isoform use between these groups, not between free sides."),
    click.option(
        "--replicate", metavar="COL", help="Column of the samples that the groups are made of.  [default: by its name]"
    ),
)
_flags = common.together(common.results, common.batch, options, common.seed, common.threads, common.matrix)


@common.eqcell.command()
@_flags
def isoforms(adata: Any, results: Any, **settings: Any) -> None:
    """Find genes whose isoform use differs between cells, without clusters. COUNTS is a tcc.h5ad.

    Writes isoforms.csv, isoform_shares.csv and isoform_sides.h5ad.
    """
    from eqcell.stages.isoforms import run

    run(adata, results, **settings)


@common.stage.command("isoforms-scatter")
@click.option("--shards", type=click.IntRange(min=1), help="Number of shards.  [default: by non-zeros]")
@_flags
def scatter(adata: Any, results: Any, **settings: Any) -> None:
    """Learn the axes, and cut the genes into shards."""
    from eqcell.stages.isoforms import scatter

    scatter(adata, results, **settings)


@common.stage.command("isoforms-score")
@click.argument("shard", type=common.FILE)
@common.results
@common.threads
def score(shard: Path, results: Any) -> None:
    """Test the genes of one shard."""
    from eqcell.stages.isoforms import score_shard

    score_shard(shard, results)


@common.stage.command("isoforms-gather")
@click.argument("scored", type=common.FILE, nargs=-1, required=True)
@common.results
def gather(scored: tuple[Path, ...], results: Any) -> None:
    """Rank the genes of all shards."""
    from eqcell.stages.isoforms import gather_shards

    gather_shards(scored, results)
