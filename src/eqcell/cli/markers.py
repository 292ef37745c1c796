"""`eqcell markers`, and its three steps in the pipeline."""

from pathlib import Path
from typing import Any

import click

from eqcell.cli import common

_device = click.option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="Where to fit the mixtures."
)
options = common.together(
    click.option("--ranking", type=click.Choice(["default", "published"]), default="default", help="Or MarcoPolo's."),
    click.option(
        "--covariates",
        metavar="COL,...",
        default="",
        callback=lambda context, flag, text: tuple(filter(None, text.split(","))),
        help="Further columns to allow for: numbers are continuous, the rest categorical.",
    ),
    click.option(
        "--size-factors", metavar="total|pooled|COL", default="total", help="Totals, scran's pooling, or a column."
    ),
    _device,
)


@common.eqcell.command()
@common.matrix
@common.results
@options
@common.batch
@common.seed
@common.threads
def markers(adata: Any, results: Any, **flags: Any) -> None:
    """Find marker genes and their on-cells without clustering.

    Writes markers.csv, modules.csv and genes.h5ad.
    """
    from eqcell.stages.markers import run

    run(adata, results, **flags)


@common.stage.command()
@common.matrix
@common.results
@options
@common.batch
@common.seed
@click.option("--shards", type=click.IntRange(min=1), help="Number of shards.  [default: by non-zeros]")
@common.threads
def prepare(adata: Any, results: Any, **flags: Any) -> None:
    """Find size factors and neighbours, and cut the genes into shards."""
    from eqcell.stages.markers import run_prepare

    run_prepare(adata, results, **flags)


@common.stage.command()
@click.argument("prepared", type=common.FILE)
@click.argument("shard", type=common.FILE)
@common.results
@_device
@common.threads
def fit(prepared: Path, shard: Path, results: Any, device: str) -> None:
    """Fit the genes of one shard."""
    from eqcell.stages.markers import run_fit

    run_fit(prepared, shard, results, device=device)


@common.stage.command()
@common.matrix
@click.argument("prepared", type=common.FILE)
@click.argument("fits", type=common.FILE, nargs=-1, required=True)
@common.results
@common.threads
def rank(adata: Any, prepared: Path, fits: tuple[Path, ...], results: Any) -> None:
    """Rank the genes of all shards."""
    from eqcell.stages.markers import run_rank

    run_rank(adata, prepared, fits, results)
