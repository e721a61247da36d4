"""A collection as the input of an analysis: each fold's features, learnt from all pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import xarray as xr

from jointembed.analyses.inference import kernel_features, resampling
from jointembed.analyses.inference.learners import Fold, Problem
from jointembed.analyses.inference.sample import Sample
from jointembed.errors import InputError
from jointembed.features.kernel import KernelMap
from jointembed.features.pair_tables import table_passes
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays, Checkpoint, Passes, step_name
from jointembed.graphs.whitening import entries_per_graph
from jointembed.runner import LocalRunner

# With more graphs than this, the kernel is never formed.
MOST_GRAPHS = 2000
# Up to this size of all views, one task does a whole fold. Above it, each pass is shared out.
_SMALL_BYTES = 2**27
# Folds share their passes while their partial sums hold no more numbers than this.
_ENTRIES_IN_PASS = 2**23
_MOST_FILTER_ENTRIES = 2**27
# One in so many training subjects is set aside to choose the iterative solver's penalty.
_VALIDATION_PARTS = 10


@dataclass(frozen=True, eq=False)
class AllPairs:
    graphs: Graphs  # only those in use
    pairs: Pairs
    weight_maps: tuple[WeightMap, ...]  # the first is that of the baselines
    checkpoint: Checkpoint

    @property
    def iterative(self) -> bool:
        return len(self.graphs) > MOST_GRAPHS

    def folds(self, sample: Sample, problem: Problem, folds: np.ndarray) -> Iterator[list[Fold]]:
        """For each fold, the features of the multi-view kernel and those of plain pairs."""
        if problem.targets.shape[1] * self._entries > _MOST_FILTER_ENTRIES and self.iterative:
            raise InputError(
                f"{problem.targets.shape[1]:,} classes on {len(self.pairs):,} pairs are too many "
                "for so many graphs. Merge classes, name one of the --weights, or classify a fit."
            )
        splits = [self._split(problem, folds != fold) for fold in range(folds.max() + 1)]
        width = problem.targets.shape[1] * max(self._entries, 32 * len(self.graphs))
        size = max(1, _ENTRIES_IN_PASS // width) if self.iterative else 1
        batches = [splits[at : at + size] for at in range(0, len(splits), size)]
        runner, passes = self.graphs.runner, self._passes
        if self.graphs.nbytes * len(self.weight_maps) <= _SMALL_BYTES:
            bare = self.graphs.without_covariates()
            passes = table_passes(bare.on(LocalRunner()), self.pairs, self.weight_maps)
        else:
            runner = LocalRunner()
        step = step_name("folds", self.graphs.ids, problem.design, problem.targets)
        solve = partial(_features, passes, self._kernel, problem.design, problem.targets)
        task = partial(_remembered, self.checkpoint, step, solve)
        for batch, arrays in zip(batches, runner.map(task, batches, "folds"), strict=True):
            for at, split in enumerate(batch):
                yield [Fold(arrays[str(2 * at + k)].astype(float), *split) for k in range(2)]

    def whole(self, sample: Sample, problem: Problem) -> tuple[Fold, Callable] | None:
        """Features learnt from all graphs, and how to store slopes on them. None if too large."""
        if problem.targets.shape[1] * self._entries > _MOST_FILTER_ENTRIES:
            return None
        split = self._split(problem, np.ones(len(self.graphs), bool))
        [(kernel, _)] = self._kernel.fit_folds(self._passes, split[0][:, None])
        [features] = _solved(self._passes, problem.design, problem.targets, [kernel], [split])

        def stored(slopes: np.ndarray) -> xr.Dataset:
            return kernel.with_mixes(self._passes, features.dual @ slopes).to_dataset()

        return Fold(features.values, *split), stored

    def _split(self, problem: Problem, known: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The graphs to train on and, for the iterative solver, those to validate on."""
        if not self.iterative:
            return known, None
        subjects = np.unique(problem.subjects[known], return_inverse=True)[1]
        validation = known.copy()
        validation[known] = resampling.deal_folds(subjects, _VALIDATION_PARTS, problem.seed) == 1
        return known & ~validation, validation if validation.any() else known

    @property
    def _entries(self) -> int:
        return (len(self.weight_maps) + 1) * max(
            len(self.pairs), entries_per_graph(self.pairs) // 2
        )

    @property
    def _kernel(self) -> KernelMap:
        return KernelMap(self.weight_maps, self.pairs, self.graphs.vertices)

    @cached_property
    def _passes(self) -> Passes:
        return table_passes(self.graphs, self.pairs, self.weight_maps)


def _remembered(checkpoint: Checkpoint, step: str, solve: Callable, splits: list) -> Arrays:
    name = step_name(step, *(training for training, _ in splits))
    return checkpoint.remember(name, partial(solve, splits))


def _features(
    passes: Passes, kernel: KernelMap, design: np.ndarray, targets: np.ndarray, splits: list
) -> Arrays:
    fitted = kernel.fit_folds(passes, np.column_stack([training for training, _ in splits]))
    kernels = [each for both in fitted for each in both]
    twice = [split for split in splits for _ in range(2)]
    found = _solved(passes, design, targets, kernels, twice)
    return {str(at): each.values.astype(np.float32) for at, each in enumerate(found)}


def _solved(
    passes: Passes,
    design: np.ndarray,
    targets: np.ndarray,
    kernels: list[KernelMap],
    splits: list,
) -> list[kernel_features.Features]:
    training = [marks for marks, _ in splits]
    if splits[0][1] is None:
        return list(map(partial(kernel_features.exact_features, passes), kernels, training))
    return kernel_features.krylov_features(passes, kernels, training, design, targets)
