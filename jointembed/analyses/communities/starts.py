"""First groupings of the vertices, by k-means on the eigenvectors of two matrices.

| Matrix                      | It shows                                                       |
|-----------------------------|----------------------------------------------------------------|
| Σ_i (A_i − E_i)             | Groups with more ties within than between, as modularity does  |
| Σ_i A_i², less its diagonal | Groups of any kind, even if the graphs cancel or few show them |

E_i is what the degrees of graph i alone would give. It is 0 at a vertex that is absent from the
graph, so being absent together makes no group. The second matrix is Lei and Lin's bias-adjusted
sum of squares. Both are divided by the roots of the degrees on either side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from jointembed.analyses.communities.block_model import Grouping, expected, group_sums
from jointembed.analyses.communities.ties import Ties
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Vectors
from jointembed.graphs.spectra import SMALL_VERTICES
from jointembed.reduction import Sum
from jointembed.solvers.eigen import davidson
from jointembed.solvers.kmeans import kmeans, nearest_centre

# One start has so many groups too many, which are then merged. If vertices come and go, each
# eigenvector covers only a stretch of time, and the groups of each stretch are joined up so.
_SPARE_GROUPS = 3
# The eigenvectors need only be rough, since the groups are refined. A large collection gets fewer
# passes: as many as read `_EDGES_IN_ALL_PASSES`, within these bounds.
_TOLERANCE = 0.02
_FEWEST_PASSES, _MOST_PASSES = 4, 30
_EDGES_IN_ALL_PASSES = 3 * 10**8
# A later start is taken only if its gain is so many times that of an earlier one. The gain alone
# would often prefer roles, such as juniors and seniors, to groups that keep together.
_CLEARLY_BETTER = 1.15
_DEGREE_GROUPS = (2, 4, 8)
_DENSITY_FOR_ARRAYS = 0.05  # from this density on, products of whole matrices are quicker


class Totals(NamedTuple):
    """Sums over all graphs and both directions, (vertex,) each."""

    degrees: np.ndarray
    squares: np.ndarray
    n_edges: int


def totals(ties: Ties) -> Totals:
    out, into = ties.degrees
    edges, n_vertices = ties.edges, ties.shape[1]
    squares = edges.weights**2
    ends = edges.space.vertices_at(edges.rows, edges.cols)
    at_vertices = np.sum([np.bincount(end, squares, n_vertices) for end in ends], axis=0)
    degrees = out.sum(axis=0) if edges.space.symmetric else out.sum(axis=0) + into.sum(axis=0)
    return Totals(degrees, at_vertices, len(squares))


@dataclass(frozen=True, eq=False)
class Starts:
    passes: Passes
    degrees: np.ndarray  # (vertex,)
    of_sum: np.ndarray  # (vertex, k): eigenvectors, the leading one first
    of_squares: np.ndarray | None

    @classmethod
    def of(cls, passes: Passes, its_totals: Totals, most_groups: int, seed: int) -> Self:
        degrees, squares, n_edges = its_totals
        # Adding a small degree keeps an eigenvector from settling on a vertex with hardly an edge.
        small_degree = np.quantile(degrees[degrees > 0], 0.1) if degrees.any() else 1
        scales = (1 / np.sqrt(degrees + small_degree))[:, None]
        affordable = _EDGES_IN_ALL_PASSES // max(n_edges, 1)
        n_passes = int(np.clip(affordable, _FEWEST_PASSES, _MOST_PASSES))

        def leading(product: Callable[..., Sum], diagonal: np.ndarray, count: int) -> np.ndarray:
            def multiply(vectors: np.ndarray) -> np.ndarray:
                scaled = vectors * scales
                images = passes(partial(product, Vectors(scaled))).total
                return (images - diagonal[:, None] * scaled) * scales

            count = min(count, len(degrees))
            with np.errstate(invalid="ignore"):  # no eigenvalue of the first matrix may be positive
                return davidson(multiply, len(degrees), count, seed, _TOLERANCE, n_passes)[0]

        of_sum = leading(_times_sum, 0 * squares, most_groups + _SPARE_GROUPS - 1)
        # The squares of bipartite graphs would never put the two sides in one group.
        has_squares = not passes.space.bipartite
        of_squares = leading(_times_squares, squares, most_groups) if has_squares else None
        return cls(passes, degrees, of_sum, of_squares)

    def best(self, k: int, rng: np.random.Generator) -> Grouping:
        """The first of three starts with k groups, unless a later one is clearly better."""
        too_many = min(k + _SPARE_GROUPS, self.of_sum.shape[1] + 1)
        finer = self._by_direction(self.of_sum[:, : too_many - 1], too_many, rng)
        labelings = [
            self._by_direction(self.of_sum[:, : k - 1], k, rng),
            merged(finer, group_sums(self.passes, [finer], too_many)[0], k),
        ]
        if self.of_squares is not None:
            labelings.append(self._by_direction(self.of_squares[:, :k], k, rng))

        best, *others = map(Grouping, labelings, group_sums(self.passes, labelings, k))
        for other in others:
            gain = other.gain
            if other.excess_within.sum() < best.excess_within.sum() and gain > best.gain:
                # Groups that keep together less may only be sorting the vertices by degree.
                gain -= max((grouping.gain for grouping in self.by_degree), default=0)
            if gain > _CLEARLY_BETTER * max(best.gain, 0):
                best = other
        return best

    def _by_direction(self, vectors: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
        """The length of a vertex's row tells only its degree."""
        directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30)
        centres, _ = kmeans(directions[self.degrees > 0], k, rng)
        return nearest_centre(directions, centres)

    @cached_property
    def by_degree(self) -> list[Grouping]:
        """Groupings by degree alone, if hubs have fewer ties to each other than expected.

        Products of degrees never fit exactly, since two hubs cannot be linked twice. These gain
        from that, and are no communities.
        """
        order = np.argsort(self.degrees, kind="stable")
        quantiles = np.empty(len(order))
        quantiles[order] = self.degrees[order].cumsum() / self.degrees.sum()
        labelings = [np.minimum(k * quantiles, k - 1).astype(int) for k in _DEGREE_GROUPS]
        sums = group_sums(self.passes, labelings, max(_DEGREE_GROUPS))
        groupings = map(Grouping, labelings, sums)
        return [grouping for grouping in groupings if grouping.excess_within.sum() < 0]


def merged(labels: np.ndarray, sums: np.ndarray, k: int) -> np.ndarray:
    """Join the two groups whose ties most exceed what was expected, until k are left."""
    excess = (sums - expected(sums)).sum(axis=0)
    excess += excess.T.copy()
    labels = labels.copy()
    while len(groups := np.unique(labels)) > k:
        between = excess[np.ix_(groups, groups)]
        np.fill_diagonal(between, -np.inf)
        kept, joined = groups[list(np.unravel_index(between.argmax(), between.shape))]
        excess[kept] += excess[joined]
        excess[:, kept] += excess[:, joined]
        labels[labels == joined] = kept
    return np.unique(labels, return_inverse=True)[1]


# Products of one block with vectors (vertex, k). Each graph counts together with its transpose.


def _times_sum(vectors: Vectors, ties: Ties) -> Sum:
    if ties.shape[1] <= SMALL_VERTICES:
        total = next(ties.edges.graph_sum().matrices()).toarray()
        space = ties.edges.space
        matrix = np.zeros((space.n_vertices, space.n_vertices))
        matrix[np.ix_(space.row_vertices, space.col_vertices)] = total
        images = (matrix if space.symmetric else matrix + matrix.T) @ vectors.values
    else:
        ones = np.ones((len(ties.edges), vectors.values.shape[1]))
        images = _by_compiled_loops(ties, vectors, "weighted_products", ones)

    out, into = ties.degrees
    weights = 1 / out.sum(axis=1).clip(min=1e-30)[:, None]
    images = images - out.T @ (weights * (into @ vectors.values))
    if not ties.edges.space.symmetric:
        images -= into.T @ (weights * (out @ vectors.values))
    return Sum(images)


def _times_squares(vectors: Vectors, ties: Ties) -> Sum:
    n_graphs, n_vertices = ties.shape
    if n_vertices > SMALL_VERTICES:
        return Sum(_by_compiled_loops(ties, vectors, "squared_products"))
    # With the graphs stacked as B, Σ AᵀA = BᵀB.
    graphs, sources, targets, weights = next(ties.arcs())
    shape = n_graphs * n_vertices, n_vertices
    stacks = [
        sp.csr_array((weights, (graphs.astype(np.int64) * n_vertices + one, other)), shape)
        for one, other in ((sources, targets), (targets, sources))
    ]
    images = np.zeros(vectors.values.shape)
    for stack in [stacks[0] + stacks[1]] if ties.edges.space.symmetric else stacks:
        table = stack.toarray() if stack.nnz > _DENSITY_FOR_ARRAYS * shape[0] * shape[1] else stack
        images += (table.T @ table) @ vectors.values
    return Sum(images)


def _by_compiled_loops(ties: Ties, vectors: Vectors, product: str, *more: np.ndarray) -> np.ndarray:
    """Those loops work on stacked vectors, in which a directed graph's vertices come twice."""
    space = ties.edges.space
    stacked = vectors.derived(_stacked, space.directed)
    images = getattr(Preparation(packed=False)(ties.edges), product)(stacked, *more)
    return np.sum(space.sides(images), axis=0) if space.directed else images


def _stacked(vectors: Vectors, directed: bool) -> Vectors:
    return Vectors(np.vstack([vectors.values] * 2)) if directed else vectors
