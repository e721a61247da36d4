"""One graph under one split: what methods train on, and how their predictions are judged."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from jointembed.analyses.links import metrics
from jointembed.analyses.links.evaluation import candidates
from jointembed.analyses.links.methods.prediction import Prediction, Unpredictable
from jointembed.analyses.links.metrics import ScoreCounts, highest
from jointembed.analyses.links.splits.split import Split
from jointembed.analyses.links.splits.training import Training
from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays

# Ranking an edge takes the scores of its 2n rivals, so in a large graph only as many edges are
# ranked as these scores allow. More steady the rank metrics, and take longer. A listed split gets
# more, since its figures are compared with published ones.
_MOST_RIVALS = 2**20
_MOST_RIVALS_IF_LISTED = 2**28
_RIVALS_AT_ONCE = 2**20  # more take more memory, and fewer calls
# Scores that differ by less than this share are tied, since products of whole matrices and of
# single pairs round differently.
_TIE_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    answers: Block  # the graph that predictions are checked against
    training: Training
    test: Pairs
    large_sparse: bool  # whether there are too many pairs to list, so non-edges are sampled
    listed: bool = False  # whether a user's list made the split
    sampling_rates: np.ndarray | float = 1.0  # (test pair,): its chance to be so, if it is no edge
    # If the held-out non-edges were sampled evenly, this gives all that are among some pairs.
    held_out_among: Callable[[Pairs], Pairs] | None = None

    # Both the ranks and the top edges of a prediction need these, so they are kept while it lives.
    _non_edge_scores: WeakKeyDictionary = field(default_factory=WeakKeyDictionary)

    @classmethod
    def of(cls, graph: Block, split: Split, key: int) -> Self:
        test, rate = split.tested(graph, key)
        return cls(
            answers=split.answers(graph, key),
            training=split.training(graph, key),
            test=test,
            large_sparse=split.large_sparse,
            listed=split.is_listed,
            sampling_rates=rate,
            held_out_among=partial(split.held_out_among, key=key) if rate < 1 else None,
        )

    @cached_property
    def labels(self) -> np.ndarray:
        """(test pair,): whether it is an edge."""
        return self.answers.at(self.test) == 1

    @cached_property
    def sampling_weights(self) -> np.ndarray:
        """(test pair,): how many pairs each stands for, by the inverse of its sampling rate."""
        return np.where(self.labels, 1, 1 / self.sampling_rates)

    def counts(self, scores: np.ndarray, prediction: Prediction, local: bool) -> ScoreCounts:
        """Of all held-out pairs, from the `scores` of the test pairs. `local` is the method's.

        Precision depends on the few non-edges with the highest scores, and an even sample misses
        most of those. So the sample is stratified: every held-out non-edge that the method is
        likely to score highly is counted, and the sample stands only for the rest.
        """
        if self.held_out_among is None:
            return ScoreCounts.of(scores, self.labels, self.sampling_weights)
        likely = self.held_out_among(self._likely_non_edges(prediction, local))
        likely |= self._held_out_at_hubs
        _, is_likely = likely.find(self.test)
        rest = ~is_likely
        of_rest = ScoreCounts.of(scores[rest], self.labels[rest], self.sampling_weights[rest])
        of_likely = ScoreCounts.of(prediction.at(likely), np.zeros(len(likely)))
        return ScoreCounts.merged([of_rest, of_likely])

    def score_metrics(
        self, scores: np.ndarray, counts: ScoreCounts, threshold: float
    ) -> dict[str, float]:
        """The metrics that follow from the test pairs' scores, whose `counts` are at hand."""
        if not self.labels.any():
            raise Unpredictable("no held-out pair is an edge")
        if self.labels.all():
            raise Unpredictable("every held-out pair is an edge")
        return counts.order_metrics() | counts.probability_metrics(threshold)

    @cached_property
    def ranked_edges(self) -> Pairs:
        """The held-out edges that are ranked among their rivals: all, or else a sample."""
        edges = self.test[self.labels]
        if self.listed:
            most_rivals = _MOST_RIVALS_IF_LISTED
        else:
            most_rivals = max(_MOST_RIVALS, 2 * self.training.n_edges)
        rivals_per_edge = sum(self.answers.space.shape)
        if not self.large_sparse or rivals_per_edge * len(edges) <= most_rivals:
            return edges
        rng = np.random.default_rng(self.training.seed)
        size = max(1, most_rivals // rivals_per_edge)
        return edges[rng.choice(len(edges), size, replace=False)]

    def rank_metrics(self, prediction: Prediction) -> dict[str, float]:
        """Filtered ranks: each edge is ranked among the non-edges of its row, and of its column."""
        rows, cols = self.ranked_edges.ends
        edge_scores = prediction.at(self.ranked_edges)
        matrix = None if self.large_sparse else self._non_edge_matrix(prediction)
        n_parts = math.ceil(len(rows) * max(self.answers.space.shape) / _RIVALS_AT_ONCE)
        n_above, n_tied = [], []
        for lines, in_rows in ((rows, True), (cols, False)):
            for part in np.array_split(np.arange(len(lines)), n_parts):
                if matrix is None:
                    leads = self._non_edge_lines(prediction, lines[part], in_rows)
                else:
                    leads = (matrix if in_rows else matrix.T)[lines[part]]
                leads -= edge_scores[part, None]  # (edge, rival): by how much the rival is ahead
                margins = _TIE_TOLERANCE * np.abs(edge_scores[part, None])
                n_above.append((leads > margins).sum(axis=1))
                n_tied.append((np.abs(leads) <= margins).sum(axis=1))
        return metrics.rank_metrics(np.concatenate(n_above), np.concatenate(n_tied))

    def weight_metrics(self, prediction: Prediction) -> dict[str, float]:
        """Only a forecast predicts weights."""
        return {}

    def top_edges(self, prediction: Prediction, count: int, local: bool) -> Arrays:
        """The best-scored pairs that are known not to be edges. `local` is the method's."""
        if self.large_sparse:
            pairs = self._likely_non_edges(prediction, local)
            scores = prediction.at(pairs)
        else:
            pairs = self._non_edges
            scores = self._scores_of_non_edges(prediction)
        best = highest(scores, count)
        sources, targets = pairs.space.vertices_at(*pairs[best].ends)
        return {"top_source": sources, "top_target": targets, "top_score": scores[best]}

    # In a dense graph, every non-edge is scored.

    @cached_property
    def _is_non_edge(self) -> np.ndarray:
        """A mask in the shape of the graph's weights."""
        graph = self.answers
        return (graph.weights == 0) & ~graph.space.is_loop(*graph.pairs.ends)

    @cached_property
    def _non_edges(self) -> Pairs:
        return self.answers.pairs[self._is_non_edge[0]]

    def _scores_of_non_edges(self, prediction: Prediction) -> np.ndarray:
        if prediction not in self._non_edge_scores:
            self._non_edge_scores[prediction] = prediction.at(self._non_edges)
        return self._non_edge_scores[prediction]

    def _non_edge_matrix(self, prediction: Prediction) -> np.ndarray:
        """(row, col): the scores of the non-edges, and NaN elsewhere."""
        scores = np.full(self.answers.weights.shape, np.nan)
        scores[self._is_non_edge] = self._scores_of_non_edges(prediction)
        return self.answers.with_weights(scores).to_array()[0]

    # In a large sparse graph, only some are.

    def _non_edge_lines(
        self, prediction: Prediction, lines: np.ndarray, in_rows: bool
    ) -> np.ndarray:
        """(line, rival): these rows, or these columns, of the `_non_edge_matrix`."""
        space = self.answers.space
        if in_rows:
            sources, targets = space.row_vertices[lines, None], space.col_vertices
        else:
            sources, targets = space.row_vertices, space.col_vertices[lines, None]
        sources, targets = np.broadcast_arrays(sources, targets)
        pairs = Pairs.between(sources.ravel(), targets.ravel(), space)
        is_non_edge = (self.answers.at(pairs) == 0) & (sources != targets).ravel()
        return np.where(is_non_edge, prediction.at(pairs), np.nan).reshape(sources.shape)

    @cached_property
    def _near_pairs(self) -> Pairs:
        return candidates.near_pairs(self.training)

    @cached_property
    def _held_out_at_hubs(self) -> Pairs:
        assert self.held_out_among is not None
        pairs = self.held_out_among(candidates.with_a_hub(self.training))
        return pairs[self.answers.at(pairs) == 0]

    def _likely_non_edges(self, prediction: Prediction, local: bool) -> Pairs:
        if local:
            pairs = self._near_pairs
        else:
            pairs = candidates.with_longest_factors(prediction, self.answers.space)
        if prediction.suggested is not None:
            pairs |= prediction.suggested
        return pairs[self.answers.at(pairs) == 0]
