"""Putting the page together: the template, with its style, scripts and data inlined."""

import base64
import hashlib
from importlib.resources import files

import jinja2

from eqcell import __version__
from eqcell.report import colours, methods
from eqcell.report.contents import Contents
from eqcell.report.genes import gene_data
from eqcell.report.packing import pack
from eqcell.report.panels import Section

SCRIPTS = ["unpack", "elements", "colours", "axes", "save", "table", "charts", "map", "overlays", "tree", "genes"]
SCRIPTS += ["fits", "paintings", "selection", "cells", "markers", "isoforms", "comparison", "main"]
SHADES = ["RAMP", "ON", "OFF", "SIDES", "UP", "DOWN", "NONE", "INK"]
TOPICS = {"check": "Reads", "index": "Reference", "merge": "Alignment", "load": "Matrix"}
TOPICS |= {"cluster": "Clusters", "annotate": "Names", "compare": "Comparison"}
TOPICS |= {"quantify": "Abundances", "evaluate": "Evaluation"}


def render(contents: Contents, sections: list[Section], title: str, notices: list[str]) -> str:
    """Return the page. `notices` are the report's own warnings."""
    folder = contents.folder
    findings = [panel for section in sections for panel in section.findings]
    panels = findings + [panel for section in sections for panel in section.panels]
    shades = {name.lower(): getattr(colours, name) for name in SHADES}
    data = {
        "colours": shades | {"groups": colours.of_groups(colours.MOST)},
        "total": len(folder.obs),
        "weights": contents.drawn.weights,
        "genes": gene_data(contents),
        "panels": [{"kind": panel.kind, **panel.data} for panel in panels],
        **{section.id: section.data for section in sections},
    }
    alerts = [(section.title, alert) for section in sections for alert in section.alerts]
    alerts += [
        (TOPICS.get(step, step.title()), alert) for step, record in folder.records.items() for alert in record.alerts
    ]
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    paragraphs, references = methods.written(folder)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(_asset("page.html")).render(
        title=title,
        version=__version__,
        alerts=alerts + [("Report", notice) for notice in notices],
        headlines=[headline for section in sections for headline in section.headlines],
        findings=findings,
        sampling=contents.drawn.note,
        sections=sections,
        methods=paragraphs,
        references=references,
        settings=methods.settings(folder),
        style=_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        blobs=pack(data),
    )


def _asset(name: str) -> str:
    return (files("eqcell.report") / "assets" / name).read_text(encoding="utf-8")
