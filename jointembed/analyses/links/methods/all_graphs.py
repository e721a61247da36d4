"""`mean`, `joint` and `bernoulli`: the methods that learn from all graphs together.

Each `learn_*` function sees every graph with its own held-out pairs hidden, and gives an item for
each graph. The function of the method's name then scores one graph's pairs from its item.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from jointembed.analyses.links.methods.inputs import MethodInput, TrainingGraphs
from jointembed.analyses.links.methods.prediction import (
    LowRank,
    Prediction,
    Unpredictable,
    vertex_positions,
)
from jointembed.analyses.links.metrics import highest
from jointembed.analyses.links.splits.split import Split
from jointembed.analyses.links.splits.training import Training, out_and_in_degrees
from jointembed.errors import InputError
from jointembed.features.embedding import EmbeddingMap, solver_options
from jointembed.features.settings import EmbedSettings
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, GraphSum, concatenate
from jointembed.graphs.gpu import NoGpuError
from jointembed.graphs.observations import Observations, Observer
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays
from jointembed.graphs.space import PairSpace
from jointembed.models.bernoulli import BernoulliObjective
from jointembed.models.joint import JointModel
from jointembed.solvers import likelihood

# Looser than that of `embed`, since scores settle long before components do. A smaller one takes
# more passes, for slightly better scores.
_BERNOULLI_TOLERANCE = 2e-4


@dataclass(frozen=True, eq=False)
class PairCounts:
    """For each pair, how many graphs have an edge there, and in how many it is unknown."""

    edges: Block  # one graph, whose weights are the counts
    unknown: Block
    n_graphs: int
    density: float  # of the edges, among all graphs' known pairs
    commonest: Pairs | None  # if the graphs are sparse, their edges from the commonest down

    @classmethod
    def of(cls, graphs: Graphs) -> Self:
        """One pass."""
        sums = graphs.passes(keep=False)(_count_pairs)
        edges, unknown = sums.edges.graph(), sums.unknown.graph()
        n_known = len(graphs) * graphs.space.n_pairs(loops=False) - unknown.weights.sum()
        commonest = None
        if graphs.sparse:
            commonest = edges.pairs[highest(edges.weights, len(edges.weights))]
        return cls(
            edges=edges.astype("float32"),
            unknown=unknown.astype("float32"),
            n_graphs=len(graphs),
            density=edges.weights.sum() / max(n_known, 1),
            commonest=commonest,
        )

    @cached_property
    def degrees(self) -> tuple[np.ndarray, np.ndarray]:
        """The degrees of the rows and of the columns, summed over the graphs."""
        return out_and_in_degrees(next(self.edges.matrices()))

    def mean(self, pairs: Pairs) -> np.ndarray:
        return self.edges.at(pairs) / np.maximum(self._n_known(pairs), 1)

    def mean_without(self, training: Training, pairs: Pairs) -> np.ndarray:
        """The mean of the other graphs, or the overall density where none knows the pair."""
        here = training.graph.at(pairs)
        n_others = self._n_known(pairs) - ~np.isnan(here)
        edges_in_others = self.edges.at(pairs) - np.nan_to_num(here)
        return np.where(n_others > 0, edges_in_others / np.maximum(n_others, 1), self.density)

    def suggestions(self, given: MethodInput) -> Pairs | None:
        """Enough of the commonest edges that the graph's top edges are among them."""
        if self.commonest is None:
            return None
        training = given.training
        n_edges = len(training.graph.weights) / (1 - training.zeroed_share)
        # The graph's own edges will be passed over. Their number is estimated, hence the margin.
        return self.commonest[: int(2 * n_edges) + 2 * given.settings.top]

    def _n_known(self, pairs: Pairs) -> np.ndarray:
        return self.n_graphs - self.unknown.at(pairs).astype(float)


class _EdgesAndUnknown(NamedTuple):
    edges: GraphSum
    unknown: GraphSum


def _count_pairs(block: Block) -> _EdgesAndUnknown:
    return _EdgesAndUnknown(
        edges=GraphSum.of(block.indicator(block.weights == 1)),
        unknown=GraphSum.of(block.indicator(np.isnan(block.weights))),
    )


def pair_counts(graphs: TrainingGraphs) -> PairCounts:
    return graphs.once("pair counts", lambda: PairCounts.of(graphs.hidden))


def learn_mean(graphs: TrainingGraphs, rank: int) -> list[PairCounts]:
    return [pair_counts(graphs)] * len(graphs)


def mean(given: MethodInput) -> Prediction:
    """The share of the other graphs that have the edge, among those that know the pair."""
    counts: PairCounts = given.learnt
    mean_of_others = partial(counts.mean_without, given.training)
    return Prediction(mean_of_others, suggested=counts.suggestions(given))


class JointItem(NamedTuple):
    """One graph's part of a centred Joint Embedding."""

    counts: PairCounts  # which give the mean graph
    vectors: np.ndarray  # (vertex, rank): the components, stacked if they have two sides
    loadings: np.ndarray  # (rank,)


def learn_joint(graphs: TrainingGraphs, rank: int) -> list[JointItem]:
    fit = graphs.remember(f"joint-{rank}", lambda: _fit_joint(graphs, rank))
    counts = pair_counts(graphs)
    return [JointItem(counts, fit["vectors"], loadings) for loadings in fit["loadings"]]


def _fit_joint(graphs: TrainingGraphs, rank: int) -> Arrays:
    settings = EmbedSettings(n_components=rank, center=True, seed=graphs.settings.seed)
    try:
        fitted = EmbeddingMap(settings).fit(graphs.hidden)
    except (InputError, np.linalg.LinAlgError) as error:
        raise Unpredictable(f"the joint fit failed: {error}") from None
    model = fitted.model
    assert isinstance(model, JointModel)
    return {"vectors": model.vectors, "loadings": fitted.record.embedding.loadings}


def joint(given: MethodInput) -> Prediction:
    """A centred Joint Embedding: the score of (u, v) is mean[u, v] + Σ_k λ_k h_k[u] g_k[v]."""
    item: JointItem = given.learnt
    space = given.training.space
    return Prediction(
        item.counts.mean,
        low_rank=_factors(item, space),
        embedding=_positions(item, space),
        suggested=item.counts.suggestions(given),
    )


class BernoulliItem(NamedTuple):
    """One graph's part of a Bernoulli fit."""

    vectors: np.ndarray  # (vertex, rank): the components, stacked if they have two sides
    loadings: np.ndarray  # (rank,)
    intercept: float
    vertex_effects: np.ndarray  # (vertex,), stacked likewise
    pair_intercepts: np.ndarray | None  # (pair,): shared by all graphs


def learn_bernoulli(graphs: TrainingGraphs, rank: int) -> list[BernoulliItem]:
    fit = graphs.remember(f"bernoulli-{rank}", lambda: _fit_bernoulli(graphs, rank))
    return [
        BernoulliItem(
            vectors=fit["vectors"],
            loadings=fit["loadings"][graph],
            intercept=fit["intercepts"][graph],
            vertex_effects=fit["vertex_effects"][graph],
            pair_intercepts=fit.get("pair_intercepts"),
        )
        for graph in range(len(graphs))
    ]


def _fit_bernoulli(graphs: TrainingGraphs, rank: int) -> Arrays:
    """The fit of `embed --loss bernoulli --vertex-effects`.

    It calls the solver itself, which must be told of the held-out pairs that are stored as 0.
    """
    split, device = graphs.split, graphs.settings.device
    settings = EmbedSettings(
        n_components=rank, tolerance=_BERNOULLI_TOLERANCE, seed=graphs.settings.seed
    )
    observer = Observer(True, None if device == "cpu" else device)
    passes = graphs.hidden.passes()
    try:
        totals = likelihood.totals(passes, observer)
        totals = totals._replace(known=totals.known * (1 - split.zeroed_share))
        observer = observer.suited(totals, passes)
        observed = graphs.unsplit.transformed(partial(_observe, observer, split), graphs.keys)
        observed_passes = observed.passes().over(None, nbytes=observer.nbytes(totals, passes))
        solution = likelihood.solve(
            observed_passes, totals, observer, solver_options(settings), True
        )
    except NoGpuError:
        raise
    except InputError as error:
        raise Unpredictable(f"the bernoulli fit failed: {error}") from None
    assert isinstance(solution.objective, BernoulliObjective)
    parts = solution.objective.predictor(solution.parameters)._asdict()
    return {name: array for name, array in parts.items() if array is not None}


def _observe(observer: Observer, split: Split, block: Block, keys: np.ndarray) -> Observations:
    trainings = split.trainings(block, keys)
    hidden = concatenate([training.graph for training in trainings])
    return observer(hidden, [training.is_zeroed for training in trainings if training.is_zeroed])


def bernoulli(given: MethodInput) -> Prediction:
    """The logistic function of b + M[u, v] + a[u] + a[v] + Σ_k λ_k h_k[u] g_k[v].

    The vertex effects a join the low-rank factors, against columns of ones.
    """
    item: BernoulliItem = given.learnt
    space = given.training.space
    left, right = _factors(item, space)
    effects = space.sides(item.vertex_effects)
    row_effects, column_effects = effects[0], effects[-1]
    low_rank = LowRank(
        np.column_stack([left, row_effects, np.ones_like(row_effects)]),
        np.column_stack([right, np.ones_like(column_effects), column_effects]),
    )

    def intercepts(pairs: Pairs) -> np.ndarray:
        if item.pair_intercepts is None:
            return np.full(len(pairs), item.intercept)
        return item.intercept + item.pair_intercepts[pairs.ids]

    embedding = _positions(item, space)
    return Prediction(intercepts, low_rank=low_rank, logistic=True, embedding=embedding)


def _factors(item: JointItem | BernoulliItem, space: PairSpace) -> LowRank:
    """Σ_k λ_k h_k g_kᵀ. Each of two stacked sides has been divided by √2."""
    sides = space.sides(item.vectors)
    return LowRank(sides[0] * (item.loadings * space.n_sides), sides[-1])


def _positions(item: JointItem | BernoulliItem, space: PairSpace) -> np.ndarray:
    """(vertex, rank): latent positions, whose products give that sum but for signs."""
    sides = space.sides(item.vectors * np.sqrt(np.abs(item.loadings) * space.n_sides))
    return vertex_positions(sides[0], sides[-1], space)
