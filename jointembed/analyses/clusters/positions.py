"""A map of the graphs: a few principal axes of their shapes, which no graph's own noise has bent.

The axes are the eigenvectors of the inner products between *different* graphs. With a graph's
product with itself left in, each thin or odd graph would take an axis for its own.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

# More axes can tell more clusters apart, and each adds noise.
_MOST_AXES = 12
# The axes are found among at most so many graphs, in time that grows with their cube.
_MOST_GRAPHS = 2000
# A graph is too thin to shape the clusters if it has so many times the median graph's noise, and
# that noise is also more than this share of the first axis's variance.
_THIN_NOISE, _THIN_SHARE = 3, 0.25


class Map(NamedTuple):
    positions: np.ndarray  # (graph, axis)
    noise: np.ndarray  # (graph,): the variance that its own noise gives it along one axis
    signal_shares: np.ndarray  # (axis,): how much of each axis's variance is more than noise

    @property
    def is_reliable(self) -> np.ndarray:
        spread = self.positions[:, 0].var()
        return self.noise <= max(_THIN_NOISE * np.median(self.noise), _THIN_SHARE * spread)


def side_by_side(views: list[np.ndarray]) -> np.ndarray:
    """(graph, column): the centred views, each scaled so that its median graph has length 1."""
    scaled = []
    for view in views:
        centred = view - view.mean(axis=0)
        squares = np.vecdot(centred, centred)
        # Differences below this are rounding.
        least = 1e-8 * np.median(np.vecdot(view, view)) + 1e-30
        scaled.append(
            centred / np.sqrt(max(np.median(squares), squares.mean() / 100, least) * len(views))
        )
    return np.hstack(scaled)


def map_of(table: np.ndarray) -> Map:
    """From the graphs' `side_by_side` views."""
    n_graphs = len(table)
    squares = np.vecdot(table, table).astype(float)
    # A graph far from all others counts as one at the usual distance.
    scales = 1 / np.sqrt(np.maximum(squares / max(np.median(squares), 1e-30), 1))
    table = table - np.average(table, axis=0, weights=scales**2).astype(table.dtype)
    squares = np.vecdot(table, table).astype(float)

    chosen = np.unique(np.linspace(0, n_graphs - 1, _MOST_GRAPHS).round().astype(int))
    products = (table @ table[chosen].T).astype(float) * scales[chosen]
    products[chosen, np.arange(len(chosen))] = 0
    among = products[chosen] * scales[chosen, None]
    # Centring made the products sum to minus the diagonal, which is no difference between graphs.
    among += among.mean() - among.mean(axis=0) - among.mean(axis=1, keepdims=True)
    n_axes = min(_MOST_AXES + 1, len(chosen))
    values, vectors = eigh(among, subset_by_index=[len(chosen) - n_axes, len(chosen) - 1])
    values, vectors = values[::-1], vectors[:, ::-1]

    weakest = vectors[:, -1]
    n_kept = max(min(np.sum(values > 1e-6 * max(values[0], 1e-6)), _MOST_AXES, n_graphs - 1), 1)
    # The first axis that is left out shows what noise alone gives.
    floor = max(values[n_kept], 0) if n_kept < n_axes else 0
    values, vectors = values[:n_kept].clip(min=1e-12), vectors[:, :n_kept]
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(n_kept)])
    positions = products @ (vectors / np.sqrt(values))
    positions -= np.average(positions, axis=0, weights=scales**2)

    off_the_map = (squares - np.vecdot(positions, positions)).clip(min=0) + 1e-12
    # Noise spreads over many directions. The weakest axis shows how much of it falls on one.
    direction = (weakest * scales[chosen]) @ table[chosen]
    along_it = (products @ weakest) ** 2 / max(direction @ direction, 1e-30)
    share = np.median(along_it / off_the_map) / 0.455  # the median of χ²
    # The map's axes are made of noisy graphs too, and the last one most so.
    share *= 1 + np.median(off_the_map) / values[-1]
    return Map(positions, min(share, 1) * off_the_map, 1 - floor / values)
