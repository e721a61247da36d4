"""The squared loss of Joint Embedding and its gradient, in terms that add up over blocks.

The loss of the components h_k and the loadings λ_ik is Σ_i ‖A_i − Σ_k λ_ik h_k h_kᵀ‖².

With the loadings solved out, it is the total sum of squares minus the *explained* sum of squares
Σ_i ψ_iᵀ Γ⁻¹ ψ_i, where ψ_ik = h_kᵀ A_i h_k and Γ is the Gram matrix of the graphs h_k h_kᵀ. No
residual graph is ever formed: the model's part is subtracted in d dimensions.

Unless the graphs are symmetric, the components are stacked vectors, as `graphs.space` describes.
The axis that is called `vertex` here then runs through both sides.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from jointembed.graphs.products import Operator, Vectors
from jointembed.graphs.space import PairSpace
from jointembed.reduction import ByGraph

# Leaves least squares as it is, but for directions that the data cannot determine.
NO_RIDGE = 1e-10
# The preconditioner takes no rotation of two components to be more than 1 / (this − 1) times as
# easy as other moves. Nearer to 1, such rotations take fewer steps, but the steps may overshoot.
_ROTATION_DAMPING = 1.1

# Multiplies a gradient (vertex, component) by roughly the inverse of the Hessian.
Preconditioner = Callable[[np.ndarray], np.ndarray]
_identity = cache(np.eye)


@dataclass(frozen=True, eq=False)
class Entries:
    """Which entries of the matrices are in the loss, and so the algebra of the components."""

    space: PairSpace
    diagonal: bool  # whether self-loops are in the loss

    @cached_property
    def omits_loops(self) -> bool:
        """Whether the space has self-loops, and the loss leaves them out."""
        return not self.diagonal and self.space.n_pairs(loops=False) < self.space.n_pairs()

    def gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """(k, l): inner products of the graphs of the components `left` and `right`.

        Over all entries, ⟨h gᵀ, u vᵀ⟩ = (h·u) (g·v). The self-loops' share is Σ_s h_s g_s u_s v_s.
        """
        if self.space.symmetric:
            gram = (left.T @ right) ** 2
            if self.omits_loops:
                gram -= (left**2).T @ right**2
            return gram
        h, g = self.space.sides(left)
        u, v = (h, g) if right is left else self.space.sides(right)
        gram = (h.T @ u) * (g.T @ v)
        if self.omits_loops:
            gram -= (h * g).T @ (u * v)
        return 4 * gram  # each of the four sides was stacked with a factor of 1 / √2

    def products(
        self, components: np.ndarray, coefficients: np.ndarray, vectors: np.ndarray
    ) -> np.ndarray:
        """(vertex, k): the graph Σ_j c_jk h_j h_jᵀ times vector k, for `coefficients` (j, k)."""
        if self.space.symmetric:
            products = components @ (coefficients * (components.T @ vectors))
            if self.omits_loops:
                products -= components**2 @ coefficients * vectors
            return products
        # The dilation of a matrix B takes the stacked vector (u, v) to (B v, Bᵀ u).
        h, g = self.space.sides(components)
        u, v = (h, g) if vectors is components else self.space.sides(vectors)
        by_row = h @ (coefficients * (g.T @ v))
        by_column = g @ (coefficients * (h.T @ u))
        if self.omits_loops:
            loops = (h * g) @ coefficients
            by_row -= loops * v
            by_column -= loops * u
        return 2 * np.concatenate([by_row, by_column])


class Projection(NamedTuple):
    """The least-squares fit of some graphs to given components."""

    loadings: ByGraph  # (graph, component)
    explained: ByGraph  # each graph's explained sum of squares
    curve: np.ndarray  # the sum of those for the first 1, 2, ... components


class LossTerms(NamedTuple):
    """A block's share of the loss and of its gradient."""

    explained: float
    products: np.ndarray  # (vertex, free): Σ_i λ_ik A_i h_k
    moments: np.ndarray  # (component, free): Σ_i λ_i λ_iᵀ


class Evaluation(NamedTuple):
    """What an optimiser needs to know of the loss at one point."""

    value: float  # the loss less its constant: minus the explained sum of squares
    gradient: np.ndarray  # (vertex, free), tangent to each component's sphere
    preconditioner: Callable[[], Preconditioner]  # made only when it is wanted


class NormalEquations(NamedTuple):
    """Γ λ_i = ψ_i, for the loadings λ_i of each graph."""

    gram: np.ndarray  # Γ: (k, k), or (graph, k, k) where pairs are missing
    targets: np.ndarray  # ψ: (graph, k)

    def solve(self, ridge: float) -> np.ndarray:
        """(graph, k): the loadings (Γ + ridge I)⁻¹ ψ_i."""
        system = self.gram + ridge * _identity(self.targets.shape[1])
        if system.ndim == 2:
            return self.targets @ np.linalg.inv(system)
        return np.linalg.solve(system, self.targets[:, :, None])[:, :, 0]

    def curve(self) -> np.ndarray:
        """(k,): the sum of squares that the first 1, 2, ... components explain.

        With the Cholesky factor Γ = L Lᵀ, entry k of L⁻¹ ψ_i is graph i's coordinate along what
        component k adds to the earlier ones. So the squares of these add up.
        """
        regular = self.gram + NO_RIDGE * np.eye(self.targets.shape[1])
        inverse_root = np.linalg.inv(np.linalg.cholesky(regular))
        if self.gram.ndim == 2:
            coordinates = self.targets @ inverse_root.T
        else:
            coordinates = np.einsum("ikj,ij->ik", inverse_root, self.targets)
        return np.einsum("ik,ik->k", coordinates, coordinates).cumsum()

    def projection(self) -> Projection:
        loadings = self.solve(NO_RIDGE)
        return Projection(loadings, np.einsum("ik,ik->i", loadings, self.targets), self.curve())


@dataclass(frozen=True, eq=False)
class SquaredLoss:
    """The loss at some components. The first `n_fixed` have given loadings; the rest are *free*."""

    components: np.ndarray  # (vertex, component), of unit length
    entries: Entries
    ridge: float = NO_RIDGE  # the penalty on the squares of the free loadings
    n_fixed: int = 0

    @property
    def n_components(self) -> int:
        return self.components.shape[1]

    @cached_property
    def free(self) -> Vectors:
        return Vectors(self.components[:, self.n_fixed :] if self.n_fixed else self.components)

    @cached_property
    def gram(self) -> np.ndarray:
        """(free, component): Γ, for a graph in which no pair is missing."""
        return self.entries.gram(self.free.values, self.components)

    @property
    def gram_root(self) -> np.ndarray:
        """Takes loadings to features, whose distances are those between the fitted graphs."""
        return np.linalg.cholesky(self.gram + NO_RIDGE * _identity(len(self.gram)))

    def equations(
        self, block: Operator, fixed_loadings: np.ndarray | None = None
    ) -> NormalEquations:
        """Those of the free loadings, given the `fixed_loadings` (graph, n_fixed)."""
        gram = self.gram - block.missing_gram(self.free.values, self.components)
        targets = block.quadratic_forms(self.free)
        if fixed_loadings is not None:
            with_fixed = gram[..., : self.n_fixed]
            targets = targets - np.einsum("...kj,...j->...k", with_fixed, fixed_loadings)
        return NormalEquations(gram[..., self.n_fixed :], targets)

    def loadings(self, block: Operator) -> np.ndarray:
        """(graph, component), with the ridge."""
        return self.equations(block).solve(self.ridge)

    def project(self, block: Operator) -> Projection:
        """A pass: the loadings without the ridge, and what they explain."""
        return self.equations(block).projection()

    def terms(
        self,
        block: Operator,
        fixed_loadings: np.ndarray | None = None,
        signs: np.ndarray | None = None,
    ) -> LossTerms:
        """A pass: what `evaluate` needs. Graphs whose sign is -1 count against the sums."""
        equations = self.equations(block, fixed_loadings)
        free = equations.solve(self.ridge)
        loadings = free if fixed_loadings is None else np.hstack([fixed_loadings, free])
        signed = free if signs is None else free * signs[:, None]
        # A missing pair that holds its fitted value has no residual.
        products = block.imputed(self.components, loadings).weighted_products(self.free, signed)
        return LossTerms(float(np.vdot(signed, equations.targets)), products, loadings.T @ signed)

    def evaluate(self, terms: LossTerms) -> Evaluation:
        """The value and the gradient, from the terms of all blocks.

        The gradient by h_k is −4 Σ_i λ_ik R_i h_k, where R_i is graph i's residual. The loadings
        are at their optimum, so their own dependence on h_k adds nothing to it.
        """
        free = self.free.values
        residuals = terms.products - self.entries.products(self.components, terms.moments, free)
        free_moments = terms.moments[self.n_fixed :]
        preconditioner = partial(_gauss_newton, self.entries.space, free, free_moments)
        return Evaluation(-terms.explained, -4 * tangent(free, residuals), preconditioner)


def _gauss_newton(space: PairSpace, components: np.ndarray, moments: np.ndarray) -> Preconditioner:
    """Roughly the inverse of the Gauss-Newton Hessian of the loss.

    At every vertex of one side, that Hessian is about the k × k matrix 4 M ∘ GᵀG, where M holds
    the `moments` Σ_i λ_i λ_iᵀ and G is the opposite side of the `components` (vertex, k). But two
    components with nearly proportional loadings can also rotate into each other at little cost, so
    each such pair gets a term of its own.
    """
    sizes = np.abs(moments.diagonal())
    floor = 1e-12 * sizes.max() or 1.0
    scales = (sizes + floor) ** -0.5
    if len(scales) == 1:
        return lambda gradient: gradient * (scales**2 / 4)

    sides = space.sides(components)
    cosines = (scales[:, None] * moments * scales).clip(-1, 1)  # between the components' loadings
    inverses = []
    for opposite in reversed(sides):
        values, axes = np.linalg.eigh(len(sides) * cosines * (opposite.T @ opposite))
        axes *= scales[:, None]
        # Positive definite, even where components coincide or carry nothing.
        inverses.append((axes / (4 * np.maximum(np.abs(values), 1e-4))) @ axes.T)

    # Moving component k towards j costs little if j moves towards or away from k to make up for it.
    np.fill_diagonal(cosines, 0)
    ease = cosines / (_ROTATION_DAMPING - np.abs(cosines)) * (len(sides) / 8)
    direct_weights = np.abs(ease) * scales**2
    counter_weights = ease * scales * scales[:, None]

    def for_one_side(gradient: np.ndarray) -> np.ndarray:
        pull = components.T @ gradient
        rotation = direct_weights * pull - counter_weights * pull.T
        return gradient @ inverses[0] + components @ rotation

    def for_two_sides(gradient: np.ndarray) -> np.ndarray:
        h, g = sides
        by_h, by_g = gradient[: len(h)], gradient[len(h) :]
        pulls = np.array([h.T @ by_h, g.T @ by_g])
        rotations = direct_weights * pulls - counter_weights * pulls[::-1].mT
        move_h = by_h @ inverses[0] + h @ rotations[0]
        move_g = by_g @ inverses[1] + g @ rotations[1]
        return np.concatenate([move_h, move_g])

    return for_one_side if space.symmetric else for_two_sides


def tangent(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Each direction, less its part along its own unit vector."""
    return directions - vectors * np.einsum("vk,vk->k", vectors, directions)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / lengths(vectors)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("vk,vk->k", vectors, vectors))


def canonical_components(vectors: np.ndarray, space: PairSpace) -> tuple[np.ndarray, np.ndarray]:
    """The same components, with sides of equal length and fixed signs.

    Gives unit vectors (vertex, k), and the factors (k,) by which the loadings must be multiplied
    to leave the fitted graphs as they were.
    """
    sides, signed_lengths = [], []
    for given in space.sides(vectors):
        side = with_fixed_signs(unit(given))
        sides.append(side)
        signed_lengths.append(np.einsum("vk,vk->k", side, given))
    factors = space.n_sides * signed_lengths[0] * signed_lengths[-1]
    return np.concatenate(sides) / np.sqrt(space.n_sides), factors


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Each vector's largest entry is made positive; of near ties, the first."""
    sizes = np.abs(vectors)
    leaders = (sizes >= 0.999 * sizes.max(axis=0)).argmax(axis=0)
    return vectors * np.where(vectors[leaders, np.arange(vectors.shape[1])] < 0, -1, 1)
