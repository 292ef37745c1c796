"""The step in three parts, for the pipeline: prepare once, fit each shard of genes, rank."""

from collections.abc import Iterable
from typing import Any

from eqcell.errors import InputError
from eqcell.io.exchange import built
from eqcell.steps.markers.fit import fit, gathered
from eqcell.steps.markers.options import Options
from eqcell.steps.markers.prepare import Prepared
from eqcell.steps.markers.run import prepared, ranked, run
from eqcell.steps.markers.shards import Shard
from eqcell.study import Result, Study

SHARD_SIZE = 50_000_000  # non-zeros, some ten seconds of work


def scatter(study: Study, options: Options, shards: int | None) -> Result | tuple[Any, Iterable[Any]]:
    """Return what all shards share, and the shards. One shard's work is finished at once, unless it is for a GPU."""
    if not shards and options.device != "cuda" and study.gene_counts.nnz < SHARD_SIZE:
        return run(study, options)
    counts = study.clean_gene_counts
    cells = prepared(study.genes, counts, options)
    return cells, cells.shards(counts, shards or 1 + counts.nnz // SHARD_SIZE)


def work(shared: Any, shard: Any, options: Options) -> Any:
    return fit(built(Shard, shard), built(Prepared, shared), options.device)


def gather(study: Study, options: Options, shared: Any, done: list[Any]) -> Result:
    cells = built(Prepared, shared)
    if study.genes.shape != (cells.n_rows, len(cells.detected)):
        raise InputError("The shards were made from another matrix. Give the one that was prepared.")
    genes = gathered(sorted(done, key=lambda part: part["gene"][0]), cells)
    return ranked(study, options, study.clean_gene_counts, cells, genes)
