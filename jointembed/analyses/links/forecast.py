"""`--forecast`: each of the last snapshots, and the next one, from earlier snapshots only.

`decay` chooses its half-life, and `stack` is trained, on the snapshots just before the one to
be predicted. Each of those is in turn predicted from what came before it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from jointembed import progress
from jointembed.analyses.links import candidates, ranking, stack
from jointembed.analyses.links.history import HALF_LIVES, History, histories
from jointembed.analyses.links.methods import Prediction, Unpredictable
from jointembed.analyses.links.runs import Runs
from jointembed.analyses.links.split import NON_EDGES_PER_EDGE
from jointembed.analyses.links.study import Study, Variables
from jointembed.analyses.links.trial import Trial
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, SparseBlock
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.graphs.space import square_space
from jointembed.graphs.statistics import count
from jointembed.runner import Load

TRAINING_SNAPSHOTS = 16  # with edges
_EXAMPLES = 2500  # from each: of edges, and of non-edges
# Snapshots differ, so their examples say less of the next one than their number suggests.
_PENALTIES = 30.0, 3000.0
_EXAMPLE_HALF_LIFE = 2  # snapshots
_FEWEST_DRAWS = 50_000
_FIRST_HALF_LIFE = HALF_LIVES.index(2)  # until there is a past to choose on


@dataclass(frozen=True, eq=False)
class ForecastTrial(Trial):
    """A whole snapshot is tested. In a large one, a sample stands for the unlikely non-edges."""

    history: History
    likely: Pairs  # all pairs or, in a large snapshot, those that are all tested
    shares: np.ndarray  # (test pair,): the chance that it is tested, if it is no edge

    @classmethod
    def after(
        cls, history: History, graph: Block | None, sampled: bool, seed: int
    ) -> "ForecastTrial":
        """Without a `graph`, nothing is tested."""
        n, directed = history.pairs.n_vertices, history.pairs.directed
        none, observed = np.empty(0, int), graph is not None
        graph = graph or SparseBlock.from_edges(
            none, none, np.empty(0, np.float32), square_space(n, directed)
        )
        graph = graph.with_weights(np.abs(np.sign(graph.weights)))
        graph = graph if sampled else graph.to_dense()
        if sampled:
            likely = history.pairs | candidates.near_pairs(history.ever)
            draws = max(NON_EDGES_PER_EDGE * len(graph.weights), _FEWEST_DRAWS)
            drawn = Pairs.random(draws, square_space(n, directed), np.random.default_rng(seed))
            pairs = likely | graph.pairs | drawn
            share = len(drawn) / n_pairs(n, directed, loops=False)
        else:
            pairs = likely = Pairs.among(np.arange(n), square_space(n, directed))
            share = 1.0
        test = pairs[~np.isnan(graph.at(pairs)) & observed]
        shares = np.where(likely.find(test)[1], 1, share)
        return cls(graph, history.ever, test, sampled, False, history, likely, shares)

    @cached_property
    def weights(self) -> np.ndarray:
        """(test pair,): how many pairs each stands for."""
        return np.where(self.labels, 1, 1 / self.shares)

    def counts(self, scores: np.ndarray, among: np.ndarray | slice = slice(None)) -> ranking.Counts:
        return ranking.Counts.of(scores[among], self.labels[among], self.weights[among])

    def metrics(self, scores: np.ndarray, counts: ranking.Counts, threshold: float) -> Arrays:
        """From the counts, since torcheval takes no weights for most, and needs torch."""
        if not counts.has_both:
            raise Unpredictable("the snapshot has no edges, or no other pairs")
        found = counts.order_metrics() | counts.probability_metrics(threshold)
        seen = self.history.pairs.find(self.test)[1]
        for kind, among in (("repeated", seen), ("new", ~seen)):
            found |= {
                f"{kind}_{k}": v for k, v in self.counts(scores, among).order_metrics().items()
            }
        return found

    def top_edges(self, prediction: Prediction, count: int, local: bool) -> Arrays:
        """Of all pairs, whether or not they turn out to be edges."""
        pairs = self.likely
        best = ranking.highest(scores := prediction.at(pairs), count)
        seen = self.history.pairs.find(pairs[best])[1]
        return self._top(pairs[best], scores[best]) | {"top_is_new": ~seen}


@dataclass(frozen=True, eq=False)
class _Step:
    """A task: one snapshot, and what came before it."""

    variables: Variables
    sampled: bool
    history: History
    load: Load | None  # None for the next, unseen snapshot
    earlier: list[Arrays]  # the `_examples` of the snapshots to learn from
    is_example: bool = False

    def trial(self) -> ForecastTrial:
        graph = self.load and self.load()
        return ForecastTrial.after(self.history, graph, self.sampled, self.variables.settings.seed)


def forecast(study: Study, graphs: Graphs, checkpoint: Checkpoint, pool: ranking.Pool) -> Arrays:
    """The variables of the last snapshots and then the next one, with `half_life`."""
    settings, m = study.settings, len(graphs)
    assert settings.forecast
    filled = np.flatnonzero(graphs.passes(keep=False)(count).edges)[1:]  # the first has no past
    targets = range(m - settings.forecast, m + 1)
    windows = {t: filled[filled < t][-TRAINING_SNAPSHOTS:].tolist() for t in targets}
    examples: dict[int, Arrays] = {}

    def step(position: int, history: History, predicted: bool) -> _Step:
        load = graphs.source(position, position + 1) if position < m else None
        earlier = [examples[t] for t in windows[position] if t in examples] if predicted else []
        shown = position - targets.start < min(settings.examples, len(targets) - 1)
        return _Step(study.variables, study.sampled, history, load, earlier, shown)

    if {"decay", "stack"} & {*settings.methods}:
        wanted = sorted({t for window in windows.values() for t in window})
        steps = partial(step, predicted=False)
        examples |= _each(_examples, steps, wanted, graphs, checkpoint, "learning")
    steps = partial(step, predicted=True)
    found = _each(_forecast, steps, list(targets), graphs, checkpoint, "forecasting")
    return study.variables.joined([pool.take(arrays) for _, arrays in sorted(found)])


def _each(
    task: Callable[[_Step], Arrays],
    step: Callable[[int, History], _Step],
    positions: list[int],
    graphs: Graphs,
    checkpoint: Checkpoint,
    activity: str,
) -> Iterator[tuple[int, Arrays]]:
    """A task for each position that has no checkpoint. Only a few histories are held at once."""
    left = []
    for position in positions:
        if (saved := checkpoint.load(f"{activity}-{position}")) is None:
            left.append(position)
        else:
            yield position, saved
    known = zip(left, histories(graphs, left), strict=True)
    while some := list(islice(known, 2 * graphs.runner.n_threads)):
        progress.report(activity, positions.index(some[0][0]), len(positions))
        results = graphs.runner.map(task, [step(*each) for each in some], "snapshots")
        for (position, _), arrays in zip(some, results, strict=True):
            checkpoint.save(f"{activity}-{position}", arrays)
            yield position, arrays


def _examples(step: _Step) -> Arrays:
    """What one snapshot teaches: each half-life's average precision, and examples for `stack`."""
    trial, history, settings = step.trial(), step.history, step.variables.settings
    decays = (history.decay(k).at(trial.test) for k in range(len(HALF_LIVES)))
    precisions = [trial.counts(scores).order_metrics()["average_precision"] for scores in decays]
    found = {"precisions": np.nan_to_num(precisions)}
    if "stack" in settings.methods:
        table, rng = history.features(trial.test), np.random.default_rng(settings.seed)
        found["examples"] = stack.subsample(table, trial.labels, _EXAMPLES, rng, trial.shares)
    return found


def _shares(tables: list[np.ndarray]) -> np.ndarray:
    """(example,): recent snapshots count most, and none for more than the latest three's size."""
    edges = np.array([table[:, 0].sum() for table in tables]).clip(min=1)
    ages = np.arange(len(tables))[::-1]
    shares = 0.5 ** (ages / _EXAMPLE_HALF_LIFE) * np.minimum(1, edges[-3:].mean() / edges)
    return np.repeat(shares, [len(table) for table in tables])


def _forecast(step: _Step) -> Arrays:
    history, earlier, n = step.history, step.earlier, step.history.pairs.n_vertices
    precisions = sum(each["precisions"] for each in earlier)
    chosen = int(np.argmax(precisions)) if earlier else _FIRST_HALF_LIFE

    def stacked() -> Prediction:
        if not earlier:
            raise Unpredictable("stack needs two earlier snapshots with edges")
        tables = [each["examples"] for each in earlier]
        model = stack.fit(np.vstack(tables), _PENALTIES, _shares(tables))
        return stack.predict(model, history.features, n)

    ways = {"last": history.last, "mean": history.mean, "stack": stacked}
    ways["decay"] = partial(history.decay, chosen)
    with np.errstate(all="ignore"):
        runs = Runs(step.variables, [step.trial()], int(step.is_example), details=True)
        arrays = runs.all(lambda method, rank: lambda graph: ways[method]())
    return arrays | {"half_life": np.array([HALF_LIVES[chosen]], float)}
