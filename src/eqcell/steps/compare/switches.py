"""Isoform switches between conditions within a group: the test of `steps/isoforms`, with samples as the replicates."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from eqcell.steps.compare.edger import moderated
from eqcell.steps.compare.model import Model
from eqcell.steps.isoforms.association import Samples
from eqcell.steps.isoforms.axes import Axes
from eqcell.steps.isoforms.comparison import Comparison
from eqcell.steps.isoforms.contrasts import FEWEST_READS
from eqcell.steps.isoforms.prepare import axes_of, genes_of, prepare
from eqcell.steps.isoforms.switches import Cells, Switch, find_switches
from eqcell.steps.isoforms.tables import tabulate
from eqcell.study import Study

NAMES = {"transcripts_b": "transcripts_up", "transcripts_a": "transcripts_down"}
NAMES |= {"classes_b": "classes_up", "classes_a": "classes_down"}
COLUMNS = ["gene", "symbol", "p_value", "effect", "class_effect", *NAMES.values()]


class Switches:
    """The classes by gene and the axes of 3' bias, learnt once from all cells. `pools` has each cell's pool."""

    def __init__(self, study: Study, pools: np.ndarray, seed: int) -> None:
        codes = pd.DataFrame({"batch": 0, "pool": pools}, study.obs.index)
        self._prepared = prepare(study, Comparison(codes, free=False), seed)
        self._genes, self._axes = genes_of(self._prepared), axes_of(self._prepared)
        self._counts = self._genes.counts.tocsr()

    def between(self, pools: np.ndarray, model: Model, without: pd.Index) -> pd.DataFrame:
        """Test every gene but those named, in the pools of the model's samples."""
        prepared, starts = self._prepared, self._genes.starts
        sample = pd.Index(pools).get_indexer(prepared.obs["pool"]).astype(np.int32)
        rows = np.flatnonzero(sample >= 0)
        sample, counts = sample[rows], self._counts[rows].tocsc()
        chosen = np.add.reduceat(counts.sum(axis=0), starts[:-1]) >= FEWEST_READS
        chosen &= ~prepared.var["gene"].iloc[starts[:-1]].isin(without).to_numpy()
        if not chosen.any():
            return pd.DataFrame(columns=COLUMNS)
        genes = replace(self._genes, counts=counts).only(chosen)
        classes = prepared.var[np.repeat(chosen, np.diff(starts))]
        samples = Samples(sample, sample, np.ascontiguousarray(model.matrix), model.matrix.shape[1] - 1)
        axes = [Axes(fold.isoform[:0], fold.technical[rows]) for fold in self._axes]
        cells = Cells(sample * 0, axes, groups=model.treated[sample].astype(np.int32), samples=samples)
        switches = find_switches(genes, classes["fold"].to_numpy()[genes.starts[:-1]], cells)
        table = tabulate(genes, switches, classes, prepared.uns["transcripts"], np.array([]))[0]
        table["p_value"] = _p_values([switch for switch in switches if switch]) if model.replicated else np.nan
        return table.rename(columns=NAMES)[COLUMNS]


def _p_values(switches: list[Switch]) -> np.ndarray:
    """A few samples tell a variance only roughly, so each is moderated by those of the other genes."""
    tests = [(gene, *ratio, information) for gene, own in enumerate(switches) for ratio, information in own.ratios]
    gene, explained, variance, df, df_left, reads, information = np.array(tests).reshape(-1, 7).T
    p_values = np.ones(len(switches))
    if (tested := (df_left > 0) & np.isfinite(variance)).any():
        variance, df_left = moderated(variance[tested], df_left[tested], np.log(reads * information)[tested])
        ratios = explained[tested] / df[tested] / variance.clip(min=1)
        np.minimum.at(p_values, gene[tested].astype(int), special.fdtrc(df[tested], df_left, ratios))
    return (p_values * np.bincount(gene.astype(int), minlength=len(switches))).clip(max=1)
