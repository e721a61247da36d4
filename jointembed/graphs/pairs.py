"""Lists of pairs of vertices, taken from a `PairSpace`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jointembed.graphs.space import Ends, PairSpace

# Work on whole matrices pays once more than one entry in so many is wanted. A larger number
# turns to whole matrices sooner, which is quicker for each pair and takes more memory.
_ENTRIES_PER_PLENTIFUL_PAIR = 64


@dataclass(frozen=True, eq=False)
class Pairs:
    """Some pairs of a space, in an order. An id tells a pair from the others, and no more."""

    ids: np.ndarray
    space: PairSpace

    @classmethod
    def of(cls, rows: np.ndarray, cols: np.ndarray, space: PairSpace) -> "Pairs":
        """The pairs at these matrix entries. In a symmetric space, row ≤ col is required."""
        return cls(space.ids(rows, cols), space)

    @classmethod
    def between(cls, sources: np.ndarray, targets: np.ndarray, space: PairSpace) -> "Pairs":
        """The pairs that join these vertices. Their order matters only in a directed space."""
        return cls.of(*space.ends_between(sources, targets), space)

    @classmethod
    def all(cls, space: PairSpace) -> "Pairs":
        """Every pair, self-loops included, in the order of a dense block's weights."""
        return cls(np.arange(space.n_pairs()), space)

    @classmethod
    def among(cls, vertices: np.ndarray, space: PairSpace) -> "Pairs":
        """Every pair that joins two of these ascending vertices."""
        return cls.of(*space.ends_among(vertices), space)

    @classmethod
    def random(
        cls, count: int, space: PairSpace, rng: np.random.Generator, replace: bool = True
    ) -> "Pairs":
        """The distinct pairs among `count` uniform draws, sorted and without self-loops."""
        total = space.n_pairs(loops=False)
        drawn = rng.integers(total, size=count) if replace else rng.choice(total, count, False)
        return cls.of(*space.ends_without_loops(_distinct(drawn)), space)

    def __reduce__(self) -> tuple:
        # The cached `ends` are twice the size of the ids, so they are not sent to workers.
        return Pairs, (self.ids, self.space)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, selection: np.ndarray | slice) -> "Pairs":
        return Pairs(self.ids[selection], self.space)

    def __or__(self, other: "Pairs") -> "Pairs":
        return Pairs(np.concatenate([self.ids, other.ids]), self.space).distinct()

    def distinct(self) -> "Pairs":
        """Each pair once, sorted."""
        return Pairs(_distinct(self.ids), self.space)

    def find(self, wanted: "Pairs") -> tuple[np.ndarray, np.ndarray]:
        """Search these pairs, which must be sorted, for the `wanted` ones.

        Gives the position of each, and a mask of those that were found. The position of a pair
        that was not found means nothing.
        """
        positions = np.searchsorted(self.ids, wanted.ids).clip(max=len(self) - 1)
        if len(self) == 0:
            return positions, np.zeros(len(wanted), bool)
        return positions, self.ids[positions] == wanted.ids

    @property
    def plentiful(self) -> bool:
        """Whether there are so many that whole matrices are the quicker way to work on them."""
        n_rows, n_cols = self.space.shape
        return _ENTRIES_PER_PLENTIFUL_PAIR * len(self) > n_rows * n_cols

    @cached_property
    def ends(self) -> Ends:
        """The row and column of each pair."""
        if len(self) == self.space.n_pairs() and (np.diff(self.ids) > 0).all():
            return self.space.all_ends()
        if self.plentiful and self.space.symmetric:
            # Looking them up is quicker than searching the triangle for each row.
            rows, cols = self.space.all_ends()
            return rows[self.ids], cols[self.ids]
        return self.space.ends(self.ids)

    @property
    def stacked_ends(self) -> Ends:
        """Where each pair's row and column lie in a component's vector."""
        rows, cols = self.ends
        if self.space.symmetric:
            return rows, cols
        return rows, cols + self.space.column_offset

    @property
    def multiplicity(self) -> np.ndarray:
        """How many matrix entries each pair stands for."""
        return self.space.multiplicity(*self.ends)

    def outer(self, vectors: np.ndarray) -> np.ndarray:
        """(pair, k): the entries of each h_k h_kᵀ, or from stacked `vectors` of each h_k g_kᵀ."""
        rows, cols = self.stacked_ends
        if self.space.symmetric:
            return vectors[rows] * vectors[cols]
        return (2 * vectors)[rows] * vectors[cols]  # each side was stacked with a factor of 1 / √2


def _distinct(ids: np.ndarray) -> np.ndarray:
    """`np.unique` by sorting, which is many times faster than its hash table."""
    ordered = np.sort(ids)
    return ordered[np.diff(ordered, prepend=-1) != 0]
