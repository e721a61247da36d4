"""Fitting the baselines. Each function gives its model's variables, and whether it converged.

It may make passes until `options.max_passes` leaves one for the features. `options.tolerance` is
a share of the loss, and the eigensolvers' bounds on their residuals are scaled to match.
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
from jointembed.graphs.spectra import (
    SMALL_VERTICES,
    batches,
    each_graph,
    eigenpairs,
    images,
    laplacian_eigenmaps,
)
from jointembed.models.least_squares import with_fixed_signs
from jointembed.reduction import Sum
from jointembed.solvers.eigen import Multiply, davidson
from jointembed.solvers.solver import Options

_DEFAULT_MAX_PRODUCTS = 100


class Moments(NamedTuple):
    first: np.ndarray  # Σ_i A_i V
    second: np.ndarray  # Σ_i A_i² V


def mase(passes: Passes, preparation: Preparation, options: Options) -> tuple[Arrays, bool]:
    """The subspace spans the leading directions of all the graphs' own spectral embeddings."""
    n, d = passes.n_vertices, int(options.n_components)
    own = passes.over(partial(_own_embeddings, preparation, d), nbytes=8 * passes.n_graphs * n * d)
    subspace, converged = _leading(lambda v: own(partial(_gram_product, v)).total, n, own, options)
    return {"subspace": subspace}, converged


def eigenmap(passes: Passes, preparation: Preparation, options: Options) -> tuple[Arrays, bool]:
    embed = partial(laplacian_eigenmaps, int(options.n_components))
    reference = each_graph(preparation.mean_graph(passes), embed)[0]
    return {"reference": with_fixed_signs(reference)}, True


def pca(passes: Passes, preparation: Preparation, options: Options) -> tuple[Arrays, bool]:
    """Only on the pairs where some graph may have an edge."""
    mean = preparation.mean
    assert mean is not None
    pairs = mean.pairs if passes.sparse else Pairs.all(passes.space)
    roots = np.sqrt(pairs.multiplicity, dtype=float)[:, None]

    def multiply(vectors: np.ndarray) -> np.ndarray:
        return roots * passes(partial(_covariance_product, pairs, roots * vectors)).total

    vectors, converged = _leading(multiply, len(pairs), passes, options)
    edges = dict(zip(("principal_row", "principal_col"), pairs.ends, strict=True))
    scores = mean.at(pairs) @ (roots * vectors)
    return {**edges, "principal_weight": vectors / roots, "mean_score": scores}, converged


def omnibus(passes: Passes, preparation: Preparation, options: Options) -> tuple[Arrays, bool]:
    """Without the mn × mn matrix of (A_i + A_j) / 2.

    With Ā the mean graph and Q the mean of (A_i − Ā)², that matrix has the eigenvalues mμ where
    μ² a = μ Ā a + Q a / 4, and graph i's part of the eigenvector is a + (A_i − Ā) a / 2μ.
    """
    m, n, d = passes.n_graphs, passes.n_vertices, int(options.n_components)

    def moments(vectors: np.ndarray) -> Moments:
        if options.max_passes and passes.count + 1 >= options.max_passes:
            raise InputError(
                f"omnibus needs more than {options.max_passes} passes for these graphs, and has no "
                "answer before it ends. Raise --max-passes, or leave it out."
            )
        return Moments(*(total / m for total in passes(partial(_moments, vectors))))

    small = n <= max(SMALL_VERTICES, 2 * d)
    values, vectors = _omnibus_whole(moments, n, d) if small else _arnoldi(moments, n, options)
    vectors = with_fixed_signs(vectors)
    first, second = moments(vectors)
    spread = np.maximum((vectors * second - first**2).sum(axis=0), 0)  # aᵀ Q a
    lengths = np.sqrt(4 * values**2 * (vectors**2).sum(axis=0) + spread)
    carries = np.abs(values) > 1e-9 * np.abs(values).max()
    scales = np.divide(np.sqrt(np.abs(values)), lengths, out=np.zeros(d), where=carries)
    scales *= np.sign(values)
    offset = (2 * values * vectors - first) * scales
    return {"offset": offset, "slope": vectors * scales, "eigenvalue": m * values}, True


def _leading(
    multiply: Multiply, size: int, passes: Passes, options: Options
) -> tuple[np.ndarray, bool]:
    left = options.max_passes - passes.count - 1 if options.max_passes else _DEFAULT_MAX_PRODUCTS
    d = min(int(options.n_components), size)
    return davidson(multiply, size, d, options.seed, options.tolerance / 10, left)


def _own_embeddings(preparation: Preparation, d: int, block: Block) -> np.ndarray:
    """(graph · d, vertex): each graph's eigenvectors, scaled by the roots of their values."""

    def embed(batch: Any) -> np.ndarray:
        values, vectors = eigenpairs(batch, d, by_magnitude=True)
        return np.sqrt(np.abs(values))[:, :, None] * vectors.mT

    return each_graph(preparation(block).explicit(), embed).reshape(-1, block.n_vertices)


def _gram_product(vectors: np.ndarray, table: Any) -> Sum:
    return Sum(table.T @ (table @ vectors))


def _covariance_product(pairs: Pairs, vectors: np.ndarray, block: PreparedBlock) -> Sum:
    return _gram_product(vectors, block.columns(pairs))


def _moments(vectors: np.ndarray, block: PreparedBlock) -> Moments:
    first, second = np.zeros_like(vectors), np.zeros_like(vectors)
    for batch in batches(block.explicit()):
        once = images(batch, vectors)
        first += once.sum(axis=0)
        second += images(batch, once if batch.ndim == 3 else once[0]).sum(axis=0)
    return Moments(first, second)


def _omnibus_whole(moments: Callable, n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    mean, second = moments(np.eye(n))
    variances, axes = np.linalg.eigh(second - mean @ mean)
    root = (axes * np.sqrt(variances.clip(min=0))) @ axes.T
    reduced = np.block([[mean, root / 2], [root / 2, np.zeros((n, n))]])
    values, vectors = eigenpairs(reduced[None], d, by_magnitude=True)
    return values[0], vectors[0, :n]


def _arnoldi(moments: Callable, n: int, options: Options) -> tuple[np.ndarray, np.ndarray]:
    from scipy.sparse.linalg import LinearOperator, eigs

    guess = np.random.default_rng(options.seed).standard_normal((2, n))
    scale = np.sqrt(np.linalg.norm(moments(guess.T).second) / np.linalg.norm(guess))

    def multiply(stacked: np.ndarray) -> np.ndarray:
        # With graph i's part written x + A_i y, the omnibus matrix acts on (x, y) like this.
        x, y = stacked.reshape(2, n)
        first, second = moments(np.column_stack([x, y]))
        halves = first[:, 0] / scale + second[:, 1] / scale**2, x + first[:, 1] / scale
        return np.concatenate(halves) / 2

    operator = LinearOperator((2 * n, 2 * n), multiply, dtype=float)
    d, tolerance = int(options.n_components), options.tolerance / 1000
    values, vectors = eigs(operator, d, v0=guess.ravel(), tol=tolerance)
    order = np.argsort(-np.abs(values))
    return scale * values.real[order], vectors.real[n:, order]
