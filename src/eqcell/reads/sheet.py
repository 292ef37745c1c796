"""What was sequenced: a sample sheet, or a folder of FASTQ files."""

import logging
import posixpath
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from eqcell.errors import InputError, some
from eqcell.io.tables import plain_name, read_table
from eqcell.reads.pairing import paired_files

_FILE_COLUMNS = {"fastq1": "fastq_1", "fastq2": "fastq_2", "fastq3": "fastq_3", "bam": "bam"}
_KNOWN = {"sample": "sample", "plate": "plate", "well": "well", **_FILE_COLUMNS}
_SHOWN = 24  # runs of a folder

log = logging.getLogger("eqcell")


@dataclass(frozen=True)
class Sheet:
    """`samples` holds each sample's columns as text; `runs`, each row's sample, by number, and its files."""

    name: str
    samples: dict[str, list[str]]
    runs: list[tuple[int, list[str]]]
    bam: bool
    notes: list[str] = field(default_factory=list)  # on the files of a folder that are left out


def read_sheet(path: Path, base: str | None = None) -> Sheet:
    """Read a sheet or list a folder. Relative paths start at `base`, a folder or URL, by default its own."""
    rows, notes = _folder_rows(path) if path.is_dir() else (_sheet_rows(path), [])
    base = base or str((path if path.is_dir() else path.parent).absolute())
    columns = [column for column in _FILE_COLUMNS.values() if column in rows and (rows[column] != "").any()]
    _check_rows(rows, columns, path.name)
    files = rows[columns].map(lambda file: _located(file, base))
    if (repeated := files.stack()[files.stack().duplicated(keep=False)]).size:
        lines = [line for line, _ in repeated[repeated == repeated.iloc[0]].index]
        raise InputError(f"{path.name} names {repeated.iloc[0]} twice, on line {lines[0]} and {lines[1]}. Remove one.")

    described = rows.drop(columns=[column for column in _FILE_COLUMNS.values() if column in rows])
    described = described.drop(columns=[column for column in described if plain_name(column) == "lane"])
    samples = described.drop_duplicates()
    if (clash := samples[samples["sample"].duplicated(keep=False)]).size:
        first, second = clash[clash["sample"] == clash["sample"].iloc[0]].iloc[:2].iterrows()
        raise InputError(
            f"{path.name}: lines {first[0]} and {second[0]} are both sample {first[1]['sample']!r}, so its lanes, "
            f"but differ in {some(first[1].index[first[1] != second[1]])}. Give different samples different names."
        )
    numbers = pd.Index(samples["sample"]).get_indexer(rows["sample"]).tolist()
    runs = list(zip(numbers, files.to_numpy().tolist(), strict=True))
    return Sheet(path.name, samples.to_dict("list"), runs, columns == ["bam"], notes)


def _sheet_rows(path: Path) -> pd.DataFrame:
    def is_header(fields: list[str]) -> bool:
        names = set(map(plain_name, fields))
        return "sample" in names and not names.isdisjoint({"fastq1", "bam"})

    rows = read_table(path, "the columns sample and fastq_1 (or bam)", is_header).drop(columns="", errors="ignore")
    rows = rows.rename(columns=lambda name: _KNOWN.get(plain_name(name), name))
    if rows.columns.has_duplicates:
        raise InputError(f"{path.name} has the column {some(rows.columns[rows.columns.duplicated()])} twice. Keep one.")
    is_comment = rows.iloc[:, 0].str.startswith("#") & (rows.iloc[:, 1:] == "").all(axis=1)
    return rows[~is_comment]


def _folder_rows(folder: Path) -> tuple[pd.DataFrame, list[str]]:
    rows, notes = paired_files(folder)
    lines = [f"  {sample}: {' + '.join(files)}" for sample, *files in rows[:_SHOWN]]
    lines += [f"  and {len(rows) - _SHOWN:,} more"] if len(rows) > _SHOWN else []
    log.info("%s is read as:\n%s", folder.name, "\n".join(lines))
    return pd.DataFrame(rows, columns=["sample", *(f"fastq_{i}" for i in range(1, len(rows[0])))]), notes


def _check_rows(rows: pd.DataFrame, columns: list[str], name: str) -> None:
    if rows.empty or not {"fastq_1", "bam"} & set(columns):
        raise InputError(f"{name} lists no files. Add a row for each cell or lane, with its sample and fastq_1.")
    if "bam" in columns and len(columns) > 1:
        raise InputError(f"{name} lists both FASTQ and BAM files. Run them separately.")
    for column in ("sample", *columns):
        if (empty := rows.index[rows[column] == ""]).size:
            raise InputError(
                f"{name}, line {empty[0]}: {column} is empty. Fill it in"
                + (", or run single and paired reads separately." if column == "fastq_2" else ".")
            )


def _located(file: str, base: str) -> str:
    if "://" in file:
        return file
    file = str(Path(file).expanduser()) if file.startswith("~/") else file
    if file.startswith("/"):
        return file
    scheme, is_url, folder = base.rpartition("://")
    joined = posixpath.join(folder, file)
    # Locally ".." is left to the file system, where it may pass through a link.
    return f"{scheme}://{posixpath.normpath(joined)}" if is_url else str(Path(joined))
