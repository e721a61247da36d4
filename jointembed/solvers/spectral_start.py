"""Passes over large graphs that find where to look for components. The first also measures."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed.graphs import products
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock, Vectors
from jointembed.graphs.space import PairSpace
from jointembed.reduction import Sum
from jointembed.solvers.eigen import block_lanczos, lanczos, orthonormal
from jointembed.solvers.solver import SolverOptions, require_signal

# Each is a pass. More give a better first subspace, which may save rounds.
_LANCZOS_STEPS = 3


class SpectralStart(NamedTuple):
    measures: Measures
    directions: np.ndarray  # (vertex, k)


class SpectralProducts(NamedTuple):
    of_mean: np.ndarray | None  # (vertex, k): the mean graph times some vectors, unless centred
    of_squares: np.ndarray  # (vertex, k): Σ_i A_i² times some others


class MeasuredProducts(NamedTuple):
    measures: Measures
    products: SpectralProducts


def spectral_start(
    passes: Passes, preparation: Preparation, options: SolverOptions, width: int
) -> SpectralStart:
    """Roughly the `width` leading eigenvectors of the mean graph, and as many of Σ_i A_i².

    The mean shows weak components that many graphs share. The squares show those that few graphs
    have, or whose loadings add up to little. Centred graphs still tend to vary where their mean
    has its structure, so for them it is the mean that was subtracted.
    """
    space = passes.space
    width = min(width, *space.shape)
    centred = preparation.mean is not None
    mean_coefficients = np.full(passes.n_graphs, 1 / passes.n_graphs)
    measures: Measures | None = None

    # Lanczos works on several sets of vectors: each side of the mean's, then of the squares'.
    def as_sets(for_mean: np.ndarray, for_squares: np.ndarray) -> list[np.ndarray]:
        return space.sides(for_mean) + space.sides(for_squares)

    def multiply(sets: list[np.ndarray]) -> list[np.ndarray]:
        """One pass, for both products. The first pass also measures the graphs."""
        nonlocal measures
        for_mean = Vectors(np.concatenate(sets[: space.n_sides], dtype=np.float32))
        for_squares = Vectors(np.concatenate(sets[space.n_sides :], dtype=np.float32))
        sent = None if centred else for_mean  # the driver has the mean that was subtracted
        if measures is None:
            function = partial(_measured_products, sent, for_squares)
            measures, result = passes(function, mean_coefficients)
            require_signal(measures, preparation)
        else:
            result = passes(partial(_products, sent, for_squares), mean_coefficients)
        of_mean = preparation.mean_products(for_mean) if centred else result.of_mean
        return as_sets(np.asarray(of_mean, float), np.asarray(result.of_squares, float))

    steps = _LANCZOS_STEPS
    if options.max_passes is not None:  # one pass is left for the cores
        steps = max(1, min(steps, options.max_passes - passes.count - 1))
    guesses = np.random.default_rng(options.seed).normal(size=(2, space.vector_length, width))
    leading = block_lanczos(multiply, as_sets(guesses[0], guesses[1]), steps)
    of_mean, of_squares = leading[: space.n_sides], leading[space.n_sides :]
    assert measures is not None
    return SpectralStart(measures, np.hstack([np.vstack(of_mean), np.vstack(of_squares)]))


def _products(
    for_mean: Vectors | None,
    for_squares: Vectors,
    block: PreparedBlock,
    mean_coefficients: np.ndarray,
) -> SpectralProducts:
    of_mean = None
    if for_mean is not None:
        coefficients = np.tile(mean_coefficients[:, None], for_mean.values.shape[1])
        of_mean = block.weighted_products(for_mean, coefficients)
    return SpectralProducts(of_mean, block.squared_products(for_squares))


def _measured_products(
    for_mean: Vectors | None,
    for_squares: Vectors,
    block: PreparedBlock,
    mean_coefficients: np.ndarray,
) -> MeasuredProducts:
    measures = block.measure()
    return MeasuredProducts(measures, _products(for_mean, for_squares, block, mean_coefficients))


class RareDirectionsRequest(NamedTuple):
    """A pass that finds what the k worst-fitted graphs have most of, besides the k components.

    The noise of all the graphs together can hide what stands out in one of them.
    """

    components: np.ndarray  # (vertex, k)
    errors: np.ndarray  # (graph,): the sums of squares that they leave
    seed: int

    def answer(self, passes: Passes) -> np.ndarray:
        """(vertex, k): a direction for each of those graphs."""
        return passes.step(Sum, partial(self._compute, passes)).total

    def _compute(self, passes: Passes) -> Sum:
        worst = np.argsort(-self.errors, kind="stable")[: self.components.shape[1]]
        column_of_graph = np.full(len(self.errors), -1)
        column_of_graph[worst] = np.arange(len(worst))
        sides = passes.space.sides(self.components)
        bases = [orthonormal(side).astype(np.float32, order="C") for side in sides]
        function = partial(_leading_outside, passes.space, bases, len(worst), self.seed)
        return passes(function, column_of_graph)


def _leading_outside(
    space: PairSpace,
    bases: list[np.ndarray],
    n_columns: int,
    seed: int,
    block: PreparedBlock,
    column_of_graph: np.ndarray,
) -> Sum:
    """For each graph that has a column, its leading eigenvector outside the span of the `bases`."""
    if column_of_graph.max() < 0:
        return Sum(None)

    def outside(vector: np.ndarray) -> np.ndarray:
        sides = space.sides(vector.astype(np.float32))
        parts = [side - basis @ (basis.T @ side) for basis, side in zip(bases, sides, strict=True)]
        return np.concatenate(parts)

    def multiply(matrix: Any, vector: np.ndarray) -> np.ndarray:
        return outside(products.multiply(matrix, outside(vector), space)).astype(float)

    guess = np.random.default_rng(seed).standard_normal(space.vector_length)
    vectors = np.zeros((space.vector_length, n_columns), np.float32)
    for position in np.flatnonzero(column_of_graph >= 0).tolist():
        times_graph = partial(multiply, block.matrix(position))
        vectors[:, column_of_graph[position]] = lanczos(times_graph, guess)
    return Sum(vectors)
