"""Metrics of an order. Each is its mean over all ways to break ties, so ties favour no method."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, entr, xlogy

from jointembed.graphs.passes import Arrays

HITS = 10
# Scores are kept this far inside (0, 1) as probabilities; one at 0 would swamp the entropy.
MARGIN = 1e-3
# Pooled scores keep this many bits of a float32: all but the last 9 of its fraction.
_KEPT_BITS = 23
_MOST_PARTS = 64


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """Where the `count` highest values are, from the top down; of equals, the first."""
    cutoff = np.partition(values, -count)[-count] if count < len(values) else -np.inf
    contenders = np.flatnonzero(values >= cutoff)
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]


def average_precision(edges: np.ndarray, pairs: np.ndarray) -> float:
    """From the counts at each distinct score, highest first (McSherry and Najork, 2008)."""
    above, edges_above = np.cumsum(pairs) - pairs, np.cumsum(edges) - edges
    # An edge at place j among its ties has (j - 1) times this many of the others before it.
    rate = (edges - 1) / np.maximum(pairs - 1, 1e-9) * (pairs > 1)
    inverses = digamma(above + pairs + 1) - digamma(above + 1)  # Σ_j 1 / (above + j)
    precisions = rate + (edges_above + 1 - rate * (above + 1)) * inverses / pairs
    return float(edges @ precisions / edges.sum())


def auroc(edges: np.ndarray, pairs: np.ndarray) -> float:
    """From the same counts."""
    others = pairs - edges
    return float(others @ (np.cumsum(edges) - edges / 2) / (edges.sum() * others.sum()))


def reciprocal_ranks(above: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """Given how many rivals score higher, and how many the same."""
    return (digamma(above + tied + 2) - digamma(above + 1)) / (tied + 1)


def hits(above: np.ndarray, tied: np.ndarray) -> np.ndarray:
    return np.clip((HITS - above) / (tied + 1), 0, 1)


@dataclass(frozen=True, eq=False)
class Counts:
    """How many edges and pairs have each score. They add up over graphs."""

    levels: np.ndarray  # the distinct scores, or their leading bits, from the highest down
    edges: np.ndarray
    pairs: np.ndarray

    @classmethod
    def of(cls, levels: np.ndarray, edges: np.ndarray, pairs: np.ndarray | None = None) -> "Counts":
        distinct, at = np.unique(-levels, return_inverse=True)
        return cls(-distinct, np.bincount(at, edges), np.bincount(at, pairs).astype(float))

    @classmethod
    def joined(cls, parts: list["Counts"]) -> "Counts":
        return cls.of(*np.hstack([part.table for part in parts]))

    @property
    def has_both(self) -> bool:
        """Whether there are edges and non-edges."""
        return bool(0 < self.edges.sum() < self.pairs.sum())

    def order_metrics(self) -> dict[str, float]:
        metrics = {"auroc": auroc, "average_precision": average_precision}
        return {
            k: of(self.edges, self.pairs) if self.has_both else np.nan for k, of in metrics.items()
        }

    def probability_metrics(self, threshold: float) -> dict[str, float]:
        """As torcheval defines them. There must be edges and non-edges."""
        edges, pairs, called = self.edges, self.pairs, self.levels >= threshold
        chances = self.levels.clip(MARGIN, 1 - MARGIN)
        density = edges.sum() / pairs.sum()
        entropy = -np.sum(xlogy(edges, chances) + xlogy(pairs - edges, 1 - chances))
        return {
            "mse": (edges @ (1 - chances) ** 2 + (pairs - edges) @ chances**2) / pairs.sum(),
            "accuracy": np.where(called, edges, pairs - edges).sum() / pairs.sum(),
            "precision": edges[called].sum() / (pairs[called].sum() or 1),
            "recall": edges[called].sum() / edges.sum(),
            "normalized_entropy": entropy / pairs.sum() / (entr(density) + entr(1 - density)),
        }

    def rounded(self) -> "Counts":
        """To 4 digits, so that the counts of a whole collection stay few."""
        dropped = np.uint32(2 ** (32 - _KEPT_BITS) - 1)
        bits = self.levels.astype(np.float32).view(np.uint32) & ~dropped
        return self.of(bits.view(np.float32).astype(float), self.edges, self.pairs)

    @property
    def table(self) -> np.ndarray:
        return np.array([self.levels, self.edges, self.pairs])


class Pool:
    """The rounded `Counts` of each run, a method and a rank by position, over many graphs."""

    def __init__(self) -> None:
        self._parts: dict[tuple[int, int], list[Counts]] = defaultdict(list)

    def add(self, run: tuple[int, int], counts: Counts) -> None:
        parts = self._parts[run]
        parts.append(counts)
        if len(parts) > _MOST_PARTS:
            parts[:] = [Counts.joined(parts)]

    def counts(self) -> dict[tuple[int, int], Counts]:
        return {run: Counts.joined(parts) for run, parts in self._parts.items()}

    def table(self) -> np.ndarray:
        """As one array, for `take`."""
        runs = self.counts().items()
        return np.hstack(
            [np.vstack([np.outer(k, np.ones(len(v.levels))), v.table]) for k, v in runs]
        )

    def take(self, arrays: Arrays) -> Arrays:
        """Add the `table` that these hold as `pool`, and give the rest."""
        table = arrays["pool"]
        changes = np.flatnonzero(np.diff(table[:2]).any(axis=0)) + 1
        for part in np.split(table, changes, axis=1) if table.size else ():
            self.add((int(part[0, 0]), int(part[1, 0])), Counts(*part[2:]))
        return {name: each for name, each in arrays.items() if name != "pool"}
