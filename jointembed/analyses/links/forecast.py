"""`--forecast`: predicting each of the last snapshots, and the next one, from earlier ones only.

There are two rounds of tasks, each with a task for a snapshot. In the first, the methods that learn
draw a *lesson* from each recent snapshot, which they see beside its own past. In the second, every
method predicts a snapshot from its past, and from the lessons of the snapshots just before it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from jointembed import progress
from jointembed.analyses.links.evaluation import candidates
from jointembed.analyses.links.evaluation.recording import Recorder, RecordLayout, Records
from jointembed.analyses.links.evaluation.trial import Trial
from jointembed.analyses.links.methods.history import History, Past, TestedSnapshot, pasts
from jointembed.analyses.links.methods.prediction import Prediction, Unpredictable
from jointembed.analyses.links.methods.table import METHODS
from jointembed.analyses.links.metrics import ScoreCounts, highest
from jointembed.analyses.links.plan import LinkPlan
from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.splits.split import NON_EDGES_PER_EDGE
from jointembed.features import shapes
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, SparseBlock
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.runner import Load, Runner, Task

# A forecast learns from so many snapshots with edges. More give steadier lessons, take longer, and
# reach back to when the series may have been different.
_LESSON_SNAPSHOTS = 16
_LESSON_CYCLES = 8  # the same with a cycle, when they are those at its own phase
# Of random pairs in a large snapshot. More steady the metrics, and take longer.
_FEWEST_DRAWS = 50_000


@dataclass(frozen=True, eq=False, kw_only=True)
class ForecastTrial(Trial):
    """A whole snapshot is tested. In a large one, a sample stands for the unlikely non-edges."""

    history: History
    weights: np.ndarray  # (test pair,)
    likely: Pairs  # all pairs or, in a large snapshot, those that are all tested

    @classmethod
    def after(cls, history: History, snapshot: Block | None, large_sparse: bool, seed: int) -> Self:
        """The `snapshot` is None if it is yet to come, and then nothing is tested."""
        space = history.pairs.space
        answers: Block
        if snapshot is None:
            no_ends = np.empty(0, int)
            answers = SparseBlock.from_edges(no_ends, no_ends, np.empty(0, np.float32), space)
        else:
            # The transform works in place, and the snapshot may be the collection's own array.
            answers = WeightMap("binary").transform_block(
                snapshot.with_weights(snapshot.weights.copy())
            )

        if large_sparse:
            likely = history.pairs | candidates.near_pairs(history.union)
            n_draws = max(NON_EDGES_PER_EDGE * len(answers.weights), _FEWEST_DRAWS)
            drawn = Pairs.random(n_draws, space, np.random.default_rng(seed))
            pairs = likely | answers.pairs | drawn
            rate = len(drawn) / space.n_pairs(loops=False)
        else:
            answers = answers.to_dense()
            pairs = likely = Pairs.among(np.arange(space.n_vertices), space)
            rate = 1.0

        test = pairs[:0] if snapshot is None else pairs[~np.isnan(answers.at(pairs))]
        _, is_likely = likely.find(test)
        return cls(
            answers=answers,
            training=history.union,
            test=test,
            large_sparse=large_sparse,
            history=history,
            weights=snapshot.at(test) if snapshot else np.empty(0),
            likely=likely,
            sampling_rates=np.where(is_likely, 1, rate),
        )

    def score_metrics(
        self, scores: np.ndarray, counts: ScoreCounts, threshold: float
    ) -> dict[str, float]:
        """The metrics of all test pairs, and those of their order within two kinds of pair.

        The prefix `repeated_` is for pairs that have been an edge before, and `new_` for the
        others.
        """
        if self.is_complete:
            return {}
        if not counts.has_both_classes:
            raise Unpredictable("the snapshot has no edges, or no other pairs")
        metrics = counts.order_metrics() | counts.probability_metrics(threshold)
        seen = self.history.has_seen(self.test)
        for prefix, mask in (("repeated", seen), ("new", ~seen)):
            part = ScoreCounts.of(scores[mask], self.labels[mask], self.sampling_weights[mask])
            for name, value in part.order_metrics().items():
                metrics[f"{prefix}_{name}"] = value
        return metrics

    @property
    def is_complete(self) -> bool:
        """Whether every pair is an edge, as in correlations, so that only weights can be judged."""
        return len(self.test) > 0 and bool(self.labels.all())

    def rank_metrics(self, prediction: Prediction) -> dict[str, float]:
        return {} if self.is_complete else super().rank_metrics(prediction)

    def weight_metrics(self, prediction: Prediction) -> dict[str, float]:
        if prediction.weights is None or len(self.test) == 0:
            return {}
        errors = prediction.weights(self.test) - self.weights
        return {
            "weight_rmse": np.sqrt(np.average(errors**2, weights=self.sampling_weights)),
            "weight_mae": np.average(np.abs(errors), weights=self.sampling_weights),
        }

    def top_edges(self, prediction: Prediction, count: int, local: bool) -> Arrays:
        """The best-scored of all pairs, whether or not they turn out to be edges."""
        scores = prediction.at(self.likely)
        best = highest(scores, count)
        pairs = self.likely[best]
        sources, targets = pairs.space.vertices_at(*pairs.ends)
        return {
            "top_source": sources,
            "top_target": targets,
            "top_score": scores[best],
            "top_weight": prediction.weights(pairs) if prediction.weights else None,
            "top_is_new": ~self.history.has_seen(pairs),
        }


@dataclass(frozen=True, eq=False)
class _SnapshotTask:
    """One snapshot, and what came before it."""

    layout: RecordLayout
    large_sparse: bool
    past: Past
    load: Load | None  # None for the next, unseen snapshot
    lessons: list[Arrays]  # of each recent snapshot, as `_learn` gave them
    is_example: bool

    def trial(self) -> ForecastTrial:
        snapshot = self.load() if self.load else None
        return ForecastTrial.after(
            self.past.history, snapshot, self.large_sparse, self.layout.settings.seed
        )


def forecast(plan: LinkPlan, graphs: Graphs, times: np.ndarray, checkpoint: Checkpoint) -> Records:
    """The records of the last snapshots, and then of the next. `times` are in whole steps."""
    settings = plan.settings
    assert settings.forecast
    first_predicted = len(graphs) - settings.forecast
    predicted = list(range(first_predicted, len(graphs) + 1))
    n_examples = min(settings.examples, settings.forecast)
    volumes = graphs.passes(keep=False)(shapes.volumes).values
    phases = _phases_with_next(times, plan.period)
    recent = {position: _teachers(position, volumes, phases) for position in predicted}
    if not _learners(settings):
        recent = {position: [] for position in predicted}
    lessons: dict[int, Arrays] = {}

    def learning_task(position: int, past: Past) -> _SnapshotTask:
        load = graphs.source(position, position + 1)
        return _SnapshotTask(plan.layout, plan.large_sparse, past, load, [], is_example=False)

    def predicting_task(position: int, past: Past) -> _SnapshotTask:
        load = graphs.source(position, position + 1) if position < len(graphs) else None
        its_lessons = [lessons[earlier] for earlier in recent[position]]
        is_example = position < first_predicted + n_examples
        return _SnapshotTask(plan.layout, plan.large_sparse, past, load, its_lessons, is_example)

    rounds = _Rounds(graphs.runner, partial(pasts, graphs, volumes, phases), checkpoint)
    teaching = sorted(set().union(*recent.values()))
    lessons.update(rounds.run("learning", _learn, learning_task, teaching))
    records = Records(n_repeats=1, first_graphs=predicted)
    for position, arrays in rounds.run("forecasting", _predict, predicting_task, predicted):
        records.add(0, position, arrays)
    return records


def _phases_with_next(times: np.ndarray, period: int) -> np.ndarray:
    """The next snapshot has the next phase that occurs: in a series of working days, a Monday."""
    phases = times % period
    later = phases[phases > phases[-1]]
    return np.append(phases, later.min() if len(later) else phases.min())


def _teachers(position: int, volumes: np.ndarray, phases: np.ndarray) -> list[int]:
    """The latest snapshots before it that have edges and a past; mostly those at its own phase."""
    usable = np.flatnonzero(volumes[:position])[1:]  # the first has nothing to be predicted from
    if not phases.any():
        return usable[-_LESSON_SNAPSHOTS:].tolist()
    at_phase = usable[phases[usable] == phases[position]][-_LESSON_CYCLES:]
    n_others = _LESSON_CYCLES - len(at_phase)
    others = np.setdiff1d(usable, at_phase)[::-1][:n_others][::-1]
    return [*others.tolist(), *at_phase.tolist()]  # the last count most


def _learners(settings: LinkSettings) -> dict[str, Callable[[TestedSnapshot], Arrays]]:
    """By name, the `learn` function of each method that has one."""
    learners = {}
    for name in settings.methods:
        forecaster = METHODS[name].forecaster
        if forecaster and forecaster.learn:
            learners[name] = forecaster.learn
    return learners


class _Rounds(NamedTuple):
    runner: Runner
    pasts_before: Callable[[list[int]], Iterator[Past]]
    checkpoint: Checkpoint

    def run(
        self,
        activity: str,
        work: Callable[[_SnapshotTask], Arrays],
        make_task: Callable[[int, Past], _SnapshotTask],
        positions: list[int],
    ) -> Iterator[tuple[int, Arrays]]:
        """Each position with its result, from its task or from the checkpoint, in any order."""
        unfinished = []
        for position in positions:
            saved = self.checkpoint.load(f"{activity}-{position}")
            if saved is None:
                unfinished.append(position)
            else:
                yield position, saved

        # A past may be large, so only enough are held at once to keep the workers busy.
        their_pasts = self.pasts_before(unfinished)
        group_size = 2 * self.runner.n_threads
        for start in range(0, len(unfinished), group_size):
            group = unfinished[start : start + group_size]
            progress.report(activity, positions.index(group[0]), len(positions))
            tasks = [Task(work, make_task(position, next(their_pasts))) for position in group]
            for number, arrays in self.runner.compute(tasks, len(tasks), "snapshots"):
                position = group[number]
                self.checkpoint.save(f"{activity}-{position}", arrays)
                yield position, arrays
        progress.report(activity, len(positions), len(positions))


def _learn(task: _SnapshotTask) -> Arrays:
    """The snapshot's lessons, each array under its method's name and its own: "decay.errors"."""
    trial, settings = task.trial(), task.layout.settings
    snapshot = TestedSnapshot(
        task.past,
        trial.test,
        trial.weights,
        trial.sampling_rates,
        trial.sampling_weights,
        settings.seed,
    )
    arrays: Arrays = {}
    for method, learn in _learners(settings).items():
        arrays |= {f"{method}.{name}": array for name, array in learn(snapshot).items()}
    return arrays


def _predict(task: _SnapshotTask) -> Arrays:
    # A method that overflows is caught by its scores, which must be finite.
    with np.errstate(all="ignore"):
        recorder = Recorder(task.layout, [task.trial()], int(task.is_example), with_details=True)
        for run in task.layout.runs:
            recorder.record_run(run, partial(_prediction, task, run.method_name))
        return recorder.arrays()


def _prediction(task: _SnapshotTask, method: str, graph: int) -> Prediction:
    """The method's prediction of the task's only `graph`."""
    forecaster = METHODS[method].forecaster
    assert forecaster is not None
    prefix = f"{method}."
    lessons = [
        {name.removeprefix(prefix): each[name] for name in each if name.startswith(prefix)}
        for each in task.lessons
    ]
    return forecaster.predict(task.past, lessons)
