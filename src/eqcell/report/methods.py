"""The methods for a paper, from the records of the stages that ran."""

import re
from typing import Any

from eqcell.report.folder import Folder
from eqcell.report.methods_of_format_1 import described


def written(folder: Folder) -> tuple[list[str], list[str]]:
    """Return a paragraph for each stage, and the references that they cite."""
    versions = " and ".join(sorted({record.version for record in folder.records.values()}))
    paragraphs = [f"The data were analysed with eqcell {versions}."]
    references: dict[tuple[str, ...], str] = {}
    for stage, record in folder.records.items():
        if folder.ran(stage):
            said, cited = described(folder, stage) if record.format == 1 else (record.methods, record.references)
            paragraphs += [" ".join(said)] if said else []
            references |= {_citation(work): work for work in cited}
    return paragraphs, sorted(references.values(), key=str.casefold)


def _citation(work: str) -> tuple[str, ...]:
    """Return a work's first author and year, which are the same however a step lays it out."""
    return (*re.findall(r"\w+", work)[:1], *re.findall(r"\((\d{4})\)", work)[:1])


def settings(folder: Folder) -> list[tuple[str, str, str]]:
    """Return each stage's name, its version, and the parameters that were set."""
    rows = []
    for stage, record in folder.records.items():
        given = [f"{name}={_text(value)}" for name, value in record.parameters.items() if value not in (None, [])]
        if given or record.methods:
            rows.append((stage, record.version, ", ".join(given) or "defaults"))
    return rows


def _text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
