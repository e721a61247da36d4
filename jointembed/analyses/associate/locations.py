"""Where a trait lives: its vertices, edges, clusters and groups, with their effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.analyses.associate import statistics
from jointembed.analyses.associate.effect_graphs import EffectGraphs
from jointembed.analyses.associate.traits import Trait
from jointembed.graphs.whitening import incidence
from jointembed.models.pattern import pairs_by_group

_MOST_EDGES = 100_000
_SIDES = "component", "target_component"
_DIRECTIONS = np.array(["out", "in"], object)


@dataclass(frozen=True, eq=False)
class Locations:
    graphs: EffectGraphs
    trait: Trait
    effect: np.ndarray  # (contrast, pair): the effect graph, in standard units
    slopes: np.ndarray  # (contrast, pair): in the weights' own units
    null: pd.DataFrame  # (shuffle, test): the statistics

    @cached_property
    def sizes(self) -> np.ndarray:
        """(pair,): each pair's statistic."""
        return np.linalg.norm(self.effect, axis=0)

    def edges_to_list(self, top: int) -> int:
        """All that are significant or in a cluster, and at least `top`, of those that vary."""
        notable = (self.sizes > self.trait.threshold) | (self._p("edge", self.sizes) <= 0.05)
        varying = int(np.count_nonzero(self.graphs.scale))
        return min(max(top, min(int(notable.sum()), _MOST_EDGES)), varying)

    def dataset(
        self, names: pd.Index, groups: pd.Series | None, top: int, edges: int
    ) -> xr.Dataset:
        sides = statistics.supervised_component(self.graphs, self.effect)
        rows, cols = self.graphs.pairs.ends
        # So that self-loops, and how pairs are stored, play no part.
        outer = sides[0, rows] * sides[-1, cols] * (self.graphs.scale > 0)
        leading = np.abs(self.effect @ outer).argmax()
        tables = xr.Dataset(
            {
                "contrast": self._contrasts[leading],
                **{name: ("vertex", h) for name, h in zip(_SIDES, sides, strict=False)},
                "component_effect": self.slopes[leading] @ outer / (outer @ outer or 1),
                "total_effect": self.slopes[leading].sum(),
                **self._vertices(),
                **self._edges(names.to_numpy(), edges),
                **self._clusters(top),
            }
        )
        return tables if groups is None else tables.merge(self._groups(groups, leading))

    def _vertices(self) -> dict:
        scores = statistics.vertex_scores(self.graphs, self.effect[None])[0]
        sizes, strongest = np.linalg.norm(scores, axis=0), np.abs(scores).argmax(axis=0)
        sums = self.slopes @ incidence(self.graphs.pairs)
        columns = {
            "statistic": sizes,
            "p_value": self._p("vertex", sizes),
            "effect": sums[strongest, np.arange(len(sizes))],
            "contrast": self._contrasts[strongest],
        }
        if self.graphs.pairs.directed:
            columns = _by_direction(columns)
        return {f"vertex_{name}": ("vertex", values) for name, values in columns.items()}

    def _edges(self, names: np.ndarray, count: int) -> dict:
        varying = np.flatnonzero(self.graphs.scale)
        at = varying[np.argsort(-self.sizes[varying], kind="stable")[:count]]
        rows, cols = (names[ends[at]] for ends in self.graphs.pairs.ends)
        columns = {
            "row": rows,
            "col": cols,
            "statistic": self.sizes[at],
            "p_value": self._p("edge", self.sizes[at]),
            "effect": self._edge_effects[at],
            "contrast": self._contrasts[self._strongest[at]],
            "cluster": self._cluster_of_pair[at],
        }
        return {f"edge_{name}": ("edge_rank", values) for name, values in columns.items()}

    def _clusters(self, count: int) -> dict:
        cluster, pairs = self._cluster_of_pair, self.graphs.pairs
        of_vertex = np.zeros(pairs.n_vertices, int)
        for ends in pairs.ends:
            of_vertex[ends[cluster > 0]] = cluster[cluster > 0]

        def totals(labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(labels, weights, count + 1)[1 : count + 1]

        edges = totals(cluster)
        columns = {
            "edges": edges,
            "vertices": totals(of_vertex),
            "p_value": self._p("cluster", edges),
            "effect": totals(cluster, np.abs(self._edge_effects)) / np.maximum(edges, 1),
        }
        tables = {f"cluster_{name}": ("cluster_rank", values) for name, values in columns.items()}
        return tables | {"vertex_cluster": ("vertex", of_vertex)}

    def _groups(self, groups: pd.Series, contrast: int) -> xr.Dataset:
        codes, labels = pd.factorize(groups, sort=True)
        # Vertices without a group gather in a last one, which is left out.
        rows, cols = (codes[ends] for ends in self.graphs.pairs.ends)
        sums = np.zeros((len(labels) + 1,) * 2)
        np.add.at(sums, (rows, cols), self.slopes[contrast])
        directed = self.graphs.pairs.directed
        sums = (sums if directed else sums + sums.T - np.diag(sums.diagonal()))[:-1, :-1]
        counts = pairs_by_group(np.bincount(codes[codes >= 0]), directed)
        dims = "row_group", "col_group"
        tables = {"group_sum": (dims, sums), "group_mean": (dims, sums / counts)}
        return xr.Dataset(tables, dict.fromkeys(dims, labels.to_numpy()))

    @cached_property
    def _cluster_of_pair(self) -> np.ndarray:
        """(pair,): clusters count from 1, the largest first, and 0 is none."""
        marks = self.sizes > self.trait.threshold
        _, pair, labels = statistics.clusters(self.graphs.pairs, marks[None])
        ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable")) + 1
        cluster = np.zeros(len(marks), int)
        cluster[pair] = ranks[labels]
        return cluster

    @cached_property
    def _strongest(self) -> np.ndarray:
        return np.abs(self.effect).argmax(axis=0)

    @property
    def _edge_effects(self) -> np.ndarray:
        return np.take_along_axis(self.slopes, self._strongest[None], axis=0)[0]

    @property
    def _contrasts(self) -> np.ndarray:
        return np.array(self.trait.contrasts, object)

    def _p(self, test: str, observed: np.ndarray) -> np.ndarray:
        """Against the largest of each shuffle, so that it holds over the whole family."""
        return statistics.p_values(observed, self.null[test].to_numpy())


def _by_direction(stacked: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each vertex's columns for the direction that changes more, and then for each direction."""
    both = {name: values.reshape(2, -1) for name, values in stacked.items()}
    side = both["statistic"].argmax(axis=0)
    columns = {name: values[side, np.arange(len(side))] for name, values in both.items()}
    columns["direction"] = _DIRECTIONS[side]
    for name, values in both.items():
        columns |= {f"{way}_{name}": each for way, each in zip(_DIRECTIONS, values, strict=True)}
    return columns
