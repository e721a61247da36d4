"""Snapshots beside their neighbours in time, read a block at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.whitening import incidence
from jointembed.reduction import ByGraph, combine
from jointembed.runner import Load

REACH = 4  # neighbours on each side
LAGS = 2 * REACH + 1
OFFSETS = np.arange(-REACH, REACH + 1)


class Bands(NamedTuple):
    """Each `band` is of graphs at a volume of 1."""

    pairs: ByGraph
    strengths: ByGraph
    n_edges: ByGraph


def neighbours(regimes: np.ndarray) -> np.ndarray:
    """(snapshot, offset): marks of those near each snapshot that are in its regime."""
    at = np.arange(len(regimes))[:, None] + OFFSETS
    inside = (at >= 0) & (at < len(regimes)) & (OFFSETS != 0)
    return inside & (regimes[at.clip(0, len(regimes) - 1)] == regimes[:, None])


def band(rows: Any) -> np.ndarray:
    """(snapshot, lag): each row's inner product with itself and with those after it."""
    count = rows.shape[0]
    products = np.zeros((count, LAGS))
    for lag in range(min(LAGS, count)):
        products[: count - lag, lag] = (rows[: count - lag] * rows[lag:]).sum(axis=1)
    return products


def bands(graphs: Graphs, weights: WeightMap, sizes: np.ndarray) -> Bands:
    """One pass."""
    task = partial(_bands, weights)
    windows = _windows(graphs, sizes, graphs.spans)
    return combine(graphs.runner.map(task, windows, "comparing neighbours"))


def departures(
    graphs: Graphs,
    weights: WeightMap,
    sizes: np.ndarray,
    near: np.ndarray,
    at: np.ndarray,
    keep: Callable,
) -> Iterator[Any]:
    """For the snapshots `at`: `keep(pairs, values)` of what each has beyond its neighbours."""
    groups = np.split(at, np.flatnonzero(np.diff(at // graphs.chunk_size)) + 1)
    windows = _windows(graphs, sizes, [(int(each[0]), int(each[-1]) + 1) for each in groups])
    items = [(w, each - each[0], near[each]) for w, each in zip(windows, groups, strict=True)]
    for found in graphs.runner.map(partial(_departures, weights, keep), items, "anomalies"):
        yield from found


_Window = tuple[Load, np.ndarray, slice]  # some graphs, their sizes, and which are not margin


def _windows(graphs: Graphs, sizes: np.ndarray, spans: list[tuple[int, int]]) -> list[_Window]:
    windows = []
    for start, stop in spans:
        first, end = max(start - REACH, 0), min(stop + 2 * REACH, len(graphs))
        own = slice(start - first, stop - first)
        windows.append((graphs.source(first, end), sizes[first:end], own))
    return windows


def _shares(weights: WeightMap, window: _Window) -> tuple[Pairs, sp.csr_array]:
    load, sizes, _ = window
    block = Preparation().observed(weights.transform_block(load().without_self_loops()))[0]
    pairs = block.graph_sum().pairs
    return pairs, sp.diags_array(1 / sizes) @ sp.csr_array(block.columns(pairs), dtype=float)


def _bands(weights: WeightMap, window: _Window) -> Bands:
    pairs, shares = _shares(weights, window)
    found = band(shares), band(shares @ incidence(pairs)), shares.count_nonzero(axis=1).clip(min=1)
    return Bands(*(each[window[2]] for each in found))


def _departures(
    weights: WeightMap, keep: Callable, item: tuple[_Window, np.ndarray, np.ndarray]
) -> list:
    window, places, near = item
    pairs, shares = _shares(weights, window)
    found = []
    for at, marks in zip(places + window[2].start, near, strict=True):
        mix = np.append(1, np.full(marks.sum(), -1 / marks.sum())) * window[1][at]
        found.append(keep(pairs, mix @ shares[np.append(at, at + OFFSETS[marks])]))
    return found
