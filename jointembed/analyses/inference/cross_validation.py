"""Cross-validation, for every prediction of a trait.

`FoldFeatures` fits a feature map without each fold's graphs, and gives the features of all graphs.
`cross_validate` hands those to each `Contender`, which predicts the graphs that were held out. Both
happen in tasks, and only the predictions come back to the driver.

| Input        | `FoldFeatures`             | Its feature map |
|--------------|----------------------------|-----------------|
| A fit        | `refitting.EmbeddingFolds` | `EmbeddingMap`  |
| A collection | `all_pairs.KernelFolds`    | `KernelMap`     |
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jointembed.analyses.inference.learning import Fold, Learner, LearnerFit, LearningTask
from jointembed.features.kernel import KernelMap
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays, Checkpoint, step_name
from jointembed.runner import LocalRunner, Runner, Shared, Task, in_order

_FOR_TEST = "for_test."  # begins the names of a test's sums, among a task's arrays


class FoldInputs(NamedTuple):
    """One fold, with each set of features that a contender may read."""

    mapped: Fold  # what the feature map makes of the graphs
    total_weight: Fold  # a single feature, as a baseline
    plain_pairs: Fold | None = None  # a kernel's baseline: the pairs as they are


class FinalFeatures(NamedTuple):
    """The features of a map that was fitted to all graphs, for the model that a result stores."""

    fold: Fold  # which holds out no graph
    kernel: KernelMap | None = None
    mixes: np.ndarray | None = None  # of that kernel, as `KernelFeatures` has them


class FoldPlan(NamedTuple):
    """How the folds are cut into tasks."""

    batches: list[range]  # the numbers of the folds in each task
    # From one of those, a task that gives each fold's `FoldInputs` in turn.
    inputs: Callable[[range], Task]
    checkpoint: Checkpoint  # of these features alone
    # Whether `inputs` and `FoldFeatures.final` wait for passes before they give their task.
    waits: bool = False


class FoldFeatures(ABC):
    """The features of a sample's graphs in each fold, learnt without the fold's own graphs."""

    # Whether the features are coordinates in a kernel's space. There are then about as many as
    # there are graphs, and each fold has `plain_pairs` too.
    of_kernel: bool
    fixed: bool  # whether every fold has the same features, so that shortcuts apply
    supervised: bool  # whether they depend on the training targets, so that only ridge suits them
    graphs: Graphs | None  # the sample's graphs, if they are at hand
    runner: Runner

    @abstractmethod
    def plan(self, task: LearningTask, fold_of_graph: np.ndarray) -> FoldPlan:
        """`fold_of_graph` (graph,) numbers the folds from 0."""

    @abstractmethod
    def final(self, task: LearningTask) -> Task | None:
        """A task that gives the `FinalFeatures`, or None if their map cannot be stored."""

    @abstractmethod
    def to_dataset(self, final: FinalFeatures, slopes: np.ndarray | None) -> xr.Dataset:
        """That map's `to_dataset`, with the `slopes` (feature, output) if there are any."""

    def for_test(self, task: LearningTask) -> dict[str, "FoldFeatures"]:
        """Other features, by name, to test the target on where these would give false findings."""
        return {}


def in_batches(n_folds: int, size: int) -> list[range]:
    return [range(start, min(start + size, n_folds)) for start in range(0, n_folds, size)]


class TraitPredictions(NamedTuple):
    values: np.ndarray  # (graph,): a number, or the number of a class
    probabilities: np.ndarray | None = None  # (graph, class)
    # (graph, class): log probabilities without the classes' frequencies in training. Those differ
    # from fold to fold, and always against the class that is held out. So only the evidence can be
    # compared between folds.
    evidence: np.ndarray | None = None

    def of_graphs(self, chosen: np.ndarray) -> "TraitPredictions":
        return TraitPredictions._make(None if part is None else part[chosen] for part in self)


@dataclass(frozen=True)
class Contender:
    """The model under test, or one of the baselines that it is compared with."""

    learner: Learner | None  # None for one that `predict` trains by itself
    # Predicts the held-out graphs of a fold, from what the learner made of it.
    predict: Callable[[Fold, LearnerFit | None], TraitPredictions]
    reads: str = "mapped"  # the field of `FoldInputs` that it learns from


class FinalModel(NamedTuple):
    features: FinalFeatures
    fit: LearnerFit


class Validation(NamedTuple):
    predictions: dict[str, TraitPredictions]  # for all graphs, each made while it was held out
    for_test: Arrays  # the model's sums, for `Learner.p_value`
    final: FinalModel | None


def cross_validate(
    features: FoldFeatures,
    task: LearningTask,
    fold_of_graph: np.ndarray,
    contenders: Mapping[str, Contender],
    final_learner: Learner | None = None,
) -> Validation:
    """With a `final_learner`, that is trained on all graphs while the folds run.

    The keys of the `contenders` are the prefixes of their variables, and the model's is empty.
    They take their turns within a fold, so that its features are computed only once and
    need not be kept.
    """
    plan = features.plan(task, fold_of_graph)
    shared = Shared.value(contenders)
    study = step_name("study", task.design.terms.matrix, task.targets, task.units, fold_of_graph)
    steps: list[str | None] = [
        step_name("predictions", study, list(contenders), batch) for batch in plan.batches
    ]
    if final_learner:
        steps.append(None)

    def task_at(position: int) -> Task:
        if steps[position] is None:
            return Task(_trained, final_learner, features.final(task))
        return Task(_predictions, shared, plan.inputs(plan.batches[position]))

    def result_at(position: int) -> Any:
        return in_order(features.runner, [task_at(position)], "learning")[0]

    if plan.waits:  # then one batch is finished and saved before the next is begun
        by_batch = plan.checkpoint.compute(LocalRunner(), steps, partial(Task, result_at), "folds")
    else:
        by_batch = plan.checkpoint.compute(features.runner, steps, task_at, "folds")
    model = by_batch.pop() if final_learner else None
    sums = _added({k: v for k, v in each.items() if k.startswith(_FOR_TEST)} for each in by_batch)
    in_graph_order = np.argsort(np.argsort(fold_of_graph, kind="stable"))

    def of_all_graphs(name: str) -> np.ndarray | None:
        if name not in by_batch[0]:
            return None
        return np.concatenate([arrays[name] for arrays in by_batch])[in_graph_order]

    predictions = {
        prefix: TraitPredictions._make(of_all_graphs(prefix + k) for k in TraitPredictions._fields)
        for prefix in contenders
    }
    return Validation(predictions, {k.removeprefix(_FOR_TEST): v for k, v in sums.items()}, model)


def p_value_on(
    features: Iterable[FoldFeatures],
    task: LearningTask,
    fold_of_graph: np.ndarray,
    tested: Contender,
) -> float:
    """The largest p-value of a contender on any of the `features`, each cross-validated anew."""
    assert tested.learner is not None
    validations = (cross_validate(each, task, fold_of_graph, {"": tested}) for each in features)
    return max(tested.learner.p_value(validation.for_test) for validation in validations)


def _predictions(contenders: Mapping[str, Contender], folds: Iterable[FoldInputs]) -> Arrays:
    """One task: the held-out graphs' predictions, fold after fold, and its part of the sums."""
    parts: dict[str, list[np.ndarray]] = {}
    for_test = []
    for inputs in folds:
        for prefix, contender in contenders.items():
            fold = getattr(inputs, contender.reads)
            fit = contender.learner.learn(fold) if contender.learner else None
            if not prefix and fit and fit.for_test:
                for_test.append({_FOR_TEST + k: v for k, v in fit.for_test.items()})
            for name, values in contender.predict(fold, fit)._asdict().items():
                if values is not None:
                    parts.setdefault(prefix + name, []).append(values)
    return {name: np.concatenate(values) for name, values in parts.items()} | _added(for_test)


def _trained(learner: Learner, features: FinalFeatures | None) -> FinalModel | None:
    return FinalModel(features, learner.learn(features.fold)) if features else None


def _added(parts: Iterable[Arrays]) -> Arrays:
    sums: Arrays = {}
    for part in parts:
        for name, values in part.items():
            sums[name] = sums.get(name, 0) + values
    return sums
