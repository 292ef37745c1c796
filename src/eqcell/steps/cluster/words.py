"""What the step says of its result: the summary, the alerts, and the sentences for a paper."""

from importlib.metadata import version

import numpy as np
import pandas as pd

from eqcell.errors import some
from eqcell.numerics.batches import FEWEST
from eqcell.steps.cluster import embeddings, tree
from eqcell.steps.cluster.options import Options
from eqcell.study import Result, Study

UNSTABLE = 0.6  # Hennig's bound for a pattern that is more than chance
ALONE = 0.1  # a cluster is one batch's if the others have under this part of their due share
_DISTANCES = {"js": "Jensen-Shannon", "l1": "L1", "l2": "L2"}
_WORKS = {
    "Traag": "Traag VA, Waltman L, van Eck NJ. From Louvain to Leiden: guaranteeing well-connected communities. "
    "Scientific Reports (2019). doi:10.1038/s41598-019-41695-z",
    "Korsunsky": "Korsunsky I, Millard N, Fan J, et al. Fast, sensitive and accurate integration of single-cell data "
    "with Harmony. Nature Methods (2019). doi:10.1038/s41592-019-0619-0",
    "McInnes": "McInnes L, Healy J, Melville J. "
    "UMAP: Uniform Manifold Approximation and Projection for dimension reduction. arXiv:1802.03426 (2018).",
    "Haghverdi": "Haghverdi L, Büttner M, Wolf FA, Buettner F, Theis FJ. "
    "Diffusion pseudotime robustly reconstructs lineage branching. Nature Methods (2016). doi:10.1038/nmeth.3971",
    "Ntranos": "Ntranos V, Kamath GM, Zhang JM, Pachter L, Tse DN. Fast and accurate single-cell RNA-seq analysis by "
    "clustering of transcript-compatibility counts. Genome Biology (2016). doi:10.1186/s13059-016-0970-8",
    "Frey": "Frey BJ, Dueck D. Clustering by passing messages between data points. Science (2007). "
    "doi:10.1126/science.1136800",
    "Wolock": "Wolock SL, Lopez R, Klein AM. Scrublet: computational identification of cell doublets in single-cell "
    "transcriptomic data. Cell Systems (2019). doi:10.1016/j.cels.2018.11.005",
}


def describe(result: Result, study: Study, batches: pd.Categorical, options: Options) -> None:
    counted = [name for name in ("cells", "clusters", "subclusters", "doublets") if name in result.figures]
    result.summary = f"Mapped {', '.join(f'{name}: {result.figures[name]:,}' for name in counted)}."
    result.alerts = _alerts(result, options) + _batch_alerts(result, batches, options)
    result.methods = _methods(result, study, options)
    result.references = [work for author, work in _WORKS.items() if any(author in line for line in result.methods)]


def _alerts(result: Result, options: Options) -> list[str]:
    alerts, cells, clusters, k = [], result.tables["cells"], result.tables["clusters"], options.k
    if len(empty := cells.loc[cells["cluster"] == 0, "cell"]):
        alerts.append(
            f"Cluster 0 is no type: it holds the {len(empty):,} cells outside node {options.within}."
            if options.within
            else f"Cluster 0 is no type: it holds the cells without counts, {some(empty)}. Leave them out."
        )
    if not result.figures.get("converged", True):
        alerts.append(
            f"Affinity propagation did not settle, even with damping {result.figures['damping']}; the clusters are "
            "those of its last step. Try another --preference, or the default method."
        )
    if k and k != len(clusters):
        alerts.append(
            f"--k asked for {k} clusters, but the nearest that these cells give is {len(clusters)}. Try another."
        )
    if options.method == "graph" and (forced := clusters["stability"].isna()).any():
        alerts.append(f"The counts do not support cluster {some(clusters['cluster'][forced])}. Try a lower --k.")
    if len(unstable := clusters.loc[clusters["stability"] < UNSTABLE, "cluster"]):
        alerts.append(
            f"Unstable when a fifth of the cells is left out: cluster {some(unstable)}. "
            "Look for markers before taking it for a type."
        )
    for level, table in ("cluster", clusters), ("subcluster", result.tables["subclusters"]):
        if "doublets" in table and table["doublets"].any():
            alerts.append(
                f"Mostly doublets, not a type: {level} {some(table.loc[table['doublets'], level])}. "
                "Leave its cells out of further work."
            )
    if "pseudotime" in cells and len(beyond := clusters.loc[clusters["pseudotime"].isna(), "cluster"]):
        alerts.append(
            f"No pseudotime for cluster {some(beyond)}, which no chain of cells links to the trajectory. "
            "To order those cells, give one of them as --root."
        )
    return alerts


def _batch_alerts(result: Result, batches: pd.Categorical, options: Options) -> list[str]:
    """Name the clusters that one batch has nearly to itself, though the others should have many cells in them."""
    crossed = pd.crosstab(result.tables["cells"]["cluster"].to_numpy(), batches).drop(index=0, errors="ignore")
    counts = crossed.to_numpy()
    due = counts.sum(axis=1) * (1 - counts.sum(axis=0) / counts.sum())[counts.argmax(axis=1)]
    alone = crossed[(counts.sum(axis=1) - counts.max(axis=1) < ALONE * due) & (due >= 10)]
    if alone.empty:
        return []
    (unit, units), named = ("batch", "batches") if options.batch else ("sample", "samples"), alone.idxmax(axis=1)
    remedy = (
        ""
        if options.integrate and options.method == "graph"
        else " The default method integrates them, unless told not to."
    )
    return [
        f"Clusters follow the {units}: cluster {some([f'{number} ({name})' for number, name in named.items()])}. "
        f"Each comes from one {unit}, as a type that only it has or as a batch effect.{remedy}"
    ]


def _methods(result: Result, study: Study, options: Options) -> list[str]:
    figures, counts = result.figures, "transcript-compatibility counts" if study.has_classes else "gene counts"
    counts = f"decontaminated {counts}" if study.is_decontaminated else counts
    if options.method == "graph":
        said = [f"Cells were placed by principal components of the log {counts} of the most variable features."]
        if "mixing_after" in figures:
            harmony = f", then by Harmony (Korsunsky et al., 2019; harmonypy {version('harmonypy')})"
            harmony = harmony if result.tables["mixing"]["cells"].sum() >= FEWEST else ""
            said.append(
                f"For the clusters and the map alone, the groups of '{options.batch or study.sample_column}' were "
                f"integrated by a shift of their means{harmony}."
            )
        said.append(
            f"The graph of shared neighbours was cut by Leiden (Traag et al., 2019; igraph {version('igraph')}) and "
            "the pieces were joined into a tree. Groups stayed apart as clusters if each had markers of its own, "
            "discounted for variation within other types and for the markers and neighbours that the two shared; "
            f"weaker markers sufficed if under {tree.APART:.1%} of their links joined them. This was repeated within "
            "each cluster on its own features, and splits that noise could explain were undone."
        )
        said += [f"Only the cells of node {options.within} were then clustered again."] if options.within else []
        said += [f"The tree was cut into {figures['clusters']} clusters."] if options.k else []
    else:
        metric = "given" if study.adata.X is None else _DISTANCES[options.distance or "js"]
        how = (
            f"spectral clustering (scikit-learn {version('scikit-learn')})"
            if options.method == "spectral"
            else "eqcell's own kernel for the message passing of affinity propagation (Frey and Dueck, 2007)"
        )
        said = [f"Cells were clustered as by Ntranos et al. (2016), on {metric} distances, by {how}."]
        said += [f"The number of clusters was set to {options.k}."] if options.k else []
        said += [] if options.preference is None else [f"The preference was set to {options.preference:g}."]
    sampled = f" for about {embeddings.LAID_OUT:,} cells, among which the others were placed"
    said.append(
        f"The map was drawn by UMAP (McInnes et al., 2018; scranpy {version('scranpy')})"
        f"{sampled if np.count_nonzero(result.tables['cells']['cluster']) > embeddings.LAID_OUT else ''}."
    )
    if "root" in figures:
        said.append(
            "Connected subclusters were ordered by distance in a diffusion map, after Haghverdi et al. (2016)."
            if options.method == "graph"
            else "Pseudotime was measured along the minimum spanning tree of the clusters' centroids."
        )
        said += [] if options.root is None else [f"Pseudotime started at {options.root}."]
    if "doublet" in result.obs:
        said.append("Doublets were found among artificial sums of two droplets, after Wolock et al. (2019).")
    return said
