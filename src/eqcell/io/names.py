"""Telling cells' names from genes', and finding the genes' symbols wherever a file has them."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from eqcell.io.tables import plain_name

_ID = r"ENS[A-Z]*G\d{6,}(?:\.\d+)?(?:_PAR_Y)?|FBgn\d{7}|WBGene\d{8}|AT[1-5CM]G\d{5}"
GENE_ID = re.compile(_ID)
_GENE = re.compile(rf"(.*[\W_])?({_ID}).*|(?i:gene)[_. -]?\d+")
_SYMBOL = re.compile(r"(?i)(rp[sl]\d+[al]?|mt-\w+|actb|gapdh|malat1|b2m|slc\d+a\d+|tmem\d+|znf\d+|zfp\d+)(__chr\w+)?")
_PHRASE = re.compile(r"\S+ +[^\d\s].*")
_CELL = re.compile(r"(.*[_.:-])?[ACGT]{8,}([_.:-].*)?|(?i:cell|well|sample)[_. -]?\d+|(SRR|ERR|GSM)\d+.*")

# Headers, as `plain_name` spells them, the surest first
CELL_HEADER = re.compile(r"(cell|barcode|well|cb|bc|obs)s?(ids?|names?|barcodes?|index|wells)?")
GENE_HEADER = re.compile(r".*(gene|symbol|feature|ensembl|bioproduct).*")
_ID_HEADERS = re.compile(r"(gene|feature|ensembl|ensemblgene)ids?|ensembl|accession|id|varnames")
_SYMBOL_HEADERS = (
    re.compile(r"(gene|feature|hgnc|mgi|hugo)?symbols?"),
    re.compile(r"(externalgene|gene|geneshort|feature)names?"),
    re.compile(r"genes?|names?|features?"),
)
# An id and a symbol in one name, and CEL-Seq's symbol with its chromosome
_JOINED = (
    rf"(?P<id>{_ID})[ _]?\((?P<symbol>.+)\)",
    rf"(?P<id>{_ID})(?:[\s|_:;,/~-]+|\.+(?!\d+(?:$|[\W_])))(?P<symbol>[^|]+)(?:\|.*)?",
    rf"(?P<symbol>.+?)[\s|_:;,/~.(-]+(?P<id>{_ID})\)?",
    r"(?P<id>(?P<symbol>.+)__chr\w+)",
    r"(?P<id>(?P<symbol>[^|]+)\|\d+)",
)


def is_name(text: str) -> bool:
    return any(kind.fullmatch(text) for kind in (_CELL, _GENE, _SYMBOL))


def gene_like(names: Sequence[str]) -> int:
    """Return 1 for gene ids or the commonest symbols, -1 for barcodes and the like, and 0 if the names do not tell."""
    return int(_share(names, _GENE) > 0.5 or _are_symbols(names)) - int(_share(names, _CELL) > 0.5)


def with_symbols(var: pd.DataFrame) -> pd.DataFrame:
    """Key the genes by id and give them `symbol`, where the table holds both."""
    var = named(var, _ID_HEADERS, *_SYMBOL_HEADERS)
    if "symbol" in var and _are_ids(var["symbol"]) and not _are_ids(var.index) and var.shape[1] == 1:
        var = pd.DataFrame({"symbol": var.index}, var["symbol"].astype(str).to_numpy())
    names = var.index.to_series()
    for column in _symbol_columns(var):
        given = var[column].astype(object)
        symbols = given.where(given.notna() & ~given.isin(["", "NA", "nan"]), names.to_numpy()).astype(str)
        if (symbols.to_numpy() != names.to_numpy()).any() and (column == "symbol" or not _are_ids(symbols)):
            # CELLxGENE puts the id after a symbol that two genes share.
            return var.assign(symbol=list(map(str.removesuffix, symbols.tolist(), ("_" + names).tolist())))
    for pattern in _JOINED:
        if _share(var.index, re.compile(pattern)) > 0.5:
            parts = names.str.extract(f"^{pattern}$")
            if parts["symbol"].nunique() > len(var) / 4:  # not a genome's name before every id
                ids, symbols = (
                    parts[part].where(parts[part].notna(), var.index).to_numpy() for part in ("id", "symbol")
                )
                return var.assign(symbol=symbols).set_axis(ids)
    return var


def _symbol_columns(var: pd.DataFrame) -> Iterator[str]:
    """Yield the columns that may hold symbols: by their header, or beside bare ids by the commonest symbols in them."""
    headed = sorted(_columns(var, *_SYMBOL_HEADERS), key=lambda column: column != "symbol")
    others = _columns(var, re.compile(".*")) if _are_ids(var.index) else []
    for column in chain(headed, (column for column in others if _are_symbols(var[column].to_numpy()))):
        if column == "symbol" or _share(var[column].to_numpy(), _PHRASE) < 0.5:
            yield column


def named(table: pd.DataFrame, *headers: re.Pattern[str]) -> pd.DataFrame:
    """Name rows that are only numbered by the first column that has such a header."""
    columns = _columns(table, re.compile("index"), *headers)
    if columns and is_numbering(table.index):
        table = table.set_axis(table[columns[0]].astype(str).to_numpy())
    return table.drop(columns="_index", errors="ignore")  # which R leaves behind, and AnnData cannot write


def is_numbering(names: Any) -> bool:
    return any(all(str(name) == str(i) for i, name in enumerate(names, first)) for first in (0, 1))


def _columns(table: pd.DataFrame, *headers: re.Pattern[str]) -> list[str]:
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    return [name for header in headers for name in texts if header.fullmatch(plain_name(str(name)))]


def _are_ids(names: Any) -> bool:
    return _share(np.asarray(names), GENE_ID) > 0.9


def _are_symbols(names: Any) -> bool:
    return _share(names, _SYMBOL, 50_000) > 0.002


def _share(names: Any, pattern: re.Pattern[str], most: int = 500) -> float:
    looked_at = names[:: 1 + len(names) // most]
    return sum(bool(pattern.fullmatch(str(name))) for name in looked_at) / max(len(looked_at), 1)
