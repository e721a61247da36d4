"""The components, vertices and edges behind each *event*: a change or an anomaly."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jointembed.analyses.changes.neighbours import OFFSETS, departures
from jointembed.analyses.changes.series import Snapshots
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.whitening import incidence
from jointembed.models.joint import JointModel

# An anomaly's weight in a mean of loadings: next to none, but a mean of only anomalies exists.
_ANOMALY_WEIGHT = 1e-6


class _Leaders(NamedTuple):
    """The vertices and edges that differ most in one event, the largest first."""

    vertices: np.ndarray  # (side, rank): positions
    vertex_scores: np.ndarray  # (side, rank)
    ends: np.ndarray  # (2, rank): the edges' rows and columns
    edge_scores: np.ndarray  # (rank,)


def explain(
    series: Snapshots,
    model: JointModel,
    graphs: Graphs | None,
    weight_map: WeightMap,
    changes: list[int],
    anomalies: np.ndarray,
    near: np.ndarray,
    top: int,
) -> xr.Dataset:
    """The variables along `event`, in order of time.

    `changes` and `anomalies` are positions among the snapshots. An anomaly often lies outside the
    components, so its leaders come from the snapshots' own `graphs`, if those are at hand.
    """
    change_shifts, anomaly_shifts = _shifts(series, changes, anomalies, near)
    n_vertices = min(top, model.space.n_vertices)
    n_edges = min(top, model.space.n_pairs(loops=False))
    leaders = [_fitted_leaders(model, shift, n_vertices, n_edges) for shift in change_shifts]
    if graphs is None or len(anomalies) == 0:
        leaders += [_fitted_leaders(model, shift, n_vertices, n_edges) for shift in anomaly_shifts]
    else:
        summarise = partial(_observed_leaders, n_vertices, n_edges)
        leaders += departures(graphs, weight_map, series.used_volumes, near, anomalies, summarise)

    snapshots = np.append(changes, anomalies).astype(int)
    kinds = np.array(["change"] * len(changes) + ["anomaly"] * len(anomalies), object)
    shifts = np.reshape(change_shifts + anomaly_shifts, (-1, model.n_components))
    variables = {
        "event_position": ("event", series.used[snapshots]),
        "event_kind": ("event", kinds),
        "component_shift": (("event", "component"), shifts),
        **_tables(leaders, model, n_vertices, n_edges),
    }
    events = xr.Dataset(variables).isel(event=np.argsort(snapshots, kind="stable"))
    numbered = ("event", "vertex_rank", "edge_rank")
    return events.assign_coords({dim: np.arange(events.sizes[dim]) + 1 for dim in numbered})


def _shifts(
    series: Snapshots, changes: list[int], anomalies: np.ndarray, near: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """How the loadings move: from regime to regime, and from its neighbours to each anomaly."""
    # Inverse variances, but no snapshot weighs more than the median one.
    weights = 1 / np.maximum(series.noise, np.median(series.noise))
    weights[anomalies] *= _ANOMALY_WEIGHT

    def mean_loadings(positions: np.ndarray) -> np.ndarray:
        return np.average(series.loadings[positions], axis=0, weights=weights[positions])

    regimes = np.split(np.arange(len(weights)), changes)
    at_changes = list(np.diff([mean_loadings(regime) for regime in regimes], axis=0))
    at_anomalies = []
    for position in anomalies:
        neighbours = position + OFFSETS[near[position]]
        at_anomalies.append(series.loadings[position] - mean_loadings(neighbours))
    return at_changes, at_anomalies


def _fitted_leaders(
    model: JointModel, shift: np.ndarray, n_vertices: int, n_edges: int
) -> _Leaders:
    """A vertex's score is the length of its row of the fitted difference."""
    pattern = model.pattern(shift)
    vertices, vertex_scores = _largest(pattern.norms(), n_vertices)
    rows, cols, values = pattern.top_edges(n_edges)
    return _Leaders(vertices, vertex_scores, np.array([rows, cols]), values)


def _observed_leaders(
    n_vertices: int, n_edges: int, pairs: Pairs, differences: np.ndarray
) -> _Leaders:
    """From a graph's `differences` (pair,). A vertex's score is the strength that it gained."""
    to_vertices = incidence(pairs)
    gains = np.array(pairs.space.sides(differences @ to_vertices))
    vertices, vertex_scores = _largest(gains, n_vertices)
    # In a binary graph, edges that come and go by chance are as large as any. Those that matter
    # lie at vertices where many others differ too.
    squares_at_vertex = differences**2 @ to_vertices
    rows, cols = pairs.stacked_ends
    importance = differences**2 * (squares_at_vertex[rows] + squares_at_vertex[cols])
    # Rounded, so that ties fall alike however the graphs are stored.
    importance = np.round(importance / (importance.max() or 1), 9)
    best = np.argsort(-importance, kind="stable")[:n_edges]
    best = np.pad(best, (0, n_edges - len(best)), "edge")  # too few pairs repeat their last
    return _Leaders(vertices, vertex_scores, np.array(pairs[best].ends), differences[best])


def _largest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions and values of the largest in size, in each row of `scores` (side, vertex)."""
    order = np.argsort(-np.abs(scores), kind="stable")[:, :count]
    return order, np.take_along_axis(scores, order, axis=1)


def _tables(
    leaders: list[_Leaders], model: JointModel, n_vertices: int, n_edges: int
) -> dict[str, Any]:
    n_events, n_sides = len(leaders), model.space.n_sides
    vertices = np.empty((n_events, n_sides, n_vertices), int)
    vertex_scores = np.empty((n_events, n_sides, n_vertices))
    ends = np.empty((n_events, 2, n_edges), int)
    edge_scores = np.empty((n_events, n_edges))
    for event, of_event in enumerate(leaders):
        vertices[event], vertex_scores[event], ends[event], edge_scores[event] = of_event

    names = model.vertices.index.to_numpy()
    by_vertex, by_edge = ("event", "vertex_rank"), ("event", "edge_rank")
    tables = {}
    for side, stem in enumerate(("top_vertex", "top_target_vertex")[:n_sides]):
        tables[stem] = by_vertex, names[vertices[:, side]]
        tables[f"{stem}_score"] = by_vertex, vertex_scores[:, side]
    tables["top_edge_row"] = by_edge, names[ends[:, 0]]
    tables["top_edge_col"] = by_edge, names[ends[:, 1]]
    tables["top_edge_score"] = by_edge, edge_scores
    return tables
