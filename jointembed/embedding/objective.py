"""The loss and its gradient, in pieces that add up over blocks.

With the loadings solved out, the loss is the total energy minus the *gain* Σ_i ψ_iᵀ Γ⁻¹ ψ_i,
where ψ_ik = h_kᵀ A_i h_k and Γ holds the inner products of the graphs h_k h_kᵀ.
No residual graph is ever formed: the model's part is subtracted in d dimensions.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jointembed.blocks.gaps import Gaps
from jointembed.blocks.products import Probe, Products
from jointembed.runner import Tally

# Leaves least squares as it is, but for directions that the data cannot determine.
NO_RIDGE = 1e-10


def component_gram(left: np.ndarray, right: np.ndarray, diagonal: bool) -> np.ndarray:
    """Inner products of the graphs h hᵀ and g gᵀ, with or without their diagonals."""
    gram = (left.T @ right) ** 2
    return gram if diagonal else gram - (left**2).T @ right**2


@dataclass(frozen=True, eq=False)
class Model:
    """Unit components. The first `n_fixed` have given loadings; the rest are *free*."""

    components: np.ndarray  # (vertex, component)
    diagonal: bool
    ridge: float = NO_RIDGE
    n_fixed: int = 0
    offset: np.ndarray | float = 0.0  # the free forms of a mean graph that blocks still contain

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.components[:, self.n_fixed :])

    @cached_property
    def _gram(self) -> np.ndarray:
        return component_gram(self.probe.vectors, self.components, self.diagonal)

    def equations(
        self, forms: np.ndarray, gaps: Gaps | None, fixed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Normal equations of the free loadings: a matrix (one a graph, given gaps) and targets."""
        gram = self._gram - gaps.gram(self.probe.vectors, self.components) if gaps else self._gram
        targets = forms - self.offset
        if fixed is not None:
            targets = targets - np.einsum("...kj,...j->...k", gram[..., : self.n_fixed], fixed)
        return gram[..., self.n_fixed :], targets


def solve_loadings(gram: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    system = gram + ridge * np.eye(targets.shape[1])
    if system.ndim == 2:
        return targets @ np.linalg.inv(system)
    return np.linalg.solve(system, targets[:, :, None])[:, :, 0]


def nested_gains(gram: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The least-squares gain of the first 1, 2, ... components."""
    whiten = np.linalg.inv(np.linalg.cholesky(gram + NO_RIDGE * np.eye(targets.shape[1])))
    parts = targets @ whiten.T if gram.ndim == 2 else np.einsum("ikj,ij->ik", whiten, targets)
    return np.einsum("ik,ik->k", parts, parts).cumsum()


def block_terms(
    model: Model,
    products: Products,
    gaps: Gaps | None,
    fixed: np.ndarray | None = None,
    signs: np.ndarray | None = None,
) -> Tally:
    """A block's share of the gain and of its gradient. Graphs of sign -1 count against both."""
    forms, pull = products.apply(model.probe)
    gram, targets = model.equations(forms, gaps, fixed)
    free = solve_loadings(gram, targets, model.ridge)
    loadings = free if fixed is None else np.hstack([fixed, free])
    signed = free if signs is None else free * signs[:, None]
    pulled = pull(signed)
    if gaps:
        # Filling each gap with its fitted value makes its residual zero.
        filled = gaps.fitted(model.components, loadings, signed)
        pulled = pulled + gaps.multiply(filled, model.probe.vectors)
    sums = {
        "gain": np.vdot(signed, targets),
        "pull": pulled,
        "moments": loadings.T @ signed,
        "loading_sum": signed.sum(axis=0),
    }
    return Tally(sums)


@dataclass(frozen=True, eq=False)
class Slope:
    """The gain at a model, with what an optimiser needs to climb from there."""

    gain: float
    gradient: np.ndarray  # (vertex, free), tangent to each component's sphere
    curvature: np.ndarray  # (free, free): Gauss-Newton's Hessian is about this at every vertex

    @classmethod
    def of(cls, model: Model, sums: dict) -> "Slope":
        components, free = model.components, model.probe.vectors
        coupling = sums["moments"] * (components.T @ free)
        gradient = sums["pull"] - components @ coupling
        if not model.diagonal:
            gradient += (components**2 @ sums["moments"]) * free
        return cls(float(sums["gain"]), 4 * tangent(free, gradient), 4 * coupling[model.n_fixed :])


def tangent(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Each direction, less its part along its own unit vector."""
    return directions - vectors * np.einsum("vk,vk->k", vectors, directions)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=0)


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Each vector's largest entry is made positive; of near ties, the first."""
    sizes = np.abs(vectors)
    leaders = (sizes >= 0.999 * sizes.max(axis=0)).argmax(axis=0)
    return vectors * np.where(vectors[leaders, np.arange(vectors.shape[1])] < 0, -1, 1)
