"""What `stack` knows of a pair: on held-out pairs, and in a forecast.

Either class is called on some pairs, and gives a table (pair, feature) in float32. Its first column
is a fair logit by itself, which the regression corrects. The others are on scales, mostly logs, on
which their effects are nearly linear; the small constants only keep those finite.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from jointembed.analyses.links.methods import all_graphs, factorisations, heuristics
from jointembed.analyses.links.methods.all_graphs import BernoulliItem, PairCounts
from jointembed.analyses.links.methods.history import LAST_ROW, History, Past, row_of
from jointembed.analyses.links.methods.inputs import MethodInput
from jointembed.analyses.links.methods.prediction import Prediction
from jointembed.analyses.links.splits.training import out_and_in_degrees, sum_by_vertex
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import Ends

# Rows of a history's sums, by how long they remember.
_LATEST, _RECENT, _EARLIER, _EVER = (row_of(half_life) for half_life in (0.5, 2, 8, np.inf))
# Added to a pair's past share of edges before its log. A smaller one sets pairs that were never an
# edge further apart from those that were one long ago.
_SHARE_FLOOR = 0.003


@dataclass(frozen=True, eq=False)
class HeldOutFeatures:
    """The other methods' scores of a pair, and where it lies in its graph."""

    given: MethodInput
    bernoulli: BernoulliItem
    counts: PairCounts | None  # None if there are no other graphs

    def __call__(self, pairs: Pairs) -> np.ndarray:
        training, scores = self.given.training, self._scores
        density = (training.n_edges + 1) / (training.n_known + 2)
        as_source, as_target = self._vertex_features
        one, other = _ends_in_order(pairs, sizes=as_source[0])
        columns = [
            scores["bernoulli"](pairs),
            logit(scores["degree"](pairs).clip(1e-12, 1 - 1e-3)),
            np.arcsinh(scores["svd"](pairs) / density),
            np.log(scores["katz"](pairs) + 1e-6),
            np.full(len(pairs), logit(density)),
            *as_source[:, one],
            *as_target[:, other],
            *(matrix[one, other] for matrix in self._walk_matrices),
        ]
        if "adamic_adar" in scores:
            columns.append(np.log1p(scores["adamic_adar"](pairs)))
        if self.counts is not None:
            floor = 0.5 / self.counts.n_graphs
            columns.append(logit((scores["mean"](pairs).clip(0, 1) + floor) / (1 + 2 * floor)))
        if pairs.space.directed:
            reverse = Pairs.of(other, one, pairs.space)
            reverse_edges = training.graph.at(reverse)
            columns += [np.nan_to_num(reverse_edges), np.isnan(reverse_edges)]
            columns.append(scores["bernoulli"](reverse))
        return np.array(columns, np.float32).T

    @cached_property
    def _scores(self) -> dict[str, Callable[[Pairs], np.ndarray]]:
        """The scores of the methods that are stacked, before any logistic function."""
        given = self.given
        predictions = {
            "bernoulli": all_graphs.bernoulli(replace(given, learnt=self.bernoulli)),
            "degree": heuristics.degree(given),
            "katz": heuristics.katz(given),
            "svd": factorisations.svd(given) if given.training.n_edges else Prediction(0.0),
        }
        if not given.training.space.bipartite:
            predictions["adamic_adar"] = heuristics.adamic_adar(given)
        if self.counts is not None:
            predictions["mean"] = all_graphs.mean(replace(given, learnt=self.counts))
        return {name: prediction.before_logistic for name, prediction in predictions.items()}

    @cached_property
    def _vertex_features(self) -> list[np.ndarray]:
        """(feature, row) and (feature, col): of each vertex as a source, and as a target."""
        training = self.given.training
        matrix = training.adjacency
        both_degrees = out_degrees, in_degrees = out_and_in_degrees(matrix)
        smoothed = heuristics.smoothed_degrees(training)
        # How much of its graph a vertex reaches tells the hub of a star from one of many hubs.
        reach = matrix @ in_degrees, out_degrees @ matrix
        n_with_edges = np.count_nonzero(sum_by_vertex(out_degrees, in_degrees, training.space))
        sides = []
        for side, degrees in enumerate(both_degrees):
            features = [
                np.log(smoothed[side]),
                degrees == 0,
                reach[side] / max(degrees.sum(), 1),
                degrees / max(n_with_edges, 1),
            ]
            if self.counts is not None:
                degrees_elsewhere = self.counts.degrees[side] - degrees
                features.append(np.log((degrees_elsewhere + 1) / self.counts.n_graphs))
            sides.append(np.array(features))
        return sides

    @cached_property
    def _walk_matrices(self) -> list[np.ndarray]:
        """(row, col) each: short walks in this graph, and through the other graphs' edges.

        Large sparse graphs go without.
        """
        adjacency = self.given.training.adjacency
        if sp.issparse(adjacency):
            return []
        elsewhere = None
        if self.counts is not None:
            elsewhere = self.counts.edges.to_array()[0] > adjacency
        walks = _walks_across_sides if self.given.training.space.bipartite else _short_walks
        return walks(adjacency, elsewhere)


@dataclass(frozen=True, eq=False)
class PastFeatures:
    """A pair's past, also at this phase, its ends' activity, and their common neighbours."""

    past: Past

    @property
    def history(self) -> History:
        return self.past.history

    def __call__(self, pairs: Pairs) -> np.ndarray:
        as_source, as_target = self._activity
        latest, recent = 0, 1  # rows of the activity
        one, other = _ends_in_order(pairs, sizes=as_source[recent])
        means = self.history.look_up(self._means, pairs)
        shares = means[[_LATEST, _RECENT, _EARLIER, LAST_ROW]]
        by_chance = as_source[recent, one] * as_target[recent, other] / as_source[recent].sum()
        # A rough chance of an edge: mostly the pair's own past, and a little its ends' activity.
        own_past = shares.mean(axis=0)
        of_cycle = []
        if at_phase := self.past.at_phase:
            # Ages count in cycles there, so the shortest memory is left out.
            rows = [_RECENT, _EARLIER, _EVER]
            phase_shares = at_phase.look_up(_means(at_phase, at_phase.edges)[rows], pairs)
            phase_weights = at_phase.look_up(_means(at_phase, at_phase.weights)[_EARLIER], pairs)
            of_cycle = [*np.log(phase_shares + _SHARE_FLOOR), self._log_weights(phase_weights)]
            own_past = (means[_EARLIER] + phase_shares.mean(axis=0)) / 2
        first_guess = 0.7 * own_past + 0.1 * by_chance
        columns = [
            logit(first_guess.clip(1e-9, 0.9)),
            *np.log(shares + _SHARE_FLOOR),
            means[_EVER] > 0,
            *self._log_weights(self.history.look_up(self._mean_weights, pairs)),
            *of_cycle,
            *np.log(as_source[:, one]),
            *np.log(as_target[:, other]),
            *(np.log1p(index(pairs)) for index in self._common_neighbours),
        ]
        if pairs.space.directed:
            reverse = self.history.look_up(self._means, Pairs.of(other, one, pairs.space))
            columns += [*np.log(reverse[[_LATEST, _EARLIER]] + _SHARE_FLOOR), reverse[_EVER] > 0]
            columns += [np.log(as_target[latest, one]), np.log(as_source[latest, other])]
        return np.array(columns, np.float32).T

    @cached_property
    def _means(self) -> np.ndarray:
        return _means(self.history, self.history.edges)

    @cached_property
    def _mean_weights(self) -> np.ndarray:
        return _means(self.history, self.history.weights)[[row_of(1), row_of(16)]]

    @cached_property
    def _usual_weight(self) -> float:
        """The median weight of an edge, so that the weights' unit makes no difference."""
        history = self.history
        weights = np.abs(history.weights[_EVER]) / history.edges[_EVER]
        return float(np.median(weights[weights > 0])) if weights.any() else 1.0

    def _log_weights(self, weights: np.ndarray) -> np.ndarray:
        return np.log1p(4 * np.abs(weights) / self._usual_weight)

    @cached_property
    def _activity(self) -> list[np.ndarray]:
        """(3, row) and (3, col): the mean degrees; latest, recent and ever."""
        pairs = self.history.pairs
        means = self._means[[_LATEST, _RECENT, _EVER]]
        sides = [
            np.array([np.bincount(ends, shares, size) for shares in means])
            for ends, size in zip(pairs.ends, pairs.space.shape, strict=True)
        ]
        if pairs.space.symmetric:
            sides = [sides[0] + sides[1]] * 2
        return [degrees + 0.02 * degrees[-1].mean() + 1e-9 for degrees in sides]

    @cached_property
    def _common_neighbours(self) -> list[Callable[[Pairs], np.ndarray]]:
        """In the graphs of the latest edges, of the recent ones, and of all."""
        graphs = [
            self.history.graph_of(self._means[_LATEST] > 0.2),
            self.history.graph_of(self._means[_RECENT] > 0.1),
            self.history.union,
        ]
        if self.history.pairs.space.bipartite:
            return [heuristics.three_step_walks(graph) for graph in graphs]
        return [heuristics.adamic_adar_index(graph) for graph in graphs]


def _means(history: History, sums: np.ndarray) -> np.ndarray:
    """(row, pair): over the snapshots with edges, so a quiet night lowers no pair's mean."""
    return sums / history.n_with_edges.clip(min=1e-30)[:, None]


def _ends_in_order(pairs: Pairs, sizes: np.ndarray) -> Ends:
    """Each pair's source and target or, if it has no direction, its larger end and its smaller."""
    rows, cols = pairs.ends
    if not pairs.space.symmetric:
        return rows, cols
    swapped = sizes[rows] < sizes[cols]
    return np.where(swapped, cols, rows), np.where(swapped, rows, cols)


def _short_walks(adjacency: np.ndarray, in_others: np.ndarray | None) -> list[np.ndarray]:
    """Of two and of three steps. `in_others` is a mask of the other graphs' edges."""
    edges = _undirected(adjacency)
    steps = _step_chances(edges)
    normalised = edges / np.sqrt(edges.sum(axis=0).clip(min=1))
    resource_allocation = edges @ steps
    three_steps = normalised @ edges @ normalised.T
    matrices = [np.log1p(resource_allocation), np.log1p(three_steps)]
    if in_others is not None:
        elsewhere = _undirected(in_others)
        here_then_elsewhere = steps @ elsewhere
        twice_elsewhere = _step_chances(elsewhere) @ elsewhere
        matrices += [here_then_elsewhere, here_then_elsewhere.T, np.log(twice_elsewhere + 0.01)]
    return matrices


def _walks_across_sides(adjacency: np.ndarray, in_others: np.ndarray | None) -> list[np.ndarray]:
    """The same for a bipartite graph, in which they all take three steps."""

    def three_steps(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
        return np.linalg.multi_dot([_step_chances(first), _step_chances(second.T), third])

    here = adjacency.astype(np.float32)
    matrices = [three_steps(here, here, here), three_steps(here.T, here.T, here.T).T]
    if in_others is not None:
        elsewhere = in_others.astype(np.float32)
        matrices.append(three_steps(here, elsewhere, elsewhere))
        matrices.append(three_steps(here.T, elsewhere.T, elsewhere.T).T)
    return [np.log(matrix + 0.01) for matrix in matrices]


def _undirected(matrix: np.ndarray) -> np.ndarray:
    """1 where there is an edge in either direction."""
    return (matrix + matrix.T > 0).astype(np.float32)


def _step_chances(edges: np.ndarray) -> np.ndarray:
    """The transition matrix of a random walk."""
    return edges / edges.sum(axis=1, keepdims=True).clip(min=1)
