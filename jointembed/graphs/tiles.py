"""Products of a large matrix with a thin one.

BLAS first copies the large matrix into its own layout, which for a thin product costs more than
the arithmetic. With AVX-512, OpenBLAS skips that copy for small products, so tiles are two to
four times as fast as the whole. Elsewhere they cost about the same.
"""

import numpy as np

_MOST_TERMS = 10**6  # OpenBLAS's limit for a small product
_SHORTEST_TILE = 32


def thin_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, cut along the longest of its three dimensions."""
    (rows, inner), cols = left.shape, right.shape[1]
    longest = max(rows, inner, cols)
    size = _MOST_TERMS * longest // max(rows * inner * cols, 1) // 16 * 16
    if not _SHORTEST_TILE <= size < longest or min(rows, cols) < 2:
        return left @ right
    end = longest - longest % size
    if longest == inner:
        tiles = _column_tiles(left[:, :end], size) @ _row_tiles(right[:end], size)
        return tiles.sum(axis=0) + left[:, end:] @ right[end:]
    product = np.empty((rows, cols), np.result_type(left, right))
    if longest == rows:
        np.matmul(_row_tiles(left[:end], size), right, out=_row_tiles(product[:end], size))
        product[end:] = left[end:] @ right
    else:
        tiles = _column_tiles(right[:, :end], size)
        np.matmul(left, tiles, out=_column_tiles(product[:, :end], size))
        product[:, end:] = left @ right[:, end:]
    return product


def _row_tiles(matrix: np.ndarray, size: int) -> np.ndarray:
    return matrix.reshape(-1, size, matrix.shape[1])


def _column_tiles(matrix: np.ndarray, size: int) -> np.ndarray:
    return matrix.reshape(len(matrix), -1, size).swapaxes(0, 1)
