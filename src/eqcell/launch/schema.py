"""`nextflow_schema.json`, from the declared options: `python -m eqcell.launch.schema > nextflow_schema.json`."""

import json
import re
from pathlib import Path
from typing import Any

from eqcell.analysis.options import COUNTED_FILES, COUNTING, FILES, OPTIONS, declared_in
from eqcell.options import Option, Shards
from eqcell.steps import STEPS, has_part

_TYPES = {bool: "boolean", int: "integer", float: "number"}
_INPUT = {"type": "string", "format": "path"}
_INPUT_OUTPUT = {
    "input": _INPUT
    | {
        "exists": True,
        "description": "Sheet with sample, fastq_1 and optionally fastq_2, or bam; or a folder of FASTQ files.",
    },
    "counts": _INPUT
    | {
        "exists": True,
        "many": True,
        "description": "Or a sheet with sample and matrix, a folder of runs, or matrices between commas.",
    },
    "outdir": {
        "type": "string",
        "description": "Folder for results.",
        "format": "directory-path",
        "default": "results",
    },
    "help": {"type": "boolean", "description": "Show these parameters."},
}
_EXECUTION = {
    "container": {"type": "string", "description": "Image for the docker, podman, apptainer and awsbatch profiles."},
    "queue": {"type": "string", "description": "SLURM partition or AWS Batch job queue."},
    "gpuQueue": {"type": "string", "description": "The same for GPU tasks, with the gpu profile."},
    "bucket": {"type": "string", "description": "s3:// folder in which AWS Batch works."},
    "region": {"type": "string", "description": "AWS region, if not that of your credentials."},
    "array": {
        "type": "integer",
        "minimum": 0,
        "description": "Most jobs in a job array: 100 on a cluster, or 0 for none.",
    },
    "maxCpus": {
        "type": "integer",
        "minimum": 1,
        "description": "Most cores for one task. By default the machine's, or 16 on a cluster.",
    },
    "maxMemory": {
        "type": "string",
        "description": "Most memory for one task, such as 64.GB. By default the machine's, or 240.GB on a cluster.",
    },
}
_TITLES = {"check": "Reads", "index": "Reference", "load": "Matrices"}


def schema() -> str:
    """Return the file's text, with a line for each parameter."""
    groups, seen = {"Input and output": _INPUT_OUTPUT}, set()
    for stage, kind in (COUNTING | OPTIONS).items():
        fresh = [option for option in kind.declared() if option.name not in seen]
        groups[_TITLES.get(stage, stage.title())] = {_camel(option.name): _described(option) for option in fresh}
        seen |= {option.name for option in fresh}
    scattered = [step for step in STEPS if has_part(step, "scatter")]
    shards = _described(Shards.declared()[0]) | {"stages": ["check", *scattered]}
    groups["Where it runs"] = {"shards": shards, **_EXECUTION}
    keys = {title: title.lower().replace(" ", "_") for title, own in groups.items() if own}
    whole = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "eqcell parameters",
        "description": "Written by `python -m eqcell.launch.schema`. `stages` names the tasks that get a parameter.",
        "type": "object",
        "$defs": {
            key: {"title": title, "type": "object", "properties": {n: f"<{n}>" for n in groups[title]}}
            for title, key in keys.items()
        },
        "allOf": [{"$ref": f"#/$defs/{key}"} for key in keys.values()],
        "results": "<results>",
    }
    specs = {name: spec for own in groups.values() for name, spec in own.items()}
    specs["results"] = {"counting": COUNTED_FILES, "analysis": FILES}  # the names that must be free in --outdir
    return re.sub(r'"<(\w+)>"', lambda found: json.dumps(specs[found[1]]), json.dumps(whole, indent=2))


def _described(option: Option) -> dict[str, Any]:
    stages = [stage for stage, kind in (COUNTING | OPTIONS).items() if option in declared_in([kind])]
    spec = {
        "type": _TYPES.get(option.kind, "string"),
        "description": option.described() if option.many else option.help,
        "enum": not option.many and list(option.choices),
        "minimum": option.minimum,
        "maximum": option.maximum,
        "default": option.default != () and option.default,
        "format": option.kind is Path and "path",
        "exists": option.kind is Path,
        "many": option.kind is Path and option.many,
        "negation": option.kind is bool and option.default is not False and f"--no-{option.flag[2:]}",
        "readsOnly": option not in declared_in(OPTIONS.values()) and option.name != "shards",
        "stages": stages,
    }
    return {key: value for key, value in spec.items() if value is not None and value is not False and value != []}


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda found: found[1].upper(), name)


if __name__ == "__main__":
    print(schema())
