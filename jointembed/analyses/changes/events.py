"""The components, vertices and edges behind each change and anomaly."""

from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from jointembed.analyses.changes.neighbours import OFFSETS, departures
from jointembed.analyses.changes.series import Series
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.whitening import incidence
from jointembed.models.joint import JointModel


class Leaders(NamedTuple):
    """Positions of vertices, the largest first, and their scores."""

    vertices: np.ndarray  # (side, rank)
    vertex_scores: np.ndarray
    ends: np.ndarray  # (2, rank)
    edge_scores: np.ndarray


def explain(
    series: Series,
    model: JointModel,
    graphs: Graphs | None,
    weight_map: WeightMap,
    changes: list[int],
    anomalies: np.ndarray,
    near: np.ndarray,
    top: int,
) -> xr.Dataset:
    """Along `event`, in order of time. An anomaly often lies outside the components, so its
    vertices and edges come from the `graphs` in use, if those are at hand."""
    weights = 1 / np.maximum(series.noise, np.median(series.noise))
    weights[anomalies] *= 1e-6
    regimes = np.split(np.arange(len(weights)), changes)
    means = [np.average(series.loadings[at], axis=0, weights=weights[at]) for at in regimes]
    shifts = list(np.diff(means, axis=0))
    for at in anomalies:
        around = at + OFFSETS[near[at]]
        usual = np.average(series.loadings[around], axis=0, weights=weights[around])
        shifts.append(series.loadings[at] - usual)
    n_vertices = len(model.vertices)
    n_edges = min(top, n_vertices * (n_vertices - 1) // 2)
    observed = graphs is not None and len(anomalies) > 0
    leaders = [
        _fitted(model, x, top, n_edges) for x in shifts[: len(changes) if observed else None]
    ]
    if graphs is not None and observed:
        keep = partial(_observed, top, n_edges)
        leaders += departures(graphs, weight_map, series.sizes, near, anomalies, keep)

    places = np.append(changes, anomalies).astype(int)
    kinds = np.array(["change"] * len(changes) + ["anomaly"] * len(anomalies), object)
    variables = {
        "event_position": ("event", series.used[places]),
        "event_kind": ("event", kinds),
        "component_shift": (("event", "component"), np.reshape(shifts, (-1, model.n_components))),
    }
    events = xr.Dataset(variables | _tables(leaders, model, min(top, n_vertices), n_edges))
    events = events.isel(event=np.argsort(places, kind="stable"))
    numbered = "event", "vertex_rank", "edge_rank"
    return events.assign_coords({dim: np.arange(events.sizes[dim]) + 1 for dim in numbered})


def _fitted(model: JointModel, shift: np.ndarray, top: int, n_edges: int) -> Leaders:
    """A vertex's score is the length of its row of the fitted difference."""
    pattern = model.pattern(shift)
    *ends, values = pattern.top_edges(n_edges)
    return Leaders(*_largest(pattern.norms(), top), np.array(ends), values)


def _observed(top: int, n_edges: int, pairs: Pairs, values: np.ndarray) -> Leaders:
    """A vertex's score is the strength that it gained."""
    gains = values @ incidence(pairs)
    # In a binary graph, edges that come and go by chance are as large as any. Those that matter
    # lie at vertices where many others differ too.
    (rows, cols), squares = pairs.stacked_ends, values**2 @ incidence(pairs)
    weights = values**2 * (squares[rows] + squares[cols])
    # Rounded, so that ties fall alike however the graphs are stored.
    best = np.argsort(-np.round(weights / (weights.max() or 1), 9), kind="stable")[:n_edges]
    best = np.pad(best, (0, n_edges - len(best)), "edge")
    vertices = _largest(gains.reshape(-1, pairs.n_vertices), top)
    return Leaders(*vertices, np.array(pairs[best].ends), values[best])


def _largest(scores: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-np.abs(scores), kind="stable")[:, :top]
    return order, np.take_along_axis(scores, order, axis=1)


def _tables(leaders: list[Leaders], model: JointModel, n_vertices: int, n_edges: int) -> dict:
    def stacked(field: str, *shape: int, dtype: type = float) -> np.ndarray:
        return np.array([getattr(each, field) for each in leaders], dtype).reshape(-1, *shape)

    names, n_sides = model.vertices.index.to_numpy(), len(model.sides)
    vertices = names[stacked("vertices", n_sides, n_vertices, dtype=int)]
    scores = stacked("vertex_scores", n_sides, n_vertices)
    ends = names[stacked("ends", 2, n_edges, dtype=int)]
    by_vertex, by_edge = ("event", "vertex_rank"), ("event", "edge_rank")
    tables = {}
    for side, stem in enumerate(("top_vertex", "top_target_vertex")[:n_sides]):
        tables[stem] = by_vertex, vertices[:, side]
        tables[f"{stem}_score"] = by_vertex, scores[:, side]
    return tables | {
        "top_edge_row": (by_edge, ends[:, 0]),
        "top_edge_col": (by_edge, ends[:, 1]),
        "top_edge_score": (by_edge, stacked("edge_scores", n_edges)),
    }
