import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import eqcell
from eqcell.analysis import count, single
from eqcell.analysis.simulate import write_reads
from eqcell.analysis.simulated import simulate_experiment, simulate_tcc
from eqcell.errors import InputError, NotApplicable
from eqcell.io.results import Results
from eqcell.io.tcc import class_transcripts, gene_counts
from eqcell.numerics import groups
from eqcell.reads.kallisto import kallisto
from eqcell.simulate.design import Design


def quantified(adata, pool_by="cell_type", **options):
    return eqcell.tl.quantify(adata, pool_by=pool_by, copy=True, **options).uns["quantify"]


def wide(table, value, index):
    return table.pivot(index="cluster", columns=index.name, values=value).reindex(columns=index).fillna(0).to_numpy()


def assert_equals_kallisto(tcc, pool_by, index, flags, folder, **options):
    """Run `kallisto quant-tcc` on the pools and the sampled cells, and compare every column of the tables."""
    found, transcripts = quantified(tcc, pool_by, **options), tcc.uns["transcripts"]
    names, sampled = sorted(set(tcc.obs[pool_by])), found["sampled_cells"].obs["cluster"]
    pools = [sparse.csr_matrix(tcc[tcc.obs[pool_by] == name].X.sum(axis=0)) for name in names]
    io.mmwrite(folder / "pools.mtx", sparse.vstack([*pools, tcc[sampled.index].X], "csr").sorted_indices())
    sets = class_transcripts(tcc).tolil().rows
    (folder / "ec.txt").write_text("".join(f"{i}\t{','.join(map(str, row))}\n" for i, row in enumerate(sets)))
    transcripts[["id", "gene_id"]].to_csv(folder / "t2g.txt", sep="\t", header=False, index=False)
    (folder / "flens.txt").write_text(" ".join(map(str, tcc.uns["fragment_lengths"])) + "\n")
    kallisto("quant-tcc", "-i", index, "-e", "ec.txt", "-g", "t2g.txt", *flags, "-o", ".", "pools.mtx", cwd=folder)

    genes = (folder / "genes.txt").read_text().split()
    for level, suffix, features in ("transcript", "", transcripts["id"]), ("gene", ".gene", genes):
        counts, tpm = (io.mmread(folder / f"matrix.abundance{suffix}{unit}.mtx").toarray() for unit in ("", ".tpm"))
        cells, listed = pd.DataFrame(tpm[len(names) :]).groupby(sampled.to_numpy()), counts[: len(names)] >= 0.01
        expected = {"counts": counts, "tpm": tpm, "cell_mean": cells.mean(), "cell_sd": cells.std().fillna(0)}
        for column, values in expected.items():
            ours = wide(found[f"cluster_{level}s"], column, pd.Index(features, name=level))
            theirs = np.asarray(values)[: len(names)] * listed
            scale = cells.max().to_numpy() if column == "cell_sd" else theirs  # kallisto prints six digits
            np.testing.assert_array_less(np.abs(ours - theirs), 2e-5 * scale + 1e-4)


def counted(folder, sheet, protocol, **reference):
    tcc = count.run(sheet, Results(folder / "out"), protocol=protocol, **reference)
    return tcc, next((folder / "out/index").glob("*.idx"))


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plate")
    design = Design(cells=50, genes=60, shares=(1, 1), depth=2000, type_switches=10, paired=True)
    write_reads(simulate_experiment(design), folder)
    reference = {"transcriptome": folder / "cdna.fa.gz", "t2g": folder / "t2g.tsv"}
    return *counted(folder, folder / "samples.csv", "smartseq2", **reference), folder / "truth/abundances.csv"


@pytest.fixture(scope="module")
def droplets():
    adata = simulate_tcc(simulate_experiment(Design(cells=120, genes=50, shares=(1, 1), depth=300, droplets=True)))
    adata.obs["sample"] = np.resize(["s-1", "s 1", "=2"], 120)
    adata.obs["treated"] = adata.obs["sample"] == "=2"
    return adata


@pytest.mark.parametrize(
    ("changes", "options", "flags"),
    [
        ({}, {}, ["-f", "flens.txt"]),
        ({"fragment_lengths": np.zeros(0)}, {}, ["-l", 200, "-s", 20]),
        ({}, {"fragment_length": 700}, ["-l", 700, "-s", 70]),
        ({"library": {"umis": True, "full_length": True}}, {}, []),
    ],
    ids=["paired", "single", "given length", "umis"],
)
def test_abundances_equal_kallistos(plate, tmp_path, changes, options, flags):
    tcc = plate[0].copy()
    tcc.uns.update(changes)
    assert_equals_kallisto(tcc, "cell_type", plate[1], flags, tmp_path, **options)


@pytest.mark.parametrize(
    ("name", "reference", "flags"),
    [
        ("bulk_airway_chr1", "human_chr1_10M", ["-f", "flens.txt"]),
        ("plate_ramda_chr19", "mouse_chr19_partial", ["-l", 200, "-s", 20]),
    ],
)
def test_real_abundances_equal_kallistos(real_data, tmp_path, name, reference, flags):
    reads = real_data / "reads"
    files = {"transcriptome": reads / f"ref/{reference}.fa.gz", "t2g": reads / f"ref/{reference}.t2g.tsv"}
    tcc, index = counted(tmp_path, reads / name / "samples.csv", "smartseq2", **files)
    assert_equals_kallisto(tcc, "label", index, flags, tmp_path)


def test_abundances_follow_the_truth(plate):
    truth = pd.read_csv(plate[2]).rename(columns={"cell_type": "cluster"})
    index, found = pd.Index(truth["transcript"].unique(), name="transcript"), quantified(plate[0])
    for ours, true in zip(wide(found["cluster_transcripts"], "tpm", index), wide(truth, "tpm", index), strict=True):
        assert np.corrcoef(ours, true)[0, 1] > 0.98
    assert found["sampled_cells"].obs["cluster"].value_counts().tolist() == [20, 20]


def test_unknown_lengths_are_told(plate, tmp_path):
    tcc = plate[0].copy()
    tcc.uns["transcripts"]["length"] = 0
    single.run("quantify", tcc, Results(tmp_path), pool_by="cell_type")
    assert "lacks the transcripts' lengths" in Results(tmp_path).records()["quantify"].alerts[0]
    table = Results(tmp_path).table("cluster_transcripts.csv").query("cluster == 'type1'")
    np.testing.assert_allclose(table["tpm"], 1e6 * table["counts"] / table["counts"].sum(), rtol=1e-4)


def test_order_and_threads_change_nothing(droplets):
    with eqcell.compute.using_threads(1):
        found = quantified(droplets)
    with eqcell.compute.using_threads(3):
        shuffled = quantified(droplets[np.random.default_rng(0).permutation(120)].copy())
    for name in "cluster_transcripts", "cluster_genes", "composition":
        pd.testing.assert_frame_equal(found[name], shuffled[name], check_exact=True)


@pytest.mark.parametrize("form", [ad.AnnData.copy, gene_counts])
def test_command_sums_each_sample_and_cluster(droplets, form, command, tmp_path):
    clusters = np.where(droplets.obs["treated"], 2, np.resize([2, 10], 120))
    pd.DataFrame({"cell": droplets.obs_names, "cluster": clusters})[::-1].to_csv(tmp_path / "cells.csv", index=False)
    form(droplets).write_h5ad(tmp_path / "matrix.h5ad")
    command("quantify", tmp_path / "matrix.h5ad", "-o", tmp_path)

    results, genes = Results(tmp_path), gene_counts(droplets).to_df()
    pools, counts = results.table("sample_pools.csv"), results.table("sample_counts.csv").set_index("gene")
    assert list(counts) == list(pools["pool"])
    assert all(name.isidentifier() for name in counts)
    assert (counts.dtypes == np.int64).all()
    expected = genes.groupby([droplets.obs["sample"].astype(str), clusters]).sum()
    np.testing.assert_array_equal(counts.T, expected.loc[pools.set_index(["sample", "cluster"]).index, counts.index])
    assert counts.to_numpy().sum() == genes.to_numpy().sum()
    assert pools["treated"].tolist() == (pools["sample"] == "=2").tolist()
    assert results.table("composition.csv").head(3).to_numpy().tolist() == [
        ["=2", 2, 40, 1],
        ["=2", 10, 0, 0],
        ["s 1", 2, 20, 0.5],
    ]
    assert "'=2" in (tmp_path / "composition.csv").read_text()


def test_very_many_pools_are_written_sparse(droplets, tmp_path, monkeypatch):
    monkeypatch.setattr("eqcell.steps.quantify.run.WIDEST_TABLE", 5)
    single.run("quantify", gene_counts(droplets), Results(tmp_path), pool_by="cell_type")
    assert ad.read_h5ad(tmp_path / "sample_counts.h5ad").X.sum() == gene_counts(droplets).X.sum()


def test_sums_pass_32_bits(monkeypatch):
    monkeypatch.setattr(groups, "_BLOCK", 2)
    counts = sparse.csr_array(np.full((5, 2), 2_000_000_000, np.int32))
    assert groups.pooled(counts, np.array([0, 0, -1, 0, 2]), 3).toarray()[:, 0].tolist() == [6e9, 0, 2e9]


def test_single_empty_and_unnamed_cells(droplets, tmp_path):
    adata = droplets[:8].copy()
    adata.X = sparse.csr_matrix(adata.X.multiply(np.arange(8)[:, None] > 0))
    adata.obs["kind"] = ["empty", "one", None, *["rest"] * 5]
    eqcell.tl.quantify(adata, pool_by="kind")
    table = adata.uns["quantify"]["cluster_genes"]
    totals = table.groupby("cluster", observed=False)["counts"].sum()
    np.testing.assert_allclose(totals, [0, adata.X[1].sum(), adata.X[3:].sum()], rtol=1e-3)
    assert table.notna().all(axis=None)
    assert (table.query("cluster == 'one'")["cell_sd"] == 0).all()
    adata.write_h5ad(tmp_path / "saved.h5ad")


def test_a_plate_cell_is_no_sample(plate):
    assert "composition" not in quantified(plate[0])
    with pytest.raises(InputError, match="several cells each"):
        quantified(plate[0], sample_column="sample")
    with pytest.raises(NotApplicable, match="--sample-column"):
        quantified(gene_counts(plate[0]))


def test_without_clusters_the_stage_is_skipped_and_the_command_refuses(droplets, command, tmp_path):
    droplets.write_h5ad(tmp_path / "tcc.h5ad")
    with pytest.raises(NotApplicable, match="eqcell cluster"):
        single.run("quantify", droplets, Results(tmp_path), earlier=tmp_path / "none")
    assert "eqcell cluster" in command("quantify", tmp_path / "tcc.h5ad", "-o", tmp_path, fails=True)
