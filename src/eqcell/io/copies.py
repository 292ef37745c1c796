"""Genes that a reference lists more than once: on alternative haplotypes, on patches, and on Y as well as X.

Each copy has its own id, so a read would span several genes and count for none. Copies get the id of their original.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import pandas as pd

# Numbered and lettered chromosomes, and RefSeq's, but not Y: that of people and of mice is also named by accession.
MAIN_CHROMOSOME = r"(?i)(chr)?(\d+[a-z]?|[IVX]+|[WZ]|MT?)|NC_(?!000024|000087)\d+(\.\d+)?"
_KMER = re.compile("(?=(GA[ACGT]{29}))")  # a sixteenth of them, the same ones in every copy
_FEWEST = 10  # of those in common, in an unknown place: small RNAs such as Y_RNA have many like loci of one name


def merge_copies(table: pd.DataFrame, records: Callable[[], Iterable[tuple[str, str]]]) -> pd.DataFrame:
    """Return the table of transcripts with each copy under its original. `records` yields ids and bases.

    A copy lies off the main chromosomes, or in an unknown place, and shares its symbol and some sequence with its
    original, about 160 bases if its place is unknown. Without a symbol, it shares half its sequence with a gene of a
    main chromosome that has none either.
    """
    genes = table.drop_duplicates("gene_id").set_index("gene_id")
    place = genes["chromosome"]
    named = (genes["symbol"] != genes.index) | genes["symbol"].duplicated(keep=False)  # RefSeq's ids are symbols
    off_y = ~place.str.fullmatch("(chr)?Y") & ~genes.index.str.contains("_PAR_Y|^ENSGR")
    genes = genes.assign(main=place.str.fullmatch(MAIN_CHROMOSOME), off_y=off_y, name=genes["symbol"].where(named, ""))
    genes = genes.sort_index().sort_values(["main", "off_y"], ascending=False, kind="stable")
    suspect = ~genes["main"] & genes["name"].duplicated() & ((genes["name"] != "") | (genes["chromosome"] != ""))
    if not suspect.any():
        return table
    related = genes[genes["name"].isin(genes["name"][suspect]) & (suspect | genes["main"] | (genes["name"] != ""))]
    own = table[table["gene_id"].isin(related.index) & ~table["unspliced"]]
    gene_of = dict(zip(own["id"], own["gene_id"], strict=True))
    kmers = _kmers(records(), {name: gene for name, gene in gene_of.items() if suspect[gene]})
    holders = defaultdict(list)
    for gene, found in _kmers(records(), gene_of, set().union(*kmers.values())).items():
        for kmer in found:
            holders[kmer].append(gene)

    rank, name, main = {gene: i for i, gene in enumerate(related.index)}, related["name"].to_dict(), related["main"]
    original: dict[str, str] = {}
    for copy in sorted(kmers, key=rank.__getitem__):
        shared = Counter(gene for kmer in kmers[copy] for gene in holders[kmer])
        fitting = [
            (not main[gene], -count, rank[gene], gene)
            for gene, count in shared.items()
            if rank[gene] < rank[copy]
            and name[gene] == name[copy]
            and (place[copy] or count >= _FEWEST)
            and (name[copy] or (main[gene] and 2 * count >= len(kmers[copy])))
        ]
        if fitting:
            original[copy] = original.get(best := min(fitting)[-1], best)
    gene = table["gene_id"].map(lambda gene: original.get(gene, gene))
    return table.assign(gene_id=gene, symbol=gene.map(genes["symbol"]), chromosome=gene.map(place))


def _kmers(
    records: Iterable[tuple[str, str]], gene_of: dict[str, str], among: set[str] | None = None
) -> dict[str, set[str]]:
    """Return a sample of the k-mers of each gene of these transcripts."""
    kmers: dict[str, set[str]] = defaultdict(set)
    for name, bases in records:
        if name in gene_of:
            found = _KMER.findall(bases)
            kmers[gene_of[name]].update(found if among is None else among.intersection(found))
    return kmers
