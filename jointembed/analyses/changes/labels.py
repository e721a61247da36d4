"""Names for the snapshots and vertices of a series, and the stretches that some snapshots make."""

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.graphs.timeline import times_of

_LEADERS = 5  # the vertices that name an event; more make a longer line


def time_labels(result: xr.Dataset) -> np.ndarray:
    """(graph,): each one's time as text, or else its id."""
    covariates = schema.labels(result, "graph")
    if times_of(covariates) is None:
        return np.array([f"graph {graph}" for graph in covariates.index], object)
    times = covariates["time"]
    if times.dtype.kind != "M":
        return np.array([f"time {time:.12g}" for time in times], object)
    texts = times.astype(str)
    if texts.str.endswith(":00").all():
        texts = texts.str.removesuffix(":00")  # seconds that say nothing
    return texts.to_numpy(object)


def listed_vertices(result: xr.Dataset, variable: str, most: int) -> np.ndarray:
    """(event, most): the first vertices that a variable lists for each event, by name."""
    vertices = result[variable].values[:, :most]
    return schema.vertex_names(result).loc[vertices.ravel()].to_numpy().reshape(vertices.shape)


def leading_vertices(result: xr.Dataset, variable: str = "top_vertex") -> list[str]:
    """For each event, its first vertices by name."""
    return [", ".join(names) for names in listed_vertices(result, variable, _LEADERS)]


def stretches(mask: np.ndarray) -> np.ndarray:
    """(stretch, 2): the first and last position of each stretch in which the mask is true."""
    switches = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return np.column_stack([switches[::2], switches[1::2] - 1])
