"""The ranking, the modules and the on-cells from `genes.h5ad`, without its counts, for a later command."""

import anndata as ad
import h5py

from eqcell.errors import InputError, some
from eqcell.io.earlier import rows_of
from eqcell.io.records import check_format
from eqcell.io.results import Results
from eqcell.study import Result, Study


def recall(study: Study, folder: Results) -> Result | None:
    if not (path := folder.folder / "genes.h5ad").exists():
        return None
    try:
        with h5py.File(path) as file:
            check_format(ad.io.read_elem(file["uns/eqcell/format"]), path)
            obs, var, modules, on = (ad.io.read_elem(file[key]) for key in ("obs", "var", "obsm/modules", "layers/on"))
    except (OSError, KeyError):
        raise InputError(f"{path} is not a whole result of `eqcell markers`. Run that again.") from None
    rows, genes = rows_of(study.obs.index, obs.index, path), study.genes.var_names
    if len(strangers := var.index.symmetric_difference(genes)):
        raise InputError(f"The markers are not of this matrix: only one of them has the genes {some(strangers)}.")
    columns = var.index.get_indexer(genes)
    return Result(
        var={"rank": var["rank"].to_numpy()[columns]},
        obsm={"modules": modules[rows]},
        layers={"on": on[:, columns][rows]},
    )
