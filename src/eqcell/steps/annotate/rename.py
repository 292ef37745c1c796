"""Names that the user gives to clusters."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from eqcell.errors import InputError, some
from eqcell.io.tables import plain_name, read_table
from eqcell.steps.annotate.catalogue import ONTOLOGY_ID, on_one_line, ontology_ids
from eqcell.steps.annotate.nodes import Nodes
from eqcell.study import Result

_CLUSTER, _NAME = ("cluster", "subcluster", "node"), ("name", "newname", "celltype", "type", "label", "predictedtype")


def read_names(path: Path) -> pd.DataFrame:
    """Return the `name` and `ontology_id` of each cluster in a table. An id that is not given is the catalogue's."""

    def is_header(fields: list[str]) -> bool:
        return all(set(map(plain_name, fields)) & set(known) for known in (_CLUSTER, _NAME))

    rows = read_table(path, "the columns cluster and name", is_header).rename(columns=plain_name)
    if rows.empty:
        raise InputError(f"{path.name} has only a header. Give a row for each cluster to name.")
    rows = rows.loc[:, ~rows.columns.duplicated()]
    cluster, name = (next(rows[header] for header in known if header in rows) for known in (_CLUSTER, _NAME))
    name = on_one_line(name).str.replace(r"^'(?='*[=+\-@])", "", regex=True)  # what kept it text in a spreadsheet
    cluster = cluster.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    ids = pd.Series(ontology_ids(name), rows.index, object)
    if "ontologyid" in rows:
        ids = rows["ontologyid"].where(~rows["ontologyid"].isin(["", "NA"]), ids)
    if odd := [term for term in ids if term and not re.fullmatch(ONTOLOGY_ID, term)]:
        raise InputError(f"{path.name} has the ontology_id {some(odd)}. Give ids like CL:0000084, or leave them empty.")
    names = pd.DataFrame({"cluster": cluster, "name": name, "ontology_id": ids.where(name != "", "")})
    names = names.drop_duplicates().set_index("cluster")
    if names.index.has_duplicates:
        twice = some(names.index[names.index.duplicated()])
        raise InputError(f"{path.name} gives the cluster {twice} two names. Keep one row each.")
    return names


def renamed(result: Result, cells: pd.DataFrame, path: Path) -> Result:
    """Return this step's result with the names of a table. `cells` has their `cluster` and `subcluster`.

    Any node may be named, and the name holds for all below it that have none in the table. An empty name removes one.
    """
    given, table = read_names(path), result.tables["cell_types"].copy()
    nodes = Nodes.of(cells, table)
    listed = nodes.names.get_indexer(given.index)
    if (listed < 0).any():
        raise InputError(
            f"{path.name} names the cluster {some(given.index[listed < 0])}, but the clusters are "
            f"{some(nodes.names[np.unique(nodes.clusters)], 30)}. Is it from another run?"
        )
    depths = nodes.lineages[:, listed] * nodes.lineages[listed].sum(axis=1)
    row_of = np.column_stack([np.zeros(len(depths)), depths]).argmax(axis=1) - 1  # the nearest listed node at or above
    of_cells, obs = row_of[nodes.leaves][nodes.leaf_of], dict(result.obs)

    changed = (row_of >= 0) & (table["predicted_type"] != np.append(given["name"], "")[row_of])
    table.loc[changed, ["markers_for", "markers_against", "markers_missing"]] = ""
    guessed = changed & (table["source"] != "user")
    overruled = table.loc[guessed, ["predicted_type", "confidence"]].to_numpy()
    table.loc[guessed, ["runner_up", "runner_up_confidence"]] = overruled
    table.loc[changed, ["confidence", "source"]] = np.nan, "user"
    for column, own in ("predicted_type", "name"), ("ontology_id", "ontology_id"):
        values = np.append(given[own], "")
        table.loc[row_of >= 0, column] = values[row_of[row_of >= 0]]
        obs[column] = pd.Categorical(np.where(of_cells >= 0, values[of_cells], np.asarray(obs[column], object)))
    if "type_confidence" in obs:
        obs["type_confidence"] = np.where(of_cells >= 0, np.nan, obs["type_confidence"]).astype(np.float32)
    said = "The names of some clusters were then set by the user."
    methods = [*(sentence for sentence in result.methods if sentence != said), said]
    return concluded(replace(result, obs=obs, tables=result.tables | {"cell_types": table}, methods=methods))


def concluded(result: Result) -> Result:
    """Count the names of a result, put them in its table of cells if it has one, and keep its tables in the study."""
    tables = dict(result.tables)
    if "cells" in tables:
        tables["cells"] = tables["cells"].assign(**result.obs)
    names = pd.Series(np.asarray(result.obs["predicted_type"], object))
    named, types = int((names != "").sum()), names[names != ""].nunique()
    inferred = " ".join(filter(None, [result.figures.get("species"), ", ".join(result.figures.get("tissues", []))]))
    return replace(
        result,
        tables=tables,
        uns={name: table.rename(index=str) for name, table in tables.items() if name != "cells"},
        figures=result.figures | {"named_cells": named, "types": types},
        summary=f"Named {named:,} of {len(names):,} cells as {types:,} types{f' ({inferred})' if inferred else ''}.",
    )
