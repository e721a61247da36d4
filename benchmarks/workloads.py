"""The collections that the benchmarks embed. Each is seeded, and has planted components."""

from functools import partial

import numpy as np

from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import DenseBlock, SparseBlock, concatenate
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import SymmetricSpace, square_space


def memberships(n, d):
    """Overlapping communities: each entry is U(0.5, 1) with probability 0.3, and else 0."""
    rng = np.random.default_rng(0)
    return (rng.uniform(0.5, 1, (n, d)) * (rng.random((n, d)) < 0.3)).astype(np.float32)


def planted(m, n, d=10):
    """Binary graphs as a float32 (m, n, n) array; graph i has probabilities X diag(w_i) Xᵀ."""
    stack = np.empty((m, n, n), np.float32)
    step = graphs_per_block(m, SymmetricSpace(n))
    for start in range(0, m, step):
        stop = min(start + step, m)
        stack[start:stop] = _dense_block(n, d, True, start, stop).to_array()
    return stack


def weighted(m, n, d=10):
    """The same means with uniform noise, which hardly compresses, as a lazy collection."""
    source = partial(_source, partial(_dense_block, n, d, False))
    space = SymmetricSpace(n)
    return Graphs(
        source, space, unnamed(m, "graph"), unnamed(n, "vertex"), graphs_per_block(m, space)
    )


def sparse(m, n, edges, d=10, directed=False):
    """A lazy collection with about `edges` in each graph, all within d overlapping groups."""
    source = partial(_source, partial(_sparse_block, n, edges, d, directed))
    space = square_space(n, directed)
    size = graphs_per_block(m, space, m * edges)
    tables = unnamed(m, "graph"), unnamed(n, "vertex")
    return Graphs(source, space, *tables, size, n_edges=m * edges)


def _source(draw, start, stop):
    return partial(draw, start, stop)


def _dense_block(n, d, binary, start, stop):
    rng = np.random.default_rng([1, start])
    x = memberships(n, d)
    space = SymmetricSpace(n)
    rows, cols = space.all_ends()
    strengths = rng.uniform(0.02, 0.25, (stop - start, d)).astype(np.float32) * min(1, 10 / d)
    means = strengths @ (x[rows] * x[cols]).T
    noise = rng.random(means.shape, np.float32)
    weights = (noise < means).astype(np.float32) if binary else means + noise - 0.5
    weights[:, space.loop_ids()] = 0
    return DenseBlock(weights, space)


def _sparse_block(n, edges, d, directed, start, stop):
    """Directed edges run from a group to the group's mirror image."""
    groups = [np.flatnonzero(column) for column in memberships(n, d).T > 0.8]
    space = square_space(n, directed)
    graphs = []
    for index in range(start, stop):
        rng = np.random.default_rng([2, index])
        counts = rng.multinomial(edges, rng.dirichlet(np.full(d, 3)))
        ends = np.hstack([rng.choice(g, (2, c)) for g, c in zip(groups, counts, strict=True)])
        ends = (ends[0], n - 1 - ends[1]) if directed else (ends.min(axis=0), ends.max(axis=0))
        ids = Pairs.of(*ends, space).distinct().ids
        weights = rng.uniform(0.5, 1.5, len(ids)).astype(np.float32)
        rows, cols = (each.astype(np.int32) for each in space.ends(ids))
        graphs.append(SparseBlock(np.array([0, len(ids)]), rows, cols, weights, space))
    return concatenate(graphs)
