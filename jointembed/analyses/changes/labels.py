"""Reading a result: names for its snapshots and vertices, and its unusual vertices as a table."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema

_LEADERS = 5  # the vertices that name an event; more make a longer line
NAMED_VERTICES = 10  # in the timeline; the names of more would collide


def times_of(result: xr.Dataset) -> pd.Series | None:
    """The dates or numbers by which its graphs are ordered, if there are any."""
    return schema.labels(result, "graph").get(result.attrs["time"])


def time_labels(result: xr.Dataset) -> np.ndarray:
    """(graph,): each one's time as text, or else its id."""
    times = times_of(result)
    if times is None:
        return np.array([f"graph {graph}" for graph in result["graph"].values], object)
    if times.dtype.kind != "M":
        return np.array([f"{times.name} {time:.12g}" for time in times], object)
    texts = times.astype(str)
    if texts.str.endswith(":00").all():
        texts = texts.str.removesuffix(":00")  # seconds that say nothing
    elif texts.str.fullmatch(r"\d{4}-\d\d-01").all():
        texts = texts.str.removesuffix("-01")  # months
    return texts.to_numpy(object)


def listed_vertices(result: xr.Dataset, variable: str, most: int) -> np.ndarray:
    """(event, most): the first vertices that a variable lists for each event, by name."""
    vertices = result[variable].values[:, :most]
    return schema.vertex_names(result).loc[vertices.ravel()].to_numpy().reshape(vertices.shape)


def leading_vertices(
    result: xr.Dataset, variable: str = "top_vertex", signed: bool = False, most: int = _LEADERS
) -> list[str]:
    """For each event, its first vertices by name; if `signed`, with what an anomaly did to them."""
    listed = listed_vertices(result, variable, most).astype(object)
    if signed:
        signs = np.where(result[f"{variable}_score"].values[:, :most] > 0, " (+)", " (−)")
        listed += np.where((result["event_kind"].values == "anomaly")[:, None], signs, "")
    return [", ".join(dict.fromkeys(names)) for names in listed]


def unusual_vertices(result: xr.Dataset) -> pd.DataFrame:
    """A row for each flag of a vertex, the strongest first. `position` is that of its graph.

    If only a few vertices are flagged, the next highest scores follow, one for each vertex.
    """
    if "vertex_anomaly" not in result:
        return pd.DataFrame(columns=["position", "vertex", "score", "shift", "flagged"])
    scores, is_flagged = result["vertex_anomaly_score"].values, result["vertex_anomaly"].values
    is_listed = is_flagged.copy()
    if is_flagged.any():
        highest = np.argsort(-scores.max(axis=0), kind="stable")[:NAMED_VERTICES]
        is_listed[scores[:, highest].argmax(axis=0), highest] = True
    cells = np.nonzero(is_listed)
    columns = {
        "position": cells[0],
        "vertex": schema.vertex_names(result).to_numpy()[cells[1]],
        "score": scores[cells],
        "shift": result["vertex_shift"].values[cells],
        "flagged": is_flagged[cells],
    }
    return pd.DataFrame(columns).sort_values("score", ascending=False, kind="stable")


def stretches(mask: np.ndarray) -> np.ndarray:
    """(stretch, 2): the first and last position of each stretch in which the mask is true."""
    switches = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return np.column_stack([switches[::2], switches[1::2] - 1])
