"""The penalty on the components of the Bernoulli model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jointembed.graphs.observations import Totals
from jointembed.graphs.passes import Arrays
from jointembed.graphs.space import PairSpace


@dataclass(frozen=True, eq=False)
class NuclearNorm:
    """The weighted nuclear norm of Lacroix et al. (2018), written with cubes so that it is smooth.

    The penalty is `strength` × Σ_k (‖h_k‖³ + ‖g_k‖³ + ‖λ_k‖³) / 3. Where a component's three norms
    are balanced, its term is their product. Each norm is a root mean square in which vertices and
    graphs with more edges weigh more. Without those weights, hubs would go unpenalised.
    """

    totals: Totals
    space: PairSpace
    noise_share: float  # the strength, as a share of what a component could gain from noise alone

    @cached_property
    def strength(self) -> float:
        """Noise of total variance v has a spectral norm of about √v (√rows + √cols + √graphs)."""
        edges, known = self.totals.edges, np.maximum(self.totals.known, 1)
        n_rows, n_cols = self.space.shape
        variance = max(np.sum(edges * (1 - edges / known)), 1)
        size = np.sqrt(n_rows) + np.sqrt(n_cols) + np.sqrt(len(edges))
        return self.noise_share * np.sqrt(variance) * size

    @cached_property
    def vertex_weights(self) -> np.ndarray:
        """(vertex, 1). With two sides they are doubled, which undoes the stacking's 1 / √2."""
        weights = [
            halfway_weights(degrees, degrees.mean()) * self.space.n_sides / len(degrees)
            for degrees in self.space.sides(self.totals.strengths)
        ]
        return np.concatenate(weights)[:, None]

    @cached_property
    def graph_weights(self) -> np.ndarray:
        """(graph, 1)."""
        edges = self.totals.edges
        return halfway_weights(edges, edges.mean())[:, None] / len(edges)

    def loading_norms(self, loadings: np.ndarray) -> np.ndarray:
        """(k,): each ‖λ_k‖."""
        return np.sqrt(self.graph_weights.T @ loadings**2)[0]

    def evaluate(self, vectors: np.ndarray, loadings: np.ndarray) -> tuple[float, Arrays]:
        """The penalty, and what `vectors` and `loadings` are multiplied by to give its gradient."""
        side_weights = self.space.sides(self.vertex_weights)
        side_norms, by_vector = [], []
        for weights, side in zip(side_weights, self.space.sides(vectors), strict=True):
            norms = np.sqrt(weights.T @ side**2)
            side_norms.append(norms)
            by_vector.append(weights * norms)
        loading_norms = self.loading_norms(loadings)
        uses = 2 if self.space.symmetric else 1  # there, h stands for both h and g
        cubes = uses * np.sum(np.array(side_norms) ** 3) + np.sum(loading_norms**3)
        factors = {
            "vectors": self.strength * uses * np.vstack(by_vector),
            "loadings": self.strength * self.graph_weights * loading_norms,
        }
        return self.strength * cubes / 3, factors


def halfway_weights(sizes: np.ndarray, usual_size: Any) -> np.ndarray:
    """Halfway between equal weights and weights by size. The usual size gets a weight of 1."""
    return (1 + sizes / usual_size) / 2
