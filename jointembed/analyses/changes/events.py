"""The vertices and edges behind each *event*, a change or an anomaly, from the observed graphs.

An event compares two sets of graphs by their mean weights, over the pairs that both have observed.
For a change they are the regimes before and after it. For an anomaly they are its neighbours,
scaled to its volume, and the snapshot itself.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed.analyses.inference.leaders import Leaders, top_vertices
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import GraphSum
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.whitening import incidence
from jointembed.runner import Load


class Event(NamedTuple):
    """Graphs are given by their ascending positions."""

    kind: str  # "change" or "anomaly"
    before: np.ndarray
    after: np.ndarray

    @property
    def position(self) -> int:
        return int(self.after[0])


class _Task(NamedTuple):
    kind: str
    before: list[Load]
    after: list[Load]


class _Description(NamedTuple):
    leaders: Leaders
    before: np.ndarray  # (edge rank,): the weights of the top edges


def describe(graphs: Graphs, events: Sequence[Event], top: int) -> dict[str, Any]:
    """The `top_` variables along `event`. Each event is a task, so no whole graph comes back."""
    space = graphs.space
    n_vertices, n_edges = min(top, *space.shape), min(top, space.n_pairs(loops=False))

    def loads(positions: np.ndarray) -> list[Load]:
        chosen = graphs.without_covariates().take(positions)
        return [chosen.source(start, stop) for start, stop in chosen.spans]

    tasks = [_Task(event.kind, loads(event.before), loads(event.after)) for event in events]
    found = list(graphs.runner.map(partial(_describe, n_vertices, n_edges), tasks, "describing"))

    def stacked(field: str, dtype: type, *shape: int) -> np.ndarray:
        values = [getattr(each.leaders, field) for each in found]
        return np.array(values, dtype).reshape(len(found), *shape)  # there may be no event

    leaders = Leaders(
        vertices=stacked("vertices", int, space.n_sides, n_vertices),
        vertex_scores=stacked("vertex_scores", float, space.n_sides, n_vertices),
        rows=stacked("rows", int, n_edges),
        cols=stacked("cols", int, n_edges),
        edge_scores=stacked("edge_scores", float, n_edges),
    )
    before = np.reshape([each.before for each in found], (len(found), n_edges))
    variables = leaders.variables(graphs.vertices.index.to_numpy(), leading_dims=("event",))
    return variables | {"top_edge_before": (("event", "edge_rank"), before)}


class _Mean:
    """Each pair's mean weight over some graphs, read a block at a time."""

    def __init__(self, loads: list[Load]) -> None:
        totals = missing = GraphSum(())
        self._n_graphs = 0
        for load in loads:
            block = load().without_self_loops().to_sparse().only_edges()
            is_missing = np.isnan(block.weights)
            totals += GraphSum.of(block.only(~is_missing))
            missing += GraphSum.of(block.indicator(is_missing))
            self._n_graphs += len(block)
        self._total, self._missing = totals.graph(), missing.graph()
        self.pairs = self._total.pairs  # those with edges

    def at(self, pairs: Pairs) -> np.ndarray:
        """NaN for a pair that no graph has observed."""
        n_observed = self._n_graphs - self._missing.at(pairs)
        return self._total.at(pairs) / np.where(n_observed > 0, n_observed, np.nan)


def _describe(n_vertices: int, n_edges: int, task: _Task) -> _Description:
    earlier, later = _Mean(task.before), _Mean(task.after)
    pairs = earlier.pairs | later.pairs
    before, after = earlier.at(pairs), later.at(pairs)
    is_seen = ~np.isnan(before + after)
    if is_seen.any():
        pairs, before, after = pairs[is_seen], before[is_seen], after[is_seen]
    at_equal_volume = before * np.abs(after).sum() / (np.abs(before).sum() or 1)
    to_vertices = incidence(pairs)

    if task.kind == "change":
        # Under the root, a pair that comes or goes counts in full, and a busy pair's noise little.
        moved = (_signed_root(after) - _signed_root(at_equal_volume)) ** 2
        by_end = moved @ to_vertices
        importance = np.abs(after - before)
    else:
        before = at_equal_volume
        by_end = (after - before) @ to_vertices
        # In a binary graph, edges that come and go by chance are as large as any. Those that
        # matter lie at vertices where many others differ too.
        squares_at_vertex = (after - before) ** 2 @ to_vertices
        rows, cols = pairs.stacked_ends
        importance = (after - before) ** 2 * (squares_at_vertex[rows] + squares_at_vertex[cols])

    space = pairs.space
    is_compared = np.ones(len(pairs)) @ to_vertices > 0
    vertices, scores = [], []
    sides = zip(space.sides(by_end), space.sides(is_compared), space.side_vertices, strict=True)
    for side, compared, of_side in sides:
        candidates = np.flatnonzero(compared)
        order, side_scores = top_vertices(side[None, candidates], n_vertices)
        vertices.append(_padded(of_side[candidates[order[0]]], n_vertices))
        scores.append(_padded(side_scores[0], n_vertices))

    # Rounded, so that ties fall alike however the graphs are stored.
    importance = np.round(importance / (importance.max() or 1), 9)
    best = _padded(np.argsort(-importance, kind="stable")[:n_edges], n_edges)
    sources, targets = space.vertices_at(*pairs[best].ends)
    leaders = Leaders(
        np.array(vertices), np.array(scores), sources, targets, (after - before)[best]
    )
    return _Description(leaders, before[best])


def _signed_root(weights: np.ndarray) -> np.ndarray:
    return np.sign(weights) * np.sqrt(np.abs(weights))


def _padded(values: np.ndarray, length: int) -> np.ndarray:
    """Too few repeat their last."""
    return np.pad(values, (0, length - len(values)), "edge")
