"""Finding and reading the lists of cells and of genes that go with a Matrix Market file."""

import csv
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from eqcell.errors import InputError, some
from eqcell.io.folders import MARKET, PACKED
from eqcell.io.names import CELL_HEADER, GENE_HEADER, GENE_ID, is_name, is_numbering
from eqcell.io.not_genes import KIND
from eqcell.io.tables import SEPARATORS, plain_name, split_rows, typed
from eqcell.io.text import read_text

# The words that mark each list, the surest first. Whether rows are genes or cells is told later, by their number.
_WORDS = {
    "barcodes": ("barcodes", "barcode", "cells", "cell", "colnames", "cols", "columns", "coldata", "obs", "metadata"),
    "features": ("features", "feature", "genes", "gene", "rownames", "rows", "rowdata", "var"),
}
_FILLERS = re.compile(r"gse\d+|all|ids?|names?|list|info|meta|metadata|annotations?|annotate|symbols?|mtx|matrix")
_LIST = re.compile(rf"(?i)([^.].*?)(\.(tsv|txt|csv|tab)|(?<=\.mtx_rows)|(?<=\.mtx_cols)){PACKED}")
_GLUED = re.compile(r"(barcodes?|features?|genes?|matrix|(?<=cell)(?:names?|ids?|info))")
_HEADER = re.compile(r"x|v\d|0|ids?|names?|index|")


def list_for(matrix: Path, kind: str) -> Path:
    """Find the list whose name is closest to the matrix's: the sample's own, or else one that a series shares."""
    if matrix.name.startswith("quants_mat"):  # alevin's has cells in rows
        words: tuple[str, ...] = ("rows",) if kind == "barcodes" else ("cols",)
    else:
        words = _WORDS[kind]
    folders = [matrix.parent, matrix.resolve().parent, *([matrix.absolute().parent.parent] * (kind == "features"))]
    for folder in folders:
        files = sorted(folder.iterdir())
        fits = {path: fit for path in files if (fit := _fit(path, matrix, words))}
        others = [path for path in files if MARKET.fullmatch(path.name) and path.name != matrix.name]
        # A list with words of its own may be another sample's.
        fits = {
            path: fit
            for path, fit in fits.items()
            if not fit[0] or not any((rival := _fit(path, other, words)) and rival[0] < fit[0] for other in others)
        }
        best = [path for path, fit in fits.items() if fit == min(fits.values())]
        if len({re.sub(f"{PACKED}$", "", path.name) for path in best}) > 1:
            names = some(path.name for path in best)
            raise InputError(f"{matrix.name} may go with any of {names}. Put it in a folder with its own two lists.")
        if best:
            return best[0]
    raise InputError(f"{matrix.name} has no {kind}.tsv beside it. Give the folder with its three files.")


def _fit(path: Path, matrix: Path, words: tuple[str, ...]) -> tuple[int, ...] | None:
    """Rank a file as a matrix's list, the lowest best, or return None if its name has none of the words."""
    if not (found := _LIST.fullmatch(path.name)) or MARKET.fullmatch(path.name):
        return None
    tokens = _tokens(found[1])
    own = list((tokens - _tokens(matrix.name)).elements())
    marks = [word for word in words if word in own] or [word for word in words[:1] if word in tokens and not own]
    if not marks or (words[0] == "barcodes" and marks[0] not in words[:2] and {"genes", "features"} & set(own)):
        return None
    foreign = sum(token not in words and not _FILLERS.fullmatch(token) for token in own)
    shared = tokens.total() - len(own)
    return (
        foreign,
        words.index(marks[0]) > 3,
        -shared,
        words.index(marks[0]),
        len(own),
        -sum(map(str.__eq__, path.name, matrix.name)),
    )


def _tokens(name: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", _GLUED.sub(r"_\1_", name.lower())))


def read_list(path: Path, lengths: tuple[int, ...]) -> pd.DataFrame:
    """Read a list as text, without any header or row numbers. The header's words name the columns, else numbers do."""
    text = read_text(path)
    head = text[:20_000].splitlines()[:50]
    head = [line for line in head if line.strip()] or [""]
    separator = next((mark for mark in "\t,;" if all(mark in line for line in head[1:] or head)), None)
    if separator is None and all(_is_spaced(line) for line in head[1:] or head):
        separator = " "
    try:
        if separator is None and '"' not in text and "\t" not in text:
            rows = [[line] for line in map(str.strip, text.split("\n")) if line]
        else:
            rows = [fields for _, fields in split_rows(text, separator or SEPARATORS[0])]
    except csv.Error as error:
        raise InputError(f"{path.name} is not a list of names ({error}). Check its quotes.") from None
    header = rows.pop(0) if len(rows) - 1 in lengths and len(rows) > 1 and _is_header(rows[0], rows[1]) else []
    table = pd.DataFrame(rows or None, dtype=object).fillna("")
    if header and len(header) <= table.shape[1]:
        table.columns = [""] * (table.shape[1] - len(header)) + header
        table = table.loc[:, ~table.columns.duplicated()]
    if table.shape[1] > 1 and is_numbering(table.iloc[:, 0]):
        table = table.iloc[:, 1:]
    return table


def _is_spaced(line: str) -> bool:
    """R puts a space between an id and its symbol, and quotes them or numbers the rows. A name may hold one too."""
    first, _, rest = line.strip().partition(" ")
    return bool(rest) and (first.endswith('"') or first.isdigit() or first == rest or bool(GENE_ID.search(line)))


def _is_header(first: list[str], second: list[str]) -> bool:
    words = (CELL_HEADER, GENE_HEADER, _HEADER)
    titled = any(word.fullmatch(plain_name(field)) for field in first[:2] for word in words)
    return len(first) < len(second) or (titled and not is_name(first[0]))


def obs_of(table: pd.DataFrame) -> pd.DataFrame:
    """Index a list by its cells' names. Further columns are kept where a header names them."""
    headed = [name for name in table if isinstance(name, str)]
    candidates = [name for name in headed if not name or CELL_HEADER.fullmatch(plain_name(name))]
    key = next((name for name in candidates if table[name].is_unique), table.columns[0])
    return typed(table[[name for name in headed if name and name != key]]).set_axis(table[key].to_numpy())


def var_of(table: pd.DataFrame) -> pd.DataFrame:
    """Index a list by its first column. Without a header, the next two are the symbol and type, as in Cell Ranger's."""
    columns = [column.to_numpy() for _, column in table.items()]
    if isinstance(table.columns[0], str) and not all(_HEADER.fullmatch(plain_name(name)) for name in table):
        ids = next((name for name in table if table[name].str.fullmatch(GENE_ID).mean() > 0.9), table.columns[0])
        rest = table.drop(columns=ids).rename(columns={"": "name"})
        return rest.set_axis(table[ids].to_numpy())
    if len(columns) == 9 and all(column[0].isdigit() for column in columns[1:]):  # STAR's splice junctions
        strands = pd.Series(columns[3]).map({"1": "+", "2": "-"}).fillna(".").to_numpy()
        return pd.DataFrame({KIND: "junctions"}, columns[0] + ":" + columns[1] + "-" + columns[2] + ":" + strands)
    return pd.DataFrame(dict(zip(("symbol", KIND), columns[1:] or columns, strict=False)), columns[0])
