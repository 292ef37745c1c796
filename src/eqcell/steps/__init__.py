"""The steps of an analysis, a folder each.

In a step's folder `options.py` has its `Options`, `run.py` has `run(study, options) -> Result`, and `report.py` has its
part of the page. One that the pipeline scatters has `scatter.py`, and one whose files later commands read back has
`recall.py`. The other files are its methods, on arrays.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

# In the order in which they run.
STEPS = ("load", "quality", "ambient", "cluster", "annotate", "markers", "isoforms", "compare", "quantify", "evaluate")


def part_of(step: str, part: str) -> ModuleType:
    """Import one of a step's files, such as `options`."""
    return import_module(f"{__name__}.{step}.{part}")


def has_part(step: str, part: str) -> bool:
    """Tell whether a step has such a file, without importing it."""
    return (Path(__file__).parent / step / f"{part}.py").exists()
