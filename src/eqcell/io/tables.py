"""Reading small tables as people save them: any usual separator, with stray spaces, empty rows or a title."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from statistics import median_low

import pandas as pd

from eqcell.errors import InputError, some
from eqcell.io.text import read_text

SEPARATORS = "\t,;|"
_HEAD_LINES = 40

Row = tuple[int, list[str]]


def split_rows(text: str, separator: str) -> list[Row]:
    """Return the line number and the stripped fields of each row that is not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [field.strip() for field in row]) for row in reader)
    return [(line, fields) for line, fields in rows if any(fields)]


def plain_name(header: str) -> str:
    """Reduce a header to its letters and digits, so that `FASTQ 1` is `fastq_1`."""
    return re.sub(r"[\W_]", "", header.lower())


def read_table(path: Path, expected: str, is_header: Callable[[list[str]], bool] | None = None) -> pd.DataFrame:
    """Read text values, indexed by line number. `expected` describes the header.

    The header is the first row that `is_header` accepts or, by default, the first that is as wide as the rows after it.
    A first column without a header, as R and pandas write row names, is named "".
    """
    text = read_text(path)
    head = "\n".join(text.split("\n", _HEAD_LINES)[:_HEAD_LINES])
    try:
        found = [(mark, *row) for mark in SEPARATORS if (row := _header(split_rows(head, mark), is_header))]
        if not found:
            start = head.strip().partition("\n")[0][:80]
            raise InputError(f"{path.name} needs a header with {expected}, but starts with {start!r}.")
        separator, top, header = max(found, key=lambda candidate: len(candidate[2]))
        rows = {line: fields for line, fields in split_rows(text, separator) if line > top and fields != header}
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table ({error}). Check its quotes, or save it again as CSV.") from None
    if is_header is None and all(len(fields) == len(header) + 1 for fields in rows.values()):
        header = ["", *header]
    named = [i for i, name in enumerate(header) if name or i == 0]
    for i in set(range(len(header))) - set(named) if is_header is None and rows else ():
        if all(any(fields[i : i + 1]) for fields in rows.values()):
            raise InputError(f"{path.name}, line {top}: column {i + 1} has no name. Give one row that names them all.")
    if len({header[i] for i in named}) < len(named):
        raise InputError(f"{path.name} repeats a column among {some(header, 20)}. Give each its own name.")
    for line, fields in rows.items():
        if any(fields[len(header) :]):
            raise InputError(
                f"{path.name}, line {line}: {len(fields)} fields under {len(header)} headers. "
                f"Put quotes around a value that holds {separator!r}."
            )
    values = [[fields[i] if i < len(fields) else "" for i in named] for fields in rows.values()]
    return pd.DataFrame(values, list(rows), [header[i] for i in named], dtype=object)


def _header(rows: list[Row], is_header: Callable[[list[str]], bool] | None) -> Row | None:
    if is_header:
        return next((row for row in rows if is_header(row[1])), None)
    filled = [sum(map(bool, fields)) for _, fields in rows]
    usual = median_low(filled[len(filled) // 2 :] or [0])
    # The corner may be empty, so a header can be one short; with two columns that is also what a title is.
    wide = (i for i, (_, fields) in enumerate(rows) if filled[i] + (filled[i] > 1 or not fields[0]) >= usual > 1)
    top = next(wide, None)
    if top and usual == 2 and len(rows[top - 1][1]) == 1 and rows[top][1][1] in [row[1][-1] for row in rows[top + 1 :]]:
        top -= 1  # what looked like the header is a row of data, under R's header of one name
    return None if top is None else rows[top]


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """Make numbers of the columns that hold nothing else, and categories of the rest. Empty fields and NA are missing.

    A column with a value such as 007, or both 1.1 and 1.10, holds names, and stays text.
    """
    return pd.DataFrame({name: _typed(column) for name, column in table.items()}, index=table.index)


def _typed(column: pd.Series) -> pd.Series:
    column = column.where(~column.str.lower().isin(["", "na", "n/a", "#n/a", "nan"]))
    text = column.dropna().str.normalize("NFKC").str.replace(r"(?<=\d) (?=\d{3}\b)", "", regex=True)
    # A comma is decimal or groups thousands only if some value of the column shows which.
    if text.str.fullmatch(r"-?[\d.]+,(\d{1,2}|\d{4,})").any():
        text = text.str.replace(".", "").str.replace(",", ".")
    elif text.str.fullmatch(r"-?[\d,]+\.\d+").any():
        text = text.str.replace(",", "")
    numbers = pd.to_numeric(text, errors="coerce")
    names = numbers.isna().any() or text.str.match(r"0\d|\+|\d+[eE]\d+$").any() or numbers.nunique() < text.nunique()
    return column.astype("category") if names else numbers.reindex(column.index)
