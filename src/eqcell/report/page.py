"""Putting the page together: the template, with its style, scripts and data inlined."""

import base64
import hashlib
from importlib.resources import files

import jinja2

from eqcell import __version__
from eqcell.compute import progress_bar
from eqcell.report import cells, clusters, colours, evaluation, isoforms, markers, methods, quality, summary
from eqcell.report.packing import pack
from eqcell.report.study import Study

SECTIONS = (quality, cells, markers, isoforms, clusters, evaluation)
SCRIPTS = ["unpack", "elements", "colours", "axes", "table", "charts", "map", "overlays", "genes", "paintings"]
SCRIPTS += ["cells", "markers", "isoforms", "main"]


def render(study: Study, title: str, notices: list[str]) -> str:
    """Return the page. `notices` are the report's own warnings."""
    sections = [module.section(study) for module in progress_bar(SECTIONS, "Report")]
    data = {
        "colours": {name.lower(): getattr(colours, name) for name in ("GROUPS", "RAMP", "ON", "OFF", "SIDES", "NONE")},
        "total": len(study.folder.obs),
        "weights": study.drawn.weights,
        "panels": [{"kind": panel.kind, **panel.data} for section in sections for panel in section.panels],
        **{section.id: section.data for section in sections},
    }
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    text, references = methods.paragraph(study.folder)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(_asset("page.html")).render(
        title=title,
        version=__version__,
        alerts=summary.alerts(study) + [("Report", notice) for notice in notices],
        headlines=summary.headlines(study),
        sampling=study.drawn.note,
        sections=sections,
        methods=text,
        references=references,
        settings=methods.settings(study.folder),
        style=_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        blobs=pack(data),
    )


def _asset(name: str) -> str:
    return (files("eqcell.report") / "assets" / name).read_text(encoding="utf-8")
