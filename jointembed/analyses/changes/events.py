"""The components, vertices and edges behind each *event*: a change or an anomaly."""

from functools import partial

import numpy as np
import xarray as xr

from jointembed.analyses.changes.neighbours import OFFSETS, departures
from jointembed.analyses.changes.series import Snapshots
from jointembed.analyses.inference.leaders import Leaders, top_vertices
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.whitening import incidence
from jointembed.models.joint import JointModel

# An anomaly's weight in a mean of loadings: next to none, but a mean of only anomalies exists.
_ANOMALY_WEIGHT = 1e-6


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
    by_event = _stacked(leaders, model.space.n_sides, n_vertices, n_edges)
    variables = {
        "event_position": ("event", series.used[snapshots]),
        "event_kind": ("event", kinds),
        "component_shift": (("event", "component"), shifts),
        **by_event.variables(model.vertices.index.to_numpy(), leading_dims=("event",)),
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


def _fitted_leaders(model: JointModel, shift: np.ndarray, n_vertices: int, n_edges: int) -> Leaders:
    """A vertex's score is the length of its row of the fitted difference."""
    pattern = model.pattern(shift)
    vertices, vertex_scores = top_vertices(pattern.norms(), n_vertices)
    rows, cols, values = pattern.top_edges(n_edges)
    return Leaders(vertices, vertex_scores, rows, cols, values)


def _observed_leaders(
    n_vertices: int, n_edges: int, pairs: Pairs, differences: np.ndarray
) -> Leaders:
    """From a graph's `differences` (pair,). A vertex's score is the strength that it gained."""
    to_vertices = incidence(pairs)
    gains = np.array(pairs.space.sides(differences @ to_vertices))
    vertices, vertex_scores = top_vertices(gains, n_vertices)
    # In a binary graph, edges that come and go by chance are as large as any. Those that matter
    # lie at vertices where many others differ too.
    squares_at_vertex = differences**2 @ to_vertices
    rows, cols = pairs.stacked_ends
    importance = differences**2 * (squares_at_vertex[rows] + squares_at_vertex[cols])
    # Rounded, so that ties fall alike however the graphs are stored.
    importance = np.round(importance / (importance.max() or 1), 9)
    best = np.argsort(-importance, kind="stable")[:n_edges]
    best = np.pad(best, (0, n_edges - len(best)), "edge")  # too few pairs repeat their last
    best_rows, best_cols = pairs[best].ends
    return Leaders(vertices, vertex_scores, best_rows, best_cols, differences[best])


def _stacked(leaders: list[Leaders], n_sides: int, n_vertices: int, n_edges: int) -> Leaders:
    """With a first axis for the events in every field. There may be no event."""
    by_vertex, by_edge = (len(leaders), n_sides, n_vertices), (len(leaders), n_edges)
    return Leaders(
        vertices=np.array([event.vertices for event in leaders], int).reshape(by_vertex),
        vertex_scores=np.array([event.vertex_scores for event in leaders], float).reshape(
            by_vertex
        ),
        rows=np.array([event.rows for event in leaders], int).reshape(by_edge),
        cols=np.array([event.cols for event in leaders], int).reshape(by_edge),
        edge_scores=np.array([event.edge_scores for event in leaders], float).reshape(by_edge),
    )
