"""Comparing the methods on held-out pairs.

For each split, the methods first have their ranks chosen, and learn what they need from the whole
collection. The graphs then fan out in batches. A worker reads its own batch, hides the pairs, and
runs every method on it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from jointembed.analyses.links.evaluation.recording import (
    PlannedRun,
    Recorder,
    RecordLayout,
    Records,
)
from jointembed.analyses.links.evaluation.trial import Trial
from jointembed.analyses.links.methods.inputs import MethodInput, MethodSettings, TrainingGraphs
from jointembed.analyses.links.methods.prediction import RUN_FAILURES, Prediction, Unpredictable
from jointembed.analyses.links.plan import LinkPlan
from jointembed.analyses.links.rank_choice import chosen_rank
from jointembed.analyses.links.splits.split import Split
from jointembed.graphs import Graphs
from jointembed.graphs.gpu import GpuMemoryError, torch_device
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.runner import Load, Task


@dataclass(frozen=True, eq=False)
class _GraphBatch:
    """A task: a few graphs under one split."""

    layout: RecordLayout
    runs: list[PlannedRun]  # those of the layout, with any ranks that were chosen
    split: Split
    first_graph: int  # its position in the collection
    load: Load
    keys: np.ndarray
    # For each run, what its method learnt for each of these graphs, or the error that stopped it.
    learnt: list[Sequence[Any]]

    @property
    def n_examples(self) -> int:
        """So many of its first graphs are examples."""
        if self.split.repeat > 0:
            return 0
        return int(np.clip(self.layout.settings.examples - self.first_graph, 0, len(self.keys)))


def compare(plan: LinkPlan, graphs: Graphs, splits: list[Split], checkpoint: Checkpoint) -> Records:
    """Every run on every graph under each split. Batches that the checkpoint has are not redone."""
    runner = graphs.runner
    if plan.settings.device != "cpu":
        list(runner.map(_check_device, [plan.settings.device], "checking the device"))

    settings = MethodSettings.of(plan.settings)
    records = Records(len(splits), [start for start, _ in plan.batch_spans])
    waiting: dict[str, _GraphBatch] = {}  # by its name in the checkpoint
    for split in splits:
        split_name = split.step
        unfinished = {}
        for start, stop in plan.batch_spans:
            step = f"{split_name}-graphs-{start}-{stop}"
            saved = checkpoint.load(step)
            if saved is None:
                unfinished[step] = slice(start, stop)
            else:
                records.add(split.repeat, start, saved)
        if unfinished:
            training = TrainingGraphs(graphs, split, settings, checkpoint.under(split_name))
            runs = _with_ranks(plan.layout, training)
            learnt = [_learn(run, training) for run in runs]
            for step, span in unfinished.items():
                waiting[step] = _batch(plan.layout, runs, training, learnt, span)

    if waiting:
        steps, batches = list(waiting), list(waiting.values())
        tasks = [Task(_run_batch, batch) for batch in batches]
        for position, arrays in runner.compute(tasks, len(tasks), "predicting links"):
            checkpoint.save(steps[position], arrays)
            batch = batches[position]
            records.add(batch.split.repeat, batch.first_graph, arrays)
    return records


def _with_ranks(layout: RecordLayout, graphs: TrainingGraphs) -> list[PlannedRun]:
    if not layout.chooses_ranks:
        return layout.runs
    return [
        run._replace(rank=chosen_rank(run.method, graphs)) if run.method.has_rank else run
        for run in layout.runs
    ]


def _learn(run: PlannedRun, graphs: TrainingGraphs) -> Sequence[Any]:
    """An item for each graph."""
    if run.method.learn is None:
        return [None] * len(graphs)
    try:
        return run.method.learn(graphs, run.rank)
    except Unpredictable as error:
        return [error] * len(graphs)


def _batch(
    layout: RecordLayout,
    runs: list[PlannedRun],
    graphs: TrainingGraphs,
    learnt: list[Sequence[Any]],
    span: slice,
) -> _GraphBatch:
    return _GraphBatch(
        layout=layout,
        runs=runs,
        split=graphs.split.for_graphs(graphs.keys[span]),
        first_graph=span.start,
        load=graphs.unsplit.source(span.start, span.stop),
        keys=graphs.keys[span],
        learnt=[items[span] for items in learnt],
    )


def _run_batch(batch: _GraphBatch) -> Arrays:
    """A worker's task: split a batch of graphs, run every method on them, and record the scores."""
    layout, split = batch.layout, batch.split
    settings = MethodSettings.of(layout.settings)
    if settings.device != "cpu":
        _check_device(settings.device)  # its lack is an error, and not a failed run
    # A method that overflows is caught by its scores, which must be finite.
    with np.errstate(all="ignore"):
        graphs = batch.load().single_graphs()
        trials = [
            Trial.of(graph, split, key) for graph, key in zip(graphs, batch.keys, strict=True)
        ]
        recorder = Recorder(layout, trials, batch.n_examples, with_details=split.repeat == 0)
        for run, items in zip(batch.runs, batch.learnt, strict=True):
            inputs = [
                MethodInput(trial.training, run.rank, settings, split.large_sparse, item)
                for trial, item in zip(trials, items, strict=True)
            ]
            recorder.record_run(run, _predictor(run, inputs))
        return recorder.arrays()


def _predictor(run: PlannedRun, inputs: list[MethodInput]) -> Callable[[int], Prediction]:
    """The function that gives the run's prediction for the graph at a position in the batch."""
    method = run.method
    together: list[Prediction] = []
    if method.predict_together:
        with suppress(*RUN_FAILURES, GpuMemoryError):  # each graph is then tried alone
            together = method.predict_together(inputs)

    def predict(graph: int) -> Prediction:
        given = inputs[graph]
        if isinstance(given.learnt, Unpredictable):
            raise Unpredictable(str(given.learnt))
        if method.needs_edges and not given.training.n_edges:
            raise Unpredictable("there are no edges to train on")
        assert method.predict is not None
        return together[graph] if together else method.predict(given)

    return predict


def _check_device(name: str) -> None:
    torch_device(name)
