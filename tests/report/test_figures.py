"""Figures and tables mean what they show: on the screen, saved, on a phone and on paper."""

from xml.etree import ElementTree

import numpy as np
import pytest
from browsing import ask, card, colour_by, downloaded, expect, painted, saved
from PIL import Image

from eqcell.report import colours


def shapes(path, tag):
    return list(ElementTree.parse(path).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def test_every_figure_is_saved_with_all_that_it_says(run, opened):
    page = opened(run.folder)
    figures = page.locator("figure:not(.of-table, .of-findings), .figure").all()
    assert page.locator(".chart, .plate, .map, .grid, .bars, .stacks").evaluate_all(
        "all => all.every((one) => one.closest('figure, .figure').querySelector('.save'))"
    )
    kinds = {(figure.get_attribute("class"), figure.locator("canvas").count()): figure for figure in figures}
    assert len(kinds) >= 9
    for figure in kinds.values():
        said = "".join(text.text or "" for text in shapes(saved(page, figure, "Save as SVG"), "text")).replace(" ", "")
        for words in figure.locator("h3, h4, .key > span, svg text, th").all_text_contents():
            assert words.replace(" ", "").replace("·", "") in said.replace("·", "")
        assert "SVG" not in said
        assert "Lasso" not in said


def test_the_map_is_saved_with_every_cell_and_its_legend_and_fit_for_print(blood, opened):
    page, sizes = opened(blood.folder), blood.results.table("cells.csv")["cluster"].value_counts()
    path = saved(page, page.locator("#cells"), "Save as SVG")
    fills = [circle.get("fill") for circle in shapes(path, "circle")]
    assert (len(fills), fills.count("rgb(0,114,178)")) == (sizes.sum(), sizes[1])
    swatches = [rect.get("fill") for rect in shapes(path, "rect") if rect.get("rx")]
    assert (len(swatches), swatches[0]) == (len(sizes), "rgb(0, 114, 178)")
    with Image.open(saved(page, page.locator("#cells"), "Save as PNG")) as image:
        assert (image.width >= 2100, image.info["dpi"]) == (True, pytest.approx((300, 300), abs=0.01))
        assert (np.abs(np.asarray(image.convert("RGB"), int) - [0, 114, 178]).max(axis=2) < 30).sum() > 20 * sizes[1]


def test_colours_and_labels_say_no_more_than_is_true(blood, opened):
    page = opened(blood.folder)
    for place in "#selection", "#markers .intro":
        expect(page.locator(place)).to_contain_text("has the higher of its two levels")
    ask(page, "Colour by gene", "G1")
    expect(page.locator("#map-key .key")).to_contain_text("≥")
    scales = "[range(1000), [1, 1, 2, 2]].map((values) => shaded(Float32Array.from(values), number, {}).ends)"
    assert page.evaluate(scales) == [["≤ 10", "≥ 989"], ["1", "2"]]
    assert page.evaluate("new Set(range(500).map(groupColour)).size") == 500

    labels = page.locator("#cells .map text")
    colour_by(page, "Cluster")
    expect(labels).to_have_count(len(blood.results.table("clusters.csv")))
    for mixed in "Sample", "Label (mixed)":
        colour_by(page, mixed)
        expect(labels).to_have_count(0)


def test_a_download_has_the_rows_and_columns_shown_and_no_formula(run, opened):
    page, table = opened(run.folder), run.results.table("markers.csv").query("tested")
    markers = page.locator("#markers")
    rows, shown = downloaded(page, markers), markers.locator("tr.pickable button").all_text_contents()
    assert list(rows[0]) == markers.locator(".rows thead th").all_text_contents()
    assert [row["Gene"].removeprefix("'") for row in rows][: len(shown)] == shown
    expect(markers.locator(".pager")).to_contain_text(f"of {len(rows)} leading genes")
    page.get_by_label("Rows to show").first.select_option("All genes")
    rows = downloaded(page, markers)[: len(table)]
    assert [row["Gene"] for row in rows] == [f"'{s}" if s.startswith("=") else s for s in table["symbol"]]
    assert [float(row["FDR"]) for row in rows] == pytest.approx(table["fdr"].tolist(), rel=1e-3, abs=0)
    page.get_by_label("Search genes").fill(table["gene"].iloc[3])
    assert [row["Rank"] for row in downloaded(page, markers)] == ["4"]
    dropped = {row["Cell"] for row in downloaded(page, card(page, "Dropped cells"))}
    assert dropped == {f"{run.markup}11", f"{run.markup}23", f"'{run.formula}100"}


def test_a_phone_fits_and_can_always_scroll(blood, opened):
    page = opened(blood.folder, 360, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    canvas, lasso = page.locator("#cells canvas"), page.get_by_role("button", name="Lasso")
    for action in ("auto", "none", "auto", "none"):
        expect(canvas).to_have_css("touch-action", action)
        lasso.tap()
    lasso.tap()
    canvas.tap()  # one stroke, and the page scrolls again
    expect(canvas).to_have_css("touch-action", "auto")
    ask(page, "Search genes", "G")  # a page of rows, with the message under them
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)


def test_paper_has_every_row_and_no_broken_number(run, opened):
    page = opened(run.folder, 700)
    page.get_by_label("Rows to show").first.select_option("All genes")
    rows = "document.querySelectorAll('#markers tr.pickable').length"
    page.evaluate(f"addEventListener('beforeprint', () => (window.printed = {rows}))")
    page.pdf(page_ranges="1")
    assert page.evaluate("printed") == len(run.results.table("markers.csv"))
    expect(page.locator("#markers tr.pickable")).to_have_count(20)

    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 700
    lines = (
        "(cell) => { const span = new Range(); span.selectNodeContents(cell); return span.getClientRects().length; }"
    )
    assert page.locator("td.number").evaluate_all(f"(cells) => highest(cells.map({lines}))") == 1
    assert len(painted(page, "cells", colours.GROUPS[0]))
