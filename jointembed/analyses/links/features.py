"""What `stack` knows of a pair: the other methods' scores, and where it lies in its graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from jointembed.analyses.links import heuristics
from jointembed.analyses.links.predictors import Predictors
from jointembed.analyses.links.training import Training
from jointembed.graphs.pairs import Pairs


@dataclass(frozen=True, eq=False)
class Features:
    """Call it on some pairs to get (pair, feature). The first is the logit of `bernoulli`."""

    predictors: Predictors
    rank: int
    graph: int
    training: Training

    def __call__(self, pairs: Pairs) -> np.ndarray:
        scores, counts, (one, other) = self._scores, self.predictors.counts, pairs.ends
        density = (self.training.n_edges + 1) / (self.training.n_known + 2)
        if not pairs.directed:  # the end of higher degree comes first
            turned = self._by_vertex[0, 0, one] < self._by_vertex[0, 0, other]
            one, other = np.where(turned, other, one), np.where(turned, one, other)
        columns = [
            scores["bernoulli"](pairs),
            logit(scores["degree"](pairs).clip(1e-12, 1 - 1e-3)),
            np.arcsinh(scores["svd"](pairs) / density),
            np.log1p(scores["adamic-adar"](pairs)),
            np.log(scores["katz"](pairs) + 1e-6),
            np.full(len(pairs), logit(density)),
            *self._by_vertex[0][:, one],
            *self._by_vertex[1][:, other],
            *(matrix[one, other] for matrix in self._walks),
        ]
        if counts:
            floor = 0.5 / counts.n_graphs
            columns.append(logit((scores["mean"](pairs).clip(0, 1) + floor) / (1 + 2 * floor)))
        if pairs.directed:
            back = Pairs.of(other, one, pairs.space)
            known = self.training.graph.at(back)
            columns += [np.nan_to_num(known), np.isnan(known), scores["bernoulli"](back)]
        return np.array(columns, np.float32).T

    @cached_property
    def _scores(self) -> dict[str, Callable[[Pairs], np.ndarray]]:
        names = ["bernoulli", "degree", "adamic-adar", "katz"]
        names += ["svd"] * bool(self.training.n_edges) + ["mean"] * bool(self.predictors.counts)
        run = self.rank, self.graph, self.training
        found = {name: self.predictors.predict(name, *run).unlinked for name in names}
        return {"svd": lambda pairs: np.zeros(len(pairs)), **found}

    @cached_property
    def _by_vertex(self) -> np.ndarray:
        """(2, feature, vertex): as a source, and as a target."""
        matrix, smoothed = self.training.adjacency, heuristics.degrees(self.training)
        seen = np.array([matrix.sum(axis=1), matrix.sum(axis=0)])
        # How much of its graph a vertex reaches tells the hub of a star from one of many.
        reach = np.array([matrix @ seen[1], seen[0] @ matrix]) / max(seen[0].sum(), 1)
        columns = [np.log(smoothed), seen == 0, reach, seen / max(seen.any(axis=0).sum(), 1)]
        if counts := self.predictors.counts:
            columns.append(np.log((counts.degrees - seen + 1) / counts.n_graphs))
        return np.stack(columns, axis=1)

    @cached_property
    def _walks(self) -> list[np.ndarray]:
        """Matrices of short walks in either direction, here and through the other graphs' edges.

        Large sparse graphs go without.
        """
        own = self.training.adjacency
        if sp.issparse(own):
            return []
        edges = (own + own.T > 0).astype(np.float32)
        steps, roots = _steps(edges), edges / np.sqrt(edges.sum(axis=0).clip(min=1))
        walks = [np.log1p(edges @ steps), np.log1p(roots @ edges @ roots.T)]
        if counts := self.predictors.counts:
            others = counts.edges.to_array()[0] - own
            others = (others + others.T > 0).astype(np.float32)
            onward = steps @ others
            walks += [onward, onward.T, np.log(_steps(others) @ others + 0.01)]
        return walks


def _steps(edges: np.ndarray) -> np.ndarray:
    """The chances of a random walk's step."""
    return edges / edges.sum(axis=1, keepdims=True).clip(min=1)
