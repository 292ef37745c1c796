"""Accuracy and speed of `eqcell compare`.

Usage: compare.py kang|splits|planted|soup|isoforms|speed
"""

import sys
import time
from dataclasses import replace
from itertools import combinations

import anndata as ad
import numpy as np
import pandas as pd
import peers
from measure import real_data
from scipy import sparse

from eqcell import tl
from eqcell.analysis.simulated import distinguishing_reads, simulate_experiment, simulate_genes, simulate_tcc
from eqcell.simulate.design import Design

SEEDS = range(5)
DONOR_NOISE = 0.2  # of each gene, in natural logarithm
INTERFERON = "ISG|IFI|MX[12]|OAS|RSAD2|LY6E|IRF7|CXCL1[01]|TNFSF10"


def compared(adata: ad.AnnData, **options: object) -> dict:
    tl.compare(adata, condition="condition", pool_by="cell_type", **options)
    return adata.uns["compare"]


def hits_of(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["fdr"] <= 0.05]


def pydeseq2(found: dict, group: str, genes: pd.Series, control: str, treated: str) -> pd.DataFrame:
    """Test one group's sums. Only the genes with counts enough are given, which spares most of the time."""
    sums = found["compared_counts"]
    sums = sums[(sums.obs["group"] == group) & sums.obs["used"], genes]
    samples = sums.obs[["condition"]].assign(donor=sums.obs["sample"].str.split("_").str[-1])
    return peers.pydeseq2(sums.to_df(), samples, control, treated)


def kang() -> None:
    """Stimulated against control cells, paired by donor, beside PyDESeq2 on the same sums."""
    found = compared(ad.read_h5ad(real_data() / "studies/kang_pbmc_donors.h5ad"), covariates="donor")
    print(f"{len(hits_of(found['differential_abundance']))} groups change in abundance")
    for group, table in found["differential_expression"].groupby("group"):
        peer = pydeseq2(found, group, table["gene"], "CTRL", "STIM")
        ours, theirs = table["fdr"].to_numpy() <= 0.05, peer["padj"].to_numpy() <= 0.05
        print(
            f"{group}: {table['gene'][:20].str.match(INTERFERON).sum()} interferon genes in the first 20; "
            f"{ours.sum()} hits, PyDESeq2 {theirs.sum()}, both {(ours & theirs).sum()}; "
            f"{table['ambient'].sum()} put down to the soup, {(table['ambient'] & theirs).sum()} of them PyDESeq2's; "
            f"fold changes correlate by {np.corrcoef(table['log2_fold_change'], peer['log2FoldChange'])[0, 1]:.3f}",
            flush=True,
        )


def splits() -> None:
    """All 35 splits of Kang's eight control donors into two arms of four."""
    adata = ad.read_h5ad(real_data() / "studies/kang_pbmc_donors.h5ad")
    adata = adata[adata.obs["condition"] == "CTRL"].copy()
    tl.ambient(adata)
    genes, groups, p_values = [], [], []
    for others in combinations(range(1, 8), 3):
        adata.obs["condition"] = adata.obs["donor"].cat.codes.isin([0, *others])
        found = compared(adata)
        genes.append(len(hits_of(found["differential_expression"])))
        groups.append(len(hits_of(found["differential_abundance"])))
        p_values += found["differential_expression"]["p_value"].tolist()
    print(f"Hits: {sorted(genes)}\nGroups: {sorted(groups)}\np < 0.05: {np.mean(np.less(p_values, 0.05)):.3f}")


def dealt(name: str, rng: np.random.Generator) -> tuple[ad.AnnData, np.ndarray]:
    """Deal real cells to eight donors, half of them treated, and thin each donor's genes by factors of its own."""
    adata = ad.read_h5ad(real_data() / f"counts/{name}.h5ad")
    donor, counts = rng.permutation(adata.n_obs) % 8, sparse.csr_array(adata.X).toarray().astype(np.int32)
    kept = np.exp(rng.normal(-2 * DONOR_NOISE, DONOR_NOISE, (8, adata.n_vars))).clip(max=1)
    rows, columns = counts.nonzero()
    counts[rows, columns] = rng.binomial(counts[rows, columns], kept[donor[rows], columns])
    obs = adata.obs[["cell_type"]].assign(sample=donor.astype(str), condition=donor >= 4)
    return ad.AnnData(obs=obs, var=adata.var[[]]), counts


def lower(adata: ad.AnnData, counts: np.ndarray, kind: str, rng: np.random.Generator) -> pd.Index:
    """Lower fourfold, in the treated cells of a type, 60 of its 1,000 highest genes."""
    cells = (adata.obs["cell_type"] == kind).to_numpy()
    genes = rng.choice(np.argsort(-counts[cells].sum(axis=0))[:1000], 60, replace=False)
    block = np.ix_(cells & adata.obs["condition"].to_numpy(), genes)
    counts[block] = rng.binomial(counts[block], 0.25)
    return adata.var_names[genes]


def verdict(table: pd.DataFrame, kind: str, genes: pd.Index) -> str:
    hits = hits_of(table)
    own = hits["group"] == kind
    true = (own & hits["gene"].isin(genes)).sum()
    return f"{true} of {len(genes)} found, {own.sum() - true} false in {kind}, {(~own).sum()} in other types"


def planted() -> None:
    """Genes lowered in one type, and 70% of one type's cells removed."""
    for name in ("more/baron_human_pancreas", "zheng_pbmc_facs"):
        for seed in SEEDS:
            adata, counts = dealt(name, rng := np.random.default_rng(seed))
            kind = adata.obs["cell_type"].value_counts().index[seed % 3]
            genes = lower(adata, counts, kind, rng)
            adata.X = sparse.csr_matrix(counts)
            said = verdict(compared(adata)["differential_expression"], kind, genes)
            lost = (adata.obs["cell_type"] == kind) & adata.obs["condition"] & (rng.random(adata.n_obs) < 0.7)
            called = hits_of(compared(adata[~lost].copy())["differential_abundance"])["group"].tolist()
            print(f"{name}: {said}; with cells removed, {called} called", flush=True)


def soup() -> None:
    """The same genes, under a soup of 5% in the controls and 20% in the treated, in which beta cells abound."""
    for seed in SEEDS[:3]:
        adata, counts = dealt("more/baron_human_pancreas", rng := np.random.default_rng(seed))
        genes = lower(adata, counts, "alpha", rng)
        burst = np.where(adata.obs["cell_type"] == "beta", 3, 1)
        for sample, rows in adata.obs.groupby("sample").indices.items():
            profile, share = burst[rows] @ counts[rows], 0.2 if int(sample) >= 4 else 0.05
            sizes = counts[rows].sum(axis=1) * share / (1 - share) * rng.lognormal(0, 0.3, len(rows))
            counts[rows] += rng.poisson(np.outer(sizes, profile / profile.sum()))
        adata.X = sparse.csr_matrix(counts)
        for ambient in (False, None):
            table = compared(adata, ambient=ambient)["differential_expression"]
            print("--no-ambient:" if ambient is False else "default:", verdict(table, "alpha", genes), flush=True)


def isoforms() -> None:
    """Sixty switches in the treated cells of one of three types, in eight donors; and none, but twice the 3' bias."""
    usual = Design(cells=3200, genes=600, shares=(2, 1, 1), donors=8, subtype=0.5, expression_spread=1, depth=4000)
    for droplets in (False, True):
        for seed in SEEDS[:2]:
            truth = simulate_experiment(replace(usual, subtype_switches=60, droplets=droplets, seed=seed))
            adata = simulate_tcc(truth)
            treated, kind = adata.obs["donor"].astype(str) > "donor4", adata.obs["cell_type"].astype(str)
            adata.obs = adata.obs.assign(condition=treated, cell_type=kind.str.removesuffix("_subtype"))
            switched = adata[~kind.str.startswith("type1") | (treated == (kind == "type1_subtype"))].copy()
            table, genes = compared(switched)["differential_isoforms"], pd.Index(truth.switches["gene"])
            seen = genes[distinguishing_reads(truth, adata) >= 0.3]
            worse = simulate_tcc(replace(truth, decays=truth.decays * np.where(treated, 2, 1)))
            worse.obs = adata.obs
            null = compared(worse[kind != "type1_subtype"].copy())["differential_isoforms"]
            print(
                f"{'droplets' if droplets else 'plate'}: {verdict(table, 'type1', genes)}; of the {len(seen)} with 0.3 "
                f"distinguishing reads a cell, {hits_of(table)['gene'].isin(seen).sum()}; with bias alone "
                f"{len(hits_of(null))} hits, p < 0.01 for {(null['p_value'] < 0.01).mean():.3f}",
                flush=True,
            )


def speed() -> None:
    """Twenty groups in eight donors under two conditions. The peer gets the sums, and the genes that eqcell tests."""
    adata = simulate_genes(Design(cells=16_000, genes=2000, shares=(1,) * 20, donors=8, batches=2, batch_effect=0.1))
    adata.obs["condition"] = adata.obs["batch"]
    adata.obs["sample"] = adata.obs["batch"].astype(str) + "_" + adata.obs["donor"].astype(str)
    for call in ("first", "second"):
        start = time.perf_counter()
        found = compared(adata, control="batch1", covariates="donor")
        print(f"eqcell, from cells, {call} call: {time.perf_counter() - start:.1f} s", flush=True)
    start, groups = time.perf_counter(), found["differential_expression"].groupby("group")["gene"]
    for group, genes in groups:
        pydeseq2(found, group, genes, "batch1", "batch2")
    print(
        f"PyDESeq2, {len(groups)} groups of about {groups.size().mean():.0f} genes: {time.perf_counter() - start:.1f} s"
    )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (kang, splits, planted, soup, isoforms, speed)}
    if len(sys.argv) != 2 or sys.argv[1] not in studies:
        sys.exit(__doc__)
    studies[sys.argv[1]]()
