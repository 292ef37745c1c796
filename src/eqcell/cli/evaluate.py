"""`eqcell evaluate`, and its stage."""

from typing import Any

import click

from eqcell.cli import common
from eqcell.cli.quantify import earlier, fragment_length

_EXPERIMENT = click.Choice(["two-class", "abundances", "grid"])


def _listed(context: click.Context, flag: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(_EXPERIMENT.convert(name.strip(), flag, context) for name in (text or "").split(",") if name.strip())


_experiments = click.option(
    "--experiments",
    metavar="NAME,...",
    callback=_listed,
    help="Slower experiments of the papers: two-class, abundances, grid.",
)
_types = click.option("--types", metavar="A,B", help="Two labels for two-class and grid.  [default: the closest two]")


options = common.together(_experiments, _types)


@common.eqcell.command()
@common.matrix
@common.results
@earlier
@common.labels
@common.batch
@options
@fragment_length
@common.seed
@common.threads
def evaluate(adata: Any, results: Any, **chosen: Any) -> None:
    """Test how the clusters hold with fewer reads and on genes, and judge the results against labels.

    The results judged are cells.csv and genes.h5ad, which `eqcell cluster` and `eqcell markers` write.
    """
    from eqcell.stages.evaluate import run

    run(adata, results, **chosen)


common.stage.add_command(evaluate)
