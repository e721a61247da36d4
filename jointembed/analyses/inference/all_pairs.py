"""A collection as the input of an analysis, and each fold's features from its kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from jointembed.analyses.inference.cross_validation import FinalFeatures, FoldFeatures, FoldInputs
from jointembed.analyses.inference.kernel_features import (
    KernelFeatures,
    exact_features,
    krylov_features,
)
from jointembed.analyses.inference.learning import Fold, LearningTask
from jointembed.analyses.inference.refitting import SMALL_BYTES
from jointembed.analyses.inference.sample import Sample
from jointembed.design.draws import deal_folds
from jointembed.errors import InputError
from jointembed.features.kernel import KernelMap
from jointembed.features.pair_tables import ViewPasses, table_passes
from jointembed.features.weightings import Weighting
from jointembed.features.weights import TRANSFORMS
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays, Checkpoint, Passes, step_name
from jointembed.graphs.whitening import entries_per_graph
from jointembed.runner import LocalRunner, Runner

# With more graphs than this the kernel is never formed, and Krylov steps stand in for it. The whole
# kernel gives an exact test, but its time grows with the square of the graphs.
MOST_GRAPHS = 2000
# Folds share their passes while their partial sums hold no more numbers than this. More would save
# passes, and take more of each worker's memory.
_ENTRIES_IN_PASS = 2**23
# The numbers in one fold's filters, which the driver and each worker hold: 0.5 GB.
_MOST_FILTER_ENTRIES = 2**27
# About how many Krylov steps a fold takes. Each adds a number for every graph and output.
_USUAL_STEPS = 32
# One in so many training units is set aside to choose the penalty after Krylov steps. With
# more parts there is more to train on, and the choice is noisier.
_VALIDATION_PARTS = 10


class SurveyedGraphs(NamedTuple):
    """What an analysis of all pairs works on."""

    graphs: Graphs  # only those of the sample
    pairs: Pairs  # those that can have an edge
    weighting: Weighting
    passes: Passes  # made once, so that the workers keep their tables from step to step
    checkpoint: Checkpoint

    def view(self, name: str) -> ViewPasses:
        """Passes over the tables of one of the weighting's views."""
        return ViewPasses(self.passes, self.weighting.views.index(name))

    def only(self, name: str) -> "SurveyedGraphs":
        """With this one transform of the weights."""
        weighting = self.weighting.only(name)
        passes = table_passes(self.graphs, self.pairs, weighting.maps)
        checkpoint = self.checkpoint.under(name)
        return self._replace(weighting=weighting, passes=passes, checkpoint=checkpoint)


class _Roles(NamedTuple):
    """The masks of a `Fold`, before it has features."""

    training: np.ndarray
    validation: np.ndarray | None

    def with_features(self, features: np.ndarray) -> Fold:
        return Fold(features, self.training, self.validation)


class KernelFolds(FoldFeatures):
    """Each fold fits a `KernelMap`, and takes features whose inner products give that kernel."""

    of_kernel = True
    fixed = False
    graphs: Graphs

    def __init__(self, sample: Sample, surveyed: SurveyedGraphs) -> None:
        self.graphs = surveyed.graphs
        self.runner = surveyed.graphs.runner
        self.supervised = len(surveyed.graphs) > MOST_GRAPHS  # Krylov steps start from the targets
        self._sample = sample
        self._surveyed = surveyed
        self._passes = surveyed.passes
        self._kernel = KernelMap(surveyed.weighting.maps, surveyed.pairs, surveyed.graphs.vertices)

    def by_fold(self, task: LearningTask, fold_of_graph: np.ndarray) -> Iterator[FoldInputs]:
        """Each fold in turn. They are solved in batches, each of which is a checkpoint's step."""
        if self.supervised and self._filter_entries(task) > _MOST_FILTER_ENTRIES:
            raise InputError(
                f"{task.targets.shape[1]:,} classes on {len(self._surveyed.pairs):,} pairs are too "
                "many for so many graphs. Merge classes, name one of the --weights, or classify a "
                "fit."
            )
        n_folds = fold_of_graph.max() + 1
        roles = [self._roles(task, fold_of_graph != fold) for fold in range(n_folds)]
        size = self._folds_in_batch(task)
        batches = [roles[start : start + size] for start in range(0, n_folds, size)]

        runner, passes = self._placement()
        covariates = task.design.terms.matrix
        solver = _FoldSolver(passes, self._kernel, covariates, task.targets)
        step = step_name("folds", self.graphs.ids, covariates, task.targets)
        solve = partial(solver.remembered, self._surveyed.checkpoint, step)
        for batch, arrays in zip(batches, runner.map(solve, batches, "folds"), strict=True):
            for number, of_fold in enumerate(batch):
                mapped = of_fold.with_features(arrays[f"multi_view_{number}"].astype(float))
                plain = of_fold.with_features(arrays[f"plain_{number}"].astype(float))
                total_weight = Fold(self._sample.total_weight, mapped.known)
                yield FoldInputs(mapped, total_weight, plain)

    def final(self, task: LearningTask) -> FinalFeatures | None:
        """The slopes become the map's own mixes, so that its `transform` gives the scores."""
        if self._filter_entries(task) > _MOST_FILTER_ENTRIES:
            return None
        roles = self._roles(task, np.ones(len(self.graphs), bool))
        [kernels] = self._kernel.fit_folds(self._passes, roles.training[:, None])
        solver = _FoldSolver(self._passes, self._kernel, task.design.terms.matrix, task.targets)
        [features] = solver.features([kernels.multi_view], [roles])

        def to_dataset(slopes: np.ndarray | None) -> xr.Dataset:
            assert slopes is not None, "only a linear model of a kernel is stored"
            return kernels.multi_view.with_mixes(self._passes, features.mixes @ slopes).to_dataset()

        return FinalFeatures(roles.with_features(features.values), to_dataset)

    def for_test(self, task: LearningTask) -> dict[str, FoldFeatures]:
        """Single views, where some graphs are noisier than others.

        Noise moves the mean of a transform: it lowers logarithms, and draws ranks to the middle. So
        the other views would find a difference between graphs that differ only in their noise.
        """
        [target] = task.design.targets
        if len(self._surveyed.weighting.views) == 1 or not task.design.noise_goes_with(target):
            return {}
        names = self._surveyed.weighting.under_noise
        return {name: KernelFolds(self._sample, self._surveyed.only(name)) for name in names}

    def _roles(self, task: LearningTask, known: np.ndarray) -> _Roles:
        """Divide the `known` graphs, if the features will have seen their training targets."""
        if not self.supervised:
            return _Roles(known, None)
        units = np.unique(task.units[known], return_inverse=True)[1]
        validation = known.copy()
        validation[known] = deal_folds(units, _VALIDATION_PARTS, task.seed) == 1
        if not validation.any():  # a single unit
            return _Roles(known, known)
        return _Roles(known & ~validation, validation)

    def _placement(self) -> tuple[Runner, Passes]:
        """What maps over the folds, and the passes that each of them makes.

        Of a small collection, one task does a whole fold, and transforms the weights for itself.
        Otherwise the folds take turns here, and the workers share each pass and keep their tables.
        """
        views = self._surveyed.weighting.views
        is_costly = any(TRANSFORMS[name].costly for name in views)
        if is_costly or self.graphs.nbytes * len(views) > SMALL_BYTES:
            return LocalRunner(), self._passes
        within_task = self.graphs.without_covariates().on(LocalRunner())
        pairs, weight_maps = self._surveyed.pairs, self._surveyed.weighting.maps
        return self.runner, table_passes(within_task, pairs, weight_maps)

    def _folds_in_batch(self, task: LearningTask) -> int:
        """How many folds share their passes. An exact kernel fills its passes on its own."""
        if not self.supervised:
            return 1
        krylov_entries = task.targets.shape[1] * _USUAL_STEPS * len(self.graphs)
        return max(1, _ENTRIES_IN_PASS // max(self._filter_entries(task), krylov_entries))

    def _filter_entries(self, task: LearningTask) -> int:
        """The numbers in a fold's filters: for each output, in each view and the plain one."""
        pairs = self._surveyed.pairs
        in_filter = max(len(pairs), entries_per_graph(pairs) // 2)
        return task.targets.shape[1] * (len(self._surveyed.weighting.views) + 1) * in_filter


@dataclass(frozen=True, eq=False)
class _FoldSolver:
    """All that a worker needs to compute the features of some folds."""

    passes: Passes
    unfitted: KernelMap
    covariates: np.ndarray
    targets: np.ndarray

    def remembered(self, checkpoint: Checkpoint, step: str, batch: list[_Roles]) -> Arrays:
        name = step_name(step, *(roles.training for roles in batch))
        return checkpoint.remember(name, partial(self._of_batch, batch))

    def features(
        self, kernels: Sequence[KernelMap], roles: Sequence[_Roles]
    ) -> list[KernelFeatures]:
        """Those of each fitted kernel, given the roles that the graphs have for it."""
        masks = [of_kernel.training for of_kernel in roles]
        if roles[0].validation is not None:
            return krylov_features(self.passes, kernels, masks, self.covariates, self.targets)
        return [
            exact_features(self.passes, kernel, training)
            for kernel, training in zip(kernels, masks, strict=True)
        ]

    def _of_batch(self, batch: list[_Roles]) -> Arrays:
        """The features `multi_view_k` and `plain_k`, for the k-th fold of the batch."""
        training = np.column_stack([roles.training for roles in batch])
        names, kernels, roles = [], [], []
        for number, fitted in enumerate(self.unfitted.fit_folds(self.passes, training)):
            for name, kernel in fitted._asdict().items():
                names.append(f"{name}_{number}")
                kernels.append(kernel)
                roles.append(batch[number])
        values = [features.values.astype(np.float32) for features in self.features(kernels, roles)]
        return dict(zip(names, values, strict=True))
