"""Vertex pairs, numbered along the upper triangle and its diagonal as `np.triu_indices` does.

The pairs of a directed graph are numbered row by row over its whole matrix.
"""

from functools import lru_cache

import numpy as np


def pair_index(rows: np.ndarray, cols: np.ndarray, n: int, directed: bool = False) -> np.ndarray:
    """The number of each pair, where row ≤ col unless it is directed."""
    rows = rows.astype(np.int64)
    return rows * n + cols if directed else rows * (2 * n - rows - 1) // 2 + cols


def diagonal_pairs(n: int, directed: bool = False) -> np.ndarray:
    """The numbers of the self-loops."""
    return pair_index(np.arange(n), np.arange(n), n, directed)


def pair_vertices(
    pairs: np.ndarray, n: int, directed: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each numbered pair."""
    if directed:
        return np.divmod(pairs, n)
    row_starts = diagonal_pairs(n)
    rows = np.searchsorted(row_starts, pairs, side="right") - 1
    return rows, pairs - row_starts[rows] + rows


@lru_cache(maxsize=2)
def all_ends(n: int, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of every pair."""
    rows, cols = np.divmod(np.arange(n * n), n) if directed else np.triu_indices(n)
    return rows, cols


@lru_cache(maxsize=2)
def pair_of_entry(n: int) -> np.ndarray:
    """(row, col): the number of each entry of a symmetric matrix."""
    rows, cols = all_ends(n, False)
    index = np.empty((n, n), np.intp)
    index[rows, cols] = index[cols, rows] = np.arange(len(rows))
    return index


def unpack(packed: np.ndarray, n: int, directed: bool = False) -> np.ndarray:
    """New matrices (..., n, n) from their pairs (..., pair)."""
    if directed:
        return packed.reshape(*packed.shape[:-1], n, n).copy()
    return packed.take(pair_of_entry(n), axis=-1)


def multiplicity(rows: np.ndarray, cols: np.ndarray, directed: bool = False) -> np.ndarray:
    """How many matrix entries each pair stands for."""
    return np.where((rows == cols) | directed, np.float32(1), np.float32(2))
