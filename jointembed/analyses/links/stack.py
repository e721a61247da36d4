"""`stack`: a logistic regression on the other methods' scores (after Ghasemian et al., 2020).

It learns from inner splits of the training pairs, on which those methods are run again. Its
penalty pulls it towards `bernoulli`, so that with few examples it does no worse than that.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from jointembed.analyses.links.features import Features
from jointembed.analyses.links.methods import Prediction, Unpredictable
from jointembed.analyses.links.predictors import Predictors
from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.split import Split
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.runner import Load

_MOST_GRAPHS = 200  # that give examples
_MOST_EXAMPLES = 15_000  # from one split: of edges, and of non-edges
# Further inner splits are drawn until they hide this many edges.
_ENOUGH_EDGES, _MOST_SPLITS = 1500, 5
# On the coefficients of standardised features, and of their products.
_PENALTIES = 10.0, 300.0
_LEAST_SPREAD = 0.05
_PAIRS_AT_ONCE = 2**16


def parts(n_graphs: int) -> set[str]:
    """The methods that must first learn from the collection."""
    return {"bernoulli", "mean"} if n_graphs > 1 else {"bernoulli"}


@dataclass(frozen=True, eq=False)
class _Task:
    predictors: Predictors
    split: Split
    load: Load
    key: int
    ranks: tuple[int, ...]
    most: int  # examples of each class


def learn(
    graphs: Graphs,
    keys: np.ndarray,
    split: Split,
    settings: LinkSettings,
    checkpoint: Checkpoint,
    step: str,
) -> dict[int, Arrays]:
    """The model at each rank, which has seen none of the pairs that `split` holds out."""
    m = len(graphs)
    chosen = [slice(at, at + 1) for at in range(0, m, -(-m // _MOST_GRAPHS))]

    def tasks(number: int) -> list[_Task]:
        inner, name = split.inner(number), f"{step}-{number}"
        learnt = Predictors.learnt(parts(m), graphs, keys, inner, settings, checkpoint, name)
        return [
            _Task(
                learnt.part(one),
                inner.for_graphs(keys[one]),
                graphs.source(one.start, one.stop),
                keys[one.start],
                settings.ranks,
                _MOST_EXAMPLES // len(chosen),
            )
            for one in chosen
        ]

    @cache
    def examples() -> list[dict[int, np.ndarray]]:
        found: list[dict[int, np.ndarray]] = []
        for number in range(_MOST_SPLITS):
            found += graphs.runner.map(_examples, tasks(number), "examples for stack")
            if sum(each[settings.ranks[0]][:, 0].sum() for each in found) >= _ENOUGH_EDGES:
                break
        return found

    def model(rank: int) -> Arrays:
        try:
            return fit(np.vstack([each[rank] for each in examples()]))
        except Unpredictable as error:
            return {"reason": np.array(str(error))}

    return {k: checkpoint.remember(f"{step}-stack-{k}", partial(model, k)) for k in settings.ranks}


def _examples(task: _Task) -> dict[int, np.ndarray]:
    """By rank: those of one graph, among the pairs that the inner split hides."""
    graph, split = task.load(), task.split
    training, pairs = split.training(graph, task.key), split.test_pairs(graph, task.key)
    labels, share = split.answers(graph, task.key).at(pairs) == 1, 1.0
    if split.sampled:
        hidden = split.holdout * n_pairs(graph.n_vertices, graph.directed, loops=False)
        share = min(1, max(np.sum(~labels), 1) / hidden)
    with np.errstate(all="ignore"):
        tables = {k: Features(task.predictors, k, 0, training)(pairs) for k in task.ranks}
    rng = np.random.default_rng(training.seed)
    return {k: subsample(table, labels, task.most, rng, share) for k, table in tables.items()}


def subsample(
    table: np.ndarray,
    labels: np.ndarray,
    most: int,
    rng: np.random.Generator,
    share: np.ndarray | float,
) -> np.ndarray:
    """Rows of a label, an offset and features: about `most` edges, and as many non-edges.

    Likely non-edges teach most, so they are kept most often, as in local case-control sampling.
    The offset is the change in a row's log odds from that, and from having only a `share` of them.
    """
    likely = np.sqrt(expit(table[:, 0].astype(float))) + 1e-9
    of_edges = min(1, most / max(labels.sum(), 1))
    of_others = np.minimum(1, likely * most / max(likely[~labels].sum(), 1e-9))
    kept = rng.random(len(labels)) < np.where(labels, of_edges, of_others)
    offsets = np.log(of_edges / (of_others * share)[kept])
    return np.column_stack([labels[kept], offsets, table[kept]]).astype(np.float32)


def fit(
    examples: np.ndarray, penalty: tuple[float, float] = _PENALTIES, shares: Any = 1.0
) -> Arrays:
    """From the rows of `subsample`: a quadratic in the features, to be added to the first.

    Each row counts for its entry of `shares`.
    """
    labels, offsets, table = examples[:, 0], examples[:, 1], examples[:, 2:].astype(float)
    if len(np.unique(labels)) < 2:
        raise Unpredictable("there are too few edges or non-edges to learn from")
    model = {"low": table.min(axis=0), "high": table.max(axis=0), "mean": table.mean(axis=0)}
    model["spread"] = table.std(axis=0).clip(min=_LEAST_SPREAD)
    z = _standardised(model, table)
    rows, cols = np.triu_indices(z.shape[1])
    design, fixed = z[:, rows] * z[:, cols], offsets + table[:, 0]
    penalties = np.where(rows == 0, *penalty)
    penalties[0] = 1

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ weights + fixed
        value = np.sum(shares * (np.logaddexp(0, logits) - labels * logits))
        gradient = (shares * (expit(logits) - labels)) @ design
        return value + penalties @ weights**2 / 2, gradient + penalties * weights

    def hessian(weights: np.ndarray) -> np.ndarray:
        chances = expit(design @ weights + fixed)
        scaled = design * np.sqrt(shares * chances * (1 - chances))[:, None]
        return scaled.T @ scaled + np.diag(penalties)

    found = minimize(
        loss, np.zeros(len(rows)), method="trust-exact", jac=True, hess=hessian, tol=0.1
    )
    model["weights"] = np.zeros((z.shape[1],) * 2)
    model["weights"][rows, cols] = found.x
    return model


def logits(model: Arrays, table: np.ndarray) -> np.ndarray:
    z = _standardised(model, table)
    return table[:, 0] + np.einsum("pk,pk->p", z @ model["weights"], z)


def predict(
    model: Arrays, features: Callable[[Pairs], np.ndarray], n: int, suggested: Pairs | None = None
) -> Prediction:
    if "reason" in model:
        raise Unpredictable(f"the stack failed: {model['reason']}")

    def base(pairs: Pairs) -> np.ndarray:
        starts = range(0, max(len(pairs), 1), _PAIRS_AT_ONCE)
        return np.hstack([logits(model, features(pairs[k : k + _PAIRS_AT_ONCE])) for k in starts])

    nothing = np.zeros((n, 0))
    return Prediction(nothing, nothing, base, logistic=True, suggested=suggested)


def _standardised(model: Arrays, table: np.ndarray) -> np.ndarray:
    """After a column of ones. A quadratic must not leave the range that it was fitted on."""
    z = (table.clip(model["low"], model["high"]) - model["mean"]) / model["spread"]
    return np.column_stack([np.ones(len(z)), z])
