"""A folder of results: matrices, tables, and for each stage a record of how it ran."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

from eqcell import __version__
from eqcell.errors import InputError
from eqcell.io.atomic import atomic, check_room, scratch_in, write_text
from eqcell.io.h5ad import size_of, write_h5ad
from eqcell.io.records import FORMAT, Record, as_json, belonging_together, digest, read_records

# Spreadsheets run text that starts like this as a formula, unless an apostrophe stands before it.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_COUNTED = ("tcc.h5ad", "raw/tcc.h5ad", "raw/genes.h5ad")  # what only the reads can give again

log = logging.getLogger("eqcell")


class Results:
    """The output folder. Stages write inside `with results.stage(...)`; later stages and the report read it back.

    A file is replaced or removed only if it is as a record says that eqcell wrote it, and never if it is one of the
    `inputs`. Counts from reads are never removed.
    """

    def __init__(self, folder: Path, *, inputs: Iterable[Path] = ()) -> None:
        self.folder = folder
        self.home = folder  # where the files end up: `all_at_once` writes them elsewhere first
        self.inputs = {path.resolve() for path in inputs}
        self._record, self._summary = Record({}), ""
        self._scratch: Path | None = None

    @contextmanager
    def stage(self, name: str, only_with_files: bool = False, /, **parameters: Any) -> Iterator[Record]:
        """Record a stage. Its files appear together at its end, and those that only its earlier run wrote then go.

        With `only_with_files`, a stage that writes nothing leaves the folder as it is.
        """
        record = Record(json.loads(as_json(parameters)))
        self._record, self._summary = record, ""
        with scratch_in(self.folder) as self._scratch:
            try:
                yield record
            finally:
                scratch, self._scratch = self._scratch, None
            if record.files or not only_with_files:
                self._take({name: record}, scratch)
        for alert in record.alerts:
            log.warning("Warning: %s", alert)
        if said := f"Skipped {name}: {record.skipped}" if record.skipped else self._summary:
            log.info("%s", said)

    def conclude(self, finding: str, *files: str) -> None:
        """Have the current stage end by saying what it found, and in which of its files to look."""
        where = self.home / files[0] if len(files) == 1 else f"{', '.join(files)} in {self.home}"
        self._summary = f"{finding} See {where}" if files else finding

    @contextmanager
    def all_at_once(self) -> Iterator["Results"]:
        """Yield an empty folder of results, which replace those here only if all goes well."""
        with scratch_in(self.folder) as scratch:
            fresh = Results(scratch, inputs=self.inputs)
            fresh.home = self.home
            yield fresh
            self._take(fresh.records(), scratch)

    def is_input(self, name: str) -> bool:
        """Tell whether a result of this name would replace an input."""
        return (self.home / name).resolve() in self.inputs

    def check_not_input(self, name: str) -> None:
        if (path := self.folder / name).resolve() in self.inputs:
            raise InputError(
                f"{path} is an input, and a result of that name would replace it. Choose another --outdir."
            )

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse, before any work, a folder in which a file of the user's has the name of a result."""
        records = self.records()
        for name in names:
            self._check_own(name, records)

    @contextmanager
    def writing(self, name: str, size: int = 0) -> Iterator[Path]:
        """Yield the path at which to write a file of the current stage, if there is room for `size` bytes."""
        if self._scratch is None:
            with atomic(self.folder / name, size) as path:
                yield path
        else:
            (path := self._scratch / name).parent.mkdir(parents=True, exist_ok=True)
            check_room(path, size)
            yield path
            self._record.files.append(name)

    @contextmanager
    def writing_any(self) -> Iterator[Path]:
        """Yield a folder, all of whose files become the current stage's."""
        folder = self._scratch or self.folder
        yield folder
        self._record.files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())

    def write_matrix(self, name: str, adata: ad.AnnData) -> None:
        """Write an `.h5ad`, stamped with its format and the stage's parameters."""
        stamp = {"format": FORMAT, "version": __version__, "parameters": json.dumps(self._record.parameters)}
        adata.uns["eqcell"] = {**adata.uns.get("eqcell", {}), **stamp}
        if name in (*_COUNTED, "genes.h5ad"):
            self._record.matrices.append(digest(adata))
        with self.writing(name, size_of(adata)) as path:
            write_h5ad(adata, path)

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        """Write a CSV, without the index, in which text stays text in a spreadsheet."""
        table = _map_text(table, lambda text: f"'{text}")
        for column, values in table.select_dtypes("floating").items():  # three times as fast as pandas' float_format
            table[column] = [
                f"{value:.7g}" if value == value else "" for value in values.to_numpy(float, na_value=np.nan).tolist()
            ]
        with self.writing(name) as path:
            table.to_csv(path, index=False)

    def table(self, name: str, text: tuple[str, ...] = ("cell", "gene", "sample")) -> pd.DataFrame | None:
        """Read a table back, or None if it was not written. The `text` columns are never taken for numbers."""
        path = self.folder / name
        if not path.exists():
            return None
        table = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""])
        return _map_text(table, lambda text: text.removeprefix("'"))

    def records(self) -> dict[str, Record]:
        """Return the record of every stage that has run."""
        return read_records(self.folder)

    def current(self) -> dict[str, Record]:
        """Return the records of the results that belong together, where runs on several inputs have been here."""
        return belonging_together(self.records(), self.folder)

    def _take(self, records: dict[str, Record], source: Path) -> None:
        """Move the files that these records list here, and save the records."""
        earlier, arriving = self.records(), {file for record in records.values() for file in record.files}
        for name in sorted(arriving | {f"info/{name}.json" for name in records}):
            self.check_not_input(name)
            self._check_own(name, earlier)
        counted_before = "merge" in earlier and "merge" not in records
        if "tcc.h5ad" in arriving and counted_before and not (self.folder / "raw/tcc.h5ad").exists():
            raise InputError(f"{self.folder / 'tcc.h5ad'} holds the only counts of its reads. Choose another --outdir.")

        listed = {file for record in (earlier | records).values() for file in record.files}
        for name, record in records.items():
            before = earlier.get(name, Record({}))
            for file in {*before.files, *before.sizes} - listed:
                if not before.wrote(self.folder, file):
                    continue
                if file in _COUNTED or self.is_input(file):
                    record.note(self.folder, file)
                else:
                    (self.folder / file).unlink()
            for file in record.files:
                if (source / file).exists():  # else an earlier one of these stages lists it too
                    (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
                    (source / file).replace(self.folder / file)
                record.note(self.folder, file)
            write_text(self.folder / "info" / f"{name}.json", record.text())

    def _check_own(self, name: str, records: dict[str, Record]) -> None:
        owners = (name == f"info/{stage}.json" or own.wrote(self.folder, name) for stage, own in records.items())
        if (path := self.folder / name).exists() and not any(owners):
            whose = "an input" if path.resolve() in self.inputs else "not a file as eqcell wrote it"
            raise InputError(f"{path} is {whose}, and a result would replace it. Move it, or choose another --outdir.")


def file_names(names: Iterable[str]) -> list[str]:
    """Turn users' names into safe ones for files, which differ even where case is ignored."""
    safe = [re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:100] for name in names]
    distinct = len({name.lower() for name in safe}) == len(safe)
    return safe if distinct else [f"{number}_{name}" for number, name in enumerate(safe, 1)]


def _map_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Apply `change` to the headers and values that look like formulas."""

    def changed(value: Any) -> Any:
        return change(value) if isinstance(value, str) and _FORMULA.match(value) else value

    table = table.rename(columns=changed)
    for column in table.select_dtypes(["object", "string", "category"]):
        if any(changed(value) is not value for value in table[column].unique()):
            table[column] = table[column].map(changed, na_action="ignore")
    return table
