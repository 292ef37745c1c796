"""Which matrices make a study: those of a sheet, of a folder of runs, or each of those given."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import anndata as ad
from xopen import xopen

from eqcell.errors import InputError, some
from eqcell.io import folders
from eqcell.io.damage import UNREADABLE
from eqcell.io.tables import SEPARATORS, plain_name, read_table

MOST_SAMPLES = 10_000
_HEAD = 10_000  # characters
_SHEETS = {".csv", ".tsv", ".txt", ".tab"}
_HEADERS = {"sample": "sample", "sampleid": "sample", "samplename": "sample", "matrix": "matrix"}


@dataclass(frozen=True)
class Sample:
    """One matrix. If it is `alone`, its cells keep their names and any column `sample` of their own."""

    name: str
    matrix: Path | ad.AnnData
    columns: dict[str, str] = field(default_factory=dict)  # of the sheet, as text
    alone: bool = False
    notes: list[str] = field(default_factory=list)  # the first of a folder's says what else lay there


def samples_in(paths: Iterable[Path], exists: Callable[[Path], bool] = Path.exists) -> list[Sample]:
    """Return the samples of these sheets, folders and matrices. `exists` judges the paths in a sheet."""
    samples: list[Sample] = []
    listed = False
    for path in paths:
        if _is_sheet(path):
            samples, listed = samples + _sheet(path, exists), True
        else:
            notes: list[str] = []
            found = folders.matrices_in(path, notes).items()
            samples += [Sample(name, matrix, notes=[] if i else notes) for i, (name, matrix) in enumerate(found)]
    if len(samples) == 1 and not listed:
        return [replace(samples[0], alone=True)]
    if not 0 < len(samples) <= MOST_SAMPLES:
        raise InputError(f"A study has 1 to {MOST_SAMPLES:,} matrices, not {len(samples):,}. Check what was given.")
    _check_distinct(samples, "name", lambda sample: sample.name)
    _check_distinct(samples, "matrix", lambda sample: Path(sample.matrix).resolve())
    return samples


def files_read(matrix: Path) -> list[Path]:
    """Return a matrix's path and, if that is a folder, the file in it that is read."""
    return [matrix, *(folders.matrix_files(matrix).values() if matrix.is_dir() else ())]


def _check_distinct(samples: list[Sample], what: str, value_of: Callable[[Sample], object]) -> None:
    seen: dict[object, Sample] = {}
    for sample in samples:
        if (first := seen.setdefault(value_of(sample), sample)) is not sample:
            raise InputError(
                f"The samples {first.name!r} ({first.matrix}) and {sample.name!r} ({sample.matrix}) have the same "
                f"{what}. Give a sheet with the columns sample and matrix, in which each has its own."
            )


def _is_sheet(path: Path) -> bool:
    """Tell a sheet from a table of counts by its first lines. One that cannot be read is refused as such a table."""
    if path.is_file() and _SHEETS.intersection(map(str.lower, path.suffixes)):
        with suppress(*UNREADABLE), xopen(path, "rt", encoding="utf-8-sig", errors="replace", threads=0) as file:
            return any(_is_header(re.split(f"[{SEPARATORS}]", line)) for line in file.read(_HEAD).splitlines())
    return False


def _is_header(fields: list[str]) -> bool:
    names = set(map(plain_name, fields))
    return {"sample", "matrix"} <= set(map(_HEADERS.get, names)) or {"sample", "fastq1"} <= names


def _sheet(path: Path, exists: Callable[[Path], bool]) -> list[Sample]:
    rows = read_table(path, "the columns sample and matrix", _is_header).drop(columns="", errors="ignore")
    rows = rows.rename(columns=lambda name: _HEADERS.get(plain_name(name), name.replace("/", "_")))
    if "matrix" not in rows:
        raise InputError(f"{path.name} lists reads. Give it to `eqcell count`, or to `eqcell run` as --input.")
    if rows.columns.has_duplicates:
        raise InputError(f"{path.name} has the column {some(rows.columns[rows.columns.duplicated()])} twice. Keep one.")
    if rows.empty:
        raise InputError(f"{path.name} lists no samples. Add a row for each, with its sample and matrix.")
    samples = []
    is_comment = rows.iloc[:, 0].str.startswith("#") & (rows.iloc[:, 1:] == "").all(axis=1)
    for line, row in rows[~is_comment].iterrows():
        columns = row.to_dict()
        name, matrix = columns.pop("sample"), columns.pop("matrix")
        if not name or not matrix:
            raise InputError(f"{path.name}, line {line}: {'matrix' if name else 'sample'} is empty. Fill it in.")
        if not exists(located := Path(matrix) if "://" in matrix else path.parent / Path(matrix).expanduser()):
            raise InputError(f"{path.name}, line {line}: {matrix} does not exist. Relative paths start at the sheet.")
        samples.append(Sample(name, located, columns))
    return samples
