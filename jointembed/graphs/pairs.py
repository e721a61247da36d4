"""Sets of pairs of vertices: unordered, or from a source (row) to a target (column).

A directed graph's component h gᵀ is held as one *stacked* vector x = (h, g) / √2. Then hᵀ A g is
xᵀ S x for A's symmetric dilation S = [[0, A], [Aᵀ, 0]], and one solver serves both kinds of graph.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jointembed.graphs.triangle import all_ends, multiplicity, pair_index, pair_vertices


def n_pairs(n: int, directed: bool = False, loops: bool = True) -> int:
    """How many pairs n vertices have, with or without self-loops."""
    return n * (n - 1) // (1 if directed else 2) + n * loops


def sides(vectors: np.ndarray, directed: bool) -> np.ndarray:
    """(side, vertex, k): the two halves of stacked vectors, or else just the vectors."""
    return vectors.reshape(1 + directed, len(vectors) // (1 + directed), vectors.shape[1])


@dataclass(frozen=True, eq=False)
class Pairs:
    """Some pairs, in an order. An id tells a pair from the others, and means nothing more."""

    ids: np.ndarray
    n_vertices: int
    directed: bool = False

    @classmethod
    def of(cls, rows: np.ndarray, cols: np.ndarray, n: int, directed: bool = False) -> "Pairs":
        """The pairs with these ends, where row ≤ col unless they are directed."""
        return cls(pair_index(rows, cols, n, directed), n, directed)

    @classmethod
    def between(cls, sources: np.ndarray, targets: np.ndarray, n: int, directed: bool) -> "Pairs":
        """The pairs with these ends, either way round."""
        if not directed:
            sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
        return cls.of(sources, targets, n, directed)

    @classmethod
    def all(cls, n: int, directed: bool = False) -> "Pairs":
        """Every pair, self-loops included, in the order of a dense block's weights."""
        return cls(np.arange(n_pairs(n, directed)), n, directed)

    @classmethod
    def among(cls, vertices: np.ndarray, n: int, directed: bool = False) -> "Pairs":
        """Every pair of two of these vertices, which ascend."""
        count = len(vertices)
        rows, cols = np.nonzero(~(np.eye if directed else np.tri)(count, dtype=bool))
        return cls.of(vertices[rows], vertices[cols], n, directed)

    @classmethod
    def random(
        cls,
        count: int,
        n: int,
        rng: np.random.Generator,
        replace: bool = True,
        directed: bool = False,
    ) -> "Pairs":
        """The distinct pairs of `count` uniform draws, in order and without self-loops."""
        total = n_pairs(n, directed, loops=False)
        drawn = rng.integers(total, size=count) if replace else rng.choice(total, count, False)
        rows, cols = pair_vertices(_distinct(drawn), n - 1, directed)
        return cls.of(rows, cols + (cols >= rows), n, directed)

    def __reduce__(self) -> tuple:
        return Pairs, (self.ids, self.n_vertices, self.directed)  # workers need not get the ends

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: np.ndarray | slice) -> "Pairs":
        return replace(self, ids=self.ids[which])

    def __or__(self, other: "Pairs") -> "Pairs":
        return replace(self, ids=np.concatenate([self.ids, other.ids])).distinct()

    def distinct(self) -> "Pairs":
        """Each pair once, in order."""
        return replace(self, ids=_distinct(self.ids))

    def find(self, wanted: "Pairs") -> tuple[np.ndarray, np.ndarray]:
        """Where each wanted pair is among these, which are in order, and whether it is there."""
        at = np.searchsorted(self.ids, wanted.ids).clip(max=len(self) - 1)
        return at, self.ids[at] == wanted.ids if len(self) else np.zeros(len(at), bool)

    @property
    def plentiful(self) -> bool:
        """Whether there are so many that whole matrices are the quicker way to work on them."""
        return 64 * len(self) > self.n_vertices**2

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each pair."""
        n, directed = self.n_vertices, self.directed
        if len(self) == n_pairs(n, directed) and not (np.diff(self.ids) < 1).any():
            return all_ends(n, directed)
        if self.plentiful and not directed:
            rows, cols = all_ends(n, directed)
            return rows[self.ids], cols[self.ids]
        return pair_vertices(self.ids, n, directed)

    @property
    def stacked_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each pair's two vertices lie in a vector, stacked if the pairs are directed."""
        rows, cols = self.ends
        return rows, cols + self.n_vertices if self.directed else cols

    @property
    def multiplicity(self) -> np.ndarray:
        """How many matrix entries each pair stands for."""
        return multiplicity(*self.ends, self.directed)

    def outer(self, vectors: np.ndarray) -> np.ndarray:
        """(pair, k): the entries of each h_k h_kᵀ, or from stacked `vectors` of each h_k g_kᵀ."""
        rows, cols = self.stacked_ends
        return (2 * vectors if self.directed else vectors)[rows] * vectors[cols]


def _distinct(ids: np.ndarray) -> np.ndarray:
    """`np.unique` by sorting, which is many times faster than its hash table."""
    ordered = np.sort(ids)
    return ordered[np.diff(ordered, prepend=-1) != 0]
