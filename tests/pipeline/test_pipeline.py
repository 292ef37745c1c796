"""The real pipeline, under the real Nextflow."""

import json
import os
import re
import shlex
import shutil
import subprocess

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from runs import EQCELL, ROOT, assert_same_study, assert_same_tables, pipeline, trace
from sklearn.metrics import adjusted_rand_score

from eqcell import analyze
from eqcell.io.results import Results

STRICT = {"NXF_SYNTAX_PARSER": "v2", "NXF_DISABLE_PARAMS_TYPE_DETECTION": "true"}


def test_the_demo_recovers_its_types_markers_and_switches(demo_run, demo_data):
    results = demo_run / "results"
    sheet, cells = pd.read_csv(demo_data / "samples.csv"), pd.read_csv(results / "cells.csv")
    assert cells["cell"].tolist() == sheet["sample"].tolist()
    assert adjusted_rand_score(sheet["cell_type"], cells["cluster"]) >= 0.9
    for found, truth in (("markers.csv", "markers.csv"), ("isoforms.csv", "switches.csv")):
        true = pd.read_csv(demo_data / "truth" / truth)["gene"].unique()
        assert pd.read_csv(results / found)["gene"][: len(true)].isin(true).mean() >= 0.85
    assert ad.read_h5ad(results / "genes.h5ad").layers["on"].dtype == bool


def test_the_demo_publishes_what_its_records_list_and_how_it_ran(demo_run):
    results = demo_run / "results"
    records = Results(results).records()
    listed = {name for record in records.values() for name in record.files} | {f"info/{name}.json" for name in records}
    about_the_run = {"pipeline/run.json", "pipeline/trace.tsv", "pipeline/timeline.html"}
    assert {str(path.relative_to(results)) for path in results.rglob("*") if path.is_file()} == listed | about_the_run
    assert {"tcc.h5ad", "raw/tcc.h5ad", "index/kallisto.idx", "report.html"} <= listed
    assert {name for name, record in records.items() if record.skipped} == {"ambient", "compare"}
    assert json.loads((results / "pipeline/run.json").read_text())["parameters"]["protocol"] == "smartseq2"
    assert trace(results)["process"].value_counts()[["PSEUDOALIGN", "FIT_GENES", "SCORE_ISOFORMS"]].tolist() == [
        2,
        2,
        2,
    ]


def test_analyze_gives_the_pipelines_tables(demo_run, command, tmp_path):
    said = command("analyze", demo_run / "results/raw/tcc.h5ad", "--labels", "cell_type", "-o", tmp_path)
    assert_same_tables(tmp_path, demo_run / "results")
    assert said.rstrip().endswith(f"See {tmp_path}/report.html")
    assert ".partial" not in said


def test_resume_repeats_nothing_and_a_new_setting_only_what_takes_it(demo_run):
    pipeline(demo_run, "-profile", "test", "-resume", "--outdir", "again")
    assert set(trace(demo_run / "again")["status"]) == {"CACHED"}
    assert_same_tables(demo_run / "again", demo_run / "results")
    pipeline(demo_run, "-profile", "test", "-resume", "--outdir", "again", "--title", "it's $(new) `x`")
    assert trace(demo_run / "again").query("status != 'CACHED'")["process"].tolist() == [
        "CHECK_SHEET",
        "CHECK_DESIGN",
        "ASSEMBLE",
    ]
    assert Results(demo_run / "again").records()["report"].parameters["title"] == "it's $(new) `x`"


def test_a_gene_matrix_under_the_strict_parser_with_parameters_as_text(demo_run, command, tmp_path):
    genes = ad.read_h5ad(demo_run / "results/genes.h5ad")
    counts, metadata = tmp_path / "my cells' counts #1.h5ad", tmp_path / 'the "types".csv'
    ad.AnnData(genes.X, genes.obs[[]], genes.var[["symbol"]]).write_h5ad(counts)
    genes.obs[["cell_type"]].rename(columns={"cell_type": "cell's type"}).to_csv(metadata)
    flags = ("--metadata", metadata, "--labels", "cell's type", "--seed", 3)
    pipeline(tmp_path, "--counts", counts, *flags, "--doublets", "false", "--keep-all", "false", "--k", 3, env=STRICT)
    command("analyze", counts, *flags, "--no-doublets", "-k", 3, "-o", tmp_path / "alone")
    assert_same_tables(tmp_path / "results", tmp_path / "alone", ("markers.csv", "cells.csv", "agreement.csv"))
    assert pd.read_csv(tmp_path / "results/cells.csv")["cluster"].nunique() == 3
    assert Results(tmp_path / "results").records()["isoforms"].skipped
    assert not trace(tmp_path / "results")["name"].str.contains("ISOFORMS|COMPARE").any()


@pytest.mark.parametrize(
    ("flags", "messages"),
    [
        (
            "--inptu x --counts absent.h5ad --seed x --strand up --t2g $x",
            ["Did you mean --input?", "absent.h5ad does not exist", "whole number", "one of forward", "has a $ in"],
        ),
        ("-profile test --method spectral --keep-all --min-counts 3", ["Give --k", "each choose the cells"]),
        ("-profile test --condition cell_type --control none", ["--control", "'none'"]),
        ("--counts logged.h5ad", ["logged.h5ad does not hold counts"]),
        ("-profile test --input lost.csv", ["lost.csv names", "lost.fq.gz, which does not exist"]),
        ("-profile test --input wrong.csv", ["wrong.csv needs a header with the columns sample and fastq_1"]),
        ("-profile test --outdir mine", ["markers.csv is not a file as eqcell wrote it"]),
        ("-profile test --labels kind", ["--labels names the column 'kind', but samples.csv has"]),
    ],
)
def test_bad_input_ends_with_its_message(tmp_path, flags, messages):
    ad.AnnData(np.log1p(np.arange(12.0).reshape(3, 4))).write_h5ad(tmp_path / "logged.h5ad")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/markers.csv").write_text("mine")
    (tmp_path / "lost.csv").write_text("sample,fastq_1\na,lost.fq.gz\n")
    (tmp_path / "wrong.csv").write_text("sample,reads\na,a.fq.gz\n")
    said = pipeline(tmp_path, *flags.split(), fails=True)
    assert all(message in said.rpartition("ERROR")[2] for message in messages), said
    assert not re.search(r"Traceback|\tat |process > \S*(INDEX|CLUSTER)", said), said


def test_a_sheet_of_matrices_gives_the_commands_study(sheet_of_matrices, tmp_path):
    said = pipeline(tmp_path, "--counts", sheet_of_matrices, "--no-doublets")
    assert said.count("JUDGE_SAMPLE") == 4
    assert_same_study(ad.read_h5ad(tmp_path / "results/study.h5ad"), analyze(sheet_of_matrices, None, doublets=False))


def test_real_reads_in_five_shards_separate_their_labels(real_data, tmp_path):
    reads = real_data / "reads"
    flags = ["--input", reads / "plate_ramda_chr19/samples.csv", "--protocol", "auto", "--shards", 5]
    flags += [
        "--transcriptome",
        reads / "ref/mouse_chr19_partial.fa.gz",
        "--t2g",
        reads / "ref/mouse_chr19_partial.t2g.tsv",
    ]
    pipeline(tmp_path, *flags)
    tcc, cells = ad.read_h5ad(tmp_path / "results/tcc.h5ad"), pd.read_csv(tmp_path / "results/cells.csv")
    assert (tcc.shape, tcc.X.sum()) == ((10, 1813), 159_259)
    assert adjusted_rand_score(tcc.obs["label"], cells["cluster"]) == 1


def test_the_nf_test_suite(tmp_path):
    if not shutil.which("nf-test") and not os.environ.get("EQCELL_REQUIRE_NF_TEST"):
        pytest.skip("nf-test is not on PATH, so its suite in tests/nf was not run")
    if not shutil.which("nextflow"):  # nf-test needs the command
        from eqcell.launch.engine import pinned_command

        (tmp_path / "nextflow").write_text(f'#!/bin/sh\nNXF_CLI=nextflow exec {shlex.join(pinned_command())} "$@"\n')
        (tmp_path / "nextflow").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{EQCELL.parent}:{os.environ['PATH']}", "NFT_WORKDIR": str(tmp_path / "work")}
    env = {**os.environ, **env, "NXF_DISABLE_CHECK_LATEST": "true"}
    done = subprocess.run(["nf-test", "test"], cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"Executed [1-9]", done.stdout)


def test_the_commands_give_what_the_pipeline_does(demo_run, demo_data, command, tmp_path):
    reference = "--transcriptome", demo_data / "cdna.fa.gz", "--t2g", demo_data / "t2g.tsv"
    command("count", demo_data / "samples.csv", "--protocol", "smartseq2", *reference, cwd=tmp_path)
    command("analyze", "results/tcc.h5ad", "--labels", "cell_type", cwd=tmp_path)
    command("report", "results", cwd=tmp_path)
    ours, expected = tmp_path / "results", demo_run / "results"
    assert_same_tables(ours, expected)
    assert {path.name for path in ours.iterdir()} == {path.name for path in expected.iterdir()} - {"pipeline"}
    assert "Where the reads went" in (ours / "report.html").read_text()
