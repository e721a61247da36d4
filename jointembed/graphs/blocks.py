"""A block is a few whole graphs in memory, dense or sparse. NaN is a missing pair."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse as sp

from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.triangle import all_ends, diagonal_pairs, multiplicity, pair_vertices, unpack

_USUAL_BYTES = 2**24
_LARGEST_BYTES = 2**26
_FEWEST_GRAPHS = 32
_MOST_GRAPHS = 2**14
_RUN = 1024  # so many float32 squares add up without much rounding


class Block(Protocol):
    """What every block offers.

    `weights` may be worked on element by element. Its shape is the block's own affair, and is
    also that of the `marks` which some methods take.
    """

    weights: np.ndarray
    n_vertices: int
    directed: bool

    def __len__(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    @property
    def pairs(self) -> Pairs:
        """The pair of each weight, along the last axis of `weights`."""

    def take(self, positions: np.ndarray) -> Self:
        """A copy of the graphs at these positions."""

    def placed(self, positions: np.ndarray, n: int) -> "Block":
        """The graphs on n vertices, of which this block's vertex k becomes `positions[k]`.

        One at a negative position is left out.
        """

    def without_self_loops(self) -> Self:
        """May change this block."""

    def assigned(self, pairs: Pairs, weights: Any) -> Self:
        """A copy of a block of one graph, with these weights at these pairs, which are in order."""

    def indicator(self, marks: np.ndarray) -> Self:
        """Graphs with weight 1 where `marks` is true."""

    def map_graphs(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        """New weights, from a function that takes a graph's weights along its last axis."""

    def sum_by_graph(self, values: np.ndarray) -> np.ndarray:
        """(graph,): sums of `values`, which have the shape of `weights`."""

    def sums_of_squares(self) -> np.ndarray:
        """(graph,): over each whole matrix, in float64."""

    def count_loops(self, marks: np.ndarray) -> np.ndarray:
        """(graph,): how many self-loops are marked."""

    def graph_sum(self) -> Self:
        """One graph, the sum of these, in float64."""

    def at(self, pairs: Pairs) -> np.ndarray:
        """(pair,): the weights of a block of one graph."""

    def columns(self, pairs: Pairs | None = None) -> Any:
        """(graph, pair): a NumPy or SciPy sparse array, of every pair or of some in order."""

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

    def singly(self) -> list[Self]:
        """A block for each graph."""
        return [self.take(np.array([position])) for position in range(len(self))]

    def squares(self) -> np.ndarray:
        """(graph, row, col): the matrices."""
        return unpack(self.to_dense().weights, self.n_vertices, self.directed)


@dataclass(frozen=True, eq=False)
class DenseBlock(Block):
    """Packed upper triangles, or the whole matrices of directed graphs."""

    weights: np.ndarray  # (graph, pair), in the order of `Pairs.all`
    n_vertices: int
    directed: bool = False

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes

    @property
    def pairs(self) -> Pairs:
        return Pairs.all(self.n_vertices, self.directed)

    def take(self, positions: np.ndarray) -> Self:
        return self.with_weights(self.weights[positions])

    def placed(self, positions: np.ndarray, n: int) -> Block:
        if n != self.n_vertices or positions.min() < 0:
            return self.to_sparse().placed(positions, n)
        rows, cols = (np.argsort(positions)[ends] for ends in all_ends(n, self.directed))
        pairs = Pairs.between(rows, cols, n, self.directed)
        return self.with_weights(self.weights.take(pairs.ids, axis=1))

    def without_self_loops(self) -> Self:
        self.weights[:, diagonal_pairs(self.n_vertices, self.directed)] = 0
        return self

    def assigned(self, pairs: Pairs, weights: Any) -> Self:
        changed = self.weights.copy()
        changed[:, pairs.ids] = weights
        return self.with_weights(changed)

    def indicator(self, marks: np.ndarray) -> Self:
        return self.with_weights(marks)

    def map_graphs(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        return self.with_weights(function(self.weights))

    def sum_by_graph(self, values: np.ndarray) -> np.ndarray:
        return values.sum(axis=1)

    def sums_of_squares(self) -> np.ndarray:
        if self.directed:
            return _row_squares(self.weights)
        loops = self.weights[:, diagonal_pairs(self.n_vertices)]
        return 2 * _row_squares(self.weights) - _row_squares(loops)

    def count_loops(self, marks: np.ndarray) -> np.ndarray:
        return marks[:, diagonal_pairs(self.n_vertices, self.directed)].sum(axis=1)

    def graph_sum(self) -> Self:
        return self.with_weights(self.weights.sum(axis=0, dtype=float, keepdims=True))

    def at(self, pairs: Pairs) -> np.ndarray:
        return self.weights[0, pairs.ids]

    def columns(self, pairs: Pairs | None = None) -> np.ndarray:
        if pairs is None or len(pairs) == self.weights.shape[1]:
            return self.weights
        return self.weights[:, pairs.ids]

    def matrices(self) -> Iterator[np.ndarray]:
        return (unpack(packed, self.n_vertices, self.directed) for packed in self.weights)

    def records(self) -> tuple[np.ndarray, np.ndarray]:
        return self.weights.reshape(-1), np.arange(len(self) + 1) * self.weights.shape[1]

    def to_dense(self) -> Self:
        return self

    def to_sparse(self) -> "SparseBlock":
        return SparseBlock.from_table(sp.csr_array(self.weights), self.n_vertices, self.directed)


@dataclass(frozen=True, eq=False)
class SparseBlock(Block):
    """Each edge once, sorted by graph, row and column. Unless it is directed, row ≤ col."""

    offsets: np.ndarray  # graph i has the edges offsets[i]:offsets[i + 1]
    rows: np.ndarray  # int32
    cols: np.ndarray  # int32
    weights: np.ndarray
    n_vertices: int
    directed: bool = False

    @classmethod
    def from_table(cls, table: sp.csr_array, n: int, directed: bool = False) -> Self:
        """From a (graph, pair) array without duplicates."""
        table.sort_indices()
        rows, cols = (ends.astype(np.int32) for ends in pair_vertices(table.indices, n, directed))
        return cls(table.indptr.astype(np.int64), rows, cols, table.data, n, directed)

    @classmethod
    def from_edges(
        cls, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, n: int, directed: bool = False
    ) -> Self:
        """One graph, from each of its edges once, in any order."""
        if not directed:
            rows, cols = np.minimum(rows, cols), np.maximum(rows, cols)
        order = np.argsort(Pairs.of(rows, cols, n, directed).ids)
        rows, cols = rows[order].astype(np.int32), cols[order].astype(np.int32)
        return cls(np.array([0, len(order)]), rows, cols, weights[order], n, directed)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.rows.nbytes + self.cols.nbytes + self.weights.nbytes

    @property
    def pairs(self) -> Pairs:
        return Pairs.of(self.rows, self.cols, self.n_vertices, self.directed)

    def only(self, marks: np.ndarray) -> Self:
        """The marked edges."""
        if marks.all():
            return self
        offsets = self.offsets - np.searchsorted(np.flatnonzero(~marks), self.offsets)
        return self._edges_at(marks, offsets)

    def take(self, positions: np.ndarray) -> Self:
        counts = np.diff(self.offsets)[positions]
        offsets = np.concatenate([[0], np.cumsum(counts)])
        at = np.arange(offsets[-1]) + np.repeat(self.offsets[positions] - offsets[:-1], counts)
        return self._edges_at(at, offsets)

    def placed(self, positions: np.ndarray, n: int) -> Block:
        rows, cols = positions[self.rows], positions[self.cols]
        lower = np.minimum(rows, cols)
        ends = (rows, cols) if self.directed else (lower, np.maximum(rows, cols))
        unsorted = SparseBlock(self.offsets, *ends, self.weights.copy(), n, self.directed)
        return self.from_table(unsorted.only(lower >= 0).columns(), n, self.directed)

    def without_self_loops(self) -> Self:
        return self.only(self.rows != self.cols)

    def with_zero_loops(self) -> Self:
        self.weights[self.rows == self.cols] = 0
        return self

    def assigned(self, pairs: Pairs, weights: Any) -> Self:
        kept = self.only(~pairs.find(self.pairs)[1])
        new = *pairs.ends, np.broadcast_to(weights, len(pairs)).astype(self.weights.dtype)
        rows, cols, values = map(np.append, (kept.rows, kept.cols, kept.weights), new)
        return self.from_edges(rows, cols, values, self.n_vertices, self.directed).only_edges()

    def only_edges(self) -> Self:
        """Without the weights that are 0."""
        return self.only(self.weights != 0)

    def indicator(self, marks: np.ndarray) -> Self:
        return self.with_weights(marks).only(marks)

    def map_graphs(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        parts = np.split(self.weights, self.offsets[1:-1])
        return self.with_weights(np.concatenate([function(part) for part in parts]))

    def sum_by_graph(self, values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(self), int if values.dtype == bool else float)
        filled = np.flatnonzero(np.diff(self.offsets))
        sums[filled] = np.add.reduceat(values, self.offsets[filled], dtype=sums.dtype)
        return sums

    def inner_products(self, other: np.ndarray) -> np.ndarray:
        """(graph,): with the weights `other`, given on the same edges."""
        terms = (
            self.weights.astype(float) * other * multiplicity(self.rows, self.cols, self.directed)
        )
        return self.sum_by_graph(terms)

    def sums_of_squares(self) -> np.ndarray:
        return self.inner_products(self.weights)

    def count_loops(self, marks: np.ndarray) -> np.ndarray:
        return self.sum_by_graph(marks & (self.rows == self.cols))

    def graph_sum(self) -> Self:
        merged = replace(self, offsets=self.offsets[[0, -1]], weights=self.weights.astype(float))
        table = merged.columns()
        table.sum_duplicates()
        return self.from_table(table, self.n_vertices, self.directed)

    def at(self, pairs: Pairs) -> np.ndarray:
        if not len(self.weights):
            return np.zeros(len(pairs))
        at, found = self._searched.find(pairs)
        return np.where(found, self.weights[at], 0)

    def columns(self, pairs: Pairs | None = None) -> sp.csr_array:
        if pairs is None:
            shape = len(self), n_pairs(self.n_vertices, self.directed)
            return sp.csr_array((self.weights, self.pairs.ids, self.offsets), shape)
        at, found = pairs.find(self.pairs)
        entries = np.where(found, self.weights, 0), at, self.offsets
        return sp.csr_array(entries, (len(self), len(pairs)))

    def matrices(self) -> Iterator[sp.csr_array]:
        shape = self.n_vertices, self.n_vertices
        for edges in map(slice, self.offsets[:-1], self.offsets[1:]):
            held = sp.coo_array((self.weights[edges], (self.rows[edges], self.cols[edges])), shape)
            yield (held if self.directed else held + sp.triu(held, k=1).T).tocsr()

    def records(self) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(np.rec.fromarrays([self.rows, self.cols, self.weights])), self.offsets

    def to_dense(self) -> DenseBlock:
        return DenseBlock(self.columns().toarray(), self.n_vertices, self.directed)

    def to_sparse(self) -> Self:
        return self

    @cached_property
    def _searched(self) -> Pairs:
        """Kept, since a graph that is asked for its weights once is asked many times."""
        return self.pairs

    def _edges_at(self, at: np.ndarray, offsets: np.ndarray) -> Self:
        edges = self.rows[at], self.cols[at], self.weights[at]
        return type(self)(offsets, *edges, self.n_vertices, self.directed)


@dataclass(frozen=True, eq=False)
class GraphSum:
    """A partial sum of graphs. Merging only as it doubles keeps the cost of sparse ones linear."""

    parts: tuple[Block, ...]

    @classmethod
    def of(cls, block: Block) -> "GraphSum":
        return cls((block.graph_sum(),))

    def __add__(self, other: "GraphSum") -> "GraphSum":
        parts = self.parts + other.parts
        merged, *waiting = (part.nbytes for part in parts)
        return GraphSum.of(concatenate(parts)) if sum(waiting) > merged else GraphSum(parts)

    def graph(self) -> Block:
        return concatenate(self.parts).graph_sum()


def from_records(records: np.ndarray, offsets: np.ndarray, n: int, directed: bool = False) -> Block:
    """A copy of the graphs of `Block.records`."""
    if records.dtype.names is None:
        return DenseBlock(records.reshape(len(offsets) - 1, -1).copy(), n, directed)
    rows, cols, weights = (records[name].copy() for name in records.dtype.names)
    return SparseBlock(offsets - offsets[0], rows, cols, weights, n, directed)


def concatenate(blocks: Sequence[Block]) -> Block:
    """One block, represented as the first one is."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    if isinstance(first, DenseBlock):
        return first.with_weights(np.concatenate([block.to_dense().weights for block in blocks]))
    parts = [block.to_sparse() for block in blocks]
    edges = zip(*((part.rows, part.cols, part.weights) for part in parts), strict=True)
    rows, cols, weights = map(np.concatenate, edges)
    counts = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    return SparseBlock(np.cumsum(counts), rows, cols, weights, first.n_vertices, first.directed)


def graphs_per_block(
    n_graphs: int, n_vertices: int, n_edges: int | None = None, directed: bool = False
) -> int:
    """The default chunk size, for dense blocks or for sparse ones with `n_edges` in all."""
    dense_bytes = 4 * n_pairs(n_vertices, directed)
    graph_bytes = dense_bytes if n_edges is None else 12 * n_edges // n_graphs + 8
    # A pass returns about d graphs for each block, so a block should hold well over d.
    fewest = min(_FEWEST_GRAPHS, _LARGEST_BYTES // graph_bytes)
    size = max(_USUAL_BYTES // graph_bytes, fewest, 1)
    return min(size, _MOST_GRAPHS, n_graphs)


def _row_squares(table: np.ndarray) -> np.ndarray:
    """Short runs in the table's own type, which is four times as fast, unless they overflow."""
    end = table.shape[1] - table.shape[1] % _RUN
    # All runs in one call, which is then large enough for NumPy to release the GIL.
    runs, rest = table[:, :end].reshape(len(table), end // _RUN, _RUN), table[:, end:]
    with np.errstate(over="ignore"):
        squares = np.vecdot(runs, runs).sum(axis=1, dtype=float) + np.vecdot(rest, rest)
    if 1e-20 < squares.max() < 1e30:
        return squares
    return np.einsum("ij,ij->i", table, table, dtype=float)
