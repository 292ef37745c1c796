"""What the tools, GEO and R make of one matrix reads as that matrix."""

import gzip
import io

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from eqcell import InputError, read_counts
from eqcell.io.folders import matrices_in
from eqcell.io.tenx import write_tenx

CELLS = sorted("".join(row) + "-1" for row in np.random.default_rng(0).choice(list("ACGT"), (24, 16)))
IDS = [f"ENSG{i:011d}" for i in range(30)]
SYMBOLS = ["MT-CO1", "ACTB", "adt-1", *(f"ABC{i}" for i in range(27))]
FEATURES = [f"{gene}\t{symbol}\tGene Expression" for gene, symbol in zip(IDS, SYMBOLS, strict=True)]
X = np.random.default_rng(1).poisson(2, (24, 30))
TABLE = pd.DataFrame(X, CELLS, IDS)
PARTS = {"spliced": X - X // 2 - X // 3, "unspliced": X // 2, "ambiguous": X // 3}
SCALED = np.log1p(1e4 * X / X.sum(axis=1, keepdims=True))


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = lines if isinstance(lines, bytes) else (lines if isinstance(lines, str) else "\n".join(lines)).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def mtx(path, matrix):
    mmwrite(text := io.BytesIO(), sparse.coo_matrix(matrix))
    return write(path, text.getvalue())


def trio(folder, names="matrix.mtx.gz barcodes.tsv.gz features.tsv.gz", cells=CELLS, genes=FEATURES, matrix=X.T):
    paths = [folder / name for name in names.split()]
    write(paths[1], cells), write(paths[2], genes)
    return mtx(paths[0], matrix)


def h5ad(folder, matrix=X, genes=IDS, name="m.h5ad", parts=None, **columns):
    ad.AnnData(matrix, pd.DataFrame(index=CELLS), pd.DataFrame(columns, genes), **parts or {}).write_h5ad(folder / name)
    return folder / name


def tenx(path, matrix=X):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_tenx(path, sparse.csr_matrix(matrix), pd.Index(CELLS), pd.DataFrame({"symbol": SYMBOLS}, IDS))
    return path


def inside(place, make=trio):
    return lambda folder: make(folder / place) and folder


def listed(genes, cells=CELLS, names="matrix.mtx barcodes.tsv genes.tsv"):
    return lambda folder: trio(folder, names, cells, genes)


def joined(form):
    return list(map(form.format, IDS, SYMBOLS, range(1, 31)))


def parse(folder):
    cells, genes = (
        ["bc_wells,sample", *(f"{c},one" for c in CELLS)],
        ["gene_id,gene_name,genome", *joined("{},{},hg38")],
    )
    for sample in ("all-sample", "one"):
        trio(folder / sample / "DGE_filtered", "count_matrix.mtx cell_metadata.csv all_genes.csv", cells, genes, X)
    return folder


def loom(folder):
    with h5py.File(folder / "m.loom", "w") as file:
        file.update({"matrix": X.T.astype("f4"), "col_attrs/CellID": CELLS, "row_attrs/Accession": IDS})
        file.update({"row_attrs/Gene": np.array(SYMBOLS, "S"), **{f"layers/{k}": v.T for k, v in PARTS.items()}})
    return folder / "m.loom"


def from_r(folder, unknown):
    path = h5ad(folder, SCALED[:, :9], IDS[:9], parts={"raw": {"X": X, "var": pd.DataFrame(index=IDS)}})
    with h5py.File(path, "r+") as file:
        del file["raw/var"]
        file.update({"raw/var/_index": IDS, "raw/var/name": SYMBOLS})
        file.attrs.clear(), file["raw"].attrs.clear()
        if unknown:
            file.create_group("uns/tool").attrs.update({"encoding-type": "s4", "encoding-version": "0.1.0"})
    return path


def kb_nac(folder):
    for word, part in zip(("mature", "nascent", "ambiguous"), PARTS.values(), strict=True):
        names = f"cells_x_genes.{word}.mtx cells_x_genes.barcodes.txt cells_x_genes.genes.txt"
        trio(folder / "counts_unfiltered", names, genes=IDS, matrix=part)
    write(folder / "counts_unfiltered/cells_x_genes.genes.names.txt", SYMBOLS)
    return folder


def kb_lamanno(folder):
    for word, part in PARTS.items():
        order = slice(None, None, 1 if word == "spliced" else -1)
        trio(folder, f"{word}.mtx {word}.barcodes.txt {word}.genes.txt", CELLS[order], FEATURES, part[order])
    return folder


def velocyto(folder):
    for word, part in PARTS.items():
        trio(folder / "Solo.out/Velocyto/filtered", f"{word}.mtx barcodes.tsv features.tsv", matrix=part.T)
    return folder


def old_velocyto(folder):
    lines = [f"{g + 1} {c + 1} {' '.join(str(part[c, g]) for part in PARTS.values())}" for c, g in np.argwhere(X)]
    head = ["%%MatrixMarket matrix coordinate integer general", "%", f"30 24 {len(lines)}"]
    return write(trio(folder), head + lines)


def alevin_fry(folder):
    genes = [gene + status for status in ("", "-U", "-A") for gene in IDS]
    names = "quants_mat.mtx quants_mat_rows.txt quants_mat_cols.txt"
    trio(folder / "af_quant/alevin", names, CELLS, genes, np.hstack([*PARTS.values()]).astype(float))
    write(folder / "af_quant/gene_id_to_name.tsv", joined("{}\t{}"))
    return folder


WITH_PARTS = {
    "kb nac": kb_nac,
    "kb nac total": lambda f: mtx(kb_nac(f) / "counts_unfiltered/cells_x_genes.total.mtx", X),
    "kb lamanno": kb_lamanno,
    "kb h5ad": lambda f: h5ad(
        f,
        parts={"layers": dict(zip(("mature", "nascent", "ambiguous"), PARTS.values(), strict=True))},
        gene_name=SYMBOLS,
    ),
    "scvelo": lambda f: h5ad(f, SCALED, parts={"layers": PARTS}, Gene=SYMBOLS),
    "velocyto": velocyto,
    "gene and velocyto": lambda f: inside("Solo.out/Gene/filtered")(velocyto(f)),
    "old velocyto": old_velocyto,
    "alevin-fry": alevin_fry,
    "loom": loom,
}
FORMS = WITH_PARTS | {
    "multi": inside("outs/per_sample_outs/one/count/sample_filtered_feature_bc_matrix"),
    "aggr": inside("outs/count/filtered_feature_bc_matrix.h5", tenx),
    "genefull": inside("oneSolo.out/GeneFull_Ex50pAS/raw"),
    "parse": parse,
    "geo dots": listed(FEATURES, names="GSM1.a.counts.mtx.gz GSM1.a.cellnames.txt.gz GSM1.a.genenames.txt.gz"),
    "geo word first": listed(
        FEATURES, names="GSM1_matrix_T_cells.mtx GSM1_barcodes_T_cells.tsv GSM1_genes_T_cells.tsv"
    ),
    "geo shared": listed(FEATURES, names="GSE1_RAW/GSM1_matrix.mtx GSE1_RAW/GSM1_barcodes.tsv GSE1_mouse_genes.tsv"),
    "expression atlas": listed(joined("{}\t{}"), names="E-1.counts.mtx E-1.counts.mtx_cols E-1.counts.mtx_rows"),
    "spaces": listed(joined("{} {}")),
    "commas": listed(joined("{},{}")),
    "swapped": listed(joined("{1}\t{0}")),
    "write.table": listed(
        ['"V1" "V2"', *joined('"{2}" "{0}" "{1}"')], ['"x"', *(f'"{i}" "{c}"' for i, c in enumerate(CELLS, 1))]
    ),
    "headers": listed(["symbol\tgene_id", *joined("{1}\t{0}")], ["barcode", *CELLS]),
    "cellxgene": lambda f: h5ad(f, feature_name=[f"MT-CO1_{IDS[0]}", *SYMBOLS[1:]], feature_type="protein_coding"),
    "gzipped h5ad": lambda f: write(f / "m.h5ad.gz", h5ad(f, gene_symbols=SYMBOLS).read_bytes()),
    "only layers": lambda f: h5ad(f, None, parts={"layers": {"counts": X, "data": SCALED}}, Symbol=SYMBOLS),
    "seuratdisk": lambda f: from_r(f, False),
    "unknown encoding": lambda f: from_r(f, True),
    "id|symbol": lambda f: write(f / "m.csv", TABLE.set_axis(joined("{}|{}"), axis=1).to_csv()),
    "symbol_id": lambda f: write(f / "m.csv", TABLE.set_axis(joined("{1}_{0}"), axis=1).T.to_csv()),
    "id.symbol": lambda f: write(f / "m.csv", TABLE.set_axis(joined("{}.{}"), axis=1).to_csv()),
    "symbol.id": lambda f: write(f / "m.csv", TABLE.set_axis(joined("{1}.{0}"), axis=1).to_csv()),
    "id (symbol)": lambda f: write(f / "m.csv", TABLE.set_axis(joined("{} ({})"), axis=1).to_csv()),
    "id|symbol|type": lambda f: write(f / "m.csv", TABLE.set_axis(joined("{}|{}|lncRNA"), axis=1).to_csv()),
    "biomart": lambda f: write(f / "m.csv", TABLE.T.assign(HGNC=SYMBOLS, start_position=9, gene_end=99).to_csv()),
    "any header": lambda f: h5ad(f, gene_name="a long name", **{"gene_symbols-0": SYMBOLS}),
    "a mask": lambda f: h5ad(f, SCALED, parts={"layers": {"seen": X > 0, "mine": X}}, Symbol=SYMBOLS),
    "bins and raw": lambda f: h5ad(
        f, SCALED, parts={"layers": {"bins": X // 2}, "raw": {"X": X, "var": pd.DataFrame(index=IDS)}}, Symbol=SYMBOLS
    ),
    "symbols last": lambda f: write(f / "m.csv", TABLE.T.assign(gene_name=SYMBOLS, note=["a"] + [""] * 29).to_csv()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cells_genes_and_symbols(tmp_path, form):
    path = FORMS[form](tmp_path)
    adata = read_counts(path)
    assert adata.to_df().to_dict("split") == TABLE.to_dict("split")
    assert adata.var["symbol"].tolist() == SYMBOLS
    for name, part in PARTS.items() if form in WITH_PARTS else ():
        assert (sparse.csr_matrix(adata.layers[name]).toarray() == part).all()
    assert list(matrices_in(path).values()) == [path]
    adata.write_h5ad(tmp_path / "again.h5ad")


LONG = TABLE.rename_axis(index="cell", columns="gene").stack().rename("count").reset_index().query("count > 0")


@pytest.mark.parametrize(
    "text",
    [
        LONG[["gene", "cell", "count"]].to_csv(sep="\t", index=False),
        LONG.set_axis(["Var1", "Var2", "value"], axis=1).to_csv(),
        LONG.to_csv(index=False, header=False).replace("-1,", "-1 ,", 1),
        "## BD\nCell_Index,Gene,RSEC_Adjusted_Molecules,Reads\n" + LONG.assign(n=9).to_csv(index=False, header=False),
    ],
    ids=["umi-tools", "melted", "no header", "rhapsody"],
)
def test_a_line_for_each_count(tmp_path, text):
    assert read_counts(write(tmp_path / "m.txt.gz", text)).to_df().to_dict() == TABLE.to_dict()


def test_htseq_has_no_header(tmp_path):
    adata = read_counts(
        write(tmp_path / "A01.txt", TABLE.T.iloc[:, :1].to_csv(sep="\t", header=False) + "__no_feature\t9")
    )
    assert adata.to_df().to_dict("split") == TABLE.iloc[:1].set_axis(["A01"]).to_dict("split")


def test_splice_junctions_are_named_by_their_place(tmp_path):
    trio(tmp_path / "Solo.out/SJ/raw", genes=[f"chr1\t{i}\t99\t2\t1\t1\t5\t0\t30" for i in range(30)])
    adata = read_counts(tmp_path)
    assert adata.var_names[3] == "chr1:3-99:-"
    assert "splice junctions" in adata.uns["eqcell_notes"][0]


@pytest.mark.parametrize(
    ("name", "declared", "kind"),
    [
        ("CD3", "Antibody Capture", "antibodies"),
        ("CD3", "ADT", "antibodies"),
        ("g1", "CRISPR Guide Capture", "guides"),
        ("t1", "Multiplexing Capture", "hashtags"),
        ("x", "Custom", "other_features"),
        ("CD3_TotalSeqB", "", "antibodies"),
        ("CD3|CD3E|AHS0033|pAbO", "", "antibodies"),
        ("anti-human CD3", "", "antibodies"),
        ("CD3 (Ab)", "", "antibodies"),
        ("sgTP53_1", "", "guides"),
        ("HTO_A", "", "hashtags"),
        ("TP53_sgRNA1", "", "guides"),
        ("STAT1g1", "", "guides"),
        ("eGFPg1", "", "guides"),
        ("TP53-guide2", "", "guides"),
        ("N_unmapped", "", "summaries"),
        ("no_feature", "", "summaries"),
        ("Unassigned_NoFeatures", "", "summaries"),
    ],
)
def test_what_is_no_gene_is_set_aside_and_said(tmp_path, name, declared, kind):
    table = TABLE.assign(**{name: 500})
    paths = [
        h5ad(tmp_path, table.to_numpy(), table.columns, feature_types=["Gene Expression"] * 30 + [declared]),
        trio(tmp_path, genes=[*FEATURES, f"{name}\t{name}\t{declared}"], matrix=table.T),
        *([] if declared else [write(tmp_path / "m.tsv", table.T.to_csv(sep="\t"))]),
    ]
    for adata in map(read_counts, paths):
        assert adata.to_df().to_dict() == TABLE.to_dict()
        assert adata.obsm[kind].to_dict() == table[[name]].to_dict()
        assert f"obsm[{kind!r}]" in adata.uns["eqcell_notes"][0]


def test_genes_that_are_named_much_like_guides_stay(tmp_path):
    genes = ["Eif4g1", "Atp5g3", "S100g", "AT1g01010", "TRINITY_DN10_c0_g1", "g1", "PLA2G5", *IDS[7:]]
    assert read_counts(h5ad(tmp_path, genes=genes)).var_names.tolist() == genes


@pytest.mark.parametrize("cells_in", ["rows", "columns"])
def test_other_numbers_at_a_tables_edges_describe_its_rows(tmp_path, cells_in):
    table = TABLE if cells_in == "rows" else TABLE.T
    numbers = {
        "RIN score": np.arange(len(table)) / 8,
        "n_exons": 1 + np.arange(len(table)),
        "shift": -1,
        "condition": 0,
    }
    numbers = pd.DataFrame(numbers, table.index)
    adata = read_counts(
        write(tmp_path / "m.csv", pd.concat([numbers.iloc[:, :2], table, numbers.iloc[:, 2:]], axis=1).to_csv())
    )
    assert adata.to_df().to_dict("split") == TABLE.to_dict("split")
    assert (adata.obs if cells_in == "rows" else adata.var)[list(numbers)].astype(float).equals(numbers.astype(float))
    assert "'n_exons'" in adata.uns["eqcell_notes"][0]


@pytest.mark.parametrize(("genes", "last"), [(SYMBOLS, "INS1"), (IDS, "ERCC-00171"), (IDS, "ACTB")])
def test_a_gene_that_every_cell_has_is_no_description(tmp_path, genes, last):
    table = TABLE.set_axis(genes, axis=1).assign(tdTomato=X[:, 0] // 2, **{last: 9})
    assert read_counts(write(tmp_path / "m.csv", table.to_csv())).var_names.tolist() == list(table)


def test_a_few_single_molecules_are_counts(tmp_path):
    assert read_counts(h5ad(tmp_path, np.eye(24, 30))).X.sum() == 24


def test_all_else_stays_when_counts_come_from_a_layer(tmp_path):
    parts = {"layers": {"counts": X, "mine": SCALED}, "obsm": {"X_umap": SCALED[:, :2]}, "raw": {"X": SCALED}}
    adata = read_counts(h5ad(tmp_path, SCALED, [*IDS[:-1], "HTO1"], parts=parts, chromosome="1"))
    assert (adata.layers["mine"] == SCALED[:, :-1]).all()
    assert (adata.raw.X == SCALED).all()
    assert (set(adata.obsm), list(adata.var)) == ({"X_umap", "hashtags"}, ["chromosome"])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.log2(X + 1), r"log2\(count \+ 1\)"),
        (np.log2(X + 1).round(2), "log2"),
        (np.log2(X + 1).round(1), "log2"),
        (np.sqrt(X), "square roots"),
        (np.sign(X), "only 0 and 1"),
        (np.rint(1e6 * X / X.sum(axis=1, keepdims=True)), "scaled to 1,000,000"),
    ],
)
def test_values_that_are_often_whole_need_not_be_counts(tmp_path, values, cause):
    with pytest.raises(InputError, match=f"does not hold counts.*{cause}"):
        read_counts(h5ad(tmp_path, values))
    assert (read_counts(h5ad(tmp_path, values, parts={"layers": {"counts": X}})).X.toarray() == X).all()


def test_a_folder_of_runs_gives_each_sample_once(tmp_path):
    tenx(tmp_path / "a/outs/filtered_feature_bc_matrix.h5"), tenx(tmp_path / "a/outs/raw_feature_bc_matrix.h5", 2 * X)
    tenx(tmp_path / "b_filtered_feature_bc_matrix.h5"), tenx(tmp_path / "b_raw_feature_bc_matrix.h5", 2 * X)
    h5ad(tmp_path, name="c.h5ad"), write(tmp_path / "d_counts.csv.gz", TABLE.T.to_csv()), velocyto(tmp_path / "e")
    for sample in "12":
        trio(tmp_path / f"f/outs/per_sample_outs/{sample}/count/sample_filtered_feature_bc_matrix")
    write(tmp_path / "cells.csv", pd.DataFrame({"age": 3, "type": "T"}, CELLS).to_csv()), write(tmp_path / "z/log", "")
    write(tmp_path / "d_normalized_counts.csv", np.log1p(TABLE.T).to_csv())
    write(tmp_path / "GSM1_positions.csv", [f"{cell},1,1,{i}" for i, cell in enumerate(CELLS)])
    found = matrices_in(tmp_path, notes := [])
    assert list(found) == ["a", "b", "c", "d", "e", "f_1", "f_2"]
    assert all((read_counts(path).X.toarray() == X).all() for path in found.values())
    assert "no sample is taken from 'GSM1_positions.csv', 'cells.csv', 'z'" in notes[0]
    assert list(matrices_in(tmp_path / "a/outs/filtered_feature_bc_matrix.h5")) == ["a"]


def test_each_matrix_of_a_series_finds_its_own_barcodes(tmp_path):
    samples = ["s_1", "s_1_2", "s_2_1"]
    for sample in samples:
        trio(tmp_path, f"{sample}-matrix.mtx {sample}-barcodes.tsv GSE1_features.tsv", [sample + c for c in CELLS])
    found = {name: read_counts(path).obs_names[0] for name, path in matrices_in(tmp_path).items()}
    assert found == {sample: sample + CELLS[0] for sample in samples}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda f: trio(f, cells=[*CELLS, "ACGTACGTACGT"]), "has 25 barcodes"),
        (
            lambda f: trio(f, "a.mtx b_barcodes.tsv genes.tsv") and mtx(f / "b.mtx", X) and f / "a.mtx",
            "no barcodes.tsv",
        ),
        (lambda f: write(f / "m.csv", pd.concat([LONG, LONG]).to_csv(index=False)), "twice"),
        (lambda f: write(f / "m.csv", LONG.assign(umis=1).to_csv(index=False)), "Head one column count"),
        (lambda f: write(f / "my data.rds", "x"), r"Rscript -e .*readRDS.*my data.rds' 'my data_counts'"),
        (lambda f: write(f / "GSE1_RAW.tar", "x"), "Unpack it"),
        (lambda f: h5ad(f) and write(f / "m.csv", TABLE.to_csv()) and f, "several matrices of one sample"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, make, message):
    with pytest.raises(InputError, match=message):
        read_counts(make(tmp_path))


@pytest.mark.parametrize(("column", "names"), [(CELLS, CELLS), (["A01"] * 24, list(map(str, range(24))))])
def test_numbered_cells_take_the_names_in_a_column_if_those_differ(tmp_path, column, names):
    ad.AnnData(X, pd.DataFrame({"barcodes": column}).rename(index=str)).write_h5ad(tmp_path / "m.h5ad")
    assert read_counts(tmp_path / "m.h5ad").obs_names.tolist() == names


def test_kb_gives_its_classes(tmp_path):
    place = tmp_path / "counts_unfiltered"
    classes = [f"{i}\t{i}" for i in range(30)]
    trio(place, "cells_x_tcc.mtx cells_x_tcc.barcodes.txt cells_x_tcc.ec.txt", genes=classes, matrix=X)
    write(tmp_path / "transcripts.txt", joined("t{2}")), write(tmp_path / "t2g.txt", joined("t{2}\t{0}\t{1}"))
    adata = read_counts(tmp_path)
    assert (adata.X.toarray() == X).all()
    assert adata.var["transcripts"].tolist() == joined("t{2}")


def test_the_versions_of_ids_are_no_symbols(tmp_path):
    adata = read_counts(h5ad(tmp_path, genes=joined("{0}.{2}")))
    assert (adata.var_names.tolist(), list(adata.var)) == (joined("{0}.{2}"), [])
