"""Fitting an embedding again on some of its graphs: for folds, and for bootstrap samples."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference.cross_validation import (
    FinalFeatures,
    FoldFeatures,
    FoldInputs,
    FoldPlan,
    in_batches,
)
from jointembed.analyses.inference.learning import Fold, LearningTask
from jointembed.analyses.inference.sample import Sample
from jointembed.design.draws import bootstrap
from jointembed.errors import InputError
from jointembed.features.embedding import EmbeddingMap
from jointembed.features.settings import EmbedSettings
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays, Checkpoint, step_name
from jointembed.models.joint import JointModel
from jointembed.runner import LocalRunner, Runner, Task

# Up to this size, one task does a whole fold or resample. That saves a round trip to the workers
# for each pass, but each task holds all the graphs. Above it, the workers share each pass.
SMALL_BYTES = 2**27
# Fits of less than this are mostly Python, and in threads they would only contend for the GIL.
_TINY_BYTES = 2**22
# With more folds than this, as when one graph is left out at a time, a task learns from several.
_MOST_TASKS = 128

# From the graphs, the unfitted map and the refit's number: what to keep, with `converged`.
_Refit = Callable[[Graphs, EmbeddingMap, int], Arrays]


class ResampledFit(NamedTuple):
    """A Joint Embedding of a bootstrap sample."""

    drawn: np.ndarray  # (draw,): positions in the sample
    sides: np.ndarray  # as those of `JointModel`
    loadings: np.ndarray  # (draw, component)


@dataclass
class Refitter:
    """The way from a fit back to its graphs. Each refit is a step of the `checkpoint`."""

    sample: Sample
    collection: Graphs | None  # the one that was embedded, if it is at hand
    refits: bool  # whether the embedding can be, and is to be, fitted again
    runner: Runner
    checkpoint: Checkpoint
    converged: list[bool] = field(default_factory=list)  # of each refit so far

    @cached_property
    def graphs(self) -> Graphs | None:
        """The sample's graphs, in its order."""
        if self.collection is None:
            return None
        return self.collection.without_covariates().take(self._positions)

    def without_each_fold(self, fold_of_graph: np.ndarray) -> Iterator[np.ndarray]:
        """For each fold, all graphs' features (graph, feature) in a fit that left it out."""
        assert self.graphs is not None
        refit = partial(_without_fold, fold_of_graph)
        step = self._step_name("folds", fold_of_graph)
        if self._unfitted.can_share_passes(self.graphs):
            fits = self._in_shared_passes(refit, step, fold_of_graph)
        else:
            fits = self._separately(refit, step, fold_of_graph.max() + 1, "folds")
        for arrays in fits:
            self.converged.append(bool(arrays["converged"]))
            yield arrays["features"]

    def on_resamples(self, units: np.ndarray, count: int, seed: int) -> Iterator[ResampledFit]:
        """The fits of `count` bootstrap samples of the `units` (graph,)."""
        refit = partial(_on_resample, units, seed)
        step = self._step_name("resamples", np.append(units, seed))
        for arrays in self._separately(refit, step, count, "resamples"):
            self.converged.append(bool(arrays["converged"]))
            yield ResampledFit(arrays["drawn"], arrays["sides"], arrays["loadings"])

    def _separately(self, refit: _Refit, step: str, count: int, activity: str) -> Iterator[Arrays]:
        """Either the refits run side by side, or they take turns and share out their passes."""
        assert self.graphs is not None
        graphs, over_refits = self.graphs, self.runner
        if graphs.nbytes > SMALL_BYTES:
            over_refits = LocalRunner()
        else:
            graphs = graphs.on(LocalRunner())
            if graphs.nbytes < _TINY_BYTES and isinstance(self.runner, LocalRunner):
                over_refits = LocalRunner()
        task = partial(
            _remembered,
            refit=refit,
            graphs=graphs,
            unfitted=self._unfitted,
            checkpoint=self.checkpoint,
            step=step,
        )
        return over_refits.map(task, range(count), activity)

    def _in_shared_passes(
        self, refit: _Refit, step: str, fold_of_graph: np.ndarray
    ) -> Iterator[Arrays]:
        assert self.graphs is not None
        graphs, unfitted = self.graphs, self._unfitted
        shared = unfitted.without_each_fold(graphs, fold_of_graph, self.checkpoint.under(step))
        for fold, arrays in enumerate(shared):
            if arrays is None:  # this fold needs a fit of its own
                yield _remembered(fold, refit, graphs, unfitted, self.checkpoint, step)
            else:
                yield arrays

    def _step_name(self, activity: str, plan: np.ndarray) -> str:
        return step_name(activity, self._unfitted.settings.model_dump_json(), self._positions, plan)

    @cached_property
    def _positions(self) -> np.ndarray:
        assert self.collection is not None
        return self.collection.ids.get_indexer(self.sample.covariates.index)

    @cached_property
    def _unfitted(self) -> EmbeddingMap:
        fit = self.sample.fit
        settings = schema.embedding_settings(fit)
        if "component" in fit.sizes:  # the number that 'auto' chose, so that refits can be compared
            settings["n_components"] = fit.sizes["component"]
        return EmbeddingMap(EmbedSettings.build(settings))


class EmbeddingFolds(FoldFeatures):
    """Each fold fits the `EmbeddingMap` again or, without refits, keeps the fit's own features."""

    of_kernel = False
    supervised = False

    def __init__(self, refitter: Refitter) -> None:
        self.fixed = not refitter.refits
        self.graphs = refitter.graphs
        self.runner = refitter.runner
        self._refitter = refitter
        self._sample = refitter.sample

    def plan(self, task: LearningTask, fold_of_graph: np.ndarray) -> FoldPlan:
        n_folds, fit = fold_of_graph.max() + 1, self._sample.fit
        if self.fixed:
            by_fold = [fit["features"].values] * n_folds
        else:
            by_fold = list(self._refitter.without_each_fold(fold_of_graph))

        def inputs(batch: range) -> Task:
            features = {number: by_fold[number] for number in batch}
            return Task(_fold_inputs, features, self._sample.total_weight, fold_of_graph)

        step = step_name("features", fit["features"].values)
        batches = in_batches(n_folds, math.ceil(n_folds / _MOST_TASKS))
        return FoldPlan(batches, inputs, self._refitter.checkpoint.under(step))

    def final(self, task: LearningTask) -> Task | None:
        """The fit's own features. None if it has been cut so that it cannot embed new graphs."""
        if self._stored_map is None:
            return None
        all_graphs = np.ones(len(self._sample), bool)
        return Task(FinalFeatures, Fold(self._sample.fit["features"].values, all_graphs))

    def to_dataset(self, final: FinalFeatures, slopes: np.ndarray | None) -> xr.Dataset:
        assert self._stored_map is not None
        if slopes is None:
            return self._stored_map
        return self._stored_map.assign(feature_slope=(("feature", "output"), slopes))

    @cached_property
    def _stored_map(self) -> xr.Dataset | None:
        fit = self._sample.fit
        try:
            stored_map = EmbeddingMap.from_dataset(fit).to_dataset()
        except InputError:
            return None
        for dim in list(stored_map.dims):
            if dim in fit.indexes and dim != "vertex":  # components and features keep their numbers
                stored_map = stored_map.assign_coords({dim: fit[dim].values})
        stored_map["feature_mean"] = "feature", fit["features"].values.mean(axis=0)
        stored_map["feature_spread"] = "feature", fit["features"].values.std(axis=0)
        return stored_map


def _fold_inputs(
    features: dict[int, np.ndarray], total_weight: np.ndarray, fold_of_graph: np.ndarray
) -> list[FoldInputs]:
    """For the folds that have `features`, by their numbers."""
    inputs = []
    for number, of_fold in features.items():
        training = fold_of_graph != number
        inputs.append(FoldInputs(Fold(of_fold, training), Fold(total_weight, training)))
    return inputs


def _remembered(
    number: int,
    refit: _Refit,
    graphs: Graphs,
    unfitted: EmbeddingMap,
    checkpoint: Checkpoint,
    step: str,
) -> Arrays:
    """The refit with this `number`, from the checkpoint if that has it."""
    try:
        return checkpoint.remember(f"{step}-{number}", partial(refit, graphs, unfitted, number))
    except InputError as error:
        raise InputError(
            f"The embedding cannot be refitted on part of the graphs. {error}"
        ) from None


def _without_fold(
    fold_of_graph: np.ndarray, graphs: Graphs, unfitted: EmbeddingMap, fold: int
) -> Arrays:
    held_out = fold_of_graph == fold
    fitted = unfitted.fit(graphs.take(~held_out))
    projected = fitted.transform(graphs.take(held_out)).features
    features = np.empty((len(graphs), projected.shape[1]))
    features[~held_out] = fitted.record.embedding.features
    features[held_out] = projected
    return {"features": features, "converged": fitted.record.converged}


def _on_resample(
    units: np.ndarray, seed: int, graphs: Graphs, unfitted: EmbeddingMap, number: int
) -> Arrays:
    drawn = bootstrap(units, seed, number)
    fitted = unfitted.fit(graphs.take(drawn))
    assert isinstance(fitted.model, JointModel)
    return {
        "drawn": drawn,
        "sides": fitted.model.sides,
        "loadings": fitted.record.embedding.loadings,
        "converged": fitted.record.converged,
    }
