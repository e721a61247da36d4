"""Products on large sparse graphs, in compiled loops that touch each edge once."""

from dataclasses import dataclass

import numba
import numpy as np

from jointembed.blocks.products import Probe, Pull, float32_scale
from jointembed.blocks.storage import SparseBlock


@dataclass(frozen=True, eq=False)
class EdgeProducts:
    block: SparseBlock

    def apply(self, probe: Probe) -> tuple[np.ndarray, Pull]:
        block = self.block
        edges = block.offsets, block.rows, block.cols, block.weights

        def pull(coefficients: np.ndarray) -> np.ndarray:
            scale = float32_scale(coefficients)
            scaled = np.ascontiguousarray(coefficients / scale, np.float32)
            return _pull(*edges, probe.single, scaled) * np.float64(scale)

        return _forms(*edges, probe.single), pull


@numba.njit(cache=True, nogil=True)
def _forms(
    offsets: np.ndarray, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, h: np.ndarray
) -> np.ndarray:
    forms = np.zeros((len(offsets) - 1, h.shape[1]))
    for i in range(len(forms)):
        for e in range(offsets[i], offsets[i + 1]):
            s, t = rows[e], cols[e]
            weight = weights[e] if s == t else weights[e] + weights[e]
            for k in range(h.shape[1]):
                forms[i, k] += weight * h[s, k] * h[t, k]
    return forms


@numba.njit(cache=True, nogil=True)
def _pull(
    offsets: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    h: np.ndarray,
    coefficients: np.ndarray,
) -> np.ndarray:
    total = np.zeros_like(h)
    for i in range(len(coefficients)):
        for e in range(offsets[i], offsets[i + 1]):
            s, t = rows[e], cols[e]
            weight = weights[e] * np.float32(0.5) if s == t else weights[e]
            for k in range(h.shape[1]):
                total[s, k] += weight * coefficients[i, k] * h[t, k]
                total[t, k] += weight * coefficients[i, k] * h[s, k]
    return total
