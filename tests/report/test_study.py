"""The page tells a whole study: its samples, its named types in their tree, and the comparison."""

import re
import shutil

import anndata as ad
import numpy as np
import pytest
from browsing import ask, card, downloaded, expect, node, painted, saved

from eqcell import analyze, rename
from eqcell.report import colours


def test_the_first_screen_has_the_verdicts_the_types_and_the_differences(blood, opened):
    page = opened(blood.folder)
    for title, said in {"Samples": "8 good", "Cell types": "B cell", "Main differences": "ISG15"}.items():
        panel = card(page.locator("#summary"), title)
        expect(panel).to_contain_text(said)
        expect(panel).to_be_in_viewport()
    rows = downloaded(page, card(page.locator("#quality"), "Samples"))
    assert [row["Sample"] for row in rows] == blood.results.table("sample_quality.csv")["sample"].tolist()
    assert all(all(row.values()) for row in rows)


def test_the_map_follows_the_tree(blood, opened):
    page, cells = opened(blood.folder), blood.results.table("cells.csv")
    labels, fold = page.locator("#cells .map text"), page.locator(".legend .fold:enabled").first
    lineage = fold.locator("..").get_attribute("data-node")
    leaves = blood.results.table("tree.csv").set_index("node").loc[lineage, "subclusters"].split()
    expect(labels).to_have_count(3)
    fold.click()
    expect(labels).to_have_count(2)
    expect(labels.first).to_contain_text(lineage)
    node(page, lineage).locator(".pick").click()
    expect(page.locator("#selection h3")).to_have_text(f"{cells['subcluster'].isin(leaves).sum()} cells selected")
    fold.click()
    expect(labels).to_have_count(3)


def test_cells_outside_the_node_that_was_clustered_again_are_listed_but_not_drawn(blood, opened, tmp_path):
    analyze(blood.counts, tmp_path, within="1", doublets=False)
    page = opened(tmp_path)
    expect(node(page, "0").locator(".number")).to_have_text("320")
    assert saved(page, page.locator("#cells"), "Save as SVG").read_text().count("<circle") == 160


def test_the_map_splits_by_condition(blood, opened):
    page, cells = opened(blood.folder), blood.results.table("cells.csv")
    labels = page.locator("#cells .map text")
    page.get_by_label("Split the map").select_option("Split by condition")
    expect(labels).to_have_text(["none", "treated"])
    canvas = page.locator("#cells canvas")
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + box["height"] - 1)
    page.mouse.down()
    for x, y in (0.5, 1), (0.5, 0), (0, 0):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
    page.mouse.up()
    untreated = (blood.counts.obs["condition"][cells["cell"]] == "none").sum()
    expect(page.locator("#selection h3")).to_have_text(f"{untreated} cells selected")


def test_a_type_shows_its_evidence_and_can_be_renamed(blood, opened, tmp_path):
    page, types = opened(blood.folder), blood.results.table("cell_types.csv", ("node",))
    b_cells = types[types["predicted_type"].str.contains("B cell", na=False) & types["node"].str.isdigit()].iloc[0]
    node(page, b_cells["node"]).locator(".pick").click()
    evidence = page.locator(".evidence")
    expect(evidence).to_contain_text(b_cells["ontology_id"])
    expect(evidence).to_contain_text(", ".join(b_cells["markers_for"].split()))
    evidence.get_by_role("button", name="MS4A1").first.click()
    expect(page.locator("#map-key h3")).to_contain_text("MS4A1")
    ask(page, "Colour by gene", "CD3E")  # though the B cells are selected
    assert len(painted(page, "cells", colours.RAMP[-1]))

    page.get_by_role("combobox", name="Colour by", exact=True).select_option("Cluster")
    page.get_by_label(f"Name of {b_cells['node']}").fill('=My, "own"')
    expect(page.locator("#cells .map")).to_contain_text('=My, "own"')
    names = saved(page, page.locator("#cells"), "Save names")
    assert names.read_text(encoding="utf-8-sig") == f'cluster,name\n{b_cells["node"]},"\'=My, ""own"""\n'
    rename(folder := shutil.copytree(blood.folder, tmp_path / "renamed"), names)
    page = opened(folder)
    for place in "#summary", ".legend", "#clusters .dots", "#comparison select":
        expect(page.locator(place).first).to_contain_text('=My, "own"')
    expect(page.locator("main")).not_to_contain_text("'=My")


def test_the_comparison_shows_what_its_files_hold(blood, opened):
    page, table = opened(blood.folder), blood.results.table("differential_expression.csv", ("group",))
    section, genes = page.locator("#comparison"), table[table["group"] == "2"]
    page.get_by_label("Group and condition").select_option(index=1)
    rows = downloaded(page, section.locator(".explorer"))
    assert [row["Gene"] for row in rows] == genes["symbol"].tolist()
    assert [float(row["log₂ fold change"]) for row in rows] == pytest.approx(
        genes["log2_fold_change"].tolist(), abs=1e-3
    )
    assert [float(row["FDR"]) for row in rows] == pytest.approx(genes["fdr"].tolist(), rel=0.01, abs=1e-299)
    ups = ((genes["fdr"] <= 0.05) & (genes["log2_fold_change"] > 0)).sum()
    expect(section.locator(f"#difference circle[data-row][fill='{colours.UP}']")).to_have_count(int(ups))

    ask(page, "Search tested genes", "IP-10")
    expect(page.locator("#difference h3")).to_have_text("CXCL10")
    samples = section.locator(".figure").last
    expect(samples.locator("polyline")).to_have_count(4)  # the donors
    titles = samples.locator("circle title").all_text_contents()
    said = dict(title.partition(", in")[0].replace(",", "").split(": ") for title in titles)
    sums = ad.read_h5ad(blood.folder / "compared_counts.h5ad")
    sums = sums[sums.obs["group"] == "2", sums.var["symbol"] == "CXCL10"]
    wanted = 1e6 * sums.X.toarray().ravel() / sums.obs["size"]
    assert [float(said[sample]) for sample in sums.obs["sample"]] == pytest.approx(wanted.tolist(), rel=1e-3)
    ask(page, "Search tested genes", "FOXP3")
    expect(page.locator("#difference")).to_contain_text("FOXP3 was too rarely detected to be tested")
    expect(card(section, "Cell proportions").locator("circle")).to_have_count(
        8 * len(blood.results.table("comparisons.csv"))
    )


@pytest.mark.parametrize(
    ("cells", "said"), [(slice(0, 120), "only fold changes are given"), (np.arange(480) % 60 < 6, "Not tested")]
)
def test_a_comparison_that_cannot_test_says_so(blood, opened, tmp_path, cells, said):
    analyze(blood.counts[cells].copy(), tmp_path, condition="condition", control="none", doublets=False)
    page = opened(tmp_path)
    expect(card(page, "Main differences")).to_contain_text(said)
    assert not re.search(r"\b(nan|NaN|undefined|Infinity|null)\b", page.locator("main").inner_html())
