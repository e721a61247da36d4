"""Where a large sparse graph's likeliest edges are sought, since it has too many pairs to try."""

import numpy as np

from jointembed.analyses.links.methods.prediction import Prediction
from jointembed.analyses.links.metrics import highest
from jointembed.analyses.links.splits.training import Training, sum_by_vertex
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace

# Raising any of these misses fewer likely edges, and takes more time and memory.
_LEADING_VERTICES = 500  # of each side, all of whose pairs are tried
_MOST_WALKS = 2**23  # that are followed to find near pairs
_NEAR_PAIRS = 2**17  # that are kept of those
_HUB_PAIRS = 2**20  # in the whole rows and columns of the largest hubs


def with_longest_factors(prediction: Prediction, space: PairSpace) -> Pairs:
    """The pairs among the vertices with the longest factors, as only those have large products."""
    if prediction.low_rank is None:
        return _among_leading(np.zeros(space.n_vertices), space)
    left, right = prediction.low_rank
    if space.symmetric:
        return _among_leading(np.abs(left * right).sum(axis=1), space)
    lengths = sum_by_vertex(np.sum(left**2, axis=1), np.sum(right**2, axis=1), space)
    return _among_leading(lengths, space)


def near_pairs(training: Training) -> Pairs:
    """The pairs of hubs, those that the most short walks join, and each edge reversed."""
    space, neighbours = training.space, training.neighbours
    n_steps = 3 if space.bipartite else 2  # the fewest that join a pair without an edge
    degrees = neighbours.sum(axis=0)

    n_walks_from = degrees
    for _ in range(n_steps - 1):
        n_walks_from = neighbours @ n_walks_from
    by_degree = np.argsort(-degrees, kind="stable")
    starts = by_degree[np.cumsum(n_walks_from[by_degree]) <= _MOST_WALKS]
    walks = neighbours[starts]
    for _ in range(n_steps - 1):
        walks = walks @ neighbours
    walks = walks.tocoo()
    most = highest(walks.data, _NEAR_PAIRS)

    edge_sources, edge_targets = space.vertices_at(*training.adjacency.nonzero())
    sources = np.concatenate([starts[walks.row[most]], edge_targets])
    targets = np.concatenate([walks.col[most], edge_sources])
    near = Pairs.between(sources, targets, space)[sources != targets]
    return _among_leading(degrees, space) | near


def with_a_hub(training: Training) -> Pairs:
    """Every pair that has one of the largest hubs at an end, however small its other end is."""
    space = training.space
    degrees = training.neighbours.sum(axis=0)
    rows, cols = space.row_vertices, space.col_vertices
    hub_rows = rows[highest(degrees[rows], max(_HUB_PAIRS // 2 // len(cols), 1))]
    hub_cols = cols[highest(degrees[cols], max(_HUB_PAIRS // 2 // len(rows), 1))]
    sources = np.concatenate([np.repeat(hub_rows, len(cols)), np.tile(rows, len(hub_cols))])
    targets = np.concatenate([np.tile(cols, len(hub_rows)), np.repeat(hub_cols, len(rows))])
    return Pairs.between(sources, targets, space)[sources != targets]


def _among_leading(sizes: np.ndarray, space: PairSpace) -> Pairs:
    """The pairs among each side's vertices with the largest `sizes` (vertex,)."""
    leading = [side[highest(sizes[side], _LEADING_VERTICES)] for side in space.side_vertices]
    return Pairs.among(np.unique(np.concatenate(leading)), space)
