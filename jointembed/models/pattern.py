"""Where a weighted sum of components is large."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jointembed.graphs.groups import VertexGroups
from jointembed.graphs.space import PairSpace, square_space
from jointembed.models.least_squares import Entries

# The entries that `top_edges` computes at once. More need fewer calls, but take more memory, and
# the search can end only between them.
_ENTRIES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Pattern:
    """The matrix Σ_k w_k h_k h_kᵀ. It is never formed, and its sums leave out the diagonal.

    Its rows and columns are all the vertices. Of bipartite graphs h is 0 at the right vertices and
    g at the left ones, so the matrix is 0 wherever there is no pair.
    """

    components: np.ndarray  # (vertex, k)
    weights: np.ndarray  # (k,)
    targets: np.ndarray | None = None  # (vertex, k): with two sides, the g_k of Σ_k w_k h_k g_kᵀ
    given_space: PairSpace | None = None  # by default, every two vertices make a pair

    @classmethod
    def of_sides(cls, sides: np.ndarray, weights: np.ndarray, space: PairSpace) -> "Pattern":
        """From one or two `sides` (side, vertex, k)."""
        return cls(sides[0], weights, sides[1] if len(sides) == 2 else None, space)

    @property
    def space(self) -> PairSpace:
        return self.given_space or square_space(len(self.components), self.targets is not None)

    @property
    def sides(self) -> np.ndarray:
        """(side, vertex, k): the components, and any targets."""
        if self.targets is None:
            return self.components[None]
        return np.stack([self.components, self.targets])

    @property
    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """L and R, each (vertex, k), such that the matrix is L Rᵀ."""
        right = self.components if self.targets is None else self.targets
        return self.components * self.weights, right

    @property
    def positions(self) -> np.ndarray:
        """(vertex, k): latent positions, whose products give the matrix but for signs.

        With two sides, k columns for a vertex as a source are followed by k as a target.
        """
        return np.hstack([side * np.sqrt(np.abs(self.weights)) for side in self.sides])

    def among(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The matrix between these vertices."""
        left, right = self.factors
        return left[rows] @ right[cols].T

    def norms(self) -> np.ndarray:
        """(side, vertex): the length of each row and, with two sides, of each column."""
        left, right = self.factors
        squares = [np.sum(left @ (right.T @ right) * left, axis=1)]
        if not self.space.symmetric:
            squares.append(np.sum(right @ (left.T @ left) * right, axis=1))
        diagonal = np.sum(left * right, axis=1)
        return np.sqrt((np.array(squares) - diagonal**2).clip(min=0))

    def cosine(self, other: "Pattern") -> float:
        """The cosine between the two matrices, or 0 if either is empty."""
        lengths = np.sqrt(self._inner_product(self) * other._inner_product(other))
        return self._inner_product(other) / lengths if lengths else 0.0

    def top_edges(self, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The two vertices and the value of the largest pairs in size; in order if symmetric.

        No entry of L Rᵀ exceeds the product of its rows' lengths in L and in R. So the search goes
        through the matrix with the longest rows and columns first, a band of rows at a time. It
        leaves out the columns whose bound is below the `top` values so far.
        """
        left, right = self._balanced_factors()
        symmetric = self.space.symmetric
        sources = _longest_first(left, self.space.row_vertices)
        targets = _longest_first(right, self.space.col_vertices)
        n, n_cols = self.space.shape
        pairs, values = np.empty((0, 2), int), np.empty(0)
        threshold = -1.0  # the size that an entry must exceed
        row_start, col_stop = 0, n_cols
        while row_start < n:
            # An undirected pattern is searched only above its diagonal.
            col_start = row_start + 1 if symmetric else 0
            if col_start >= col_stop:
                break
            row_stop = row_start + max(1, _ENTRIES_AT_ONCE // (col_stop - col_start))
            row_stop = min(row_stop, col_stop if symmetric else n)
            band_rows = sources.vertices[row_start:row_stop]
            band_cols = targets.vertices[col_start:col_stop]
            band = sources.factor[row_start:row_stop] @ targets.factor[col_start:col_stop].T

            is_large = np.abs(band) > threshold
            if not symmetric:
                down, across = np.nonzero(is_large & (band_rows[:, None] != band_cols))
            else:
                down, across = np.nonzero(np.triu(is_large))
            pairs = np.vstack([pairs, np.column_stack([band_rows[down], band_cols[across]])])
            values = np.append(values, band[down, across])
            if len(values) >= top:
                best = np.argpartition(-np.abs(values), top - 1)[:top]
                pairs, values = pairs[best], values[best]
                threshold = np.abs(values).min() * (1 + 1e-12)  # ties need not be searched
                bounds = targets.lengths * sources.lengths[min(row_stop, n - 1)]
                col_stop = int(np.count_nonzero(bounds > threshold))
            row_start = row_stop

        if symmetric:
            pairs = np.sort(pairs, axis=1)
        ranked = np.argsort(-np.abs(values), kind="stable")
        return pairs[ranked, 0], pairs[ranked, 1], values[ranked]

    def group_sums(self, of_vertex: np.ndarray) -> tuple[VertexGroups, np.ndarray, np.ndarray]:
        """Given each vertex's group: the groups, and the (group, group) sums and means by pair."""
        groups = VertexGroups.of(of_vertex, self.space)
        h, g = self.sides[0], self.sides[-1]
        sums = groups.sums(h) * self.weights @ groups.sums(g).T
        within = sums.diagonal() - groups.sums(h * g @ self.weights)
        if self.space.symmetric:  # each pair within a group was counted from both its ends
            within /= 2
        np.fill_diagonal(sums, within)
        sums = sums[np.ix_(groups.space.row_vertices, groups.space.col_vertices)]
        n_pairs = groups.n_pairs()
        return groups, np.where(np.isnan(n_pairs), 0, sums), sums / n_pairs

    def _balanced_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """`factors` whose rows are short: the singular vectors, times their values' roots."""
        span, triangle = np.linalg.qr(self.components)
        if self.targets is None:
            eigenvalues, rotation = np.linalg.eigh(triangle * self.weights @ triangle.T)
            factor = span @ rotation * np.sqrt(np.abs(eigenvalues))
            return factor * np.where(eigenvalues < 0, -1, 1), factor
        target_span, target_triangle = np.linalg.qr(self.targets)
        left, values, right = np.linalg.svd(triangle * self.weights @ target_triangle.T)
        return span @ left * np.sqrt(values), target_span @ right.T * np.sqrt(values)

    def _inner_product(self, other: "Pattern") -> float:
        """But for a factor that is the same for all patterns with two sides."""
        stacked = (np.concatenate(self.space.by_role(each.sides)) for each in (self, other))
        gram = Entries(self.space, diagonal=False).gram(*stacked)
        return self.weights @ gram @ other.weights


class _SortedFactor(NamedTuple):
    vertices: np.ndarray
    factor: np.ndarray  # their rows
    lengths: np.ndarray  # of those rows


def _longest_first(factor: np.ndarray, vertices: np.ndarray) -> _SortedFactor:
    lengths = np.linalg.norm(factor, axis=1)
    order = vertices[np.argsort(-lengths[vertices], kind="stable")]
    return _SortedFactor(order, factor[order], lengths[order])
