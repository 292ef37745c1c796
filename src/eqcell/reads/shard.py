"""What one pseudoalignment job hands to the merge: records, the cells and classes that they number, and figures."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from eqcell.io.classes import class_matrix

RECORD = np.dtype([("cell", "<i4"), ("umi", "<u4"), ("ec", "<i4"), ("reads", "<i4")])
CELL = np.dtype([("sample", "<i4"), ("barcode", "<i8"), ("reads", "<i8")])
_CHUNK = 1 << 20


def records_of(cell: Any, umi: Any, ec: np.ndarray, reads: Any) -> np.ndarray:
    """Return an array of `RECORD`."""
    records = np.empty(len(ec), RECORD)
    records["cell"], records["umi"], records["ec"], records["reads"] = cell, umi, ec, reads
    return records


def write_shard(
    path: Path, records: Iterable[np.ndarray], cells: np.ndarray, classes: sparse.csr_array, figures: dict[str, Any]
) -> None:
    """Save a shard. `cells` holds each sample's barcodes, -1 for those off an on-list, with all their reads."""
    with h5py.File(path, "w") as file:
        saved = file.create_dataset("records", (0,), RECORD, maxshape=(None,), chunks=(1 << 14,))
        for chunk in records:
            saved.resize((len(saved) + len(chunk),))
            saved[len(saved) - len(chunk) :] = chunk
        file["cells"], file["indptr"], file["members"] = cells, classes.indptr, classes.indices
        file["n_transcripts"], file["figures"] = classes.shape[1], json.dumps(figures)


class Shard:
    """A saved shard, read part by part."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def records(self) -> Iterator[np.ndarray]:
        with h5py.File(self.path) as file:
            for start in range(0, len(file["records"]), _CHUNK):
                yield file["records"][start : start + _CHUNK]

    def cells(self) -> np.ndarray:
        return self._read("cells")

    def classes(self) -> sparse.csr_array:
        return class_matrix(self._read("indptr"), self._read("members"), self._read("n_transcripts"))

    def figures(self) -> dict[str, Any]:
        return json.loads(self._read("figures"))

    def _read(self, name: str) -> Any:
        with h5py.File(self.path) as file:
            return file[name][()]
