"""Linear algebra on each graph's whole matrix, for the baselines of symmetric graphs.

A *batch* is a (graph, row, col) stack of small matrices, or one large matrix, dense or sparse.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block

# Up to this size, LAPACK's whole decomposition is quicker than Lanczos's few eigenvectors.
SMALL_VERTICES = 500
# The entries in a stack of small matrices. Larger stacks need fewer calls, and more memory.
_BATCH_ENTRIES = 2**20


def batches(block: Block) -> Iterator[Any]:
    """The block's matrices in float64."""
    n = block.space.n_vertices
    if n > SMALL_VERTICES:
        for matrix in block.matrices():
            yield matrix.astype(float)
        return
    n_batches = math.ceil(len(block) * n * n / _BATCH_ENTRIES)
    for positions in np.array_split(np.arange(len(block)), n_batches):
        yield block.take(positions).to_array().astype(float)


def each_graph(block: Block, function: Callable[[Any], np.ndarray]) -> np.ndarray:
    """Join the arrays (graph, ...) that `function` makes of each batch."""
    return np.concatenate([function(batch) for batch in batches(block)])


def images(batch: Any, vectors: np.ndarray) -> np.ndarray:
    """(graph, vertex, k): each matrix times the vectors."""
    return (batch @ vectors).reshape(-1, *vectors.shape[-2:])


def eigenpairs(batch: Any, d: int, by_magnitude: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each matrix's d largest eigenvalues (graph, d), and their vectors (graph, vertex, d)."""
    n = batch.shape[-1]
    if batch.ndim == 3 or 2 * d >= n:
        dense = batch if isinstance(batch, np.ndarray) else batch.toarray()
        values, vectors = np.linalg.eigh(dense.reshape(-1, n, n))
    elif abs(batch).max() == 0:  # ARPACK fails on an empty graph
        values, vectors = np.zeros((1, d)), np.zeros((1, n, d))
    else:
        from scipy.sparse.linalg import eigsh  # slow to import

        start = np.random.default_rng(0).standard_normal(n)
        values, vectors = eigsh(batch, d, which="LM" if by_magnitude else "LA", v0=start, tol=1e-8)
        values, vectors = values[None], vectors[None]
    sizes = np.abs(values) if by_magnitude else values
    order = np.argsort(-sizes, axis=1)[:, :d]
    return np.take_along_axis(values, order, 1), np.take_along_axis(vectors, order[:, None], 2)


def laplacian_eigenmaps(d: int, batch: Any) -> np.ndarray:
    """(graph, vertex, d): the Laplacian eigenmap of each graph A, whose degrees are D.

    Those are the eigenvectors with the lowest values of the normalised Laplacian
    I − D^(−1/2) A D^(−1/2), and so with the highest values of its second term.
    """
    if batch.min() < 0:
        raise InputError(
            "eigenmap needs weights of 0 or more. Use another method for signed graphs."
        )
    degrees = batch.sum(axis=-1)
    scales = np.divide(1, np.sqrt(degrees), out=np.zeros_like(degrees), where=degrees > 0)
    normalised = batch * scales[..., :, None] * scales[..., None, :]
    _, vectors = eigenpairs(normalised, d, by_magnitude=False)
    return vectors
