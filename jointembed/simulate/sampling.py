"""Drawing graphs from their expected weights.

Each function draws the graphs at the positions `start` to `stop` of a collection. Graph i depends
only on the seed and on i, so chunks and workers do not change it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock, concatenate
from jointembed.graphs.space import PairSpace, square_space

# From a slice of the graphs being drawn, counted from `start`, to their expected weights
# (graph, pair), or (pair,) if all have the same.
ExpectedWeights = Callable[[slice], np.ndarray]

# More random numbers at once take fewer calls, until they fall out of the processor's cache.
_DRAWS_AT_ONCE = 2**18


def draw_dense(
    probabilities: ExpectedWeights, space: PairSpace, seed: int | list[int], start: int, stop: int
) -> DenseBlock:
    """Binary graphs, in which each pair is an edge if a uniform number is below its probability."""
    n_pairs = space.n_pairs()
    # Each graph owns a stretch of one stream, so no loop over graphs is needed to seed them.
    rng = np.random.Generator(np.random.PCG64(seed).advance(start * n_pairs))
    edges = np.empty((stop - start, n_pairs), np.float32)
    step = max(1, _DRAWS_AT_ONCE // n_pairs)
    for first in range(0, len(edges), step):
        graphs = slice(first, first + step)
        np.less(rng.random(edges[graphs].shape), probabilities(graphs), out=edges[graphs])
    return DenseBlock(edges, space)


def draw_counts(
    means: ExpectedWeights, space: PairSpace, seed: list[int], start: int, stop: int
) -> DenseBlock:
    """Graphs of independent Poisson counts. A negative mean counts as 0."""
    counts = np.empty((stop - start, space.n_pairs()), np.float32)
    # A count takes no fixed share of a stream, so each graph has a stream of its own.
    for graph in range(len(counts)):
        rng = np.random.default_rng([*seed, start + graph])
        counts[graph] = rng.poisson(means(slice(graph, graph + 1)).clip(min=0))
    return DenseBlock(counts, space)


def draw_sparse(
    sizes: np.ndarray,
    probabilities: np.ndarray,
    seed: int,
    start: int,
    stop: int,
    directed: bool = False,
) -> Block:
    """Binary graphs of a block model, in time that follows the edges and not the pairs.

    The vertices fall into consecutive groups of these `sizes` (group,), and `probabilities` is
    (group, group). Two groups make a rectangle of the matrix, all of whose entries have one
    probability. Self-loops are left out.
    """
    space = square_space(int(sizes.sum()), directed)
    row_groups, col_groups = square_space(len(sizes), directed).all_ends()
    by_rectangle = probabilities[row_groups, col_groups]
    regions = []
    for probability in np.unique(by_rectangle):
        mask = by_rectangle == probability
        regions.append(_Rectangles.of(probability, row_groups[mask], col_groups[mask], sizes))

    graphs = []
    for position in range(start, stop):
        rng = np.random.default_rng([seed, position])
        rows, cols = np.hstack([region.draw(rng) for region in regions])
        # A group's own square is drawn whole, so an undirected graph keeps one triangle of it.
        kept = rows < cols if space.symmetric else rows != cols
        weights = np.ones(kept.sum(), np.float32)
        graphs.append(SparseBlock.from_edges(rows[kept], cols[kept], weights, space))
    return concatenate(graphs)


@dataclass(frozen=True)
class _Rectangles:
    """The rectangles of the matrix that share a probability, with their entries numbered."""

    probability: float
    tops: np.ndarray  # the first row of each
    lefts: np.ndarray  # the first column of each
    widths: np.ndarray
    offsets: np.ndarray  # rectangle i has the entries offsets[i]:offsets[i + 1], row by row

    @classmethod
    def of(
        cls, probability: float, row_groups: np.ndarray, col_groups: np.ndarray, sizes: np.ndarray
    ) -> "_Rectangles":
        first_vertices = np.cumsum(sizes) - sizes
        areas = sizes[row_groups] * sizes[col_groups]
        return cls(
            probability,
            tops=first_vertices[row_groups],
            lefts=first_vertices[col_groups],
            widths=sizes[col_groups],
            offsets=np.concatenate([[0], np.cumsum(areas)]),
        )

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(2, edge): the row and column of each entry that is drawn."""
        entries = _successes(rng, int(self.offsets[-1]), self.probability)
        rectangle = np.searchsorted(self.offsets, entries, side="right") - 1
        down, across = np.divmod(entries - self.offsets[rectangle], self.widths[rectangle])
        return np.stack([self.tops[rectangle] + down, self.lefts[rectangle] + across])


def _successes(rng: np.random.Generator, n_trials: int, probability: float) -> np.ndarray:
    """The ascending numbers of the Bernoulli trials that succeed, by geometric skipping.

    The step from one success to the next is geometric, P(step = k) = (1 − p)^(k − 1) p. So only
    the steps are drawn, and the failures between them cost nothing.
    """
    batches = [np.empty(0, np.int64)]
    last = -1
    while probability > 0 and last < n_trials:
        # A few more than are expected, so that one batch mostly reaches the end.
        n_steps = int((n_trials - last) * probability * 1.01) + 16
        steps = rng.geometric(probability, n_steps).clip(max=n_trials + 1)  # or sums overflow
        batches.append(last + np.cumsum(steps))
        last = batches[-1][-1]
    successes = np.concatenate(batches)
    return successes[successes < n_trials]
