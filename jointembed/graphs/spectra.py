"""Linear algebra on each graph's whole matrix, batched where the matrices are small."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block

SMALL_VERTICES = 500
_BATCH_ENTRIES = 2**20


def batches(block: Block) -> Iterator[Any]:
    """Float64 matrices: small ones as (graph, row, col) stacks, large ones singly, as stored."""
    n = block.n_vertices
    if n > SMALL_VERTICES:
        yield from (matrix.astype(float) for matrix in block.matrices())
        return
    for positions in np.array_split(
        np.arange(len(block)), -(-len(block) * n * n // _BATCH_ENTRIES)
    ):
        yield block.take(positions).squares().astype(float)


def images(batch: Any, vectors: np.ndarray) -> np.ndarray:
    """(graph, vertex, k): each matrix times the vectors."""
    return (batch @ vectors).reshape(-1, *vectors.shape[-2:])


def eigenpairs(batch: Any, d: int, by_magnitude: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each matrix's d leading eigenvalues (graph, d) and vectors (graph, vertex, d)."""
    n = batch.shape[-1]
    if batch.ndim == 3 or 2 * d >= n:
        dense = batch if isinstance(batch, np.ndarray) else batch.toarray()
        values, vectors = np.linalg.eigh(dense.reshape(-1, n, n))
    elif abs(batch).max() == 0:
        values, vectors = np.zeros((1, d)), np.zeros((1, n, d))
    else:
        from scipy.sparse.linalg import eigsh

        guess = np.random.default_rng(0).standard_normal(n)
        found = eigsh(batch, d, which="LM" if by_magnitude else "LA", v0=guess, tol=1e-8)
        values, vectors = found[0][None], found[1][None]
    order = np.argsort(-(np.abs(values) if by_magnitude else values), axis=1)[:, :d]
    return np.take_along_axis(values, order, 1), np.take_along_axis(vectors, order[:, None], 2)


def laplacian_eigenmaps(d: int, batch: Any) -> np.ndarray:
    """(graph, vertex, d): the eigenvectors with the lowest values of I − D^(−1/2) A D^(−1/2)."""
    if batch.min() < 0:
        raise InputError(
            "eigenmap needs weights of 0 or more. Use another method for signed graphs."
        )
    degrees = batch.sum(axis=-1)
    scales = np.divide(1, np.sqrt(degrees), out=np.zeros_like(degrees), where=degrees > 0)
    return eigenpairs(batch * scales[..., :, None] * scales[..., None, :], d, by_magnitude=False)[1]


def each_graph(block: Block, function: Callable[[Any], np.ndarray]) -> np.ndarray:
    """Join what `function` makes of each batch."""
    return np.concatenate([function(batch) for batch in batches(block)])
