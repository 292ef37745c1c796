"""Looking up one's own genes."""

import json

import numpy as np
import pandas as pd
from browsing import ask, expect, painted

from eqcell.pl._common import place_of
from eqcell.report import aliases, colours, gene_info, sample

MAP, TABLE = "Colour by gene", "Search genes"


def test_any_gene_is_drawn_by_any_of_its_names(blood, opened):
    page = opened(blood.folder)
    assert not blood.results.table("markers.csv").set_index("symbol").loc["FOXP3", "tested"]
    for typed, title in {"foxp3": "FOXP3", "CD20": "MS4A1 (CD20)", "PD-1": "PDCD1 (PD-1)", "ENSG4": "CD3E"}.items():
        ask(page, MAP, typed)
        expect(page.locator("#map-key h3")).to_contain_text(title)
        assert len(painted(page, "cells", colours.RAMP[0]))
    ask(page, MAP, "NEVER")
    expect(page.locator("#map-key")).to_contain_text("None of these cells has a count")

    ask(page, TABLE, "cd25")
    expect(page.locator("#markers tr.pickable button")).to_have_text(["IL2RA", "CD25L"])
    expect(page.locator("#gene h3")).to_have_text("IL2RA")
    ask(page, TABLE, "PD-1")  # which has no on and off cells, and so no fold change
    expect(page.locator("#markers tr.pickable td").nth(4)).to_have_text("\N{EN DASH}")
    ask(page, TABLE, "FOXP3")
    expect(page.locator("#gene")).to_contain_text("not tested")
    assert len(painted(page, "markers", colours.RAMP[0]))


def test_a_failed_search_leaves_nothing_that_could_pass_for_its_answer(blood, opened):
    page = opened(blood.folder, height=600)
    ask(page, MAP, "LYZ")
    expect(page.locator("#map-key .key")).to_be_in_viewport(ratio=1)
    ask(page, MAP, "LYZZ")
    expect(page.get_by_text("No gene of this study is named LYZZ")).to_be_in_viewport(ratio=1)
    assert not any(len(painted(page, "cells", shade)) for shade in colours.RAMP)
    for typed in "LYZZ", "D25L":  # the second is part of a name
        ask(page, TABLE, "LYZ")
        ask(page, TABLE, typed)
        expect(page.locator("#gene")).to_contain_text(f"No gene in this table is named {typed}")
        expect(page.locator("#gene h3, #markers [aria-current=true]")).to_have_count(0)


def test_a_full_page_draws_common_genes_on_a_stated_sample_and_rare_ones_on_all(
    blood, opened, written, tmp_path, monkeypatch
):
    for name, value in {"BYTES": 8000, "BYTES_PER_CELL": 0, "FEWEST_OF_A_GENE": 10, "LEADING": 0}.items():
        monkeypatch.setattr(sample, name, value)
    written(blood.folder, output=tmp_path)
    page, counts = opened(tmp_path), blood.counts.to_df()
    held = json.loads(
        page.evaluate("""async () => {
            const { genes, cells } = await unpack();
            const counts = genes.columns.gene.map((id, gene) => [id, [...geneCells(genes, gene).counts]]);
            return JSON.stringify({ cells: cells.names, counts });
        }""")
    )
    assert len(held["counts"]) == counts.shape[1]
    for gene, values in held["counts"]:
        assert values == counts.loc[held["cells"][: len(values)], gene].tolist()
    sizes = {blood.counts.var["symbol"][gene]: len(values) for gene, values in held["counts"]}
    assert sizes["FOXP3"] == len(held["cells"]) > sizes["G1"]
    ask(page, MAP, "G1")
    expect(page.locator("#map-key")).to_contain_text(f"sample of {sizes['G1']} of the {len(held['cells'])} cells")


def test_the_page_and_the_notebook_take_the_same_gene_for_a_name(blood, opened):
    symbols = pd.Series(["TTF1", "NKX2-1", "Il2ra", "IL8", "IFNG", "Cd24a", "G1"])
    wanted = {"TTF-1": 1, "ttf1": 0, "nkx2.1": 1, "cd 25": 2, "CXCL8": 3, "ifn-gamma": 4}
    wanted |= {"IFN-\N{GREEK SMALL LETTER GAMMA}": 4, "CD24": 5, "CD2": None, "-": None}
    ids = pd.Index([f"id{i}" for i in symbols.index])
    assert {name: place_of(name, ids, symbols) for name in wanted} == wanted
    columns = {"symbol": symbols.tolist(), "gene": ids.tolist(), "aliases": aliases.aliases_of(symbols)}
    found = opened(blood.folder).evaluate(
        "([columns, names]) => names.map(geneFinder(columns))", [columns, list(wanted)]
    )
    assert found == [-1 if place is None else place for place in wanted.values()]


def test_no_alias_names_two_genes():
    genes = {tuple(names) for names in aliases._names().values()}
    spellings = pd.Series([name for names in genes for name in set(map(aliases.plain, names))])
    assert spellings[spellings.duplicated()].tolist() == []


def test_cd_numbers_agree_with_ncbi(real_data):
    info = gene_info.read_gene_info(real_data / "gene_info/Homo_sapiens.excerpt.gene_info.gz")
    ours = pd.Series(aliases.aliases_of(info["Symbol"])).str.split(", ").explode().str.upper()
    ours = ours[ours.str.fullmatch(r"CD\d+[A-Z]?")]
    theirs = info["Synonyms"].str.upper().str.split("|")
    assert len(ours) > 150
    assert np.mean([name in theirs[row] for row, name in ours.items()]) > 0.93
