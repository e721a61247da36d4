"""Where a large sparse graph's likeliest edges are sought, since it has too many pairs to try."""

import numpy as np
import scipy.sparse as sp

from jointembed.analyses.links.ranking import highest
from jointembed.analyses.links.training import Training
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import square_space

_LEADING_VERTICES, _MOST_WALKS, _NEAR_PAIRS = 500, 2**23, 2**17


def among_leading(sizes: np.ndarray, directed: bool) -> Pairs:
    """The pairs of the vertices with the largest `sizes` (vertex,)."""
    return Pairs.among(
        np.sort(highest(sizes, _LEADING_VERTICES)), square_space(len(sizes), directed)
    )


def near_pairs(training: Training) -> Pairs:
    """Pairs of hubs, edges reversed, and the pairs with the most common neighbours."""
    adjacency, directed = training.adjacency, training.directed
    matrix = sp.csr_array(adjacency + adjacency.T > 0, dtype=np.float32)
    degrees = matrix.sum(axis=0)
    order = np.argsort(-degrees, kind="stable")
    starts = order[np.cumsum((matrix @ degrees)[order]) <= _MOST_WALKS]
    walks = (matrix[starts] @ matrix).tocoo()
    best = highest(walks.data, _NEAR_PAIRS)
    ends = np.hstack([(starts[walks.row[best]], walks.col[best]), adjacency.nonzero()[::-1]])
    near = Pairs.between(ends[0], ends[1], square_space(training.n_vertices, directed))
    return among_leading(degrees, directed) | near[ends[0] != ends[1]]
