"""One graph under one split: what methods train on, and what they are judged by."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jointembed.analyses.links.methods import Prediction, highest, spectrum
from jointembed.analyses.links.split import Split, Training
from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays

# A large sparse graph's top edges are sought among the pairs of this many vertices.
LEADING_VERTICES = 500
MOST_SHOWN = 200  # vertices
SINGULAR_VALUES = 20
BIN_EDGES = np.linspace(0, 1, 21)


@dataclass(frozen=True, eq=False)
class Trial:
    graph: Block
    training: Training
    test: Pairs
    sampled: bool

    @classmethod
    def of(cls, graph: Block, split: Split, key: int) -> "Trial":
        return cls(graph, split.training(graph, key), split.test_pairs(graph, key), split.sampled)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.graph.at(self.test) == 1

    def top_edges(self, prediction: Prediction, count: int) -> tuple[Pairs, np.ndarray]:
        """The top-scoring pairs that are known not to be edges, and their scores."""
        absent = self._likely_absent(prediction) if self.sampled else self._all_absent
        scores = prediction.at(absent)
        best = highest(scores, count)
        return absent[best], scores[best]

    @cached_property
    def _all_absent(self) -> Pairs:
        pairs = self.graph.pairs[self.graph.weights.ravel() == 0]
        return pairs[np.not_equal(*pairs.ends)]

    def _likely_absent(self, prediction: Prediction) -> Pairs:
        """Only vertices with long vectors can have large products."""
        lengths = np.abs(prediction.left * prediction.right).sum(axis=1)
        pairs = Pairs.among(np.sort(highest(lengths, LEADING_VERTICES)), self.graph.n_vertices)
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
        return Pairs.among(self._shown, self.trial.graph.n_vertices)

    def of_graph(self) -> Arrays:
        trial = self.trial
        return {
            "example_vertex": self._shown,
            "example_input": self._matrix(trial.graph.at(self._pairs)),
            "example_tested": self._matrix(trial.test.find(self._pairs)[1]) == 1,
        }

    def singular_values(self) -> Arrays:
        count = min(SINGULAR_VALUES, self.trial.graph.n_vertices)
        values, _ = spectrum(self.trial.training, count, tolerance=1e-2)  # enough for a picture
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
        rows, cols = np.triu_indices(len(matrix), k=1)
        matrix[rows, cols] = matrix[cols, rows] = values
        return matrix
