"""Telling the species from the genes' names, and finding genes by symbol or Ensembl id."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

# Names that only one kind of genome has, in any letter case.
_SIGNS = re.compile(
    r"(?P<human>ENSG\d|HLA[-.]|C[\dXY]+ORF\d|LINC\d{5}|RP11[-.]|A[CL]\d{6}\.\d)"
    r"|(?P<mouse>ENSMUSG\d|H2[-.][A-Z]|\w+RIK$|GM\d{3,}$)"
    r"|(?P<other>ENS[A-Z]{3,}G\d|RT1[-.]|RGD\d{4}|AABR\d|SI:|ZGC:|(SLA|MAMU|MAFA|BOLA|DLA|PATR)-[A-Z]"
    r"|C[\dXYZ]+H[\dXY]+ORF\d|CG\d{4}|FBGN\d|WBGENE\d|AT\dG\d{5}|Y[A-P][LR]\d{3}[CW]|[A-Z]\d+[A-Z]\d+[A-Z]?\.\d+$)"
)
_GENOME = re.compile(r"^(GRC[HM]|HG|MM)\d+_+")  # Cell Ranger's prefix in a reference of two species
_VERSION = re.compile(r"^(ENS[A-Z]*G\d+)\.\d+$")
_SYMBOLS = ("symbol", "feature_name", "gene_symbols", "gene_name")  # ours, cellxgene's, scanpy's, kb's
WHOLE_GENOME = 5000  # so many genes of a human or a mouse always include some of its signs


def spelt(names: pd.Index | pd.Series | list[str]) -> list[str]:
    """Return names in capitals, without a genome's prefix or an id's version."""
    plain = (_GENOME.sub("", name) if "_" in name else name for name in map(str.upper, map(str, names)))
    return [_VERSION.sub(r"\1", name) if "." in name else name for name in plain]


def spellings(var: pd.DataFrame) -> list[list[str]]:
    """Return each of the ways in which a table names its genes."""
    columns = [name for name in (*_SYMBOLS, "gene_id", "gene_ids") if name in var]
    return [spelt(names) for names in (var.index, *(var[name] for name in columns))]


def symbols_of(var: pd.DataFrame) -> np.ndarray:
    """Return the name by which to show each gene: its symbol, if the table or the catalogue has it."""
    symbols = next((var[name].to_numpy(object) for name in _SYMBOLS if name in var), var.index.to_numpy(object))
    symbols = np.where(pd.isna(symbols) | (symbols == ""), var.index, symbols).astype(str).tolist()
    of_id = dict(_genes()[["ensembl_id", "symbol"]].to_numpy())
    return np.array([of_id.get(name.partition(".")[0], name) for name in symbols], object)


def species_of(names: list[list[str]]) -> str | None:
    """Return human, mouse, or None for another species or for names that tell nothing."""
    votes = Counter(sign.lastgroup for column in names for sign in map(_SIGNS.match, column) if sign)
    if not votes and len(names[0]) < WHOLE_GENOME:
        own = {name for column in names for name in column}
        votes = Counter({species: len(own & aliases(species).keys()) for species in ("human", "mouse")})
    species, count = max(sorted(votes.items()), key=lambda vote: vote[1], default=(None, 0))
    return species if count and species != "other" else None


@cache
def _genes() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("genes.tsv"), sep="\t", keep_default_na=False)


@cache
def aliases(species: str) -> dict[str, str]:
    """Map the symbols, former symbols and Ensembl ids of the catalogue's genes to their symbols, all in capitals."""
    rows = _genes()[_genes()["species"] == species].to_numpy()
    return {name: row[1].upper() for row in rows for name in " ".join(row[1:]).upper().split()}


def standard(names: list[str], species: str | None) -> list[str]:
    """Return `spelt` names as the catalogue has them, with a hyphen where R put a dot."""
    known = aliases(species) if species else {}
    return [known.get(name, name) for name in [name.replace(".", "-") for name in names]]


def columns_of(names: list[list[str]], species: str | None, abundance: np.ndarray) -> dict[str, int]:
    """Map every `standard` name of the genes to its column: the most abundant, where several share a name."""
    order = np.argsort(abundance, kind="stable").tolist()
    columns = [standard(column, species) for column in names]
    return {column[gene]: gene for gene in order for column in columns}


def shared_genes(
    first: pd.DataFrame, first_totals: np.ndarray, second: pd.DataFrame, second_totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair the genes of two tables by any of their names, in an order that depends on neither's.

    Genes without a count in one of them stay in: that a study lacks a type's genes tells that it lacks the type.
    """
    one, other = (
        columns_of(names := spellings(var), species_of(names), totals)
        for var, totals in ((first, first_totals), (second, second_totals))
    )
    pairs = pd.DataFrame([(one[name], other[name]) for name in sorted(one.keys() & other.keys() - {"", "NAN"})])
    pairs = pairs.reindex(columns=[0, 1]).drop_duplicates(0).drop_duplicates(1).astype(int)
    return pairs[0].to_numpy(), pairs[1].to_numpy()
