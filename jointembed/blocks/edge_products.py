"""Products on large sparse graphs, in compiled loops that touch each edge once."""

from dataclasses import dataclass

import numba
import numpy as np

from jointembed.blocks.lanes import add_product
from jointembed.blocks.products import BlockProducts, Probe, float32_scale
from jointembed.blocks.storage import SparseBlock

# The vectors' rows for this many vertices stay in a core's own cache.
_STRIP = 2048
# Each graph gives about this many edges in turn, so that graphs share the rows that they read.
_TURN = 64
# So many float32 terms add up without much rounding.
_RUN = 512


@dataclass(frozen=True, eq=False)
class EdgeProducts(BlockProducts):
    """A block's edges in the order that reads memory least: by strip of columns, then by row."""

    owners: np.ndarray
    rows: np.ndarray
    cols: np.ndarray
    weights: np.ndarray  # halved for self-loops, so that every edge counts in both directions
    n_graphs: int

    @classmethod
    def of(cls, block: SparseBlock) -> "EdgeProducts":
        owners = np.empty(len(block.weights), np.min_scalar_type(max(len(block), 2**16 - 1)))
        edges = block.rows, block.cols, block.weights
        rows, cols, weights = map(np.empty_like, edges)
        _interleave(block.offsets, *edges, block.n_vertices, owners, rows, cols, weights)
        return cls(owners, rows, cols, weights, len(block))

    def forms(self, probe: Probe) -> np.ndarray:
        return _forms(*self._arguments(probe), self.n_graphs)[:, : probe.vectors.shape[1]]

    def pull(self, probe: Probe, coefficients: np.ndarray) -> np.ndarray:
        k, scale = probe.vectors.shape[1], float32_scale(coefficients)
        scaled = np.zeros((self.n_graphs, probe.padded.shape[1]), np.float32)
        scaled[:, :k] = coefficients / scale
        total = np.zeros_like(probe.padded)
        _pull(*self._arguments(probe), scaled, total)
        return total[:, :k] if scale == 1 else total[:, :k] * np.float64(scale)

    def _arguments(self, probe: Probe) -> tuple:
        lanes = (0,) * probe.padded.shape[1]
        return lanes, self.owners, self.rows, self.cols, self.weights, probe.padded


@numba.njit(cache=True, nogil=True)
def _interleave(
    offsets: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    n: int,
    new_owners: np.ndarray,
    new_rows: np.ndarray,
    new_cols: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    counts = np.zeros(n // _STRIP + 1, np.int64)
    for col in cols:
        counts[col // _STRIP] += 1
    free = counts.cumsum() - counts
    unread = offsets[:-1].copy()
    band = _TURN * n * len(unread) // (len(rows) + 1) + 1
    for band_end in range(band, n + band, band):
        for i in range(len(unread)):
            e = unread[i]
            while e < offsets[i + 1] and rows[e] < band_end:
                at = free[cols[e] // _STRIP]
                free[cols[e] // _STRIP] += 1
                new_owners[at], new_rows[at], new_cols[at] = i, rows[e], cols[e]
                new_weights[at] = weights[e] / 2 if rows[e] == cols[e] else weights[e]
                e += 1
            unread[i] = e


@numba.njit(cache=True, nogil=True)
def _forms(
    lanes: tuple,
    owners: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    h: np.ndarray,
    n_graphs: int,
) -> np.ndarray:
    forms = np.zeros((n_graphs, len(lanes)))
    run = _RUN * n_graphs
    for start in range(0, len(weights), run):
        part = np.zeros(forms.shape, np.float32)
        for e in range(np.uint64(start), np.uint64(min(start + run, len(weights)))):
            add_product(lanes, part, owners[e], weights[e], h, rows[e], h, cols[e])
        forms += part
    return 2 * forms


@numba.njit(cache=True, nogil=True)
def _pull(
    lanes: tuple,
    owners: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    h: np.ndarray,
    coefficients: np.ndarray,
    total: np.ndarray,
) -> None:
    for e in range(len(weights)):
        i, s, t, weight = owners[e], rows[e], cols[e], weights[e]
        add_product(lanes, total, s, weight, coefficients, i, h, t)
        add_product(lanes, total, t, weight, coefficients, i, h, s)
