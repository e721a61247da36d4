"""Stochastic block models, disjoint and overlapping.

Both divide the vertices into runs, the *groups*, whose members have the same probabilities.
"""

import json
from functools import partial

import numpy as np
import xarray as xr

from jointembed.errors import InputError
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.space import square_space
from jointembed.simulate.limits import check_collection
from jointembed.simulate.sampling import draw_dense, draw_sparse
from jointembed.simulate.settings import BlockModelSettings, OverlappingSbmSettings, SbmSettings

MOST_EDGES = 50_000_000  # in one graph


def sbm(settings: SbmSettings) -> Graphs:
    block = _equal_blocks(settings)
    probabilities = np.where(np.eye(settings.blocks), settings.within, settings.between)
    return _collection("sbm", settings, block, probabilities, {"block": block})


def overlapping_sbm(settings: OverlappingSbmSettings) -> Graphs:
    """The first half of each block also belongs to the previous block, the rest to the next."""
    block = _equal_blocks(settings)
    position = np.arange(len(block)) - np.searchsorted(block, block)
    group = 2 * block + (position > np.bincount(block)[block] / 2)

    primary = np.repeat(np.arange(settings.blocks), 2)
    secondary = (primary + np.tile([-1, 1], settings.blocks)) % settings.blocks
    same_primary = primary[:, None] == primary
    crossing = secondary[:, None] == primary
    both = 1 - (1 - settings.primary) * (1 - settings.secondary)
    probabilities = np.select(
        [same_primary & (secondary[:, None] == secondary), same_primary, crossing | crossing.T],
        [both, settings.primary, settings.secondary],
        settings.between,
    )
    memberships = {"block": block, "secondary_block": secondary[group]}
    return _collection("overlapping-sbm", settings, group, probabilities, memberships)


def _equal_blocks(settings: BlockModelSettings) -> np.ndarray:
    return np.arange(settings.vertices) * settings.blocks // settings.vertices


def _collection(
    model: str,
    settings: BlockModelSettings,
    group: np.ndarray,
    probabilities: np.ndarray,
    memberships: dict[str, np.ndarray],
) -> Graphs:
    m, n, directed = settings.graphs, settings.vertices, settings.directed
    sizes = np.bincount(group, minlength=len(probabilities))
    edges = (sizes @ probabilities @ sizes - sizes @ probabilities.diagonal()) / (
        1 if directed else 2
    )
    if edges > MOST_EDGES:
        raise InputError(
            f"Each graph would have about {edges:,.0f} edges, and the limit is {MOST_EDGES:,}. "
            "Lower the probabilities or the number of vertices."
        )
    sparse = n > 5000 or (n > 500 and edges < 0.2 * n_pairs(n, directed))
    n_edges = round(m * edges) if sparse else None
    chunk_size = min(
        settings.chunk_size or graphs_per_block(m, square_space(n, directed), n_edges), m
    )
    check_collection(m, chunk_size, edges if sparse else n_pairs(n, directed))
    draw = draw_sparse if sparse else _draw_dense
    truth = {
        "true_group": ("vertex", group),
        "true_probabilities": (("row_group", "col_group"), probabilities),
    }
    return Graphs(
        source=partial(partial, draw, sizes, probabilities, settings.seed, directed=directed),
        covariates=unnamed(m, "graph"),
        vertices=unnamed(n, "vertex").assign(**memberships),
        chunk_size=chunk_size,
        n_edges=n_edges,
        truth=xr.Dataset(truth),
        attrs={"simulation": json.dumps({"model": model, **settings.model_dump()})},
        space=square_space(n, directed),
    )


def _draw_dense(
    sizes: np.ndarray, probabilities: np.ndarray, seed: int, *span: int, directed: bool
) -> Block:
    group = np.repeat(np.arange(len(sizes)), sizes)
    pairs = Pairs.all(square_space(len(group), directed))
    rows, cols = pairs.ends
    chances = probabilities[group[rows], group[cols]]
    return draw_dense(lambda graphs: chances, pairs, seed, *span).without_self_loops()
