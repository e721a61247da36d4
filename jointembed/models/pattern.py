"""Where a weighted sum of components is large."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jointembed.models.least_squares import Entries

_ENTRIES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Pattern:
    """The matrix Σ_k w_k h_k h_kᵀ. It is never formed, and its sums leave out the diagonal."""

    components: np.ndarray  # (vertex, k)
    weights: np.ndarray  # (k,)
    targets: np.ndarray | None = None  # (vertex, k): if directed, the g_k of Σ_k w_k h_k g_kᵀ

    @classmethod
    def of_sides(cls, sides: np.ndarray, weights: np.ndarray) -> "Pattern":
        return cls(sides[0], weights, *sides[1:])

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
        return (
            self.components * self.weights,
            self.components if self.targets is None else self.targets,
        )

    @property
    def positions(self) -> np.ndarray:
        """(vertex, k): latent positions, whose products give the matrix but for signs.

        If it is directed, k columns for a vertex as a source are followed by k as a target.
        """
        return np.hstack([*self.sides * np.sqrt(np.abs(self.weights))])

    def among(self, vertices: np.ndarray) -> np.ndarray:
        """The matrix at these rows and columns."""
        left, right = self.factors
        return left[vertices] @ right[vertices].T

    def norms(self) -> np.ndarray:
        """(side, vertex): the length of each row and, if it is directed, of each column."""
        left, right = self.factors
        diagonal = np.sum(left * right, axis=1)
        each = [(left, right), (right, left)][: 1 + self.directed]
        squares = np.array([np.sum(a @ (b.T @ b) * a, axis=1) for a, b in each]) - diagonal**2
        return np.sqrt(squares.clip(0))

    def cosine(self, other: "Pattern") -> float:
        lengths = np.sqrt(self._inner(self) * other._inner(other))
        return self._inner(other) / lengths if lengths else 0.0

    def top_edges(self, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and value of the largest pairs in size; row < col if undirected."""
        # No entry of L Rᵀ exceeds the product of its rows' lengths in L and in R. So the search
        # goes through the vertices by length, and ends when no product is large enough.
        (sources, left, heights), (targets, right, widths) = map(_by_length, self._balanced())
        pairs, values = np.empty((0, 2), int), np.empty(0)
        n, start, end, floor = len(left), 0, len(left), -1.0
        while start < n and (first := 0 if self.directed else start + 1) < end:
            stop = start + max(1, _ENTRIES_AT_ONCE // (end - first))
            stop = min(stop, n if self.directed else end)
            entries = left[start:stop] @ right[first:end].T
            large = np.abs(entries) > floor
            distinct = sources[start:stop, None] != targets[first:end]
            down, across = np.nonzero(large & distinct if self.directed else np.triu(large))
            found = np.column_stack([sources[down + start], targets[across + first]])
            pairs, values = np.vstack([pairs, found]), np.append(values, entries[down, across])
            if len(values) >= top:
                best = np.argpartition(-np.abs(values), top - 1)[:top]
                pairs, values = pairs[best], values[best]
                floor = np.abs(values).min() * (1 + 1e-12)  # ties need not be searched
                end = int(np.count_nonzero(widths * heights[min(stop, n - 1)] > floor))
            start = stop
        ranked = np.argsort(-np.abs(values), kind="stable")
        rows, cols = (pairs if self.directed else np.sort(pairs, axis=1))[ranked].T
        return rows, cols, values[ranked]

    def group_sums(self, groups: np.ndarray) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Given each vertex's group: the groups, and the (group, group) sums and means by pair."""
        h, g = self.sides[[0, -1]]
        sources, targets = (pd.DataFrame(side).groupby(groups).sum() for side in (h, g))
        loops = pd.Series(h * g @ self.weights).groupby(groups)
        sums, sizes = sources.to_numpy() * self.weights @ targets.to_numpy().T, loops.size()
        within = (sums.diagonal() - loops.sum().to_numpy()) / (1 if self.directed else 2)
        np.fill_diagonal(sums, np.where(sizes > 1, within, 0))
        return sources.index, sums, sums / pairs_by_group(sizes.to_numpy(), self.directed)

    def _balanced(self) -> tuple[np.ndarray, np.ndarray]:
        """`factors` whose rows are short: the singular vectors, times their values' roots."""
        span, upper = np.linalg.qr(self.components)
        if self.targets is None:
            eigenvalues, turn = np.linalg.eigh(upper * self.weights @ upper.T)
            factors = span @ turn * np.sqrt(np.abs(eigenvalues))
            return factors * np.where(eigenvalues < 0, -1, 1), factors
        target_span, target_upper = np.linalg.qr(self.targets)
        left, values, right = np.linalg.svd(upper * self.weights @ target_upper.T)
        return span @ left * np.sqrt(values), target_span @ right.T * np.sqrt(values)

    def _inner(self, other: "Pattern") -> float:
        """But for a factor that is the same for all directed patterns."""
        stacked = (each.sides.reshape(-1, len(each.weights)) for each in (self, other))
        return self.weights @ Entries(False, self.directed).gram(*stacked) @ other.weights


def pairs_by_group(sizes: np.ndarray, directed: bool) -> np.ndarray:
    """(group, group): the pairs within and between groups of these sizes; NaN if there is none."""
    pairs = np.outer(sizes, sizes).astype(float)
    within = sizes * (sizes - 1) / (1 if directed else 2)
    np.fill_diagonal(pairs, np.where(sizes > 1, within, np.nan))
    return pairs


def _by_length(factor: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices, their rows and those rows' lengths, the longest first."""
    lengths = np.linalg.norm(factor, axis=1)
    order = np.argsort(-lengths, kind="stable")
    return order, factor[order], lengths[order]
