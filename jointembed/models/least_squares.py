"""The squared loss of Joint Embedding and its gradient, in terms that add up over blocks.

With the loadings solved out, the loss is the total sum of squares minus the *explained* sum of
squares Σ_i ψ_iᵀ Γ⁻¹ ψ_i, where ψ_ik = h_kᵀ A_i h_k and Γ is the Gram matrix of the graphs
h_k h_kᵀ. No residual graph is ever formed: the model's part is subtracted in d dimensions.
For directed graphs the components are stacked vectors, as `graphs.pairs` describes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from jointembed.graphs.pairs import sides
from jointembed.graphs.products import Operator, Vectors
from jointembed.reduction import ByGraph

# Leaves least squares as it is, but for directions that the data cannot determine.
NO_RIDGE = 1e-10
# No rotation of two components is taken to be more than about ten times as easy as other moves.
_DAMPING = 1.1

# Multiplies a gradient (vertex, component) by roughly the inverse of the Hessian.
Preconditioner = Callable[[np.ndarray], np.ndarray]
_identity = cache(np.eye)


class Entries(NamedTuple):
    """Which entries of the matrices are in the loss, and so the algebra of the components."""

    diagonal: bool
    directed: bool = False

    def gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """(k, l): inner products of the graphs of the components `left` and `right`."""
        if not self.directed:
            gram = (left.T @ right) ** 2
            return gram if self.diagonal else gram - (left**2).T @ right**2
        x, y = sides(left, True), sides(right, True)
        gram = np.multiply(*(x.mT @ y))
        return 4 * (gram if self.diagonal else gram - (x[0] * x[1]).T @ (y[0] * y[1]))

    def products(
        self, components: np.ndarray, coefficients: np.ndarray, vectors: np.ndarray
    ) -> np.ndarray:
        """(vertex, k): the graph Σ_j c_jk h_j h_jᵀ times vector k."""
        if not self.directed:
            images = components @ (coefficients * (components.T @ vectors))
            return images if self.diagonal else images - components**2 @ coefficients * vectors
        x, y = sides(components, True), sides(vectors, True)[::-1]
        images = x @ (coefficients * (x[::-1].mT @ y))
        if not self.diagonal:
            images -= (x[0] * x[1]) @ coefficients * y
        return 2 * images.reshape(vectors.shape)


class Projection(NamedTuple):
    """The least-squares fit of some graphs to given components."""

    loadings: ByGraph  # (graph, component)
    explained: ByGraph  # each graph's explained sum of squares
    curve: np.ndarray  # the sum of those for the first 1, 2, ... components


class Terms(NamedTuple):
    """A block's share of the loss and of its gradient."""

    explained: float
    products: np.ndarray  # (vertex, free): Σ_i λ_ik A_i h_k
    moments: np.ndarray  # (component, free): Σ_i λ_i λ_iᵀ


class Evaluation(NamedTuple):
    value: float  # the loss less its constant: minus the explained sum of squares
    gradient: np.ndarray  # (vertex, free), tangent to each component's sphere
    preconditioner: Callable[[], Preconditioner]  # made only when it is wanted


class NormalEquations(NamedTuple):
    gram: np.ndarray  # (k, k), or (graph, k, k) where pairs are missing
    targets: np.ndarray  # (graph, k)

    def solve(self, ridge: float) -> np.ndarray:
        """(graph, k): the loadings."""
        system = self.gram + ridge * _identity(self.targets.shape[1])
        if system.ndim == 2:
            return self.targets @ np.linalg.inv(system)
        return np.linalg.solve(system, self.targets[:, :, None])[:, :, 0]

    def curve(self) -> np.ndarray:
        """(k,): the sum of squares that the first 1, 2, ... components explain."""
        gram, targets = self
        whiten = np.linalg.inv(np.linalg.cholesky(gram + NO_RIDGE * np.eye(targets.shape[1])))
        parts = targets @ whiten.T if gram.ndim == 2 else np.einsum("ikj,ij->ik", whiten, targets)
        return np.einsum("ik,ik->k", parts, parts).cumsum()

    def projection(self) -> Projection:
        loadings = self.solve(NO_RIDGE)
        return Projection(loadings, np.einsum("ik,ik->i", loadings, self.targets), self.curve())


@dataclass(frozen=True, eq=False)
class Objective:
    """The loss at some components. The first `n_fixed` have given loadings; the rest are *free*."""

    components: np.ndarray  # (vertex, component), of unit length
    entries: Entries
    ridge: float = NO_RIDGE
    n_fixed: int = 0

    @cached_property
    def free(self) -> Vectors:
        return Vectors(self.components[:, self.n_fixed :])

    @cached_property
    def gram(self) -> np.ndarray:
        """(free, component)."""
        return self.entries.gram(self.free.values, self.components)

    @property
    def root(self) -> np.ndarray:
        """Takes loadings to features, whose distances are those between the fitted graphs."""
        return np.linalg.cholesky(self.gram + NO_RIDGE * _identity(len(self.gram)))

    def equations(self, block: Operator, fixed: np.ndarray | None = None) -> NormalEquations:
        """Those of the free loadings, given the `fixed` ones (graph, n_fixed)."""
        gram = self.gram - block.missing_gram(self.free.values, self.components)
        targets = block.quadratic_forms(self.free)
        if fixed is not None:
            targets = targets - np.einsum("...kj,...j->...k", gram[..., : self.n_fixed], fixed)
        return NormalEquations(gram[..., self.n_fixed :], targets)

    def loadings(self, block: Operator) -> np.ndarray:
        """(graph, component), with the ridge."""
        return self.equations(block).solve(self.ridge)

    def project(self, block: Operator) -> Projection:
        """A pass: the loadings without the ridge, and what they explain."""
        return self.equations(block).projection()

    def terms(
        self, block: Operator, fixed: np.ndarray | None = None, signs: np.ndarray | None = None
    ) -> Terms:
        """A pass. Graphs whose sign is -1 count against the sums."""
        equations = self.equations(block, fixed)
        free = equations.solve(self.ridge)
        loadings = free if fixed is None else np.hstack([fixed, free])
        signed = free if signs is None else free * signs[:, None]
        # A missing pair that holds its fitted value has no residual.
        products = block.imputed(self.components, loadings).weighted_products(self.free, signed)
        return Terms(float(np.vdot(signed, equations.targets)), products, loadings.T @ signed)

    def evaluate(self, terms: Terms) -> Evaluation:
        """From the terms of all blocks."""
        free, directed = self.free.values, self.entries.directed
        residuals = terms.products - self.entries.products(self.components, terms.moments, free)
        inverse = partial(_gauss_newton, sides(free, directed), terms.moments[self.n_fixed :])
        return Evaluation(-terms.explained, -4 * tangent(free, residuals), inverse)


def _gauss_newton(vectors: np.ndarray, moments: np.ndarray) -> Preconditioner:
    """For components (side, vertex, k) whose loadings have these `moments` (k, k).

    The Hessian is about one k × k matrix at every vertex. But two components with nearly
    proportional loadings can also rotate into each other at little cost, so each such pair gets a
    term of its own.
    """
    count, _, k = vectors.shape
    sizes = np.abs(moments.diagonal())
    scales = (sizes + (1e-12 * sizes.max() or 1.0)) ** -0.5
    if k == 1:
        return lambda gradient: gradient * (scales**2 / 4)
    cosines = (scales[:, None] * moments * scales).clip(-1, 1)
    # Positive definite, even where components coincide or carry nothing.
    values, axes = np.linalg.eigh(count * cosines * (vectors.mT @ vectors)[::-1])
    axes *= scales[:, None]
    inverse = (axes / (4 * np.maximum(np.abs(values), 1e-4))[:, None]) @ axes.mT
    np.fill_diagonal(cosines, 0)
    ease = cosines / (_DAMPING - np.abs(cosines)) * (count / 8)
    own, other = np.abs(ease) * scales**2, ease * scales * scales[:, None]

    def precondition(gradient: np.ndarray) -> np.ndarray:
        parts = gradient.reshape(vectors.shape)
        along = vectors.mT @ parts
        moves = parts @ inverse + vectors @ (own * along - other * along[::-1].mT)
        return moves.reshape(gradient.shape)

    return precondition


def tangent(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Each direction, less its part along its own unit vector."""
    return directions - vectors * np.einsum("vk,vk->k", vectors, directions)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / lengths(vectors)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("vk,vk->k", vectors, vectors))


def standardized(vectors: np.ndarray, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The same components with unit length and fixed signs, and each one's factor for loadings."""
    given = sides(vectors, directed)
    found = np.stack([with_fixed_signs(unit(side)) for side in given])
    sizes = np.einsum("svk,svk->sk", found, given)
    factors = len(given) * sizes[0] * sizes[-1]
    return found.reshape(vectors.shape) / np.sqrt(len(given)), factors


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Each vector's largest entry is made positive; of near ties, the first."""
    sizes = np.abs(vectors)
    leaders = (sizes >= 0.999 * sizes.max(axis=0)).argmax(axis=0)
    return vectors * np.where(vectors[leaders, np.arange(vectors.shape[1])] < 0, -1, 1)
