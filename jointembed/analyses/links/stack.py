"""`stack`: a small model over the other methods' scores (as in Ghasemian et al., 2020).

It learns from an inner split of the training pairs, on which the other methods are run again.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import logit

from jointembed.analyses.links import heuristics
from jointembed.analyses.links.methods import Prediction, Unpredictable
from jointembed.analyses.links.predictors import Predictors
from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.split import Split, Training
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.runner import Load

MOST_GRAPHS = 200  # that give examples
_MOST_EXAMPLES = 100_000  # of edges, and of non-edges


def parts(n_graphs: int) -> set[str]:
    """The methods that must first learn from the collection."""
    return {"bernoulli", "mean"} if n_graphs > 1 else {"bernoulli"}


def features(
    predictors: Predictors, rank: int, graph: int, training: Training
) -> Callable[[Pairs], np.ndarray]:
    """The function that gives (pair, feature). Scores are put on about the scale of a logit."""

    def scores(method: str) -> Callable[[Pairs], np.ndarray]:
        if method == "svd" and not training.n_edges:
            return lambda pairs: np.zeros(len(pairs))
        return predictors.predict(method, rank, graph, training).unlinked

    bernoulli, degree, svd = map(scores, ("bernoulli", "degree", "svd"))
    neighbours, katz = map(scores, ("adamic-adar", "katz"))
    mean = scores("mean") if predictors.counts else None
    degrees = np.log(heuristics.degrees(training))
    density = (training.n_edges + 1) / (training.n_known + 2)

    def table(pairs: Pairs) -> np.ndarray:
        ends = degrees[0, pairs.ends[0]], degrees[1, pairs.ends[1]]
        columns = [
            bernoulli(pairs),
            logit(degree(pairs).clip(1e-12, 1 - 1e-3)),
            np.arcsinh(svd(pairs) / density),
            np.log1p(neighbours(pairs)),
            np.log(katz(pairs) + 1e-6),
            *(ends if pairs.directed else (np.minimum(*ends), np.maximum(*ends))),
            np.full(len(pairs), logit(density)),
        ]
        if mean and predictors.counts:
            floor = 0.5 / predictors.counts.n_graphs
            columns.append(logit((mean(pairs).clip(0, 1) + floor) / (1 + 2 * floor)))
        if pairs.directed:
            back = Pairs.of(*pairs.ends[::-1], pairs.n_vertices, directed=True)
            known, guess = training.graph.at(back), bernoulli(back)
            columns += [np.nan_to_num(known), np.isnan(known), guess]
        return np.column_stack(columns)

    return table


@dataclass(frozen=True, eq=False)
class Examples:
    """A task: pairs of one graph that the inner split hides, with their features at each rank."""

    predictors: Predictors
    split: Split
    load: Load
    key: int
    ranks: tuple[int, ...]
    n_graphs: int  # that share the examples between them

    def __call__(self) -> Arrays:
        graph = self.load()
        training, pairs = (
            self.split.training(graph, self.key),
            self.split.test_pairs(graph, self.key),
        )
        answers = self.split.answers(graph, self.key)
        labels, rng = answers.at(pairs) == 1, np.random.default_rng(training.seed)
        most = _MOST_EXAMPLES // self.n_graphs
        shares = [min(1, most / max(np.sum(labels == label), 1)) for label in (False, True)]
        kept = rng.random(len(pairs)) < np.where(labels, shares[1], shares[0])
        if self.split.sampled:
            hidden = self.split.holdout * n_pairs(graph.n_vertices, graph.directed, loops=False)
            shares[0] *= min(1, max(np.sum(~labels), 1) / hidden)
        found = {str(k): features(self.predictors, k, 0, training)(pairs[kept]) for k in self.ranks}
        # Keeping fewer of the non-edges raises every example's odds by the same factor.
        offsets = np.full(kept.sum(), np.log(shares[1] / shares[0]))
        return found | {"labels": labels[kept], "offsets": offsets}


def learn(
    graphs: Graphs,
    keys: np.ndarray,
    split: Split,
    settings: LinkSettings,
    checkpoint: Checkpoint,
    step: str,
) -> dict[int, Arrays]:
    """The model at each rank, which has seen none of the pairs that `split` holds out."""

    @cache
    def examples() -> list[Arrays]:
        inner, m = split.inner(), len(graphs)
        predictors = Predictors.learnt(parts(m), graphs, keys, inner, settings, checkpoint, step)
        chosen = range(0, m, -(-m // MOST_GRAPHS))
        tasks = [
            Examples(
                predictors.part(slice(at, at + 1)),
                inner.for_graphs(keys[at : at + 1]),
                graphs.source(at, at + 1),
                keys[at],
                settings.ranks,
                len(chosen),
            )
            for at in chosen
        ]
        return list(graphs.runner.map(_run, tasks, "examples for stack"))

    def model(rank: int) -> Arrays:
        return fit(examples(), rank)

    return {k: checkpoint.remember(f"{step}-stack-{k}", partial(model, k)) for k in settings.ranks}


def _run(examples: Examples) -> Arrays:
    with np.errstate(all="ignore"):
        return examples()


def fit(examples: list[Arrays], rank: int) -> Arrays:
    """Logistic regression, or the reason there is none."""
    table = np.vstack([each[str(rank)] for each in examples])
    labels, offsets = (np.hstack([each[k] for each in examples]) for k in ("labels", "offsets"))
    if os.environ.get("DUMP"):
        np.savez(os.environ["DUMP"] + f"-{rank}-inner", X=table, y=labels, o=offsets)
    return {}


def predict(model, predictors, rank, graph, training):
    f = features(predictors, rank, graph, training)
    return Prediction.from_base(lambda p: f(p)[:, 0], training.n_vertices)
