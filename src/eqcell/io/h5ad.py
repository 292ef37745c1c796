"""Writing an AnnData, whatever its tables hold."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import pandas as pd

from eqcell.io.spill import release


def write_h5ad(adata: ad.AnnData, path: Path) -> None:
    adata.obs, adata.var, adata.uns = writable(adata.obs), writable(adata.var), writable(adata.uns)
    adata.varm = writable(adata.varm)
    layers = {key: adata.layers.pop(key) for key in list(adata.layers) if key}
    try:
        with ad.settings.override(allow_write_nullable_strings=True):
            adata.write_h5ad(path)
    finally:
        adata.layers.update(layers)
    with h5py.File(path, "r+") as file:  # one by one, so that spilled layers are never in memory together
        release(adata.X)
        for key, layer in layers.items():
            ad.io.write_elem(file["layers"], _name(key), layer)
            release(layer)


def rewrite_cells(path: Path, cells: ad.AnnData) -> None:
    """Put another `obs` and `uns` into a file, and leave its matrices as they are."""
    with h5py.File(path, "r+") as file, ad.settings.override(allow_write_nullable_strings=True):
        for key in ("obs", "uns"):
            ad.io.write_elem(file, key, writable(getattr(cells, key)))


def writable(value: Any) -> Any:
    """Settle what the format or its readers lack: None, `/` in names, and columns of nullable text or mixed kinds."""
    if isinstance(value, Mapping):
        return {_name(key): writable(item) for key, item in value.items() if item is not None}
    if not isinstance(value, pd.DataFrame):
        return value
    table = value.astype(dict.fromkeys(value.select_dtypes("string"), object)).rename(columns=_name)
    if isinstance(table.index.dtype, pd.StringDtype):
        table.index = table.index.astype(object)
    for name, column in table.select_dtypes(object).items():
        if (kind := pd.api.types.infer_dtype(column)) in ("boolean", "integer", "floating", "mixed-integer-float"):
            table[name] = column.convert_dtypes() if column.hasnans else column.infer_objects()
        elif kind != "string" or column.hasnans:
            table[name] = column.astype(str).where(column.notna()).astype("category")
    return table


def size_of(adata: ad.AnnData) -> int:
    """Return about the size of its file, or a little more."""
    layers = [adata.layers[key] for key in adata.layers if key]  # recent AnnData lists X among them, as None
    raw = [] if adata.raw is None else [adata.raw.X]
    matrices = (adata.X, *raw, *layers, *adata.obsm.values(), *adata.varm.values(), *adata.obsp.values())
    tables = [table for table in (adata.obs, adata.var, *adata.uns.values()) if isinstance(table, pd.DataFrame)]
    arrays = [part for m in matrices for part in ((m.data, m.indices) if hasattr(m, "indices") else (m,))]
    in_tables = sum(table.memory_usage(deep=True).sum() for table in tables)
    return int(1e6 + in_tables + sum(getattr(array, "nbytes", 0) for array in arrays))


def _name(key: Any) -> str:
    return str(key).replace("/", "_")
