"""Passes over large graphs that find where to look for components. The first also measures."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed.graphs import products
from jointembed.graphs.pairs import sides
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock, Vectors
from jointembed.graphs.space import PairSpace
from jointembed.reduction import Sum
from jointembed.solvers.eigen import block_lanczos, lanczos, orthonormal
from jointembed.solvers.solver import Options, require_signal

_LANCZOS_STEPS = 3


class Start(NamedTuple):
    measures: Measures
    directions: np.ndarray  # (vertex, k)


class Images(NamedTuple):
    of_mean: np.ndarray | None
    of_squares: np.ndarray


class FirstImages(NamedTuple):
    measures: Measures
    images: Images


def spectral_start(passes: Passes, preparation: Preparation, options: Options, width: int) -> Start:
    """Roughly the leading eigenvectors of the mean graph, and those of Σ_i A_i².

    The mean shows weak components that many graphs share. The squares show those that few graphs
    have, or whose loadings add up to little. Centred graphs still tend to vary where their mean
    has its structure, so for them it is the mean that was subtracted.
    """
    width, centred = min(width, passes.n_vertices), preparation.mean is not None
    mean_mix = np.full(passes.n_graphs, 1 / passes.n_graphs)
    measures: list[Measures] = []

    def multiply(blocks: np.ndarray) -> np.ndarray:
        for_mean, for_squares = map(Vectors, blocks.reshape(2, -1, width).astype(np.float32))
        function = partial(_images, None if centred else for_mean, for_squares)
        if measures:
            images = passes(function, mean_mix)
        else:
            found, images = passes(partial(_measured_images, function), mean_mix)
            require_signal(found, preparation)
            measures.append(found)
        of_mean = preparation.mean_products(for_mean) if centred else images.of_mean
        return np.array([of_mean, images.of_squares], float).reshape(blocks.shape)

    steps = int(np.clip((options.max_passes or np.inf) - passes.count - 1, 1, _LANCZOS_STEPS))
    shape = 2 * (1 + passes.directed), passes.n_vertices, width
    leading = block_lanczos(multiply, np.random.default_rng(options.seed).normal(size=shape), steps)
    return Start(measures[0], np.hstack([*leading.reshape(2, -1, width)]))


def further_directions(
    passes: Passes, components: np.ndarray, residuals: np.ndarray, seed: int
) -> Sum:
    """One pass: (vertex, k), what the worst-fitted graphs have most of besides the components.

    The noise of all the graphs together can hide what stands out in one of them.
    """
    worst = np.argsort(-residuals, kind="stable")[: components.shape[1]]
    columns = np.full(len(residuals), -1)
    columns[worst] = np.arange(len(worst))
    known = [orthonormal(side) for side in sides(components, passes.directed)]
    function = partial(_leading, passes.space, np.array(known, np.float32), len(worst), seed)
    return passes(function, columns)


def _leading(
    space: PairSpace,
    known: np.ndarray,
    count: int,
    seed: int,
    block: PreparedBlock,
    columns: np.ndarray,
) -> Sum:
    """For each graph that has a column, its leading eigenvector outside the `known` span."""
    if columns.max() < 0:
        return Sum(None)

    def outside(vector: np.ndarray) -> np.ndarray:
        each = vector.astype(np.float32).reshape(len(known), -1, 1)
        return (each - known @ (known.mT @ each)).ravel()

    def multiply(matrix: Any, vector: np.ndarray) -> np.ndarray:
        return outside(products.multiply(matrix, outside(vector), space)).astype(float)

    guess = np.random.default_rng(seed).standard_normal(len(known) * known.shape[1])
    vectors = np.zeros((len(guess), count), np.float32)
    for at in np.flatnonzero(columns >= 0).tolist():
        vectors[:, columns[at]] = lanczos(partial(multiply, block.matrix(at)), guess)
    return Sum(vectors)


def _images(
    for_mean: Vectors | None, for_squares: Vectors, block: PreparedBlock, mix: np.ndarray
) -> Images:
    mixes = np.tile(mix[:, None], for_squares.values.shape[1])
    of_mean = block.weighted_products(for_mean, mixes) if for_mean else None
    return Images(of_mean, block.squared_products(for_squares))


def _measured_images(function: Callable, block: PreparedBlock, mix: np.ndarray) -> FirstImages:
    return FirstImages(block.measure(), function(block, mix))
