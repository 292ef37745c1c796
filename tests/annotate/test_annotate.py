"""Naming, on counts drawn here with markers from the textbooks."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import eqcell
from eqcell.analysis.step import run_step
from eqcell.errors import InputError
from eqcell.io.exchange import hand_on, take_over
from eqcell.steps.annotate import genes
from eqcell.steps.annotate.options import CATALOGUE, Options
from eqcell.steps.annotate.run import run
from eqcell.study import Result, Study

BLOOD = "PTPRC CORO1A LAPTM5 CD53 "
T_CELL = BLOOD + "CD3D CD3E CD3G TRAC CD2 LCK "
ISLET = "EPCAM KRT8 KRT18 CHGA CHGB SCG2 SCG5 CPE PCSK1N ISL1 PAX6 SCGN "
TYPES = {
    "1a": T_CELL + "CD4 CD40LG IL7R LTB MAL",
    "1b": T_CELL + "CD8A CD8B NKG7 CCL5 CTSW",
    "2a": BLOOD + "CD79A CD79B MS4A1 CD19 BANK1 PAX5 CD74 HLA-DRA",
    "3a": ISLET + "INS IAPP MAFA NKX6-1 PDX1 HADH",
    "4a": ISLET + "GCG ARX IRX2 TTR GC MAFB",
    "5a": "NOVEL1 NOVEL2 NOVEL3 NOVEL4 NOVEL5",
}
NAMES = ["CD4 T cell", "CD8 T cell", "B cell", "beta cell", "alpha cell", ""]
TREE = {"L1": "", "L2": "L1", "L3": "L1", "1": "L2", "2": "L2", "L4": "L3", "5": "L3", "3": "L4", "4": "L4"}
TREE |= {leaf: leaf[0] for leaf in TYPES}


def drawn(types=TYPES, cells=40, seed=0, depth=1.0):
    """Markers are abundant in their types and a trace in the others, among 3,000 genes that are alike in all."""
    markers = sorted(set(" ".join(TYPES.values()).split()))
    common = np.random.default_rng(0).lognormal(-1, 1.2, 3000)
    rates = [[*(8.0 if gene in own.split() else 0.02 for gene in markers), *common] for own in types.values()]
    counts = np.random.default_rng(seed).poisson(np.repeat(rates, cells, axis=0) * depth)
    leaves = np.repeat(list(types), cells)
    obs = pd.DataFrame({"cluster": [leaf[0] for leaf in leaves], "subcluster": leaves}).rename(index=str)
    var = pd.DataFrame(index=[*markers, *(f"G{i}" for i in range(len(common)))])
    return ad.AnnData(sparse.csr_matrix(counts, dtype=np.int32), obs, var)


def annotated(adata, doublets=None, decontaminated=None, **options):
    study = Study.of(adata)
    if decontaminated is not None:
        study.add("ambient", Result(layers={"decontaminated": decontaminated}))
    study.results["cluster"] = Result(tables={"tree": pd.DataFrame(TREE.items(), columns=["node", "parent"])})
    if doublets is not None:
        study.results["quality"] = Result(obs={"doublet": doublets})
    return run(study, Options(**options))


def names_in(result, cells=40):
    return list(result.obs["predicted_type"][::cells])


@pytest.fixture(scope="module")
def found():
    return annotated(drawn())


def test_types_are_named_and_an_unknown_one_is_not(found):
    assert names_in(found) == NAMES
    assert list(found.obs["ontology_id"][::40]) == [f"CL:0000{n}" for n in (624, 625, 236, 169, 171)] + [""]
    assert (found.figures["species"], found.figures["tissues"]) == ("human", ["pancreas"])


def test_a_node_is_named_as_far_as_its_cells_agree(found):
    table = found.tables["cell_types"].set_index("node")
    assert list(table.loc[["1", "L2", "L4", "L1"], "predicted_type"]) == ["T cell", "lymphocyte", "islet cell", ""]
    assert table.loc["1", "runner_up"].endswith(("CD4 T cell", "CD8 T cell"))
    assert set(table.loc["3", "markers_for"].split()) <= set(TYPES["3a"].split())
    assert "INS" in table.loc["3", "markers_for"].split()


def test_a_node_does_not_take_the_name_of_its_majority():
    adata = drawn()
    table = annotated(adata[np.r_[0:50, 80:240]].copy()).tables["cell_types"].set_index("node")
    assert table.loc["1", "predicted_type"] == "T cell"


def test_the_evidence_against_and_the_missing_markers_are_listed():
    types = TYPES | {"2a": TYPES["2a"].replace("BANK1", "CD3E")}
    row = annotated(drawn(types)).tables["cell_types"].set_index("node").loc["2"]
    assert list(row[["predicted_type", "markers_against", "markers_missing"]]) == ["B cell", "CD3E", "BANK1"]


def test_a_given_tissue_rules_out_the_types_of_others():
    assert names_in(annotated(drawn(), tissue="prostate"))[3:5] == ["endocrine cell"] * 2


def test_a_study_of_one_type_is_named():
    assert names_in(annotated(drawn({"3a": TYPES["3a"]}))) == ["beta cell"]


@pytest.mark.parametrize("spelling", ["lower", "ensembl", "symbol column", "dots"])
def test_genes_may_be_spelt_in_any_way(spelling):
    adata, table = drawn(), pd.read_csv(CATALOGUE.with_name("genes.tsv"), sep="\t").query("species == 'human'")
    ids = dict(zip(table["symbol"], table["ensembl_id"] + ".12", strict=True))
    if spelling == "symbol column":
        adata.var["symbol"] = adata.var_names
    change = {"lower": str.lower, "ensembl": lambda name: ids.get(name, name), "dots": lambda n: n.replace("-", ".")}
    adata.var_names = adata.var_names.map(change.get(spelling, lambda name: f"id_{name}"))
    assert names_in(result := annotated(adata)) == NAMES
    assert "IAPP" in result.tables["cell_types"].set_index("node").loc["3", "markers_for"].upper()


@pytest.mark.parametrize(
    ("names", "species"),
    [
        ("ENSMUSG00000031162 ENSMUSG00000032093", "mouse"),
        ("H2-K1 CD3E 1700056E22RIK", "mouse"),
        ("Hla-a Cd3e C1orf21", "human"),
        ("hg19_HLA-A hg19_CD3E", "human"),
        ("Ly6c2 Siglech Cd3e", "mouse"),
        ("RT1-A1 RT1-Da Cd3e Cd4", None),
        ("si:ch211-1a19.3 zgc:101000 cd4", None),
        ("ENSRNOG00000016069", None),
    ],
)
def test_the_species_is_told_by_its_genes(names, species):
    assert genes.species_of([genes.spelt(names.split())]) == species


def test_another_species_gets_markers_and_a_reason_but_no_names():
    adata = drawn()
    adata.var_names = adata.var_names.str.replace(r"^G(\d)", r"RGD130\1", regex=True)
    result = annotated(adata)
    assert set(result.obs["predicted_type"]) == {""}
    assert "not named like human or mouse" in result.alerts[0]
    assert len(result.tables["cluster_markers"])
    assert names_in(annotated(adata, species="human")) == NAMES


def test_shuffled_gene_names_give_no_name():
    adata = drawn()
    known = pd.Index(sorted(set(genes.aliases("human").values())))
    names = [*known, *(f"G{i}" for i in range(adata.n_vars - len(known)))]
    for seed in range(5):
        adata.var_names = np.random.default_rng(seed).permutation(names)
        assert set(annotated(adata).obs["ontology_id"]) == {""}


def test_doublets_and_soup_shape_no_name():
    adata = drawn()
    clean, adata.X = adata.X, adata.X[::-1]
    adata.obs.iloc[120:150] = ["2", "2a"]  # beta cells, among which the B cells would be lost
    result = annotated(adata, doublets=np.isin(np.arange(240), np.r_[85:150]), decontaminated=clean)
    assert set(result.obs["predicted_type"][80:150]) == {"B cell"}


def test_a_layer_of_another_tool_is_not_taken_for_the_decontaminated_counts():
    adata = drawn()
    adata.layers["decontaminated"] = adata.X[::-1] * 0.9
    assert names_in(annotated(adata)) == NAMES


def test_the_order_of_cells_and_genes_changes_nothing(found):
    random, adata = np.random.default_rng(0), drawn()
    other = annotated(adata[random.permutation(adata.n_obs)][:, random.permutation(adata.n_vars)].copy())
    for name, table in found.tables.items():
        pd.testing.assert_frame_equal(other.tables[name], table)


def test_markers_are_those_of_a_plain_computation(found):
    table, adata = found.tables["cluster_markers"], drawn()
    assert set(table.query("cluster == '5' and against == 'rest'")["gene"][:5]) == set(TYPES["5a"].split())
    assert set(table.query("cluster == '1b' and against == '1a'")["gene"][:5]) == set(TYPES["1b"].split()[-5:])
    assert set(table.query("cluster == 'L4'")["against"]) == {"5"}

    rows, counts = table.query("cluster == '3' and against == '4'"), adata.to_df()
    totals = counts.sum(axis=1)
    scaled = counts[rows["gene"]].div(totals, axis=0)
    inside, outside = scaled[120:160], scaled[160:200]
    folds = np.log2((inside.mean() * 1e4 + 0.05) / (outside.mean() * 1e4 + 0.05))
    logs = [np.log1p(part * totals.median()) for part in (inside, outside)]
    variance = sum(part.var(ddof=0) + 0.01 for part in logs)
    strength = (logs[0].mean() - logs[1].mean() - np.sqrt(variance / 40)) / np.sqrt(variance / 2)
    strength *= 1 - logs[1].mean() / logs[0].mean()
    expected = np.column_stack([folds, (inside > 0).mean(), (outside > 0).mean(), strength])
    np.testing.assert_allclose(rows.iloc[:, 4:], expected, atol=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        'name,markers\nnew cell,"NOVEL1, NOVEL2"\nmy B,MS4A1 CD19\n',
        "Cell type;Gene\r\nnew cell;novel1\r\nnew cell;novel2\r\nmy B;Ms4a1\r\n",
    ],
)
def test_own_types_go_first(tmp_path, text):
    (path := tmp_path / "own.csv").write_text(text)
    assert names_in(annotated(drawn(), cell_types=path)) == [*NAMES[:2], "my B", *NAMES[3:5], "new cell"]


def test_an_own_type_may_refine_one_of_the_catalogue(tmp_path):
    (path := tmp_path / "own.csv").write_text("name,parent,markers\nodd B,B cell,NOVEL1 NOVEL2\n")
    result = annotated(drawn(TYPES | {"2a": TYPES["2a"] + " NOVEL1 NOVEL2"}), cell_types=path)
    assert names_in(result) == [*NAMES[:2], "odd B", *NAMES[3:]]
    assert result.obs["ontology_id"][80] == "CL:0000236"


@pytest.mark.parametrize(
    ("option", "text", "said"),
    [
        ("cell_types", "name,parent,markers\na,b,X\nb,a,Y\n", "its own ancestor"),
        ("cell_types", "name,parent,markers\na,nobody,X\n", "'nobody', which is no type"),
        ("cell_types", "name,markers\na,\n", "'a' no markers"),
        ("cell_types", "name,markers\n,X\n", "line 2"),
        ("cell_types", "name,markers,tissues\na,X,moon\n", "'moon'"),
        ("names", "1,T cell\n2,B cell\n", "columns cluster and name"),
        ("names", "cluster,name\n", "only a header"),
        ("names", "cluster,name\n1,a\n1,b\n", "two names"),
        ("names", "cluster,name\n9,a\n", "'9', but the clusters are '1', '2'"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, option, text, said):
    (path := tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=said):
        annotated(drawn(cells=3), **{option: path})


def test_given_names_hold_down_to_the_next_given_one(tmp_path):
    (path := tmp_path / "names.csv").write_text("Cluster;Name\n1b;killers\n1;NK\xa0cells\0\n4;\n5;'=new\n")
    result = annotated(drawn(), names=path)
    assert names_in(result) == ["NK cells", "killers", "B cell", "beta cell", "", "=new"]
    assert list(result.obs["ontology_id"][::40]) == ["CL:0000623", "", "CL:0000236", "CL:0000169", "", ""]
    row = result.tables["cell_types"].set_index("node").loc["1b"]
    assert list(row[["source", "markers_for", "runner_up"]]) == ["user", "", "CD8 T cell"]


def atlas_at(path, without=None):
    """A deeper atlas, with its genes in another order and case."""
    atlas = drawn({leaf: own for leaf, own in TYPES.items() if leaf != without}, seed=1, depth=5)[:, ::-1].copy()
    atlas.var_names = atlas.var_names.str.title()
    atlas.obs["term"] = atlas.obs["subcluster"].map({"2a": "CL:0000785"}).fillna("unknown")
    atlas.write_h5ad(path)
    return {"atlas": path, "atlas_labels": "subcluster"}


def test_an_atlas_names_each_cell_even_in_mixed_clusters(tmp_path):
    adata = drawn()
    truth, adata.obs["subcluster"] = adata.obs["subcluster"].to_numpy(), adata.obs["cluster"] + "a"
    result = annotated(adata, **atlas_at(tmp_path / "atlas.h5ad"))
    assert (result.obs["predicted_type"] == truth).all()
    assert set(result.obs["ontology_id"][truth == "2a"]) == {"CL:0000785"}
    assert result.obs["type_confidence"].mean() > 0.9


@pytest.mark.parametrize("without", ["2a", "5a"])
def test_a_type_that_the_atlas_lacks_gets_no_name(tmp_path, without):
    result = annotated(drawn(), **atlas_at(tmp_path / "atlas.h5ad", without))
    assert names_in(result) == [leaf if leaf != without else "" for leaf in TYPES]
    assert result.figures["named_cells"] == 200


def test_a_result_that_names_a_file_passes_between_the_pipelines_tasks(tmp_path):
    options = Options(**atlas_at(tmp_path / "atlas.h5ad"))
    hand_on(tmp_path / "result.h5ad", run_step(Study.of(drawn(cells=10)), "annotate", options))
    assert take_over(tmp_path / "result.h5ad")["parameters"]["atlas"] == "atlas.h5ad"


def test_an_unfit_atlas_is_refused(tmp_path):
    given, adata = atlas_at(tmp_path / "atlas.h5ad"), drawn(cells=3)
    with pytest.raises(InputError, match="have 'cluster', 'subcluster'"):
        Options(**given | {"atlas_labels": "kind"}).check(adata.obs)
    adata.var_names = "x" + adata.var_names
    with pytest.raises(InputError, match="shares 0 genes"):
        annotated(adata, **given)


def test_the_tool_names_clusters_without_a_tree(tmp_path):
    adata = drawn()
    eqcell.tl.annotate(adata)
    adata.write_h5ad(tmp_path / "named.h5ad")
    assert list(ad.read_h5ad(tmp_path / "named.h5ad").obs["predicted_type"][::40]) == NAMES
