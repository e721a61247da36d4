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

    @property
    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """L and R, each (vertex, k), such that the matrix is L Rᵀ."""
        return (
            self.components * self.weights,
            self.components if self.targets is None else self.targets,
        )

    @property
    def positions(self) -> np.ndarray:
        """(vertex, k): latent positions, whose products give the matrix but for signs."""
        return self.components * np.sqrt(np.abs(self.weights))

    def among(self, vertices: np.ndarray) -> np.ndarray:
        """The matrix at these rows and columns."""
        return self.components[vertices] * self.weights @ self.components[vertices].T

    def row_norms(self) -> np.ndarray:
        """(vertex,): the length of each row."""
        left, right = self.factors
        diagonal = np.sum(left * right, axis=1)
        squares = np.sum(left @ (right.T @ right) * left, axis=1) - diagonal**2
        return np.sqrt(squares.clip(0))

    def cosine(self, other: "Pattern") -> float:
        lengths = np.sqrt(self._inner(self) * other._inner(other))
        return self._inner(other) / lengths if lengths else 0.0

    def top_edges(self, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and value of the entries above the diagonal that are largest in size."""
        # As U S Uᵀ with signs S, no entry exceeds the product of its two rows' lengths in U. So
        # the search goes through the vertices by length, and ends when no product is large enough.
        span, upper = np.linalg.qr(self.components)
        eigenvalues, turn = np.linalg.eigh(upper * self.weights @ upper.T)
        factors = span @ turn * np.sqrt(np.abs(eigenvalues))
        lengths = np.linalg.norm(factors, axis=1)
        order = np.argsort(-lengths, kind="stable")
        factors, lengths = factors[order], lengths[order]
        pairs, values = np.empty((0, 2), int), np.empty(0)
        start, end, floor = 0, len(order), -1.0
        while start + 1 < end:
            stop = min(start + max(1, _ENTRIES_AT_ONCE // (end - start)), end)
            entries = factors[start:stop] * np.sign(eigenvalues) @ factors[start:end].T
            found = np.argwhere(np.triu(np.abs(entries) > floor, k=1))
            pairs = np.vstack([pairs, found + start])
            values = np.concatenate([values, entries[found[:, 0], found[:, 1]]])
            if len(values) >= top:
                best = np.argpartition(-np.abs(values), top - 1)[:top]
                pairs, values = pairs[best], values[best]
                floor = np.abs(values).min() * (1 + 1e-12)  # ties need not be searched
                end = int(np.count_nonzero(lengths * lengths[min(stop, end - 1)] > floor))
            start = stop
        ranked = np.argsort(-np.abs(values), kind="stable")
        rows, cols = np.sort(order[pairs[ranked]], axis=1).T
        return rows, cols, values[ranked]

    def group_sums(self, groups: np.ndarray) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Given each vertex's group: the groups, and the (group, group) sums and means by pair."""
        by_group = pd.DataFrame(self.components).groupby(groups)
        totals, sizes = by_group.sum(), by_group.size().to_numpy()
        diagonal = pd.Series(self.components**2 @ self.weights).groupby(groups).sum().to_numpy()
        sums = totals.to_numpy() * self.weights @ totals.to_numpy().T
        pairs = np.outer(sizes, sizes).astype(float)
        np.fill_diagonal(sums, np.where(sizes > 1, (sums.diagonal() - diagonal) / 2, 0))
        np.fill_diagonal(pairs, np.where(sizes > 1, sizes * (sizes - 1) / 2, np.nan))
        return totals.index, sums, sums / pairs

    def _inner(self, other: "Pattern") -> float:
        gram = Entries(diagonal=False).gram(self.components, other.components)
        return self.weights @ gram @ other.weights
