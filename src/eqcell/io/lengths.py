"""The effective lengths of a matrix's transcripts, as its protocol calls for."""

import anndata as ad
import numpy as np

from eqcell.io.tcc import library_of
from eqcell.numerics.lengths import FRAGMENT_LENGTH, assumed_fragments, effective_lengths


def lengths_of(adata: ad.AnnData, fragment_length: float | None = None) -> tuple[np.ndarray, str]:
    """Return each transcript's effective length, and a sentence on where it comes from."""
    library, lengths = library_of(adata), adata.uns["transcripts"]["length"].to_numpy(np.int64)
    if library is None or library.umis or not library.full_length:
        return np.ones(len(lengths)), "No length correction: a molecule counts once, whatever its length."
    if not lengths.all():
        return np.ones(len(lengths)), "No length correction: the matrix lacks the transcripts' lengths."
    fragments = np.asarray(adata.uns.get("fragment_lengths", []))
    if fragment_length is None and fragments.any():
        measured = np.average(np.arange(len(fragments)), weights=fragments)
        said = f"Corrected for length, with measured fragments of {measured:.0f} bases."
        return effective_lengths(lengths, fragments), said
    mean = fragment_length or FRAGMENT_LENGTH
    said = f"Corrected for length, with {'given' if fragment_length else 'assumed'} fragments of {mean:g} bases."
    return effective_lengths(lengths, assumed_fragments(mean)), said
