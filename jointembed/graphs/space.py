"""Which pairs of vertices exist, and how they are numbered.

A graph is a matrix, and a *pair* is an entry of it that can have a weight of its own.

| Space            | Matrix      | Pairs, in the order of their ids                 |
|------------------|-------------|--------------------------------------------------|
| `SymmetricSpace` | n × n       | The upper triangle with its diagonal, row by row |
| `DirectedSpace`  | n × n       | Every entry, row by row                          |
| `BipartiteSpace` | rows × cols | Every entry, row by row. None is a self-loop     |

A component of symmetric graphs is h hᵀ, for one vector h. A component of the others is h gᵀ, with
two *sides*: h for the rows and g for the columns. It is held as one *stacked* vector
x = (h, g) / √2. Then hᵀ A g = xᵀ S x for the symmetric *dilation* S = [[0, A], [Aᵀ, 0]] of A, so a
solver for symmetric graphs serves every space.

Results go by vertex. In a directed space each vertex has two *roles*, as a source and as a target.
In the others it has one, so the stacked vector of a bipartite space has one entry for each vertex.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

# Some pairs, as the row and the column of each.
Ends = tuple[np.ndarray, np.ndarray]


class PairSpace(ABC):
    """The pairs that the graphs of one collection have in common."""

    symmetric: ClassVar[bool]  # whether a pair stands for an entry and for its mirror image
    directed: ClassVar[bool]  # whether two vertices make two pairs, one each way
    bipartite: ClassVar[bool] = False  # whether the rows and the columns are different vertices

    n_vertices: int

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns in a graph's matrix."""

    @abstractmethod
    def n_pairs(self, loops: bool = True) -> int:
        """How many pairs there are, with or without the self-loops."""

    @abstractmethod
    def ids(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The id of each pair. In a symmetric space, row ≤ col is required."""

    @abstractmethod
    def ends(self, ids: np.ndarray) -> Ends:
        """The row and column of each pair. This undoes `ids`."""

    @abstractmethod
    def ends_without_loops(self, numbers: np.ndarray) -> Ends:
        """As `ends`, for pairs that are numbered from 0 with the self-loops skipped."""

    @abstractmethod
    def ends_between(self, one: np.ndarray, other: np.ndarray) -> Ends:
        """The row and column of the pair that leads from each vertex in `one` to the `other`."""

    @abstractmethod
    def ends_among(self, vertices: np.ndarray) -> Ends:
        """The row and column of every pair that joins two of these ascending vertices."""

    @abstractmethod
    def multiplicity(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """How many matrix entries each pair stands for, in float32."""

    @abstractmethod
    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """New matrices (..., row, col), from the weights (..., pair) of all their pairs."""

    def n_pairs_among(self, mask: np.ndarray) -> int:
        """How many pairs join two of the vertices in a `mask` (vertex,), without self-loops."""
        n_entries = int(mask[self.row_vertices].sum()) * int(mask[self.col_vertices].sum())
        looped, _ = self.ends(self.loop_ids())
        n_entries -= int(mask[looped].sum())
        return n_entries // 2 if self.symmetric else n_entries

    def all_ends(self) -> Ends:
        """The row and column of every pair. The arrays are shared, so do not change them."""
        return _all_ends(self)

    def entry_ids(self) -> np.ndarray:
        """(row, col): the id of the pair that gives each matrix entry its weight."""
        return _entry_ids(self)

    def vertices_at(self, rows: np.ndarray, cols: np.ndarray) -> Ends:
        """The two vertices of each pair. This undoes `ends_between`."""
        return rows, cols

    @property
    def row_vertices(self) -> np.ndarray:
        """The vertex of each row."""
        return np.arange(self.shape[0])

    @property
    def col_vertices(self) -> np.ndarray:
        """The vertex of each column."""
        return np.arange(self.n_vertices - self.shape[1], self.n_vertices)

    @property
    def square_size(self) -> int:
        """The rows of a square matrix with as many entries. Limits on size are stated in these."""
        return math.isqrt(math.prod(self.shape))

    @property
    def kind(self) -> str:
        """The word for its graphs."""
        if self.bipartite:
            return "bipartite"
        return "directed" if self.directed else "undirected"

    @property
    def size_in_words(self) -> str:
        """The number of vertices, or of those on each side, as in "400 × 70"."""
        return "{:,} × {:,}".format(*self.shape) if self.bipartite else f"{self.n_vertices:,}"

    def loop_ids(self) -> np.ndarray:
        """The ids of the self-loops."""
        vertices = np.arange(self.n_vertices)
        return self.ids(vertices, vertices)

    def is_loop(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return rows == cols

    @property
    def n_sides(self) -> int:
        """How many vectors make up a component."""
        return 1 if self.symmetric else 2

    @property
    def column_offset(self) -> int:
        """Where the entries for the columns begin in a component's vector."""
        return 0 if self.symmetric else self.shape[0]

    @property
    def vector_length(self) -> int:
        """The length of a component's vector, with its sides stacked."""
        return self.column_offset + self.shape[1]

    def sides(self, vectors: np.ndarray) -> list[np.ndarray]:
        """Views of each side of stacked `vectors`, which `np.concatenate` puts together again.

        The first is always that of the rows, and the last that of the columns.
        """
        if self.symmetric:
            return [vectors]
        n_rows = self.shape[0]
        return [vectors[:n_rows], vectors[n_rows:]]

    @property
    def side_vertices(self) -> list[np.ndarray]:
        """The vertices of each of the `sides`."""
        return [self.row_vertices, self.col_vertices][: self.n_sides]

    def by_vertex(self, sides: Sequence[np.ndarray]) -> np.ndarray:
        """(side, vertex, ...): the `sides`, each with 0 at the vertices that it does not have."""
        padded = np.zeros((len(sides), self.n_vertices, *sides[0].shape[1:]), sides[0].dtype)
        for of_side, side, vertices in zip(padded, sides, self.side_vertices, strict=True):
            of_side[vertices] = side
        return padded

    def by_role(self, by_vertex: np.ndarray) -> np.ndarray:
        """(role, vertex, ...), as results hold it, from what `by_vertex` gives."""
        return by_vertex if self.directed else by_vertex.sum(axis=0, keepdims=True)

    def from_roles(self, by_role: np.ndarray) -> np.ndarray:
        """(side, vertex, ...). This undoes `by_role`."""
        return self.by_vertex(self.sides(np.concatenate(by_role)))

    def leading_vertices(self, scores: np.ndarray, count: int) -> np.ndarray:
        """(side, rank): each side's vertices with the largest `scores` (side, vertex) in size.

        There are no more ranks than the shorter side has vertices.
        """
        ranked = []
        for of_side, vertices in zip(scores, self.side_vertices, strict=True):
            order = np.argsort(-np.abs(of_side[vertices]), kind="stable")
            ranked.append(vertices[order[: min(count, *self.shape)]])
        return np.array(ranked)


@dataclass(frozen=True)
class SymmetricSpace(PairSpace):
    """The pairs of undirected graphs."""

    symmetric = True
    directed = False

    n_vertices: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_vertices, self.n_vertices

    def n_pairs(self, loops: bool = True) -> int:
        n = self.n_vertices
        return n * (n + 1) // 2 if loops else n * (n - 1) // 2

    def ids(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.int64)
        return rows * (2 * self.n_vertices - rows - 1) // 2 + cols

    def ends(self, ids: np.ndarray) -> Ends:
        row_starts = self.loop_ids()  # each row of the triangle begins on the diagonal
        rows = np.searchsorted(row_starts, ids, side="right") - 1
        return rows, ids - row_starts[rows] + rows

    def ends_without_loops(self, numbers: np.ndarray) -> Ends:
        # Without its diagonal, the triangle is that of one vertex fewer, moved to the right.
        rows, cols = SymmetricSpace(self.n_vertices - 1).ends(numbers)
        return rows, cols + 1

    def ends_between(self, one: np.ndarray, other: np.ndarray) -> Ends:
        return np.minimum(one, other), np.maximum(one, other)

    def ends_among(self, vertices: np.ndarray) -> Ends:
        rows, cols = np.nonzero(~np.tri(len(vertices), dtype=bool))
        return vertices[rows], vertices[cols]

    def multiplicity(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return np.where(rows == cols, np.float32(1), np.float32(2))

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        return packed.take(self.entry_ids(), axis=-1)


class _WholeMatrixSpace(PairSpace):
    """A space in which every matrix entry is a pair of its own."""

    symmetric = False

    def ids(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return rows.astype(np.int64) * self.shape[1] + cols

    def ends(self, ids: np.ndarray) -> Ends:
        return np.divmod(ids, self.shape[1])

    def multiplicity(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return np.ones(np.shape(rows), np.float32)

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        return packed.reshape(*packed.shape[:-1], *self.shape).copy()


@dataclass(frozen=True)
class DirectedSpace(_WholeMatrixSpace):
    """The pairs of directed graphs. An edge runs from its row to its column."""

    directed = True

    n_vertices: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_vertices, self.n_vertices

    def n_pairs(self, loops: bool = True) -> int:
        n = self.n_vertices
        return n * n if loops else n * (n - 1)

    def ends_without_loops(self, numbers: np.ndarray) -> Ends:
        rows, cols = np.divmod(numbers, self.n_vertices - 1)
        return rows, np.where(cols >= rows, cols + 1, cols)

    def ends_between(self, one: np.ndarray, other: np.ndarray) -> Ends:
        return one, other

    def ends_among(self, vertices: np.ndarray) -> Ends:
        rows, cols = np.nonzero(~np.eye(len(vertices), dtype=bool))
        return vertices[rows], vertices[cols]


@dataclass(frozen=True)
class BipartiteSpace(_WholeMatrixSpace):
    """The pairs between two sets of vertices, such as users and items.

    The first `n_rows` vertices are the rows, and the rest are the columns.
    """

    directed = False
    bipartite = True

    n_rows: int
    n_cols: int

    @property
    def n_vertices(self) -> int:  # type: ignore[override]
        return self.n_rows + self.n_cols

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.n_cols

    def n_pairs(self, loops: bool = True) -> int:
        return self.n_rows * self.n_cols

    def ends_without_loops(self, numbers: np.ndarray) -> Ends:
        return self.ends(numbers)

    def ends_between(self, one: np.ndarray, other: np.ndarray) -> Ends:
        return np.minimum(one, other), np.maximum(one, other) - self.n_rows

    def ends_among(self, vertices: np.ndarray) -> Ends:
        rows = vertices[vertices < self.n_rows]
        cols = vertices[vertices >= self.n_rows] - self.n_rows
        return np.repeat(rows, len(cols)), np.tile(cols, len(rows))

    def vertices_at(self, rows: np.ndarray, cols: np.ndarray) -> Ends:
        return rows, cols + self.n_rows

    def loop_ids(self) -> np.ndarray:
        return np.empty(0, np.int64)

    def is_loop(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return np.zeros(np.shape(rows), bool)


def square_space(n_vertices: int, directed: bool) -> PairSpace:
    """The space of graphs that have the same vertices as rows and as columns."""
    return DirectedSpace(n_vertices) if directed else SymmetricSpace(n_vertices)


def space_attributes(space: PairSpace) -> dict[str, Any]:
    """The attributes by which a collection or a result records its kind of space."""
    return {} if space.symmetric else {space.kind: True}


# Each of these has a value for every pair, so only the spaces last used are kept.
@lru_cache(maxsize=2)
def _all_ends(space: PairSpace) -> Ends:
    if not space.symmetric:
        return space.ends(np.arange(space.n_pairs()))
    rows, cols = np.triu_indices(space.n_vertices)  # quicker than searching for each row
    return rows, cols


@lru_cache(maxsize=2)
def _entry_ids(space: PairSpace) -> np.ndarray:
    rows, cols = space.all_ends()
    ids = np.empty(space.shape, np.intp)
    ids[rows, cols] = np.arange(len(rows))
    if space.symmetric:
        ids[cols, rows] = np.arange(len(rows))
    return ids
