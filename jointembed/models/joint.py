"""The model of Joint Embedding: A_i ≈ mean + Σ_k λ_ik h_k h_kᵀ."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import xarray as xr

from jointembed.errors import listing
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.models.least_squares import NO_RIDGE, Objective, Projection
from jointembed.models.model import Embedding, Model
from jointembed.models.pattern import Pattern

_MERGED_COSINE = 0.99
_ONE_VERTEX_SHARE = 0.9


@dataclass(frozen=True, eq=False, kw_only=True)
class JointModel(Model):
    VARIABLES: ClassVar = {"components": ("vertex", "component")}

    components: np.ndarray

    @property
    def n_components(self) -> int:
        return self.components.shape[1]

    def gram(self) -> np.ndarray:
        """(component, component): inner products of the graphs h hᵀ, on the fitted entries."""
        return self._objective.gram

    def pattern(self, loadings: np.ndarray) -> Pattern:
        """Σ_k λ_k h_k h_kᵀ, for `loadings` (component,)."""
        return Pattern(self.components, loadings)

    def patterns(self) -> list[Pattern]:
        """Each component's h hᵀ."""
        return [Pattern(h[:, None], np.ones(1)) for h in self.components.T]

    def leading_vertices(self, count: int) -> np.ndarray:
        """(component, count): the positions of each component's largest entries."""
        return np.argsort(-np.abs(self.components.T), kind="stable")[:, :count]

    def predict(self, loadings: np.ndarray, pairs: Pairs) -> np.ndarray:
        """(pair,): the fitted weights of the graph with these `loadings` (component,)."""
        mean = self.preparation.mean
        return pairs.outer(self.components) @ loadings + (0 if mean is None else mean.at(pairs))

    def embed(self, block: PreparedBlock) -> Embedding:
        return self.embedding(block.measure(), self._objective.project(block))

    def embedding(self, measures: Measures, projection: Projection) -> Embedding:
        root = np.linalg.cholesky(self.gram() + NO_RIDGE * np.eye(self.n_components))
        loadings, explained, _ = projection
        return Embedding(measures, loadings @ root, explained, loadings)

    def to_dataset(self, embedding: Embedding) -> xr.Dataset:
        dataset, n = super().to_dataset(embedding), len(self.components)
        observed = n_pairs(n if self.preparation.diagonal else n - 1) - embedding.measures.missing
        if (undetermined := observed < self.n_components).any():
            dataset["undetermined"] = "graph", undetermined
        return dataset

    def cautions(self) -> list[str]:
        messages, gram = [], np.abs(self.gram())
        lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-12))
        merged = np.argwhere(np.triu(gram / np.outer(lengths, lengths), 1) > _MERGED_COSINE**2)
        if len(merged):
            messages.append(
                f"Components {listing(f'{k} and {j}' for k, j in merged + 1)} nearly coincide, so "
                "their separate loadings mean little. Ask for fewer components, or use the "
                "features."
            )
        peaks = self.vertices.index[(self.components**2).argmax(axis=0)]
        if len(narrow := np.flatnonzero((self.components**2).max(axis=0) > _ONE_VERTEX_SHARE)):
            where = listing(f"{k + 1} (vertex {peaks[k]})" for k in narrow)
            messages.append(
                f"Some components sit on a single vertex: {where}. A hub or a few heavy edges "
                "dominate there. Try --weights log or rank, or fewer components."
            )
        return messages

    @cached_property
    def _objective(self) -> Objective:
        return Objective(self.components, self.preparation.diagonal)


def matched_cosines(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Fits give their components in any order and sign, so they are matched one to one."""
    from scipy.optimize import linear_sum_assignment

    cosines = np.abs(one.T @ other).clip(max=1)
    return cosines[linear_sum_assignment(cosines, maximize=True)]
