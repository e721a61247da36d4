"""Cross-validation, for every prediction of a trait.

`FoldFeatures` fits a feature map without each fold's graphs, and gives the features of all graphs.
`cross_validate` hands those to each `Contender`, which predicts the graphs that were held out.

| Input        | `FoldFeatures`             | Its feature map |
|--------------|----------------------------|-----------------|
| A fit        | `refitting.EmbeddingFolds` | `EmbeddingMap`  |
| A collection | `all_pairs.KernelFolds`    | `KernelMap`     |
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from jointembed.analyses.inference.learning import Fold, Learner, LearningTask
from jointembed.graphs import Graphs
from jointembed.runner import Runner


class FoldInputs(NamedTuple):
    """One fold, with each set of features that a contender may read."""

    mapped: Fold  # what the feature map makes of the graphs
    total_weight: Fold  # a single feature, as a baseline
    plain_pairs: Fold | None = None  # a kernel's baseline: the pairs as they are


class FinalFeatures(NamedTuple):
    """The features of a map that was fitted to all graphs, for the model that a result stores."""

    fold: Fold  # which holds out no graph
    # From slopes (feature, output), or None if there are none: the feature map's `to_dataset`
    # with those slopes.
    to_dataset: Callable[[np.ndarray | None], xr.Dataset]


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
    def by_fold(self, task: LearningTask, fold_of_graph: np.ndarray) -> Iterator[FoldInputs]:
        """Each fold in turn. `fold_of_graph` (graph,) numbers the folds from 0."""

    @abstractmethod
    def final(self, task: LearningTask) -> FinalFeatures | None:
        """The features as learnt from all graphs, or None if their map cannot be stored."""

    def for_test(self, task: LearningTask) -> dict[str, "FoldFeatures"]:
        """Other features, by name, to test the target on where these would give false findings."""
        return {}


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

    # Trains on a fold's known graphs, and predicts those that are held out.
    predict: Callable[[Fold], TraitPredictions]
    # Picks the features that it learns from.
    reads: Callable[[FoldInputs], Fold | None] = lambda inputs: inputs.mapped


def cross_validate(
    features: FoldFeatures,
    task: LearningTask,
    fold_of_graph: np.ndarray,
    contenders: Mapping[str, Contender],
) -> dict[str, TraitPredictions]:
    """Each contender's predictions for all graphs, each made while its graph was held out.

    The contenders take their turns within a fold, so that its features are computed only once and
    need not be kept.
    """
    predictions: dict[str, TraitPredictions] = {}
    for inputs in features.by_fold(task, fold_of_graph):
        for name, contender in contenders.items():
            fold = contender.reads(inputs)
            assert fold is not None  # only a kernel has `plain_pairs`
            of_fold = contender.predict(fold)
            if name not in predictions:
                predictions[name] = _blank_like(of_fold, len(fold_of_graph))
            for whole, part in zip(predictions[name], of_fold, strict=True):
                if whole is not None:
                    whole[fold.held_out] = part
    return predictions


def p_value_on(
    features: Iterable[FoldFeatures],
    task: LearningTask,
    fold_of_graph: np.ndarray,
    new_learner: Callable[[], Learner],
) -> float:
    """The largest p-value of a learner on any of the `features`, each cross-validated anew."""
    p_values = []
    for each in features:
        learner = new_learner()
        for inputs in each.by_fold(task, fold_of_graph):
            learner.learn(inputs.mapped)
        p_values.append(learner.p_value())
    return max(p_values)


def _blank_like(example: TraitPredictions, n_graphs: int) -> TraitPredictions:
    values = np.zeros(n_graphs, example.values.dtype)
    if example.probabilities is None:
        return TraitPredictions(values)
    shape = n_graphs, example.probabilities.shape[1]
    return TraitPredictions(values, np.zeros(shape), np.zeros(shape))
