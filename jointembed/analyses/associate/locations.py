"""Where a trait lives: its vertices, groups, edges and clusters, with their effects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from jointembed.analyses.associate import shapes
from jointembed.analyses.associate.effect_graphs import EffectGraphs
from jointembed.analyses.associate.effects import PairEffects, root
from jointembed.analyses.associate.flipping import FlippedView, LocalFlips, edge_bins
from jointembed.analyses.associate.pair_sets import PairSets
from jointembed.analyses.associate.set_tests import FamilyTests, q_values
from jointembed.analyses.inference.reading import LEVEL
from jointembed.design.flips import p_values
from jointembed.graphs.groups import VertexGroups

# Significant edges are all listed, up to so many. More make a larger result.
_MOST_EDGES = 100_000
_DIRECTIONS = np.array(["out", "in"], object)

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Locations:
    """The tables of one trait. An *effect* in them is a slope, in the plain weights' units."""

    plain: FlippedView
    wide: EffectGraphs
    flipped: LocalFlips
    vertex_tests: FamilyTests
    group_tests: FamilyTests | None
    mean_squares: np.ndarray  # (set,): of the standardised effects
    effects: PairEffects
    to_correlation: np.ndarray | None  # (pair,): the factor that gives a slope as a correlation's

    @property
    def varies(self) -> np.ndarray:
        """(pair,)."""
        return self.plain.graphs.pair_scale > 0

    @property
    def n_notable_edges(self) -> int:
        """Those that are significant or in a cluster."""
        pairs = self._pair_columns
        return min(int(np.sum((pairs["cluster"] > 0) | (pairs["p_value"] <= LEVEL))), _MOST_EDGES)

    def dataset(
        self, names: np.ndarray, kept: np.ndarray, n_clusters: int, n_edges: int
    ) -> xr.Dataset:
        """`names` are the vertices', and `kept` is a mask of the pairs that the result has."""
        sides = shapes.supervised_component(self.wide, self.flipped.wide_observed)
        rows, cols = self._sets.pairs.ends
        # Only at pairs that vary, so that self-loops, and how pairs are stored, play no part.
        outer = np.where(self.varies, sides[0][rows] * sides[-1][cols], 0)
        contrast = np.abs(self.flipped.wide_observed @ outer).argmax()  # the one that fits it best
        slopes = self.effects.slopes[contrast]
        variables: dict[str, Any] = {
            "contrast": self._contrasts[contrast],
            "component_effect": slopes @ outer / (outer @ outer or 1),
            "total_effect": slopes.sum(),
        }
        by_role = np.concatenate(sides).reshape(-1, len(names))
        for name, entries in zip(("component", "target_component"), by_role, strict=False):
            variables[name] = "vertex", entries
        variables |= _along("vertex", "vertex", self._vertex_columns())
        pairs = {name: values[kept] for name, values in self._pair_columns.items()}
        variables |= _along("pair", "pair", pairs)
        variables |= _along("edge_rank", "edge", self._edge_columns(names, kept, n_edges))
        variables |= self._clusters(n_clusters)
        tables = xr.Dataset(variables)
        groups = self._sets.groups
        return tables if groups is None else tables.merge(self._groups(groups, contrast))

    # Vertices and groups

    def _set_columns(self, tests: FamilyTests, family: slice) -> Columns:
        return {
            "statistic": tests.statistic,
            "p_value": tests.p_value,
            "q_value": tests.q_value,
            "effect_size": root(self.mean_squares[family]),
        }

    def _vertex_columns(self) -> Columns:
        """A vertex's effect is the slope of its strength, on the contrast where that is clearest.

        A directed graph's columns are for each direction too.
        """
        family = self._sets.of_vertices
        strongest = np.abs(self._sets.sums(self.flipped.observed)[:, family]).argmax(axis=0)
        vertices = np.arange(len(strongest))

        def sums(slopes: np.ndarray) -> np.ndarray:
            return self._sets.sums(slopes)[:, family][strongest, vertices]

        columns = self._set_columns(self.vertex_tests, family)
        columns["effect"] = sums(self.effects.slopes)
        columns["contrast"] = self._contrasts[strongest]
        space = self._sets.pairs.space
        if self.to_correlation is not None:
            total = sums(self.effects.slopes * self.to_correlation)
            columns["correlation_effect"] = total / (space.n_vertices - 1)
        return _by_direction(columns) if space.directed else columns

    def _groups(self, groups: VertexGroups, contrast: int) -> xr.Dataset:
        """The tests within and between the groups of vertices, and the effects of one contrast."""
        family = self._sets.of_groups
        n_pairs = groups.n_pairs()

        def sums(slopes: np.ndarray) -> np.ndarray:
            return groups.space.unpack(self._sets.sums(slopes[[contrast]])[0, family])

        assert self.group_tests is not None
        columns = self._set_columns(self.group_tests, family)
        matrices = {name: groups.space.unpack(values) for name, values in columns.items()}
        matrices["sum"] = sums(self.effects.slopes)
        matrices["mean"] = matrices["sum"] / n_pairs
        if self.to_correlation is not None:
            matrices["correlation_effect"] = (
                sums(self.effects.slopes * self.to_correlation) / n_pairs
            )
        dims = ("row_group", "col_group")
        tables = {f"group_{name}": (dims, matrix) for name, matrix in matrices.items()}
        return xr.Dataset(tables, groups.coords)

    # Edges and clusters

    @cached_property
    def _pair_columns(self) -> Columns:
        """Each pair's test, and its effect on its strongest contrast."""
        sizes = np.linalg.norm(self.flipped.observed, axis=0)
        strongest = np.abs(self.flipped.observed).argmax(axis=0)

        def of_strongest(values: np.ndarray) -> np.ndarray:
            return np.take_along_axis(values, strongest[None], axis=0)[0].astype(np.float32)

        effects = self.effects
        shrunk, errors = of_strongest(effects.shrunk), of_strongest(effects.standard_errors)
        margins = errors * float(effects.quantile)
        columns = {
            "statistic": sizes,
            "p_value": p_values(sizes, self.flipped.edge),
            "q_value": q_values(self._pooled_p_values(sizes[self.varies]), self.varies),
            "effect": of_strongest(effects.slopes),
            "standard_error": errors,
            "shrunk_effect": shrunk,
            "effect_interval": np.column_stack([shrunk - margins, shrunk + margins]),
            "standardized_effect": shrunk * of_strongest(effects.to_standard),
            "contrast": self._contrasts[strongest],
            "cluster": self._cluster_numbers(sizes),
        }
        if self.to_correlation is not None:
            columns["correlation_effect"] = shrunk * self.to_correlation.astype(np.float32)
        return columns

    def _pooled_p_values(self, sizes: np.ndarray) -> np.ndarray:
        """The share of all flips' varying pairs that are in the bin of each size, or above it."""
        at_least = np.cumsum(self.flipped.edge_counts.sum(axis=0)[::-1])[::-1].clip(min=1)
        shares = at_least / (len(self.flipped.edge) * len(sizes))
        return shares[edge_bins(self.plain.target, sizes)].clip(max=1)

    def _edge_columns(self, names: np.ndarray, kept: np.ndarray, count: int) -> Columns:
        """Those of the `count` strongest among the `kept` pairs."""
        pairs, among = self._pair_columns, np.flatnonzero(kept)
        listed = among[np.argsort(-pairs["statistic"][among], kind="stable")[:count]]
        one_end, other_end = self.vertices_of_pairs
        ends = {"row": names[one_end[listed]], "col": names[other_end[listed]]}
        return ends | {name: values[listed] for name, values in pairs.items()}

    def _cluster_numbers(self, sizes: np.ndarray) -> np.ndarray:
        """(pair,): clusters count from 1, the largest first, and 0 is none."""
        mask = sizes > shapes.cluster_threshold(self.plain.target)
        edges = shapes.clustered_edges(self._sets.pairs, mask[None])
        by_size = np.argsort(-np.bincount(edges.cluster), kind="stable")
        ranks = np.argsort(by_size) + 1
        of_pair = np.zeros(len(mask), int)
        of_pair[edges.pair] = ranks[edges.cluster]
        return of_pair

    def _clusters(self, count: int) -> dict[str, Any]:
        """The variables of the `count` largest clusters, and each vertex's cluster.

        A cluster's statistic is its number of edges, and its effect is the mean size of their
        slopes. Ranks beyond the last cluster have no edges.
        """
        pairs = self._pair_columns
        of_pair = pairs["cluster"]
        clustered = of_pair > 0
        of_vertex = np.zeros(self._sets.pairs.space.n_vertices, int)
        for vertices in self.vertices_of_pairs:
            of_vertex[vertices[clustered]] = of_pair[clustered]

        def by_cluster(clusters: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(clusters, weights, minlength=count + 1)[1 : count + 1]

        n_edges = by_cluster(of_pair)
        columns = {
            "edges": n_edges,
            "vertices": by_cluster(of_vertex),
            "p_value": p_values(n_edges, self.flipped.cluster),
        }
        for name in ("effect", "shrunk_effect"):
            columns[name] = by_cluster(of_pair, np.abs(pairs[name])) / np.maximum(n_edges, 1)
        return _along("cluster_rank", "cluster", columns) | {
            "vertex_cluster": ("vertex", of_vertex)
        }

    @property
    def _sets(self) -> PairSets:
        return self.plain.graphs.sets

    @property
    def vertices_of_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        pairs = self._sets.pairs
        return pairs.space.vertices_at(*pairs.ends)

    @property
    def _contrasts(self) -> np.ndarray:
        return np.array(self.plain.target.contrasts, object)


def tables_of(by_target: list[Locations], names: np.ndarray, top: int) -> xr.Dataset:
    """Those of all targets, on the pairs that vary for any. `names` are the vertices'."""
    kept = np.any([locations.varies for locations in by_target], axis=0)
    n_notable = max(locations.n_notable_edges for locations in by_target)
    n_edges = min(max(top, n_notable), int(kept.sum()))
    tables = [locations.dataset(names, kept, top, n_edges) for locations in by_target]
    one_end, other_end = by_target[0].vertices_of_pairs
    result = xr.concat(tables, "target", data_vars="all").assign(
        pair_from=("pair", names[one_end[kept]]), pair_to=("pair", names[other_end[kept]])
    )
    return result.assign_coords(edge_rank=np.arange(n_edges) + 1, cluster_rank=np.arange(top) + 1)


def _along(dim: str, prefix: str, columns: Columns) -> dict[str, Any]:
    """As variables. One with two axes is an interval."""
    return {
        f"{prefix}_{name}": ((dim, "bound")[: values.ndim], values)
        for name, values in columns.items()
    }


def _by_direction(stacked: Columns) -> Columns:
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
