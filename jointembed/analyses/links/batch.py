"""One task: every method and rank on a few graphs, which the worker reads itself."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from jointembed.analyses.links import ranking, stack
from jointembed.analyses.links.features import Features
from jointembed.analyses.links.methods import Prediction, Unpredictable
from jointembed.analyses.links.predictors import Predictors, require_edges
from jointembed.analyses.links.settings import RANKLESS_METHODS
from jointembed.analyses.links.split import Split, Training
from jointembed.analyses.links.study import OUTCOMES, Variables
from jointembed.analyses.links.trial import Example, Trial
from jointembed.graphs.gpu import GpuMemoryError
from jointembed.graphs.passes import Arrays
from jointembed.graphs.products import torch_device
from jointembed.runner import Load, SharedLimit

# What numerical libraries raise when one graph is beyond them.
_RUN_FAILURES = (Unpredictable, ArithmeticError, RuntimeError, ValueError)

_LOCAL_METHODS = ("degree", "adamic-adar", "katz", "bernoulli", "stack")


@dataclass(frozen=True, eq=False)
class Batch:
    variables: Variables
    split: Split
    load: Load
    keys: np.ndarray
    n_examples: int  # so many of the first graphs are examples
    predictors: Predictors
    stacks: dict[int, Arrays]  # the model of `stack`, by rank


def run_batch(batch: Batch) -> Arrays:
    """The batch's part of each of the variables, and as `pool` its scores for `Pool.add`."""
    import torch

    torch_device(batch.variables.settings.device)  # its lack is an error, not a failed run
    with _torch_threads_restored(), np.errstate(all="ignore"):
        torch.set_num_threads(1)  # tasks already fill the cores
        graphs = zip(batch.load().singly(), batch.keys, strict=True)
        trials = [Trial.of(graph, batch.split, key) for graph, key in graphs]
        return _Runs(batch, trials).all()


@SharedLimit
def _torch_threads_restored() -> Callable[[], None]:
    import torch

    return partial(torch.set_num_threads, torch.get_num_threads())


class _Runs:
    def __init__(self, batch: Batch, trials: list[Trial]) -> None:
        self.batch, self.trials, self.settings = batch, trials, batch.variables.settings
        self.examples = [Example(trial) for trial in trials[: batch.n_examples]]
        variables = OUTCOMES | (batch.variables.details if batch.split.repeat == 0 else {})
        self.dims = {name: variable.dims for name, variable in variables.items()}
        self.arrays = batch.variables.blank(variables, len(trials), batch.n_examples)
        self.pool = ranking.Pool()

    def all(self) -> Arrays:
        for graph, trial in enumerate(self.trials):
            self._record({"test_pairs": len(trial.test), "test_edges": trial.labels.sum()}, graph)
            self._record({"ranked_edges": len(trial.ranked)}, graph)
        for graph, example in enumerate(self.examples):
            self._record(example.of_graph(), graph)
            with suppress(*_RUN_FAILURES):
                self._record(example.singular_values(), graph)
        for row, method in enumerate(self.settings.methods):
            if method in RANKLESS_METHODS:
                self._run(method, 0, (row, 0), method=row, rank=slice(None))
                continue
            for column, rank in enumerate(self.settings.ranks):
                self._run(method, rank, (row, column), method=row, rank=column)
        return {
            **self.arrays,
            "reason": self.arrays["reason"].astype(str),
            "pool": self.pool.table(),
        }

    def _run(self, name: str, size: int, run: tuple[int, int], **cell: Any) -> None:
        trained = []
        if name == "sgd":
            # If they fail together, each is tried alone.
            with suppress(*_RUN_FAILURES, GpuMemoryError):
                trained = self._train([trial.training for trial in self.trials], size)
        for graph, trial in enumerate(self.trials):
            # A method that fails is pooled as if it gave every pair 0, so all have the same pairs.
            counts = ranking.Counts(
                *np.array([[0], [trial.labels.sum()], [len(trial.test)]], float)
            )
            try:
                if name == "sgd":
                    require_edges(trial.training)
                prediction = (
                    trained[graph] if trained else self._predict(name, size, graph, trial.training)
                )
                self._record(self._details(graph, prediction, name), graph, **cell)
                scores = prediction.at(trial.test)
                counts = ranking.Counts.of(scores, trial.labels)
                self._record(self._metrics(trial, prediction, scores, counts), graph, **cell)
            except _RUN_FAILURES as error:
                self._record({"reason": str(error) or type(error).__name__}, graph, **cell)
            self.pool.add(run, counts.rounded())

    def _train(self, trainings: list[Training], rank: int) -> list[Prediction]:
        from jointembed.analyses.links.sgd import sgd

        return sgd(trainings, rank, self.settings, self.batch.split.sampled)

    def _predict(self, method: str, rank: int, graph: int, training: Training) -> Prediction:
        if method == "sgd":
            return self._train([training], rank)[0]
        if method == "stack":
            learnt = self.batch.predictors
            suggested = learnt.counts and learnt.counts.suggestions(training, learnt.top)
            features = Features(learnt, rank, graph, training)
            return stack.predict(self.batch.stacks[rank], features, suggested)
        return self.batch.predictors.predict(method, rank, graph, training)

    def _metrics(
        self, trial: Trial, prediction: Prediction, scores: np.ndarray, counts: ranking.Counts
    ) -> Arrays:
        from jointembed.analyses.links.metrics import evaluate

        found = evaluate(scores, trial.labels, counts, self.settings.threshold)
        rivals = trial.rivals(prediction)
        ranks = {"mrr": ranking.reciprocal_ranks(*rivals), "hits_at_10": ranking.hits(*rivals)}
        return found | {name: each.mean() for name, each in ranks.items()}

    def _details(self, graph: int, prediction: Prediction, method: str) -> Arrays:
        found = {"vertex_embedding": prediction.embedding, "training_loss": prediction.curve}
        if "top_score" in self.arrays:
            wanted = prediction, self.settings.top, method in _LOCAL_METHODS
            pairs, found["top_score"] = self.trials[graph].top_edges(*wanted)
            found["top_source"], found["top_target"] = pairs.ends
        if graph < len(self.examples):
            found |= self.examples[graph].of_prediction(prediction)
            found["example_training_loss"] = prediction.curve
        return {k: v for k, v in found.items() if v is not None and k in self.arrays}

    def _record(self, found: Arrays, graph: int, **cell: Any) -> None:
        """A value that is shorter than its place, like an embedding of low rank, comes first."""
        for name, value in found.items():
            where = [cell[dim] for dim in self.dims[name] if dim in cell]
            self.arrays[name][graph, *where, *map(slice, np.shape(value))] = value
