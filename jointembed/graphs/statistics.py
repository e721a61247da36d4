"""Counts and ranges that describe a collection."""

from typing import Any, NamedTuple

import numpy as np

from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import Graphs
from jointembed.reduction import ByGraph
from jointembed.runner import Load

_TOTALS = ("n_edges", "n_self_loops", "n_missing", "n_empty_graphs")
_MOST_EMPTY_GRAPHS_NAMED = 5


class Counts(NamedTuple):
    edges: ByGraph
    self_loops: ByGraph
    missing: ByGraph
    ranges: ByGraph  # (block, 2): the lowest and highest weight of an edge


class CoarseView(NamedTuple):
    weights: np.ndarray  # (cell, cell): sums over runs of rows and of columns
    degrees: np.ndarray  # (side, vertex): summed over the graphs; by row, and then by column
    edges: ByGraph
    strengths: np.ndarray  # as `degrees`, but sums of weights
    totals: ByGraph  # of the weights between two vertices


def count(block: Block) -> Counts:
    """A pass: each graph's edges, self-loops and missing pairs, and the range of the weights."""
    missing = np.isnan(block.weights)
    present = (block.weights != 0) & ~missing
    loops = block.count_loops(present)
    weights = block.weights[present]
    ranges = np.array([[weights.min(initial=np.inf), weights.max(initial=-np.inf)]])
    return Counts(block.sum_by_graph(present) - loops, loops, block.sum_by_graph(missing), ranges)


def coarse_view(cells: tuple[int, int], load: Load) -> CoarseView:
    """What a picture of the summed matrix, with so many `cells` each way, needs of one block."""
    block = load().to_sparse()
    space, n = block.space, block.space.n_vertices
    edges = block.only(~np.isnan(block.weights) & (block.weights != 0))
    rows, cols = edges.rows.astype(np.int64), edges.cols.astype(np.int64)
    sources, targets = space.vertices_at(rows, cols)
    is_link = sources != targets
    # A symmetric picture is added to its mirror image, which would count a self-loop twice.
    weights = edges.weights * np.where(is_link | (not space.symmetric), 1, 0.5)
    down, across = rows * cells[0] // space.shape[0], cols * cells[1] // space.shape[1]
    picture = np.bincount(down * cells[1] + across, weights, cells[0] * cells[1]).reshape(cells)
    degrees = np.array([np.bincount(ends, is_link, n) for ends in (sources, targets)])
    links = edges.weights * is_link
    strengths = np.array([np.bincount(ends, links, n) for ends in (sources, targets)])
    if space.symmetric:
        strengths = strengths.sum(axis=0, keepdims=True)
        picture = picture + picture.T
        degrees = degrees.sum(axis=0, keepdims=True)
    return CoarseView(
        picture, degrees, edges.sum_by_graph(is_link), strengths, edges.sum_by_graph(links)
    )


def statistics(graphs: Graphs, counts: Counts | None = None) -> dict[str, Any]:
    """The totals that a store keeps as attributes: from `counts`, as stored, or else by a pass."""
    if counts is None and graphs.path and "n_edges" in graphs.attrs:
        return graphs.attrs
    edges, loops, missing, ranges = counts or graphs.passes(keep=False)(count)
    empty = edges + loops == 0
    return {
        "n_edges": int(edges.sum()),
        "n_self_loops": int(loops.sum()),
        "n_missing": int(missing.sum()),
        "n_empty_graphs": int(empty.sum()),
        "empty_graphs": [str(id_) for id_ in graphs.ids[empty][:_MOST_EMPTY_GRAPHS_NAMED]],
        "min_weight": 0.0 if empty.all() else float(ranges[:, 0].min()),
        "max_weight": 0.0 if empty.all() else float(ranges[:, 1].max()),
    }


def extended(old: Graphs, n_kept: int, new: dict[str, Any]) -> dict[str, Any]:
    """The totals after an append: of the first `n_kept` of the `old` graphs, and the `new` ones."""
    kept = old.attrs if n_kept == len(old) else _of_first_graphs(old, n_kept, new)
    totals = {name: kept[name] + new[name] for name in _TOTALS}
    empty_graphs = [*kept.get("empty_graphs", ()), *new.get("empty_graphs", ())]
    # The range of graphs without edges is only a placeholder.
    with_range = [part for part in (kept, new) if _has_edges(part)] or [kept, new]
    return totals | {
        "empty_graphs": empty_graphs[:_MOST_EMPTY_GRAPHS_NAMED],
        "min_weight": min(part["min_weight"] for part in with_range),
        "max_weight": max(part["max_weight"] for part in with_range),
    }


def _of_first_graphs(old: Graphs, n_kept: int, new: dict[str, Any]) -> dict[str, Any]:
    """The stored totals less those of the last graphs, which saves reading the first ones.

    The range of the weights is right only once that of the `new` graphs has joined it.
    """
    stored = old.attrs
    dropped = statistics(old.take(range(n_kept, len(old))))
    lost_minimum = dropped["min_weight"] == stored["min_weight"] < new["min_weight"]
    lost_maximum = dropped["max_weight"] == stored["max_weight"] > new["max_weight"]
    if n_kept and (lost_minimum or lost_maximum or not _has_edges(new)):
        return statistics(old.take(range(n_kept)))  # only the kept graphs can tell what is left
    totals = {name: stored[name] - dropped[name] for name in _TOTALS}
    empty_graphs = [id_ for id_ in stored["empty_graphs"] if id_ not in dropped["empty_graphs"]]
    return stored | totals | {"empty_graphs": empty_graphs}


def _has_edges(totals: dict[str, Any]) -> bool:
    return totals["n_edges"] + totals["n_self_loops"] > 0
