"""Statistics of the shape of an effect graph T: its leading component, and its clusters.

With several contrasts, each is the root of a sum of squares over them.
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

# An edge joins a cluster beyond this z-score. A lower one finds wide and faint effects, and lets
# chance edges join small ones into a large cluster that says little.
_CLUSTER_Z = 3


def cluster_threshold(target: Target) -> float:
    """The value of an edge's statistic that is as rare as a z beyond ±`_CLUSTER_Z`.

    The square of that statistic is about chi-square. The contrasts' weights add up to its degrees
    of freedom.
    """
    return float(np.sqrt(chdtri(target.weights.sum(), chdtrc(1, _CLUSTER_Z**2))))


def largest_components(graphs: EffectGraphs, effects: np.ndarray) -> np.ndarray:
    """(flip,): the largest singular value of W T W, for `effects` (flip, contrast, pair)."""
    starts = np.tile(_lanczos_start(graphs), (len(effects), 1))
    return np.sqrt(largest_eigenvalues(_whitened_square(graphs, effects), starts).clip(min=0))


def largest_clusters(pairs: Pairs, mask: np.ndarray) -> np.ndarray:
    """(flip,): the network-based statistic, or the most edges of the `mask` that are joined."""
    edges = clustered_edges(pairs, mask)
    largest = np.zeros(len(mask))
    np.maximum.at(largest, edges.flip, np.bincount(edges.cluster)[edges.cluster])
    return largest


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
    (contrast, pair). Returns each side, of unit length and with a positive largest entry.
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
    component = graphs.whiten.undo(leading.astype(float))
    component[~graphs.varies_in_set[graphs.sets.of_vertices]] = (
        0  # vertices none of whose pairs vary
    )
    sides = []
    for side in space.sides(component):
        sign = np.sign(side[np.abs(side).argmax()])
        sides.append(side / np.linalg.norm(side) * sign)
    return sides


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
