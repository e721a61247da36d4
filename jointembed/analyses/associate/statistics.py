"""The five statistics of an effect graph T, and p-values from those of shuffles.

| Test        | Statistic                                                                      |
|-------------|--------------------------------------------------------------------------------|
| `component` | The largest singular value of W T W, for the whitening W                       |
| `vertex`    | The largest standardised row sum                                               |
| `edge`      | The largest entry                                                              |
| `cluster`   | The network-based statistic: the most edges above a threshold that are joined  |
| `total`     | The sum of all entries                                                         |

Each is taken in size. With several contrasts, it is the root of a sum of squares over them.
"""

from collections.abc import Callable
from typing import NamedTuple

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


def statistics(graphs: EffectGraphs, cluster_threshold: float, effects: np.ndarray) -> np.ndarray:
    """(shuffle, test), for the effect graphs `effects` (shuffle, contrast, pair)."""
    n_shuffles, n_contrasts, _ = effects.shape
    # The norm of a single contrast is its absolute value, which is quicker.
    edge_sizes = np.abs(effects[:, 0]) if n_contrasts == 1 else np.linalg.norm(effects, axis=1)

    edges = clustered_edges(graphs.pairs, edge_sizes > cluster_threshold)
    largest_cluster = np.zeros(n_shuffles)
    np.maximum.at(largest_cluster, edges.shuffle, np.bincount(edges.cluster)[edges.cluster])

    starts = np.tile(_lanczos_start(graphs), (n_shuffles, 1))
    eigenvalues = largest_eigenvalues(_whitened_square(graphs, effects), starts)
    by_test = {
        "component": np.sqrt(eigenvalues.clip(min=0)),
        "vertex": np.linalg.norm(vertex_scores(graphs, effects), axis=1).max(axis=1),
        "edge": edge_sizes.max(axis=1),
        "cluster": largest_cluster,
        "total": np.linalg.norm(effects.sum(axis=2, dtype=float), axis=1),
    }
    return np.column_stack([by_test[test] for test in TESTS])


def vertex_scores(graphs: EffectGraphs, effects: np.ndarray) -> np.ndarray:
    """(shuffle, contrast, vertex): the sums of rows, then any of columns, in standard units."""
    n_shuffles, n_contrasts, n_pairs = effects.shape
    scores = graphs.row_sums(effects.reshape(-1, n_pairs)) * graphs.row_scale
    return scores.reshape(n_shuffles, n_contrasts, -1)


class ClusteredEdges(NamedTuple):
    """Each field has an entry for every edge above the threshold, in every shuffle."""

    shuffle: np.ndarray
    pair: np.ndarray  # its position among the pairs
    cluster: np.ndarray  # a number that it shares with the edges that it is connected to


def clustered_edges(pairs: Pairs, mask: np.ndarray) -> ClusteredEdges:
    """The weakly connected components of the graphs in the `mask` (shuffle, pair)."""
    n_shuffles, n_pairs = mask.shape
    shuffle, pair = np.divmod(np.flatnonzero(mask), n_pairs)  # quicker than `nonzero`
    # Each shuffle has its own copy of the vertices in one large graph, so that one search serves.
    n_vertices = pairs.space.n_vertices
    rows, cols = pairs.ends
    one_end, other_end = pairs.space.vertices_at(rows[pair], cols[pair])
    ends = shuffle * n_vertices + one_end, shuffle * n_vertices + other_end
    size = n_shuffles * n_vertices
    graph = sp.coo_array((np.ones(len(pair), bool), ends), (size, size))
    _, cluster_of_vertex = connected_components(graph, directed=False)
    return ClusteredEdges(shuffle, pair, cluster_of_vertex[ends[0]])


def supervised_component(graphs: EffectGraphs, effect: np.ndarray) -> list[np.ndarray]:
    """The component whose loading is the trait: W⁻¹ u, for the leading eigenvector u of W T W.

    Of graphs that are not symmetric, u is the leading pair of singular vectors. `effect` is
    (contrast, pair). Returns each side (vertex,), of unit length and with a positive largest entry.
    """
    space = graphs.pairs.space
    n = space.vector_length
    if not effect.any():
        return space.sides(np.zeros(n))
    square = _whitened_square(graphs, effect[None])
    operator = LinearOperator((n, n), lambda v: square(v.reshape(1, n)), dtype=np.float32)
    leading = eigsh(operator, 1, v0=_lanczos_start(graphs), tol=1e-6)[1][:, 0]
    if not space.symmetric:
        leading = _with_both_sides(graphs, effect, leading)
    component = np.concatenate(graphs.whiten.undo(leading.astype(float)))
    component[graphs.row_sums.shares == 0] = 0  # vertices none of whose pairs vary
    sides = []
    for side in space.sides(component):
        sign = np.sign(side[np.abs(side).argmax()])
        sides.append(side / np.linalg.norm(side) * sign)
    return sides


def p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """For each `observed` value, the share of `null` that is at least as large.

    `null` (1 + shuffle,) includes the unshuffled data. Where it holds each shuffle's largest of a
    family of statistics, these are Westfall and Young's single-step maxT p-values.
    """
    n_smaller = np.searchsorted(np.sort(null), observed - _TIE * np.abs(observed))
    return np.maximum(len(null) - n_smaller, 1) / len(null)


def combined(p: np.ndarray) -> np.ndarray:
    """Tippett's combination of p-values (shuffle, test): ranks (shuffle,) of their smallest.

    The rank grows as that p-value falls. Many shuffles share one, so Fisher's −Σ log p breaks ties.
    """
    fisher = np.round(-np.log(p).sum(axis=1), 9)
    keys = np.column_stack([-p.min(axis=1), fisher])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _whitened_square(
    graphs: EffectGraphs, effects: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """The product of each shuffle's Σ_contrasts (W T W)² with its row of (shuffle, vertex)."""
    n_shuffles, n_contrasts, n_pairs = effects.shape
    times_effects = multiplier(graphs.pairs, effects.reshape(-1, n_pairs))
    whiten = graphs.whiten

    def square(vectors: np.ndarray) -> np.ndarray:
        for_each_contrast = np.repeat(whiten(vectors), n_contrasts, axis=0)
        once = whiten(times_effects(for_each_contrast))
        twice = times_effects(whiten(once))
        return whiten(twice.reshape(n_shuffles, n_contrasts, -1).sum(axis=1))

    return square


def _with_both_sides(graphs: EffectGraphs, effect: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The stacked pair of singular vectors, from an eigenvector of the square of the dilation.

    That eigenvector may lie on one side alone. W T W takes its stronger side to the other.
    """
    stronger = vector.copy()
    weaker_side = min(graphs.pairs.space.sides(stronger), key=np.linalg.norm)
    weaker_side[:] = 0
    for_each_contrast = np.repeat(graphs.whiten(stronger[None]), len(effect), axis=0)
    images = graphs.whiten(multiplier(graphs.pairs, effect)(for_each_contrast))
    return stronger + np.linalg.svd(images, full_matrices=False).Vh[0]


def _lanczos_start(graphs: EffectGraphs) -> np.ndarray:
    """The same for every shuffle, so that the statistic is one function of the effect graph."""
    return np.random.default_rng(0).standard_normal(graphs.pairs.space.vector_length, np.float32)
