"""Snapshots beside their neighbours in time, read a block at a time.

A mask `near` (snapshot, offset) says which of the `OFFSETS` lead to a snapshot's neighbours. A
*band* (snapshot, lag) holds each snapshot's inner product with itself and with those after it,
which is all that a comparison with neighbours needs of the Gram matrix.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.whitening import incidence
from jointembed.reduction import ByGraph, combine
from jointembed.runner import Load

T = TypeVar("T")

# The neighbours on each side. More have a steadier mean, but they lag behind a drift.
REACH = 4
OFFSETS = np.arange(-REACH, REACH + 1)
LAGS = len(OFFSETS)  # two neighbours of one snapshot are up to 2 × REACH apart


class Bands(NamedTuple):
    """Of the graphs themselves, each scaled to a volume of 1."""

    pairs: ByGraph  # the band of their weights
    strengths: ByGraph  # the band of their vertices' strengths
    n_edges: ByGraph  # at least 1


def neighbour_mask(regimes: np.ndarray) -> np.ndarray:
    """(snapshot, offset): the others within reach that have the same of the `regimes`."""
    positions = np.arange(len(regimes))[:, None] + OFFSETS
    exists = (positions >= 0) & (positions < len(regimes)) & (OFFSETS != 0)
    return exists & (regimes[positions.clip(0, len(regimes) - 1)] == regimes[:, None])


def band(rows: Any) -> np.ndarray:
    """The band of a dense or sparse array (snapshot, k). It is 0 beyond the last snapshot."""
    count = rows.shape[0]
    products = np.zeros((count, LAGS))
    for lag in range(min(LAGS, count)):
        products[: count - lag, lag] = (rows[: count - lag] * rows[lag:]).sum(axis=1)
    return products


def bands(graphs: Graphs, weight_map: WeightMap, volumes: np.ndarray) -> Bands:
    """One pass."""
    windows = [_window(graphs, volumes, start, stop) for start, stop in graphs.spans]
    of_window = partial(_window_bands, weight_map)
    return combine(graphs.runner.map(of_window, windows, "comparing neighbours"))


def departures(
    graphs: Graphs,
    weight_map: WeightMap,
    volumes: np.ndarray,
    near: np.ndarray,
    positions: np.ndarray,
    summarise: Callable[[Pairs, np.ndarray], T],
) -> Iterator[T]:
    """What each snapshot at these ascending `positions` has beyond its neighbours' mean.

    The neighbours are scaled to its volume. A worker calls `summarise` with the pairs and their
    differences, so that no whole graph comes back.
    """
    block_starts = np.flatnonzero(np.diff(positions // graphs.chunk_size)) + 1
    queries = []
    for in_block in np.split(positions, block_starts):
        first, last = int(in_block[0]), int(in_block[-1])
        window = _window(graphs, volumes, first, last + 1)
        queries.append(
            _DepartureQuery(window, in_block - first + window.core.start, near[in_block])
        )
    of_query = partial(_window_departures, weight_map, summarise)
    for summaries in graphs.runner.map(of_query, queries, "anomalies"):
        yield from summaries


class _Window(NamedTuple):
    """Some consecutive graphs, with a margin of neighbours on each side."""

    load: Load
    volumes: np.ndarray
    core: slice  # the graphs that are not margin


class _DepartureQuery(NamedTuple):
    window: _Window
    rows: np.ndarray  # the positions of some snapshots in the window
    near: np.ndarray  # their rows of that mask


def _window(graphs: Graphs, volumes: np.ndarray, start: int, stop: int) -> _Window:
    first = max(start - REACH, 0)
    end = min(stop + 2 * REACH, len(graphs))  # as far as a band reaches
    return _Window(
        graphs.source(first, end), volumes[first:end], slice(start - first, stop - first)
    )


def _at_unit_volume(weight_map: WeightMap, window: _Window) -> tuple[Pairs, sp.csr_array]:
    """The pairs that have edges, and the window's graphs (snapshot, pair) over their volumes."""
    block = weight_map.transform_block(window.load().without_self_loops())
    block = Preparation().observed(block)[0]  # with 0 at missing pairs
    pairs = block.graph_sum().pairs
    weights = sp.csr_array(block.columns(pairs), dtype=float)
    return pairs, sp.diags_array(1 / window.volumes) @ weights


def _window_bands(weight_map: WeightMap, window: _Window) -> Bands:
    pairs, weights = _at_unit_volume(weight_map, window)
    return Bands(
        pairs=band(weights)[window.core],
        strengths=band(weights @ incidence(pairs))[window.core],
        n_edges=weights.count_nonzero(axis=1).clip(min=1)[window.core],
    )


def _window_departures(
    weight_map: WeightMap, summarise: Callable[[Pairs, np.ndarray], T], query: _DepartureQuery
) -> list[T]:
    """A summary of each queried snapshot's differences (pair,) from its neighbours.

    For graphs A with volumes v, those of snapshot t are

        A_t − v_t × (the mean of A_s / v_s over its neighbours s).
    """
    pairs, weights = _at_unit_volume(weight_map, query.window)
    summaries = []
    for row, mask in zip(query.rows, query.near, strict=True):
        neighbours = row + OFFSETS[mask]
        contrast = np.append(1, np.full(len(neighbours), -1 / len(neighbours)))
        compared = weights[np.append(row, neighbours)]  # (1 + neighbour, pair)
        differences = (contrast * query.window.volumes[row]) @ compared
        summaries.append(summarise(pairs, differences))
    return summaries
