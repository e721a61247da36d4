"""What the report's pictures need of a trial, at a size that does not grow with its graph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jointembed.analyses.links.evaluation.trial import Trial
from jointembed.analyses.links.methods.factorisations import truncated_svd
from jointembed.analyses.links.methods.prediction import Prediction
from jointembed.analyses.links.metrics import highest
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays

# More of each give finer pictures, and a larger result.
MOST_SHOWN_VERTICES = 200  # along each side of a matrix
MOST_SINGULAR_VALUES = 20
HISTOGRAM_EDGES = np.linspace(0, 1, 21)


@dataclass(frozen=True, eq=False)
class ExampleGraph:
    """Its methods give values for the variables `example_*`, by name."""

    trial: Trial

    def of_graph(self) -> Arrays:
        _, is_tested = self.trial.test.find(self._pairs)
        return {
            "example_vertex": self._row_vertices,
            "example_col_vertex": self._col_vertices,
            "example_input": self._matrix(self.trial.answers.at(self._pairs)),
            "example_tested": self._matrix(is_tested) == 1,
        }

    def singular_values(self) -> Arrays:
        training = self.trial.training
        count = min(MOST_SINGULAR_VALUES, *training.space.shape)
        values = truncated_svd(training, count, tolerance=1e-2).values  # enough for a picture
        return {"example_singular_values": np.abs(values)}

    def of_prediction(self, prediction: Prediction) -> Arrays:
        scores, labels = prediction.at(self.trial.test).clip(0, 1), self.trial.labels
        of_non_edges, _ = np.histogram(scores[~labels], HISTOGRAM_EDGES)
        of_edges, _ = np.histogram(scores[labels], HISTOGRAM_EDGES)
        values = {
            "example_scores": self._matrix(prediction.at(self._pairs)),
            "example_histogram": np.stack([of_non_edges, of_edges]),
        }
        if prediction.embedding is not None:
            values["example_embedding"] = prediction.embedding[self._row_vertices]
        if prediction.curve is not None:
            values["example_training_loss"] = prediction.curve
        return values

    @cached_property
    def _row_vertices(self) -> np.ndarray:
        return self._shown_of(self.trial.answers.space.row_vertices)

    @cached_property
    def _col_vertices(self) -> np.ndarray:
        return self._shown_of(self.trial.answers.space.col_vertices)

    def _shown_of(self, vertices: np.ndarray) -> np.ndarray:
        """Those that are shown, ascending."""
        count = min(len(vertices), MOST_SHOWN_VERTICES)
        if self.trial.large_sparse:  # evenly spaced vertices would have hardly an edge among them
            degrees = self.trial.training.neighbours.sum(axis=0)
            return np.sort(vertices[highest(degrees[vertices], count)])
        return vertices[np.arange(count) * len(vertices) // count]

    @cached_property
    def _pairs(self) -> Pairs:
        shown = np.union1d(self._row_vertices, self._col_vertices)
        return Pairs.among(shown, self.trial.answers.space)

    def _matrix(self, values: np.ndarray) -> np.ndarray:
        """From the `values` of the shown pairs, their matrix, with NaN for the self-loops."""
        matrix = np.full((len(self._row_vertices), len(self._col_vertices)), np.nan, np.float32)
        sources, targets = self._pairs.space.vertices_at(*self._pairs.ends)
        rows = np.searchsorted(self._row_vertices, sources)
        cols = np.searchsorted(self._col_vertices, targets)
        matrix[rows, cols] = values
        if self._pairs.space.symmetric:
            matrix[cols, rows] = values
        return matrix
