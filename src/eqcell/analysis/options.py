"""The options of a whole analysis: those of every step, and the report's. And those of counting reads."""

from collections.abc import Iterable, Mapping
from typing import Any

from eqcell.errors import InputError, some
from eqcell.options import Option, Options
from eqcell.reads.options import Chemistry, Reference
from eqcell.report.options import Options as ReportOptions
from eqcell.steps import STEPS, part_of

OPTIONS: dict[str, type[Options]] = {step: part_of(step, "options").Options for step in STEPS}
OPTIONS["report"] = ReportOptions
INTAKE = {step: OPTIONS[step] for step in ("load", "quality")}  # the steps that are taken matrix by matrix
LATER = [step for step in STEPS if step not in INTAKE]
COUNTING: dict[str, type[Options]] = {"check": Chemistry, "index": Reference, "quality": OPTIONS["quality"]}

# The names that an analysis, and counting, may write to
FILES = ["study.h5ad", "versions.yml", *dict.fromkeys(name for kind in OPTIONS.values() for name in kind.files)]
COUNTED_FILES = ["tcc.h5ad", "raw/tcc.h5ad", "raw/genes.h5ad", *OPTIONS["quality"].files]


def declared_in(kinds: Iterable[type[Options]]) -> list[Option]:
    """Return each option of these classes once."""
    return list({own.name: own for kind in kinds for own in kind.declared()}.values())


def chosen_among(given: Mapping[str, Any], kinds: Mapping[str, type[Options]] = OPTIONS) -> dict[str, Any]:
    """Give each step its options, or refuse with all that is wrong with them."""
    known, chosen, faults = [own.name for own in declared_in(kinds.values())], {}, []
    if unknown := given.keys() - set(known):
        faults.append(f"There is no option {some(sorted(unknown))}. There are {some(known, 100)}.")
    for step, kind in kinds.items():
        try:
            chosen[step] = kind.among(given)
        except InputError as fault:
            faults.append(str(fault))
    if faults:
        raise InputError(" ".join(dict.fromkeys(faults)))
    return chosen
