"""The analysis under `eqcell stage`, task by task. FILES are those that earlier tasks handed on."""

from pathlib import Path
from typing import Any

import click

from eqcell.analysis.options import INTAKE, LATER, OPTIONS, chosen_among
from eqcell.cli import common
from eqcell.options import Shards
from eqcell.steps import has_part

_files = click.argument("files", type=common.FILE_OR_FOLDER, nargs=-1, required=True)
_task = common.together(_files, common.outdir, common.threads)
_all, _first = common.flags(*OPTIONS.values()), common.flags(*INTAKE.values())


@common.stage.command("options")
@click.argument("loaded", type=common.FILE, required=False)
@_all
def check_options(loaded: Path | None, **options: Any) -> None:
    """Refuse options that contradict each other, or that the loaded cells or the sheet of reads cannot answer."""
    chosen = chosen_among(options)
    if loaded:
        from eqcell.analysis import tasks

        tasks.check(loaded, chosen)


@common.stage.command()
@click.option("--origin", "origins", multiple=True, help="Where each of FILES comes from.")
@click.option("--outlined", is_flag=True, help="FILES have their names, but not all their contents.")
@_first
@_task
def load(files: list[Path], origins: list[str], outlined: bool, outdir: Path, **options: Any) -> None:
    """Take in a lone matrix, or list the samples."""
    from eqcell.analysis import tasks

    tasks.load(
        files, origins or [str(path.absolute()) for path in files], chosen_among(options, INTAKE), outdir, outlined
    )


@common.stage.command()
@_first
@_task
def judge(files: list[Path], outdir: Path, **options: Any) -> None:
    """Read and judge one sample, given its description and its matrix."""
    from eqcell.analysis import tasks

    tasks.judge(files[0], files[1], chosen_among(options, INTAKE), outdir)


@common.stage.command()
@_first
@_task
def join(files: list[Path], outdir: Path, **options: Any) -> None:
    """Join the judged samples, given those and their descriptions."""
    from eqcell.analysis import tasks

    descriptions = [path for path in files if path.suffix == ".json"]
    tasks.join(descriptions, set(files) - set(descriptions), chosen_among(options, INTAKE), outdir)


@common.stage.command()
@click.option("--name", default="", help="Of the input, for the report's heading.")
@_all
@_task
def assemble(files: list[Path], name: str, outdir: Path, **options: Any) -> None:
    """Write the study, its tables and the report."""
    from eqcell.analysis import tasks

    tasks.assemble(files, chosen_among(options), outdir, name)


def _add_tasks(step: str) -> None:
    kind = OPTIONS[step]

    @common.stage.command(step)
    @common.flags(kind, Shards)
    @_task
    def run(files: list[Path], outdir: Path, shards: int | None, **options: Any) -> None:
        """Run the step, or cut its work into shards."""
        from eqcell.analysis import tasks

        tasks.run(step, files, kind(**options), outdir, shards)

    if not has_part(step, "scatter"):
        return

    @common.stage.command(f"{step}-shard")
    @common.flags(kind, Shards)
    @_task
    def work(files: list[Path], outdir: Path, **options: Any) -> None:
        """Do the work of one shard, given what all shards share and the shard."""
        from eqcell.analysis import tasks

        tasks.work(step, files[0], files[1], kind.among(options), outdir)

    @common.stage.command(f"{step}-gather")
    @common.flags(kind, Shards)
    @_task
    def gather(files: list[Path], outdir: Path, **options: Any) -> None:
        """Finish the step, from all of its shards."""
        from eqcell.analysis import tasks

        tasks.gather(step, files, kind.among(options), outdir)


for _step in LATER:
    _add_tasks(_step)
