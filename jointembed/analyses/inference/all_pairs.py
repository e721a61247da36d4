"""A collection as the input of an analysis, and each fold's features from its kernel."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jointembed.analyses.inference.cross_validation import (
    FinalFeatures,
    FoldFeatures,
    FoldInputs,
    FoldPlan,
    in_batches,
)
from jointembed.analyses.inference.kernel_features import (
    KernelFeatures,
    exact_features,
    krylov_features,
)
from jointembed.analyses.inference.learning import Fold, LearningTask
from jointembed.analyses.inference.sample import Sample
from jointembed.design.draws import deal_folds
from jointembed.errors import InputError
from jointembed.features.kernel import KernelMap, kernel_matrix
from jointembed.features.pair_tables import ViewPasses, table_passes
from jointembed.features.weightings import Weighting
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Checkpoint, Passes, step_name
from jointembed.graphs.whitening import MOST_VERTICES, entries_per_graph
from jointembed.runner import Task

# The whole kernel gives an exact test and learns from all training graphs, but its time grows with
# the cube of their number. So Krylov steps stand in for it with more graphs than this.
MOST_GRAPHS = 2000
# They also do if a fold would take more than so many operations, which is about two seconds, and
# also so many times those of the Krylov steps.
_FEW_OPERATIONS, _WORTH_OF_EXACT = 1.5e11, 4
# Up to this size of the tables, each worker holds them all and does whole folds. That saves sending
# the filters around. Above it, the workers share each pass.
SMALL_BYTES = 2**29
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
        return Fold(features.astype(float, copy=False), self.training, self.validation)


class KernelFolds(FoldFeatures):
    """Each fold fits a `KernelMap`, and takes features whose inner products give that kernel."""

    of_kernel = True
    fixed = False
    graphs: Graphs

    def __init__(self, sample: Sample, surveyed: SurveyedGraphs, by_ridge: bool = True) -> None:
        """Only features that are learnt `by_ridge` may come from Krylov steps."""
        self.graphs = surveyed.graphs
        self.runner = surveyed.graphs.runner
        # Krylov steps start from the targets.
        self.supervised = len(self.graphs) > MOST_GRAPHS or (by_ridge and _is_dear(surveyed))
        self._sample = sample
        self._surveyed = surveyed
        self._by_ridge = by_ridge
        self._kernel = KernelMap(surveyed.weighting.maps, surveyed.pairs, surveyed.graphs.vertices)

    def plan(self, task: LearningTask, fold_of_graph: np.ndarray) -> FoldPlan:
        if self.supervised and self._filter_entries(task) > _MOST_FILTER_ENTRIES:
            raise InputError(
                f"{task.targets.shape[1]:,} classes on {len(self._surveyed.pairs):,} pairs are too "
                "many for so many graphs. Merge classes, name one of the --weights, or classify a "
                "fit."
            )
        n_folds = fold_of_graph.max() + 1
        step = step_name("kernel", self.graphs.ids, self.supervised)

        def inputs(batch: range) -> Task:
            roles = [self._roles(task, fold_of_graph != fold) for fold in batch]
            return self._placed(task, partial(_Solver.fold_inputs, roles=roles))

        batches = in_batches(n_folds, self._folds_in_batch(task, n_folds))
        waits = self._passes_within_task is None
        return FoldPlan(batches, inputs, self._surveyed.checkpoint.under(step), waits)

    def final(self, task: LearningTask) -> Task | None:
        if self._filter_entries(task) > _MOST_FILTER_ENTRIES:
            return None
        roles = self._roles(task, np.ones(len(self.graphs), bool))
        return self._placed(task, partial(_Solver.final_features, roles=roles))

    def to_dataset(self, final: FinalFeatures, slopes: np.ndarray | None) -> xr.Dataset:
        """The slopes become the map's own mixes, so that its `transform` gives the scores."""
        assert slopes is not None, "only a linear model of a kernel is stored"
        assert final.kernel is not None
        assert final.mixes is not None
        return final.kernel.with_mixes(self._surveyed.passes, final.mixes @ slopes).to_dataset()

    def for_test(self, task: LearningTask) -> dict[str, FoldFeatures]:
        """Single views, where some graphs are noisier than others.

        Noise moves the mean of a transform: it lowers logarithms, and draws ranks to the middle. So
        the other views would find a difference between graphs that differ only in their noise.
        """
        [target] = task.design.targets
        if len(self._surveyed.weighting.views) == 1 or not task.design.noise_goes_with(target):
            return {}
        return {
            name: KernelFolds(self._sample, self._surveyed.only(name), self._by_ridge)
            for name in self._surveyed.weighting.under_noise
        }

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

    def _placed(self, task: LearningTask, solve: "_Solve") -> Task:
        """A task that gives what `solve` finds.

        With a small collection, that task makes all the passes by itself. With a large one they are
        shared among the workers, and this call waits for them.
        """
        covariates, total_weight = task.design.terms.matrix, self._sample.total_weight
        solver = _Solver(self._kernel, covariates, task.targets, total_weight)
        if self._passes_within_task is None:
            return solve(solver, self._surveyed.passes)
        return Task(_solved_here, solve, solver, self._passes_within_task)

    @property
    def _passes_within_task(self) -> Task | None:
        passes = self._surveyed.passes
        return passes.within_task() if passes.nbytes <= SMALL_BYTES else None

    def _folds_in_batch(self, task: LearningTask, n_folds: int) -> int:
        """How many folds share their passes. An exact kernel fills its passes on its own."""
        if not self.supervised:
            return 1
        krylov_entries = task.targets.shape[1] * _USUAL_STEPS * len(self.graphs)
        size = max(1, _ENTRIES_IN_PASS // max(self._filter_entries(task), krylov_entries))
        if self._passes_within_task is None:
            return size
        return min(size, math.ceil(n_folds / self.runner.n_threads))  # so that none is idle

    def _filter_entries(self, task: LearningTask) -> int:
        """The numbers in a fold's filters: for each output, in each view and the plain one."""
        pairs = self._surveyed.pairs
        in_filter = max(len(pairs), entries_per_graph(pairs) // 2)
        return task.targets.shape[1] * (len(self._surveyed.weighting.views) + 1) * in_filter


def _is_dear(surveyed: SurveyedGraphs) -> bool:
    """Whether a fold's whole kernel would take too many operations, beside Krylov steps."""
    m, n_pairs = float(len(surveyed.graphs)), len(surveyed.pairs)
    n_views, n = len(surveyed.weighting.views), max(surveyed.pairs.space.shape)
    covariance, whitening = (2 * n**3, 4 * n**3) if n <= MOST_VERTICES else (0, 0)  # for one graph
    # There is the plain view too. A decomposition takes as long as 25 m³ operations in a product.
    exact = n_views * m * (covariance + whitening) + (n_views + 1) * m**2 * n_pairs + 2 * 25 * m**3
    step = n_views * whitening + (n_views + 1) * 4 * m * n_pairs
    krylov = n_views * m * covariance + _USUAL_STEPS * step
    return exact > max(_FEW_OPERATIONS, _WORTH_OF_EXACT * krylov)


@dataclass(frozen=True, eq=False)
class _Solver:
    """Each method makes the passes that it must wait for, and gives a task that does the rest."""

    unfitted: KernelMap
    covariates: np.ndarray
    targets: np.ndarray
    total_weight: np.ndarray

    def fold_inputs(self, passes: Passes, roles: list[_Roles]) -> Task:
        training = np.column_stack([of_fold.training for of_fold in roles])
        kernels = [kernel for two in self.unfitted.fit_folds(passes, training) for kernel in two]
        features = self._features(passes, kernels, [each for each in roles for _ in range(2)])
        return Task(_as_fold_inputs, roles, self.total_weight, *features)

    def final_features(self, passes: Passes, roles: _Roles) -> Task:
        [kernels] = self.unfitted.fit_folds(passes, roles.training[:, None])
        [features] = self._features(passes, [kernels.multi_view], [roles])
        return Task(_as_final_features, roles, kernels.multi_view, features)

    def _features(
        self, passes: Passes, kernels: Sequence[KernelMap], roles: Sequence[_Roles]
    ) -> Sequence[KernelFeatures | Task]:
        """Those of each fitted kernel, given the roles that the graphs have for it."""
        masks = [of_kernel.training for of_kernel in roles]
        if roles[0].validation is not None:
            return krylov_features(passes, kernels, masks, self.covariates, self.targets)
        return [
            Task(exact_features, kernel_matrix(passes, kernel), training)
            for kernel, training in zip(kernels, masks, strict=True)
        ]


_Solve = Callable[[_Solver, Passes], Task]


def _solved_here(solve: _Solve, solver: _Solver, passes: Passes) -> Any:
    return solve(solver, passes)()


def _as_fold_inputs(
    roles: list[_Roles], total_weight: np.ndarray, *features: KernelFeatures
) -> list[FoldInputs]:
    """The `features` are those of the multi-view and of the plain kernel, for each fold in turn."""
    inputs = []
    for of_fold, multi_view, plain in zip(roles, features[::2], features[1::2], strict=True):
        mapped = of_fold.with_features(multi_view.values)
        by_weight = Fold(total_weight, mapped.known)
        inputs.append(FoldInputs(mapped, by_weight, of_fold.with_features(plain.values)))
    return inputs


def _as_final_features(roles: _Roles, kernel: KernelMap, features: KernelFeatures) -> FinalFeatures:
    return FinalFeatures(roles.with_features(features.values), kernel, features.mixes)
