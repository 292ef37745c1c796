"""The cells' names from `cells.csv`, for a later command."""

from eqcell.io.earlier import earlier_cells
from eqcell.io.results import Results
from eqcell.numerics.groups import as_groups
from eqcell.study import Result, Study

NAMES = ["predicted_type", "ontology_id"]


def recall(study: Study, folder: Results) -> Result | None:
    names = earlier_cells(folder.folder, study.obs.index).filter(NAMES)
    return None if names.empty else Result(obs={name: as_groups(column) for name, column in names.items()})
