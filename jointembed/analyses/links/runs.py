"""Every method and rank on a few trials, recorded as the arrays of `Variables`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from jointembed.analyses.links import ranking
from jointembed.analyses.links.methods import Prediction, Unpredictable
from jointembed.analyses.links.study import Variables
from jointembed.analyses.links.trial import Example, Trial
from jointembed.graphs.passes import Arrays

# What numerical libraries raise when one graph is beyond them.
RUN_FAILURES = (Unpredictable, ArithmeticError, RuntimeError, ValueError)
# Their scores are no product of long vectors, so a large graph's top edges are sought otherwise.
_LOCAL_METHODS = ("degree", "adamic-adar", "katz", "bernoulli", "stack")

# Given a method and a rank, the function that predicts the trial at a position.
Predict = Callable[[str, int], Callable[[int], Prediction]]


class Runs:
    def __init__(
        self, variables: Variables, trials: list[Trial], n_examples: int, details: bool
    ) -> None:
        """The first `n_examples` trials are examples."""
        self.trials, self.settings = trials, variables.settings
        self.examples = [Example(trial) for trial in trials[:n_examples]]
        recorded = variables.outcomes | (variables.details if details else {})
        self.dims = {name: variable.dims for name, variable in recorded.items()}
        self.arrays = variables.blank(recorded, len(trials), n_examples)
        self.pool = ranking.Pool()

    def all(self, predict: Predict) -> Arrays:
        """The trials' part of each variable, and as `pool` their scores for `Pool.take`."""
        for graph, trial in enumerate(self.trials):
            self._record({"test_pairs": len(trial.test), "test_edges": trial.labels.sum()}, graph)
            self._record({"ranked_edges": len(trial.ranked)}, graph)
        for graph, example in enumerate(self.examples):
            self._record(example.of_graph(), graph)
            with suppress(*RUN_FAILURES):
                self._record(example.singular_values(), graph)
        for row, method in enumerate(self.settings.methods):
            if not self.settings.has_rank(method):
                self._run(predict(method, 0), (row, 0), method=row, rank=slice(None))
                continue
            for column, rank in enumerate(self.settings.ranks):
                self._run(predict(method, rank), (row, column), method=row, rank=column)
        reasons = self.arrays["reason"].astype(str)
        return self.arrays | {"reason": reasons, "pool": self.pool.table()}

    def _run(self, predict: Callable[[int], Prediction], run: tuple[int, int], **cell: Any) -> None:
        local = self.settings.methods[run[0]] in _LOCAL_METHODS
        for graph, trial in enumerate(self.trials):
            counts = None
            try:
                prediction = predict(graph)
                self._record(self._details(graph, prediction, local), graph, **cell)
                counts = trial.counts(scores := prediction.at(trial.test))
                metrics = trial.metrics(scores, counts, self.settings.threshold)
                self._record(metrics | trial.rank_metrics(prediction), graph, **cell)
            except RUN_FAILURES as error:
                self._record({"reason": str(error) or type(error).__name__}, graph, **cell)
            # A method that fails is pooled as if it gave every pair 0, so all have the same pairs.
            self.pool.add(run, (counts or trial.counts(np.zeros(len(trial.test)))).rounded())

    def _details(self, graph: int, prediction: Prediction, local: bool) -> Arrays:
        found = {"vertex_embedding": prediction.embedding, "training_loss": prediction.curve}
        if "top_score" in self.arrays:
            found |= self.trials[graph].top_edges(prediction, self.settings.top, local)
        if graph < len(self.examples):
            found |= self.examples[graph].of_prediction(prediction)
            found["example_training_loss"] = prediction.curve
        return {k: v for k, v in found.items() if v is not None and k in self.arrays}

    def _record(self, found: Arrays, graph: int, **cell: Any) -> None:
        """A value that is shorter than its place, like an embedding of low rank, comes first."""
        for name, value in found.items():
            where = [cell[dim] for dim in self.dims[name] if dim in cell]
            self.arrays[name][graph, *where, *map(slice, np.shape(value))] = value
