"""A count matrix reads the same in every usual form."""

import gzip

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from eqcell import InputError, read_counts
from eqcell.io.tenx import write_tenx

CELLS = ["AAACCTGAGAAACCAT-1", "AAACCTGAGAAACCGC-1", "AAACCTGAGAAACCTA-1"]
GENES = ["ENSG00000000003", "ENSG00000000005", "ENSG00000000419", "ENSG00000000457"]
COUNTS = pd.DataFrame([[0, 3, 1, 0], [0, 0, 0, 0], [2_000_000, 7, 5, 0]], CELLS, GENES)


def saved(folder, X=COUNTS, **parts):
    obs, var = pd.DataFrame(index=CELLS), pd.DataFrame(index=GENES)
    ad.AnnData(np.asarray(X) if isinstance(X, pd.DataFrame) else X, obs, var, **parts).write_h5ad(folder / "m.h5ad")
    return folder / "m.h5ad"


def raw(folder):
    return saved(folder, np.log1p(COUNTS), raw={"X": COUNTS.to_numpy(), "var": pd.DataFrame(index=GENES)})


def market(folder, place="", prefix="", features="features.tsv", antibody=False, suffix=""):
    (folder / place).mkdir(parents=True, exist_ok=True)
    rows = [f"{gene}\tS\tGene Expression" if antibody else f"{gene}\tS" for gene in GENES]
    table = COUNTS.assign(CD3=9) if antibody else COUNTS
    mmwrite(folder / "plain.mtx", sparse.coo_array(table.T))
    texts = {"matrix.mtx": (folder / "plain.mtx").read_text(), "barcodes.tsv": "\n".join(CELLS)}
    texts[features] = "\n".join(rows + ["CD3\tCD3\tAntibody Capture"] * antibody)
    (folder / "plain.mtx").unlink()
    for name, text in texts.items():
        (folder / place / f"{prefix}{name}{suffix}").write_bytes(
            gzip.compress(text.encode()) if suffix else text.encode()
        )
    return folder


def kb(folder):
    (folder / "counts_unfiltered").mkdir()
    stem = folder / "counts_unfiltered/cells_x_genes"
    mmwrite(stem.with_suffix(".mtx"), sparse.coo_array(COUNTS.astype(float)))
    stem.with_suffix(".barcodes.txt").write_text("\n".join(CELLS))
    stem.with_suffix(".genes.txt").write_text("\n".join(GENES))
    return folder


def tenx(folder, version=3):
    write_tenx(folder / "m.h5", sparse.csr_matrix(COUNTS), COUNTS.index, pd.DataFrame(index=GENES))
    with h5py.File(folder / "m.h5", "a") as file:
        if version == 2:
            file.move("matrix/features/id", "matrix/genes")
            file.move("matrix/features/name", "matrix/gene_names")
            del file["matrix/features"]
            file.move("matrix", "GRCh38")
    return folder / "m.h5"


def text(folder, content, name="m.csv"):
    (folder / name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    return folder / name


FORMS = {
    "dense": saved,
    "csc floats": lambda f: saved(f, sparse.csc_matrix(COUNTS, dtype=np.float32)),
    "layer": lambda f: saved(f, np.log1p(COUNTS), layers={"spliced": COUNTS // 2, "Counts": COUNTS}),
    "raw": raw,
    "cell ranger h5": tenx,
    "cell ranger 2 h5": lambda f: tenx(f, 2),
    "cell ranger": lambda f: market(f, "outs/filtered_feature_bc_matrix", antibody=True, suffix=".gz"),
    "cell ranger 2": lambda f: market(f, "filtered_gene_bc_matrices/hg19", features="genes.tsv"),
    "geo": lambda f: market(f, prefix="GSM1_pbmc_", suffix=".gz"),
    "geo file": lambda f: market(market(f, prefix="GSM1_"), prefix="GSM2_") / "GSM2_matrix.mtx",
    "starsolo": lambda f: market(f, "Solo.out/Gene/filtered"),
    "kb": kb,
    "csv": lambda f: text(f, COUNTS.to_csv()),
    "genes in rows": lambda f: text(f, COUNTS.T.to_csv(sep="\t"), "m.tsv.gz"),
    "with totals": lambda f: text(f, pd.concat([COUNTS, COUNTS.sum().to_frame("Total").T]).to_csv()),
    "featureCounts": lambda f: text(f, "# Program\n" + COUNTS.T.assign(Chr="X", Length=9).to_csv(sep="\t"), "m.txt"),
    "from R": lambda f: text(f, COUNTS.T.to_csv(sep=" ", index_label=False, quoting=2), "m.txt"),
    "spreadsheet": lambda f: text(
        f, "\ufeffCounts;;;\r\n;;;\r\n" + COUNTS.T.to_csv(sep=";", lineterminator="\r\n") + ";;;"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_counts(tmp_path, form):
    adata = read_counts(FORMS[form](tmp_path))
    assert adata.to_df().to_dict("split") == COUNTS.to_dict("split")
    assert (adata.X.format, adata.X.dtype, adata.X.nnz) == ("csr", np.int32, 5)


def test_the_source_of_counts_is_said(tmp_path, caplog):
    with caplog.at_level("INFO", "eqcell"):
        read_counts(raw(tmp_path))
    assert "X is not counts, so .raw is used" in caplog.text


def test_estimated_counts_are_rounded(tmp_path):
    assert read_counts(saved(tmp_path, COUNTS.replace({3: 2.6, 7: 7.4}))).to_df().to_dict() == COUNTS.to_dict()


def test_repeated_names_stay_apart_and_a_flag_settles_the_orientation(tmp_path):
    path = text(tmp_path, ",x,y\na,1,2\na,3,4\n")
    with pytest.raises(InputError, match=r"do not tell whether cells are rows.*--cells-in"):
        read_counts(path)
    assert read_counts(path, cells_in="columns").to_df().to_dict() == {"a": {"x": 1, "y": 2}, "a-1": {"x": 3, "y": 4}}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda f: saved(f, np.log1p(COUNTS)), "m.h5ad does not hold counts"),
        (lambda f: saved(f, COUNTS.replace({3: -3})), "m.h5ad does not hold counts"),
        (lambda f: saved(f, COUNTS.replace({3: np.nan})), "m.h5ad does not hold counts"),
        (lambda f: saved(f, uns={"eqcell": {"format": 99}}), "format 99.*Upgrade"),
        (lambda f: text(f, "x", "m.h5ad"), "m.h5ad is not a whole .h5ad"),
        (lambda f: text(f, "x", "m.rds"), "m.rds is not a matrix that eqcell reads"),
        (lambda f: text(f, COUNTS.to_csv().replace(",3,", ",NA,")), "m.csv, line 2: found 'NA'"),
        (lambda f: text(f, COUNTS.to_csv()[:-5]), "m.csv.*cut short"),
        (lambda f: text(f, COUNTS.to_csv(index=False)), "m.csv has counts in its first column"),
        (lambda f: text(f, ""), "m.csv is not a whole table"),
        (lambda f: text(f, "gene;a;b\nx;1.200;3\n"), "1.200 may mark thousands"),
        (lambda f: market(market(f, prefix="a_"), prefix="b_"), "several matrices"),
        (lambda f: market(f, features="other.tsv"), "has no features.tsv beside it"),
        (lambda f: f / "absent.h5ad", "absent.h5ad does not exist"),
    ],
)
def test_what_is_not_counts_is_refused(tmp_path, make, message):
    with pytest.raises(InputError, match=message):
        read_counts(make(tmp_path))


def test_real_fpkm_is_refused(real_data):
    with pytest.raises(InputError, match="does not hold counts"):
        read_counts(real_data / "counts/not_counts/trapnell_hsmm_fpkm.h5ad")


@pytest.mark.parametrize(
    "content",
    [
        "cell,type,age\n{2},B,3\n{0},T,1.5\nother,T,9\n",
        "My cells;;\n\nage;barcode;type\n3;{2};B\n1,5;{0};T\n",
        '"type"\t"age"\n"{2}"\t"B"\t3\n"{0}"\t"T"\t1.5\n',
        ",type,age\n{2},B,3\n{0},T,1.5\n{1},NA,NA\n",
    ],
)
@pytest.mark.parametrize("spelling", ["-1", ".1", ""])
def test_metadata_joins_by_name(tmp_path, content, spelling):
    table = text(tmp_path, content.format(*(cell.replace("-1", spelling) for cell in CELLS)))
    obs = read_counts(saved(tmp_path), metadata=table).obs
    assert obs["type"].astype(object).fillna("none").tolist() == ["T", "none", "B"]
    assert obs["age"].fillna(0).tolist() == [1.5, 0, 3]
    assert sorted(obs) == ["age", "type"]


def test_metadata_keeps_a_column_that_it_contradicts_or_leaves_incomplete(tmp_path):
    obs = pd.DataFrame({"type": ["B", "T", "T"], "age": [1, 2, 3], "lab": ["x", None, None]}, CELLS)
    ad.AnnData(COUNTS.to_numpy(), obs).write_h5ad(tmp_path / "m.h5ad")
    table = text(tmp_path, f"cell,type,age,lab\n{CELLS[0]},NK,1,x\n{CELLS[1]},T,2,y\n")
    found = read_counts(tmp_path / "m.h5ad", metadata=table).obs
    assert sorted(found) == ["age", "age_input", "lab", "type", "type_input"]
    assert (found["type_input"].tolist(), found["age_input"].tolist()) == (["B", "T", "T"], [1, 2, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"Details,Values,\ncell,type,age\n{CELLS[0]},T,1\n", "line 1: column 3 has no name"),
        ("cell,type\nx,T\n", "No column of m.csv names"),
        (f"cell,type\n{CELLS[0]},T\n{CELLS[0]},B\n", "repeats the cell"),
    ],
)
def test_metadata_that_does_not_fit_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_counts(saved(tmp_path), metadata=text(tmp_path, content))
