"""`mean` and `joint`: predicting a graph's pairs from the whole collection.

Both see every graph with its own held-out pairs hidden.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jointembed.blocks import Block, DenseBlock
from jointembed.blocks.totals import EdgeSum, graph_sum
from jointembed.checkpoint import Arrays
from jointembed.embedding.fit import fit
from jointembed.errors import InputError, muted
from jointembed.graphs import Graphs
from jointembed.links.pairs import Pairs, Weights, highest
from jointembed.links.prediction import Prediction, Unpredictable
from jointembed.links.split import Training
from jointembed.runner import Tally
from jointembed.settings.embedding import EmbedSettings
from jointembed.settings.links import LinkSettings


@dataclass(frozen=True, eq=False)
class Census:
    """For each pair, how many graphs have an edge there, and how many do not say."""

    edges: Weights
    unknown: Weights
    n_graphs: int
    density: float
    commonest: Pairs | None  # where graphs are sparse, their edges from the commonest down

    @classmethod
    def of(cls, hidden: Graphs) -> "Census":
        sums = hidden.passes(keep=False)(_count).sums
        n, m = hidden.n_vertices, len(hidden)
        edges, unknown = (_weights(sums[name], n) for name in ("edges", "unknown"))
        known = m * n * (n - 1) / 2 - unknown.values.sum(dtype=float)
        commonest = None
        if edges.stored is not None:
            commonest = edges.stored[highest(edges.values, len(edges.values))]
        return cls(edges, unknown, m, edges.values.sum(dtype=float) / max(known, 1), commonest)

    def mean(self, pairs: Pairs) -> np.ndarray:
        return self.edges.at(pairs) / np.maximum(self._known(pairs), 1)

    def mean_without(self, training: Training, pairs: Pairs) -> np.ndarray:
        """The mean of the other graphs, or the overall density where none has the pair."""
        own = training.weights.at(pairs)
        others = self._known(pairs) - ~np.isnan(own)
        share = (self.edges.at(pairs) - np.nan_to_num(own)) / np.maximum(others, 1)
        return np.where(others > 0, share, self.density)

    def suggestions(self, training: Training, top: int) -> Pairs | None:
        """Enough of the commonest edges that `top` of them are not this graph's own."""
        if self.commonest is None:
            return None
        own = len(training.graph.weights) / (1 - training.removed)
        return self.commonest[np.arange(min(int(2 * own) + 2 * top, len(self.commonest)))]

    def _known(self, pairs: Pairs) -> np.ndarray:
        return self.n_graphs - self.unknown.at(pairs).astype(float)


def _count(block: Block) -> Tally:
    marks = {"edges": block.weights == 1, "unknown": np.isnan(block.weights)}
    if isinstance(block, DenseBlock):
        return Tally({name: mark.sum(axis=0) for name, mark in marks.items()})
    ones = replace(block, weights=np.ones(len(block.weights)))
    return Tally({name: graph_sum(ones.only(mark)) for name, mark in marks.items()})


def _weights(total: np.ndarray | EdgeSum, n: int) -> Weights:
    graph = total.graph() if isinstance(total, EdgeSum) else DenseBlock(total[None], n)
    return Weights.of(replace(graph, weights=graph.weights.astype(np.float32)))


def mean(census: Census, training: Training, top: int) -> Prediction:
    others = partial(census.mean_without, training)
    return Prediction.from_base(others, training.n_vertices, census.suggestions(training, top))


def fit_jointly(hidden: Graphs, rank: int, settings: LinkSettings) -> Arrays:
    """The centred Joint Embedding's components and loadings, or the reason there are none."""
    options = EmbedSettings(n_components=rank, center=True, seed=settings.seed)
    try:
        with muted():  # the warnings are about reading components, which nobody does here
            fitted = fit(hidden, options)
    except (InputError, np.linalg.LinAlgError) as error:
        return {"reason": np.array(str(error))}
    return {name: fitted[name].values for name in ("components", "loadings")}


def part_of(fitted: Arrays, graphs: slice) -> Arrays:
    return {k: v[graphs] if k == "loadings" else v for k, v in fitted.items()}


def joint(
    census: Census, fitted: Arrays, position: int, training: Training, top: int
) -> Prediction:
    if "reason" in fitted:
        raise Unpredictable(f"the joint fit failed: {fitted['reason']}")
    components, loadings = fitted["components"], fitted["loadings"][position]
    return Prediction(
        components * loadings,
        components,
        census.mean,
        embedding=components * np.sqrt(np.abs(loadings)),
        suggested=census.suggestions(training, top),
    )
