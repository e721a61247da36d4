"""The multiple random eigen graphs model: edge (s, t) has probability Σ_k λ_ik h_k[s] h_k[t]."""

import json
from functools import partial

import numpy as np
import xarray as xr

from jointembed.errors import InputError
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block, graphs_per_block
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.runner import Load
from jointembed.simulate.limits import check_array, check_collection
from jointembed.simulate.sampling import draw_dense
from jointembed.simulate.settings import MregSettings

MOST_VERTICES = 5000
_COMPONENTS, _LOADINGS, _TRAIT, _EDGES = range(4)  # separate random streams


def mreg(settings: MregSettings) -> Graphs:
    """Graph i depends only on the seed and on i: not on the chunks, workers or other graphs."""
    m, n = settings.graphs, settings.vertices
    if n > MOST_VERTICES:
        raise InputError(
            f"mreg draws dense graphs, on at most {MOST_VERTICES:,} vertices. "
            "Use `simulate sbm` for large sparse ones."
        )
    chunk_size, d = min(settings.chunk_size or graphs_per_block(m, n), m), settings.n_components
    check_collection(m, chunk_size, n_pairs(n))
    check_array("The loadings", m * d, "--graphs or -d")
    check_array("The components' graphs", n_pairs(n) * d, "--vertices or -d")
    vectors = np.array(settings.components).T if settings.components else _communities(settings)
    lengths = np.linalg.norm(vectors, axis=0)
    components, loadings = vectors / lengths, _loadings(settings, vectors)

    covariates = unnamed(m, "graph")
    # Something to regress on: the first loading and noise, in equal parts.
    signal = (loadings[:, 0] - loadings[:, 0].mean()) / (loadings[:, 0].std() or 1)
    covariates["trait"] = signal + _stream(settings.seed, _TRAIT).standard_normal(m)
    if settings.class_loadings:
        covariates["class"] = np.arange(m) % len(settings.class_loadings)
    truth = {
        "true_components": (("vertex", "true_component"), components),
        "true_loadings": (("graph", "true_component"), loadings),
    }
    return Graphs(
        source=partial(_source, components, loadings, settings.self_loops, settings.seed),
        covariates=covariates,
        vertices=unnamed(n, "vertex"),
        chunk_size=chunk_size,
        truth=xr.Dataset(truth),
        attrs={"simulation": json.dumps({"model": "mreg", **settings.model_dump()})},
    )


def _stream(seed: int, purpose: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64([seed, purpose]))


def _communities(settings: MregSettings) -> np.ndarray:
    """Each vertex joins each community with probability 0.3, and strength 0.5 to 1."""
    rng, shape = _stream(settings.seed, _COMPONENTS), (settings.vertices, settings.n_components)
    draws = rng.random(shape)
    members = (draws < 0.3) | (draws <= np.sort(draws, axis=0)[1])  # two at least, for an edge
    return members * rng.uniform(0.5, 1, shape)


def _loadings(settings: MregSettings, vectors: np.ndarray) -> np.ndarray:
    m, d = settings.graphs, settings.n_components
    if settings.class_loadings:
        return np.array(settings.class_loadings)[np.arange(m) % len(settings.class_loadings)]
    if settings.loading_ranges:
        low, high = np.array(settings.loading_ranges).T
    else:
        # One component alone then gives probabilities of up to 0.02 to 0.25.
        scale = (vectors**2).sum(axis=0) / (
            np.abs(vectors).max(axis=0) if settings.components else 1
        ) ** 2
        low, high = 0.02 * scale, 0.25 * scale
    return low + (high - low) * _stream(settings.seed, _LOADINGS).random((m, d))


def _source(
    components: np.ndarray, loadings: np.ndarray, self_loops: bool, seed: int, start: int, stop: int
) -> Load:
    return partial(_draw, components, loadings[start:stop], self_loops, seed, start)


def _draw(
    components: np.ndarray, loadings: np.ndarray, self_loops: bool, seed: int, start: int
) -> Block:
    n, span = len(components), (start, start + len(loadings))
    outer = Pairs.all(n).outer(components).T
    block = draw_dense(lambda graphs: loadings[graphs] @ outer, n, [seed, _EDGES], *span)
    return block if self_loops else block.without_self_loops()
