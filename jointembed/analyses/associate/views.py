"""The views that some targets are tested in, and running all their flips as tasks."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from jointembed.analyses.associate import by_kernel
from jointembed.analyses.associate.batches import ViewAtWorkers, batch_of_flips
from jointembed.analyses.associate.combination import GLOBAL_TESTS
from jointembed.analyses.associate.effect_graphs import EffectGraphs, standardize
from jointembed.analyses.associate.flipping import Flipped, TargetViews
from jointembed.analyses.associate.pair_regression import PairRegression, regress_pairs
from jointembed.analyses.associate.pair_sets import PairSets
from jointembed.analyses.inference.all_pairs import SurveyedGraphs
from jointembed.design.flips import batches
from jointembed.design.study import Design
from jointembed.design.targets import Target
from jointembed.features.pair_tables import ViewPasses, table_passes
from jointembed.features.weights import WeightMap
from jointembed.graphs.passes import step_name
from jointembed.runner import Shared, Task

# All flips are cut into at least so many tasks. More keep more workers busy, and each takes a pass.
_LEAST_TASKS = 12


class Trial(NamedTuple):
    """A target, and the transforms on which it is to be tested."""

    target: Target
    plain: str
    wide: str


class Views:
    """The regressions and effect graphs of some targets, by transform. Each is made once."""

    def __init__(
        self,
        surveyed: SurveyedGraphs,
        sets: PairSets,
        design: Design,
        targets: list[Target],
        tests: Sequence[str],
    ) -> None:
        """The `targets` have the same covariates, so one regression gives the slopes on all."""
        self.surveyed, self.sets, self.design, self.tests = surveyed, sets, design, tests
        self.basis = design.basis_of(targets[0])
        self.locates = not set(tests) <= set(GLOBAL_TESTS)
        self._of_contrast = np.array([each.name for each in targets for _ in each.contrasts])
        self._contrasts = np.empty((len(design), 0))
        if self.locates:
            self._contrasts = np.hstack([target.beyond(self.basis) for target in targets])
        self._n_effect_graphs = design.settings.permutations * len(self._of_contrast)
        self._by_kernel = not self.locates and by_kernel.is_quicker(
            len(design), len(sets.pairs), self._n_effect_graphs
        )
        self.passes = cache(self._passes)
        self.regression = cache(self._regression)
        self.graphs = cache(self._graphs)
        self._at_workers = cache(self._view_at_workers)
        self._shared_kernels = cache(self._kernels)

    def rows_of(self, target: Target) -> np.ndarray:
        """Its contrasts, among those of a regression."""
        return np.flatnonzero(self._of_contrast == target.name)

    def flip(self, trials: Sequence[Trial]) -> list[Flipped]:
        """Each batch of each trial's flips is a task, and a step of the checkpoint."""
        for trial in trials:  # before any task is sent, since these make passes of their own
            if self.locates:
                self.graphs(trial.plain)
            self.graphs(trial.wide)
            if self._by_kernel:
                self._shared_kernels(trial.wide)
        by_trial = [self._batches(trial, len(trials)) for trial in trials]
        work = [(k, numbers) for k, of_trial in enumerate(by_trial) for numbers in of_trial]

        def task_at(position: int) -> Task:
            number, numbers = work[position]
            target, plain, wide = trials[number]
            of_wide = self._at_workers(wide)
            if self._by_kernel:
                kernels = self._shared_kernels(wide)
                return Task(by_kernel.statistics, target.name, numbers, of_wide.views, kernels)
            of_plain = self._at_workers(plain) if self.locates else None
            return batch_of_flips(
                target.name, numbers, of_plain, of_wide, "component" in self.tests
            )

        graphs = self.surveyed.graphs
        groups = self.sets.groups.codes if self.sets.groups else ()
        study = step_name("study", graphs.ids, self.basis, self.design.units.of_graph, groups)
        names = [step_name(study, each.plain, each.wide, each.target.values) for each in trials]
        steps = [step_name("flips", names[k], [each.start, each.stop]) for k, each in work]
        found = iter(self.surveyed.checkpoint.compute(graphs.runner, steps, task_at, "flips"))
        return [Flipped.joined([next(found) for _ in of_trial]) for of_trial in by_trial]

    def _batches(self, trial: Trial, n_trials: int) -> list[range]:
        numbers = range(1, self.design.settings.permutations + 1)
        n_pairs = 0 if self._by_kernel else len(self.sets.pairs)
        entries_per_flip = max(n_pairs, len(self.design)) * len(trial.target.contrasts)
        reads_again = not (self._by_kernel or self.passes(trial.wide).passes.holds_blocks)
        return batches(
            numbers, entries_per_flip, 1 if reads_again else _LEAST_TASKS // n_trials or 1
        )

    def _view_at_workers(self, name: str) -> ViewAtWorkers:
        views = TargetViews(self.graphs(name), self.design)
        return ViewAtWorkers(self.passes(name).passes, Shared.value(views), self._n_effect_graphs)

    def _passes(self, name: str) -> ViewPasses:
        surveyed = self.surveyed
        if name in surveyed.weighting.views:
            return surveyed.view(name)
        return ViewPasses(table_passes(surveyed.graphs, surveyed.pairs, [WeightMap(name)]))

    def _regression(self, name: str) -> PairRegression:
        return regress_pairs(self.passes(name), len(self.sets.pairs), self.basis, self._contrasts)

    def _graphs(self, name: str) -> EffectGraphs:
        return standardize(self.passes(name), self.sets, self.basis, self.regression(name))

    def _kernels(self, name: str) -> Shared:
        passes, with_whitened = self.passes(name).passes, "whitened" in self.tests
        return Shared.value(by_kernel.kernels_of(passes, self.graphs(name), with_whitened))
