"""`--weights auto`: what kind of weights a collection has, and which transforms suit that kind.

The kind is told from the weights alone, so choosing by it is no second look at the target.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.features.weights import (
    AUTO,
    LARGEST_CORRELATION,
    MOST_LOG_VERTICES,
    TRANSFORMS,
    WeightMap,
)
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block
from jointembed.graphs.statistics import statistics
from jointembed.reduction import ByGraph, Rows

# Correlation matrices have a weight at nearly every pair. With fewer, they were thresholded.
_LEAST_DENSITY = 0.95
# So many graphs are checked for being correlation matrices. Each costs an eigendecomposition.
_CHECKED_GRAPHS = 9
# Rounding, averaging and harmonising leave some negative eigenvalues, whose sum may be this share
# of the trace. A higher limit takes more matrices of other signed numbers for correlations.
_MOST_NEGATIVE = 0.03
# No Fisher's z of a correlation short of ±1 is larger than the first. A mean size beyond the second
# would be that of correlations near 0.85, and any large weights would pass for such.
_LARGEST_Z = 20
_LARGEST_MEAN_Z = 1.25
# With fewer vertices than this, nearly any small weights pass for correlations.
_FEWEST_VERTICES = 8
# Weights have a long tail if their mean is so many times their geometric mean, as it is for a
# log-normal with σ = 0.9. A lower ratio would take logarithms of more ordinary weights.
_LONG_TAIL = 1.5


class Weighting(NamedTuple):
    """The transforms that an analysis uses, by their names in `TRANSFORMS`."""

    # Each pair keeps its own meaning on these. Edges are tested on them, and effects given in them.
    plain: str
    # Effects that are spread over many pairs show best on these.
    wide: str
    views: tuple[str, ...]  # a prediction is made from all of these, and its baselines the first
    as_correlations: str | None = None  # gives the weights as correlations, if they are any
    # Whether a finding must hold on the raw weights too, if noise goes with the target. Noise that
    # adds to a weight shifts its logarithm, and noise that multiplies it shifts the weight itself.
    also_on_raw: bool = False
    kind: str = ""  # what `auto` took the weights for, in words

    @property
    def maps(self) -> tuple[WeightMap, ...]:
        return tuple(WeightMap(name) for name in self.views)

    def for_tests(self) -> "Weighting":
        """With no views but the plain one, and then the wide one if that is another."""
        return self._replace(views=tuple(dict.fromkeys([self.plain, self.wide])))

    def only(self, name: str) -> "Weighting":
        return self._replace(plain=name, wide=name, views=(name,))

    @property
    def under_noise(self) -> tuple[str, ...]:
        """If noise goes with the target, a finding must hold on each of these."""
        return (self.plain, "raw") if self.also_on_raw else (self.plain,)


_CORRELATIONS = Weighting(
    "fisher", "matrix-log", ("fisher", "matrix-log"), "raw", kind="correlations"
)
_FISHER_Z = Weighting(
    "raw", "z-matrix-log", ("raw", "z-matrix-log"), "inverse-fisher", kind="Fisher's z"
)
_EDGE_VIEWS = ("log", "raw", "rank", "binary")
_LONG_TAILED = Weighting(
    "log", "log", _EDGE_VIEWS, also_on_raw=True, kind="weights with a long tail"
)
# log(1 + w) hardly changes weights below 1, such as streamlines over a region's volume.
_SMALL_LONG_TAILED = Weighting(
    "rank", "rank", _EDGE_VIEWS, also_on_raw=True, kind="small weights with a long tail"
)
_BINARY = Weighting("raw", "raw", ("raw",), kind="binary weights")
_OTHER = Weighting("raw", "raw", _EDGE_VIEWS, kind="neither correlation matrices nor long tails")

# What these names mean for graphs that hold Fisher's z already.
_FOR_FISHER_Z = {"fisher": "raw", "matrix-log": "z-matrix-log"}


def weighting_of(graphs: Graphs, asked: Sequence[str]) -> Weighting:
    """That of the transforms which were `asked` for. `auto`, or none, leaves the choice here."""
    if AUTO in asked or not asked:
        return _automatic(graphs)
    views = tuple(dict.fromkeys(names_for(graphs, asked)))
    plain = next((name for name in views if TRANSFORMS[name].steady), views[0])
    if "fisher" not in asked:
        return Weighting(plain, views[0], views)
    of_kind = _CORRELATIONS if _FOR_FISHER_Z.keys() & views else _FISHER_Z
    return Weighting(plain, views[0], views, of_kind.as_correlations)


def shape_weights(graphs: Graphs, asked: str) -> str:
    """The transform for an analysis of the graphs' shapes, apart from their sizes."""
    if asked != AUTO:
        return names_for(graphs, [asked])[0]
    # The root of a weight near 0 would magnify the noise of signed weights.
    return "share" if statistics(graphs)["min_weight"] >= 0 else "raw"


def names_for(graphs: Graphs, asked: Sequence[str]) -> list[str]:
    """The transforms that these names mean. Those of correlations also take Fisher's z."""
    if _FOR_FISHER_Z.keys().isdisjoint(asked) or not _sizes_of(graphs).may_be_fisher_z:
        return list(asked)
    return [_FOR_FISHER_Z.get(name, name) for name in asked]


def _automatic(graphs: Graphs) -> Weighting:
    sizes = _sizes_of(graphs)
    n_edges = sizes.n_edges.sum()
    if not sizes.n_fractions and sizes.least.min() >= 0 and sizes.largest.max() <= 1:
        return _BINARY
    if _are_correlation_matrices(graphs, sizes):
        return _FISHER_Z if sizes.may_be_fisher_z else _CORRELATIONS
    geometric_mean = np.exp(sizes.sum_of_logs / n_edges)
    if sizes.least.min() < 0 or sizes.total / n_edges < _LONG_TAIL * geometric_mean:
        return _OTHER
    return _LONG_TAILED if geometric_mean >= 1 else _SMALL_LONG_TAILED


class _Sizes(NamedTuple):
    """Of the weights between two vertices. A row here is a block's, unless it is a count."""

    least: ByGraph
    largest: ByGraph  # in absolute value
    n_edges: ByGraph
    n_missing: int
    n_fractions: int  # weights that are no whole numbers
    n_unit_loops: int  # self-loops of weight 1
    total: float  # of the absolute values
    sum_of_logs: float

    @property
    def may_be_fisher_z(self) -> bool:
        if not (self.n_fractions and LARGEST_CORRELATION < self.largest.max() < _LARGEST_Z):
            return False
        return self.least.min() < 0 and self.total / self.n_edges.sum() < _LARGEST_MEAN_Z


def _sizes_of(graphs: Graphs) -> _Sizes:
    return graphs.passes(keep=False)(_sizes_of_block)


def _sizes_of_block(block: Block) -> _Sizes:
    n_unit_loops = block.count_loops(np.abs(block.weights - 1) < 1e-3).sum()
    block = block.without_self_loops()
    is_edge = np.abs(block.weights) > 0  # NaN is no edge
    edges = block.weights[is_edge]
    sizes = np.abs(edges)
    return _Sizes(
        least=np.array([edges.min(initial=0)]),
        largest=np.array([sizes.max(initial=0)]),
        n_edges=block.sum_by_graph(is_edge),
        n_missing=int(np.isnan(block.weights).sum()),
        n_fractions=int(np.count_nonzero(sizes != np.rint(sizes))),
        n_unit_loops=int(n_unit_loops),
        total=float(sizes.sum(dtype=float)),
        sum_of_logs=float(np.log(sizes).sum(dtype=float)),
    )


def _are_correlation_matrices(graphs: Graphs, sizes: _Sizes) -> bool:
    """Whether they are whole matrices of correlations, or of their Fisher's z."""
    space = graphs.space
    if not (space.symmetric and _FEWEST_VERTICES <= space.n_vertices <= MOST_LOG_VERTICES):
        return False
    if sizes.largest.max() > LARGEST_CORRELATION and not sizes.may_be_fisher_z:
        return False
    n_observed = len(graphs) * space.n_pairs(loops=False) - sizes.n_missing
    if sizes.n_edges.sum() < _LEAST_DENSITY * n_observed:
        return False
    # Positive weights of any origin would pass the last check, so one more sign is needed.
    if sizes.least.min() >= 0 and not sizes.n_unit_loops:
        return False
    with_edges = np.flatnonzero(sizes.n_edges)
    spread_evenly = np.linspace(0, len(with_edges) - 1, _CHECKED_GRAPHS).astype(int)
    checked = graphs.take(np.unique(with_edges[spread_evenly]))
    shares = checked.passes(keep=False)(partial(_negative_shares, sizes.may_be_fisher_z)).values
    return bool(np.median(shares) <= _MOST_NEGATIVE)


def _negative_shares(of_fisher_z: bool, block: Block) -> Rows:
    """(graph,): the sum of its negative eigenvalues over its trace, as a correlation matrix."""
    shares = []
    for matrix in block.to_dense().matrices():
        correlations = np.nan_to_num(np.tanh(matrix) if of_fisher_z else matrix)
        np.fill_diagonal(correlations, 1)
        shares.append(-np.linalg.eigvalsh(correlations).clip(max=0).mean())
    return Rows(np.array(shares))
