"""Telling the columns of numbers that describe a table's rows, such as a gene's length, from the columns of counts."""

import re
from itertools import takewhile

import numpy as np
from scipy import sparse

from eqcell.io.features import SPIKE_IN
from eqcell.io.names import is_name
from eqcell.io.not_genes import kind_by_name

# Headers, as `plain_name` spells them: featureCounts', BioMart's, Seurat's, scanpy's, and those of a design
DESCRIBES = re.compile(
    r"chr|chrom|chromosome(name)?|(gene|transcript|tx|exonic|eff|effective)?(start|end|length)(position|bp)?|strand"
    r"|width|gccontent|entrez(gene)?(id)?|geneid|(seurat)?clusters?(id)?|leiden|louvain|batch|n(count|feature)(rna|adt)"
    r"|n(genes?|counts|umis?)(bycounts)?|(percent|pctcounts)(mt|mito|ribo)|(umap|tsne)[12]"
    r"|age|sex|day|time(point)?|stage|condition|treatment|label|celltype|(donor|patient|plate|replicate|group)(id)?"
)


def unlike_counts(values: sparse.csr_matrix, headers: list[str]) -> list[int]:
    """Find the descriptions that `DESCRIBES` does not know.

    Such a column stands at an edge of the table, and its header is built like none in the middle. Unlike most columns,
    it has no zero, or has fractions or negative numbers.
    """
    n = len(headers)
    usual = set(_patterns(headers[n // 4 : n - n // 4]))

    def is_odd(column: int) -> bool:
        return _patterns([headers[column]])[0] not in usual

    edges = [*takewhile(is_odd, range(n)), *takewhile(is_odd, reversed(range(n)))]
    if not (suspects := [column for column in edges if not _is_counted(headers[column])]):
        return []
    entries = slice(None), values.data != values.data.round(), values.data < 0
    filled, fractional, negative = (np.bincount(values.indices[chosen], minlength=n) for chosen in entries)
    rare = [trait for trait in (filled == values.shape[0], fractional > 0, negative > 0) if trait.mean() < 0.5]
    return sorted(column for column in suspects if any(trait[column] for trait in rare))


def _is_counted(header: str) -> bool:
    return is_name(header) or bool(kind_by_name(header) or re.match(SPIKE_IN, header))


def _patterns(names: list[str]) -> list[str]:
    """Write each run of capitals as A, of small letters as a and of digits as 9: Nkx2-1 is Aa9-9."""
    text = "\n".join(names)
    for run, mark in (("[A-Z]+", "A"), ("[a-z]+", "a"), (r"\d+", "9")):
        text = re.sub(run, mark, text)
    return text.split("\n")
