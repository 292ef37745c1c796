"""What the pipeline's tasks hand to each other: arrays, tables and dataclasses of them, in the `uns` of an `.h5ad`."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import anndata as ad
import pandas as pd

from eqcell.errors import InputError
from eqcell.io.records import as_json, check_format
from eqcell.io.results import Results


def hand_on(path: Path, contents: Any) -> None:
    Results(path.parent).write_matrix(path.name, ad.AnnData(uns={"contents": _packed(contents)}))


def take_over(path: Path) -> Any:
    """Return what `hand_on` wrote, with dictionaries in the place of dataclasses."""
    uns = ad.read_h5ad(path).uns
    if "contents" not in uns:
        raise InputError(f"{path} was not written by `eqcell stage`. Give the file of the task before.")
    check_format(uns["eqcell"]["format"], path)
    return _unpacked(uns["contents"])


def built(kind: Any, value: Any) -> Any:
    """Make a dataclass again of what `take_over` returns."""
    if not is_dataclass(kind) or is_dataclass(value):
        return value
    return kind(**{field.name: built(field.type, value[field.name]) for field in fields(kind)})  # type: ignore[operator]


def _packed(value: Any) -> Any:
    """HDF5 sorts names and knows no None, so those go as JSON, and the entries and columns by number."""
    if is_dataclass(value):
        value = {own.name: getattr(value, own.name) for own in fields(value)}
    if isinstance(value, dict):
        return {"keys": as_json(list(value)), **{str(i): _packed(item) for i, item in enumerate(value.values())}}
    if isinstance(value, pd.DataFrame):
        return {"columns": as_json(list(value)), "table": value.set_axis(range(value.shape[1]), axis=1)}
    if isinstance(value, pd.Series | pd.api.extensions.ExtensionArray):
        return {"column": pd.Series(value).reset_index(drop=True).to_frame("values")}
    return {"json": as_json(value)} if isinstance(value, str | Path | int | float | list | tuple | None) else value


def _unpacked(value: Any) -> Any:
    match value:
        case {"keys": keys}:
            return {key: _unpacked(value[str(i)]) for i, key in enumerate(json.loads(keys))}
        case {"columns": columns, "table": table}:
            return table.set_axis(json.loads(columns), axis=1)
        case {"column": table}:
            return table["values"].array
        case {"json": text}:
            return json.loads(text)
    return value
