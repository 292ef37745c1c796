"""What an evaluation judges by, and what it judges."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.errors import InputError, some
from eqcell.numerics.groups import as_groups
from eqcell.study import Study

MOST_LABELS = 1000


@dataclass(frozen=True)
class Ranking:
    """The part of a marker result that is judged."""

    genes: pd.Series  # each gene's symbol, indexed by its name, best first
    on: sparse.csc_array  # cells by the leading genes
    modules: sparse.csc_array  # cells by modules


def ranking_of(study: Study, leading: int) -> Ranking | None:
    """Gather what the markers step found, if it ran, with the on-cells of the `leading` genes."""
    genes, var = study.genes, study.genes.var
    if "rank" not in var or "on" not in genes.layers or "modules" not in genes.obsm:
        return None
    order = np.argsort(var["rank"].to_numpy(), kind="stable")
    symbols = pd.Series(np.asarray(var.get("symbol", var.index), object), var.index)
    on, modules = genes.layers["on"][:, order[:leading]], genes.obsm["modules"]
    return Ranking(symbols.iloc[order], sparse.csc_array(on), sparse.csc_array(modules))


def known_types(
    cells: pd.DataFrame, labels: str | None, types: str | None
) -> tuple[np.ndarray | None, tuple[str, str] | None]:
    """Return each cell's label as text, empty where unknown, and the two labels that `types` names."""
    if labels is None:
        return None, None
    groups = as_groups(cells[labels])
    names, text = list(groups.categories), np.append(groups.categories, "")[groups.codes]
    if not 0 < len(names) <= MOST_LABELS:
        raise InputError(f"--labels takes 1 to {MOST_LABELS:,} types, but {labels!r} has {len(names):,}. Name another.")
    return text, None if types is None else _pair(types, names)


def _pair(wanted: str, names: list[str]) -> tuple[str, str]:
    """Match against every pair of names, as a label may itself hold a comma."""
    for one, other in permutations(names, 2):
        if wanted in (f"{one},{other}", f"{one}, {other}"):
            return one, other
    raise InputError(f"--types takes two labels and a comma, not {wanted!r}. Choose from {some(names, 30)}.")
