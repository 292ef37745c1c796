"""The gene of each transcript: from a table, or from FASTA headers.

Each reader returns the columns `id`, `gene_id` and `symbol`, and perhaps `chromosome`; the last two may be missing.
"""

import re
from pathlib import Path

import pandas as pd

from eqcell.errors import InputError, some
from eqcell.io.tables import plain_name, split_rows
from eqcell.io.text import read_text

COLUMNS = ["id", "gene_id", "symbol"]
UNSPLICED = "-unspliced"  # ends the id of a gene's unspliced transcript, but for a number where it has several
_IN_HEADERS = {
    "gene_id": [
        r"^[^|\s]+\|([^|\s]+)\|(?:[^|\s]*\|){4}",
        r"\s(?:gene[:=]|gene_id:|parent=(?=FBgn))([^\s;]+)",
        rf"^(\S+){UNSPLICED}\d*$",
    ],
    "symbol": [
        r"^(?:[^|\s]*\|){5}([^|\s]+)\|",
        r"\s(?:gene_symbol:|gene_name:|locus=)(\S+)",
        r"\sname=([^;\s]+)-R[A-Z]+;",
    ],
    "chromosome": [r"\s(?:chromosome|scaffold|primary_assembly):[^:\s]*:([^:\s]+):", r"\s(?:chr:|loc=)([^:\s]+)"],
}
_TRANSCRIPT_HEADER = re.compile(r"(ensembl)?(transcript|tx|target)(stable)?(id|name)?(version)?")
_GENE_HEADER = re.compile(r"(ensembl|ens)?gene(stable)?(id)?(version)?")
_SYMBOL_HEADER = re.compile(r"(gene|hgnc|mgi)?symbol|(external)?genename|extgene")


def read_gene_map(path: Path) -> pd.DataFrame:
    """Read a table of transcript, gene and optionally symbol. A header, if there is one, may put them in any order."""
    text = read_text(path)
    middle = text[len(text) // 2 :][:2000] + text[-2000:]
    separator = next((mark for mark in "\t;, " if middle.count(mark) >= max(middle.count("\n") // 2, 1)), "\t")
    rows = [fields for _, fields in split_rows(text, separator) if sum(map(bool, fields)) > 1]
    if not rows:
        raise InputError(f"{path.name} is not a gene map. It needs the columns transcript, gene and optionally symbol.")
    table = pd.DataFrame(rows).fillna("")
    table = table.loc[:, (table != "").any()]
    header = table.iloc[0].map(plain_name)
    found = [header.index[header.str.fullmatch(p)] for p in (_TRANSCRIPT_HEADER, _GENE_HEADER, _SYMBOL_HEADER)]
    order = [columns[0] for columns in found if len(columns)] if len(found[0]) else []
    table = table[order] if len(order) > 1 else table.iloc[:, :3]
    table = table.set_axis(COLUMNS[: table.shape[1]], axis=1).reindex(columns=COLUMNS)
    return table[table["gene_id"] != ""]


def genes_in_headers(headers: list[str]) -> pd.DataFrame:
    """Read what GENCODE's (`id|gene|...|symbol|`), Ensembl's (`gene:`), FlyBase's, WormBase's and kb's headers say."""
    text = pd.Series(headers, dtype=str)
    found = {"id": text.str.extract(r"(\S*)")[0]}
    for column, patterns in _IN_HEADERS.items():
        found[column] = first_found([text.str.extract(pattern)[0] for pattern in patterns])
    return pd.DataFrame(found).dropna(subset="gene_id")


def first_found(candidates: list[pd.Series]) -> pd.Series:
    """Return for each row the first of its values that is not missing."""
    return pd.concat(candidates).groupby(level=0).first()


def lacks_noncoding(headers: list[str]) -> bool:
    """Tell whether headers name kinds of transcript, as Ensembl's and GENCODE's do, but no long non-coding RNA."""
    text = "\n".join(headers)
    coding = re.search(r" cdna |biotype:protein_coding|\|protein_coding\||\|CDS:\d", text)
    return bool(coding) and not re.search(r" ncrna |[:|](lnc|linc|nc)RNA\b", text)


def genes_of(ids: pd.Series, genes: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return the `gene_id`, `symbol` and `chromosome` of these transcripts, missing where `genes` lacks them.

    Ids match whole, else up to the first `|`, else without their version suffix where that names one gene.
    """
    genes = genes.reindex(columns=[*COLUMNS, "chromosome"]).drop_duplicates(["id", "gene_id"]).reset_index(drop=True)
    if (clash := genes["id"][genes["id"].duplicated() & genes["id"].isin(ids)]).size:
        raise InputError(f"{source} puts {some(clash)} in more than one gene. Keep one row for each transcript.")
    found = pd.DataFrame(index=ids.index, columns=genes.columns[1:], dtype=object)
    for suffix in (r"$^", r"\|.*", r"(\.\d+)?(\|.*)?$"):
        if not (missing := found["gene_id"].isna()).any():
            break
        keyed = genes.assign(id=genes["id"].str.replace(suffix, "", regex=True)).drop_duplicates(["id", "gene_id"])
        keyed = keyed.drop_duplicates("id", keep=False).set_index("id")
        found.loc[missing] = keyed.reindex(ids[missing].str.replace(suffix, "", regex=True)).to_numpy()
    return found
