"""The graphs as seen within a subspace of the vertices, where they are small enough for memory.

For an orthonormal basis V (vertex, r), the components V C fit the graphs A_i just as their
*coordinates* C fit the *cores* Vᵀ A_i V. Where components have two sides, each side has a basis of
its own, U and V, and the cores are Uᵀ A_i V.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from jointembed.graphs.operators import FullMatrices
from jointembed.graphs.passes import Passes
from jointembed.graphs.products import PreparedBlock, Vectors
from jointembed.graphs.space import BipartiteSpace, PairSpace, SymmetricSpace
from jointembed.models.least_squares import Entries
from jointembed.reduction import Rows, Sum
from jointembed.solvers.eigen import orthonormal

# How many self-loops are left out of the loss exactly, if the others can be imputed and if not.
# More make a solve truer to the loss, and each of its steps dearer.
_FEW_LOOPS = 256
_MANY_LOOPS = 4096
# The entries in the cores that a block holds before it mixes them: fewer calls against memory.
_BATCH_ENTRIES = 2**20
# The rows of a basis that are multiplied at once: fewer calls against staying in the cache.
_CACHED_ROWS = 256


class Imputation(NamedTuple):
    """The last fit, whose values stand in for the entries that are not in the loss."""

    components: np.ndarray  # (vertex, component)
    loadings: np.ndarray  # (graph, component)


class _SavedSubspace(NamedTuple):
    """A `Subspace` as plain arrays, which a checkpoint can hold."""

    stacked_basis: np.ndarray  # (vertex, r)
    cores: np.ndarray  # (graph or mix, r, r)
    mix_coefficients: np.ndarray | None


class CoresRequest(NamedTuple):
    """A pass that finds the cores in the subspace that some directions span."""

    directions: np.ndarray  # (vertex, k)
    mix_by: np.ndarray | None  # (graph, k): if given, cores are mixed by these and by their mean
    imputation: Imputation | None  # if pairs are missing

    def answer(self, passes: Passes) -> "Subspace":
        saved = passes.step(_SavedSubspace, partial(self._compute, passes))
        # A side with few vertices has no more basis vectors than that. The rest were padding.
        bases = [side[:, : len(side)] for side in passes.space.sides(saved.stacked_basis)]
        cores = saved.cores[:, : bases[0].shape[1], : bases[-1].shape[1]]
        return Subspace(passes.space, bases, cores, saved.mix_coefficients)

    def _compute(self, passes: Passes) -> _SavedSubspace:
        """One pass: an orthonormal basis of the directions, and the cores (graph or mix, r, r)."""
        bases = [orthonormal(side) for side in passes.space.sides(self.directions)]
        basis = Vectors(_stacked(bases, np.float32))
        coefficients = None
        if self.mix_by is not None:
            with_mean = np.column_stack([np.ones(passes.n_graphs), self.mix_by])
            coefficients = np.linalg.qr(with_mean).Q
        components, loadings = None, np.empty((passes.n_graphs, 0))
        if self.imputation is not None:
            components, loadings = self.imputation

        if coefficients is None:
            cores = passes(partial(_cores, basis, components), loadings).values
        else:
            cores = passes(partial(_mixed_cores, basis, components), loadings, coefficients).total
        return _SavedSubspace(basis.values, cores, coefficients)


@dataclass(frozen=True, eq=False)
class Subspace:
    space: PairSpace  # of the graphs
    bases: list[np.ndarray]  # (vertex, r) for each side, in the float32 that the products used
    cores: np.ndarray  # (graph or mix, r, r)
    mix_coefficients: np.ndarray | None  # (graph, mix), orthonormal, if the cores are of mixes

    @cached_property
    def core_space(self) -> PairSpace:
        """With two bases, a core's rows and columns have nothing to do with each other."""
        _, n_rows, n_cols = self.cores.shape
        return SymmetricSpace(n_rows) if self.space.symmetric else BipartiteSpace(n_rows, n_cols)

    def coordinates(self, components: np.ndarray) -> np.ndarray:
        """The coordinates of the part of `components` (vertex, k) that lies in the subspace."""
        sides = self.space.sides(components)
        return np.vstack([basis.T @ side for basis, side in zip(self.bases, sides, strict=True)])

    def lifted(self, coordinates: np.ndarray) -> np.ndarray:
        """(vertex, k): the vectors that have these coordinates."""
        return np.vstack(_lifted_sides(self.bases, self.core_space, coordinates))

    def quadratic_forms(self, coordinates: np.ndarray) -> np.ndarray:
        """(core, k): those of the lifted vectors, without a pass."""
        return FullMatrices(self.cores, self.core_space).quadratic_forms(Vectors(coordinates))

    def step_directions(self, old: np.ndarray | None, new: np.ndarray) -> np.ndarray:
        """(vertex, up to k): where the `old` coordinates leave the span of the k `new` ones."""
        if old is None:
            return np.empty((self.space.vector_length, 0))
        k = new.shape[1]
        sides = self.core_space.sides(np.hstack([new, old]))
        return self.lifted(_stacked([np.linalg.qr(side).Q[:, k : 2 * k] for side in sides], float))

    def without_loops(self, imputation: Imputation | None) -> tuple[np.ndarray, Entries]:
        """The cores and the entries of a loss that leaves out self-loops.

        Leaving out all of them would make every step of a solve cost as much as the basis is long.
        It matters only at vertices of high leverage. The others stay in the loss, and with their
        imputed values they have no residual, so that the rounds end at the true optimum.
        """
        n_vertices, rank = self.bases[0].shape
        leverages = [np.einsum("vr,vr->v", basis, basis) for basis in self.bases]
        n_exact = max(_MANY_LOOPS if imputation is None else _FEW_LOOPS, 4 * rank)
        exact = np.argsort(-leverages[0] * leverages[-1])[:n_exact]
        cores = self.cores
        if imputation is not None and n_exact < n_vertices:
            cores = cores + self._cores_of_imputed_loops(imputation, skipped=exact)
        # A shade short, or the basis's rounding could make a Gram matrix indefinite.
        loop_rows = [basis[exact].astype(float) * (1 - 2e-7) for basis in self.bases]
        return cores, CoreEntries(self.core_space, diagonal=True, loop_rows=loop_rows)

    def _cores_of_imputed_loops(self, imputation: Imputation, skipped: np.ndarray) -> np.ndarray:
        """(core, r, r): Uᵀ D_i V, where the diagonal D_i has the fitted self-loops of graph i."""
        loops = _loop_weights(self.space.sides(imputation.components)).T.astype(
            np.float32, order="C"
        )
        loops[:, skipped] = 0
        by_component = np.zeros((len(loops), *self.cores.shape[1:]))
        for start in range(0, loops.shape[1], _CACHED_ROWS):
            rows = slice(start, start + _CACHED_ROWS)
            by_component += self.bases[0][rows].T @ (loops[:, rows, None] * self.bases[-1][rows])
        loadings = imputation.loadings
        if self.mix_coefficients is not None:
            loadings = self.mix_coefficients.T @ loadings
        return np.tensordot(loadings, by_component, axes=1)


@dataclass(frozen=True, eq=False)
class CoreEntries(Entries):
    """The algebra of coordinates: all entries of the cores, less some vertices' self-loops."""

    loop_rows: list[np.ndarray]  # (those vertices, r): their rows of each side's basis

    def gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        left_sides = self._lifted(left)
        right_sides = left_sides if right is left else self._lifted(right)
        return super().gram(left, right) - _loop_weights(left_sides).T @ _loop_weights(right_sides)

    def products(
        self, components: np.ndarray, coefficients: np.ndarray, vectors: np.ndarray
    ) -> np.ndarray:
        """As `Entries.products`, less the share of the self-loops that are left out."""
        sides = self._lifted(components)
        vector_sides = sides if vectors is components else self._lifted(vectors)
        loops = _loop_weights(sides) @ coefficients
        of_loops = [
            rows.T @ (loops * opposite)
            for rows, opposite in zip(self.loop_rows, reversed(vector_sides), strict=True)
        ]
        return super().products(components, coefficients, vectors) - np.concatenate(of_loops)

    def _lifted(self, coordinates: np.ndarray) -> list[np.ndarray]:
        """(those vertices, k) for each side: the entries of the vectors with these coordinates."""
        return _lifted_sides(self.loop_rows, self.space, coordinates)


def _loop_weights(sides: list[np.ndarray]) -> np.ndarray:
    """(vertex, k): the self-loops of each component's graph, from the sides of its vector."""
    return len(sides) * sides[0] * sides[-1]


def _lifted_sides(
    bases: list[np.ndarray], core_space: PairSpace, coordinates: np.ndarray
) -> list[np.ndarray]:
    sides = core_space.sides(coordinates)
    return [basis @ side for basis, side in zip(bases, sides, strict=True)]


def _stacked(sides: list[np.ndarray], dtype: type) -> np.ndarray:
    """The sides one above the other. One with fewer columns is padded with zeros."""
    width = max(side.shape[1] for side in sides)
    stacked: np.ndarray = np.zeros((sum(len(side) for side in sides), width), dtype)
    start = 0
    for side in sides:
        stacked[start : start + len(side), : side.shape[1]] = side
        start += len(side)
    return stacked


def _cores(
    basis: Vectors, components: np.ndarray | None, block: PreparedBlock, loadings: np.ndarray
) -> Rows:
    """A pass. With `components`, missing pairs are imputed from them and the `loadings`."""
    if components is not None:
        block = block.imputed(components, loadings)
    return Rows(block.cores(basis, slice(0, len(loadings))))


def _mixed_cores(
    basis: Vectors,
    components: np.ndarray | None,
    block: PreparedBlock,
    loadings: np.ndarray,
    coefficients: np.ndarray,
) -> Sum:
    """As `_cores`, but mixed a few at a time: a graph with few edges is smaller than its core."""
    if components is not None:
        block = block.imputed(components, loadings)
    batch_size = max(_BATCH_ENTRIES // basis.values.shape[1] ** 2, 1)
    total = 0
    for start in range(0, len(coefficients), batch_size):
        batch = slice(start, start + batch_size)
        total += np.tensordot(coefficients[batch].T, block.cores(basis, batch), axes=1)
    return Sum(total)
