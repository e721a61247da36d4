"""Sets of vertex pairs, and the weights that a graph has at them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jointembed.blocks import Block, DenseBlock, n_pairs
from jointembed.blocks.pairs import pair_index, pair_vertices, triangle


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs by their numbers in the upper triangle."""

    numbers: np.ndarray
    n_vertices: int

    @classmethod
    def among(cls, vertices: np.ndarray, n: int) -> "Pairs":
        """Every pair of two of these vertices, which ascend."""
        rows, cols = np.triu_indices(len(vertices), k=1)
        return cls(pair_index(vertices[rows], vertices[cols], n), n)

    @classmethod
    def off_diagonal(cls, positions: np.ndarray, n: int) -> "Pairs":
        """The pairs at these positions in a numbering that skips the diagonal."""
        rows, cols = pair_vertices(positions, n - 1)
        return cls(pair_index(rows, cols + 1, n), n)

    @classmethod
    def random(cls, count: int, n: int, rng: np.random.Generator) -> "Pairs":
        """The distinct pairs of `count` uniform draws, in order."""
        return cls.off_diagonal(distinct(rng.integers(n_pairs(n - 1), size=count)), n)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: np.ndarray) -> "Pairs":
        return Pairs(self.numbers[which], self.n_vertices)

    def __or__(self, other: "Pairs") -> "Pairs":
        return Pairs(distinct(np.concatenate([self.numbers, other.numbers])), self.n_vertices)

    @property
    def plentiful(self) -> bool:
        """Whether there are so many that whole matrices are the quicker way to work on them."""
        return 64 * len(self) > self.n_vertices**2

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each pair."""
        if self.plentiful:
            rows, cols = triangle(self.n_vertices)
            return rows[self.numbers], cols[self.numbers]
        return pair_vertices(self.numbers, self.n_vertices)


@dataclass(frozen=True, eq=False)
class Weights:
    """One graph, arranged to be asked for its weights many times."""

    values: np.ndarray
    stored: Pairs | None  # ascending; None where every pair has a value

    @classmethod
    def of(cls, graph: Block) -> "Weights":
        if isinstance(graph, DenseBlock):
            return cls(graph.weights[0], None)
        n = graph.n_vertices
        return cls(graph.weights, Pairs(pair_index(graph.rows, graph.cols, n), n))

    def at(self, pairs: Pairs) -> np.ndarray:
        if self.stored is None:
            return self.values[pairs.numbers]
        if not len(self.stored):
            return np.zeros(len(pairs))
        found = np.searchsorted(self.stored.numbers, pairs.numbers).clip(max=len(self.stored) - 1)
        return np.where(self.stored.numbers[found] == pairs.numbers, self.values[found], 0)


def distinct(numbers: np.ndarray) -> np.ndarray:
    """`np.unique` by sorting, which is many times faster than its hash table."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=-1) != 0]


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """Where the `count` highest values are, from the top down; of equals, the first."""
    cutoff = np.partition(values, -count)[-count] if count < len(values) else -np.inf
    contenders = np.flatnonzero(values >= cutoff)
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]
