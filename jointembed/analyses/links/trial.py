"""One graph under one split: what methods train on, and what they are judged by."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from jointembed.analyses.links import candidates, ranking
from jointembed.analyses.links.methods import Prediction, singular_triplets
from jointembed.analyses.links.ranking import highest
from jointembed.analyses.links.split import Split
from jointembed.analyses.links.training import Training
from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays

# The scores that ranking a large graph's held-out edges may take, and under a listed split.
_RIVALS, _MOST_LISTED_RIVALS = 2**20, 2**28
_TIE = 1e-12
MOST_SHOWN = 200  # vertices
SINGULAR_VALUES = 20
BIN_EDGES = np.linspace(0, 1, 21)


@dataclass(frozen=True, eq=False)
class Trial:
    graph: Block
    training: Training
    test: Pairs
    sampled: bool
    listed: bool  # whether the split is from a file

    @classmethod
    def of(cls, graph: Block, split: Split, key: int) -> "Trial":
        answers, training = split.answers(graph, key), split.training(graph, key)
        return cls(answers, training, split.test_pairs(graph, key), split.sampled, split.is_listed)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.graph.at(self.test) == 1

    @cached_property
    def ranked(self) -> Pairs:
        """The held-out edges that are ranked among their rivals: all, or else a sample."""
        edges, n = self.test[self.labels], self.graph.n_vertices
        rivals = _MOST_LISTED_RIVALS if self.listed else max(_RIVALS, 2 * self.training.n_edges)
        if not self.sampled or 2 * n * len(edges) <= rivals:
            return edges
        rng = np.random.default_rng(self.training.seed)
        return edges[rng.choice(len(edges), max(1, rivals // (2 * n)), replace=False)]

    def counts(self, scores: np.ndarray) -> ranking.Counts:
        """From the scores of the test pairs."""
        return ranking.Counts.of(scores, self.labels)

    def metrics(self, scores: np.ndarray, counts: ranking.Counts, threshold: float) -> Arrays:
        from jointembed.analyses.links.metrics import evaluate

        return evaluate(scores, self.labels, counts, threshold)

    def rank_metrics(self, prediction: Prediction) -> Arrays:
        """Each ranked edge's rivals are the non-edges of its source, and then of its target."""
        (rows, cols), n = self.ranked.ends, self.graph.n_vertices
        own, counts = prediction.at(self.ranked), []
        if not self.sampled:
            scores = np.full(self.graph.weights.shape, np.nan)
            scores[self._absent] = self._absent_scores(prediction)
            matrix = self.graph.with_weights(scores).to_array()[0]
        for ends, outgoing in ((rows, True), (cols, False)):
            for at in np.array_split(np.arange(len(ends)), -(-len(ends) * n // _RIVALS)):
                if self.sampled:
                    lines = self._lines(prediction, ends[at], outgoing)
                else:
                    lines = (matrix if outgoing else matrix.T)[ends[at]]
                # Products of whole matrices and of single pairs round differently.
                margins = _TIE * np.abs(own[at, None])
                lines -= own[at, None]
                counts.append(
                    [(lines > margins).sum(axis=1), (np.abs(lines) <= margins).sum(axis=1)]
                )
        rivals = np.hstack(counts)
        return {
            "mrr": ranking.reciprocal_ranks(*rivals).mean(),
            "hits_at_10": ranking.hits(*rivals).mean(),
        }

    def top_edges(self, prediction: Prediction, count: int, local: bool) -> Arrays:
        """The top-scoring pairs that are known not to be edges, and their scores.

        In a large graph, those of a `local` method are sought among hubs and near neighbours.
        """
        absent = self._likely_absent(prediction, local) if self.sampled else self._all_absent
        scores = prediction.at(absent) if self.sampled else self._absent_scores(prediction)
        best = highest(scores, count)
        return self._top(absent[best], scores[best])

    def _top(self, pairs: Pairs, scores: np.ndarray) -> Arrays:
        return {"top_source": pairs.ends[0], "top_target": pairs.ends[1], "top_score": scores}

    def _absent_scores(self, prediction: Prediction) -> np.ndarray:
        """Kept while the prediction lives, since both its ranks and its top edges need them."""
        if prediction not in self._scored:
            self._scored[prediction] = prediction.at(self._all_absent)
        return self._scored[prediction]

    @cached_property
    def _scored(self) -> WeakKeyDictionary:
        return WeakKeyDictionary()

    @cached_property
    def _near_pairs(self) -> Pairs:
        return candidates.near_pairs(self.training)

    @cached_property
    def _absent(self) -> np.ndarray:
        return (self.graph.weights == 0) & np.not_equal(*self.graph.pairs.ends)

    @cached_property
    def _all_absent(self) -> Pairs:
        return self.graph.pairs[self._absent[0]]

    def _lines(self, prediction: Prediction, vertices: np.ndarray, outgoing: bool) -> np.ndarray:
        """(those vertices, vertex): the scores of their non-edges, and NaN elsewhere."""
        n = self.graph.n_vertices
        own, others = np.repeat(vertices, n), np.tile(np.arange(n), len(vertices))
        sources, targets = (own, others) if outgoing else (others, own)
        pairs = Pairs.between(sources, targets, self.graph.space)
        absent = (self.graph.at(pairs) == 0) & (own != others)
        return np.where(absent, prediction.at(pairs), np.nan).reshape(-1, n)

    def _likely_absent(self, prediction: Prediction, local: bool) -> Pairs:
        """Only vertices with long vectors can have large products."""
        lengths = np.abs(prediction.left * prediction.right).sum(axis=1)
        if self.graph.directed:
            lengths = np.sum(prediction.left**2 + prediction.right**2, axis=1)
        pairs = (
            self._near_pairs if local else candidates.among_leading(lengths, self.graph.directed)
        )
        if prediction.suggested is not None:
            pairs |= prediction.suggested
        return pairs[self.graph.at(pairs) == 0]


@dataclass(frozen=True, eq=False)
class Example:
    """What the pictures of a trial need, at a size that does not grow with its graph."""

    trial: Trial

    @cached_property
    def _shown(self) -> np.ndarray:
        n = self.trial.graph.n_vertices
        count = min(n, MOST_SHOWN)
        if self.trial.sampled:  # evenly spaced vertices would have hardly an edge among them
            return np.sort(highest(self.trial.training.matrix.sum(axis=0), count))
        return np.arange(count) * n // count

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs.among(self._shown, self.trial.graph.space)

    def of_graph(self) -> Arrays:
        trial = self.trial
        return {
            "example_vertex": self._shown,
            "example_input": self._matrix(trial.graph.at(self._pairs)),
            "example_tested": self._matrix(trial.test.find(self._pairs)[1]) == 1,
        }

    def singular_values(self) -> Arrays:
        count = min(SINGULAR_VALUES, self.trial.graph.n_vertices)
        values = singular_triplets(self.trial.training, count, 1e-2)[1]  # enough for a picture
        return {"example_singular_values": np.abs(values)}

    def of_prediction(self, prediction: Prediction) -> Arrays:
        scores, labels = prediction.at(self.trial.test).clip(0, 1), self.trial.labels
        counts = [np.histogram(scores[labels == label], BIN_EDGES)[0] for label in (False, True)]
        found = {
            "example_scores": self._matrix(prediction.at(self._pairs)),
            "example_histogram": np.stack(counts),
        }
        if prediction.embedding is not None:
            found["example_embedding"] = prediction.embedding[self._shown]
        return found

    def _matrix(self, values: np.ndarray) -> np.ndarray:
        matrix = np.full((len(self._shown),) * 2, np.nan, np.float32)
        rows, cols = (np.searchsorted(self._shown, ends) for ends in self._pairs.ends)
        matrix[cols, rows] = values
        matrix[rows, cols] = values  # every entry again, if the pairs are directed
        return matrix
