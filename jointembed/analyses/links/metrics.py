"""How well some scores tell edges from non-edges.

Each metric of an order is its mean over all ways to break ties, so that ties favour no method.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import digamma, entr, xlogy

# As probabilities, scores are kept this far inside (0, 1). With a smaller margin, one confident
# mistake swamps the entropy; with a larger one, confident scores that are right gain less.
_PROBABILITY_MARGIN = 1e-3
# Pooled scores lose this many of the 23 bits in a float32's fraction, which leaves about four
# digits. Dropping more keeps the counts fewer, and ties more scores that differ.
_DROPPED_BITS = 9
# A run's pooled counts are merged when they are this many. More take memory, and save merges.
_MOST_UNMERGED = 64


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest values, from the top down; of equals, the first."""
    cutoff = np.partition(values, -count)[-count] if count < len(values) else -np.inf
    contenders = np.flatnonzero(values >= cutoff)
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]


@dataclass(frozen=True, eq=False)
class ScoreCounts:
    """How many edges and how many pairs have each score. All but two metrics follow from that.

    Examples
    --------
    >>> counts = ScoreCounts.of(np.array([0.9, 0.5, 0.5, 0.1]), np.array([1, 1, 0, 0]))
    >>> counts.auroc(), round(counts.average_precision(), 3)
    (0.875, 0.917)
    """

    scores: np.ndarray  # (score,): distinct, from the highest down
    edges: np.ndarray  # (score,)
    pairs: np.ndarray  # (score,): edges and non-edges together

    @classmethod
    def of(cls, scores: np.ndarray, edges: np.ndarray, pairs: np.ndarray | None = None) -> Self:
        """From arrays (item,): each item's score, and how many edges and pairs it stands for.

        By default an item is one pair, and `edges` are the labels.
        """
        negated, groups = np.unique(-scores, return_inverse=True)
        return cls(-negated, np.bincount(groups, edges), np.bincount(groups, pairs).astype(float))

    @classmethod
    def merged(cls, parts: list["ScoreCounts"]) -> Self:
        scores, edges, pairs = np.hstack([part.to_array() for part in parts])
        return cls.of(scores, edges, pairs)

    def to_array(self) -> np.ndarray:
        return np.array([self.scores, self.edges, self.pairs])

    def rounded(self) -> Self:
        """With scores of about four digits, so that the counts of a whole collection stay few."""
        dropped = np.uint32(2**_DROPPED_BITS - 1)
        bits = self.scores.astype(np.float32).view(np.uint32) & ~dropped
        return self.of(bits.view(np.float32).astype(float), self.edges, self.pairs)

    @property
    def has_both_classes(self) -> bool:
        """Whether there are edges and non-edges, without which no metric is defined."""
        return bool(0 < self.edges.sum() < self.pairs.sum())

    def auroc(self) -> float:
        """The chance that a random edge outscores a random non-edge, where a tie counts half."""
        non_edges = self.pairs - self.edges
        edges_ahead = np.cumsum(self.edges) - self.edges / 2
        return float(non_edges @ edges_ahead / (self.edges.sum() * non_edges.sum()))

    def average_precision(self) -> float:
        """The mean, over the edges, of the share of edges among the pairs down to that one.

        Ties are treated as by McSherry and Najork (2008). Take a score that n pairs have, of which
        e are edges, below N pairs of which E are edges. An edge is equally likely to be at each
        place j = 1, ..., n among its ties. There it has (j - 1) r of the other tied edges ahead of
        it on average, where r = (e - 1) / (n - 1). So its expected precision is

            (1 / n) Σ_j (E + 1 + (j - 1) r) / (N + j) = r + (E + 1 - r (N + 1)) H / n,

        where H = Σ_j 1 / (N + j) is a difference of digamma functions.
        """
        edges, pairs = self.edges, self.pairs
        pairs_above = np.cumsum(pairs) - pairs
        edges_above = np.cumsum(edges) - edges
        rate = np.divide(edges - 1, pairs - 1, out=np.zeros(len(pairs)), where=pairs > 1)
        harmonic = digamma(pairs_above + pairs + 1) - digamma(pairs_above + 1)
        precisions = rate + (edges_above + 1 - rate * (pairs_above + 1)) * harmonic / pairs
        return float(edges @ precisions / edges.sum())

    def order_metrics(self) -> dict[str, float]:
        """The metrics that ask only for the order of the scores. With one class they are NaN."""
        if not self.has_both_classes:
            return {"auroc": np.nan, "average_precision": np.nan}
        return {"auroc": self.auroc(), "average_precision": self.average_precision()}

    def probability_metrics(self, threshold: float) -> dict[str, float]:
        """The metrics that read scores as probabilities. There must be both classes.

        A pair that scores at least the `threshold` is a predicted edge, and the precision is 0 if
        there is none. The normalised entropy is the mean cross-entropy, over that of giving every
        pair the density of the edges.
        """
        edges, non_edges = self.edges, self.pairs - self.edges
        n_pairs = self.pairs.sum()
        chances = self.scores.clip(_PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN)
        squared_error = edges @ (1 - chances) ** 2 + non_edges @ chances**2
        cross_entropy = -np.sum(xlogy(edges, chances) + xlogy(non_edges, 1 - chances))
        density = edges.sum() / n_pairs

        predicted = self.scores >= threshold
        n_predicted = self.pairs[predicted].sum()
        true_positives = edges[predicted].sum()
        true_negatives = non_edges[~predicted].sum()
        return {
            "mse": squared_error / n_pairs,
            "accuracy": (true_positives + true_negatives) / n_pairs,
            "precision": true_positives / n_predicted if n_predicted else 0.0,
            "recall": true_positives / edges.sum(),
            "normalized_entropy": cross_entropy / n_pairs / (entr(density) + entr(1 - density)),
        }


def rank_metrics(n_above: np.ndarray, n_tied: np.ndarray) -> dict[str, float]:
    """The mean reciprocal rank, and the share of ranks that are 10 or better.

    The arrays (edge,) say how many of each edge's rivals score higher, and how many the same. The
    edge's rank is equally likely to be any of n_above + 1, ..., n_above + n_tied + 1.
    """
    n_places = n_tied + 1
    sums_of_reciprocals = digamma(n_above + n_places + 1) - digamma(n_above + 1)
    return {
        "mrr": np.mean(sums_of_reciprocals / n_places),
        "hits_at_10": np.mean(np.clip((10 - n_above) / n_places, 0, 1)),
    }


class PooledCounts:
    """Each run's `ScoreCounts`, added up over many graphs. A run is known by its number."""

    def __init__(self) -> None:
        self._parts: dict[int, list[ScoreCounts]] = defaultdict(list)

    def add(self, run: int, counts: ScoreCounts) -> None:
        self._parts[run].append(counts)
        if len(self._parts[run]) > _MOST_UNMERGED:
            self._parts[run] = [self.of_run(run)]

    def of_run(self, run: int) -> ScoreCounts:
        if not self._parts[run]:  # no graph had a pair to test
            return ScoreCounts(np.empty(0), np.empty(0), np.empty(0))
        return ScoreCounts.merged(self._parts[run])

    def to_array(self) -> np.ndarray:
        """For a checkpoint: four rows, of run numbers, scores, edges and pairs, sorted by run."""
        parts = []
        for run in sorted(self._parts):
            counts = self.of_run(run)
            parts.append(np.vstack([np.full(len(counts.scores), run), counts.to_array()]))
        return np.hstack(parts)

    def add_array(self, array: np.ndarray) -> None:
        """Add what `to_array` gave."""
        runs, starts = np.unique(array[0], return_index=True)
        stops = [*starts[1:], array.shape[1]]
        for run, start, stop in zip(runs, starts, stops, strict=False):
            _, scores, edges, pairs = array[:, start:stop]
            self.add(int(run), ScoreCounts(scores, edges, pairs))
