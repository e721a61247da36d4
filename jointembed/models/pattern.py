"""Where a weighted sum of components is large."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from jointembed.graphs.space import square_space
from jointembed.models.least_squares import Entries

# The entries that `top_edges` computes at once. More need fewer calls, but take more memory, and
# the search can end only between them.
_ENTRIES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Pattern:
    """The matrix Σ_k w_k h_k h_kᵀ. It is never formed, and its sums leave out the diagonal."""

    components: np.ndarray  # (vertex, k)
    weights: np.ndarray  # (k,)
    targets: np.ndarray | None = None  # (vertex, k): if directed, the g_k of Σ_k w_k h_k g_kᵀ

    @classmethod
    def of_sides(cls, sides: np.ndarray, weights: np.ndarray) -> "Pattern":
        """From one or two `sides` (side, vertex, k)."""
        return cls(sides[0], weights, sides[1] if len(sides) == 2 else None)

    @property
    def directed(self) -> bool:
        return self.targets is not None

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

        If it is directed, k columns for a vertex as a source are followed by k as a target.
        """
        return np.hstack([side * np.sqrt(np.abs(self.weights)) for side in self.sides])

    def among(self, vertices: np.ndarray) -> np.ndarray:
        """The matrix at these rows and columns."""
        left, right = self.factors
        return left[vertices] @ right[vertices].T

    def norms(self) -> np.ndarray:
        """(side, vertex): the length of each row and, if it is directed, of each column."""
        left, right = self.factors
        squares = [np.sum(left @ (right.T @ right) * left, axis=1)]
        if self.directed:
            squares.append(np.sum(right @ (left.T @ left) * right, axis=1))
        diagonal = np.sum(left * right, axis=1)
        return np.sqrt((np.array(squares) - diagonal**2).clip(min=0))

    def cosine(self, other: "Pattern") -> float:
        """The cosine between the two matrices, or 0 if either is empty."""
        lengths = np.sqrt(self._inner_product(self) * other._inner_product(other))
        return self._inner_product(other) / lengths if lengths else 0.0

    def top_edges(self, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and value of the largest pairs in size; row < col if undirected.

        No entry of L Rᵀ exceeds the product of its rows' lengths in L and in R. So the search goes
        through the matrix with the longest rows and columns first, a band of rows at a time. It
        leaves out the columns whose bound is below the `top` values so far.
        """
        left, right = self._balanced_factors()
        sources, targets = _longest_first(left), _longest_first(right)
        n = len(left)
        pairs, values = np.empty((0, 2), int), np.empty(0)
        threshold = -1.0  # the size that an entry must exceed
        row_start, col_stop = 0, n
        while row_start < n:
            # An undirected pattern is searched only above its diagonal.
            col_start = 0 if self.directed else row_start + 1
            if col_start >= col_stop:
                break
            row_stop = row_start + max(1, _ENTRIES_AT_ONCE // (col_stop - col_start))
            row_stop = min(row_stop, n if self.directed else col_stop)
            band_rows = sources.vertices[row_start:row_stop]
            band_cols = targets.vertices[col_start:col_stop]
            band = sources.factor[row_start:row_stop] @ targets.factor[col_start:col_stop].T

            is_large = np.abs(band) > threshold
            if self.directed:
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

        if not self.directed:
            pairs = np.sort(pairs, axis=1)
        ranked = np.argsort(-np.abs(values), kind="stable")
        return pairs[ranked, 0], pairs[ranked, 1], values[ranked]

    def group_sums(self, groups: np.ndarray) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Given each vertex's group: the groups, and the (group, group) sums and means by pair."""
        h, g = self.sides[0], self.sides[-1]
        sources = pd.DataFrame(h).groupby(groups).sum()
        targets = pd.DataFrame(g).groupby(groups).sum()
        sums = sources.to_numpy() * self.weights @ targets.to_numpy().T

        loops = pd.Series(h * g @ self.weights).groupby(groups)
        sizes = loops.size().to_numpy()
        within = sums.diagonal() - loops.sum().to_numpy()
        if not self.directed:  # each pair within a group was counted from both its ends
            within /= 2
        np.fill_diagonal(sums, np.where(sizes > 1, within, 0))
        return sources.index, sums, sums / pairs_by_group(sizes, self.directed)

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
        """But for a factor that is the same for all directed patterns."""
        entries = Entries(square_space(len(self.components), self.directed), diagonal=False)
        gram = entries.gram(np.concatenate(self.sides), np.concatenate(other.sides))
        return self.weights @ gram @ other.weights


def pairs_by_group(sizes: np.ndarray, directed: bool) -> np.ndarray:
    """(group, group): the pairs within and between groups of these sizes; NaN if there is none."""
    pairs = np.outer(sizes, sizes).astype(float)
    for group, size in enumerate(sizes):
        within = square_space(size, directed).n_pairs(loops=False)
        pairs[group, group] = within if within > 0 else np.nan
    return pairs


class _SortedFactor(NamedTuple):
    vertices: np.ndarray
    factor: np.ndarray  # their rows
    lengths: np.ndarray  # of those rows


def _longest_first(factor: np.ndarray) -> _SortedFactor:
    lengths = np.linalg.norm(factor, axis=1)
    order = np.argsort(-lengths, kind="stable")
    return _SortedFactor(order, factor[order], lengths[order])
