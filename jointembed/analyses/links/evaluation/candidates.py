"""Where a large sparse graph's likeliest edges are sought, since it has too many pairs to try."""

import numpy as np
import scipy.sparse as sp

from jointembed.analyses.links.methods.prediction import Prediction
from jointembed.analyses.links.metrics import highest
from jointembed.analyses.links.splits.training import Training
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace

# Raising any of these misses fewer likely edges, and takes more time and memory.
_LEADING_VERTICES = 500  # all of whose pairs are tried
_MOST_WALKS = 2**23  # of two steps, that are followed to find common neighbours
_NEAR_PAIRS = 2**17  # that are kept of those


def with_longest_factors(prediction: Prediction, space: PairSpace) -> Pairs:
    """The pairs among the vertices with the longest factors, as only those have large products."""
    if prediction.low_rank is None:
        return _among_leading(np.zeros(space.n_vertices), space)
    left, right = prediction.low_rank
    if space.symmetric:
        return _among_leading(np.abs(left * right).sum(axis=1), space)
    return _among_leading(np.sum(left**2 + right**2, axis=1), space)


def near_pairs(training: Training) -> Pairs:
    """The pairs of hubs, those with the most common neighbours, and each edge reversed."""
    adjacency, space = training.adjacency, training.space
    undirected = sp.csr_array(adjacency + adjacency.T > 0, dtype=np.float32)
    degrees = undirected.sum(axis=0)

    by_degree = np.argsort(-degrees, kind="stable")
    n_walks_from = undirected @ degrees
    starts = by_degree[np.cumsum(n_walks_from[by_degree]) <= _MOST_WALKS]
    common_neighbours = (undirected[starts] @ undirected).tocoo()
    most = highest(common_neighbours.data, _NEAR_PAIRS)

    edge_sources, edge_targets = adjacency.nonzero()
    sources = np.concatenate([starts[common_neighbours.row[most]], edge_targets])
    targets = np.concatenate([common_neighbours.col[most], edge_sources])
    near = Pairs.between(sources, targets, space)[~space.is_loop(sources, targets)]
    return _among_leading(degrees, space) | near


def _among_leading(sizes: np.ndarray, space: PairSpace) -> Pairs:
    """The pairs among the vertices with the largest `sizes` (vertex,)."""
    return Pairs.among(np.sort(highest(sizes, _LEADING_VERTICES)), space)
