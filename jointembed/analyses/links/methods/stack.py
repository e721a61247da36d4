"""`stack`: a logistic regression on the other methods' scores (after Ghasemian et al., 2020).

On held-out pairs, it learns from inner splits of the training pairs, on which those methods are run
again. In a forecast it learns from the recent snapshots, each predicted from its own past. Its
penalty pulls it towards its first feature, so that with few examples it does no worse than that.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from jointembed.analyses.links.methods import all_graphs, stack_weights
from jointembed.analyses.links.methods.all_graphs import BernoulliItem, PairCounts
from jointembed.analyses.links.methods.history import Past, TestedSnapshot
from jointembed.analyses.links.methods.inputs import MethodInput, MethodSettings, TrainingGraphs
from jointembed.analyses.links.methods.prediction import Prediction, Unpredictable
from jointembed.analyses.links.methods.stack_features import HeldOutFeatures, PastFeatures
from jointembed.analyses.links.splits.split import Split
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays
from jointembed.runner import Load


class RidgePenalties(NamedTuple):
    """Larger ones keep the model nearer its first feature: safer, and slower to learn."""

    linear: float  # on the coefficients of the standardised features
    quadratic: float  # on those of their products


_HELD_OUT_PENALTIES = RidgePenalties(10.0, 300.0)
# Snapshots differ, so their examples say less of the next one than their number suggests.
_FORECAST_PENALTIES = RidgePenalties(30.0, 3000.0)

# More examples give a better regression, and take longer to make and to fit.
_MOST_GRAPHS = 200  # that give examples
_EXAMPLES_PER_SPLIT = 15_000  # of edges, and as many of non-edges
_EXAMPLES_PER_SNAPSHOT = 2500  # likewise
# Inner splits are drawn until they have hidden so many edges. Each costs a Bernoulli fit.
_ENOUGH_EDGES = 1500
_MOST_SPLITS = 5
# In snapshots. A longer one learns from more examples, and follows a change more slowly.
_EXAMPLE_HALF_LIFE = 2
# No feature is scaled up by more than the inverse of this, so that a nearly constant one is not
# blown up into noise. A larger value also mutes features with a small but real spread.
_LEAST_SPREAD = 0.05
# Features are made for this many pairs at a time. More take more memory, and fewer calls.
_PAIRS_AT_ONCE = 2**16

# The columns of a table of examples, which is one array so that a checkpoint can hold it.
_LABEL, _OFFSET, _FEATURES = 0, 1, slice(2, None)


def _sample_examples(
    features: np.ndarray,
    labels: np.ndarray,
    sampling_rates: np.ndarray | float,
    size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(example, 2 + feature): about `size` edges, and as many non-edges.

    Likely non-edges teach most, so they are kept most often, as in local case-control sampling.
    Keeping edges at the rate p and non-edges at the rate q raises the log odds by log(p / q), which
    is each example's offset. q includes the `sampling_rates` at which the non-edges came here.
    """
    interest = np.sqrt(expit(features[:, 0].astype(float))) + 1e-9
    edge_rate = min(1, size / max(labels.sum(), 1))
    non_edge_rates = np.minimum(1, interest * size / max(interest[~labels].sum(), 1e-9))
    kept = rng.random(len(labels)) < np.where(labels, edge_rate, non_edge_rates)
    offsets = np.log(edge_rate / (non_edge_rates * sampling_rates)[kept])
    return np.column_stack([labels[kept], offsets, features[kept]]).astype(np.float32)


class QuadraticLogit(NamedTuple):
    """logit = x[0] + zᵀ C z, where z is a 1 followed by the standardised features x."""

    low: np.ndarray  # (feature,): a quadratic must not leave the range that it was fitted on
    high: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    coefficients: np.ndarray  # C (1 + feature, 1 + feature), upper triangular

    @classmethod
    def fit(
        cls, examples: np.ndarray, penalties: RidgePenalties, weights: np.ndarray | float = 1.0
    ) -> Self:
        """From the rows of `_sample_examples`, each of which counts for its entry of `weights`."""
        labels, features = examples[:, _LABEL], examples[:, _FEATURES].astype(float)
        if len(np.unique(labels)) < 2:
            raise Unpredictable("there are too few edges or non-edges to learn from")
        model = cls(
            low=features.min(axis=0),
            high=features.max(axis=0),
            mean=features.mean(axis=0),
            spread=features.std(axis=0).clip(min=_LEAST_SPREAD),
            coefficients=np.zeros((1 + features.shape[1], 1 + features.shape[1])),
        )
        z = model._standardised(features)
        first, second = np.triu_indices(z.shape[1])
        by_term = np.where(first == 0, penalties.linear, penalties.quadratic)
        by_term[0] = 1  # the intercept is almost free
        offsets = examples[:, _OFFSET] + features[:, 0]
        model.coefficients[first, second] = _ridge_logistic_regression(
            z[:, first] * z[:, second], labels, offsets, weights, by_term
        )
        return model

    def prediction(
        self, features_of: Callable[[Pairs], np.ndarray], suggested: Pairs | None = None
    ) -> Prediction:
        def logits(pairs: Pairs) -> np.ndarray:
            values = np.empty(len(pairs))
            for start in range(0, len(pairs), _PAIRS_AT_ONCE):
                part = slice(start, start + _PAIRS_AT_ONCE)
                features = features_of(pairs[part])
                z = self._standardised(features)
                values[part] = features[:, 0] + np.einsum("pk,pk->p", z @ self.coefficients, z)
            return values

        return Prediction(logits, logistic=True, suggested=suggested)

    def _standardised(self, features: np.ndarray) -> np.ndarray:
        z = (features.clip(self.low, self.high) - self.mean) / self.spread
        return np.column_stack([np.ones(len(z)), z])


def _ridge_logistic_regression(
    design: np.ndarray,
    labels: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray | float,
    penalties: np.ndarray,
) -> np.ndarray:
    """β (term,), by Newton's method with a trust region.

    It minimises Σ_i w_i (log(1 + exp η_i) - y_i η_i) + Σ_j p_j β_j² / 2, where η = X β + offsets
    and X is the `design` (example, term).
    """

    def loss_and_gradient(beta: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ beta + offsets
        loss = np.sum(weights * (np.logaddexp(0, logits) - labels * logits))
        gradient = (weights * (expit(logits) - labels)) @ design
        return loss + penalties @ beta**2 / 2, gradient + penalties * beta

    def hessian(beta: np.ndarray) -> np.ndarray:
        chances = expit(design @ beta + offsets)
        scaled = design * np.sqrt(weights * chances * (1 - chances))[:, None]
        return scaled.T @ scaled + np.diag(penalties)

    start = np.zeros(design.shape[1])
    return minimize(
        loss_and_gradient, start, method="trust-exact", jac=True, hess=hessian, tol=0.1
    ).x


# On held-out pairs


class StackItem(NamedTuple):
    """What `predict` needs for one graph."""

    model: QuadraticLogit
    bernoulli: BernoulliItem
    counts: PairCounts | None


def learn(graphs: TrainingGraphs, rank: int) -> list[StackItem]:
    def fit() -> Arrays:
        try:
            examples = _held_out_examples(graphs, rank)
            return QuadraticLogit.fit(examples, _HELD_OUT_PENALTIES)._asdict()
        except Unpredictable as error:
            raise Unpredictable(f"the stack failed: {error}") from None

    model = QuadraticLogit(**graphs.remember(f"stack-{rank}", fit))
    counts = _counts_if_several(graphs)
    return [StackItem(model, item, counts) for item in all_graphs.learn_bernoulli(graphs, rank)]


def predict(given: MethodInput) -> Prediction:
    model, bernoulli, counts = given.learnt
    suggested = None if counts is None else counts.suggestions(given)
    return model.prediction(HeldOutFeatures(given, bernoulli, counts), suggested)


def _counts_if_several(graphs: TrainingGraphs) -> PairCounts | None:
    return all_graphs.pair_counts(graphs) if len(graphs) > 1 else None


@dataclass(frozen=True, eq=False)
class _ExampleTask:
    """One graph, under an inner split."""

    load: Load
    key: int
    split: Split
    settings: MethodSettings
    rank: int
    bernoulli: BernoulliItem
    counts: PairCounts | None
    size: int  # how many examples of each class are wanted


def _held_out_examples(graphs: TrainingGraphs, rank: int) -> np.ndarray:
    """Examples from inner splits, which see none of the pairs that are held out."""
    by_graph: list[np.ndarray] = []
    for number in range(1, _MOST_SPLITS + 1):
        tasks = _example_tasks(graphs.inner(number), rank)
        by_graph += graphs.unsplit.runner.map(_examples_of_graph, tasks, "examples for stack")
        if sum(examples[:, _LABEL].sum() for examples in by_graph) >= _ENOUGH_EDGES:
            break
    return np.vstack(by_graph)


def _example_tasks(inner: TrainingGraphs, rank: int) -> list[_ExampleTask]:
    """For each graph or, if they are many, for some that are evenly spaced."""
    fits = all_graphs.learn_bernoulli(inner, rank)
    positions = range(0, len(inner), math.ceil(len(inner) / _MOST_GRAPHS))
    tasks = []
    for position in positions:
        task = _ExampleTask(
            load=inner.unsplit.source(position, position + 1),
            key=inner.keys[position],
            split=inner.split.for_graphs(inner.keys[[position]]),
            settings=inner.settings,
            rank=rank,
            bernoulli=fits[position],
            counts=_counts_if_several(inner),
            size=_EXAMPLES_PER_SPLIT // len(positions),
        )
        tasks.append(task)
    return tasks


def _examples_of_graph(task: _ExampleTask) -> np.ndarray:
    """Examples among the pairs that the inner split hides."""
    graph, split = task.load(), task.split
    training = split.training(graph, task.key)
    pairs, sampling_rate = split.tested(graph, task.key)
    labels = split.answers(graph, task.key).at(pairs) == 1
    given = MethodInput(training, task.rank, task.settings, split.large_sparse)
    with np.errstate(all="ignore"):
        features = HeldOutFeatures(given, task.bernoulli, task.counts)(pairs)
    rng = np.random.default_rng(training.seed)
    return _sample_examples(features, labels, sampling_rate, task.size, rng)


# In a forecast


def lesson(snapshot: TestedSnapshot) -> Arrays:
    features = PastFeatures(snapshot.past)(snapshot.pairs)
    rng = np.random.default_rng(snapshot.seed)
    examples = _sample_examples(
        features, snapshot.labels, snapshot.sampling_rates, _EXAMPLES_PER_SNAPSHOT, rng
    )
    return {"examples": examples, **stack_weights.lesson(snapshot)}


def forecast(past: Past, lessons: list[Arrays]) -> Prediction:
    """From the `lesson` of each recent snapshot, the oldest first."""
    if not lessons:
        raise Unpredictable("stack needs two earlier snapshots with edges")
    examples = [each["examples"] for each in lessons]
    table = np.vstack(examples)
    if table[:, _LABEL].all():  # every pair is always an edge, and only its weight is in question
        presence = Prediction(1.0)
    else:
        model = QuadraticLogit.fit(table, _FORECAST_PENALTIES, _recency_weights(examples))
        presence = model.prediction(PastFeatures(past))
    return replace(presence, weights=stack_weights.forecast(past, lessons))


def _recency_weights(examples: list[np.ndarray]) -> np.ndarray:
    """(example,): recent snapshots count most, and none for more edges than the last three have."""
    n_edges = np.array([table[:, _LABEL].sum() for table in examples]).clip(min=1)
    ages = np.arange(len(examples))[::-1]
    weights = 0.5 ** (ages / _EXAMPLE_HALF_LIFE) * np.minimum(1, n_edges[-3:].mean() / n_edges)
    return np.repeat(weights, [len(table) for table in examples])
