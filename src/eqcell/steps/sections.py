"""The steps' parts of the report."""

from collections.abc import Iterable

from eqcell.report.contents import Contents
from eqcell.report.panels import Section
from eqcell.steps import STEPS, has_part, part_of


def sections_of(contents: Contents, steps: Iterable[str] = STEPS) -> list[Section]:
    """Return the sections of those steps that have a `report.py`."""
    shown = [step for step in steps if has_part(step, "report")]
    return [section for step in shown for section in part_of(step, "report").sections(contents)]
