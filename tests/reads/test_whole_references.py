"""References as the databases give them count each gene in full, and keep its symbol and chromosome."""

import pandas as pd
import pytest

from eqcell.errors import InputError
from eqcell.io.features import mitochondrial
from eqcell.io.gtf import read_gtf
from eqcell.io.reference import read_transcripts, transcript_table
from eqcell.io.results import Results
from eqcell.io.tcc import gene_counts
from eqcell.reads.stages import index


def ensembl(number, place, symbol, kind="cdna"):
    named = f" gene_symbol:{symbol}" if symbol else ""
    return f"T{number}.1 {kind} chromosome:GRCh38:{place}:1:400:1 gene:G{number} gene_biotype:x{named}"


def gencode(number, place, symbol):
    return f"T{number}.1|G{number}|-|-|{symbol}-201|{symbol}|400|protein_coding|"


def write_fasta(path, records):
    path.write_text("".join(f">{header}\n{bases}\n" for header, bases in records))
    return path


def gtf_line(place, feature, start, stop, attributes):
    return f"{place}\tx\t{feature}\t{start}\t{stop}\t.\t+\t.\t{attributes}\n"


def counts(lab, folder, genes, **reference):
    """Count 20 reads of each of these sequences."""
    reads = [(bases[start : start + 60],) for bases in genes for start in range(0, 340, 17)]
    return gene_counts(lab.count(lab.sheet(folder, [("c", reads)]), "smartseq2", index=None, **reference))


def allele(bases):
    return bases[:200] + ("A" if bases[200] != "A" else "C") + bases[201:]


@pytest.mark.parametrize("header", [ensembl, gencode])
def test_copies_on_haplotypes_and_on_y_count_for_their_gene(lab, tmp_path, header):
    hla, cd99, first, second = (lab.bases(400) for _ in range(4))
    records = [
        (header(2, "CHR_HSCHR6_MHC_COX_CTG1", "HLA-DRA"), allele(hla)),
        (header(1, "6", "HLA-DRA"), hla),
        (header(4, "Y", "CD99"), cd99),
        (header(3, "X", "CD99"), cd99),
        (header(5, "1", "Y_RNA"), first),
        (header(6, "Y", "Y_RNA"), second),
    ]
    fasta = write_fasta(tmp_path / "cdna.fa", records)
    genes = counts(lab, tmp_path, [hla, allele(hla), cd99, first, second], transcriptome=fasta)
    assert genes.to_df().iloc[0].to_dict() == {"G1": 40, "G3": 20, "G5": 20, "G6": 20}


def test_only_copies_are_merged(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_build", lambda work, path, *_: path.touch())
    novel, paralog, twin = (lab.bases(400) for _ in range(3))
    records = [
        (ensembl(1, "HG1_PATCH", ""), novel),
        (ensembl(2, "1", ""), novel),
        (ensembl(3, "HG1_PATCH", ""), lab.bases(400)),
        (ensembl(4, "6", "HLA-DRB1"), paralog),
        (ensembl(5, "HSCHR6_MHC_COX_CTG1", "HLA-DRB3"), paralog),
        (ensembl(6, "HSCHR6_MHC_QBL_CTG1", "HLA-DRB3"), paralog),
        (ensembl(7, "1", "U6"), twin),
        (ensembl(8, "2", "U6"), twin),
    ]
    index.run(Results(tmp_path), transcriptome=write_fasta(tmp_path / "cdna.fa", records))
    table = read_transcripts(tmp_path / "index/transcripts.tsv")
    assert table["gene_id"].tolist() == ["G2", "G2", "G3", "G4", "G5", "G5", "G7", "G8"]


def test_small_rnas_of_one_name_are_no_copies_in_an_unknown_place(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_build", lambda work, path, *_: path.touch())
    common = "GA" + lab.bases(60)
    records = [(gencode(number, "", "Y_RNA"), lab.bases(20) + common + lab.bases(20)) for number in (1, 2)]
    index.run(Results(tmp_path), transcriptome=write_fasta(tmp_path / "cdna.fa", records))
    assert read_transcripts(tmp_path / "index/transcripts.tsv")["gene_id"].tolist() == ["G1", "G2"]


def test_refseq_genomes_count_copies_and_mitochondrial_proteins(lab, tmp_path):
    hla, cd99, cox1, nd1, rna = (lab.bases(400) for _ in range(5))
    places = {"NC_000006.12": hla, "NT_113891.3": allele(hla), "NC_000023.11": cd99, "NC_000024.10": cd99}
    lines = [
        gtf_line(place, "exon", 1, 400, f'gene_id "{gene}"; transcript_id "NM_{gene}"; gene "{gene.split("_")[0]}";')
        for place, gene in zip(places, ["HLA-DRA", "HLA-DRA_1", "CD99", "CD99_1"], strict=True)
    ]
    for feature, start, stop, gene in [
        ("CDS", 1, 397, "COX1"),
        ("stop_codon", 398, 400, "COX1"),
        ("CDS", 401, 800, "ND1"),
        ("exon", 801, 1200, "rrn16"),
    ]:
        attributes = f'gene_id "{gene}"; transcript_id "unknown_transcript_1"; gene "{gene}";'
        lines.append(gtf_line("NC_012920.1", feature, start, stop, attributes))
    (tmp_path / "genes.gtf").write_text("".join(lines))
    genome = write_fasta(tmp_path / "genome.fa", [*places.items(), ("NC_012920.1", cox1 + nd1 + rna)])
    genes = counts(lab, tmp_path, [hla, cd99, cox1, nd1, rna], genome=genome, gtf=tmp_path / "genes.gtf")
    assert genes.to_df().iloc[0].to_dict() == dict.fromkeys(["HLA-DRA", "CD99", "COX1", "ND1", "rrn16"], 20)
    assert set(genes.var_names[mitochondrial(genes.var)]) == {"COX1", "ND1", "rrn16"}


def test_a_haplotype_that_the_annotation_leaves_out_rejects_no_reads(lab, tmp_path):
    hla = lab.bases(400)
    genome = write_fasta(tmp_path / "genome.fa", [("chr6", hla), ("chr6_GL000250v2_alt", allele(hla))])
    (tmp_path / "genes.gtf").write_text(gtf_line("chr6", "exon", 1, 400, 'gene_id "G"; transcript_id "T";'))
    reads = [(allele(hla)[start : start + 90],) for start in range(150, 160)]
    sheet = lab.sheet(tmp_path, [("c", reads)])
    assert lab.count(sheet, "smartseq2", index=None, genome=genome, gtf=tmp_path / "genes.gtf").X.sum() == 10


def test_missing_noncoding_genes_are_named_and_a_second_file_brings_them(lab, tmp_path):
    actb, malat1 = lab.bases(400), lab.bases(400)
    cdna = write_fasta(tmp_path / "cdna.fa", [(ensembl(1, "7", "ACTB"), actb)])
    ncrna = write_fasta(tmp_path / "ncrna.fa", [(ensembl(2, "11", "MALAT1", "ncrna"), malat1)])
    for files, total in (([cdna], 20), ([cdna, ncrna], 40)):
        assert counts(lab, tmp_path, [actb, malat1], transcriptome=files).X.sum() == total
        alerts = " ".join(Results(tmp_path / "out").records()["index"].alerts)
        assert ("cdna.fa lacks the non-coding genes" in alerts) == (total == 20)


@pytest.mark.parametrize(
    ("of_gene", "of_transcript", "of_exon"),
    [
        ("", "", 'gene_symbol "Abc"; transcript_symbol "Abc-RA";'),
        ("", "", 'db_xref "GeneID:1"; gene_synonym "Old"; gene "Abc";'),
        ("", "", 'gene "G1"; gene_name "Abc";'),
        ("", "", "gene_name Abc;"),
        ("", "", 'ref_gene_name "Abc"'),
        ('gene_name "Abc";', "", ""),
        ('Name "Abc";', 'Name "Abc-201";', 'Name "exon1";'),
        ("", 'gene_name "Abc";', 'gene_name "";'),
    ],
)
def test_symbols_are_found_wherever_a_database_puts_them(tmp_path, of_gene, of_transcript, of_exon):
    lines = [
        gtf_line("2L", "gene", 1, 90, f'gene_id "G1"; {of_gene}'),
        gtf_line("2L", "mRNA", 1, 90, f'transcript_id "T1"; gene_id "G1"; {of_transcript}'),
        gtf_line("2L", "exon", 1, 90, f'transcript_id "T1"; {"" if of_transcript else "gene_id G1;"} {of_exon}'),
    ]
    (tmp_path / "genes.gtf").write_text("\ufeff#!genome-build x\n" + "".join(lines), "utf-8", newline="\r\n")
    exons = read_gtf(tmp_path / "genes.gtf").exons
    assert exons[["id", "gene_id", "symbol"]].to_numpy().tolist() == [["T1", "G1", "Abc"]]


def test_a_name_given_to_genes_far_apart_does_not_claim_all_between(tmp_path):
    spans = [(1, 100, "a"), (51, 200, "b"), (9001, 9100, "c")]
    lines = [gtf_line("1", "exon", start, stop, f'gene_id "G"; transcript_id "{name}";') for start, stop, name in spans]
    (tmp_path / "genes.gtf").write_text("".join(lines))
    assert read_gtf(tmp_path / "genes.gtf").loci[["start", "stop"]].to_numpy().tolist() == [[0, 200], [9000, 9100]]


def test_the_nascent_transcripts_of_kb_are_unspliced():
    mapped = pd.DataFrame({"id": ["T1", "T2", "G1", "G2"], "gene_id": ["G1", "G2"] * 2})
    table = transcript_table(mapped[["id"]].assign(length=1, spike_in=False), "index", mapped[:0], mapped, "t2g")
    assert table["unspliced"].tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("found", "others"),
    [
        (["MT-CO1", "GRCh38_MT-ND1", "mt:CoI"], ["MT1A", "MTOR", "COX1", "COX2"]),
        (["ENSG00000198804.2", "ENSG00000210082", "ENSMUSG00000064351"], ["ENSG00000198805", "ENSMUSG00000064373"]),
        (["ENSDARG00000063905", "ENSRNOG00000034234", "FBgn0013674", "WBGene00010964"], ["FBgn0013718"]),
        (["nduo-1", "ctc-3", "atp-6", "MTCE.7"], ["atp-2", "nuo-1", "mtl-1"]),
        (["COX1", "ND4L", "CYTB", "TRNF", "RNR2"], ["COX4I1", "ATP6V1A", "TRNT1", "TRNP1"]),
        ([], ["COX2", "ACTB"]),
    ],
)
def test_mitochondrial_genes_are_known_by_name(found, others):
    var = pd.DataFrame(index=found + others)
    assert var.index[mitochondrial(var)].tolist() == found


@pytest.mark.parametrize("name", ["MT", "chrM", "MtDNA", "mitochondrion_genome", "GRCh38_chrM", "Mito"])
def test_the_chromosome_decides_where_it_is_known(name):
    var = pd.DataFrame({"chromosome": pd.Categorical([name, "1", None])}, ["unnamed", "mt-like", "MT-CO1"])
    assert mitochondrial(var).tolist() == [True, False, True]


def test_the_ids_of_real_mitochondrial_genes_are_all_known(real_data):
    for name, expected in (("human_mt", True), ("mouse_mt", True), ("human_chr21", False)):
        var = pd.read_csv(real_data / f"reads/ref/{name}.t2g.tsv", sep="\t", header=None, index_col=1)
        assert set(mitochondrial(var)) == {expected}


EXON = '1\tx\texon\t100000\t100090\t.\t+\t.\tgene_id "G"; transcript_id "T";'
AS_SAVED = {
    "by a spreadsheet": '1\tx\texon\t100000\t100090\t.\t+\t.\t"gene_id ""G""; transcript_id ""T"";"',
    "by R": EXON.replace("100000", "1e+05"),
    "with a last tab": f"{EXON}\t",
}


@pytest.mark.parametrize("saved", AS_SAVED)
def test_an_annotation_that_was_saved_again_keeps_its_exons(tmp_path, saved):
    (tmp_path / "genes.gtf").write_text(f"#!build x\n{AS_SAVED[saved]}\n")
    exons = read_gtf(tmp_path / "genes.gtf").exons
    assert exons[["start", "stop", "id", "gene_id"]].to_numpy().tolist() == [[99_999, 100_090, "T", "G"]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (f"#!build x\n{EXON}\n".encode("utf-16"), "UTF-8"),
        (EXON.replace("\t", ",").encode(), "between tabs"),
        (EXON.replace("100090", "100.090").encode(), "whole numbers"),
        (b"1\tx\texon\t1\t90\t.\t+\t.\tParent=T;gene_id=G", "GFF3"),
    ],
)
def test_what_is_no_gtf_file_is_refused_with_its_cause(tmp_path, data, cause):
    (tmp_path / "genes.gtf").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_gtf(tmp_path / "genes.gtf")
