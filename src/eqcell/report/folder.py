"""A folder of results, read piece by piece: no matrix is ever loaded whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata.io import read_elem, sparse_dataset
from scipy import sparse

from eqcell.errors import InputError
from eqcell.io.records import Record
from eqcell.io.results import Results

GENES, STUDY, TCC, SIDES = "genes.h5ad", "study.h5ad", "tcc.h5ad", "isoform_sides.h5ad"
COUNTS = {GENES: "X", STUDY: "layers/counts"}  # where the genes' counts are
OF_READS = ("check", "index", "merge", "keep")  # the stages before the steps
_TEXT = (  # columns of names, however much they look like numbers
    *("cell", "gene", "symbol", "sample", "plate", "well", "cluster", "subcluster", "parent", "label", "name", "type"),
    *("transcript", "transcripts", "transcripts_a", "transcripts_b", "groups_a", "groups_b"),
    *("node", "group", "condition", "control", "predicted_type", "reason", "untested", "against", "source"),
    *("ontology_id", "runner_up", "markers_for", "markers_against", "markers_missing", "batch", "subclusters"),
)
BLOCK = 4096  # cells read at a time
_STRETCH = 1 << 22  # non-zeros read at a time


class Folder:
    """What the stages left, whichever of them ran. Given the `steps`, its records are theirs, in their order."""

    def __init__(self, results: Results, steps: tuple[str, ...] = ()) -> None:
        self.results, self.path = results, results.folder
        try:
            records = results.current()
        except (KeyError, TypeError, UnicodeError, ValueError) as error:
            raise InputError(
                f"A record in {self.path / 'info'} cannot be read ({error}). Run its step again."
            ) from None
        stages = (*OF_READS, *steps, "study") if steps else records
        self.records = {name: records[name] for name in stages if name in records}
        every = results.records()
        self.title = every.get("report", Record({})).parameters.get("title")
        for name in set(stages) - set(every):
            if (path := self.path / "info" / f"{name}.json").exists():
                raise InputError(f"{path} cannot be read. Run its step again.")
        if not self.records:
            raise InputError(
                f"{self.path} holds no results of eqcell. Give the output folder of a run, with its info/."
            )
        self.matrix = next((name for name in (GENES, STUDY, TCC) if self.has(name)), None)

    def has(self, name: str) -> bool:
        """Tell whether a stage wrote this file, and it is still there."""
        return any(name in record.files for record in self.records.values()) and (self.path / name).is_file()

    def ran(self, stage: str) -> bool:
        return stage in self.records and not self.records[stage].skipped

    def figures(self, stage: str) -> dict[str, Any]:
        return self.records[stage].figures if self.ran(stage) else {}

    def parameters(self, stage: str) -> dict[str, Any]:
        return self.records[stage].parameters if stage in self.records else {}

    def why_not(self, stage: str) -> str:
        """Say why a stage has nothing to show."""
        if stage not in self.records:
            return f"The {stage} step has not run in this folder."
        return self.records[stage].skipped or f"The {stage} step left nothing to show in this folder."

    def table(self, name: str, *needed: str) -> pd.DataFrame | None:
        """Read a table that has the `needed` columns, or return None if it is not there."""
        if not self.has(name):
            return None
        try:
            table = self.results.table(name, _TEXT)
        except ValueError:
            table = None
        if table is None or table.columns.empty or not set(needed) <= set(table):
            raise InputError(f"{self.path / name} is not as eqcell wrote it. Run its step again.")
        return table

    @cached_property
    def obs(self) -> pd.DataFrame:
        """The cells as they came in, with the columns of the sheet or of the user's matrix."""
        if self.matrix:
            return self.element(self.matrix, "obs")
        if (cells := self._cells) is not None:
            return pd.DataFrame(index=cells.index)
        return self.element(SIDES, "obs") if self.has(SIDES) else pd.DataFrame()

    @cached_property
    def mapped(self) -> pd.DataFrame | None:
        """`cells.csv`, in the order of `obs`."""
        return None if self._cells is None else self._cells.iloc[self.rows_in("cells.csv", self._cells.index)]

    @cached_property
    def _cells(self) -> pd.DataFrame | None:
        cells = self.table("cells.csv", "cell", "cluster", "subcluster", "umap_1", "umap_2")
        return None if cells is None else cells.set_index(cells["cell"].fillna("").rename(None)).drop(columns="cell")

    def rows_in(self, name: str, cells: pd.Index) -> np.ndarray:
        """Return where each cell of `obs` is among those of another file."""
        if cells.equals(self.obs.index):
            return np.arange(len(cells))
        if len(cells) == len(self.obs) and cells.is_unique and (rows := cells.get_indexer(self.obs.index)).min() >= 0:
            return rows
        raise InputError(
            f"{name} and {self.matrix or 'cells.csv'} in {self.path} hold different cells, so they come from different "
            "runs. Run the stages on one matrix, or into an empty folder."
        )

    def column_of_study(self, name: str) -> np.ndarray | None:
        """Return a column of the cells that only study.h5ad has, in the order of `obs`."""
        if not self.has(STUDY) or (values := self.element(STUDY, f"obs/{name}")) is None:
            return None
        return np.asarray(values)[self.rows_in(STUDY, self.element(STUDY, "obs").index)]

    def element(self, name: str, key: str) -> Any:
        """Return one part of an .h5ad, such as `obs` or `obsm/modules`, or None if it has none."""
        with self._opened(name) as file:
            return read_elem(file[key]) if key in file else None

    def count_blocks(self, cells: np.ndarray) -> Iterator[sparse.csr_array]:
        """Yield these cells' counts of all genes, `BLOCK` cells at a time."""
        with self._opened(name := str(self.matrix)) as file:
            matrix = sparse_dataset(file[COUNTS[name]])
            for rows in np.split(cells, range(BLOCK, len(cells), BLOCK)):
                yield sparse.csr_array(matrix[np.sort(rows)])[rows.argsort().argsort()]

    def columns(self, name: str, key: str, rows: np.ndarray, columns: np.ndarray) -> sparse.csc_array:
        """Return part of a matrix that is stored by column, reading neighbouring columns together."""
        if not len(columns):
            return sparse.csc_array((len(rows), 0), dtype=np.int8)
        ascending, parts = np.sort(columns), []
        with self._opened(name) as file:
            matrix, stretch = sparse_dataset(file[key]), file[key]["indptr"][:][ascending] // _STRETCH
            for run in np.split(ascending, 1 + np.flatnonzero(np.diff(stretch))):
                parts.append(sparse.csc_array(matrix[:, run[0] : run[-1] + 1])[:, run - run[0]][rows])
        return sparse.hstack(parts, format="csc")[:, np.searchsorted(ascending, columns)]

    @contextmanager
    def _opened(self, name: str) -> Iterator[h5py.File]:
        try:
            with h5py.File(self.path / name) as file:
                yield file
        except (OSError, KeyError):
            raise InputError(f"{self.path / name} is not as eqcell wrote it. Run its step again.") from None
