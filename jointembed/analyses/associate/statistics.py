"""The five statistics of an effect graph T.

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
from scipy.special import chdtrc, chdtri

from jointembed.analyses.associate.effect_graphs import EffectGraphs
from jointembed.design.targets import Target
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.whitening import multiplier
from jointembed.solvers.eigen import largest_eigenvalues

TESTS = ("component", "vertex", "edge", "cluster", "total")
# An edge joins a cluster beyond this z-score. A lower one finds wide and faint effects, and lets
# chance edges join small ones into a large cluster that says little.
_CLUSTER_Z = 3


def cluster_threshold(target: Target) -> float:
    """The value of an edge's statistic that is as rare as a z beyond ±`_CLUSTER_Z`.

    The square of that statistic is about chi-square. The contrasts' weights add up to its degrees
    of freedom.
    """
    return float(np.sqrt(chdtri(target.weights.sum(), chdtrc(1, _CLUSTER_Z**2))))


def statistics(graphs: EffectGraphs, threshold: float, effects: np.ndarray) -> np.ndarray:
    """(flip, test), for the effect graphs `effects` (flip, contrast, pair)."""
    n_flips, n_contrasts, _ = effects.shape
    # The norm of a single contrast is its absolute value, which is quicker.
    edge_sizes = np.abs(effects[:, 0]) if n_contrasts == 1 else np.linalg.norm(effects, axis=1)

    edges = clustered_edges(graphs.pairs, edge_sizes > threshold)
    largest_cluster = np.zeros(n_flips)
    np.maximum.at(largest_cluster, edges.flip, np.bincount(edges.cluster)[edges.cluster])

    starts = np.tile(_lanczos_start(graphs), (n_flips, 1))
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
    """(flip, contrast, vertex): the sums of rows, then any of columns, in standard units."""
    n_flips, n_contrasts, n_pairs = effects.shape
    scores = graphs.row_sums(effects.reshape(-1, n_pairs)) * graphs.row_scale
    return scores.reshape(n_flips, n_contrasts, -1)


class ClusteredEdges(NamedTuple):
    """Each field has an entry for every edge above the threshold, in every flip."""

    flip: np.ndarray
    pair: np.ndarray  # its position among the pairs
    cluster: np.ndarray  # a number that it shares with the edges that it is connected to


def clustered_edges(pairs: Pairs, mask: np.ndarray) -> ClusteredEdges:
    """The weakly connected components of the graphs in the `mask` (flip, pair)."""
    n_flips, n_pairs = mask.shape
    flip, pair = np.divmod(np.flatnonzero(mask), n_pairs)  # quicker than `nonzero`
    # Each flip has its own copy of the vertices in one large graph, so that one search serves.
    n_vertices = pairs.space.n_vertices
    rows, cols = pairs.ends
    one_end, other_end = pairs.space.vertices_at(rows[pair], cols[pair])
    ends = flip * n_vertices + one_end, flip * n_vertices + other_end
    size = n_flips * n_vertices
    graph = sp.coo_array((np.ones(len(pair), bool), ends), (size, size))
    _, cluster_of_vertex = connected_components(graph, directed=False)
    return ClusteredEdges(flip, pair, cluster_of_vertex[ends[0]])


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
    component[~graphs.varies_at_vertex] = 0  # vertices none of whose pairs vary
    sides = []
    for side in space.sides(component):
        sign = np.sign(side[np.abs(side).argmax()])
        sides.append(side / np.linalg.norm(side) * sign)
    return sides


def combined(p: np.ndarray) -> np.ndarray:
    """Tippett's combination of p-values (flip, test): ranks (flip,) of their smallest.

    The rank grows as that p-value falls. Many flips share one, so Fisher's −Σ log p breaks ties.
    """
    fisher = np.round(-np.log(p).sum(axis=1), 9)
    keys = np.column_stack([-p.min(axis=1), fisher])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _whitened_square(
    graphs: EffectGraphs, effects: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """The product of each flip's Σ_contrasts (W T W)² with its row of (flip, vertex)."""
    n_flips, n_contrasts, n_pairs = effects.shape
    times_effects = multiplier(graphs.pairs, effects.reshape(-1, n_pairs))
    whiten = graphs.whiten

    def square(vectors: np.ndarray) -> np.ndarray:
        for_each_contrast = np.repeat(whiten(vectors), n_contrasts, axis=0)
        once = whiten(times_effects(for_each_contrast))
        twice = times_effects(whiten(once))
        return whiten(twice.reshape(n_flips, n_contrasts, -1).sum(axis=1))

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
    """The same for every flip, so that the statistic is one function of the effect graph."""
    return np.random.default_rng(0).standard_normal(graphs.pairs.space.vector_length, np.float32)
