"""Reading back `cells.csv`, in the order of a matrix's cells."""

from pathlib import Path

import numpy as np
import pandas as pd

from eqcell.errors import InputError, some
from eqcell.io.results import Results

EMBEDDINGS = {"X_umap": "umap_", "X_diffmap": "diffusion_"}  # the columns of cells.csv that each is made of


def earlier_cells(folder: Path, names: pd.Index) -> pd.DataFrame:
    """Return the columns of `cells.csv` for these cells; none if there is no such file."""
    path = folder / "cells.csv"
    try:
        cells = Results(folder).table(path.name, ("cell", "cluster", "subcluster"))
    except ValueError as error:
        raise InputError(f"{path} is not a table ({str(error).strip()}). Run `eqcell cluster` again.") from None
    if cells is None:
        return pd.DataFrame(index=names)
    if not {"cell", "cluster"} <= set(cells):
        raise InputError(f"{path} needs the columns cell and cluster, with commas between, but has {some(cells)}.")
    cells = cells.dropna(how="all")
    return cells.iloc[rows_of(names, pd.Index(cells["cell"]), path)].set_axis(names)


def embeddings(cells: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the coordinates in a table of cells, under the keys where scanpy looks for them."""
    found = {key: cells.filter(regex=f"^{prefix}").to_numpy() for key, prefix in EMBEDDINGS.items()}
    return {key: points for key, points in found.items() if points.size}


def rows_of(names: pd.Index, listed: pd.Index, path: Path) -> np.ndarray:
    """Return each cell's row among those that a file lists, or refuse a file of other cells."""
    if listed.has_duplicates:
        raise InputError(f"{path} repeats the cells {some(listed[listed.duplicated()])}. List each once.")
    if len(strangers := listed.symmetric_difference(names)):
        raise InputError(
            f"{path} is not of this matrix: only one of them has the cells {some(strangers)}. "
            "Use a folder that holds this matrix's results alone; after `eqcell analyze`, give its study.h5ad."
        )
    return listed.get_indexer(names)
