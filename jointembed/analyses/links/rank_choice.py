"""Choosing a method's rank without a look at the held-out pairs.

An inner split hides a tenth of the training pairs. The method predicts those at rank 2, 4, 8 and so
on, until its average precision stops rising. Each method has its own rank, since one with a penalty
gains from components that would only add noise to an SVD.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from jointembed.analyses.links.methods.inputs import MethodInput, MethodSettings, TrainingGraphs
from jointembed.analyses.links.methods.prediction import RUN_FAILURES, Unpredictable
from jointembed.analyses.links.methods.table import METHODS, Method
from jointembed.analyses.links.metrics import ScoreCounts
from jointembed.analyses.links.splits.split import Split
from jointembed.graphs.gpu import NoGpuError
from jointembed.graphs.observations import MOST_FULL_VERTICES
from jointembed.graphs.passes import Arrays
from jointembed.graphs.space import PairSpace
from jointembed.runner import Load

_RANKS = (2, 4, 8, 16, 32, 64)
# A higher rank must raise the average precision by this share, since it also takes longer.
_LEAST_GAIN = 0.001
# So many ranks in a row without a gain end the search. With fewer, luck ends it too soon.
_PATIENCE = 2
# One fit to large graphs may take minutes, and longer at a higher rank. Luck matters less there.
_RANKS_IF_LARGE = (2, 4, 8, 16)
_PATIENCE_IF_LARGE = 1
# The choice is made on so many evenly spaced graphs at most. More support a higher rank of the
# methods that learn from all graphs, and take longer.
_MOST_GRAPHS = 32


def ranks_to_try(space: PairSpace) -> list[int]:
    ranks = _RANKS_IF_LARGE if _is_large(space) else _RANKS
    return [rank for rank in ranks if rank < min(space.shape)] or [1]


def _is_large(space: PairSpace) -> bool:
    return space.square_size > MOST_FULL_VERTICES


def chosen_rank(method: Method, graphs: TrainingGraphs) -> int:
    if method.builds_on:
        return max(chosen_rank(METHODS[name], graphs) for name in method.builds_on)

    def choose() -> Arrays:
        inner = graphs.once("sample", lambda: _sample(graphs)).inner(1)
        return {"rank": np.array(_best_rank(method, inner))}

    return int(graphs.remember(f"rank-of-{method.name}", choose)["rank"])


def _sample(graphs: TrainingGraphs) -> TrainingGraphs:
    if len(graphs) <= _MOST_GRAPHS:
        return graphs  # `stack` then finds its first inner fit made
    some = graphs.unsplit.take(np.arange(0, len(graphs), math.ceil(len(graphs) / _MOST_GRAPHS)))
    return TrainingGraphs(some, graphs.split, graphs.settings, graphs.checkpoint.under("sample"))


def _best_rank(method: Method, inner: TrainingGraphs) -> int:
    """The lowest, if the method fails at all of them. Its run then says why."""
    ranks = ranks_to_try(inner.unsplit.space)
    patience = _PATIENCE_IF_LARGE if _is_large(inner.unsplit.space) else _PATIENCE
    best, best_score = 0, 0.0
    for position, rank in enumerate(ranks):
        score = _score(method, inner, rank)
        if score > best_score * (1 + _LEAST_GAIN):
            best, best_score = position, score
        if position - best >= patience:
            break
    return ranks[best]


@dataclass(frozen=True, eq=False)
class _ValidationTask:
    """One method at one rank, on one graph under an inner split."""

    method_name: str
    rank: int
    load: Load
    key: int
    split: Split
    settings: MethodSettings
    learnt: Any


def _score(method: Method, inner: TrainingGraphs, rank: int) -> float:
    """The sum of the precisions at all graphs' hidden edges, which are the same at every rank."""
    try:
        learnt = method.learn(inner, rank) if method.learn else [None] * len(inner)
    except Unpredictable:
        return 0.0
    tasks = [
        _ValidationTask(
            method_name=method.name,
            rank=rank,
            load=inner.unsplit.source(position, position + 1),
            key=key,
            split=inner.split.for_graphs(inner.keys[[position]]),
            settings=inner.settings,
            learnt=learnt[position],
        )
        for position, key in enumerate(inner.keys)
    ]
    activity = f"trying {method.name} at rank {rank}"
    return sum(inner.unsplit.runner.map(_sum_of_precisions, tasks, activity))


def _sum_of_precisions(task: _ValidationTask) -> float:
    """A sample of non-edges is left unweighted, which is steadier and serves to compare ranks."""
    graph, split = task.load(), task.split
    predict = METHODS[task.method_name].predict
    assert predict is not None
    pairs = split.tested(graph, task.key).pairs
    labels = split.answers(graph, task.key).at(pairs) == 1
    training = split.training(graph, task.key)
    if not labels.any() or not training.n_edges:
        return 0.0
    given = MethodInput(training, task.rank, task.settings, split.large_sparse, task.learnt)
    try:
        with np.errstate(all="ignore"):
            scores = predict(given).at(pairs)
    except NoGpuError:
        raise
    except RUN_FAILURES:
        return 0.0
    return ScoreCounts.of(scores, labels).average_precision() * labels.sum()
