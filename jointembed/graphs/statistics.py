"""Counts and ranges that describe a collection."""

from typing import Any, NamedTuple

import numpy as np

from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import Graphs
from jointembed.reduction import ByGraph
from jointembed.runner import Load


class Counts(NamedTuple):
    edges: ByGraph
    self_loops: ByGraph
    missing: ByGraph
    ranges: ByGraph  # (block, 2): the lowest and highest weight of an edge


class CoarseView(NamedTuple):
    weights: np.ndarray  # (cell, cell): sums over runs of vertices
    degrees: np.ndarray  # (vertex,): summed over the graphs
    edges: ByGraph


def count(block: Block) -> Counts:
    """A pass over stored blocks."""
    missing = np.isnan(block.weights)
    present = (block.weights != 0) & ~missing
    loops, weights = block.count_loops(present), block.weights[present]
    ranges = np.array([[weights.min(initial=np.inf), weights.max(initial=-np.inf)]])
    return Counts(block.sum_by_graph(present) - loops, loops, block.sum_by_graph(missing), ranges)


def coarse_view(cells: int, load: Load) -> CoarseView:
    """What a picture of so many `cells` a side needs of one block."""
    block = load().to_sparse()
    n, present = block.n_vertices, block.only(~np.isnan(block.weights) & (block.weights != 0))
    rows, cols = (ends.astype(np.int64) for ends in (present.rows, present.cols))
    between = rows != cols
    halved_loops = present.weights * np.where(between, 1, 0.5)
    upper = np.bincount(rows * cells // n * cells + cols * cells // n, halved_loops, cells**2)
    upper = upper.reshape(cells, cells)
    degrees = np.bincount(rows, between, n) + np.bincount(cols, between, n)
    return CoarseView(upper + upper.T, degrees, present.sum_by_graph(between))


def statistics(graphs: Graphs, counts: Counts | None = None) -> dict[str, Any]:
    """The totals that a store keeps as attributes: from `counts`, as stored, or else by a pass."""
    if counts is None and graphs.path and "n_edges" in graphs.attrs:
        return graphs.attrs
    edges, loops, missing, ranges = counts or graphs.passes(keep=False)(count)
    filled = edges + loops > 0
    return {
        "n_edges": int(edges.sum()),
        "n_self_loops": int(loops.sum()),
        "n_missing": int(missing.sum()),
        "n_empty_graphs": int((~filled).sum()),
        "empty_graphs": [str(id_) for id_ in graphs.ids[~filled][:5]],
        "min_weight": float(ranges[:, 0].min()) if filled.any() else 0.0,
        "max_weight": float(ranges[:, 1].max()) if filled.any() else 0.0,
    }
