"""The comparison: each group's hits, every tested gene with its values sample by sample, and the groups' shares."""

from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

from eqcell.numerics.fdr import FDR
from eqcell.report import panels
from eqcell.report.aliases import aliases_of
from eqcell.report.contents import Contents
from eqcell.report.folder import Folder
from eqcell.report.panels import Headline, Panel, Section, columns_of, counted

MOST_ROWS = 300_000  # genes, over all comparisons
MOST_VALUES = 1_500_000  # counts of a gene in a sample
MOST_FINDINGS, NAMED_GENES = 6, 4
PLAIN, HIT, AMBIENT, NO_TEST = range(4)  # a gene's verdict; assets/comparison.js has the same
FOLD_ZERO, STEPS = 50_000, 1000  # fold changes and -log10 FDR are packed as whole thousandths


def sections(contents: Contents) -> list[Section]:
    folder = contents.folder
    overview = overview_of(folder)
    genes = folder.table("differential_expression.csv", "group", "condition", "gene", "log2_fold_change", "fdr")
    if overview is None or genes is None:
        return [Section("comparison", "Comparison", reason=folder.why_not("compare"))]
    figures, sums = folder.figures("compare"), pseudobulk(folder)
    genes = genes.assign(symbol=genes["symbol"].fillna(genes["gene"]))
    switches = folder.table("differential_isoforms.csv", "group", "fdr")
    note = f"Of the genes tested, those up and down at {FDR:.0%} FDR, and those set aside as ambient RNA."
    listed = overview.drop(columns="switches") if switches is None else overview
    found = [_table("Differential expression by group", note, "comparisons.csv", listed)]
    found.append(shares_panel(sums, overview))
    abundance = folder.table("differential_abundance.csv", "group", "condition", "log2_fold_change", "fdr")
    if abundance is not None:
        abundance = _titled(abundance).sort_values("fdr", kind="stable")
        note = "Fold changes are against the groups that hold steady, so one that falls does not make the others rise."
        found.append(_table("Differential abundance", note, "differential_abundance.csv", abundance))
    if switches is not None:
        hits = _titled(switches[switches["fdr"] <= FDR].sort_values("fdr", kind="stable"))
        note = f"{len(hits):,} of {counted(len(switches), 'test')} pass {FDR:.0%} FDR."
        found.append(_table("Isoform switches between conditions", note, "differential_isoforms.csv", hits))
    versus = f"By {figures['condition']}: {', '.join(figures['conditions'])} against {figures['control']}"
    intro = (
        f"{versus}, within each group of cells. The counts of a sample's cells are summed, "
        "and the samples are the replicates."
    )
    changed = genes.loc[genes["fdr"] <= FDR, "gene"].nunique()
    return [
        Section(
            "comparison",
            "Comparison",
            intro,
            found,
            _explorer(folder, overview, genes, sums) if len(genes) else None,
            headlines=[Headline.of(changed, "gene", f"changed, at {FDR:.0%} FDR")] if genes["fdr"].count() else [],
            findings=[_main_differences(versus, overview, genes, abundance)],
        )
    ]


def overview_of(folder: Folder) -> pd.DataFrame | None:
    table = folder.table("comparisons.csv", "group", "condition", "control", "up", "down", "untested")
    return None if table is None else _titled(table)


def pseudobulk(folder: Folder) -> ad.AnnData:
    """Read each sample's sums in each group."""
    obs, var, counts = (folder.element("compared_counts.h5ad", key) for key in ("obs", "var", "X"))
    return ad.AnnData(counts, obs.astype({"sample": str, "group": str, "condition": str}), var)


def pairs_of(folder: Folder, samples: pd.DataFrame) -> pd.Series | None:
    """Return each sample's donor, or whichever covariate has at most one sample in each condition."""
    replicate = folder.figures("compare")["replicate"]
    for name in folder.parameters("compare").get("covariates", ()):
        if {name, replicate} <= set(folder.obs):
            known = folder.obs.groupby(folder.obs[replicate].astype(str))[name].first().astype(str)
            pairs = samples["sample"].map(known)
            if pairs.notna().all() and not samples.assign(pair=pairs).duplicated(["pair", "condition"]).any():
                return pairs
    return None


def shares_panel(sums: ad.AnnData, overview: pd.DataFrame) -> Panel:
    titles = overview.drop_duplicates("group").set_index("group")["title"]
    series = {
        condition: rows.pivot(index="group", columns="sample", values="share").loc[titles.index].set_axis(titles)
        for condition in [overview["control"].iloc[0], *overview["condition"].unique()]
        for rows in [sums.obs[sums.obs["condition"] == condition]]
    }
    x = {"label": "Share of a sample's cells", "percent": True}
    return panels.strips("Cell proportions", "Each dot is a sample.", series, x)


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    """Add each group's `title`, which holds its name."""
    names, groups = table["predicted_type"], table["group"]
    return table.assign(title=(names + " (" + groups + ")").where(names != groups).fillna(groups))


def _table(title: str, note: str, name: str, table: pd.DataFrame) -> Panel:
    shown = table.assign(group=table["title"]).drop(
        columns=["title", "predicted_type", "control", "p_value"], errors="ignore"
    )
    return panels.table(title, note, name, shown.loc[:, shown.notna().any() | shown.empty])


def _main_differences(
    versus: str, overview: pd.DataFrame, genes: pd.DataFrame, abundance: pd.DataFrame | None
) -> Panel:
    several, items = overview["condition"].nunique() > 1, []

    def name(row: Any) -> str:
        return f"{row.title}, in {row.condition}:" if several else f"{row.title}:"

    if abundance is not None:
        for row in abundance[abundance["fdr"] <= FDR].itertuples():
            way = "grows" if row.log2_fold_change > 0 else "shrinks"
            items.append((name(row), f"{way} from {row.control_share:.1%} to {row.share:.1%} of the cells.", False))
    hits = genes[genes["fdr"] <= FDR].groupby(["group", "condition"])["symbol"]
    ranked = overview.assign(hits=overview["up"] + overview["down"]).query("hits > 0")
    for row in ranked.nlargest(MOST_FINDINGS, "hits").itertuples():
        leaders = ", ".join(hits.get_group((row.group, row.condition))[:NAMED_GENES])
        items.append((name(row), f"{row.up:,.0f} genes up and {row.down:,.0f} down, led by {leaders}.", False))
    for row in overview.query("switches > 0").nlargest(MOST_FINDINGS, "switches").itertuples():
        items.append((name(row), f"{counted(row.switches, 'isoform switch')}.", False))
    if len(genes) and not genes["fdr"].count():
        items.append(("No test:", "there are too few samples, so only fold changes are given.", True))
    elif not items and len(genes):
        items.append(("None:", f"no gene or group differs at {FDR:.0%} FDR.", False))
    if untested := overview["untested"].count():
        items.append(("Not tested:", f"{untested:,} of {counted(len(overview), 'comparison')}.", True))
    return panels.findings("Main differences", f"{versus}.", items)


def _explorer(folder: Folder, overview: pd.DataFrame, genes: pd.DataFrame, sums: ad.AnnData) -> dict[str, Any]:
    """Pack each comparison's genes, best first, and the counts of as many as fit."""
    known = genes.drop_duplicates("gene").sort_values("gene")[["symbol", "gene"]]
    tested, contrasts = genes.groupby(["group", "condition"]), []
    for row in overview.itertuples():
        if (row.group, row.condition) not in tested.groups:
            continue
        whole = tested.get_group((row.group, row.condition))
        part = whole.head(MOST_ROWS // tested.ngroups)
        used = sums[
            sums.obs["used"]
            & (sums.obs["group"] == row.group)
            & sums.obs["condition"].isin([row.control, row.condition])
        ]
        drawn = part["gene"].head(MOST_VALUES // (tested.ngroups * used.n_obs))
        verdicts = np.select([part["fdr"].isna(), part["ambient"], part["fdr"] <= FDR], [NO_TEST, AMBIENT, HIT], PLAIN)
        samples = used.obs[["sample", "cells", "size"]].assign(
            treated=used.obs["condition"] != row.control, pair=pairs_of(folder, used.obs)
        )
        contrasts.append(
            {
                "title": f"{row.title}: {row.condition} against {row.control}",
                "group": row.title,
                "conditions": [row.control, row.condition],
                "colour": 1 + overview["condition"].unique().tolist().index(row.condition),
                "tested": len(whole),
                "genes": pd.Index(known["gene"]).get_indexer(part["gene"]),
                "folds": (FOLD_ZERO + STEPS * part["log2_fold_change"].clip(-40, 40)).round().to_numpy(int),
                "logFdrs": (-STEPS * np.log10(part["fdr"].fillna(1).clip(1e-300))).round().to_numpy(int),
                "verdicts": verdicts,
                "samples": columns_of(samples),
                "counts": used.X[:, sums.var_names.get_indexer(drawn)].toarray().T.astype(np.int64).clip(max=2**32 - 1),
            }
        )
    genes_known = columns_of(known.assign(aliases=aliases_of(known["symbol"])))
    return {"genes": genes_known, "contrasts": contrasts, "fdr": FDR, "foldZero": FOLD_ZERO, "steps": STEPS}
