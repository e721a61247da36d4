"""Fitting an embedding again on some of its graphs: for folds, and for resamples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat

import numpy as np
import xarray as xr

from jointembed.analyses.inference.learners import Fold, Problem
from jointembed.analyses.inference.resampling import bootstrap
from jointembed.analyses.inference.sample import Sample
from jointembed.errors import InputError
from jointembed.features.embedding import EmbeddingMap
from jointembed.features.pair_tables import varying
from jointembed.features.settings import EmbedSettings
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import NO_CHECKPOINT, Arrays, Checkpoint, step_name
from jointembed.models.joint import JointModel
from jointembed.runner import LocalRunner, Runner

# Up to this size one task does a whole refit. Above it, each refit's passes are shared out.
SMALL_BYTES = 2**27
# Fits of so little are mostly Python, and in threads they would only contend for the GIL.
_TINY_BYTES = 2**22

# Given the graphs, the embedding's settings and the refit's number, what to keep of the refit.
_Refit = Callable[[Graphs, EmbedSettings, int], Arrays]


@dataclass
class Refitter:
    runner: Runner
    graphs: Graphs | None  # the collection that was embedded, if it is at hand
    refits: bool  # whether the embedding can be, and is to be, fitted again
    settings: EmbedSettings
    checkpoint: Checkpoint = NO_CHECKPOINT
    converged: list[bool] = field(default_factory=list)  # of each refit so far

    def features_by_fold(self, sample: Sample, folds: np.ndarray) -> Iterator[np.ndarray]:
        """For each fold, all graphs' features in an embedding fitted without that fold."""
        n_folds = folds.max() + 1
        if not self.refits:
            return repeat(sample.fit["features"].values, n_folds)
        graphs, step = self._in_use(sample, "folds", folds)
        if not EmbeddingMap(self.settings).can_share_passes(graphs):
            refits = self._refits(sample, partial(_without_fold, folds), n_folds, "folds", folds)
            return (refit["features"] for refit in refits)
        return self._in_shared_passes(graphs.on(self.runner), folds, step)

    def folds(self, sample: Sample, problem: Problem, folds: np.ndarray) -> Iterator[list[Fold]]:
        """Those features, as `AllPairs.folds` gives its own."""
        for number, features in enumerate(self.features_by_fold(sample, folds)):
            yield [Fold(features, folds != number)]

    def whole(self, sample: Sample, problem: Problem | None) -> tuple[Fold, Callable] | None:
        """The fit's own features, and how to store slopes on them, with the model behind them.

        None if the fit has been cut so that it can no longer embed new graphs.
        """
        try:
            embedding = EmbeddingMap.from_dataset(sample.fit)
        except InputError:
            return None
        shared = embedding.to_dataset()
        numbered = {
            dim: sample.fit[dim].values
            for dim in shared.dims
            if dim in sample.fit.indexes and dim != "vertex"
        }
        shared = shared.assign_coords(numbered)

        def stored(slopes: np.ndarray | None) -> xr.Dataset:
            own = {} if slopes is None else {"feature_slope": (("feature", "output"), slopes)}
            return shared.assign(own)

        return Fold(sample.fit["features"].values, np.ones(len(sample), bool)), stored

    def varying(self, sample: Sample, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Marks of the pairs that differ between the graphs in use; all, if those are unknown."""
        if self.graphs is None:
            return np.ones(len(rows), bool)
        graphs = self.graphs.take(self.graphs.ids.get_indexer(sample.covariates.index))
        return varying(
            graphs, EmbeddingMap(self.settings).weights, Pairs.of(rows, cols, graphs.space)
        )

    def resamples(self, sample: Sample, count: int, seed: int) -> Iterator[Arrays]:
        """For each bootstrap sample: the positions drawn, and their fit's sides and loadings."""
        refit = partial(_on_resample, sample.subjects, seed)
        return self._refits(sample, refit, count, "resamples", np.append(sample.subjects, seed))

    def _refits(
        self, sample: Sample, refit: _Refit, count: int, activity: str, plan: np.ndarray
    ) -> Iterator[Arrays]:
        graphs, step = self._in_use(sample, activity, plan)
        small = graphs.nbytes <= SMALL_BYTES
        graphs = graphs.on(LocalRunner() if small else self.runner)
        task = partial(_run, refit, graphs, self.settings, self.checkpoint, step)
        tiny = graphs.nbytes < _TINY_BYTES and isinstance(self.runner, LocalRunner)
        runner = self.runner if small and not tiny else LocalRunner()
        for arrays in runner.map(task, range(count), activity):
            self.converged.append(bool(arrays["converged"]))
            yield arrays

    def _in_shared_passes(
        self, graphs: Graphs, folds: np.ndarray, step: str
    ) -> Iterator[np.ndarray]:
        shared = EmbeddingMap(self.settings).without_each_fold(
            graphs, folds, self.checkpoint.under(step)
        )
        alone = partial(_run, partial(_without_fold, folds), graphs, self.settings, self.checkpoint)
        for fold, found in enumerate(shared):
            arrays = found or alone(step, fold)
            self.converged.append(bool(arrays["converged"]))
            yield arrays["features"]

    def _in_use(self, sample: Sample, activity: str, plan: np.ndarray) -> tuple[Graphs, str]:
        """The sample's graphs, and the name of the step that refits them by this plan."""
        assert self.graphs is not None
        positions = self.graphs.ids.get_indexer(sample.covariates.index)
        bare = self.graphs.without_covariates()
        step = step_name(activity, self.settings.model_dump_json(), positions, plan)
        return bare.take(positions), step


def _run(
    refit: _Refit,
    graphs: Graphs,
    settings: EmbedSettings,
    checkpoint: Checkpoint,
    step: str,
    number: int,
) -> Arrays:
    try:
        return checkpoint.remember(f"{step}-{number}", partial(refit, graphs, settings, number))
    except InputError as error:
        raise InputError(
            f"The embedding cannot be refitted on part of the graphs. {error}"
        ) from None


def _without_fold(folds: np.ndarray, graphs: Graphs, settings: EmbedSettings, fold: int) -> Arrays:
    held_out = folds == fold
    fitted = EmbeddingMap(settings).fit(graphs.take(~held_out))
    learnt = fitted.record
    projected = fitted.transform(graphs.take(held_out))
    features = np.empty((len(folds), projected.features.shape[1]))
    features[~held_out], features[held_out] = learnt.embedding.features, projected.features
    return {"features": features, "converged": learnt.converged}


def _on_resample(
    subjects: np.ndarray, seed: int, graphs: Graphs, settings: EmbedSettings, number: int
) -> Arrays:
    drawn = bootstrap(subjects, seed, number)
    fitted = EmbeddingMap(settings).fit(graphs.take(drawn))
    model, embedding, converged = fitted.model, fitted.record.embedding, fitted.record.converged
    assert isinstance(model, JointModel)
    arrays = {"sides": model.sides, "loadings": embedding.loadings}
    return arrays | {"drawn": drawn, "converged": converged}
