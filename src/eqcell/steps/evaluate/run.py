"""Judging an analysis: against labels, and under the two papers' experiments."""

import numpy as np
import pandas as pd

from eqcell.errors import InputError, NotApplicable, some
from eqcell.evaluation.agreement import adjusted_rand, confusion, error_rate
from eqcell.evaluation.truth import marker_auc, recovering_genes, true_markers
from eqcell.io.arrays import groups_of, shuffled_cells
from eqcell.numerics.order import fingerprints
from eqcell.steps.evaluate import experiments as papers
from eqcell.steps.evaluate.depth import add_depth
from eqcell.steps.evaluate.options import ON_A_PAIR, Options
from eqcell.steps.evaluate.request import Ranking, known_types, ranking_of
from eqcell.steps.evaluate.subject import Subject
from eqcell.steps.evaluate.two_class import REPEATS
from eqcell.study import Result, Study

LEADING_GENES = 300  # among which a type must be picked out
MARKER_CELLS = 20_000  # most cells from which true markers are defined
_HEADLINES = {
    "ari": "ARI {ari:.3f} and error rate {error_rate:.1%} against the labels.",
    "auc_gap": "Marker AUC {auc_gap:.3f} by gap.",
    "auc_specific": "Marker AUC {auc_specific:.3f} by specificity.",
    "types": "Single markers pick out {types_recovered} of {types} types.",
    "depth": "{depth}",
    "two_class_error": "Two-class error {two_class_error:.1%} on {pair}.",
    "grid_mixed": "Settings that separate {pair}: {grid_mixed:.0%} with markers, {grid_variable:.0%} without.",
}


def run(study: Study, options: Options) -> Result:
    adata, counts, ranking = study.adata, study.counts, ranking_of(study, LEADING_GENES)
    cells, experiments = study.obs, set(options.experiments)
    if "abundances" in experiments and not study.has_classes:
        raise InputError("The experiment 'abundances' needs classes. Give the tcc.h5ad made from the reads.")
    labels, pair = known_types(cells, options.labels, options.types)
    prints, batches = fingerprints(counts, options.seed), groups_of(adata, options.batch, "--batch")
    order = shuffled_cells(adata, prints)
    if len(order) < 2:
        raise NotApplicable(f"An evaluation needs at least two cells with counts, but there are {len(order)}.")
    subject = Subject(adata, counts, order, prints.features, labels, batches, options.fragment_length, options.seed)
    if ranking is not None and len(strangers := ranking.genes.index.symmetric_difference(subject.gene_names)):
        raise InputError(f"The markers are not of this matrix: only one of them has the genes {some(strangers)}.")

    found = Result(figures={"cells": adata.n_obs})
    if labels is not None:
        with found.unless_inapplicable("The clusters were not judged against the labels"):
            _judge_clusters(found, labels, cells)
        with found.unless_inapplicable("The markers were not judged against the labels"):
            _judge_markers(found, subject, labels, ranking)
        if experiments & ON_A_PAIR:
            with found.unless_inapplicable("An experiment on two types did not run"):
                pair = pair or papers.closest_pair(subject, labels)
                _separate(found, subject, pair, experiments, ranking)
    with found.unless_inapplicable("The counts were not thinned"):
        add_depth(found, study, subject, options)
    if ranking is not None and "doublet" in cells:
        _mark_doublet_modules(found, ranking, cells["doublet"].to_numpy(bool))
    found.uns = dict(found.tables)
    found.summary = " ".join(line.format(**found.figures) for name, line in _HEADLINES.items() if name in found.figures)
    return found


def _judge_clusters(found: Result, labels: np.ndarray, cells: pd.DataFrame) -> None:
    if "cluster" not in cells:
        raise NotApplicable("There are none: `eqcell cluster` has not run, or was skipped.")
    rows = [
        (level, groups.nunique(), adjusted_rand(labels, groups), error_rate(labels, groups))
        for level, groups in cells.filter(["cluster", "subcluster"]).items()
    ]
    found.tables["agreement"] = pd.DataFrame(rows, columns=["level", "groups", "ari", "error_rate"])
    found.figures |= {"ari": rows[0][2], "error_rate": rows[0][3]}
    crossed = confusion(labels, cells["cluster"]).stack().rename_axis(["label", "cluster"])
    found.tables["confusion"] = crossed[crossed > 0].reset_index(name="cells")


def _judge_markers(found: Result, subject: Subject, labels: np.ndarray, ranking: Ranking | None) -> None:
    if ranking is None:
        raise NotApplicable("There are none: `eqcell markers` has not run, or was skipped.")
    rows = subject.sample(MARKER_CELLS, labels != "")
    truth = true_markers(subject.genes(subject.counts_of(rows)), labels[rows])
    aucs = marker_auc(ranking.genes.index, truth.set_axis(subject.gene_names[truth.index]))
    if aucs:
        found.tables["marker_auc"] = pd.DataFrame(
            {"definition": name, "true_markers": truth[name].sum(), "judged": len(truth), "auc": auc}
            for name, auc in aucs.items()
        )
    first = recovering_genes(ranking.on, labels)
    places = first.to_numpy()
    found.tables["recovered_types"] = pd.DataFrame(
        {
            "type": first.index,
            "cells": pd.Series(labels).value_counts()[first.index].to_numpy(),
            "recovered": places >= 0,
            "gene": np.where(places >= 0, ranking.genes.index[places], ""),
            "symbol": np.where(places >= 0, ranking.genes.iloc[places], ""),
            "rank": pd.arrays.IntegerArray(places + 1, places < 0),
        }
    )
    found.figures |= {f"auc_{name}": auc for name, auc in aucs.items()}
    found.figures |= {"marker_cells": len(rows), "types": len(first), "types_recovered": int((places >= 0).sum())}


def _mark_doublet_modules(found: Result, ranking: Ranking, is_doublet: np.ndarray) -> None:
    shares = is_doublet.astype(float) @ ranking.modules / np.maximum(ranking.modules.sum(axis=0), 1)
    table = pd.DataFrame({"module": np.arange(len(shares)) + 1, "doublet_share": shares, "doublets": shares > 0.5})
    found.tables["module_doublets"] = table
    if table["doublets"].any():
        marked = ", ".join(map(str, table["module"][table["doublets"]]))
        found.alerts.append(f"Marker modules whose cells are mostly doublets: {marked}. Do not take them for types.")


def _separate(
    found: Result, subject: Subject, pair: tuple[str, str], experiments: set[str], ranking: Ranking | None
) -> None:
    side, found.figures["pair"] = pd.Index(pair).get_indexer(subject.labels), " and ".join(pair)
    if "two-class" in experiments:
        table, found.figures["class_size"] = papers.two_class(subject, side, "abundances" in experiments)
        found.tables["two_class"] = table
        found.figures["two_class_error"] = table["error_rate"][:REPEATS].mean()  # all reads, as published
    if "grid" in experiments:
        if ranking is None:
            raise NotApplicable("The grid chooses features among markers, and there are none. Run `eqcell markers`.")
        table = found.tables["feature_grid"] = papers.grid(subject, side, ranking.genes.index)
        found.figures |= table.groupby("features")["separated"].mean().add_prefix("grid_").to_dict()
