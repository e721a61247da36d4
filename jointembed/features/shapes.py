"""The graphs' shapes in brief: a few tables with a row for each graph that has edges.

A graph's *shape* is its transformed weights over their total, so that more of the same events leave
it as it is. By default the transform is the square root, which keeps a burst on one pair from
outweighing all others. It takes two passes.

| View     | A column for each    | What it shows                                                 |
|----------|----------------------|---------------------------------------------------------------|
| Pairs    | Pair that has edges  | Any difference, however few pairs it lies on                  |
| Profiles | Vertex and main axis | A vertex's ties to each broad group, with most noise averaged |

The main axes are the leading singular vectors of the mean graph's roots, over their degrees.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jointembed.features.weightings import shape_weights
from jointembed.features.weights import AUTO, WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, GraphSum, SparseBlock
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.spectra import SMALL_VERTICES, eigenpairs
from jointembed.graphs.whitening import incidence
from jointembed.reduction import ByGraph, Rows

# A view keeps the heaviest of its columns that fit in so many values, but at least so many columns.
# Larger views see changes among lighter pairs, and take more of the driver's memory and time.
_VIEW_VALUES = 2**23
_FEWEST_COLUMNS = 1024
# The same for the table of strengths, which becomes a variable of the result.
_STRENGTH_VALUES = 2**25
# With more axes the profiles tell finer groups apart, and hold more noise.
_MAIN_AXES = 4
_SCALING_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Shapes:
    """A *row* is a graph that has edges."""

    weights: str  # the name of the transform
    volumes: np.ndarray  # (graph,): sums of the untransformed weights, without their signs
    coverage: np.ndarray  # (graph,): the share of the mean graph that lies on its observed pairs
    used: np.ndarray  # (row,): the position of each among the graphs
    pairs: Pairs  # those of the first view
    views: list[np.ndarray]  # (row, column) each: the pairs, and the profiles if there are any
    is_seen: np.ndarray | None  # (row, pair), if some are missing
    vertices: np.ndarray  # the positions of those whose strengths are kept, ascending
    strengths: np.ndarray  # (row, vertex): untransformed; NaN where the vertex is absent
    least_weight: float  # of any edge, which for counts is one event

    @property
    def sizes(self) -> np.ndarray:
        """(row,): the volume that it would have with no pair missing."""
        return self.volumes[self.used] / self.coverage[self.used]

    def seen_in_both(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(pair,): whether most of `some` rows have observed it, and most of the `others`."""
        if self.is_seen is None:
            return np.ones(len(self.pairs), bool)
        return np.minimum(self.is_seen[some].mean(axis=0), self.is_seen[others].mean(axis=0)) > 0.5

    @property
    def log_volumes(self) -> np.ndarray:
        """(graph,): an empty graph counts as a tenth of a usual one, an unseen one as usual."""
        relative = np.where(self.coverage > 0, 0.0, 1.0)
        relative[self.used] = self.sizes / np.median(self.sizes)
        return np.log1p(10 * relative)


def shapes_of(graphs: Graphs, weights: str = AUTO) -> Shapes | None:
    """None if no graph has an edge between two vertices."""
    weights = shape_weights(graphs, weights)
    weight_map = WeightMap(weights)
    passes = graphs.passes(keep=False)
    survey = passes(_survey)
    used = np.flatnonzero(survey.volumes)
    mean = _mean_graph(survey, len(graphs))
    if len(used) == 0 or len(mean.weights) == 0:
        return None

    n_columns = max(_VIEW_VALUES // len(graphs), _FEWEST_COLUMNS)
    is_complete = not survey.n_missing.any()
    degrees = _by_vertex(mean)[0]
    wanted = _Wanted(
        weight_map,
        pairs=mean.pairs[_heaviest(mean.weights, n_columns)],
        # Those who join or leave would move everybody's profile.
        axes=_main_axes(mean, n_columns) if is_complete else None,
        vertices=_heaviest(degrees, max(_STRENGTH_VALUES // len(graphs), _FEWEST_COLUMNS)),
        mean=None if is_complete else mean,
    )
    rows = passes(partial(_summarise, wanted))
    views = [rows.pairs[used], rows.profiles[used]] if is_complete else [_filled(rows.pairs[used])]
    return Shapes(
        weights=weights,
        volumes=survey.volumes,
        coverage=np.where(survey.volumes > 0, rows.coverage.clip(min=1e-9), rows.coverage),
        used=used,
        pairs=wanted.pairs,
        views=views,
        is_seen=None if is_complete else ~np.isnan(rows.pairs[used]),
        vertices=wanted.vertices,
        strengths=rows.strengths[used],
        least_weight=float(survey.least_weights.min()),
    )


def volumes(block: Block) -> Rows:
    """A pass: the sum of each graph's weights between two vertices, without their signs."""
    weights = np.abs(np.nan_to_num(block.with_zero_loops().weights), dtype=float)
    return Rows(block.sum_by_graph(weights))


# The first pass


class _Survey(NamedTuple):
    volumes: ByGraph
    n_missing: ByGraph
    least_weights: ByGraph  # a row for each block
    total: GraphSum  # of the weights without their signs
    missing: GraphSum  # how many graphs lack each pair


def _survey(block: Block) -> _Survey:
    raw, missing = _observed(block.without_self_loops())
    sizes = np.abs(raw.weights)
    return _Survey(
        volumes=raw.sum_by_graph(sizes),
        n_missing=np.diff(missing.offsets),
        least_weights=np.array([sizes.min(initial=np.inf)]),
        total=GraphSum.of(raw.with_weights(sizes)),
        missing=GraphSum.of(missing),
    )


def _observed(block: Block) -> tuple[SparseBlock, SparseBlock]:
    """The edges in float64, and graphs with a 1 at each missing pair."""
    edges = block.to_sparse().only_edges().astype(float)
    is_missing = np.isnan(edges.weights)
    return edges.only(~is_missing), edges.indicator(is_missing).astype(float)


def _mean_graph(survey: _Survey, n_graphs: int) -> SparseBlock:
    """Each pair's mean over the graphs that observe it."""
    total = survey.total.graph().to_sparse()
    return total.with_weights(total.weights / (n_graphs - survey.missing.graph().at(total.pairs)))


def _heaviest(weights: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest, ascending."""
    if len(weights) <= count:
        return np.arange(len(weights))
    return np.sort(np.argpartition(-weights, count)[:count])


def _by_vertex(block: SparseBlock) -> np.ndarray:
    """(graph, vertex): the sum of the weights at each, going out and coming in."""
    n_graphs, n_vertices = len(block), block.space.n_vertices
    starts = np.repeat(np.arange(n_graphs) * n_vertices, np.diff(block.offsets))
    sums = np.zeros(n_graphs * n_vertices)
    for ends in block.space.vertices_at(block.rows, block.cols):
        sums += np.bincount(starts + ends, block.weights, len(sums))
    return sums.reshape(n_graphs, n_vertices)


class _MainAxes(NamedTuple):
    """Over the *ends* that a pair can have: the vertices or, if directed, sources and targets."""

    vectors: np.ndarray  # (end, axis), already times the scales
    scales: np.ndarray  # (end,): they give busy and quiet vertices about equal noise
    kept: np.ndarray  # the ends that get a profile


def _main_axes(mean: SparseBlock, n_columns: int) -> _MainAxes:
    space = mean.space
    rows, cols = mean.pairs.stacked_ends
    roots = np.sqrt(mean.weights)
    degrees = roots @ incidence(mean.pairs)
    # Adding the mean degree keeps an axis from settling on a few vertices with hardly any edges.
    scales = 1 / np.sqrt(degrees + degrees.mean())
    shape = space.vector_length, space.vector_length
    half = sp.csr_array((roots * scales[rows] * scales[cols], (rows, cols)), shape)
    matrix = half + half.T
    n_axes = min(_MAIN_AXES, space.vector_length)
    # The eigenvalues of a dilation come in pairs of opposite sign, of which one is enough.
    batch = matrix if space.vector_length > SMALL_VERTICES else matrix.toarray()[None]
    _, vectors = eigenpairs(batch, n_axes, by_magnitude=space.symmetric)
    return _MainAxes(vectors[0] * scales[:, None], scales, _heaviest(degrees, n_columns // n_axes))


# The second pass


class _Wanted(NamedTuple):
    weight_map: WeightMap
    pairs: Pairs
    axes: _MainAxes | None
    vertices: np.ndarray
    mean: SparseBlock | None  # if some pairs are missing


class _Rows(NamedTuple):
    pairs: ByGraph  # NaN where missing
    profiles: ByGraph
    strengths: ByGraph
    coverage: ByGraph


def _summarise(wanted: _Wanted, block: Block) -> _Rows:
    raw, missing = _observed(block.copy().without_self_loops())
    transformed, _ = _observed(wanted.weight_map.transform_block(block.without_self_loops()))
    totals = transformed.sum_by_graph(np.abs(transformed.weights))
    shares = transformed.with_weights(
        transformed.weights / np.repeat(totals, np.diff(transformed.offsets))
    )

    pairs = shares.astype(np.float32).columns(wanted.pairs).toarray()
    strengths = _by_vertex(raw)[:, wanted.vertices]
    coverage = np.ones(len(block))
    if wanted.mean is not None:
        pairs[missing.columns(wanted.pairs).nonzero()] = np.nan
        unseen = missing.with_weights(wanted.mean.at(missing.pairs))
        coverage = _observed_share(unseen.sum_by_graph(unseen.weights), wanted.mean.weights.sum())
        seen = _observed_share(_by_vertex(unseen), _by_vertex(wanted.mean))[:, wanted.vertices]
        strengths /= np.where(seen > 0, seen, np.nan)
    profiles = _profiles(shares, wanted.axes) if wanted.axes else np.zeros((len(block), 0))
    return _Rows(pairs, profiles.astype(np.float32), strengths.astype(np.float32), coverage)


def _observed_share(unseen: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Exactly 0 where all is unseen, in spite of rounding."""
    return np.round(1 - unseen / np.maximum(whole, 1e-300), 9)


def _profiles(shares: SparseBlock, axes: _MainAxes) -> np.ndarray:
    """(graph, end × axis): each graph's matrix times the axes."""
    n_graphs, n_ends = len(shares), len(axes.scales)
    starts = np.repeat(np.arange(n_graphs) * n_ends, np.diff(shares.offsets))
    rows, cols = shares.pairs.stacked_ends
    products = np.zeros((n_graphs * n_ends, axes.vectors.shape[1]))
    for these, others in ((rows, cols), (cols, rows)):
        entries = shares.weights * axes.scales[these], (starts + these, others)
        products += sp.coo_array(entries, (n_graphs * n_ends, n_ends)) @ axes.vectors
    return products.reshape(n_graphs, n_ends, -1)[:, axes.kept].reshape(n_graphs, -1)


def _filled(table: np.ndarray) -> np.ndarray:
    """The view (row, pair), with each pair's mean wherever it is missing."""
    is_seen = ~np.isnan(table)
    values = np.nan_to_num(table).astype(float)
    # A graph with fewer pairs gave each a larger share. So each graph is scaled to the total
    # that the mean graph has on its own pairs, and the mean graph is found again.
    for _ in range(_SCALING_ROUNDS):
        sizes = np.abs(values)
        mean_sizes = sizes.sum(axis=0) / is_seen.sum(axis=0).clip(min=1)
        totals = (is_seen @ mean_sizes) / mean_sizes.sum()
        values *= (totals / sizes.sum(axis=1).clip(min=1e-300))[:, None]
    means = values.sum(axis=0) / is_seen.sum(axis=0).clip(min=1)
    return np.where(is_seen, values, means).astype(np.float32)
