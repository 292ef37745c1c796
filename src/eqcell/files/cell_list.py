"""Reading a user's list of cells."""

from pathlib import Path

import numpy as np
import pandas as pd

from eqcell.errors import InputError, some
from eqcell.files.tables import read_text, split_rows


def listed_cells(cells: pd.DataFrame, path: Path, alerts: list[str]) -> np.ndarray:
    """Tell which cells the first column of a file names, in full or, with one sample, by barcode."""
    text = read_text(path)
    names = pd.Series(
        [fields[0] for _, fields in split_rows(text, next((s for s in "\t,;" if s in text), ","))], dtype=str
    )
    if "barcode" in cells and cells["sample"].nunique() == 1:
        bare = names.str.replace(r"-\d+$", "", regex=True).str.upper()
        names = names.where(names.isin(cells.index), f"{cells['sample'].iloc[0]}_" + bare)
    known = names.isin(cells.index)
    if not known.any():
        raise InputError(
            f"{path.name} names none of the cells. It has {some(names, 2)}; they are like {some(cells.index, 2)}."
        )
    if (unknown := names[1:][~known[1:]]).size:  # the first may be a header
        alerts.append(f"{path.name} names {len(unknown):,} cells that have no reads here: {some(unknown)}.")
    return cells.index.isin(names)
