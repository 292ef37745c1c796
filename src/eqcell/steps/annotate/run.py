"""Naming the cells of a study, and finding the markers of its clusters."""

import numpy as np
import pandas as pd

from eqcell.errors import NotApplicable, some
from eqcell.steps.annotate import genes, tables
from eqcell.steps.annotate.atlas import by_atlas
from eqcell.steps.annotate.catalogue import Catalogue, built_in, with_own
from eqcell.steps.annotate.evidence import Background
from eqcell.steps.annotate.naming import PROOF, Naming, borrowed, chances_of, deepest_sure, tissues_of, type_scores
from eqcell.steps.annotate.nodes import Nodes
from eqcell.steps.annotate.options import Options
from eqcell.steps.annotate.profiles import Profiles
from eqcell.steps.annotate.rename import concluded, renamed
from eqcell.study import Result, Study

ONTOLOGY = "Diehl et al. (2016). The Cell Ontology 2016. Journal of Biomedical Semantics 7, 44."


def run(study: Study, options: Options) -> Result:
    if "cluster" not in study.obs:
        raise NotApplicable("There are no clusters to name. Run `eqcell cluster` first.")
    var, counts = study.genes.var, study.clean_gene_counts
    clustered = study.results.get("cluster", Result()).tables
    nodes = Nodes.of(study.obs, clustered.get("tree"))
    leaves = Profiles.of(counts, np.where(study.singlets, nodes.leaf_of, -1), len(nodes.leaves))
    if not leaves.cells.any():
        raise NotApplicable("No cell has a count of a gene, so none can be named.")

    result, background = Result(), Background.of(leaves)
    if options.atlas and options.atlas_labels:
        naming, shared = by_atlas(options.atlas, options.atlas_labels, counts, var, nodes.leaf_of, study.singlets)
        result.figures = {"source": "atlas", "shared_genes": shared}
        result.methods.append(
            f"Names were carried over from the column {options.atlas_labels} of {options.atlas.name} by a regularised "
            "linear discriminant, and withheld from cells that lacked the genes which set their nearest type apart."
        )
    else:
        naming = _by_catalogue(result, nodes, leaves, background, genes.spellings(var), options)

    for column, own in ("predicted_type", "name"), ("ontology_id", "ontology_id"):
        codes, values = pd.factorize(np.append(naming.types[own], ""), sort=True)
        result.obs[column] = pd.Categorical.from_codes(codes[naming.type_of], values).remove_unused_categories()
    result.obs["type_confidence"] = np.where(naming.type_of >= 0, naming.confidence, 0).astype(np.float32).round(3)
    symbols = genes.symbols_of(var)
    result.tables["cell_types"] = tables.cell_types(
        nodes, leaves, background, naming, symbols, result.figures["source"]
    )
    result.tables["cluster_markers"] = tables.cluster_markers(nodes, leaves, var.index, symbols)
    if "cells" in clustered:
        result.tables["cells"] = clustered["cells"]
    result.methods.append(
        f"The markers of clusters were ranked by the specificity and standardised difference of their "
        f"{'decontaminated ' * study.is_decontaminated}log counts, without a test."
    )
    return renamed(result, study.obs, options.names) if options.names else concluded(result)


def _by_catalogue(
    result: Result, nodes: Nodes, leaves: Profiles, background: Background, names: list[list[str]], options: Options
) -> Naming:
    """Name the leaves, and note in `result` what was inferred."""
    species = options.species or genes.species_of(names)
    catalogue = Catalogue(with_own(options.cell_types) if options.cell_types else built_in(), species)
    column_of, signs = genes.columns_of(names, species, background.high), catalogue.signs.to_numpy()
    columns = np.array([column_of.get(gene, -1) for gene in catalogue.signs.columns])
    first = catalogue.table["first"].to_numpy(bool)
    if absent := list(catalogue.signs.columns[signs[first].any(axis=0) & (columns < 0)]):
        result.alerts.append(f"--cell-types lists genes that the matrix lacks: {some(absent, 10)}. Check their names.")

    scores = type_scores(background.evidence(leaves, columns), signs)
    tissues = list(options.tissue)
    if proven := species is not None and scores[:, ~first].max() >= PROOF:
        tissues = tissues or tissues_of(np.where(first, -np.inf, scores), catalogue)
    allowed = catalogue.found_in(tissues) & (first | proven)

    clusters, cluster_of = np.unique(nodes.clusters, return_inverse=True)
    wholes = leaves.joined(nodes.members[clusters])
    prior = chances_of(type_scores(background.evidence(wholes, columns), signs), catalogue, allowed)[cluster_of]
    prior = borrowed(prior, leaves.cells, allowed.sum()) * (wholes.cells[cluster_of] > leaves.cells)[:, None]
    chances = chances_of(scores, catalogue, allowed, prior)
    chances = chances[:, :-1] * (leaves.cells > 0)[:, None]
    types, confidence = deepest_sure(chances, catalogue.lineages)

    result.figures = {"source": "catalogue", "species": species, "tissues": tissues}
    if (types >= 0).any():
        where = f" in {' and '.join(tissues).replace('_', ' ')}" if tissues else ""
        own = f", with those of {options.cell_types.name}," if options.cell_types else ""
        result.references.append(ONTOLOGY)
        result.methods.append(
            f"Subclusters were named by the markers of eqcell's model-curated catalogue of {species or 'known'} cell "
            f"types{where}{own} with the finest Cell Ontology term (Diehl et al., 2016) that the evidence bore out."
        )
    elif species is None:
        result.alerts.append(
            "The cells have no names, since the genes are not named like human or mouse ones. Give --atlas or "
            "--cell-types, or --species to use that species' markers all the same."
        )
    else:
        result.alerts.append(
            f"The cells have no names, since no cluster has the markers of a {species} type in the catalogue. See "
            "cluster_markers.csv, and give --names, --atlas or --cell-types."
        )
    of_cells = (values[nodes.leaf_of] for values in (types, confidence))
    return Naming(catalogue.table, catalogue.lineages, signs, columns, chances, *of_cells)
