"""A block is a few whole graphs in memory, dense or sparse. A weight of NaN is a missing pair."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse as sp

from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace

# Squares are added in float32 in runs of this length. Longer runs are quicker, and round more.
_SQUARES_IN_RUN = 1024


class Block(Protocol):
    """What every block offers.

    `weights` may be worked on element by element. Its shape is the block's own affair, and is
    also the shape of the `mask` or the `values` that some methods take.
    """

    weights: np.ndarray
    space: PairSpace

    def __len__(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    @property
    def pairs(self) -> Pairs:
        """The pair of each weight, along the last axis of `weights`."""

    def take(self, positions: np.ndarray) -> Self:
        """A copy of the graphs at these positions."""

    def renumbered(self, positions: np.ndarray, space: PairSpace) -> "Block":
        """The graphs in another `space`, whose vertex `positions[k]` is this block's vertex k.

        A vertex with a negative position is left out.
        """

    def without_self_loops(self) -> Self:
        """The graphs without their self-loops. This may change the block."""

    def with_weights_at(self, pairs: Pairs, weights: Any) -> Self:
        """A copy of a block of one graph, in which these sorted pairs have these weights."""

    def indicator(self, mask: np.ndarray) -> Self:
        """Graphs with a weight of 1 where the `mask` is true, and no other edges."""

    def map_graphs(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        """New weights, from a function that takes a graph's weights along its last axis.

        A dense block gives it (graph, pair), zeros included. A sparse one gives it each graph's
        edges in turn. Either way, an undirected pair comes once.
        """

    def sum_by_graph(self, values: np.ndarray) -> np.ndarray:
        """(graph,): the sums of `values`, which has one for each weight."""

    def sums_of_squares(self) -> np.ndarray:
        """(graph,): the sum of squares over each whole matrix, in float64."""

    def count_loops(self, mask: np.ndarray) -> np.ndarray:
        """(graph,): at how many self-loops the `mask` is true."""

    def graph_sum(self) -> Self:
        """A block of one graph, the sum of these, in float64."""

    def at(self, pairs: Pairs) -> np.ndarray:
        """(pair,): the weights of a block of one graph."""

    def columns(self, pairs: Pairs | None = None) -> Any:
        """(graph, pair): a NumPy or SciPy sparse array, of every pair or of some sorted ones."""

    def matrices(self) -> Iterator[Any]:
        """Each graph's (row, col) matrix, as a NumPy or SciPy sparse array."""

    def records(self) -> tuple[np.ndarray, np.ndarray]:
        """A flat array that `from_records` reads back, and the offset of each graph in it."""

    def to_dense(self) -> "DenseBlock": ...

    def to_sparse(self) -> "SparseBlock": ...

    def with_weights(self, weights: np.ndarray) -> Self:
        return replace(self, weights=weights)  # type: ignore[type-var]

    def with_zero_loops(self) -> Self:
        """As `without_self_loops`, but they may stay with a weight of 0, which needs no copy."""
        return self.without_self_loops()

    def astype(self, dtype: Any) -> Self:
        return self.with_weights(self.weights.astype(dtype, copy=False))

    def copy(self) -> Self:
        """A block whose weights can be changed without changing these."""
        return self.with_weights(self.weights.copy())

    def single_graphs(self) -> list[Self]:
        """A block for each graph."""
        return [self.take(np.array([position])) for position in range(len(self))]

    def to_array(self) -> np.ndarray:
        """(graph, row, col): the matrices, written out."""
        return self.space.unpack(self.to_dense().weights)


@dataclass(frozen=True, eq=False)
class DenseBlock(Block):
    """A weight for every pair of every graph."""

    weights: np.ndarray  # (graph, pair), in the order of `Pairs.all`
    space: PairSpace

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes

    @property
    def pairs(self) -> Pairs:
        return Pairs.all(self.space)

    def take(self, positions: np.ndarray) -> Self:
        return self.with_weights(self.weights[positions])

    def renumbered(self, positions: np.ndarray, space: PairSpace) -> Block:
        if space != self.space or positions.min() < 0:
            return self.to_sparse().renumbered(positions, space)
        # The vertices are only reordered, so each pair takes its weight from one earlier pair.
        earlier = np.argsort(positions)
        sources, targets = space.vertices_at(*space.all_ends())
        pairs = Pairs.between(earlier[sources], earlier[targets], space)
        return self.with_weights(self.weights.take(pairs.ids, axis=1))

    def without_self_loops(self) -> Self:
        self.weights[:, self.space.loop_ids()] = 0
        return self

    def with_weights_at(self, pairs: Pairs, weights: Any) -> Self:
        changed = self.weights.copy()
        changed[:, pairs.ids] = weights
        return self.with_weights(changed)

    def indicator(self, mask: np.ndarray) -> Self:
        return self.with_weights(mask)

    def map_graphs(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        return self.with_weights(function(self.weights))

    def sum_by_graph(self, values: np.ndarray) -> np.ndarray:
        return values.sum(axis=1)

    def sums_of_squares(self) -> np.ndarray:
        squares = _row_sums_of_squares(self.weights)
        if not self.space.symmetric:
            return squares
        # Each pair stands for two entries, except on the diagonal.
        return 2 * squares - _row_sums_of_squares(self.weights[:, self.space.loop_ids()])

    def count_loops(self, mask: np.ndarray) -> np.ndarray:
        return mask[:, self.space.loop_ids()].sum(axis=1)

    def graph_sum(self) -> Self:
        return self.with_weights(self.weights.sum(axis=0, dtype=float, keepdims=True))

    def at(self, pairs: Pairs) -> np.ndarray:
        return self.weights[0, pairs.ids]

    def columns(self, pairs: Pairs | None = None) -> np.ndarray:
        if pairs is None or len(pairs) == self.weights.shape[1]:
            return self.weights
        return self.weights[:, pairs.ids]

    def matrices(self) -> Iterator[np.ndarray]:
        return (self.space.unpack(packed) for packed in self.weights)

    def records(self) -> tuple[np.ndarray, np.ndarray]:
        return self.weights.reshape(-1), np.arange(len(self) + 1) * self.weights.shape[1]

    def to_dense(self) -> Self:
        return self

    def to_sparse(self) -> "SparseBlock":
        return SparseBlock.from_table(sp.csr_array(self.weights), self.space)


@dataclass(frozen=True, eq=False)
class SparseBlock(Block):
    """Each edge once, sorted by graph, row and column. In a symmetric space, row ≤ col."""

    offsets: np.ndarray  # graph i has the edges offsets[i]:offsets[i + 1]
    rows: np.ndarray  # int32
    cols: np.ndarray  # int32
    weights: np.ndarray
    space: PairSpace

    @classmethod
    def from_table(cls, table: sp.csr_array, space: PairSpace) -> Self:
        """From a (graph, pair) array without duplicates."""
        table.sort_indices()
        rows, cols = space.ends(table.indices)
        offsets = table.indptr.astype(np.int64)
        return cls(offsets, rows.astype(np.int32), cols.astype(np.int32), table.data, space)

    @classmethod
    def from_edges(
        cls, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, space: PairSpace
    ) -> Self:
        """One graph, from each of its edges once, in any order and from either triangle."""
        if space.symmetric:
            rows, cols = space.ends_between(rows, cols)
        order = np.argsort(space.ids(rows, cols))
        rows, cols = rows[order].astype(np.int32), cols[order].astype(np.int32)
        return cls(np.array([0, len(order)]), rows, cols, weights[order], space)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.rows.nbytes + self.cols.nbytes + self.weights.nbytes

    @property
    def pairs(self) -> Pairs:
        return Pairs.of(self.rows, self.cols, self.space)

    def only(self, mask: np.ndarray) -> Self:
        """The edges at which the `mask` is true."""
        if mask.all():
            return self
        dropped_before = np.searchsorted(np.flatnonzero(~mask), self.offsets)
        return self._with_edges(mask, self.offsets - dropped_before)

    def only_edges(self) -> Self:
        """Without the weights that are 0."""
        return self.only(self.weights != 0)

    def take(self, positions: np.ndarray) -> Self:
        counts = np.diff(self.offsets)[positions]
        offsets = np.concatenate([[0], np.cumsum(counts)])
        # All the edges of one graph move by the same number of places.
        shifts = np.repeat(self.offsets[positions] - offsets[:-1], counts)
        return self._with_edges(np.arange(offsets[-1]) + shifts, offsets)

    def renumbered(self, positions: np.ndarray, space: PairSpace) -> Block:
        sources, targets = self.space.vertices_at(self.rows, self.cols)
        sources, targets = positions[sources], positions[targets]
        rows, cols = space.ends_between(sources, targets)
        unsorted = SparseBlock(self.offsets, rows, cols, self.weights.copy(), space)
        kept = unsorted.only((sources >= 0) & (targets >= 0))
        return self.from_table(kept.columns(), space)

    def without_self_loops(self) -> Self:
        return self.only(~self.space.is_loop(self.rows, self.cols))

    def with_zero_loops(self) -> Self:
        self.weights[self.space.is_loop(self.rows, self.cols)] = 0
        return self

    def with_weights_at(self, pairs: Pairs, weights: Any) -> Self:
        _, is_replaced = pairs.find(self.pairs)
        kept = self.only(~is_replaced)
        rows, cols = pairs.ends
        weights = np.broadcast_to(weights, len(pairs)).astype(self.weights.dtype)
        graph = self.from_edges(
            np.append(kept.rows, rows),
            np.append(kept.cols, cols),
            np.append(kept.weights, weights),
            self.space,
        )
        return graph.only_edges()

    def indicator(self, mask: np.ndarray) -> Self:
        return self.with_weights(mask).only(mask)

    def map_graphs(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        graphs = np.split(self.weights, self.offsets[1:-1])
        return self.with_weights(np.concatenate([function(weights) for weights in graphs]))

    def sum_by_graph(self, values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(self), int if values.dtype == bool else float)
        # For an empty range, `reduceat` would give the next value in place of 0.
        with_edges = np.flatnonzero(np.diff(self.offsets))
        sums[with_edges] = np.add.reduceat(values, self.offsets[with_edges], dtype=sums.dtype)
        return sums

    def inner_products(self, other: np.ndarray) -> np.ndarray:
        """(graph,): the inner product of each matrix with `other` weights on the same edges."""
        multiplicity = self.space.multiplicity(self.rows, self.cols)
        return self.sum_by_graph(self.weights.astype(float) * other * multiplicity)

    def sums_of_squares(self) -> np.ndarray:
        return self.inner_products(self.weights)

    def count_loops(self, mask: np.ndarray) -> np.ndarray:
        return self.sum_by_graph(mask & self.space.is_loop(self.rows, self.cols))

    def graph_sum(self) -> Self:
        # Taken as one graph, the edges repeat, and SciPy adds up the repeats.
        merged = replace(self, offsets=self.offsets[[0, -1]], weights=self.weights.astype(float))
        table = merged.columns()
        table.sum_duplicates()
        return self.from_table(table, self.space)

    def at(self, pairs: Pairs) -> np.ndarray:
        if len(self.weights) == 0:
            return np.zeros(len(pairs))
        positions, is_edge = self._cached_pairs.find(pairs)
        return np.where(is_edge, self.weights[positions], 0)

    def columns(self, pairs: Pairs | None = None) -> sp.csr_array:
        if pairs is None:
            shape = len(self), self.space.n_pairs()
            return sp.csr_array((self.weights, self.pairs.ids, self.offsets), shape)
        positions, is_wanted = pairs.find(self.pairs)
        weights = np.where(is_wanted, self.weights, 0)
        return sp.csr_array((weights, positions, self.offsets), (len(self), len(pairs)))

    def matrices(self) -> Iterator[sp.csr_array]:
        for start, stop in pairwise(self.offsets):
            ends = self.rows[start:stop], self.cols[start:stop]
            matrix = sp.coo_array((self.weights[start:stop], ends), self.space.shape)
            if self.space.symmetric:
                matrix = matrix + sp.triu(matrix, k=1).T
            yield matrix.tocsr()

    def records(self) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(np.rec.fromarrays([self.rows, self.cols, self.weights])), self.offsets

    def to_dense(self) -> DenseBlock:
        return DenseBlock(self.columns().toarray(), self.space)

    def to_sparse(self) -> Self:
        return self

    @cached_property
    def _cached_pairs(self) -> Pairs:
        """Kept, since a graph that is asked for its weights once is asked many times."""
        return self.pairs

    def _with_edges(self, selection: np.ndarray, offsets: np.ndarray) -> Self:
        rows, cols = self.rows[selection], self.cols[selection]
        return type(self)(offsets, rows, cols, self.weights[selection], self.space)


@dataclass(frozen=True, eq=False)
class GraphSum:
    """A partial sum of graphs, which the blocks of a pass add to.

    Merging sparse graphs costs as much as all their edges. So new parts wait until they are
    together larger than the merged one, which keeps the whole cost linear.
    """

    parts: tuple[Block, ...]

    @classmethod
    def of(cls, block: Block) -> "GraphSum":
        return cls((block.graph_sum(),))

    def __add__(self, other: "GraphSum") -> "GraphSum":
        parts = self.parts + other.parts
        if sum(part.nbytes for part in parts[1:]) > parts[0].nbytes:
            return GraphSum.of(concatenate(parts))
        return GraphSum(parts)

    def graph(self) -> Block:
        return concatenate(self.parts).graph_sum()


def from_records(records: np.ndarray, offsets: np.ndarray, space: PairSpace) -> Block:
    """A copy of the graphs of `Block.records`."""
    if records.dtype.names is None:
        return DenseBlock(records.reshape(len(offsets) - 1, -1).copy(), space)
    rows, cols, weights = (records[name].copy() for name in records.dtype.names)
    return SparseBlock(offsets - offsets[0], rows, cols, weights, space)


def concatenate(blocks: Sequence[Block]) -> Block:
    """One block of all their graphs. It is dense if the first one is."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    if isinstance(first, DenseBlock):
        return first.with_weights(np.concatenate([block.to_dense().weights for block in blocks]))
    parts = [block.to_sparse() for block in blocks]
    counts = np.concatenate([np.diff(part.offsets) for part in parts])
    return SparseBlock(
        offsets=np.concatenate([[0], np.cumsum(counts)]),
        rows=np.concatenate([part.rows for part in parts]),
        cols=np.concatenate([part.cols for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
        space=first.space,
    )


def _row_sums_of_squares(table: np.ndarray) -> np.ndarray:
    """(row,) in float64. Short runs are added in the table's own type: four times as fast."""
    n_runs = table.shape[1] // _SQUARES_IN_RUN
    end = n_runs * _SQUARES_IN_RUN
    # All runs go in one call, which is then large enough for NumPy to release the GIL.
    runs = table[:, :end].reshape(len(table), n_runs, _SQUARES_IN_RUN)
    rest = table[:, end:]
    with np.errstate(over="ignore"):
        squares = np.vecdot(runs, runs).sum(axis=1, dtype=float) + np.vecdot(rest, rest)
    if 1e-20 < squares.max() < 1e30:
        return squares
    return np.einsum("ij,ij->i", table, table, dtype=float)  # float32 may have left its range
