"""A comparison on held-out pairs, in batches of a few graphs that a worker reads itself."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from jointembed.analyses.links import ranking, stack
from jointembed.analyses.links.features import Features
from jointembed.analyses.links.methods import Prediction
from jointembed.analyses.links.predictors import Predictors, require_edges
from jointembed.analyses.links.runs import RUN_FAILURES, Runs
from jointembed.analyses.links.split import Split, keys_of
from jointembed.analyses.links.study import Study, Variables
from jointembed.analyses.links.training import Training
from jointembed.analyses.links.trial import Trial
from jointembed.graphs import Graphs
from jointembed.graphs.gpu import GpuMemoryError, torch_device
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.runner import Load, SharedLimit


def compare(
    study: Study, graphs: Graphs, splits: list[Split], checkpoint: Checkpoint, pool: ranking.Pool
) -> list[Arrays]:
    """The variables of each split. Their scores go to the `pool`, and finished batches are kept."""
    runner = graphs.runner
    if study.settings.device != "cpu":
        list(runner.map(_check_device, [study.settings.device], "checking the device"))
    steps = [{f"{k.step}-graphs-{s[0]}-{s[1]}": s for s in study.spans} for k in splits]
    parts: dict[str, Arrays] = {}
    waiting: dict[str, Batch] = {}
    for split, spans in zip(splits, steps, strict=True):
        parts |= {k: pool.take(saved) for k in spans if (saved := checkpoint.load(k)) is not None}
        if left := [name for name in spans if name not in parts]:
            batch = _batches(study, graphs, checkpoint, split)
            waiting |= {name: batch(*spans[name]) for name in left}
    results = runner.map(run_batch, list(waiting.values()), "predicting links") if waiting else ()
    for name, arrays in zip(waiting, results, strict=True):
        checkpoint.save(name, arrays)
        parts[name] = pool.take(arrays)
    return [study.variables.joined([parts.pop(name) for name in spans]) for spans in steps]


@dataclass(frozen=True, eq=False)
class Batch:
    variables: Variables
    split: Split
    load: Load
    keys: np.ndarray
    n_examples: int  # so many of the first graphs are examples
    predictors: Predictors
    stacks: dict[int, Arrays]  # the model of `stack`, by rank


def run_batch(batch: Batch) -> Arrays:
    """What `Runs.all` gives."""
    import torch

    torch_device(batch.variables.settings.device)  # its lack is an error, not a failed run
    with _torch_threads_restored(), np.errstate(all="ignore"):
        torch.set_num_threads(1)  # tasks already fill the cores
        graphs = zip(batch.load().single_graphs(), batch.keys, strict=True)
        trials = [Trial.of(graph, batch.split, key) for graph, key in graphs]
        runs = Runs(batch.variables, trials, batch.n_examples, details=batch.split.repeat == 0)
        return runs.all(partial(_predictor, batch, [trial.training for trial in trials]))


def _predictor(
    batch: Batch, trainings: list[Training], method: str, rank: int
) -> Callable[[int], Prediction]:
    learnt = batch.predictors

    def stacked(graph: int) -> Prediction:
        training, counts = trainings[graph], learnt.counts
        suggested = counts.suggestions(training, learnt.top) if counts else None
        features = Features(learnt, rank, graph, training)
        return stack.predict(batch.stacks[rank], features, training.n_vertices, suggested)

    if method == "sgd":
        return _trained(batch, trainings, rank)
    if method == "stack":
        return stacked
    return lambda graph: learnt.predict(method, rank, graph, trainings[graph])


def _trained(batch: Batch, trainings: list[Training], rank: int) -> Callable[[int], Prediction]:
    """If the graphs fail together, each is tried alone."""
    from jointembed.analyses.links.sgd import sgd

    train = partial(sgd, rank=rank, settings=batch.variables.settings, sampled=batch.split.sampled)
    together = []
    with suppress(*RUN_FAILURES, GpuMemoryError):
        together = train(trainings)

    def predict(graph: int) -> Prediction:
        require_edges(trainings[graph])
        return together[graph] if together else train([trainings[graph]])[0]

    return predict


@SharedLimit
def _torch_threads_restored() -> Callable[[], None]:
    import torch

    return partial(torch.set_num_threads, torch.get_num_threads())


def _batches(study: Study, graphs: Graphs, checkpoint: Checkpoint, split: Split) -> Callable:
    """Learn what must be learnt from the whole collection. Gives each span's batch its part."""
    settings, keys = study.settings, keys_of(graphs.ids)
    names, stacks, step = set[str](settings.methods), {}, split.step
    if "stack" in names:
        names |= stack.parts(len(graphs))
        stacks = stack.learn(graphs, keys, split, settings, checkpoint, f"{step}-inner")
    predictors = Predictors.learnt(names, graphs, keys, split, settings, checkpoint, step)
    examples = settings.examples if split.repeat == 0 else 0
    return lambda start, stop: Batch(
        variables=study.variables,
        split=split.for_graphs(keys[start:stop]),
        load=graphs.source(start, stop),
        keys=keys[start:stop],
        n_examples=max(0, min(examples, stop) - start),
        predictors=predictors.part(slice(start, stop)),
        stacks=stacks,
    )


def _check_device(name: str) -> None:
    torch_device(name)
