"""What can go wrong with a fit, and what to do about it."""

import numpy as np
import xarray as xr

from jointembed.errors import listing

_MERGED_COSINE = 0.99
_ONE_VERTEX_SHARE = 0.9


def diagnose(fit: xr.Dataset, gram: np.ndarray) -> list[str]:
    components = fit["components"].values
    messages = []
    if not fit.attrs["converged"]:
        messages.append(
            f"The fit had not converged after {fit.attrs['passes']} passes. "
            "Raise --max-passes or --tolerance, or ask for fewer components."
        )
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-12))
    merged = np.argwhere(np.triu(np.abs(gram) / np.outer(lengths, lengths), 1) > _MERGED_COSINE**2)
    if len(merged):
        messages.append(
            f"Components {listing(f'{k} and {j}' for k, j in merged + 1)} nearly coincide, so "
            "their separate loadings mean little. Ask for fewer components, or use the features."
        )
    peaks = (components**2).argmax(axis=0)
    narrow = np.flatnonzero((components**2).max(axis=0) > _ONE_VERTEX_SHARE)
    if len(narrow):
        where = listing(f"{k + 1} (vertex {fit['vertex'].values[peaks[k]]})" for k in narrow)
        messages.append(
            f"Some components sit on a single vertex: {where}. A hub or a few heavy edges "
            "dominate there. Try --weights log or rank, or fewer components."
        )
    return messages
