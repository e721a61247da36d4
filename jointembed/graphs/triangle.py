"""Vertex pairs, numbered along the upper triangle and its diagonal as `np.triu_indices` does."""

from functools import lru_cache

import numpy as np


def pair_index(rows: np.ndarray, cols: np.ndarray, n: int) -> np.ndarray:
    """The number of each pair, where row ≤ col."""
    rows = rows.astype(np.int64)
    return rows * (2 * n - rows - 1) // 2 + cols


def diagonal_pairs(n: int) -> np.ndarray:
    """The numbers of the self-loops."""
    return pair_index(np.arange(n), np.arange(n), n)


def pair_vertices(pairs: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each numbered pair."""
    row_starts = diagonal_pairs(n)
    rows = np.searchsorted(row_starts, pairs, side="right") - 1
    return rows, pairs - row_starts[rows] + rows


@lru_cache(maxsize=2)
def triangle(n: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of every pair."""
    rows, cols = np.triu_indices(n)
    return rows, cols


@lru_cache(maxsize=2)
def _pair_of_entry(n: int) -> np.ndarray:
    rows, cols = triangle(n)
    index = np.empty((n, n), np.intp)
    index[rows, cols] = index[cols, rows] = np.arange(len(rows))
    return index


def unpack(packed: np.ndarray, n: int) -> np.ndarray:
    """Symmetric matrices (..., n, n) from their pairs (..., pair)."""
    return packed.take(_pair_of_entry(n), axis=-1)


def multiplicity(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """How many matrix entries each pair stands for."""
    return np.where(rows == cols, np.float32(1), np.float32(2))
