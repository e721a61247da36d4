"""Sets of unordered pairs of vertices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jointembed.graphs.triangle import multiplicity, pair_index, pair_vertices, triangle


def n_pairs(n: int) -> int:
    """How many pairs n vertices have, self-loops included."""
    return n * (n + 1) // 2


@dataclass(frozen=True, eq=False)
class Pairs:
    """Some pairs, in an order. An id tells a pair from the others, and means nothing more."""

    ids: np.ndarray
    n_vertices: int

    @classmethod
    def of(cls, rows: np.ndarray, cols: np.ndarray, n: int) -> "Pairs":
        """The pairs with these ends, where row ≤ col."""
        return cls(pair_index(rows, cols, n), n)

    @classmethod
    def all(cls, n: int) -> "Pairs":
        """Every pair, self-loops included, in the order of a dense block's weights."""
        return cls(np.arange(n_pairs(n)), n)

    @classmethod
    def among(cls, vertices: np.ndarray, n: int) -> "Pairs":
        """Every pair of two of these vertices, which ascend."""
        rows, cols = np.triu_indices(len(vertices), k=1)
        return cls.of(vertices[rows], vertices[cols], n)

    @classmethod
    def random(cls, count: int, n: int, rng: np.random.Generator, replace: bool = True) -> "Pairs":
        """The distinct pairs of `count` uniform draws, in order and without self-loops."""
        total = n_pairs(n - 1)
        drawn = rng.integers(total, size=count) if replace else rng.choice(total, count, False)
        rows, cols = pair_vertices(_distinct(drawn), n - 1)
        return cls.of(rows, cols + 1, n)

    def __reduce__(self) -> tuple:
        return Pairs, (self.ids, self.n_vertices)  # workers need not be sent the ends

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: np.ndarray) -> "Pairs":
        return Pairs(self.ids[which], self.n_vertices)

    def __or__(self, other: "Pairs") -> "Pairs":
        return Pairs(_distinct(np.concatenate([self.ids, other.ids])), self.n_vertices)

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
        if len(self) == n_pairs(self.n_vertices) and not (np.diff(self.ids) < 1).any():
            return triangle(self.n_vertices)
        if self.plentiful:
            rows, cols = triangle(self.n_vertices)
            return rows[self.ids], cols[self.ids]
        return pair_vertices(self.ids, self.n_vertices)

    @property
    def multiplicity(self) -> np.ndarray:
        """How many matrix entries each pair stands for."""
        return multiplicity(*self.ends)

    def outer(self, vectors: np.ndarray) -> np.ndarray:
        """(pair, k): the entries of each h_k h_kᵀ, from `vectors` (vertex, k)."""
        rows, cols = self.ends
        return vectors[rows] * vectors[cols]


def _distinct(ids: np.ndarray) -> np.ndarray:
    """`np.unique` by sorting, which is many times faster than its hash table."""
    ordered = np.sort(ids)
    return ordered[np.diff(ordered, prepend=-1) != 0]
