"""A count matrix as a text table: with its cells in rows or in columns, or with a line for each count."""

import re
from itertools import groupby
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.errors import InputError, some
from eqcell.io.descriptions import DESCRIBES, unlike_counts
from eqcell.io.long_table import long_columns, read_long
from eqcell.io.memory import check_memory
from eqcell.io.names import CELL_HEADER, GENE_HEADER, gene_like, is_name, is_numbering
from eqcell.io.notes import note
from eqcell.io.table_head import MAX_NAMES, Head, Lines, fields_of, head_of, is_number, is_title, lines_of
from eqcell.io.tables import plain_name, typed
from eqcell.io.values import nonzeros

_TOTAL = re.compile(r"(?i)(grand )?total|sum")


def read_count_table(path: Path, cells_in: str | None) -> ad.AnnData:
    """Read a table with a header, which may lack its corner as R writes it. Columns of text describe the rows."""
    head = head_of(path)
    if columns := long_columns(head, path):
        return read_long(path, head, *columns)
    header = head.header
    if header[0] == "N_unmapped":
        raise InputError(f"{path.name} is STAR's table of one cell, for three strands. Join one column of each cell's.")
    first = [row[0] for row in head.rows]
    named = head.text[0] if head.text and (header[0] or is_numbering(first)) and not is_title(header[0]) else 0
    if all(is_number(row[named]) for row in head.rows) and is_name(header[named]):
        raise InputError(f"{path.name} has counts in its first column, {header[named]!r}. Save it with its row names.")
    aside = {named, *head.text, *head.titled(DESCRIBES), *([] if header[0] else [0])}
    counts, rows = _wide(path, head, aside)
    counted = [i for i in range(len(header)) if i not in aside]
    if others := unlike_counts(counts, [header[i] for i in counted]):
        for place in others:
            rows[counted[place]] = np.char.mod("%.15g", counts[:, place].toarray().ravel()).astype(object)
        aside, counts = set(rows.columns), counts[:, np.delete(np.arange(len(counted)), others)]
    rows = rows.set_axis(rows[named].to_numpy()).drop(columns=named).rename(columns=header.__getitem__)
    rows = rows.loc[:, ~rows.columns.duplicated() & (rows.columns != "")]
    columns = pd.DataFrame(index=pd.Index([name for i, name in enumerate(header) if i not in aside], dtype=object))
    if (cells_in or _orientation(rows.index, columns.index, header[named], path)) == "rows":
        adata = ad.AnnData(counts, typed(rows.reset_index(drop=True)).set_axis(rows.index), columns)
    else:
        adata = ad.AnnData(counts.T.tocsr(), columns, rows)
    if (totals := adata.obs_names.str.fullmatch(_TOTAL)).any():
        names, adata = some(adata.obs_names[totals]), adata[~totals].copy()
        note(adata, f"{path.name}: {names} is not a cell, and is left out.")
    numbers = [header[i] for i in sorted(aside - {named}) if header[i] and (i not in head.text or is_name(header[i]))]
    if numbers:
        note(adata, f"{path.name}: the columns {some(numbers)} are kept as descriptions, and not counted.")
    return adata


def is_count_table(path: Path) -> bool:
    """Tell a table of counts from the other tables in a folder: it has genes, and numbers that are not negative."""
    try:
        head = head_of(path)
        if long_columns(head, path):
            return True
    except InputError:
        return False
    numbers = sorted(set(range(1, len(head.header))) - {*head.text, *head.titled(DESCRIBES)})
    if (
        not numbers
        or len(head.text) > max(len(numbers), 4)
        or any(row[i][:1] == "-" for row in head.rows for i in numbers[:20])
    ):
        return False
    lean, distinct = gene_like(first := [row[0] for row in head.rows]), len(set(first)) > len(first) / 2
    by_gene = lean > 0 or (lean == 0 and distinct and GENE_HEADER.fullmatch(plain_name(head.header[0])))
    whole = any(row[i].isdigit() or row[i].endswith(".0") for row in head.rows for i in numbers[:20])
    return whole and (len(numbers) >= 40 or bool(by_gene) or gene_like(head.header[1:]) not in (0, lean))


def _wide(path: Path, head: Head, aside: set[int]) -> tuple[sparse.csr_matrix, pd.DataFrame]:
    """Return the counts, and the other columns as text."""
    if len(aside) == len(head.header):
        raise InputError(f"{path.name} is not a table of counts: none of its columns holds any.")
    runs = [(is_text, list(run)) for is_text, run in groupby(range(len(head.header)), aside.__contains__)]
    names: set[tuple[str, ...]] = set()
    parts, texts, entries = [], [], 0
    for lines in lines_of(path, head.start):
        fields = _parsed(lines, head, runs, path)
        values, text = ([field for field, run in zip(fields, runs, strict=True) if run[0] == kind] for kind in (0, 1))
        parts.append(nonzeros(np.hstack(values)))
        texts.append(np.hstack(text))
        names.update(map(tuple, texts[-1]))
        check_memory(path, entries := entries + parts[-1].nnz)
        if (rows := sum(map(len, texts))) > min(MAX_NAMES, 1000 + 100 * len(names)):
            raise InputError(
                f"{path.name} has {rows:,} rows or more, with {len(names):,} names. The limit is {MAX_NAMES:,} rows, "
                "each a gene or a cell. Check that it is the right file."
            )
    described = pd.DataFrame(np.vstack(texts), columns=sorted(aside)).apply(lambda column: column.str.strip(' "'))
    return sparse.vstack(parts, "csr"), described


def _parsed(lines: Lines, head: Head, runs: list[tuple[bool, list[int]]], path: Path) -> list[np.ndarray]:
    """Return an array for each run of columns, or say which line is wrong."""
    separator, width = head.separator, len(head.header)
    texts = [line.rstrip(f" {separator}") for line in lines.values()]
    if separator == ";" and (grouped := re.search(r"(?m);(\d{1,3}\.\d{3})(;|$)", "\n".join(texts))):
        raise InputError(f"{path.name}: the point in {grouped[1]} may mark thousands. Save the numbers without marks.")
    for number_type in (np.int32, np.float64):  # the first is faster
        layout = np.dtype([(str(run[0]), object if is_text else number_type, (len(run),)) for is_text, run in runs])
        try:
            table = np.loadtxt(texts, layout, None, separator.strip(" ") or None, quotechar='"', ndmin=1)
        except ValueError:
            continue
        if len(table) == len(lines):
            return [table[str(run[0])] for _, run in runs]
    rows = [fields_of(line, separator, path) for line in lines.values()]
    needed = max(run[-1] for is_text, run in runs if not is_text) + 1
    for number, row in zip(lines, rows, strict=True):
        if not needed <= len(row) <= width:
            raise InputError(f"{path.name}, line {number}: {len(row)} fields, not {width}. Is it cut short?")
        counts = (row[i] for is_text, run in runs if not is_text for i in run)
        if (odd := next((text for text in counts if "," in text or not is_number(text)), None)) is not None:
            raise InputError(
                f"{path.name}, line {number}: found {odd[:40]!r} in place of a count. Write plain numbers."
            )
    table = np.array([row + [""] * (width - len(row)) for row in rows], object)  # the last columns of text are empty
    try:
        return [table[:, run] if is_text else table[:, run].astype(np.float64) for is_text, run in runs]
    except ValueError:
        raise InputError(f"{path.name} is not a table of counts. Check its quotes and numbers.") from None


def _orientation(rows: pd.Index, columns: pd.Index, corner: str, path: Path) -> str:
    """Tell where the cells are from barcodes, gene ids, the commonest symbols or the corner's word."""
    if lean := gene_like(columns) - gene_like(rows):
        return "rows" if lean > 0 else "columns"
    if is_title(corner):
        return "rows" if CELL_HEADER.fullmatch(plain_name(corner)) else "columns"
    raise InputError(
        f"{path.name}: its names do not tell whether cells are rows ({some(rows, 1)}) or columns "
        f"({some(columns, 1)}). Give --cells-in rows or --cells-in columns."
    )
