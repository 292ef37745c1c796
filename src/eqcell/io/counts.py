"""Reading a count matrix in any usual form, and making sure that it holds counts."""

import logging
import shlex
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anndata as ad
import pandas as pd

from eqcell.errors import InputError, some
from eqcell.io.folders import FROM_R, HDF5, MARKET, TABLE, matrix_files, passed_over
from eqcell.io.names import CELL_HEADER, named, with_symbols
from eqcell.io.not_genes import only_genes
from eqcell.io.notes import NOTES, note
from eqcell.io.records import check_format
from eqcell.io.tcc import SPLICING_LAYERS
from eqcell.io.values import as_counts, rounded, why_not_counts

_COUNT_LAYERS = ("counts", "raw_counts", "count", "raw", "umis", "umi", "umi_counts", "counts_rna", "rna_counts")
_KB_PARTS = {"mature": "spliced", "nascent": "unspliced"}

# Writes the counts of a Seurat object, a SingleCellExperiment or a bare matrix, with its cells' columns.
R_SCRIPT = (
    "f <- commandArgs(TRUE); x <- {load}; d <- NULL; "
    'if (inherits(x, "Seurat")) {{ a <- x[["RNA"]]; d <- x[[]]; '
    'if (inherits(a, "Assay5")) a <- SeuratObject::JoinLayers(a); x <- SeuratObject::LayerData(a, "counts") }} '
    'else if (inherits(x, "SummarizedExperiment")) {{ d <- as.data.frame(SummarizedExperiment::colData(x)); '
    'x <- SummarizedExperiment::assay(x, "counts") }}; '
    "if (is.data.frame(x)) x <- as.matrix(x); "
    'library(Matrix); dir.create(f[2]); setwd(f[2]); writeMM(as(x, "CsparseMatrix"), "matrix.mtx"); '
    'writeLines(rownames(x), "features.tsv"); '
    'write.csv(if (length(d)) d[colnames(x), , drop = FALSE] else colnames(x), "barcodes.csv")'
)
_R_LOADERS = {
    "rds": "readRDS(f[1])",
    "qs": "qs::qread(f[1])",
    "h5seurat": "SeuratDisk::LoadH5Seurat(f[1])",
}

log = logging.getLogger("eqcell")


def read_counts(path: str | Path, *, metadata: str | Path | None = None, cells_in: str | None = None) -> ad.AnnData:
    """Read a matrix of cells by genes or classes, with raw counts in `X` as a CSR matrix of int32.

    If `X` is normalised, counts are taken from a layer or from `.raw`. Estimated counts are rounded. Repeated names
    get a suffix. Features that are not genes go to tables in `obsm`, and `uns['eqcell_notes']` says what was done.

    Parameters
    ----------
    path
        An `.h5ad`, `.h5`, `.loom` or `.mtx` file, a text table, or the output folder of a tool that counts.
    metadata
        A table of further columns for the cells, joined by their names.
    cells_in
        "rows" or "columns": where a text table has its cells, if its names do not tell.
    """
    adata = read_matrix(Path(path), cells_in)
    for sentence in adata.uns.get(NOTES, []):
        log.info("%s", sentence)
    if metadata is not None:
        from eqcell.io.metadata import with_metadata

        adata.obs = with_metadata(adata.obs, Path(metadata))
    return adata


def read_matrix(path: Path, cells_in: str | None) -> ad.AnnData:
    """Read a file, or a folder of one sample, and leave it to the caller to show the notes."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    found = matrix_files(path) if path.is_dir() else {"": path}
    if len(found) > 1:
        raise InputError(f"{path.name} holds several matrices: {some(found)}. Give one, or all to `eqcell analyze`.")
    [file] = found.values()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")  # which is mended below
        warnings.filterwarnings("ignore", category=ad.OldFormatWarning)
        adata = as_read(_read(file, cells_in, whole=path.is_dir()), path.name)
    for sentence in passed_over(path, found) if path.is_dir() else ():
        note(adata, sentence)
    return adata


def as_read(adata: ad.AnnData, name: str) -> ad.AnnData:
    """Bring a matrix into the form that `read_counts` returns. The object may be changed on the way."""
    if 0 in adata.shape:
        raise InputError(f"{name} has {adata.n_obs} cells and {adata.n_vars} genes. It needs some of each.")
    adata = _with_counts(adata, name)
    obs = named(adata.obs, CELL_HEADER)
    adata.obs = obs if obs.index.is_unique and "library" not in adata.uns else obs.set_axis(adata.obs_names)
    adata.obs_names_make_unique()
    if "transcripts" not in adata.uns:  # classes are eqcell's own
        adata.var = with_symbols(adata.var)
        adata = only_genes(adata, name)
    adata.var_names_make_unique()
    return adata


def _read(path: Path, cells_in: str | None, *, whole: bool) -> ad.AnnData:
    """Choose the reader. Each is imported only for its own files, which keeps start-up short."""
    if MARKET.fullmatch(path.name):
        from eqcell.io.matrix_market import read_matrix_market

        return read_matrix_market(path, whole)
    if HDF5.fullmatch(path.name):
        from eqcell.io.hdf5 import read_hdf5

        adata = read_hdf5(path)
        if isinstance(stamp := adata.uns.get("eqcell"), dict) and "format" in stamp:
            check_format(stamp["format"], path)
        if all(old in adata.layers and new not in adata.layers for old, new in _KB_PARTS.items()):
            adata.layers.update({new: adata.layers.pop(old) for old, new in _KB_PARTS.items()})
        return adata
    if TABLE.fullmatch(path.name):
        from eqcell.io.count_table import read_count_table

        return read_count_table(path, cells_in)
    raise InputError(f"{path.name} is not a matrix that eqcell reads. {_remedy(path)}")


def _remedy(path: Path) -> str:
    if found := FROM_R.fullmatch(path.name):
        script = R_SCRIPT.format(load=_R_LOADERS.get(found[1].lower(), "get(load(f[1])[1])"))
        words = ["Rscript", "-e", script, str(path), f"{path.name[: found.start(1) - 1]}_counts"]
        return f"Convert it in R, and give the folder that this makes:\n{shlex.join(words)}"
    if {".tar", ".tgz", ".zip"} & set(path.suffixes):
        return "Unpack it, and give the folder."
    return "Give an .h5ad, .h5, .loom, .mtx, .csv or .tsv file."


def _with_counts(adata: ad.AnnData, name: str) -> ad.AnnData:
    """Put the counts in `X`, from wherever they are. Whole counts anywhere go before estimates."""
    for convert in (as_counts, rounded):
        for place, matrix in _places(adata):
            if not why_not_counts(matrix) and (counts := convert(matrix)) is not None:
                adata = _from_raw(adata, name) if place == ".raw" else adata
                adata.X = counts
                if place != "X":
                    note(adata, f"{name}: X is not counts, so {place} is used.")
                if convert is rounded:
                    note(adata, f"{name} holds estimated counts, which are rounded to whole ones.")
                return adata
    raise InputError(
        f"{name} does not hold counts: it has {why_not_counts(adata.X) or 'negative, missing or too large values'}. "
        "Give the raw counts, in X, in a layer named 'counts' or in .raw."
    )


def _places(adata: ad.AnnData) -> Iterator[tuple[str, Any]]:
    """Yield the matrices that may be the counts, the likeliest first."""
    yield "X", adata.X
    layers = {key: adata.layers[key] for key in adata.layers if key is not None}
    chosen = [key for wanted in _COUNT_LAYERS for key in layers if key.lower() == wanted]
    yield from ((f"the layer {key!r}", layers[key]) for key in chosen)
    if adata.raw is not None:
        yield ".raw", adata.raw.X
    whole = (key for key in layers if key not in (*chosen, *SPLICING_LAYERS) and as_counts(layers[key]) is not None)
    if len(others := [key for key in whole if layers[key].max() > 1]) == 1:  # masks aside
        yield f"the layer {others[0]!r}", layers[others[0]]
    if parts := [key for key in SPLICING_LAYERS if key in layers]:
        yield f"the sum of the layers {some(parts)}", sum(layers[key] for key in parts)


def _from_raw(adata: ad.AnnData, name: str) -> ad.AnnData:
    """Return the cells with the genes of `.raw`, which may be more than the layers have."""
    var = named(adata.raw.var)
    kept = {part: dict(getattr(adata, part)) for part in ("obsm", "obsp", "uns")}
    if var.index.equals(adata.var_names):
        kept |= {part: dict(getattr(adata, part)) for part in ("layers", "varm", "varp")}
        var = pd.concat([var, adata.var.drop(columns=var.columns, errors="ignore")], axis=1)
    whole = ad.AnnData(obs=adata.obs, var=var, **kept)
    if lost := [key for key in adata.layers if key is not None and key not in whole.layers]:
        note(whole, f"{name}: the layers {some(lost)} have other genes than .raw, and are left out.")
    return whole
