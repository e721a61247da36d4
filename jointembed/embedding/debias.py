"""Removing the bias that edge noise causes, as heteroskedastic PCA does.

With X the table of graphs × pairs, the gain depends on XᵀX, and independent edge noise adds
only to that matrix's diagonal. Taking the excess off again is the same as counting, for each
pair, a graph with that one edge against the loss.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jointembed.blocks.pairs import multiplicity, triangle, unpack
from jointembed.blocks.products import Probe, Pull
from jointembed.embedding.objective import Model, solve_loadings

_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Noise:
    """For each pair, its sum of squares over graphs beyond what the model accounts for."""

    excess: np.ndarray
    n_vertices: int

    @classmethod
    def estimate(cls, model: Model, forms: np.ndarray, pair_squares: np.ndarray) -> "Noise":
        """`forms` are those of graphs, or pseudo-graphs, that carry the model's whole gain."""
        n = len(model.components)
        rows, cols = triangle(n)
        outer = model.components[rows] * model.components[cols]
        if not model.diagonal:
            outer[rows == cols] = 0
        loadings = solve_loadings(*model.equations(forms, None), model.ridge)
        unit_edges = outer * multiplicity(rows, cols)[:, None]
        response = solve_loadings(*model.equations(unit_edges, None), model.ridge)
        excess = np.zeros(len(rows))
        for _ in range(_ROUNDS):  # the loadings' moments are themselves inflated by the noise
            moments = loadings.T @ loadings - (response.T * excess) @ response
            excess = pair_squares - np.einsum("pk,pk->p", outer @ moments, outer)
        return cls(excess, n)

    @cached_property
    def signs(self) -> np.ndarray:
        return -np.sign(self.excess)

    def apply(self, probe: Probe) -> tuple[np.ndarray, Pull]:
        rows, cols = triangle(self.n_vertices)
        vectors, weights = probe.vectors, np.sqrt(np.abs(self.excess))

        def pull(coefficients: np.ndarray) -> np.ndarray:
            graphs = zip(coefficients.T * weights, vectors.T, strict=True)
            return np.stack([unpack(graph, len(h)) @ h for graph, h in graphs], axis=1)

        return (weights * multiplicity(rows, cols))[:, None] * vectors[rows] * vectors[cols], pull
