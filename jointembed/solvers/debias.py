"""Removing the bias that edge noise causes, as heteroskedastic PCA does.

With X the table of graphs × pairs, the loss depends on XᵀX, and independent edge noise adds
only to that matrix's diagonal. Taking the excess off again is the same as counting, for each
pair, a graph with that one edge against the loss.
"""

from typing import NamedTuple

import numpy as np

from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import Operator, SingleEdges
from jointembed.models.least_squares import Objective

_ROUNDS = 10


class Correction(NamedTuple):
    graphs: SingleEdges
    signs: np.ndarray  # -1 for those that count against the loss


def correction(objective: Objective, graphs: Operator, pair_squares: np.ndarray) -> Correction:
    """`graphs` may be a sketch. `pair_squares` (pair,) are the collection's, in its units."""
    pairs = Pairs.all(len(objective.components))
    fitted = (np.not_equal(*pairs.ends) | objective.diagonal).astype(float)
    outer = pairs.outer(objective.components) * fitted[:, None]
    loadings, response = objective.loadings(graphs), objective.loadings(SingleEdges(pairs, fitted))
    excess = np.zeros(len(pairs))
    for _ in range(_ROUNDS):  # the loadings' moments are themselves inflated by the noise
        moments = loadings.T @ loadings - (response.T * excess) @ response
        excess = pair_squares - np.einsum("pk,pk->p", outer @ moments, outer)
    return Correction(SingleEdges(pairs, np.sqrt(np.abs(excess))), -np.sign(excess))
