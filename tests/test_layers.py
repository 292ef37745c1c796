"""Imports point one way: down the table in docs/contributing.md."""

import re

from runs import ROOT

PACKAGE = ROOT / "src/eqcell"


def test_each_part_is_in_the_table_and_imports_only_those_after_it():
    table = (ROOT / "docs/contributing.md").read_text().partition("| Part of `src/eqcell`")[2].partition("\n\n")[0]
    parts = [
        name.removesuffix(".py") for row in table.splitlines()[2:] for name in re.findall("`(.*?)`", row.split("|")[1])
    ]
    assert set(parts) == {path.stem for path in PACKAGE.glob("[!_]*")} - {"py"}
    for path in PACKAGE.glob("[!_]*/**/*.py"):
        imported = set(re.findall(r"from eqcell(?:\.| import )([a-z]+)", path.read_text()))
        assert imported <= set(parts[parts.index(path.relative_to(PACKAGE).parts[0]) :]), path
