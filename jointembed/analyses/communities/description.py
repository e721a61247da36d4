"""How each graph ties the communities together, in the weights' own units."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from jointembed.analyses.communities.ties import Ties
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, SparseBlock
from jointembed.graphs.space import PairSpace
from jointembed.reduction import ByGraph

# The most values of `membership`. The whole result is held in memory, and so many take 1 GB.
_MOST_MEMBERSHIPS = 2**28
_MOST_SHOWN = 400  # vertices on each side of the matrix in the picture


class _Wanted(NamedTuple):
    labels: np.ndarray  # (vertex,): k for one in no community
    k: int
    with_membership: bool
    shown: tuple[np.ndarray, np.ndarray]  # the vertices of the picture's rows and columns


class _Sums(NamedTuple):
    weights: ByGraph  # (graph, community, community)
    n_missing: ByGraph
    membership: ByGraph
    shown_weights: np.ndarray  # (row, col), over all graphs
    shown_missing: np.ndarray


def describe(graphs: Graphs, community: np.ndarray, degrees: np.ndarray) -> dict[str, Any]:
    """The variables of the result that one pass over the untransformed graphs gives."""
    space, k = graphs.space, int(community.max()) + 1
    labels = np.where(community < 0, k, community).astype(np.int32)
    rows, cols = (
        _to_show(side, labels, degrees) for side in (space.row_vertices, space.col_vertices)
    )
    with_membership = len(graphs) * graphs.n_vertices * k <= _MOST_MEMBERSHIPS
    sums = graphs.passes(keep=False)(
        partial(_sums, _Wanted(labels, k, with_membership, (rows, cols)))
    )

    ids = graphs.vertices.index.to_numpy()
    n_observed = _pairs_between(labels, k, space) - sums.n_missing
    shown = _ratio(sums.shown_weights, len(graphs) - sums.shown_missing)
    variables = {
        "strength": (("graph", "community", "other_community"), _ratio(sums.weights, n_observed)),
        "mean_weight_shown": (("shown_row", "shown_col"), shown.astype(np.float32)),
        "shown_row_vertex": ("shown_row", ids[rows]),
        "shown_col_vertex": ("shown_col", ids[cols]),
    }
    if with_membership:
        variables["membership"] = ("graph", "vertex", "community"), sums.membership
    return variables


def _to_show(vertices: np.ndarray, labels: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """By community, and within that from the busiest down. Of too many, an even sample."""
    ordered = vertices[np.lexsort([-degrees[vertices], labels[vertices]])]
    return ordered[np.unique(np.linspace(0, len(ordered) - 1, _MOST_SHOWN).round().astype(int))]


def _pairs_between(labels: np.ndarray, k: int, space: PairSpace) -> np.ndarray:
    """(community, community): how many arcs there could be."""
    sources, targets = (
        np.bincount(labels[side], minlength=k)[:k]
        for side in (space.row_vertices, space.col_vertices)
    )
    counts = np.outer(sources, targets)
    return counts if space.bipartite else counts - np.diag(sources)


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, np.nan)


def _sums(wanted: _Wanted, block: Block) -> _Sums:
    edges = block.with_zero_loops().to_sparse()
    is_missing = np.isnan(edges.weights)
    observed, missing = edges.only(~is_missing), edges.indicator(is_missing).astype(np.float32)
    membership = _membership(wanted, observed) if wanted.with_membership else np.zeros(len(block))
    return _Sums(
        _between(wanted, observed),
        _between(wanted, missing),
        membership,
        _among_shown(wanted, observed),
        _among_shown(wanted, missing),
    )


def _between(wanted: _Wanted, edges: SparseBlock) -> np.ndarray:
    size = wanted.k + 1
    sources, targets = edges.space.vertices_at(edges.rows, edges.cols)
    cells = (wanted.labels * size)[sources] + wanted.labels[targets]
    table = sp.csr_array((edges.weights.astype(float), cells, edges.offsets), (len(edges), size**2))
    sums = table.toarray().reshape(-1, size, size)[:, :-1, :-1]
    return sums + sums.mT if edges.space.symmetric else sums


def _membership(wanted: _Wanted, edges: SparseBlock) -> np.ndarray:
    size, n_vertices = wanted.k + 1, edges.space.n_vertices
    sources, targets = edges.space.vertices_at(edges.rows, edges.cols)
    positive = edges.weights.clip(min=0).astype(np.float32, copy=False)
    sums = np.zeros((len(edges), n_vertices * size), np.float32)
    for own, other in ((sources, targets), (targets, sources)):
        cells = own * size + wanted.labels[other]
        sums += sp.csr_array((positive, cells, edges.offsets), sums.shape).toarray()
    sums = sums.reshape(len(edges), n_vertices, size)[:, :, :-1]
    return _ratio(sums, sums.sum(axis=2, keepdims=True))


def _among_shown(wanted: _Wanted, edges: SparseBlock) -> np.ndarray:
    rows, cols = wanted.shown
    row_of, col_of = np.full((2, edges.space.n_vertices), -1, np.int16)
    row_of[rows], col_of[cols] = np.arange(len(rows)), np.arange(len(cols))
    sources, _ = edges.space.vertices_at(edges.rows, edges.cols)
    sums = np.zeros((len(rows), len(cols)))
    for arcs in Ties(edges.only(row_of[sources] >= 0)).arcs():
        is_shown = (row_of[arcs.sources] >= 0) & (col_of[arcs.targets] >= 0)
        cells = row_of[arcs.sources[is_shown]], col_of[arcs.targets[is_shown]]
        sums += sp.coo_array((arcs.weights[is_shown].astype(float), cells), sums.shape).toarray()
    return sums
