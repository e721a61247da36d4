"""Counts and ranges that describe a collection."""

import json
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import Graphs
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.passes import DivisibleSource
from jointembed.reduction import ByGraph
from jointembed.runner import Load

_PROFILED_BLOCKS = 3
_PROFILED_BYTES = 2**20  # from each of them
_MARGIN = 1.25


class Counts(NamedTuple):
    edges: ByGraph
    self_loops: ByGraph
    missing: ByGraph
    ranges: ByGraph  # (block, 2): the lowest and highest weight of an edge


class CoarseView(NamedTuple):
    weights: np.ndarray  # (cell, cell): sums over runs of vertices
    degrees: np.ndarray  # (side, vertex): summed over the graphs; out and in, if directed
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
    weights = present.weights * np.where(between | block.directed, 1, 0.5)  # loops mirror too
    held = np.bincount(rows * cells // n * cells + cols * cells // n, weights, cells**2)
    held = held.reshape(cells, cells)
    degrees = np.array([np.bincount(ends, between, n) for ends in (rows, cols)])
    if not block.directed:
        held, degrees = held + held.T, degrees.sum(axis=0, keepdims=True)
    return CoarseView(held, degrees, present.sum_by_graph(between))


def profile(graphs: Graphs) -> str:
    """As JSON: the 5%, 50% and 95% points of density and of the edges' mean size, in a sample."""
    spans = graphs.spans[:: -(-len(graphs.spans) // _PROFILED_BLOCKS)]
    size = int(np.clip(_PROFILED_BYTES * len(graphs) // (graphs.nbytes + 1), 4, 64))
    sampled = [(start, min(stop, start + size)) for start, stop in spans]
    source = graphs.source
    pieces = source.pieces if isinstance(source, DivisibleSource) else lambda *span: [source(*span)]
    groups = [pieces(*span) for span in sampled]
    sums = iter(list(graphs.runner.map(_edge_sums, [*chain(*groups)], "sampling")))
    edges, missing, sizes = np.hstack([sum(islice(sums, len(group))) for group in groups])
    pairs = n_pairs(graphs.n_vertices, graphs.directed, loops=False) - missing
    with np.errstate(all="ignore"):
        figures = edges / pairs, sizes / edges
    known = [each[np.isfinite(each)] for each in figures]
    points: list = [list(np.quantile(x, [0.05, 0.5, 0.95])) if len(x) else [] for x in known]
    return json.dumps(dict(zip(("density", "mean edge weight"), points, strict=True)))


def unlikeness(old: str, new: str, scale_matters: bool) -> list[str]:
    """Cautions, if the median of a `new` profile lies well outside the range of an `old` one."""
    cautions, points = [], json.loads(new)
    for name, usual in json.loads(old).items():
        if usual and points[name] and (scale_matters or name == "density"):
            (low, median, high), found = usual, points[name][1]
            if not low / _MARGIN <= found <= high * _MARGIN:
                cautions.append(
                    f"The new graphs' {name} is about {found:.3g}, and the training graphs' "
                    f"{median:.3g}, so what was learnt may not carry over. Check that both come "
                    "from the same pipeline, in the same units."
                )
    return cautions


def _edge_sums(load: Load) -> np.ndarray:
    """(3, graph): the numbers of edges and of missing pairs, and the sum of the edges' sizes."""
    block = load().with_zero_loops()
    sizes, missing = np.abs(block.weights), np.isnan(block.weights)
    sizes[missing] = 0
    return np.array([block.sum_by_graph(each) for each in (sizes > 0, missing, sizes)], float)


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


def extended(old: Graphs, n_kept: int, new: dict[str, Any]) -> dict[str, Any]:
    """The totals of a stored collection's first graphs, with the `statistics` of further ones."""
    both = old.attrs if n_kept == len(old) else _of_first(old, n_kept, new), new
    totals = {name: sum(each[name] for each in both) for name in new if name.startswith("n_")}
    filled = [each for each in both if each["n_edges"] + each["n_self_loops"]] or both
    return totals | {
        "empty_graphs": [id_ for each in both for id_ in each.get("empty_graphs", ())][:5],
        "min_weight": min(each["min_weight"] for each in filled),
        "max_weight": max(each["max_weight"] for each in filled),
    }


def _of_first(old: Graphs, n_kept: int, new: dict[str, Any]) -> dict[str, Any]:
    """The totals less those of the last graphs, with a range that is right once `new` joins it."""
    attrs, dropped = old.attrs, statistics(old.take(range(n_kept, len(old))))
    blank = not new["n_edges"] + new["n_self_loops"]
    lost_least = dropped["min_weight"] == attrs["min_weight"] < new["min_weight"]
    lost_most = dropped["max_weight"] == attrs["max_weight"] > new["max_weight"]
    if n_kept and (blank or lost_least or lost_most):  # only the kept graphs can tell what is left
        return statistics(old.take(range(n_kept)))
    totals = {name: attrs[name] - dropped[name] for name in dropped if name.startswith("n_")}
    empty = [id_ for id_ in attrs["empty_graphs"] if id_ not in dropped["empty_graphs"]]
    return attrs | totals | {"empty_graphs": empty}
