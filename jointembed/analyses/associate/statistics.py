"""The five statistics of an effect graph, and p-values from those of shuffles."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from jointembed.analyses.associate.effect_graphs import EffectGraphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.whitening import multiplier
from jointembed.solvers.eigen import largest_eigenvalues

TESTS = ("component", "vertex", "edge", "cluster", "total")
# Products are single precision, so shuffles that are the same may differ by this share.
_TIE = 1e-5


def statistics(graphs: EffectGraphs, threshold: float, effects: np.ndarray) -> np.ndarray:
    """(shuffle, test), for `effects` (shuffle, contrast, pair)."""
    sizes = np.linalg.norm(effects, axis=1) if effects.shape[1] > 1 else np.abs(effects[:, 0])
    shuffle, _, cluster = clusters(graphs.pairs, sizes > threshold)
    largest = np.zeros(len(effects))
    np.maximum.at(largest, shuffle, np.bincount(cluster)[cluster])
    start = np.tile(_start(graphs), (len(effects), 1))
    columns = [
        np.sqrt(largest_eigenvalues(_whitened_square(graphs, effects), start).clip(min=0)),
        np.linalg.norm(vertex_scores(graphs, effects), axis=1).max(axis=1),
        sizes.max(axis=1),
        largest,
        np.linalg.norm(effects.sum(axis=2, dtype=float), axis=1),
    ]
    return np.column_stack(columns)


def vertex_scores(graphs: EffectGraphs, effects: np.ndarray) -> np.ndarray:
    """(shuffle, contrast, vertex): the sums of rows, then any of columns, in standard units."""
    sums = graphs.row_sums(effects.reshape(-1, effects.shape[-1])) * graphs.row_scale
    return sums.reshape(*effects.shape[:2], -1)


def clusters(pairs: Pairs, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each mark in (shuffle, pair): its shuffle, its pair, and its connected set's number.

    Directions play no part: the sets are weakly connected.
    """
    shuffle, pair = np.divmod(np.flatnonzero(marks), marks.shape[1])  # faster than nonzero
    size = len(marks) * pairs.n_vertices
    rows, cols = (shuffle * pairs.n_vertices + ends[pair] for ends in pairs.ends)
    graph = sp.coo_array((np.ones(len(pair), bool), (rows, cols)), (size, size))
    return shuffle, pair, connected_components(graph, directed=False)[1][rows]


def supervised_component(graphs: EffectGraphs, effect: np.ndarray) -> np.ndarray:
    """(side, vertex): W⁻¹u, for the leading eigenvector, or singular vectors, u of W T W.

    `effect` is (contrast, pair).
    """
    n, multiply = graphs.pairs.space.vector_length, _whitened_square(graphs, effect[None])
    if not effect.any():
        return np.zeros(n).reshape(-1, graphs.pairs.n_vertices)
    operator = LinearOperator((n, n), lambda v: multiply(v.reshape(1, n)), dtype=np.float32)
    u = eigsh(operator, 1, v0=_start(graphs), tol=1e-6)[1][:, 0]
    u = _singular_pair(graphs, effect, u) if graphs.pairs.directed else u
    sides = graphs.whiten.undo(u.astype(float))
    sides *= graphs.row_sums.shares.reshape(sides.shape) > 0
    return np.array([h / np.linalg.norm(h) * np.sign(h[np.abs(h).argmax()]) for h in sides])


def p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """The share of `null` that is at least as large. It includes the unshuffled data."""
    smaller = np.searchsorted(np.sort(null), observed - _TIE * np.abs(observed))
    return np.maximum(len(null) - smaller, 1) / len(null)


def combined(p: np.ndarray) -> np.ndarray:
    """From p-values (shuffle, test): a statistic (shuffle,) that grows as the smallest falls.

    Many shuffles share a smallest p-value, so Fisher's sum breaks the ties.
    """
    keys = np.column_stack([-p.min(axis=1), np.round(-np.log(p).sum(axis=1), 9)])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _whitened_square(graphs: EffectGraphs, effects: np.ndarray) -> Callable:
    """For each shuffle, Σ (W T W)² over the contrasts, as a function of (shuffle, vertex)."""
    count, contrasts, size = effects.shape
    multiply, whiten = multiplier(graphs.pairs, effects.reshape(-1, size)), graphs.whiten

    def square(vectors: np.ndarray) -> np.ndarray:
        once = whiten(multiply(np.repeat(whiten(vectors), contrasts, axis=0)))
        return whiten(multiply(whiten(once)).reshape(count, contrasts, -1).sum(axis=1))

    return square


def _singular_pair(graphs: EffectGraphs, effect: np.ndarray, u: np.ndarray) -> np.ndarray:
    """An eigenvector of the square may lie on one side alone. The other side follows from it."""
    halves = u.reshape(2, -1).copy()
    weaker = np.linalg.norm(halves, axis=1).argmin()
    halves[weaker] = 0
    vectors = np.repeat(graphs.whiten(halves.reshape(1, -1)), len(effect), axis=0)
    images = graphs.whiten(multiplier(graphs.pairs, effect)(vectors))
    return halves.ravel() + np.linalg.svd(images, full_matrices=False).Vh[0]


def _start(graphs: EffectGraphs) -> np.ndarray:
    """The same for every shuffle, so that the statistic is one function of the effect graph."""
    return np.random.default_rng(0).standard_normal(graphs.pairs.space.vector_length, np.float32)
