"""Blocks as a likelihood sees them: the pairs that are in the loss, and their weights.

Graphs give all their pairs or, so that a pass costs only the edges, a list: their edges, and if
need be a sample of their non-edges. Self-loops are never in the loss.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import LARGEST_WEIGHT
from jointembed.reduction import ByGraph

# Sparse graphs on more vertices than this are never written out in full. Higher keeps the loss
# exact for larger graphs, at a cost that grows with the square.
MOST_FULL_VERTICES = 1000
# Binary graphs below this density have their non-edges sampled. Higher gives more of them quick
# passes, and a noisy loss.
_SAMPLED_DENSITY = 0.005
# A graph gets this many draws, but within these bounds for each of its edges. More draws make the
# loss less noisy, and a pass dearer.
_USUAL_DRAWS = 2**16
_FEWEST_DRAWS_PER_EDGE = 5
_MOST_DRAWS_PER_EDGE = 60

# Gives the mask of those pairs that a graph lacks, where they are too many to be stored as NaN.
MissingPairMask = Callable[[Pairs], np.ndarray]


class Totals(NamedTuple):
    """Sums over the pairs that are in the loss."""

    weight: ByGraph
    edges: ByGraph
    known: ByGraph  # how many pairs are not missing
    missing: ByGraph
    entropy: ByGraph  # Σ y log y of the weights y, which a deviance starts from
    strengths: np.ndarray  # (vertex,): the weight at each in all graphs, with the sides stacked


@dataclass(frozen=True, eq=False)
class FullObservations:
    """Every pair of some graphs."""

    block: Block  # with 0 at missing pairs
    missing: Block | None  # with an edge at each
    totals: Totals
    torch_device: str | None  # None stands for NumPy
    has_non_edges: bool = True

    @property
    def nbytes(self) -> int:
        return self.block.nbytes + (0 if self.missing is None else self.missing.nbytes)

    def tables(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(graph, pair) for these consecutive graphs: the weights, and the mask of the loss."""

        def table(block: Block) -> np.ndarray:
            if len(positions) < len(block):
                block = block.take(positions)
            return block.to_dense().weights

        weights = table(self.block)
        in_loss = np.ones(weights.shape, bool) if self.missing is None else ~table(self.missing)
        in_loss[:, self.block.space.loop_ids()] = False
        return weights, in_loss


@dataclass(frozen=True, eq=False)
class ListedObservations:
    """Some pairs of some graphs, each of which stands for a `count` of pairs with its weight.

    Unless the list `has_non_edges`, the likelihood itself adds every pair as a non-edge. An edge's
    count is then 0, and a missing pair is listed with a count of -1 to take it out again.
    """

    block: SparseBlock  # in any order within a graph, and perhaps with repeats
    counts: np.ndarray
    totals: Totals
    has_non_edges: bool

    @property
    def nbytes(self) -> int:
        return self.block.nbytes + self.counts.nbytes


Observations = FullObservations | ListedObservations


@dataclass(frozen=True)
class Observer:
    """Call it on a stored block, which it may change, to get `Observations`."""

    binary: bool  # whether the weights are 0 and 1, rather than counts
    torch_device: str | None = None
    sampled: bool = False  # whether binary graphs' non-edges are; counts' have a closed form

    def __call__(self, block: Block, lacks: Sequence[MissingPairMask] = ()) -> Observations:
        """`lacks` has a function for each graph, or is empty."""
        block, is_missing = self._observed(block)
        totals = _totals(block, is_missing)
        if self.sampled:
            if is_missing is not None:
                block.weights[is_missing] = np.nan  # so that they are not drawn as non-edges
            return _with_sampled_non_edges(block, totals, lacks)
        if self.binary or isinstance(block, DenseBlock):
            missing = None if is_missing is None else block.indicator(is_missing)
            return FullObservations(block, missing, totals, self.torch_device)
        counts = np.zeros(block.weights.shape, np.float32)
        if is_missing is not None:
            counts[is_missing] = -1
        return ListedObservations(block.to_sparse(), counts, totals, has_non_edges=False)

    def totals(self, block: Block) -> Totals:
        """A pass over stored blocks."""
        return _totals(*self._observed(block))

    def suited(self, totals: Totals, passes: Passes) -> "Observer":
        """With non-edges sampled if the graphs are large and sparse, or nearly empty."""
        large = passes.sparse and passes.space.square_size > MOST_FULL_VERTICES
        nearly_empty = totals.edges.sum() < _SAMPLED_DENSITY * totals.known.sum()
        return replace(self, sampled=self.binary and bool(large or nearly_empty))

    def nbytes(self, totals: Totals, passes: Passes) -> int:
        """About how much memory all the observations take."""
        if not self.sampled:
            return passes.nbytes * 5 // 4  # a byte of mask beside each weight
        n_listed = np.sum(totals.edges + _n_draws(totals.edges, passes.space.n_vertices))
        return 16 * int(n_listed)  # a row, a column, a weight and a count

    def _observed(self, block: Block) -> tuple[Block, np.ndarray | None]:
        block, is_missing = Preparation().observed(block)
        self._check(block.weights)
        return block.astype(np.float32), is_missing

    def _check(self, weights: np.ndarray) -> None:
        if self.binary:
            wrong = weights[(weights != 0) & (weights != 1)]
            if len(wrong):
                raise InputError(
                    f"--loss bernoulli needs weights of 0 and 1, and there is {wrong[0]:g}. "
                    "Add --weights binary, or use --loss poisson for counts."
                )
        else:
            wrong = weights[(weights < 0) | (weights > LARGEST_WEIGHT)]
            if len(wrong):
                raise InputError(
                    f"--loss poisson needs weights from 0 to {LARGEST_WEIGHT:g}, and there is "
                    f"{wrong[0]:g}. Use --loss squared for signed graphs."
                )


def _totals(block: Block, is_missing: np.ndarray | None) -> Totals:
    space, weights = block.space, block.weights.astype(float)
    summed = block.graph_sum().to_sparse()
    rows, cols = summed.pairs.stacked_ends
    at_rows = np.bincount(rows, summed.weights, space.vector_length)
    at_cols = np.bincount(cols, summed.weights, space.vector_length)
    missing = np.zeros(len(block), int) if is_missing is None else block.sum_by_graph(is_missing)
    return Totals(
        weight=block.sum_by_graph(weights),
        edges=block.sum_by_graph(weights > 0),
        known=space.n_pairs(loops=False) - missing,
        missing=missing,
        entropy=block.sum_by_graph(weights * np.log(np.where(weights == 0, 1, weights))),
        strengths=at_rows + at_cols,
    )


class _SampledPairs(NamedTuple):
    rows: np.ndarray
    cols: np.ndarray
    weights: np.ndarray
    counts: np.ndarray


def _with_sampled_non_edges(
    block: Block, totals: Totals, lacks: Sequence[MissingPairMask]
) -> ListedObservations:
    lists = []
    for position, graph in enumerate(block.single_graphs()):
        lists.append(_edges_and_sample(graph, lacks[position] if lacks else None))
    listed = SparseBlock(
        offsets=np.cumsum([0] + [len(pairs.rows) for pairs in lists]),
        rows=np.concatenate([pairs.rows for pairs in lists]),
        cols=np.concatenate([pairs.cols for pairs in lists]),
        weights=np.concatenate([pairs.weights for pairs in lists]),
        space=block.space,
    )
    counts = np.concatenate([pairs.counts for pairs in lists])
    return ListedObservations(listed, counts, totals, has_non_edges=True)


def _edges_and_sample(graph: Block, lacks: MissingPairMask | None) -> _SampledPairs:
    """A binary graph's edges, and an importance sample of its non-edges.

    Each end is drawn half by degree and half evenly, since the likely non-edges lie among hubs. A
    draw counts for one over its expected number, so the loss is an unbiased estimate of the whole.
    """
    space = graph.space
    n_rows, n_cols = space.shape
    edges = graph.indicator(graph.weights == 1).to_sparse()
    if space.symmetric:
        row_chances = col_chances = _chances(np.concatenate([edges.rows, edges.cols]), n_rows)
    else:
        row_chances, col_chances = _chances(edges.rows, n_rows), _chances(edges.cols, n_cols)

    # Seeded by the edges, so that neither chunks nor a graph's position change its sample.
    rng = np.random.default_rng(zlib.crc32(edges.pairs.ids.tobytes()))
    n_draws = int(_n_draws(len(edges.weights), space.n_vertices))
    drawn_rows = np.repeat(np.arange(n_rows), rng.multinomial(n_draws, row_chances))
    drawn_cols = np.repeat(np.arange(n_cols), rng.multinomial(n_draws, col_chances))
    drawn = Pairs.between(*space.vertices_at(drawn_rows, rng.permutation(drawn_cols)), space)
    drawn.ids.sort()

    is_non_edge = (graph.at(drawn) == 0) & ~space.is_loop(*drawn.ends)
    if lacks is not None:
        is_non_edge &= ~lacks(drawn)
    rows, cols = drawn[is_non_edge].ends
    expected_draws = n_draws * row_chances[rows] * col_chances[cols]
    if space.symmetric:  # a pair can be drawn from either end
        expected_draws *= 2
    return _SampledPairs(
        np.concatenate([edges.rows, rows], dtype=np.int32),
        np.concatenate([edges.cols, cols], dtype=np.int32),
        np.concatenate([edges.weights, np.zeros(len(rows))], dtype=np.float32),
        np.concatenate([edges.weights, 1 / expected_draws], dtype=np.float32),
    )


def _chances(ends: np.ndarray, n_vertices: int) -> np.ndarray:
    """(vertex,): in proportion to its number of these ends, plus the mean of that number."""
    sizes = np.bincount(ends, minlength=n_vertices) + max(len(ends), 1) / n_vertices
    return sizes / sizes.sum()


def _n_draws(n_edges: Any, n_vertices: int) -> Any:
    """A graph with few edges can afford more draws for each."""
    fewest, most = _FEWEST_DRAWS_PER_EDGE * n_edges, _MOST_DRAWS_PER_EDGE * n_edges
    return np.clip(_USUAL_DRAWS, fewest, most) + n_vertices
