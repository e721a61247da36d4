"""The model of Joint Embedding: A_i ≈ mean + Σ_k λ_ik h_k h_kᵀ, or h_k g_kᵀ with two sides."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import xarray as xr

from jointembed.errors import InputError, listing
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.graphs.space import PairSpace
from jointembed.models.least_squares import Entries, NormalEquations, Projection, SquaredLoss
from jointembed.models.model import Embedding, Model, checked
from jointembed.models.pattern import Pattern
from jointembed.models.predictor import Predictor
from jointembed.reduction import ByGraph

# The thresholds of the warnings. Lowering any of them warns of more fits, and of more sound ones.
# Two components nearly coincide if their vectors have this cosine.
_COINCIDING_COSINE = 0.95
# Their loadings are proportional if they have this correlation, over at least so many graphs.
_PROPORTIONAL_CORRELATION = 0.99
_FEWEST_GRAPHS = 8
# A component sits on a single vertex if that has this share of its sum of squares.
ONE_VERTEX_SHARE = 0.9
_FEWEST_ON_SIDE = 5


class EdgeSums(NamedTuple):
    """All that an embedding needs of graphs. It adds up over their edges, and so over pieces."""

    measures: Measures
    forms: ByGraph  # (graph, component): the quadratic forms


@dataclass(frozen=True, eq=False, kw_only=True)
class JointModel(Model):
    """Components of unit length. A graph's loadings on them are those of least squares."""

    VARIABLES: ClassVar = {"components": ("vertex", "component")}
    OPTIONAL: ClassVar = {"target_components": ("vertex", "component")}

    # (vertex, component): h. Of bipartite graphs, h at the left vertices and g at the right ones.
    components: np.ndarray
    target_components: np.ndarray | None = None  # (vertex, component): g, of directed graphs

    def __post_init__(self) -> None:
        if self.space.directed and self.target_components is None:
            raise InputError("This directed fit has lost 'target_components'. Give the whole fit.")

    @classmethod
    def of_vectors(cls, vectors: np.ndarray, space: PairSpace, **fields: Any) -> Self:
        """From a solver's unit vectors, in which two sides are stacked."""
        stacked = vectors if space.symmetric else np.sqrt(2) * vectors
        if not space.directed:
            return cls(components=stacked, space=space, **fields)
        h, g = space.sides(stacked)
        return cls(components=h, target_components=g, space=space, **fields)

    @cached_property
    def vectors(self) -> np.ndarray:
        """The components as solvers and `Pairs.outer` take them."""
        return self.components if self.space.symmetric else np.concatenate(self._roles) / np.sqrt(2)

    @property
    def n_components(self) -> int:
        return self.components.shape[1]

    @property
    def sides(self) -> np.ndarray:
        """(side, vertex, component): h, and any g. Each is 0 at vertices of the other side."""
        return self.space.from_roles(self._roles)

    def gram(self) -> np.ndarray:
        """(component, component): inner products of the graphs h hᵀ, on the fitted entries."""
        return self._loss.gram

    def pattern(self, loadings: np.ndarray) -> Pattern:
        """Σ_k λ_k h_k h_kᵀ, for `loadings` (component,)."""
        return Pattern.of_sides(self.sides, loadings, self.space)

    def patterns(self) -> list[Pattern]:
        """Each component's h hᵀ."""
        sides = self.sides
        return [
            Pattern.of_sides(sides[:, :, [k]], np.ones(1), self.space)
            for k in range(self.n_components)
        ]

    def leading_vertices(self, count: int) -> np.ndarray:
        """(side, component, count): the positions of each component's largest entries."""
        by_component = np.moveaxis(self.sides, 2, 0)
        return np.stack([self.space.leading_vertices(each, count) for each in by_component], axis=1)

    def predict(self, loadings: np.ndarray, pairs: Pairs) -> np.ndarray:
        """(pair,): the fitted weights of the graph with these `loadings` (component,)."""
        return pairs.outer(self.vectors) @ loadings + self._mean_at(pairs)

    def means(self, fit: xr.Dataset, graphs: np.ndarray, pairs: Pairs) -> np.ndarray:
        """(pair,): the fitted weights, where `graphs` gives each pair's position in the fit."""
        predictor = Predictor(self.vectors, checked(fit, "loadings", "graph", "component"))
        return predictor.at(graphs, pairs) + self._mean_at(pairs)

    def features(self, loadings: np.ndarray) -> np.ndarray:
        """(graph, feature): coordinates whose distances are those between the fitted graphs."""
        return loadings @ self._loss.gram_root

    def embed(self, block: PreparedBlock) -> Embedding:
        return self.embedding(block.measure(), self._loss.project(block))

    def edge_sums(self, block: PreparedBlock) -> EdgeSums:
        """A pass over pieces of graphs, of which `assembled` makes their embedding."""
        return EdgeSums(block.measure(), block.quadratic_forms(self._loss.free))

    def assembled(self, sums: EdgeSums) -> Embedding:
        return self.embedding(sums.measures, NormalEquations(self.gram(), sums.forms).projection())

    def embedding(self, measures: Measures, projection: Projection) -> Embedding:
        """The embedding of graphs that have already been measured and projected."""
        loadings = projection.loadings
        return Embedding(measures, self.features(loadings), projection.explained, loadings)

    def to_dataset(self, embedding: Embedding) -> xr.Dataset:
        dataset = super().to_dataset(embedding)
        n_pairs = self.space.n_pairs(loops=self.preparation.diagonal)
        undetermined = n_pairs - embedding.measures.missing < self.n_components
        if undetermined.any():
            dataset["undetermined"] = "graph", undetermined
        return dataset

    def warnings(self, loadings: np.ndarray | None) -> list[str]:
        messages = self.redundancies(loadings)
        # On a side of a few vertices, one of them may well carry a component.
        is_long = [len(side) >= _FEWEST_ON_SIDE for side in self.space.side_vertices]
        sides = self.sides[is_long] if self.space.bipartite else self.sides
        shares = (sides**2).max(axis=0, initial=0)  # (vertex, component)
        narrow = np.flatnonzero(shares.max(axis=0) > ONE_VERTEX_SHARE)
        if len(narrow):
            peaks = self.vertices.index[shares.argmax(axis=0)]
            where = listing(f"{k + 1} (vertex {peaks[k]})" for k in narrow)
            messages.append(f"Some components sit on a single vertex: {where}. {self.hub_advice}")
        return messages

    @property
    def hub_advice(self) -> str:
        """What to do about a component that sits on a single vertex."""
        return (
            "If it is a hub, use --loss poisson, or --loss bernoulli --vertex-effects. "
            "If a few heavy edges dominate there, try --weights log or rank."
        )

    def redundancies(self, loadings: np.ndarray | None) -> list[str]:
        """Warnings of components that are near copies, or have proportional `loadings`."""
        messages = []
        # The cosine of two graphs h hᵀ is the square of their vectors' cosine.
        coincide = _upper_cosines(self.gram()) > _COINCIDING_COSINE**2
        if coincide.any():
            messages.append(
                f"Components {_listed_pairs(coincide)} nearly coincide, so their separate loadings "
                "mean little. Ask for fewer components, or use the features."
            )
        if loadings is None or len(loadings) < _FEWEST_GRAPHS:
            return messages
        centred = loadings - loadings.mean(axis=0)
        correlated = _upper_cosines(centred.T @ centred) > _PROPORTIONAL_CORRELATION
        parallel = _upper_cosines(loadings.T @ loadings) > 1 - 1e-6  # as constant loadings are
        proportional = (correlated | parallel) & ~coincide
        if proportional.any():
            messages.append(
                f"The loadings of components {_listed_pairs(proportional)} are proportional, so "
                "the graphs cannot tell these apart. Read them together, or ask for fewer "
                "components."
            )
        return messages

    @property
    def _roles(self) -> np.ndarray:
        """(role, vertex, component)."""
        if self.target_components is None:
            return self.components[None]
        return np.stack([self.components, self.target_components])

    @cached_property
    def _loss(self) -> SquaredLoss:
        return SquaredLoss(self.vectors, Entries(self.space, self.preparation.diagonal))

    def _mean_at(self, pairs: Pairs) -> np.ndarray | float:
        mean = self.preparation.mean
        return 0.0 if mean is None else mean.at(pairs)


def _upper_cosines(gram: np.ndarray) -> np.ndarray:
    """From inner products: the absolute cosines above the diagonal, and 0 elsewhere."""
    lengths = np.sqrt(gram.diagonal().clip(min=1e-12 * gram.diagonal().max() + 1e-300))
    return np.triu(np.abs(gram) / lengths / lengths[:, None], 1)


def _listed_pairs(mask: np.ndarray) -> str:
    """The pairs of components at which the `mask` is true, numbered from 1."""
    return listing(f"{k} and {j}" for k, j in np.argwhere(mask) + 1)


def matched_cosines(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(component,): the absolute cosine of each component of `one` with its match in `other`.

    Fits give their components in any order and sign, so they are matched one to one, as the linear
    assignment with the largest sum. Each array holds unit vectors (side, vertex, component), or has
    no axis of sides. A component with two sides is as close as its farther side.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    cosines = np.abs(one.mT @ other).clip(max=1)
    if cosines.ndim == 3:
        cosines = cosines.min(axis=0)
    return cosines[linear_sum_assignment(cosines, maximize=True)]
