"""The multiple random eigen graphs (MREG) model, which is the one that Joint Embedding fits.

In graph i, the pair (s, t) has the expected weight

    Σ_k λ_ik h_k[s] h_k[t]

for unit *components* h_k, which all graphs share, and the graph's own *loadings* λ_ik. In a
directed graph the product is h_k[s] g_k[t]. That expected weight is the probability of an edge, or
the mean of a Poisson count.
"""

import json
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.errors import InputError
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace, square_space
from jointembed.runner import Load
from jointembed.simulate.limits import check_array, check_collection
from jointembed.simulate.sampling import draw_counts, draw_dense
from jointembed.simulate.settings import MregSettings

MOST_VERTICES = 5000  # a graph is dense, and then takes 100 MB if it is directed
_LARGEST_MEAN = 10**7  # float32 holds every count up to 2²⁴
# By default a vertex joins each community with this probability. More makes the graphs denser,
# and the components more alike.
_MEMBERSHIP = 0.3
# By default one component alone gives its likeliest edge a probability in this range. Higher
# values give a clearer signal, until the sum over the components passes 1.
_LEAST_PEAK, _LARGEST_PEAK = 0.02, 0.25


class _Stream(IntEnum):
    """What random numbers are for. Each has its own stream, so that none disturbs another."""

    COMPONENTS = 0
    LOADINGS = 1
    TRAIT = 2
    EDGES = 3
    TARGET_COMPONENTS = 4


class _PlantedSide(NamedTuple):
    """The h_k of all components, or the g_k."""

    vectors: np.ndarray  # (vertex, component), of unit length
    full_loadings: np.ndarray  # (component,): at these, h_k h_kᵀ gives probabilities up to 1


def mreg(settings: MregSettings) -> Graphs:
    """A lazy collection. Graph i depends only on the seed and on i, and not on chunks."""
    n_graphs = settings.graphs
    space = square_space(settings.vertices, settings.directed)
    chunk_size = min(settings.chunk_size or graphs_per_block(n_graphs, space), n_graphs)
    _check_sizes(settings, space, chunk_size)

    sides = [_planted_side(settings, settings.components, _Stream.COMPONENTS)]
    if not space.symmetric:
        sides.append(_planted_side(settings, settings.target_components, _Stream.TARGET_COMPONENTS))
    loadings = _loadings(settings, sides)
    if settings.edges == "poisson":
        _check_means(sides, loadings)

    truth = xr.Dataset({"true_components": (("vertex", "true_component"), sides[0].vectors)})
    if space.symmetric:
        vectors = sides[0].vectors
    else:
        vectors = np.vstack([side.vectors for side in sides]) / np.sqrt(2)
        truth["true_target_components"] = ("vertex", "true_component"), sides[1].vectors
    truth["true_loadings"] = ("graph", "true_component"), loadings

    sampler = _MregSampler(
        space, vectors, settings.edges == "poisson", settings.self_loops, settings.seed
    )
    return Graphs(
        source=partial(_source, sampler, loadings),
        space=space,
        covariates=_covariates(settings, loadings),
        vertices=unnamed(space.n_vertices, "vertex"),
        chunk_size=chunk_size,
        truth=truth,
        attrs={"simulation": json.dumps({"model": "mreg", **settings.model_dump()})},
    )


@dataclass(frozen=True, eq=False)
class _MregSampler:
    """All that a worker needs in order to draw graphs, besides their loadings."""

    space: PairSpace
    vectors: np.ndarray  # (entry, component), with the sides stacked
    counts: bool
    self_loops: bool
    seed: int

    def draw(self, loadings: np.ndarray, start: int) -> Block:
        """The graphs from position `start` on, which have these loadings (graph, component)."""
        component_graphs = Pairs.all(self.space).outer(self.vectors).T  # (component, pair)

        def expected_weights(graphs: slice) -> np.ndarray:
            return loadings[graphs] @ component_graphs

        draw = draw_counts if self.counts else draw_dense
        seed = [self.seed, int(_Stream.EDGES)]
        block = draw(expected_weights, self.space, seed, start, start + len(loadings))
        return block if self.self_loops else block.without_self_loops()


def _source(sampler: _MregSampler, loadings: np.ndarray, start: int, stop: int) -> Load:
    return partial(sampler.draw, loadings[start:stop], start)


def _check_sizes(settings: MregSettings, space: PairSpace, chunk_size: int) -> None:
    if space.n_vertices > MOST_VERTICES:
        raise InputError(
            f"mreg draws dense graphs, on at most {MOST_VERTICES:,} vertices. "
            "Use `simulate sbm` for large sparse ones."
        )
    n_components = settings.n_components
    check_collection(settings.graphs, chunk_size, space.n_pairs())
    check_array("The loadings", settings.graphs * n_components, "--graphs or -d")
    check_array("The components' graphs", space.n_pairs() * n_components, "--vertices or -d")


def _check_means(sides: list[_PlantedSide], loadings: np.ndarray) -> None:
    """No mean exceeds Σ_k |λ_ik| max|h_k| max|g_k|."""
    peaks = np.abs(sides[0].vectors).max(axis=0) * np.abs(sides[-1].vectors).max(axis=0)
    if (np.abs(loadings) @ peaks).max() > _LARGEST_MEAN:
        raise InputError(
            f"Some counts may have a mean above {_LARGEST_MEAN:,}. Lower the loadings."
        )


def _generator(settings: MregSettings, stream: _Stream) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64([settings.seed, int(stream)]))


def _planted_side(
    settings: MregSettings, given: list[list[float]] | None, stream: _Stream
) -> _PlantedSide:
    """The `given` vectors, or else random communities."""
    if given:
        vectors = np.array(given).T
        peaks = np.abs(vectors).max(axis=0)
    else:
        vectors = _communities(settings, stream)
        peaks = 1  # no strength is above it
    # The unit vector is v / ‖v‖, so its graph's largest entry is peak² / ‖v‖².
    full_loadings = (vectors**2).sum(axis=0) / peaks**2
    return _PlantedSide(vectors / np.linalg.norm(vectors, axis=0), full_loadings)


def _communities(settings: MregSettings, stream: _Stream) -> np.ndarray:
    """(vertex, component): a strength from 0.5 to 1 for each member, and 0 for the others."""
    rng = _generator(settings, stream)
    shape = settings.vertices, settings.n_components
    draws = rng.random(shape)
    # The two vertices with the lowest draws always join, so that a community can have an edge.
    is_member = (draws < _MEMBERSHIP) | (draws <= np.sort(draws, axis=0)[1])
    return np.where(is_member, rng.uniform(0.5, 1, shape), 0)


def _loadings(settings: MregSettings, sides: list[_PlantedSide]) -> np.ndarray:
    """(graph, component): those of each graph's class, or else uniform within a range."""
    if settings.class_loadings:
        return np.array(settings.class_loadings)[_classes(settings)]
    if settings.loading_ranges:
        low, high = np.array(settings.loading_ranges).T
    else:
        # For h gᵀ, the full loading is the geometric mean of those of h hᵀ and g gᵀ.
        full = np.prod([side.full_loadings for side in sides], axis=0) ** (1 / len(sides))
        low, high = _LEAST_PEAK * full, _LARGEST_PEAK * full
    shape = settings.graphs, settings.n_components
    return low + (high - low) * _generator(settings, _Stream.LOADINGS).random(shape)


def _classes(settings: MregSettings) -> np.ndarray:
    """(graph,): the graphs take the classes in turn."""
    assert settings.class_loadings
    return np.arange(settings.graphs) % len(settings.class_loadings)


def _covariates(settings: MregSettings, loadings: np.ndarray) -> pd.DataFrame:
    """Something to predict: `trait` is the first loading and noise, in equal parts."""
    first = loadings[:, 0]
    signal = (first - first.mean()) / (first.std() or 1)
    noise = _generator(settings, _Stream.TRAIT).standard_normal(settings.graphs)
    covariates = unnamed(settings.graphs, "graph")
    covariates["trait"] = signal + noise
    if settings.class_loadings:
        covariates["class"] = _classes(settings)
    return covariates
