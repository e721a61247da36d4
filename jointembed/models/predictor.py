"""The predictor η that a likelihood has for each pair, and how a loss is summed over pairs.

A `Family` gives each pair's loss and its derivative by η. `full_terms` and `listed_terms` add
those up, and carry the derivative on to the predictor's parameters by the chain rule.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jointembed.graphs.pairs import Pairs
from jointembed.reduction import ByGraph

# Takes the array library (NumPy or torch), and for some pairs η, the weights, and how many pairs
# each stands for. Gives each one's loss, and a derivative of that by η.
Family = Callable[[Any, Any, Any, Any], tuple[Any, Any]]


class Predictor(NamedTuple):
    """η_ist = Σ_k λ_ik h_k[s] g_k[t] + b_i + a_is + a_it + M_st, or a derivative by its parts."""

    vectors: np.ndarray  # h, or h stacked on g: (vertex, k)
    loadings: ByGraph  # λ: (graph, k)
    intercepts: ByGraph | None = None  # b: (graph,)
    vertex_effects: ByGraph | None = None  # a: (graph, vertex), with the sides stacked
    pair_intercepts: np.ndarray | None = None  # M: (pair,), in the order of `Pairs.all`

    def of_graphs(self, positions: np.ndarray) -> "Predictor":
        """The predictor of only these graphs."""
        return self._replace(
            loadings=self.loadings[positions],
            intercepts=None if self.intercepts is None else self.intercepts[positions],
            vertex_effects=None if self.vertex_effects is None else self.vertex_effects[positions],
        )

    def at(self, graphs: np.ndarray, pairs: Pairs) -> np.ndarray:
        """(pair,): η, where `graphs` gives the position of each pair's graph."""
        eta = np.zeros(len(pairs))
        for vector, loading in zip(self.vectors.T, self.loadings.T, strict=True):
            eta += pairs.outer(vector[:, None])[:, 0] * loading[graphs]
        if self.intercepts is not None:
            eta += self.intercepts[graphs]
        if self.vertex_effects is not None:
            rows, cols = pairs.stacked_ends
            eta += self.vertex_effects[graphs, rows] + self.vertex_effects[graphs, cols]
        if self.pair_intercepts is not None:
            eta += self.pair_intercepts[pairs.ids]
        return eta


class LikelihoodTerms(NamedTuple):
    """Some graphs' losses, and for each parameter θ the sum over their pairs of f ∂η/∂θ.

    Here f is the family's derivative. With `squared` slopes it is the sum of f (∂η/∂θ)², which for
    a second derivative f is the diagonal of Fisher's information.
    """

    losses: ByGraph
    derivatives: Predictor


# Gives the terms of some graphs, from a family, a predictor and whether the slopes are `squared`.
TermsOf = Callable[[Family, Predictor, bool], LikelihoodTerms]
