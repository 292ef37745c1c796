"""The step's result from its files, for a later command."""

from eqcell.io.earlier import earlier_cells, embeddings
from eqcell.io.results import Results
from eqcell.numerics.groups import as_groups
from eqcell.steps.annotate.recall import NAMES
from eqcell.study import Result, Study

_TEXT = ("node", "parent", "cluster", "subcluster")


def recall(study: Study, folder: Results) -> Result | None:
    cells = earlier_cells(folder.folder, study.obs.index).drop(columns=[*NAMES, "type_confidence"], errors="ignore")
    if cells.columns.empty:
        return None
    columns = cells.filter(regex="^(?!cell$|umap_|diffusion_)")
    tables = {name: folder.table(f"{name}.csv", _TEXT) for name in ("tree", "clusters", "subclusters")}
    return Result(
        obs={name: as_groups(column) if name in _TEXT else column.to_numpy() for name, column in columns.items()},
        obsm=embeddings(cells),
        tables={"cells": cells.reset_index(drop=True)}
        | {name: table.fillna({"parent": ""}) for name, table in tables.items() if table is not None},
    )
