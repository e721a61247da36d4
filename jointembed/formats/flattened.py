"""Graphs that are saved as one row each: the whole matrix or a triangle of it, row by row."""

from collections.abc import Callable
from math import isqrt
from typing import Any

import numpy as np

from jointembed.errors import InputError
from jointembed.formats.limits import check_size
from jointembed.formats.parts import Matrices

# For each order, from the number of vertices to the row and column of each value.
_ORDERS: dict[str, Callable[[int], Any]] = {
    "full": lambda n: np.divmod(np.arange(n * n), n),
    "upper": lambda n: np.triu_indices(n, 1),
    "lower": lambda n: np.tril_indices(n, -1),
    "upper-diagonal": np.triu_indices,
    "lower-diagonal": np.tril_indices,
}


def flattened_size(length: int, order: str) -> int:
    """The number of vertices of a graph that has so many values in this order, or 0 if none has."""
    if length < 1:
        return 0
    if order == "full":
        side = isqrt(length)
        return side if side**2 == length else 0
    side = isqrt(2 * length)  # a triangle with k values along its side has k (k + 1) / 2 in all
    if side * (side + 1) != 2 * length:
        return 0
    return side if "diagonal" in order else side + 1


def flattened_advice(length: int) -> str:
    """A sentence on the orders in which a row of this length could be a graph, if there are any."""
    choices = []
    for order in _ORDERS:
        n_vertices = flattened_size(length, order)
        if n_vertices > 2:
            choices.append(f"--flattened {order} ({n_vertices:,} vertices)")
    if not choices:
        return ""
    return f" If each row is one graph, give its order, row by row: {' or '.join(choices)}."


def unflattened(table: np.ndarray, order: str, **labels: Any) -> Matrices:
    """A graph from each row of the `table` (graph, value). The `labels` are those of a `Part`."""
    n_graphs, length = table.shape
    n_vertices = flattened_size(length, order)
    if not n_vertices:
        raise InputError(
            f"Its rows have {length:,} values, which no graph has in the order '{order}'."
            + flattened_advice(length)
        )
    check_size(n_graphs, n_vertices, dense=True)
    rows, cols = _ORDERS[order](n_vertices)
    matrices = np.zeros((n_graphs, n_vertices, n_vertices), table.dtype)
    matrices[:, cols, rows] = table  # a triangle's mirror image, which a whole matrix overwrites
    matrices[:, rows, cols] = table
    return Matrices(matrices, **labels)
