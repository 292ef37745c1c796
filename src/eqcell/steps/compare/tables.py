"""The tables of the comparisons. A comparison is one group under one condition, against the control."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from eqcell.numerics.fdr import FDR, false_discovery_rates, rates_within_families
from eqcell.steps.compare.abundance import abundance_changes
from eqcell.steps.compare.design import Design
from eqcell.steps.compare.model import Model
from eqcell.steps.compare.pools import FEWEST_CELLS, Pools

KEYS = ["group", "predicted_type", "condition"]  # of a comparison
GENE_COLUMNS = ["gene", "symbol", "log2_fold_change", "log2_cpm", "p_value", "ambient_share", "plain_p_value"]


def comparison_row(design: Design, condition: str, model: Model | str, cells: np.ndarray) -> dict[str, object]:
    sides = np.isin(design.conditions, [condition, design.control])
    samples = model.samples if isinstance(model, Model) else np.flatnonzero(sides & (cells >= FEWEST_CELLS))
    treated = int((design.conditions[samples] == condition).sum())
    return {
        "condition": condition,
        "control": design.control,
        "samples": treated,
        "control_samples": len(samples) - treated,
        "cells": int(cells[samples if isinstance(model, Model) else sides].sum()),
        "untested": "" if isinstance(model, Model) else model,
    }


def joined(parts: dict[int, pd.DataFrame], comparisons: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Join the comparisons' tables, each best first, with an FDR over all. The index is the comparison's number."""
    parts = {number: part for number, part in parts.items() if len(part)}
    text = [name for name in columns if name.startswith(("gene", "symbol", "transcripts", "classes"))]
    empty = pd.DataFrame({name: pd.Series(dtype=object if name in text else float) for name in columns})
    size = "effect" if "effect" in columns else "log2_fold_change"
    ranked = [
        part.iloc[np.lexsort((part["gene"], -part[size].abs(), part["p_value"]))].set_axis([number] * len(part))
        for number, part in parts.items()
    ]
    table = pd.concat(ranked or [empty])
    fdr = rates_within_families(table["p_value"].to_numpy(float), table.index.to_numpy())
    table.insert(columns.index("p_value") + 1, "fdr", fdr)
    return pd.concat([comparisons.loc[table.index, KEYS], table], axis=1)


def expression_table(parts: dict[int, pd.DataFrame], comparisons: pd.DataFrame) -> pd.DataFrame:
    table = joined(parts, comparisons, GENE_COLUMNS)
    plain = rates_within_families(table.pop("plain_p_value").to_numpy(float), table.index.to_numpy())
    table["ambient"] = (plain <= FDR) & (table["fdr"] > FDR) & (table["ambient_share"] > 0)
    return table.reset_index(drop=True)


def abundance_table(design: Design, pools: Pools, named: pd.DataFrame, alerts: list[str]) -> pd.DataFrame:
    parts, totals = [], pools.cells.sum(axis=0)
    for condition in design.treatments:
        part, model = named.assign(condition=condition, log2_fold_change=np.nan), design.model(condition, totals > 0)
        for name, side in (("share", condition), ("control_share", design.control)):
            own = (design.conditions == side) & (totals > 0)
            part[name] = (pools.cells[:, own] / totals[own]).sum(axis=1) / max(own.sum(), 1)
        part["p_value"] = np.nan
        if model and (seen := pools.cells[:, model.samples].any(axis=1)).sum() > 1:
            effects, steady = abundance_changes(pools.cells[seen][:, model.samples].astype(float), model)
            part.loc[seen, "log2_fold_change"], part.loc[seen, "p_value"] = effects[:2]
            if not steady and (effects.p_values <= FDR).any():
                alerts.append(
                    f"Too few groups hold steady under {condition!r} to tell which grow and which shrink. The changes "
                    "in abundance are those of the groups' shares, so one group's fall raises the others."
                )
        parts.append(part)
    table = pd.concat(parts, ignore_index=True)
    return table.assign(fdr=false_discovery_rates(table["p_value"].to_numpy()))


def with_hits(comparisons: pd.DataFrame, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    genes = tables["differential_expression"]
    hits = genes[genes["fdr"] <= FDR]
    counted = {"genes": genes, "up": hits[hits["log2_fold_change"] > 0], "down": hits[hits["log2_fold_change"] < 0]}
    counted["ambient"] = genes[genes["ambient"]]
    isoforms = tables.get("differential_isoforms", genes[:0])
    counted["switches"] = isoforms[isoforms["fdr"] <= FDR]
    keys = pd.MultiIndex.from_frame(comparisons[KEYS])
    counts = {name: rows.value_counts(KEYS).reindex(keys, fill_value=0).to_numpy() for name, rows in counted.items()}
    return comparisons.drop(columns="untested").assign(**counts, untested=comparisons["untested"])


def compared_counts(
    design: Design, pools: Pools, named: pd.DataFrame, genes: pd.DataFrame, sizes: np.ndarray
) -> ad.AnnData:
    """Return every pool's raw counts, from which a gene can be drawn sample by sample."""
    pairs = pd.MultiIndex.from_product([named["group"], design.samples.categories], names=["group", "sample"])
    table = pairs.to_frame(index=False).assign(
        condition=np.tile(design.conditions, len(named)),
        cells=pools.cells.ravel(),
        share=(pools.cells / pools.cells.sum(axis=0).clip(min=1)).ravel(),
        size=sizes,
        used=pools.used.ravel(),
    )
    return ad.AnnData(
        sparse.csr_matrix(pools.counts), table.rename(index=str), genes.set_index("gene").rename_axis(None)
    )
