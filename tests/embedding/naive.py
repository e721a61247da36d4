"""The model written out in full matrices, to check the fast code against."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import DenseBlock
from jointembed.graphs.space import square_space


def symmetric(stack):
    return np.triu(stack) + np.triu(stack, 1).mT


def planted(m=60, n=24, d=3, noise=0.05, seed=0):
    """Signed, weighted graphs, with their components."""
    rng = np.random.default_rng(seed)
    components = rng.standard_normal((n, d))
    components /= np.linalg.norm(components, axis=0)
    loadings = rng.normal(1, 1, (m, d)) * np.linspace(8, 4, d)
    return model(loadings, components) + noise * symmetric(rng.normal(size=(m, n, n))), components


def with_gaps(stack, share=0.1, seed=0):
    """Random missing pairs, and a whole missing region in every fourth graph."""
    missing = np.random.default_rng(seed).random(stack.shape) < share
    missing[::4, 2, :] = missing[::4, :, 2] = True
    return np.where(symmetric(missing.astype(float)) > 0, np.nan, stack)


def model(loadings, components, targets=None):
    return np.einsum(
        "ik,sk,tk->ist", loadings, components, components if targets is None else targets
    )


def planted_directed(m=60, n=24, d=3, noise=0.05, seed=0):
    """Signed, weighted graphs, with the components of their sources and targets."""
    rng = np.random.default_rng(seed)
    sides = rng.standard_normal((2, n, d))
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    loadings = rng.normal(1, 1, (m, d)) * np.linspace(8, 4, d)
    return model(loadings, *sides) + noise * rng.normal(size=(m, n, n)), *sides


def least_squares(stack, components, diagonal=False, ridge=0.0, targets=None):
    """Each graph's loadings, squared error (with the penalty) and total squares."""
    n, d = components.shape
    design = model(np.eye(d), components, targets)
    fits = []
    for graph in stack:
        seen = ~np.isnan(graph) & (diagonal | ~np.eye(n, dtype=bool))
        rows = np.vstack([design[:, seen].T, np.sqrt(ridge) * np.eye(d)])
        values = np.concatenate([graph[seen], np.zeros(d)])
        loadings = np.linalg.lstsq(rows, values)[0]
        fits.append((loadings, ((values - rows @ loadings) ** 2).sum(), values @ values))
    return tuple(map(np.array, zip(*fits, strict=True)))


def worst_cosine(found, truth):
    cosines = np.abs(np.asarray(found).T @ np.asarray(truth))
    return cosines[linear_sum_assignment(-cosines)].min()


def collection(stack, sparse=False, chunk_size=7, directed=False):
    m, n, _ = stack.shape
    space = square_space(n, directed)
    packed = stack.reshape(m, -1) if directed else stack[:, *np.triu_indices(n)]

    def source(start, stop):
        def load():
            block = DenseBlock(packed[start:stop].copy(), space)
            return block.to_sparse() if sparse else block

        return load

    graphs = Graphs(
        source, space, unnamed(m, "graph"), unnamed(n, "vertex"), chunk_size, dtype="float64"
    )
    return replace(graphs, n_edges=np.count_nonzero(packed) if sparse else None)
