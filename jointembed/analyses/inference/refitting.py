"""Fitting an embedding again on some of its graphs: for folds, and for resamples."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from jointembed.analyses.embed import fitting
from jointembed.analyses.embed.settings import EmbedSettings
from jointembed.analyses.inference.resampling import bootstrap
from jointembed.analyses.inference.sample import Sample
from jointembed.errors import InputError
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.passes import NO_CHECKPOINT, Arrays, Checkpoint
from jointembed.models.joint import JointModel
from jointembed.runner import LocalRunner, Runner

# Up to this size one task does a whole refit. Above it, each refit's passes are shared out.
SMALL_BYTES = 2**27

# Given the graphs, the embedding's settings and the refit's number, what to keep of the refit.
_Refit = Callable[[Graphs, EmbedSettings, int], Arrays]


@dataclass
class Refitter:
    runner: Runner
    graphs: Graphs | None  # None if the embedding cannot be, or is not to be, fitted again
    settings: EmbedSettings
    checkpoint: Checkpoint = NO_CHECKPOINT
    converged: list[bool] = field(default_factory=list)  # of each refit so far

    def features_by_fold(self, sample: Sample, folds: np.ndarray) -> Iterator[np.ndarray]:
        """For each fold, all graphs' features in an embedding fitted without that fold."""
        n_folds = folds.max() + 1
        if self.graphs is None:
            return (sample.fit["features"].values for _ in range(n_folds))
        refits = self._refits(sample, partial(_without_fold, folds), n_folds, "folds", folds)
        return (refit["features"] for refit in refits)

    def resamples(self, sample: Sample, count: int, seed: int) -> Iterator[Arrays]:
        """The positions drawn, and their components and loadings, for each bootstrap sample."""
        refit = partial(_on_resample, sample.subjects, seed)
        return self._refits(sample, refit, count, "resamples", np.append(sample.subjects, seed))

    def _refits(
        self, sample: Sample, refit: _Refit, count: int, activity: str, plan: np.ndarray
    ) -> Iterator[Arrays]:
        assert self.graphs is not None
        positions = self.graphs.ids.get_indexer(sample.covariates.index)
        work = self.settings.model_dump_json().encode() + positions.tobytes() + plan.tobytes()
        step = f"{activity}-{hashlib.sha256(work).hexdigest()[:16]}"
        small = self.graphs.nbytes <= SMALL_BYTES
        bare = replace(self.graphs, covariates=unnamed(len(self.graphs), "graph"))
        graphs = bare.on(LocalRunner() if small else self.runner).take(positions)
        task = partial(_run, refit, graphs, self.settings, self.checkpoint, step)
        for arrays in (self.runner if small else LocalRunner()).map(task, range(count), activity):
            self.converged.append(bool(arrays["converged"]))
            yield arrays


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
    learnt = fitting.fit(graphs.take(~held_out), settings)
    projected = fitting.project(learnt.model, graphs.take(held_out), settings.device)
    features = np.empty((len(folds), projected.features.shape[1]))
    features[~held_out], features[held_out] = learnt.embedding.features, projected.features
    return {"features": features, "converged": learnt.converged}


def _on_resample(
    subjects: np.ndarray, seed: int, graphs: Graphs, settings: EmbedSettings, number: int
) -> Arrays:
    drawn = bootstrap(subjects, seed, number)
    model, embedding, _, converged, _ = fitting.fit(graphs.take(drawn), settings)
    assert isinstance(model, JointModel)
    arrays = {"components": model.components, "loadings": embedding.loadings}
    return arrays | {"drawn": drawn, "converged": converged}
