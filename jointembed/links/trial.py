"""One graph under one split: what methods train on, and what they are judged by."""

from functools import cached_property

import numpy as np

from jointembed.blocks import Block
from jointembed.blocks.pairs import diagonal_pairs
from jointembed.links.pairs import Pairs, Weights, highest
from jointembed.links.prediction import Prediction
from jointembed.links.split import Split

# A large sparse graph's top edges are sought among the pairs of this many vertices.
LEADING_VERTICES = 500


class Trial:
    def __init__(self, graph: Block, split: Split, key: int) -> None:
        self.n_vertices = graph.n_vertices
        self.weights = Weights.of(graph)
        self.training = split.training(graph, key)
        self.test = split.test_pairs(self.weights, graph.n_vertices, key)
        self.labels = self.weights.at(self.test) == 1

    @property
    def sparse(self) -> bool:
        return self.weights.stored is not None

    def top_edges(self, prediction: Prediction, count: int) -> tuple[Pairs, np.ndarray]:
        """The top-scoring pairs that are known not to be edges, and their scores."""
        absent = self._likely_absent(prediction) if self.sparse else self._all_absent
        scores = prediction.at(absent)
        best = highest(scores, count)
        return absent[best], scores[best]

    @cached_property
    def _all_absent(self) -> Pairs:
        absent = self.weights.values == 0
        absent[diagonal_pairs(self.n_vertices)] = False
        return Pairs(np.flatnonzero(absent), self.n_vertices)

    def _likely_absent(self, prediction: Prediction) -> Pairs:
        """Only vertices with long vectors can have large products."""
        lengths = np.abs(prediction.left * prediction.right).sum(axis=1)
        pairs = Pairs.among(np.sort(highest(lengths, LEADING_VERTICES)), self.n_vertices)
        if prediction.suggested is not None:
            pairs |= prediction.suggested
        return pairs[self.weights.at(pairs) == 0]
