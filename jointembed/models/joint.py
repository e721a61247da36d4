"""The model of Joint Embedding: A_i ≈ mean + Σ_k λ_ik h_k h_kᵀ, or h_k g_kᵀ if directed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import xarray as xr

from jointembed.errors import InputError, listing
from jointembed.graphs.observations import Predictor
from jointembed.graphs.pairs import Pairs, n_pairs, sides
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.graphs.space import square_space
from jointembed.models.least_squares import Entries, NormalEquations, Objective, Projection
from jointembed.models.model import Embedding, Model, checked
from jointembed.models.pattern import Pattern
from jointembed.reduction import ByGraph

_MERGED_COSINE = 0.95
_PROPORTIONAL = 0.99  # a correlation, which chance does not reach with so many graphs
_FEWEST_GRAPHS = 8
ONE_VERTEX_SHARE = 0.9


class EdgeSums(NamedTuple):
    measures: Measures
    forms: ByGraph


@dataclass(frozen=True, eq=False, kw_only=True)
class JointModel(Model):
    VARIABLES: ClassVar = {"components": ("vertex", "component")}
    OPTIONAL: ClassVar = {"target_components": ("vertex", "component")}

    components: np.ndarray  # h: of the sources, if directed
    target_components: np.ndarray | None = None  # g

    def __post_init__(self) -> None:
        if self.directed and self.target_components is None:
            raise InputError("This directed fit has lost 'target_components'. Give the whole fit.")

    @classmethod
    def of_vectors(cls, vectors: np.ndarray, directed: bool, **fields: Any) -> Self:
        """From a solver's unit vectors, which for directed graphs are stacked."""
        if directed:
            vectors, fields["target_components"] = np.sqrt(2) * sides(vectors, directed)
        return cls(components=vectors, space=square_space(len(vectors), directed), **fields)

    @cached_property
    def vectors(self) -> np.ndarray:
        """The components as solvers and `Pairs.outer` take them."""
        if self.target_components is None:
            return self.components
        return np.vstack([self.components, self.target_components]) / np.sqrt(2)

    @property
    def entries(self) -> Entries:
        return Entries(self.preparation.diagonal, self.directed)

    @property
    def n_components(self) -> int:
        return self.components.shape[1]

    def gram(self) -> np.ndarray:
        """(component, component): inner products of the graphs h hᵀ, on the fitted entries."""
        return self._objective.gram

    def pattern(self, loadings: np.ndarray) -> Pattern:
        """Σ_k λ_k h_k h_kᵀ, for `loadings` (component,)."""
        return Pattern(self.components, loadings, self.target_components)

    def patterns(self) -> list[Pattern]:
        """Each component's h hᵀ."""
        h, g, each = self.components, self.target_components, np.arange(self.n_components)[:, None]
        return [Pattern(h[:, k], np.ones(1), None if g is None else g[:, k]) for k in each]

    @property
    def sides(self) -> np.ndarray:
        """(side, vertex, component): h, and g if the graphs are directed."""
        return self.pattern(np.ones(self.n_components)).sides

    def leading_vertices(self, count: int) -> np.ndarray:
        """(side, component, count): the positions of each component's largest entries."""
        return np.argsort(-np.abs(self.sides.mT), kind="stable")[..., :count]

    def predict(self, loadings: np.ndarray, pairs: Pairs) -> np.ndarray:
        """(pair,): the fitted weights of the graph with these `loadings` (component,)."""
        mean = self.preparation.mean
        return pairs.outer(self.vectors) @ loadings + (0 if mean is None else mean.at(pairs))

    def means(self, fit: xr.Dataset, graphs: np.ndarray, pairs: Pairs) -> np.ndarray:
        """(pair,): the fitted weights, where `graphs` gives each pair's position in the fit."""
        predictor = Predictor(self.vectors, checked(fit, "loadings", "graph", "component"))
        mean = self.preparation.mean
        return predictor.at(graphs, pairs) + (0 if mean is None else mean.at(pairs))

    def embed(self, block: PreparedBlock) -> Embedding:
        return self.embedding(block.measure(), self._objective.project(block))

    def edge_sums(self, block: PreparedBlock) -> EdgeSums:
        """A pass over pieces of graphs, of which `assembled` makes their embedding."""
        return EdgeSums(block.measure(), block.quadratic_forms(self._objective.free))

    def assembled(self, sums: EdgeSums) -> Embedding:
        return self.embedding(sums.measures, NormalEquations(self.gram(), sums.forms).projection())

    def embedding(self, measures: Measures, projection: Projection) -> Embedding:
        loadings, explained, _ = projection
        return Embedding(measures, loadings @ self._objective.root, explained, loadings)

    def to_dataset(self, embedding: Embedding) -> xr.Dataset:
        dataset, n = super().to_dataset(embedding), len(self.components)
        observed = n_pairs(n, self.directed, self.preparation.diagonal) - embedding.measures.missing
        if (undetermined := observed < self.n_components).any():
            dataset["undetermined"] = "graph", undetermined
        return dataset

    def warnings(self, loadings: np.ndarray | None) -> list[str]:
        messages = self.redundancies(loadings)
        shares = sides(self.vectors, self.directed) ** 2 * (1 + self.directed)
        peaks = self.vertices.index[shares.max(axis=0).argmax(axis=0)]
        if len(narrow := np.flatnonzero(shares.max(axis=(0, 1)) > ONE_VERTEX_SHARE)):
            where = listing(f"{k + 1} (vertex {peaks[k]})" for k in narrow)
            messages.append(f"Some components sit on a single vertex: {where}. {self.hub_advice}")
        return messages

    @property
    def hub_advice(self) -> str:
        """Transforming the weights does nothing for a binary graph."""
        return (
            "If it is a hub, use --loss poisson, or --loss bernoulli --vertex-effects. "
            "If a few heavy edges dominate there, try --weights log or rank."
        )

    def redundancies(self, loadings: np.ndarray | None) -> list[str]:
        """Cautions of components that are near copies, or have proportional `loadings`."""
        messages, copies = [], _cosines(self.gram()) > _MERGED_COSINE**2
        if copies.any():
            messages.append(
                f"Components {_named(copies)} nearly coincide, so their separate loadings mean "
                "little. Ask for fewer components, or use the features."
            )
        if loadings is not None and len(loadings) >= _FEWEST_GRAPHS:
            centred = loadings - loadings.mean(axis=0)
            alike = _cosines(centred.T @ centred) > _PROPORTIONAL
            if (alike := (alike | (_cosines(loadings.T @ loadings) > 1 - 1e-6)) & ~copies).any():
                messages.append(
                    f"The loadings of components {_named(alike)} are proportional, so the graphs "
                    "cannot tell these apart. Read them together, or ask for fewer components."
                )
        return messages

    @cached_property
    def _objective(self) -> Objective:
        return Objective(self.vectors, self.entries)


def _cosines(gram: np.ndarray) -> np.ndarray:
    """Their sizes above the diagonal, from inner products."""
    lengths = np.sqrt(gram.diagonal().clip(min=1e-12 * gram.diagonal().max() + 1e-300))
    return np.triu(np.abs(gram) / lengths / lengths[:, None], 1)


def _named(marks: np.ndarray) -> str:
    return listing(f"{k} and {j}" for k, j in np.argwhere(marks) + 1)


def matched_cosines(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Fits give their components in any order and sign, so they are matched one to one.

    Each is (side, vertex, component). A directed component is as close as its farther side.
    """
    from scipy.optimize import linear_sum_assignment

    cosines = np.abs(one.mT @ other).clip(max=1)
    cosines = cosines.reshape(-1, *cosines.shape[-2:]).min(axis=0)
    return cosines[linear_sum_assignment(cosines, maximize=True)]
