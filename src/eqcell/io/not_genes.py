"""Setting aside the features that are not genes: antibodies, guides, hashtags, peaks and the counters' summaries."""

import re

import anndata as ad
import numpy as np
import pandas as pd

from eqcell.errors import some
from eqcell.io.notes import note
from eqcell.io.tables import plain_name

GENES = "Gene Expression"
KIND = "_feature_type"  # where a reader hands on the types that its format declares

# Each kind's declared types, as `plain_name` spells them, and its names where no type is declared.
# Case counts in some: adt-1 is a worm's gene.
_KINDS = {
    "hashtags": (
        "multiplexingcapture|hto|cmo|hashtags?|hashing",
        r"(?i:(.*[\W_])?hash(tag)?[\W_]?\d.*|hashtag.*|sampletag\d.*)|(.*[\W_])?HTO([\W_\d].*|[A-H])?|CMO3\d\d",
    ),
    "antibodies": (
        "antibodycapture|antibody|antibodies|adt|ab|abseq|prot|proteins?|proteinexpression",
        r"(?i:.*total[\W_]?seq.*|.*[\W_]pabo|.*[\W_](adt|prot)|(adt|cite|prot)_.+|anti[\W_](human|mouse).+)"
        r"|(ADT|CITE)\W.+|A[Bb]_.+|.+(_A[Bb]|\(Ab\))",
    ),
    "guides": (
        "crisprguidecapture|crisprdirectcapture|crispr|guides?|gdo|s?grna",
        r"(.*[\W_])?s?gRNA([\W_\d].*)?|(?i:non[\W_]?targeting.*)|sg[A-Z][A-Z\d]+[\W_]\d+|.+[\W_](sg|guide)\d+"
        r"|(eGFP|[A-Z][\d-]*[A-Z][A-Z\d-]*)_?g[1-9]\d?",  # two capitals, unlike the mouse's Eif4g1
    ),
    "antigens": ("antigencapture", None),
    "peaks": ("peaks?|atac|chromatinaccessibility", r"chr\w+[:-]\d+-\d+"),
    "summaries": (  # of HTSeq, STAR, featureCounts, CITE-seq-Count and spreadsheets
        None,
        r"(?i:(X?[_.-]{1,2}|N[_.-])?(no.?feature|ambiguous|too.low.aQual|not.aligned|alignment.not.unique|unmapped"
        r"|unaligned|multimapping)|unassigned([._-][a-z_]+)?|no.match|bad.struct"
        r"|(grand.)?total(.(reads|counts|umis))?|sum)|__[a-z_]+",
    ),
}
_NAMES = re.compile("|".join(f"(?P<{kind}>{names})" for kind, (_, names) in _KINDS.items() if names))
_GENE_IDS = ("ENS", "FBgn", "WBGene")
_GENE_TYPES = re.compile("geneexpression|gex|rna|mrna")
_TYPE_HEADERS = re.compile(r"featuretypes?|type|modality|assay|librarytype")
_MOST_KEPT = 1 << 28  # values in one table


def only_genes(adata: ad.AnnData, name: str) -> ad.AnnData:
    """Move each other kind of feature to a table in `obsm`, and note it."""
    kinds = _kinds(adata.var)
    adata.var = adata.var.drop(columns=KIND, errors="ignore")
    if (genes := kinds == "").all():
        return adata
    if not genes.any():
        note(adata, f"{name} holds no genes, only {' and '.join(pd.unique(kinds))}. They are treated as genes.")
        return adata
    for kind in pd.unique(kinds[~genes]):
        columns = np.flatnonzero(kinds == kind)
        names = pd.Index(adata.var.get("symbol", adata.var_names).to_numpy(object)[columns]).astype(str)
        key = kind if kind not in adata.obsm else f"{kind}_counts"
        if kept := kind != "peaks" and len(columns) * adata.n_obs <= _MOST_KEPT:
            headers = ad.utils.make_index_unique(names.str.replace("/", "_"))  # HDF5 takes no slash in a name
            adata.obsm[key] = pd.DataFrame(adata.X[:, columns].toarray(), adata.obs_names, headers)
        fate = f"are kept in obsm[{key!r}]" if kept else "are left out"
        note(adata, f"{name}: {len(columns):,} {kind} ({some(names, 3)}) are not genes, and {fate}.")
    parts = {part: dict(getattr(adata, part)) for part in ("obsm", "obsp", "uns")}
    layers = {key: layer[:, genes] for key, layer in adata.layers.items() if key is not None}
    varm = {key: values[genes] for key, values in adata.varm.items()}
    var = adata.var[genes].copy()
    return ad.AnnData(adata.X[:, genes], adata.obs, var, layers=layers, varm=varm, raw=adata.raw, **parts)


def _kinds(var: pd.DataFrame) -> np.ndarray:
    """Return each feature's kind, or "" for a gene."""
    for column in (column for column in var if _TYPE_HEADERS.fullmatch(plain_name(str(column)))):
        types = var[column].astype(object).fillna("").astype(str)
        spelt = {text: plain_name(text) for text in types.unique()}
        kinds = {text: _declared(plain) for text, plain in spelt.items()}
        if any(plain in ("geneexpression", "gex") for plain in spelt.values()):  # so no list of biotypes
            kinds |= {
                text: "other_features"
                for text, plain in spelt.items()
                if plain and not kinds[text] and not _GENE_TYPES.fullmatch(plain)
            }
        if any(kinds.values()):
            return types.map(kinds).to_numpy(object)
    names = zip(var.index.tolist(), map(str, var.get("symbol", var.index).tolist()), strict=True)
    return np.array(["" if own[0].startswith(_GENE_IDS) else kind_by_name(*own) for own in names], object)


def kind_by_name(*names: str) -> str:
    """Return the kind that any of a feature's names shows, or "" for a gene."""
    found = next(filter(None, map(_NAMES.fullmatch, dict.fromkeys(names))), None)
    return str(found.lastgroup) if found else ""


def _declared(plain: str) -> str:
    return next((kind for kind, (types, _) in _KINDS.items() if types and re.fullmatch(types, plain)), "")
