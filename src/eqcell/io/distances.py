"""Reading a square matrix of distances between cells."""

import csv
import re
import zipfile
from itertools import dropwhile
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from eqcell.errors import InputError, some
from eqcell.io.metadata import with_metadata
from eqcell.io.table_head import lines_of
from eqcell.io.tables import split_rows

ARRAY_SUFFIXES = (".npy", ".npz")


def read_distances(path: Path, metadata: Path | None = None) -> ad.AnnData:
    """Return the cells, with the matrix in `obsp['distances']`.

    A `.npy` holds the matrix alone. In a `.npz`, arrays with one value a cell become columns, and the one called
    `cell`, or else the first of distinct texts, names the cells. A CSV or TSV names them in its first row and column,
    or holds numbers only.
    """
    try:
        matrix, cells = _from_arrays(path) if path.suffix.lower() in ARRAY_SUFFIXES else _from_text(path)
        matrix = np.asarray(matrix, np.float64)
    except InputError:
        raise
    except (ValueError, TypeError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as distances ({error}). Give a square table of numbers.") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(f"{path} has the shape {matrix.shape}, but distances are square: a row and column a cell.")
    cells = pd.DataFrame(index=range(len(matrix))) if cells is None else cells
    cells.index = cells.index.astype(str)
    if cells.index.has_duplicates:
        raise InputError(f"{path} names {some(cells.index[cells.index.duplicated()])} twice. Give each cell one name.")
    return ad.AnnData(obs=cells if metadata is None else with_metadata(cells, metadata), obsp={"distances": matrix})


def _from_arrays(path: Path) -> tuple[np.ndarray, pd.DataFrame | None]:
    loaded = np.load(path)
    if isinstance(loaded, np.ndarray):
        return loaded, None
    with loaded:
        arrays = dict(loaded)
    squares = [name for name, array in arrays.items() if array.ndim == 2 and array.shape[0] == array.shape[1]]
    if len(squares) != 1:
        raise InputError(f"{path} must hold one square array of distances, but has {len(squares)}: {some(arrays)}.")
    matrix = arrays[squares[0]]
    columns = {name: array for name, array in arrays.items() if array.shape == matrix.shape[:1]}
    cells = pd.DataFrame(
        {name: a.astype(str) if a.dtype.kind == "S" else a for name, a in columns.items()}, range(len(matrix))
    )
    texts = [name for name, array in columns.items() if array.dtype.kind in "SU" and cells[name].is_unique]
    if names := ["cell"] if "cell" in cells else texts:
        cells = cells.set_index(names[0]).rename_axis(None)
    return matrix, cells


def _from_text(path: Path) -> tuple[np.ndarray, pd.DataFrame | None]:
    lines = [line for block in lines_of(path) for line in block.values()] or [""]
    separator = next((mark for mark in "\t;,|" if mark in lines[-1]), " ")
    rows = (fields for line in lines for _, fields in split_rows(line.rstrip(separator + " "), separator))
    size = len(lines[-1].rstrip(separator + " ").split(separator))
    below_title = dropwhile(lambda fields: len(fields) < min(size - 1, len(lines) - 1), rows)
    header = next(below_title, [])
    point = "," if separator == ";" else "."  # elsewhere a comma may mark thousands
    names, values = [], []
    for fields in below_title:
        names.append(fields[0])
        values.append(np.array([field.replace(point, ".") for field in fields[1:]], np.float64))
    if len(header) == len(values) + 1 and re.fullmatch(r"0[.0e+]*", header[0]):  # numbers only
        return np.vstack([np.array(header, np.float64), np.column_stack([np.array(names, np.float64), values])]), None
    if np.shape(values) == (len(names), len(names)) and header[-len(names) :] != names:
        raise InputError(f"The rows and columns of {path} name different cells. Give both in the same order.")
    return np.array(values), pd.DataFrame(index=names)
