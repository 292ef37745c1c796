"""Joining a table of further columns to the cells."""

import logging
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from eqcell.errors import InputError, some
from eqcell.io.aside import make_room
from eqcell.io.tables import plain_name, read_table, typed

_KEYS = ("sample", "barcode")


class _Match(NamedTuple):
    """One way to join a table to the cells."""

    kind: str  # what its rows are: cell or sample
    columns: tuple[str, ...]  # that name them
    cells: pd.Index  # each cell's name of that kind
    rows: pd.Index  # each row's, in the same spelling

    @property
    def strength(self) -> tuple[int, bool]:
        """Numbered samples also match a column of days or of row numbers, so between equals the header decides."""
        return self.rows.unique().isin(self.cells).sum(), self.columns in ((self.kind,), _KEYS)


def with_metadata(obs: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Add a table's columns, by whichever of them names the cells, or else their samples. The rest get missing values.

    Names match exactly, or else as R, Cell Ranger and spreadsheets respell them: `.` for `-`, with and without `-1`,
    or 1 for 01. With the columns `sample` and `barcode`, a table also names the cells of several samples.
    A column of the cells that the table contradicts is moved aside, but for `sample`, which may be just a file's name.
    """
    table = read_table(path, "the cells' or samples' names and other columns")
    table = table.rename(columns=lambda name: plain if (plain := plain_name(name)) in _KEYS else name.replace("/", "_"))
    best = max(_matches(table, obs), key=lambda match: match.strength, default=None)
    if best is None or not best.rows.isin(best.cells).any():
        like = f"cells, which are like {some(obs.index[:2])}"
        like += f" or its samples, which are like {some(obs['sample'].unique()[:2])}" if "sample" in obs else ""
        raise InputError(f"No column of {path.name} names the matrix's {like}.")

    known = best.cells.unique()
    table = table.drop(columns=[*best.columns, ""], errors="ignore").set_axis(best.rows)[best.rows.isin(known)]
    if table.index.has_duplicates:
        repeated = some(table.index[table.index.duplicated()])
        raise InputError(f"{path.name} repeats the {best.kind} {repeated}. Keep one row each.")
    if len(lacking := known.difference(table.index)):
        said = f"{path.name} describes {len(table)} of the {len(known)} {best.kind}s, and not {some(lacking, 3)}."
        logging.getLogger("eqcell").warning("%s", said)
    obs, joined = obs.copy(), typed(table).reindex(best.cells).set_axis(obs.index)
    for name in joined.columns.intersection(obs.columns).drop("sample", errors="ignore"):
        make_room(obs, name, joined[name].astype(str))
    return pd.concat([obs.drop(columns=joined.columns, errors="ignore"), joined], axis=1)


def _matches(table: pd.DataFrame, obs: pd.DataFrame) -> Iterator[_Match]:
    """Yield each way to join the table, the plainest first."""
    by_one = {(name,): column for name, column in table.items()}
    ways = [("cell", obs.index, by_one)]
    if "sample" in obs:
        samples = pd.Index(obs["sample"]).astype(str)
        if set(_KEYS) <= set(table):
            barcodes = pd.Index(obs.get("barcode", obs.index)).astype(str)
            ways.append(("cell", samples + "_" + barcodes, {_KEYS: table["sample"] + "_" + table["barcode"]}))
        ways.append(("sample", samples, by_one))
    for spelling, (kind, names, keys) in product((pd.Index, _loose), ways):
        if (cells := spelling(names)).nunique() == names.nunique():  # else the spelling runs two names together
            yield from (_Match(kind, columns, cells, spelling(rows)) for columns, rows in keys.items())


def _loose(names: pd.Index | pd.Series) -> pd.Index:
    codes, distinct = pd.factorize(names)
    bare = distinct.str.replace(r"[-.]1$|^0+(?=\d+$)", "", regex=True)
    return bare.str.replace(r"\W", ".", regex=True).str.upper()[codes]
