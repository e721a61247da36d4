"""Stochastic block models, disjoint and overlapping.

Both divide the vertices into consecutive *groups*. The probability of an edge depends only on the
groups of its two vertices, and is the same in every graph.
"""

import json
from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from jointembed.errors import InputError
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.space import PairSpace, square_space
from jointembed.runner import Load
from jointembed.simulate.limits import check_collection
from jointembed.simulate.sampling import draw_dense, draw_sparse
from jointembed.simulate.settings import BlockModelSettings, OverlappingSbmSettings, SbmSettings

MOST_EDGES = 50_000_000  # in one graph, which must fit in a worker's memory
# Dense graphs are the quicker to draw and to fit, and sparse ones the smaller. Between these two
# numbers of vertices, the share of pairs that are edges decides. These are not the limits of
# `import`: dense and sparse graphs are drawn in different ways, so a seed's graphs depend on them.
_ALWAYS_DENSE_VERTICES = 500
_ALWAYS_SPARSE_VERTICES = 5000
_SPARSE_DENSITY = 0.2


def sbm(settings: SbmSettings) -> Graphs:
    """Each block is a group, with one probability within blocks and another between them."""
    block = _equal_blocks(settings)
    probabilities = np.where(np.eye(settings.blocks), settings.within, settings.between)
    return _collection("sbm", settings, block, probabilities, {"block": block})


def overlapping_sbm(settings: OverlappingSbmSettings) -> Graphs:
    """The first half of each block also belongs to the previous block, and the rest to the next.

    So each block is two groups. Two vertices of one group share both their blocks, and have the
    chances of both: 1 − (1 − primary)(1 − secondary).
    """
    block = _equal_blocks(settings)
    place_in_block = np.arange(len(block)) - np.searchsorted(block, block)
    in_second_half = place_in_block > np.bincount(block)[block] / 2
    group = np.where(in_second_half, 2 * block + 1, 2 * block)

    # Each group's two blocks.
    primary = np.repeat(np.arange(settings.blocks), 2)
    secondary = (primary + np.tile([-1, 1], settings.blocks)) % settings.blocks

    same_primary = primary[:, None] == primary
    same_secondary = secondary[:, None] == secondary
    crossing = secondary[:, None] == primary
    probabilities = np.full(same_primary.shape, settings.between)
    probabilities[crossing | crossing.T] = settings.secondary
    probabilities[same_primary] = settings.primary
    both = 1 - (1 - settings.primary) * (1 - settings.secondary)
    probabilities[same_primary & same_secondary] = both

    memberships = {"block": block, "secondary_block": secondary[group]}
    return _collection("overlapping-sbm", settings, group, probabilities, memberships)


def _equal_blocks(settings: BlockModelSettings) -> np.ndarray:
    """(vertex,): the block of each, in ascending order."""
    return np.arange(settings.vertices) * settings.blocks // settings.vertices


def _collection(
    model: str,
    settings: BlockModelSettings,
    group: np.ndarray,
    probabilities: np.ndarray,
    memberships: dict[str, np.ndarray],
) -> Graphs:
    """A lazy collection, from each vertex's `group` and the `probabilities` (group, group).

    The `memberships` become the columns of its vertex table.
    """
    n_graphs = settings.graphs
    space = square_space(settings.vertices, settings.directed)
    sizes = np.bincount(group, minlength=len(probabilities))
    edges_per_graph = _expected_edges(sizes, probabilities, space)
    if edges_per_graph > MOST_EDGES:
        raise InputError(
            f"Each graph would have about {edges_per_graph:,.0f} edges, and the limit is "
            f"{MOST_EDGES:,}. Lower the probabilities or the number of vertices."
        )

    if _is_sparse(space, edges_per_graph):
        draw = partial(draw_sparse, sizes, probabilities, settings.seed, directed=space.directed)
        n_edges = round(n_graphs * edges_per_graph)
        weights_per_graph = edges_per_graph
    else:
        draw = partial(_draw_dense, group, probabilities, space, settings.seed)
        n_edges = None
        weights_per_graph = space.n_pairs()
    chunk_size = min(settings.chunk_size or graphs_per_block(n_graphs, space, n_edges), n_graphs)
    check_collection(n_graphs, chunk_size, weights_per_graph)

    truth = {
        "true_group": ("vertex", group),
        "true_probabilities": (("row_group", "col_group"), probabilities),
    }
    return Graphs(
        source=partial(_source, draw),
        space=space,
        covariates=unnamed(n_graphs, "graph"),
        vertices=unnamed(space.n_vertices, "vertex").assign(**memberships),
        chunk_size=chunk_size,
        n_edges=n_edges,
        truth=xr.Dataset(truth),
        attrs={"simulation": json.dumps({"model": model, **settings.model_dump()})},
    )


def _expected_edges(sizes: np.ndarray, probabilities: np.ndarray, space: PairSpace) -> float:
    """In one graph, without self-loops."""
    off_diagonal = sizes @ probabilities @ sizes - sizes @ probabilities.diagonal()
    return off_diagonal / 2 if space.symmetric else off_diagonal


def _is_sparse(space: PairSpace, edges_per_graph: float) -> bool:
    if space.n_vertices <= _ALWAYS_DENSE_VERTICES:
        return False
    if space.n_vertices > _ALWAYS_SPARSE_VERTICES:
        return True
    return edges_per_graph < _SPARSE_DENSITY * space.n_pairs()


def _source(draw: Callable[[int, int], Block], start: int, stop: int) -> Load:
    return partial(draw, start, stop)


def _draw_dense(
    group: np.ndarray, probabilities: np.ndarray, space: PairSpace, seed: int, start: int, stop: int
) -> Block:
    rows, cols = space.all_ends()
    by_pair = probabilities[group[rows], group[cols]]
    return draw_dense(lambda graphs: by_pair, space, seed, start, stop).without_self_loops()
