"""Finding the matrices in a tool's output folder, or in a folder of runs, and naming their samples."""

import re
from collections import defaultdict
from pathlib import Path

from eqcell.errors import InputError, some

# Where the tools keep their main matrix, one level at a time. In each folder the first place that holds one is taken.
_PLACES = """
    tcc.h5ad  study.h5ad

    outs  per_sample_outs
    sample_filtered_feature_bc_matrix.h5  sample_filtered_feature_bc_matrix
    sample_feature_bc_matrix.h5  sample_feature_bc_matrix
    filtered_feature_bc_matrix.h5  filtered_feature_bc_matrix
    filtered_gene_bc_matrices_h5.h5  filtered_gene_bc_matrices/*  filtered_gene_bc_matrices_mex/*
    count  multi/count
    raw_feature_bc_matrix.h5  raw_feature_bc_matrix  raw_gene_bc_matrices_h5.h5  raw_gene_bc_matrices/*

    Solo.out  Gene  GeneFull  GeneFull_Ex50pAS  GeneFull_ExonOverIntron  Velocyto  Transcript3p  SJ
    filtered/matrix.mtx*  filtered/spliced.mtx*  raw/matrix.mtx*  raw/spliced.mtx*

    counts_filtered  counts_unfiltered

    simpleaf_quant  af_quant  alevin/quants_mat.mtx*  alevin/quants.h5ad

    all-sample  all-well  DGE_filtered  DGE_unfiltered
""".split()  # noqa: SIM905  eqcell, Cell Ranger, STARsolo, kb, alevin-fry, Parse
_DEPTH = 7

PACKED = r"(\.(gz|bz2|xz|zst))?"
MARKET = re.compile(rf"(?i).*\.mtx(\.txt)?{PACKED}")
HDF5 = re.compile(rf"(?i).*\.(h5ad|h5|hdf5|loom){PACKED}")
TABLE = re.compile(rf"(?i).*\.(csv|tsv|txt|tab|dge|st|counts?){PACKED}")
FROM_R = re.compile(rf"(?i).*\.(rds|rda|rdata|robj|qs|h5seurat){PACKED}")
_EXTENSIONS = re.compile(
    rf"(?i)(\.(mtx|h5ad|h5|hdf5|loom|csv|tsv|txt|tab|st|rds|rda|rdata|robj|qs|h5seurat))+{PACKED}$"
)
_SCALED = "normali[sz]ed|logcounts|tpm|cpm|[fr]pkm"
# What tools call their files and folders, at the end of a name. The rest of it is the sample's.
_TOOLS_WORDS = re.compile(
    rf"""(?ix) ( (^|[._ -])
    ( (sample_)?((filtered|raw)_)?(feature|gene)_bc_matri(x|ces)(_h5|_mex)? | (un)?filtered | raw | matrix | counts?
    | outs | per_sample_outs | multi | cells_x_[a-z]+(\.[a-z]+)? | quants(_mat)? | af_quant | simpleaf_quant | alevin
    | umis? | dge | scrna | {_SCALED}
    | gene | genefull\w* | sj | transcript3p | velocyto | (un)?spliced | ambiguous
    | uniqueandmult-[a-z]+ | all-(sample|well) | adata
    ) | [._ -]?solo\.out )+ $"""
)
_LIST = re.compile(r"(?i)(barcodes|features|(^|GSE\d+[._-]|all_)genes|(gene|cell|row|col)_?names)$")
# Of a sample's files, these are taken last: scaled values, all barcodes, a part of the counts, shared-out reads.
_LESSER = [re.compile(rf"(?i)(?<![a-z])({words})(?![a-z])") for words in (_SCALED, "raw|unfiltered")]
_PARTS = ("total", "", "mature", "spliced", "cell", "nucleus", "nascent", "unspliced", "ambiguous", "uniqueandmult")
PART = re.compile(
    r"(?i)((?<=^cells_x_genes\.)(?:total|mature|nascent|cell|nucleus)|(?<![a-z])(?:(?:un)?spliced|ambiguous|uniqueandmult))"
    r"(?=(-\w+|[._]matrix)?\.mtx)"
)


def matrices_in(path: Path, notes: list[str] | None = None) -> dict[str, Path]:
    """Return what to give `read_counts` for each sample in a file or folder, by the sample's name.

    What a folder of several samples holds besides is added to `notes`. Of a single sample, its reader says that.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    found = matrix_files(path) if path.is_dir() else {"": path}
    own = _name_of(path)
    if len(found) == 1:
        [(name, matrix)] = found.items()
        return {name if name and "per_sample_outs" in matrix.relative_to(path).parts else own: path}
    if notes is not None:
        notes += passed_over(path, found)
    return {name or own: _as_given(matrix) for name, matrix in found.items()}


def matrix_files(folder: Path) -> dict[str, Path]:
    """Return each sample's matrix file. A sample that nothing below the folder names is called ""."""
    if not (found := _below(folder, _DEPTH)):
        raise InputError(
            f"{folder.name} holds no matrix. Give the output of Cell Ranger, STARsolo, kb, alevin-fry or Parse, "
            "or a folder of .mtx, .h5, .h5ad or .loom files or of tables."
        )
    return found


def sample_name(name: str) -> str:
    """Strip a file's name of its extensions and of the words that its tool put there."""
    return _TOOLS_WORDS.sub("", _EXTENSIONS.sub("", name))


def _name_of(path: Path) -> str:
    path = path.absolute() if path.name not in ("", "..") else path.resolve()
    names = (sample_name(part.name) for part in (path, *path.parents) if "_bc_matrices" not in part.parent.name)
    return next(filter(None, names), path.name)


def passed_over(folder: Path, found: dict[str, Path]) -> list[str]:
    """Say what else might have been meant as a sample. A tool's own folder has much that is not."""
    used = {path.relative_to(folder).parts[0] for path in found.values()}

    def is_likely(path: Path) -> bool:
        if not path.is_dir():
            return bool(HDF5.fullmatch(path.name) or (len(used) > 1 and _is_table(path)))
        inner = (child.name for child in path.iterdir())
        return len(used) > 1 or any(name == "outs" or MARKET.fullmatch(name) or HDF5.fullmatch(name) for name in inner)

    others = (path for path in sorted(folder.glob("[!.]*")) if path.name not in used)
    known = {"", "molecule_info", *found}
    unused = [path.name for path in others if sample_name(path.name) not in known and is_likely(path)]
    return [f"{folder.name}: no sample is taken from {some(unused)}."] if unused else []


def _as_given(matrix: Path) -> Path:
    """A part of the counts stands for the whole only through its folder."""
    return matrix.parent if PART.search(matrix.name) and len(matrix_files(matrix.parent)) == 1 else matrix


def _below(folder: Path, depth: int) -> dict[str, Path]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    markets = [path for path in entries if MARKET.fullmatch(path.name) and not path.is_dir()]
    for place in _PLACES if depth and not markets else ():
        held = [_below(path, depth - 1) if path.is_dir() else {"": path} for path in sorted(folder.glob(place))]
        if len(held := list(filter(None, held))) > 1 and place.endswith("/*"):
            raise InputError(f"{folder.name} holds a matrix for each of several genomes. Give the .h5, or one of them.")
        if held:
            return held[0]
    if any(not sample_name(path.name) for path in markets) and len(own := _best(markets, folder)) == 1:
        return own  # a tool's own folder, where other files are copies or results

    files = [path for path in entries if path in markets or _is_matrix(path)]
    found = _best(files, folder)
    for inner in filter(Path.is_dir, entries if depth else []):
        below, outer = _below(inner, depth - 1), sample_name(inner.name)
        for name, path in below.items():
            name = outer or name if len(below) == 1 else "_".join(filter(None, (outer, name)))
            found[name] = _first([found[name], path], folder) if name in found else path
    return dict(sorted(found.items()))


def _is_table(path: Path) -> bool:
    return bool(TABLE.fullmatch(path.name)) and not _LIST.search(_EXTENSIONS.sub("", path.name))


def _is_matrix(path: Path) -> bool:
    if path.is_dir() or path.name.endswith("molecule_info.h5"):
        return False
    if _is_table(path):
        from eqcell.io.count_table import is_count_table

        return is_count_table(path)
    return bool(HDF5.fullmatch(path.name) or FROM_R.fullmatch(path.name))


def _best(files: list[Path], folder: Path) -> dict[str, Path]:
    by_name = defaultdict(list)
    for path in files:
        by_name[sample_name(path.name)].append(path)
    return {name: _first(paths, folder) for name, paths in by_name.items()}


def _first(paths: list[Path], folder: Path) -> Path:
    """Choose among the files of one sample, or refuse if nothing speaks for one."""

    def rank(path: Path) -> tuple[int, ...]:
        name, part = str(path.relative_to(folder)), PART.search(path.name)
        order = _PARTS.index(part[1].lower() if part else "")
        lesser = (bool(words.search(name)) for words in _LESSER)
        return *lesser, order, *(mark not in name for mark in ("filtered", "_tcc.", "_bc_matrix.h5"))

    best, *others = sorted(paths, key=rank)
    if rivals := [path for path in others if rank(path) == rank(best) and path.with_suffix("") != best]:
        names = some(path.relative_to(folder) for path in (best, *rivals))
        raise InputError(f"{folder.name} holds several matrices of one sample: {names}. Give one, or a sheet.")
    return best
