"""Matrix Market files with their lists of names, as the tools write them and GEO renames them."""

import re
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmread

from eqcell.errors import InputError
from eqcell.io import kb
from eqcell.io.damage import UNREADABLE
from eqcell.io.folders import PART
from eqcell.io.memory import check_memory
from eqcell.io.name_lists import list_for, obs_of, read_list, var_of
from eqcell.io.not_genes import KIND
from eqcell.io.notes import note
from eqcell.io.text import as_file, read_text, text_blocks

# Each layer's word in the files' names
LAYERS = {"spliced": ("spliced", "mature"), "unspliced": ("unspliced", "nascent"), "ambiguous": ("ambiguous",)}
# The files of kb, alevin and Parse, which have cells in rows. It matters only for a square matrix.
_BY_CELL = re.compile(r"cells_x_|quants_mat|(count_matrix|DGE)\.mtx")


def read_matrix_market(matrix: Path, whole: bool = False) -> ad.AnnData:
    """Read a matrix, with its spliced and unspliced parts as layers. With `whole`, one part stands for their sum."""
    if matrix.name == kb.TCC_MATRIX:
        cells = read_list(list_for(matrix, "barcodes"), ())[0].tolist()
        return kb.tcc_of(matrix, _values(matrix, _size(matrix))[0].tocsr(), kb.cell_names(matrix, cells))
    adata = _labelled(matrix)
    files = _parts(matrix)
    parts = {layer: adata if path == matrix else _labelled(path) for layer, path in files.items()}
    if len(parts) > 1 and all(part.var_names.equals(adata.var_names) for part in parts.values()):
        summed = whole and matrix in files.values()
        cells = pd.concat([part.obs for part in parts.values()]) if summed else adata.obs
        cells = cells[~cells.index.duplicated()] if adata.obs_names.is_unique else adata.obs
        layers = {layer: _rows_of(part, cells.index) for layer, part in parts.items()}
        adata = ad.AnnData(sum(layers.values()) if summed else adata.X, cells, adata.var, layers=layers)
        if not summed and matrix in files.values():
            note(adata, f"{matrix.name} is a part of the counts. Give its folder for the sum of all parts.")
    solo = matrix.absolute().parent.parent
    if whole and solo.name == "Gene" and (full := sorted(solo.parent.glob("GeneFull*"))):
        note(
            adata, f"STARsolo's Gene is read, which lacks intronic reads. Give the folder {full[0].name} to have them."
        )
    return adata


def _parts(matrix: Path) -> dict[str, Path]:
    """Find the files that differ from the matrix in the part's word alone, or those in STARsolo's Velocyto."""
    folder, name = matrix.resolve().parent if matrix.is_symlink() else matrix.parent, matrix.name
    if part := PART.search(name):
        before, after = name[: part.start()], name[part.end() :]
    elif name.startswith("matrix.mtx") and folder.absolute().parent.name.startswith("Gene"):
        folder, before, after = folder.absolute().parents[1] / "Velocyto" / folder.absolute().name, "", ".mtx"
    else:
        return {}
    names = {
        layer: [f"{before}{word}{after}{end}" for word in words for end in ("", ".gz")]
        for layer, words in LAYERS.items()
    }
    return {
        layer: matrix if own == name else folder / own
        for layer, choices in names.items()
        for own in reversed(choices)
        if (folder / own).exists()
    }


def _rows_of(part: ad.AnnData, cells: pd.Index) -> sparse.csr_matrix:
    """Return a part's rows for these cells, empty for those that it lacks."""
    if part.obs_names.equals(cells):
        return part.X
    padded = sparse.vstack([part.X, sparse.csr_matrix((1, part.n_vars), dtype=part.X.dtype)], "csr")
    return padded[part.obs_names.get_indexer(cells)]


def _labelled(matrix: Path) -> ad.AnnData:
    size = _size(matrix)
    shape, paths = size[:2], [list_for(matrix, kind) for kind in ("barcodes", "features")]
    cells, genes = (read_list(path, shape) for path in paths)
    if shape not in ((len(genes), len(cells)), (len(cells), len(genes))) or not len(cells) or not len(genes):
        raise InputError(
            f"{matrix.name} is {shape[0]} by {shape[1]}, but {paths[0].name} has {len(cells)} barcodes and "
            f"{paths[1].name} {len(genes)} genes. Check that the three files belong together."
        )
    obs, var = obs_of(cells), var_of(genes)
    by_cell = shape[0] != len(genes) or (shape[0] == shape[1] and bool(_BY_CELL.search(matrix.name)))
    by_cell |= shape[0] == shape[1] and paths[0].name.endswith(".barcodes.txt")
    values = [(part if by_cell else part.T).tocsr() for part in _values(matrix, size)]
    if matrix.name.startswith("cells_x_"):
        obs.index = kb.cell_names(matrix, obs.index.tolist())
    if (symbols := paths[1].with_suffix(".names.txt")).exists():
        var["symbol"] = read_text(symbols).splitlines()[: len(var)]
    if len(values) == 1 and (genes_once := _without_status(var.index)) is not None:
        var, n = pd.DataFrame(index=genes_once), len(genes_once)
        values = [values[0][:, start : start + n] for start in (0, n, 2 * n)]
    if (symbols := paths[1].absolute().parent.parent / "gene_id_to_name.tsv").exists():  # simpleaf's
        known = var_of(read_list(symbols, ()))["symbol"]
        var["symbol"] = known[~known.index.duplicated()].reindex(var.index).to_numpy()
    layers = dict(zip(LAYERS, values, strict=True)) if len(values) > 1 else {}
    adata = ad.AnnData(sum(values[1:], values[0]), obs, var, layers=layers)
    if KIND in var and var[KIND].iloc[0] == "junctions":
        note(
            adata, f"{matrix.name} holds splice junctions, which are treated as genes. For genes, give STARsolo's Gene."
        )
    return adata


def _without_status(names: pd.Index) -> pd.Index | None:
    """Return the genes of alevin-fry's USA mode, which lists all as spliced, then with -U, then with -A."""
    genes = names[: len(names) // 3]
    return genes if names[-1].endswith("-A") and names.equals(genes.append([genes + "-U", genes + "-A"])) else None


def _size(matrix: Path) -> tuple[int, ...]:
    """Return the rows, the columns, the number of lines before the entries, and the fields of an entry."""
    lines = next(text_blocks(matrix), "").split("\n", 1000)[:1000]
    filled = [
        (number, line.split(None, 6)) for number, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "%")
    ]
    if not filled or not lines[0].startswith("%") or len(stated := filled[0][1]) < 2 or not "".join(stated).isdecimal():
        raise InputError(
            f"{matrix.name} is not Matrix Market: it lacks the header with its size. Make or get it again."
        )
    check_memory(matrix, int(stated[2]) if len(stated) > 2 else int(stated[0]) * int(stated[1]))
    return int(stated[0]), int(stated[1]), filled[0][0], len(filled[-1 if len(filled) < 2 else 1][1])


def _values(matrix: Path, size: tuple[int, ...]) -> list[sparse.coo_matrix]:
    """Read the matrix, or the three that an older STARsolo puts in one file for Velocyto."""
    source = matrix if matrix.suffix == ".mtx" else as_file(matrix)
    try:
        if size[3] != 5:
            return [sparse.coo_matrix(mmread(source))]
        rows, columns, *parts = pd.read_csv(source, sep=" ", skiprows=size[2], header=None, dtype=np.int32).to_numpy().T
        return [sparse.coo_matrix((part, (rows - 1, columns - 1)), size[:2]) for part in parts]
    except InputError:
        raise
    except (*UNREADABLE, OverflowError) as error:
        raise InputError(f"{matrix.name} is cut short or damaged ({error!s:.100}). Make or get it again.") from None
