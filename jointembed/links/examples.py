"""What the pictures of a few example graphs need, at a size that does not grow with the graphs."""

import numpy as np

from jointembed.checkpoint import Arrays
from jointembed.links.factorisations import spectrum
from jointembed.links.pairs import Pairs, highest
from jointembed.links.prediction import Prediction
from jointembed.links.trial import Trial

MOST_SHOWN = 200  # vertices
SINGULAR_VALUES = 20
BIN_EDGES = np.linspace(0, 1, 21)


class Example:
    def __init__(self, trial: Trial) -> None:
        self._trial, n = trial, trial.n_vertices
        count = min(n, MOST_SHOWN)
        if trial.sparse:  # evenly spaced vertices would have hardly an edge among them
            self._shown = np.sort(highest(trial.training.matrix.sum(axis=0), count))
        else:
            self._shown = np.arange(count) * n // count
        self._pairs = Pairs.among(self._shown, n)

    def of_graph(self) -> Arrays:
        trial = self._trial
        return {
            "example_vertex": self._shown,
            "example_input": self._matrix(trial.weights.at(self._pairs)),
            "example_tested": self._matrix(np.isin(self._pairs.numbers, trial.test.numbers)) == 1,
        }

    def singular_values(self) -> Arrays:
        count = min(SINGULAR_VALUES, self._trial.n_vertices)
        values, _ = spectrum(self._trial.training, count, tolerance=1e-2)  # enough for a picture
        return {"example_singular_values": np.abs(values)}

    def of_prediction(self, prediction: Prediction) -> Arrays:
        scores, labels = prediction.at(self._trial.test).clip(0, 1), self._trial.labels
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
