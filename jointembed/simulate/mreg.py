"""The multiple random eigen graphs model: edge (s, t) has probability Σ_k λ_ik h_k[s] h_k[t].

If it is directed, that is h_k[s] g_k[t]. For counts, it is their mean.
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
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.space import square_space
from jointembed.runner import Load
from jointembed.simulate.limits import check_array, check_collection
from jointembed.simulate.sampling import draw_counts, draw_dense
from jointembed.simulate.settings import MregSettings

MOST_VERTICES = 5000
_COMPONENTS, _LOADINGS, _TRAIT, _EDGES, _TARGETS = range(5)  # separate random streams
_LARGEST_MEAN = 10**7  # single precision holds every count up to 2²⁴


def mreg(settings: MregSettings) -> Graphs:
    """Graph i depends only on the seed and on i: not on the chunks, workers or other graphs."""
    m, n, directed = settings.graphs, settings.vertices, settings.directed
    if n > MOST_VERTICES:
        raise InputError(
            f"mreg draws dense graphs, on at most {MOST_VERTICES:,} vertices. "
            "Use `simulate sbm` for large sparse ones."
        )
    chunk_size = min(settings.chunk_size or graphs_per_block(m, square_space(n, directed)), m)
    d = settings.n_components
    check_collection(m, chunk_size, n_pairs(n, directed))
    check_array("The loadings", m * d, "--graphs or -d")
    check_array("The components' graphs", n_pairs(n, directed) * d, "--vertices or -d")
    given = [(settings.components, _COMPONENTS), (settings.target_components, _TARGETS)]
    sides, scales = zip(*(_side(settings, *each) for each in given[: 1 + directed]), strict=True)
    loadings = _loadings(settings, np.prod(scales, axis=0) ** (1 / len(sides)))
    peaks = np.abs(sides[0]).max(axis=0) * np.abs(sides[-1]).max(axis=0)
    if settings.edges == "poisson" and (np.abs(loadings) @ peaks).max() > _LARGEST_MEAN:
        raise InputError(
            f"Some counts may have a mean above {_LARGEST_MEAN:,}. Lower the loadings."
        )

    covariates = unnamed(m, "graph")
    # Something to regress on: the first loading and noise, in equal parts.
    signal = (loadings[:, 0] - loadings[:, 0].mean()) / (loadings[:, 0].std() or 1)
    covariates["trait"] = signal + _stream(settings.seed, _TRAIT).standard_normal(m)
    if settings.class_loadings:
        covariates["class"] = np.arange(m) % len(settings.class_loadings)
    names = "true_components", "true_target_components"
    truth = {name: (("vertex", "true_component"), h) for name, h in zip(names, sides, strict=False)}
    truth["true_loadings"] = ("graph", "true_component"), loadings
    vectors = np.vstack(sides) / np.sqrt(2) if directed else sides[0]
    draw = draw_counts if settings.edges == "poisson" else draw_dense
    model = draw, vectors, directed, settings.self_loops, settings.seed
    return Graphs(
        source=partial(_source, partial(_draw, *model), loadings),
        covariates=covariates,
        vertices=unnamed(n, "vertex"),
        chunk_size=chunk_size,
        truth=xr.Dataset(truth),
        attrs={"simulation": json.dumps({"model": "mreg", **settings.model_dump()})},
        space=square_space(n, directed),
    )


def _stream(seed: int, purpose: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64([seed, purpose]))


def _side(
    settings: MregSettings, given: list | None, purpose: int
) -> tuple[np.ndarray, np.ndarray]:
    """Unit components (vertex, k), and the loadings at which each gives probabilities up to 1."""
    vectors = np.array(given).T if given else _communities(settings, purpose)
    scale = (vectors**2).sum(axis=0) / (np.abs(vectors).max(axis=0) if given else 1) ** 2
    return vectors / np.linalg.norm(vectors, axis=0), scale


def _communities(settings: MregSettings, purpose: int) -> np.ndarray:
    """Each vertex joins each community with probability 0.3, and strength 0.5 to 1."""
    rng, shape = _stream(settings.seed, purpose), (settings.vertices, settings.n_components)
    draws = rng.random(shape)
    members = (draws < 0.3) | (draws <= np.sort(draws, axis=0)[1])  # two at least, for an edge
    return members * rng.uniform(0.5, 1, shape)


def _loadings(settings: MregSettings, scale: np.ndarray) -> np.ndarray:
    m, d = settings.graphs, settings.n_components
    if settings.class_loadings:
        return np.array(settings.class_loadings)[np.arange(m) % len(settings.class_loadings)]
    if settings.loading_ranges:
        low, high = np.array(settings.loading_ranges).T
    else:
        # One component alone then gives probabilities of up to 0.02 to 0.25.
        low, high = 0.02 * scale, 0.25 * scale
    return low + (high - low) * _stream(settings.seed, _LOADINGS).random((m, d))


def _source(draw: Callable, loadings: np.ndarray, start: int, stop: int) -> Load:
    return partial(draw, loadings[start:stop], start)


def _draw(
    draw: Callable,
    vectors: np.ndarray,
    directed: bool,
    self_loops: bool,
    seed: int,
    loadings: np.ndarray,
    start: int,
) -> Block:
    pairs = Pairs.all(square_space(len(vectors) // (1 + directed), directed))
    outer, span = pairs.outer(vectors).T, (start, start + len(loadings))
    block = draw(lambda graphs: loadings[graphs] @ outer, pairs, [seed, _EDGES], *span)
    return block if self_loops else block.without_self_loops()
