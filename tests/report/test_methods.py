"""The methods paragraph says what was done."""

import html
import re
import tarfile
from functools import cache

import numpy as np
import pytest
from runs import ROOT

from eqcell.analysis.options import OPTIONS
from eqcell.analysis.simulated import simulate_experiment, simulate_tcc
from eqcell.analysis.step import run_step
from eqcell.io.results import Results
from eqcell.io.tcc import gene_counts
from eqcell.report import methods
from eqcell.report.folder import Folder
from eqcell.simulate.design import Design
from eqcell.steps import STEPS
from eqcell.study import Study

GENES, CLASSES = "genes", "classes"
SPECTRAL, AFFINITY, COMPARED = (
    {"method": "spectral", "k": 3},
    {"method": "affinity"},
    {"condition": "arm", "control": "a"},
)
# Each step's options that change a method: the matrix, the options before, and the change.
CHANGES = [
    *[("quality", GENES, {}, change) for change in ({"doublets": True}, {"keep_all": True}, {"force_cells": 77})],
    *[("quality", GENES, {}, change) for change in ({"min_counts": 123}, {"cell_list": "cells.txt"})],
    ("compare", GENES, COMPARED | {"ambient": True}, {"ambient": False}),
    ("ambient", GENES, {"ambient": True}, {"ambient": False}),
    *[("cluster", GENES, {}, change) for change in ({"batch": "lane"}, {"integrate": False}, {"k": 4}, AFFINITY)],
    *[("cluster", GENES, {}, change) for change in ({"trajectory": True}, {"within": "1"}, {"doublets": True})],
    ("cluster", GENES, {}, {"sample_column": "lane"}),
    ("cluster", GENES, {"trajectory": True}, {"root": "cell_type=type2"}),
    *[("cluster", GENES, SPECTRAL, change) for change in ({"distance": "l1"}, {"k": 4})],
    *[("cluster", GENES, AFFINITY, change) for change in ({"preference": -7.5}, {"k": 4})],
    *[
        ("annotate", "blood", {}, change)
        for change in ({"species": "mouse"}, {"tissue": "lung"}, {"names": "names.csv"})
    ],
    *[
        ("annotate", "blood", {}, change)
        for change in ({"cell_types": "own.csv"}, {"atlas": "atlas.h5ad", "atlas_labels": "mixed"})
    ],
    *[
        ("markers", GENES, {}, change)
        for change in ({"batch": "lane"}, {"covariates": "lane"}, {"ranking": "published"})
    ],
    ("markers", GENES, {}, {"size_factors": "pooled"}),
    *[("isoforms", CLASSES, {}, change) for change in ({"batch": "lane"}, {"groups": "cell_type"})],
    ("isoforms", CLASSES, {"groups": "cell_type"}, {"replicate": "mouse"}),
    *[
        ("compare", GENES, COMPARED, change)
        for change in ({"control": "b"}, {"condition": "side"}, {"covariates": "pair"})
    ],
    *[
        ("compare", GENES, COMPARED, change)
        for change in ({"pool_by": "cell_type"}, {"replicate": "mouse"}, {"sample_column": "mouse"})
    ],
    *[
        ("quantify", CLASSES, {}, change)
        for change in ({"pool_by": "cell_type"}, {"sample_column": "lane"}, {"fragment_length": 321})
    ],
]
NO_METHOD = {"seed", "device", "metadata", "cells_in"}  # the page lists these among the parameters
WITHIN_SAMPLES = {
    (step, "sample_column") for step in ("quality", "ambient", "markers")
}  # they only say what "each sample" is


@pytest.fixture(scope="module")
def said(blood, tmp_path_factory):
    """Return the sentences of a step with some options."""
    design = Design(cells=192, genes=80, shares=(0.4, 0.3, 0.3), markers=12, type_switches=3)
    tcc, sample = simulate_tcc(simulate_experiment(design)), np.arange(192) % 8
    columns = {"sample": sample, "mouse": sample, "lane": np.arange(192) // 96, "pair": sample // 2}
    tcc.obs = tcc.obs[["cell_type"]].assign(**{name: [f"n{code}" for code in codes] for name, codes in columns.items()})
    tcc.obs["arm"] = tcc.obs["side"] = np.array(["a", "b"])[sample % 2]
    matrices = {CLASSES: tcc, GENES: gene_counts(tcc), "blood": blood.counts[:120].copy()}
    files = tmp_path_factory.mktemp("options")
    (files / "cells.txt").write_text("\n".join(tcc.obs_names[:50]))
    (files / "names.csv").write_text("cluster,name\n1,mine\n")
    (files / "own.csv").write_text("name,markers\nmine,G1 G2 G3\n")
    blood.counts.write_h5ad(files / "atlas.h5ad")

    @cache
    def clusters(matrix):
        return run_step(Study.of(matrices[matrix]), "cluster", OPTIONS["cluster"]())

    @cache
    def sentences(step, matrix, **options):
        study = Study.of(matrices[matrix])
        if step in ("annotate", "compare", "quantify"):
            study.add("cluster", clusters(matrix))
        options = {name: files / value if (files / str(value)).exists() else value for name, value in options.items()}
        return " ".join(run_step(study, step, OPTIONS[step](**options), may_skip=True).methods)

    return sentences


@pytest.mark.parametrize(("step", "matrix", "before", "change"), CHANGES, ids=str)
def test_an_option_that_changes_a_method_changes_its_sentences(said, step, matrix, before, change):
    plain, changed = said(step, matrix, **before), said(step, matrix, **before | change)
    assert plain
    numbers = [str(value) for value in change.values() if type(value) in (int, float)]
    if numbers:
        assert numbers[0] in set(re.findall(r"-?\d+(?:\.\d+)?", changed)) - set(
            re.findall(r"-?\d+(?:\.\d+)?", plain)
        ), changed
    else:  # other results alone are no other method
        assert re.sub(r"[\d.,]+", "", changed) != re.sub(r"[\d.,]+", "", plain), changed


def test_every_option_is_tried():
    """But for those of `evaluate`, which judges the results and changes none."""
    tried = {(step, name) for step, _, _, change in CHANGES for name in change}
    declared = {(step, own.name) for step in STEPS if step != "evaluate" for own in OPTIONS[step].declared()}
    assert {(step, name) for step, name in declared - tried - WITHIN_SAMPLES if name not in NO_METHOD} == set()


def test_the_page_has_every_steps_sentences_in_order_and_the_works_that_they_cite(blood):
    page, records = (blood.folder / "report.html").read_text(encoding="utf-8"), blood.results.records()
    paragraph = html.unescape(
        " ".join(re.findall("<p>(.*?)</p>", page.partition('id="methods"')[2].partition("<h3>")[0]))
    )
    assert paragraph.endswith(" ".join(said for step in STEPS for said in records[step].methods))
    references = methods.written(Folder(blood.results))[1]
    cited = set(re.findall(r"([A-Z][\w-]+)(?: et al\.| and [\w -]+?)?,? \(?((?:19|20)\d\d)\b", paragraph))
    assert len(cited) > 4
    for author, year in cited:
        assert len([work for work in references if work.startswith(author) and year in work]) == 1, (author, year)
    assert all(work.split()[0].rstrip(",") in paragraph for work in references)


def test_a_folder_of_the_first_release_gets_a_whole_page(tmp_path, written, opened):
    with tarfile.open(ROOT / "tests/format1/results.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    written(folder := tmp_path / "results")
    page = opened(folder)
    shown = [section.get_attribute("id") for section in page.locator("section").all()]
    assert shown[1:-1] == ["quality", "cells", "clusters", "markers", "isoforms", "abundances", "evaluation"]
    page.get_by_label("Trajectory").check()
    assert page.locator(".trajectory polyline").count() == 4
    said = " ".join(page.locator(".prose p").all_text_contents())
    assert all(words in said for words in ("kallisto 0.52", "class counts", "were joined", "31 of 200 genes"))

    old = Folder(Results(folder))
    old.records["cluster"].figures["method"] = "spectral"
    old.records["markers"].parameters["ranking"] = "published"
    old.records["isoforms"].parameters["batch"] = "lane"
    old.records["quantify"].parameters["pool_by"] = "kind"
    said = " ".join(methods.written(old)[0])
    assert "subcluster" not in said
    assert all(words in said for words in ("spectral", "30% of genes", "each lane", "each kind"))
