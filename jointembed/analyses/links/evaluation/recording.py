"""The arrays that a worker fills in, as `variables.py` declares them, and the filling in."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from jointembed.analyses.links.evaluation.examples import (
    HISTOGRAM_EDGES,
    MOST_SHOWN_VERTICES,
    MOST_SINGULAR_VALUES,
    ExampleGraph,
)
from jointembed.analyses.links.evaluation.trial import Trial
from jointembed.analyses.links.methods.prediction import RUN_FAILURES, Prediction
from jointembed.analyses.links.methods.table import METHODS, Method
from jointembed.analyses.links.metrics import PooledCounts, ScoreCounts
from jointembed.analyses.links.rank_choice import ranks_to_try
from jointembed.analyses.links.settings import CHOSEN_RANK, LinkSettings
from jointembed.analyses.links.variables import RECORDED, RecordedVariable
from jointembed.graphs.passes import Arrays
from jointembed.graphs.space import PairSpace

_POOLED_COUNTS = "pooled_counts"  # a further array beside the variables


class PlannedRun(NamedTuple):
    """One method at one rank, and where its values go."""

    number: int  # among all runs, from 0
    method_name: str
    rank: int  # 0 if the method has none, or until it is chosen
    method_position: int
    rank_position: int | slice  # without a rank, its values fill that whole dimension

    @property
    def method(self) -> Method:
        return METHODS[self.method_name]


@dataclass(frozen=True)
class RecordLayout:
    """Which runs and variables there are under some settings, and the variables' shapes."""

    settings: LinkSettings  # with the methods that will run, by name
    space: PairSpace
    forecasts_weights: bool

    @cached_property
    def runs(self) -> list[PlannedRun]:
        runs: list[PlannedRun] = []
        for method_position, name in enumerate(self.settings.methods):
            if METHODS[name].has_rank and not self.settings.forecast:
                for rank_position, rank in enumerate(self.settings.rank_labels):
                    runs.append(PlannedRun(len(runs), name, rank, method_position, rank_position))
            else:
                runs.append(PlannedRun(len(runs), name, 0, method_position, slice(None)))
        return runs

    @property
    def chooses_ranks(self) -> bool:
        return self.settings.rank_labels == [CHOSEN_RANK] and not self.settings.forecast

    @property
    def _highest_rank(self) -> int:
        ranks = ranks_to_try(self.space) if self.chooses_ranks else self.settings.rank_labels
        return max(*ranks, 1)

    @property
    def outcomes(self) -> list[RecordedVariable]:
        """The variables that every repeat records."""
        return [entry for entry in RECORDED if self._is_kept(entry) and not entry.is_detail]

    @property
    def details(self) -> list[RecordedVariable]:
        """Those that only the first repeat records."""
        return [entry for entry in RECORDED if self._is_kept(entry) and entry.is_detail]

    def _is_kept(self, variable: RecordedVariable) -> bool:
        settings = self.settings
        if variable.forecast_only and not settings.forecast:
            return False
        if variable.of_weights and not self.forecasts_weights:
            return False
        if variable.of_chosen_ranks and not self.chooses_ranks:
            return False
        if variable.option and not getattr(settings, variable.option):
            return False
        if variable.given_by_method:
            return any(variable.given_by_method in METHODS[name].gives for name in settings.methods)
        return True

    @cached_property
    def coords(self) -> dict[str, np.ndarray]:
        settings = self.settings
        return {
            "method": np.array(settings.methods, object),
            "rank": np.array(settings.rank_labels),
            "place": np.arange(min(settings.top, self.space.n_pairs(loops=False))) + 1,
            "dimension": np.arange(self._highest_rank) + 1,
            "epoch": np.array(settings.checked_epochs),
            "order": np.arange(min(MOST_SINGULAR_VALUES, *self.space.shape)) + 1,
            "is_edge": np.array([0, 1]),
            "score": (HISTOGRAM_EDGES[:-1] + HISTOGRAM_EDGES[1:]) / 2,
        }

    def shape(self, variable: RecordedVariable, n_graphs: int, n_examples: int) -> tuple[int, ...]:
        n_rows, n_cols = self.space.shape
        sizes = {
            "graph": n_graphs,
            "example": n_examples,
            "vertex": self.space.n_vertices,
            "shown_row": min(n_rows, MOST_SHOWN_VERTICES),
            "shown_col": min(n_cols, MOST_SHOWN_VERTICES),
            **{dim: len(values) for dim, values in self.coords.items()},
        }
        return tuple(sizes[dim] for dim in variable.dim_names)


class Recorder:
    """Judges each run on a few trials, and writes what it finds into blank arrays."""

    def __init__(
        self, layout: RecordLayout, trials: list[Trial], n_examples: int, with_details: bool
    ) -> None:
        """The first `n_examples` trials are examples."""
        self._settings = layout.settings
        self._trials = trials
        self._examples = [ExampleGraph(trial) for trial in trials[:n_examples]]
        self._pooled = PooledCounts()
        variables = layout.outcomes + layout.details if with_details else layout.outcomes
        self._dims = {variable.name: variable.dim_names for variable in variables}
        self._arrays = {
            variable.name: np.full(
                layout.shape(variable, len(trials), n_examples), variable.blank, variable.dtype
            )
            for variable in variables
        }
        self._record_graphs()

    def record_run(self, run: PlannedRun, predict: Callable[[int], Prediction]) -> None:
        """`predict` gives the prediction for the trial at a position. Any trial may fail alone."""
        for graph, trial in enumerate(self._trials):
            self._write({"chosen_rank": run.rank}, graph, run)
            counts = None
            try:
                prediction = predict(graph)
                self._write(self._details(graph, prediction, run.method), graph, run)
                self._write(trial.weight_metrics(prediction), graph, run)
                scores = prediction.at(trial.test)
                counts = trial.counts(scores, prediction, run.method.local)
                metrics = trial.score_metrics(scores, counts, self._settings.threshold)
                self._write(metrics | trial.rank_metrics(prediction), graph, run)
            except RUN_FAILURES as error:
                self._write({"reason": str(error) or type(error).__name__}, graph, run)
            if counts is None:
                # It is pooled as if it gave every pair 0, so that all runs pool the same pairs.
                zeros = np.zeros(len(trial.test))
                counts = ScoreCounts.of(zeros, trial.labels, trial.sampling_weights)
            self._pooled.add(run.number, counts.rounded())

    def arrays(self) -> Arrays:
        """All that was recorded, in a form that a checkpoint can hold, for `Records.add`."""
        reasons = self._arrays["reason"].astype(str)
        return self._arrays | {"reason": reasons, _POOLED_COUNTS: self._pooled.to_array()}

    def _record_graphs(self) -> None:
        for graph, trial in enumerate(self._trials):
            sizes = {
                "test_pairs": len(trial.test),
                "test_edges": trial.labels.sum(),
                "ranked_edges": len(trial.ranked_edges),
            }
            self._write(sizes, graph)
        for graph, example in enumerate(self._examples):
            self._write(example.of_graph(), graph)
            with suppress(*RUN_FAILURES):
                self._write(example.singular_values(), graph)

    def _details(self, graph: int, prediction: Prediction, method: Method) -> dict[str, Any]:
        values: dict[str, Any] = {
            "vertex_embedding": prediction.embedding,
            "training_loss": prediction.curve,
            "half_life": prediction.half_life,
        }
        if "top_score" in self._arrays:
            values |= self._trials[graph].top_edges(prediction, self._settings.top, method.local)
        if graph < len(self._examples):
            values |= self._examples[graph].of_prediction(prediction)
        return values

    def _write(self, values: dict[str, Any], graph: int, run: PlannedRun | None = None) -> None:
        """Put each value at this graph and run, if its variable is kept.

        A value that is shorter than its place, like an embedding of low rank, fills its start.
        """
        for name, value in values.items():
            if value is None or name not in self._arrays:
                continue
            index: list[int | slice] = [graph]
            if run is not None and "method" in self._dims[name]:
                index.append(run.method_position)
            if run is not None and "rank" in self._dims[name]:
                index.append(run.rank_position)
            index += [slice(size) for size in np.shape(value)]
            self._arrays[name][tuple(index)] = value


class Records:
    """What the tasks of a comparison have recorded, gathered as they finish."""

    def __init__(self, n_repeats: int, first_graphs: Sequence[int]) -> None:
        """`first_graphs` has the position of each task's first graph, within a repeat."""
        self.pooled = PooledCounts()
        self._parts: list[dict[int, Arrays]] = [{} for _ in range(n_repeats)]
        self._unpooled = deque(product(range(n_repeats), first_graphs))

    def add(self, repeat: int, first_graph: int, arrays: Arrays) -> None:
        """Take the `Recorder.arrays` of the graphs from the position `first_graph` on."""
        self._parts[repeat][first_graph] = dict(arrays)
        # Counts are pooled in a fixed order, so that the bits do not depend on timing.
        while self._unpooled:
            next_repeat, next_first_graph = self._unpooled[0]
            part = self._parts[next_repeat].get(next_first_graph)
            if part is None:
                break
            self.pooled.add_array(part.pop(_POOLED_COUNTS))
            self._unpooled.popleft()

    def pop_repeats(self) -> list[Arrays]:
        """For each repeat, the arrays of all graphs. The parts are let go, as they may be large."""
        repeats = []
        while self._parts:
            by_first_graph = self._parts.pop(0)
            parts = [by_first_graph[first] for first in sorted(by_first_graph)]
            repeats.append({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
        return repeats
