"""Fitting the baselines. `BASELINES`, at the end, pairs each solver with its model.

A baseline may make passes until `options.max_passes` leaves one for the features.
`options.tolerance` is a share of the loss, and the eigensolvers' bounds on their residuals are
scaled to match.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays, Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import PreparedBlock
from jointembed.graphs.space import PairSpace
from jointembed.graphs.spectra import (
    SMALL_VERTICES,
    batches,
    each_graph,
    eigenpairs,
    images,
    laplacian_eigenmaps,
)
from jointembed.models.baselines import Eigenmap, Mase, Omnibus, Pca
from jointembed.models.least_squares import with_fixed_signs
from jointembed.models.model import Model
from jointembed.reduction import Sum
from jointembed.solvers.eigen import Multiply, davidson
from jointembed.solvers.rounds import StopReason
from jointembed.solvers.solver import SolverOptions

# The limit if the user sets none. More lets hard fits converge, and hopeless ones run longer.
_DEFAULT_MAX_PRODUCTS = 100


class BaselineFit(NamedTuple):
    arrays: Arrays  # the model's `VARIABLES`
    stop_reason: StopReason = StopReason.CONVERGED


class Baseline(NamedTuple):
    model: type[Model]
    solve: Callable[[Passes, Preparation, SolverOptions], BaselineFit]
    symmetric_only: bool = False
    embeds_vertices: bool = False  # whether a graph's features are d numbers for each vertex
    needs_matrices: bool = False  # whether it works on each graph's own matrix
    # From the number of graphs and their space, if the limit is not that of a Joint Embedding.
    most_components: Callable[[int, PairSpace], int] | None = None


def mase(passes: Passes, preparation: Preparation, options: SolverOptions) -> BaselineFit:
    """The subspace (vertex, d): the leading singular vectors of all graphs' spectral embeddings."""
    n, d = passes.space.n_vertices, int(options.n_components)
    embed = partial(_spectral_embeddings, preparation, d)
    embeddings = passes.over(embed, nbytes=8 * passes.n_graphs * n * d)

    def multiply(vectors: np.ndarray) -> np.ndarray:
        return embeddings(partial(_gram_product, vectors)).total

    subspace, stop_reason = _leading_eigenvectors(multiply, n, passes, options)
    return BaselineFit({"subspace": subspace}, stop_reason)


def _spectral_embeddings(preparation: Preparation, d: int, block: Block) -> np.ndarray:
    """(graph · d, vertex): each graph's eigenvectors, scaled by the roots of their values."""

    def embed(batch: Any) -> np.ndarray:
        values, vectors = eigenpairs(batch, d, by_magnitude=True)
        return np.sqrt(np.abs(values))[:, :, None] * vectors.mT

    return each_graph(preparation(block).explicit(), embed).reshape(-1, block.space.n_vertices)


def eigenmap(passes: Passes, preparation: Preparation, options: SolverOptions) -> BaselineFit:
    """The reference (vertex, d): the Laplacian eigenmap of the mean graph."""
    embed = partial(laplacian_eigenmaps, int(options.n_components))
    reference = each_graph(preparation.mean_graph(passes), embed)[0]
    return BaselineFit({"reference": with_fixed_signs(reference)})


def pca(passes: Passes, preparation: Preparation, options: SolverOptions) -> BaselineFit:
    """The leading eigenvectors of XᵀX, for the table X of centred graphs × pairs.

    Only the pairs where some graph may have an edge are used. Each is scaled by the root of the
    number of entries that it stands for, so that lengths are those of whole matrices.
    """
    assert preparation.mean is not None
    pairs = preparation.mean.pairs if passes.sparse else Pairs.all(passes.space)
    scales = np.sqrt(pairs.multiplicity, dtype=float)[:, None]

    def multiply(vectors: np.ndarray) -> np.ndarray:
        return scales * passes(partial(_covariance_product, pairs, scales * vectors)).total

    vectors, stop_reason = _leading_eigenvectors(multiply, len(pairs), passes, options)
    rows, cols = pairs.ends
    arrays = {"principal_row": rows, "principal_col": cols, "principal_weight": vectors / scales}
    return BaselineFit(arrays, stop_reason)


def _covariance_product(pairs: Pairs, vectors: np.ndarray, block: PreparedBlock) -> Sum:
    return _gram_product(vectors, block.columns(pairs))


def _gram_product(vectors: np.ndarray, table: Any) -> Sum:
    return Sum(table.T @ (table @ vectors))


def _leading_eigenvectors(
    multiply: Multiply, size: int, passes: Passes, options: SolverOptions
) -> tuple[np.ndarray, StopReason]:
    max_products = _DEFAULT_MAX_PRODUCTS
    if options.max_passes is not None:
        max_products = options.max_passes - passes.count - 1
    d = min(int(options.n_components), size)
    return davidson(multiply, size, d, options.seed, options.tolerance / 10, max_products)


class MomentProducts(NamedTuple):
    """For some vectors V (vertex, k), sums or means over the graphs."""

    first: np.ndarray  # of A_i V
    second: np.ndarray  # of A_i² V


MeanMoments = Callable[[np.ndarray], MomentProducts]


def omnibus(passes: Passes, preparation: Preparation, options: SolverOptions) -> BaselineFit:
    """The spectral embedding of the mn × mn matrix of (A_i + A_j) / 2, which is never formed.

    With Ā the mean graph and Q the mean of (A_i − Ā)², that matrix has the eigenvalues mμ where
    μ² a = μ Ā a + Q a / 4, and graph i's part of the eigenvector is a + (A_i − Ā) a / 2μ.
    """
    m, n, d = passes.n_graphs, passes.space.n_vertices, int(options.n_components)

    def mean_moments(vectors: np.ndarray) -> MomentProducts:
        if options.max_passes and passes.count + 1 >= options.max_passes:
            raise InputError(
                f"omnibus needs more than {options.max_passes} passes for these graphs, and has no "
                "answer before it ends. Raise --max-passes, or leave it out."
            )
        sums = passes(partial(_moment_products, vectors))
        return MomentProducts(sums.first / m, sums.second / m)

    if n <= max(SMALL_VERTICES, 2 * d):
        values, vectors = _omnibus_by_decomposition(mean_moments, n, d)
    else:
        values, vectors = _omnibus_by_arnoldi(mean_moments, n, options)
    vectors = with_fixed_signs(vectors)

    # Scale each eigenvector to the length √|mμ| of a spectral embedding.
    first, second = mean_moments(vectors)
    spread = np.maximum((vectors * second - first**2).sum(axis=0), 0)  # aᵀ Q a
    lengths = np.sqrt(4 * values**2 * (vectors**2).sum(axis=0) + spread)
    is_nonzero = np.abs(values) > 1e-9 * np.abs(values).max()
    scales = np.divide(np.sqrt(np.abs(values)), lengths, out=np.zeros(d), where=is_nonzero)
    scales *= np.sign(values)
    offset = (2 * values * vectors - first) * scales
    return BaselineFit({"offset": offset, "slope": vectors * scales, "eigenvalue": m * values})


def _moment_products(vectors: np.ndarray, block: PreparedBlock) -> MomentProducts:
    first, second = np.zeros_like(vectors), np.zeros_like(vectors)
    for batch in batches(block.explicit()):
        once = images(batch, vectors)
        first += once.sum(axis=0)
        is_stack = batch.ndim == 3
        second += images(batch, once if is_stack else once[0]).sum(axis=0)
    return MomentProducts(first, second)


def _omnibus_by_decomposition(
    mean_moments: MeanMoments, n: int, d: int
) -> tuple[np.ndarray, np.ndarray]:
    """μ (d,) and a (vertex, d), from the symmetric matrix [[Ā, √Q / 2], [√Q / 2, 0]]."""
    mean, mean_square = mean_moments(np.eye(n))
    variances, axes = np.linalg.eigh(mean_square - mean @ mean)
    root = (axes * np.sqrt(variances.clip(min=0))) @ axes.T
    reduced = np.block([[mean, root / 2], [root / 2, np.zeros((n, n))]])
    values, vectors = eigenpairs(reduced[None], d, by_magnitude=True)
    return values[0], vectors[0, :n]


def _omnibus_by_arnoldi(
    mean_moments: MeanMoments, n: int, options: SolverOptions
) -> tuple[np.ndarray, np.ndarray]:
    """μ (d,) and a (vertex, d), by ARPACK, for graphs too large to decompose.

    With graph i's part of a vector written x + A_i y, the omnibus matrix over m takes (x, y) to
    (Ā x + mean(A_i²) y, x + Ā y) / 2. That map is not symmetric, but its eigenvalues are real.
    """
    from scipy.sparse.linalg import LinearOperator, eigs  # slow to import

    guess = np.random.default_rng(options.seed).standard_normal((2, n))
    # The graphs are divided by about their norm, so that x and y are of like size.
    scale = np.sqrt(np.linalg.norm(mean_moments(guess.T).second) / np.linalg.norm(guess))

    def multiply(stacked: np.ndarray) -> np.ndarray:
        x, y = stacked.reshape(2, n)
        first, second = mean_moments(np.column_stack([x, y]))
        new_x = first[:, 0] / scale + second[:, 1] / scale**2
        new_y = x + first[:, 1] / scale
        return np.concatenate([new_x, new_y]) / 2

    operator = LinearOperator((2 * n, 2 * n), multiply, dtype=float)
    d, tolerance = int(options.n_components), options.tolerance / 1000
    values, vectors = eigs(operator, d, v0=guess.ravel(), tol=tolerance)
    order = np.argsort(-np.abs(values))
    return scale * values.real[order], vectors.real[n:, order]


# Each also has an entry in `features.settings.EMBEDDING_METHODS`, which `--help` can load quickly.
BASELINES = {
    "mase": Baseline(Mase, mase, symmetric_only=True, needs_matrices=True),
    "omnibus": Baseline(
        Omnibus, omnibus, symmetric_only=True, embeds_vertices=True, needs_matrices=True
    ),
    "eigenmap": Baseline(
        Eigenmap,
        eigenmap,
        symmetric_only=True,
        embeds_vertices=True,
        needs_matrices=True,
        most_components=lambda n_graphs, space: space.n_vertices - 1,
    ),
    "pca": Baseline(
        Pca,
        pca,
        most_components=lambda n_graphs, space: min(n_graphs - 1, space.n_pairs(loops=False)),
    ),
}
