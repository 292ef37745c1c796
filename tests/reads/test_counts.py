"""Every protocol counts what plain kallisto and bustools count, however the reads are sharded."""

import gzip
import html

import numpy as np
import pandas as pd
import pytest
from plain import entries, plain_counts

from eqcell import analyze
from eqcell.analysis import count
from eqcell.compute import using_threads
from eqcell.io.counts import read_counts
from eqcell.io.results import Results
from eqcell.io.tcc import gene_counts
from eqcell.reads import fastq, merge

BARCODED = {
    "celseq": ["-x", "CELSEQ", "--fr-stranded"],
    "celseq2": ["-x", "CELSEQ2", "--fr-stranded"],
    "10xv2": ["-x", "10XV2", "--fr-stranded"],
    "10xv3": ["-x", "10XV3", "--fr-stranded"],
    "10xv4": ["-x", "10XV3", "--fr-stranded"],
    "10xmultiome": ["-x", "10XV3", "--fr-stranded"],
    "10x5p": ["-x", "10XV2", "--rf-stranded"],
    "dropseq": ["-x", "DROPSEQ", "--fr-stranded"],
    "0,0,16:0,16,28:1,0,0": ["-x", "10XV3", "--unstranded"],
}


@pytest.mark.parametrize("protocol", BARCODED)
def test_barcoded_protocols_equal_plain_tools(lab, tmp_path, protocol):
    reads = lab.reads(protocol)
    sheet, onlist = lab.sheet(tmp_path, [("s", reads[:700]), ("s", reads[700:])]), tmp_path / "out/raw/s.onlist.txt"
    raw = lab.count(sheet, protocol, shards=2)
    if protocol.startswith("10x"):  # bustools is slow to read the installed lists, so compare on a short one
        assert sorted(raw.obs.nlargest(8, "reads")["barcode"]) == lab.barcodes(protocol)
        assert not onlist.exists()
        onlist = tmp_path / "list.txt"
        onlist.write_text("\n".join(lab.barcodes(protocol)))
        raw = lab.count(sheet, protocol, barcodes=onlist)
    files = sorted(tmp_path.glob("run*"))
    expected = plain_counts(tmp_path / "plain", lab.index, [*BARCODED[protocol], *files], onlist=onlist)
    assert entries(raw, raw.obs["barcode"]) == expected
    assert sum(expected.values()) > 700


@pytest.mark.parametrize(
    ("protocol", "paired", "arguments"),
    [
        ("smartseq2", False, ["-x", "BULK", "--unstranded"]),
        ("smartseq2", True, ["-x", "BULK", "--unstranded"]),
        ("strt", False, ["--batch-barcodes", "-x", "-1,-1,-1:0,0,6:0,9,0", "--fr-stranded"]),
        ("smartseq3", True, ["--batch-barcodes", "-x", "-1,-1,-1:0,11,19:0,22,0,1,0,0", "--paired", "--fr-stranded"]),
    ],
)
def test_plates_equal_plain_tools(lab, tmp_path, protocol, paired, arguments):
    wells = [(f"cell{i}", lab.reads(protocol, 300, paired)) for i in range(3)]
    raw = lab.count(lab.sheet(tmp_path, wells), protocol, shards=2)
    if protocol == "smartseq3":  # only tagged reads have a UMI
        lab.sheet(tmp_path, [(cell, [r for r in reads if r[0].startswith("ATTGCGCAATG")]) for cell, reads in wells])
    runs = {f"cell{i}": sorted(tmp_path.glob(f"run{i}_*")) for i in range(3)}
    assert entries(raw) == plain_counts(
        tmp_path / "plain", lab.index, arguments, runs=runs, umis=protocol != "smartseq2"
    )
    assert raw.uns["library"]["umis"] == (protocol != "smartseq2")


def test_shards_threads_and_blocks_change_nothing(lab, tmp_path, monkeypatch):
    reads = lab.reads("dropseq", 3000)
    sheet = lab.sheet(tmp_path, [(sample, reads[i::4]) for i, sample in enumerate("abab")])
    monkeypatch.setattr(fastq, "BLOCK", 20_000)
    with using_threads(8):  # which read three of the runs at once
        whole = lab.count(sheet, "dropseq")
    monkeypatch.setattr(merge, "BLOCK_RECORDS", 200)
    with using_threads(1):
        split = lab.count(sheet, "dropseq", shards=4)
    assert (whole.X != split.X).nnz == 0
    pd.testing.assert_frame_equal(whole.obs, split.obs)
    pd.testing.assert_frame_equal(whole.var, split.var)
    assert list(whole.obs["sample"].unique()) == ["a", "b"]
    assert (whole.obs_names == whole.obs["sample"].astype(str) + "_" + whole.obs["barcode"].astype(str)).all()

    histogram = whole.obsm["reads_per_umi"]
    assert np.array_equal(histogram.sum(axis=1), whole.X.sum(axis=1))
    assert np.allclose(histogram @ np.arange(1, histogram.shape[1] + 1), whole.obs["reads"] * whole.obs["rate"])


def test_long_pairs_stream_through_both_pipes_and_give_fragment_lengths(lab, tmp_path):
    """Mates of unequal length, many times what a pipe holds."""
    reads = [(first[:40], second + lab.bases(1) * 60) for first, second in lab.reads("smartseq2", 500)] * 80
    sheet = lab.sheet(tmp_path, [("big", reads), ("small", reads[:500])])
    one, two = lab.count(sheet, "smartseq2"), lab.count(sheet, "smartseq2", shards=2)
    assert np.array_equal(one.X[0].toarray(), 80 * one.X[1].toarray())
    lengths = one.uns["fragment_lengths"]
    assert np.array_equal(lengths, two.uns["fragment_lengths"])
    assert 170 < np.average(np.arange(len(lengths)), weights=lengths) < 230


def test_genes_sum_their_own_classes_and_classes_across_genes_are_kept(lab, tmp_path):
    raw = lab.count(lab.sheet(tmp_path, [("cell", lab.reads("smartseq2", paired=False))]), "smartseq2")
    genes, counts = read_counts(tmp_path / "out/raw/genes.h5ad"), raw.to_df().iloc[0]
    assert counts[raw.var["genes"].astype(str).str.contains(",")].sum() > 100
    assert genes.to_df().iloc[0].to_dict() == {g: counts[raw.var["genes"] == g].sum() for g in genes.var_names}
    assert genes.var["symbol"].tolist() == [f"Sym{i}" for i in range(9)]


REAL = {
    "plate_ramda_chr19": ("smartseq2", "mouse_chr19_partial", None),
    "plate_smartseq2_mbp": ("smartseq2", "mouse_mbp", None),
    "plate_smartseq2_mt": ("smartseq2", "human_mt", None),
    "bulk_airway_chr1": ("smartseq2", "human_chr1_10M", None),
    "plate_celseq_mt": ("celseq", "mouse_mt", "onlist.txt"),
    "droplet_10xv3_pbmc_chr21": ("10xv3", "human_chr21", "onlist_subset.txt.gz"),
    "droplet_dropseq_chr21": ("dropseq", "human_chr21", None),
}


@pytest.mark.parametrize("name", REAL)
def test_real_reads_equal_plain_tools_and_reach_a_report(real_data, tmp_path, name):
    (protocol, reference, listed), folder = REAL[name], real_data / "reads" / name
    files = {"transcriptome": f"{reference}.fa.gz", "t2g": f"{reference}.t2g.tsv"}
    given = {flag: real_data / "reads/ref" / file for flag, file in files.items()}
    barcodes = folder / listed if protocol == "celseq" else None
    count.run(folder / "samples.csv", Results(tmp_path), protocol=protocol, barcodes=barcodes, shards=5, **given)
    raw, index = read_counts(tmp_path / "raw/tcc.h5ad"), tmp_path / "index"
    runs = {}
    for _, row in pd.read_csv(folder / "samples.csv").iterrows():
        runs.setdefault(row["sample"], []).extend(folder / file for file in row.filter(like="fastq"))
    if protocol == "smartseq2":
        assert entries(raw) == plain_counts(tmp_path / "plain", index, ["-x", "BULK"], runs=runs, umis=False)
    for sample, files in runs.items() if protocol != "smartseq2" else ():
        onlist, own = tmp_path / f"raw/{sample}.onlist.txt", raw[raw.obs["sample"] == sample]
        if listed:
            text = (folder / listed).read_bytes()
            onlist.write_bytes(gzip.decompress(text) if listed.endswith(".gz") else text)
        expected = plain_counts(tmp_path / sample, index, [*BARCODED[protocol], *files], onlist=onlist)
        assert entries(own, own.obs["barcode"]) == expected
    assert (gene_counts(raw).X != read_counts(tmp_path / "raw/genes.h5ad").X).nnz == 0

    analyze(read_counts(tmp_path / "tcc.h5ad"), tmp_path)
    page = html.unescape((tmp_path / "report.html").read_text())
    assert all(record.skipped in page for record in Results(tmp_path).records().values() if record.skipped)
