"""One task: every method and rank on a few graphs, which the worker reads itself."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from jointembed.analyses.links import methods
from jointembed.analyses.links.methods import Prediction, Unpredictable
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


@dataclass(frozen=True, eq=False)
class Batch:
    variables: Variables
    split: Split
    load: Load
    keys: np.ndarray
    n_examples: int  # so many of the first graphs are examples
    truth: xr.Dataset
    counts: methods.PairCounts | None
    joint_fits: dict[int, Arrays]  # by rank


def run_batch(batch: Batch) -> Arrays:
    """The batch's part of each of the variables."""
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

    def all(self) -> Arrays:
        for graph, trial in enumerate(self.trials):
            self._record({"test_pairs": len(trial.test), "test_edges": trial.labels.sum()}, graph)
        for graph, example in enumerate(self.examples):
            self._record(example.of_graph(), graph)
            with suppress(*_RUN_FAILURES):
                self._record(example.singular_values(), graph)
        for row, method in enumerate(self.settings.methods):
            if method in RANKLESS_METHODS:
                self._run(method, 0, method=row, rank=slice(None))
                continue
            for column, rank in enumerate(self.settings.ranks):
                self._run(method, rank, method=row, rank=column)
        return {**self.arrays, "reason": self.arrays["reason"].astype(str)}

    def _run(self, name: str, size: int, **cell: Any) -> None:
        trained = []
        if name == "sgd":
            # If they fail together, each is tried alone.
            with suppress(*_RUN_FAILURES, GpuMemoryError):
                trained = self._train([trial.training for trial in self.trials], size)
        for graph, trial in enumerate(self.trials):
            try:
                if name in ("svd", "nmf", "sgd") and not trial.training.n_edges:
                    raise Unpredictable("there are no edges to train on")
                prediction = (
                    trained[graph] if trained else self._predict(name, size, graph, trial.training)
                )
                self._record(self._details(graph, prediction), graph, **cell)
                self._record(self._metrics(trial, prediction), graph, **cell)
            except _RUN_FAILURES as error:
                self._record({"reason": str(error) or type(error).__name__}, graph, **cell)

    def _train(self, trainings: list[Training], rank: int) -> list[Prediction]:
        from jointembed.analyses.links.sgd import sgd

        return sgd(trainings, rank, self.settings, self.batch.split.sampled)

    def _predict(self, method: str, rank: int, graph: int, training: Training) -> Prediction:
        batch, top = self.batch, self.settings.top
        if method == "svd":
            return methods.svd(training, rank)
        if method == "nmf":
            return methods.nmf(training, rank)
        if method == "sgd":
            return self._train([training], rank)[0]
        if method == "truth":
            return methods.truth(batch.truth, graph)
        assert batch.counts is not None
        if method == "mean":
            return methods.mean(batch.counts, training, top)
        return methods.joint(batch.counts, batch.joint_fits[rank], graph, training, top)

    def _metrics(self, trial: Trial, prediction: Prediction) -> Arrays:
        from jointembed.analyses.links.metrics import evaluate

        return evaluate(prediction.at(trial.test), trial.labels, self.settings.threshold)

    def _details(self, graph: int, prediction: Prediction) -> Arrays:
        found = {"vertex_embedding": prediction.embedding, "training_loss": prediction.curve}
        if "top_score" in self.arrays:
            pairs, found["top_score"] = self.trials[graph].top_edges(prediction, self.settings.top)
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
