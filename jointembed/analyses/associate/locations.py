"""Where a trait lives: its vertices, edges, clusters and groups, with their effects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.analyses.associate import statistics
from jointembed.analyses.associate.effect_graphs import EffectGraphs
from jointembed.analyses.inference.reading import LEVEL
from jointembed.design.flips import p_values
from jointembed.design.targets import Target
from jointembed.graphs.whitening import incidence
from jointembed.models.pattern import pairs_by_group

# Significant edges are all listed, up to so many. More make a larger result.
_MOST_EDGES = 100_000
_DIRECTIONS = np.array(["out", "in"], object)


@dataclass(frozen=True, eq=False)
class Locations:
    """The tables of one trait. An *effect* in them is a slope, in the weights' own units."""

    graphs: EffectGraphs
    target: Target
    effect_graph: np.ndarray  # (contrast, pair), in standard units
    slopes: np.ndarray  # (contrast, pair)
    null: np.ndarray  # (1 + flip, test): the statistics

    def n_edges_to_list(self, top: int) -> int:
        """All that are significant or in a cluster, and at least `top`, of those that vary."""
        in_cluster = self._edge_statistics > statistics.cluster_threshold(self.target)
        significant = self._family_p_values("edge", self._edge_statistics) <= LEVEL
        n_notable = min(int((in_cluster | significant).sum()), _MOST_EDGES)
        n_varying = int(np.count_nonzero(self.graphs.pair_scale))
        return min(max(top, n_notable), n_varying)

    def dataset(
        self, names: pd.Index, groups: pd.Series | None, n_clusters: int, n_edges: int
    ) -> xr.Dataset:
        """`names` and `groups` have an entry for each vertex."""
        sides = statistics.supervised_component(self.graphs, self.effect_graph)
        rows, cols = self.graphs.pairs.ends
        # Only at pairs that vary, so that self-loops, and how pairs are stored, play no part.
        outer = np.where(self.graphs.pair_scale > 0, sides[0][rows] * sides[-1][cols], 0)
        contrast = np.abs(self.effect_graph @ outer).argmax()  # the one that fits it best
        variables: dict[str, Any] = {"contrast": self._contrasts[contrast]}
        for name, side in zip(("component", "target_component"), sides, strict=False):
            variables[name] = "vertex", side
        variables["component_effect"] = self.slopes[contrast] @ outer / (outer @ outer or 1)
        variables["total_effect"] = self.slopes[contrast].sum()
        variables |= self._vertices()
        variables |= self._edges(names.to_numpy(), n_edges)
        variables |= self._clusters(n_clusters)
        tables = xr.Dataset(variables)
        return tables if groups is None else tables.merge(self._groups(groups, contrast))

    def _vertices(self) -> dict[str, Any]:
        """The variables along `vertex`. A directed graph's are for each direction too.

        A vertex's score on a contrast is the sum of its row of the effect graph, in standard units.
        Its statistic is the length of its scores over the contrasts. Its effect is the sum of its
        pairs' slopes, and so the slope of its strength, on the contrast with its largest score.
        """
        # (contrast, vertex), as are the effects. If directed, sources are followed by targets.
        scores = statistics.vertex_scores(self.graphs, self.effect_graph[None])[0]
        sizes = np.linalg.norm(scores, axis=0)
        strongest = np.abs(scores).argmax(axis=0)  # each vertex's contrast
        effects = self.slopes @ incidence(self.graphs.pairs)
        columns = {
            "statistic": sizes,
            "p_value": self._family_p_values("vertex", sizes),
            "effect": effects[strongest, np.arange(len(sizes))],
            "contrast": self._contrasts[strongest],
        }
        if self.graphs.pairs.space.directed:
            columns = _by_direction(columns)
        return {f"vertex_{name}": ("vertex", values) for name, values in columns.items()}

    def _edges(self, names: np.ndarray, count: int) -> dict[str, Any]:
        """The variables along `edge_rank`: the `count` strongest of the pairs that vary."""
        varying = np.flatnonzero(self.graphs.pair_scale)
        listed = varying[np.argsort(-self._edge_statistics[varying], kind="stable")[:count]]
        one_end, other_end = self._vertices_of_pairs
        columns = {
            "row": names[one_end[listed]],
            "col": names[other_end[listed]],
            "statistic": self._edge_statistics[listed],
            "p_value": self._family_p_values("edge", self._edge_statistics[listed]),
            "effect": self._edge_effects[listed],
            "contrast": self._contrasts[self._strongest_contrasts[listed]],
            "cluster": self._cluster_of_pair[listed],
        }
        return {f"edge_{name}": ("edge_rank", values) for name, values in columns.items()}

    def _clusters(self, count: int) -> dict[str, Any]:
        """The variables of the `count` largest clusters, and each vertex's cluster.

        A cluster's statistic is its number of edges, and its effect is the mean size of their
        slopes. Ranks beyond the last cluster have no edges.
        """
        of_pair = self._cluster_of_pair
        clustered = of_pair > 0
        of_vertex = np.zeros(self.graphs.pairs.space.n_vertices, int)
        for vertices in self._vertices_of_pairs:
            of_vertex[vertices[clustered]] = of_pair[clustered]

        def by_cluster(clusters: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(clusters, weights, minlength=count + 1)[1 : count + 1]

        n_edges = by_cluster(of_pair)
        columns = {
            "edges": n_edges,
            "vertices": by_cluster(of_vertex),
            "p_value": self._family_p_values("cluster", n_edges),
            "effect": by_cluster(of_pair, np.abs(self._edge_effects)) / np.maximum(n_edges, 1),
        }
        tables = {f"cluster_{name}": ("cluster_rank", values) for name, values in columns.items()}
        return tables | {"vertex_cluster": ("vertex", of_vertex)}

    def _groups(self, groups: pd.Series, contrast: int) -> xr.Dataset:
        """The effects of one contrast, within and between the groups of vertices."""
        space = self.graphs.pairs.space
        codes, labels = pd.factorize(groups, sort=True)
        # Vertices without a group have the code −1, and so gather in a last one, which is dropped.
        sums = np.zeros((len(labels) + 1, len(labels) + 1))
        one_end, other_end = self._vertices_of_pairs
        np.add.at(sums, (codes[one_end], codes[other_end]), self.slopes[contrast])
        sums = sums[:-1, :-1]
        if not space.directed:
            sums = sums + sums.T - np.diag(sums.diagonal())
        n_pairs = pairs_by_group(np.bincount(codes[codes >= 0]), space.directed)
        dims = ("row_group", "col_group")
        tables = {"group_sum": (dims, sums), "group_mean": (dims, sums / n_pairs)}
        return xr.Dataset(tables, dict.fromkeys(dims, labels.to_numpy()))

    def _family_p_values(self, test: str, observed: np.ndarray) -> np.ndarray:
        """Against the largest of each flip, so that they hold over the whole family."""
        return p_values(observed, self.null[:, statistics.TESTS.index(test)])

    @cached_property
    def _edge_statistics(self) -> np.ndarray:
        return np.linalg.norm(self.effect_graph, axis=0)

    @cached_property
    def _cluster_of_pair(self) -> np.ndarray:
        """(pair,): clusters count from 1, the largest first, and 0 is none."""
        mask = self._edge_statistics > statistics.cluster_threshold(self.target)
        edges = statistics.clustered_edges(self.graphs.pairs, mask[None])
        by_size = np.argsort(-np.bincount(edges.cluster), kind="stable")
        ranks = np.argsort(by_size) + 1
        of_pair = np.zeros(len(mask), int)
        of_pair[edges.pair] = ranks[edges.cluster]
        return of_pair

    @cached_property
    def _strongest_contrasts(self) -> np.ndarray:
        """(pair,)."""
        return np.abs(self.effect_graph).argmax(axis=0)

    @property
    def _edge_effects(self) -> np.ndarray:
        """(pair,): each one's slope on its strongest contrast."""
        return np.take_along_axis(self.slopes, self._strongest_contrasts[None], axis=0)[0]

    @property
    def _vertices_of_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        pairs = self.graphs.pairs
        return pairs.space.vertices_at(*pairs.ends)

    @property
    def _contrasts(self) -> np.ndarray:
        return np.array(self.target.contrasts, object)


def _by_direction(stacked: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each vertex's columns for the direction that changes more, and then for each direction.

    The `stacked` columns have every vertex as a source, and then every vertex as a target.
    """
    both = {name: values.reshape(2, -1) for name, values in stacked.items()}
    stronger = both["statistic"].argmax(axis=0)
    vertices = np.arange(len(stronger))
    columns = {name: values[stronger, vertices] for name, values in both.items()}
    columns["direction"] = _DIRECTIONS[stronger]
    for name, (outgoing, incoming) in both.items():
        columns[f"out_{name}"] = outgoing
        columns[f"in_{name}"] = incoming
    return columns
