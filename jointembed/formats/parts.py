"""The reader interface: `read(path, options)` yields a file's graphs, a few at a time."""

from collections.abc import Callable
from math import isqrt
from typing import Any

import numpy as np
import scipy.sparse as sp

from jointembed.errors import InputError
from jointembed.formats.symmetry import Edges, Matrices, Part

MOST_GRAPHS = 2**26
MOST_VERTICES = 10**7
MOST_DENSE_VERTICES = 20_000
MOST_DENSE_ENTRIES = 2**40
# No compression in use here shrinks data further, so a header that claims more is wrong.
MOST_COMPRESSION = 1100
# For each order of a flattened graph's entries, their rows and columns.
_ORDERS: dict[str, Callable] = {
    "full": lambda n: np.divmod(np.arange(n * n), n),
    "upper": lambda n: np.triu_indices(n, 1),
    "lower": lambda n: np.tril_indices(n, -1),
    "upper-diagonal": np.triu_indices,
    "lower-diagonal": np.tril_indices,
}


def slice_ids(count: int) -> list[str]:
    """For the graphs of a stack without ids. A bare number could be taken for a subject's."""
    return [f"slice-{at}" for at in range(count)]


class NotAGraphError(InputError):
    """The file is some other table, such as covariates. Among graph files it is passed over."""


class WrongShapeError(InputError):
    """It is a side file, or a damaged graph. The names of the files beside it may settle which."""


class UnclearTableError(InputError):
    """The file is an edge list or a matrix. The files beside it may settle which."""


def one_graph(matrix: Any, **labels: Any) -> Matrices | Edges:
    """A part from a square NumPy or SciPy sparse matrix."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"A graph is a square matrix, but this has shape {matrix.shape}.")
    check_numeric(matrix.dtype)
    check_size(1, matrix.shape[0], dense=not sp.issparse(matrix))
    if not sp.issparse(matrix):
        return Matrices(np.asarray(matrix)[None], **labels)
    entries = sp.coo_array(matrix, dtype=np.result_type(matrix.dtype, np.float32), copy=True)
    entries.sum_duplicates()  # what repeated entries mean to SciPy
    return Edges(entries.row, entries.col, entries.data, matrix.shape[0], "matrix", **labels)


def from_network(network: Any, weight: str, **labels: Any) -> Edges:
    """A part from a networkx graph."""
    position = {node: at for at, node in enumerate(network.nodes)}
    listed = network.edges(data=weight, default=1)
    try:
        edges = np.array([(position[a], position[b], w) for a, b, w in listed], float)
    except (TypeError, ValueError) as error:
        where = Part(**labels).where(0)
        raise InputError(f"{where} weights are not all numbers: {error}.") from None
    rows, cols = edges.reshape(-1, 3)[:, :2].T.astype(int)
    kind: Any = "directed" if network.is_directed() else "undirected"
    names = list(map(str, position))
    return Edges(rows, cols, edges.reshape(-1, 3)[:, 2], len(names), kind, names=names, **labels)


def has_edges(part: Matrices | Edges) -> np.ndarray:
    """(graph, vertex): marks of the vertices that have a weight other than 0 to some other."""
    if isinstance(part, Matrices):
        marks, diagonal = part.values != 0, np.arange(part.values.shape[1])
        marks[:, diagonal, diagonal] = False
        found = marks.any(axis=1)
        return found if found.all() else found | marks.any(axis=2)
    found, real = np.zeros((part.n_graphs, part.n_vertices), bool), part.weights != 0
    real &= part.rows != part.cols
    owners = 0 if part.owners is None else part.owners[real]
    found[owners, part.rows[real]] = found[owners, part.cols[real]] = True
    return found


def flattened_size(length: int, order: str) -> int:
    """The vertices of a graph that has so many entries in this order, or 0 if none has."""
    if length < 1:
        return 0
    if order == "full":
        return isqrt(length) * (isqrt(length) ** 2 == length)
    side = isqrt(2 * length)
    return (side + ("diagonal" not in order)) * (side * (side + 1) == 2 * length)


def flattened_advice(length: int) -> str:
    """A sentence on the orders in which a row of this length could be a graph, if there are any."""
    sizes = {order: flattened_size(length, order) for order in _ORDERS}
    choices = [f"--flattened {order} ({n:,} vertices)" for order, n in sizes.items() if n > 2]
    advice = f" If each row is one graph, give its order, row by row: {' or '.join(choices)}."
    return advice if choices else ""


def unflattened(rows: np.ndarray, order: str, **labels: Any) -> Matrices:
    """A graph from each of the `rows` (graph, entry)."""
    if not (n := flattened_size(rows.shape[1], order)):
        raise InputError(
            f"Its rows have {rows.shape[1]:,} values, which no graph has in the order '{order}'."
            + flattened_advice(rows.shape[1])
        )
    check_size(len(rows), n, dense=True)
    values, (first, second) = np.zeros((len(rows), n, n), rows.dtype), _ORDERS[order](n)
    values[:, second, first] = rows
    values[:, first, second] = rows
    return Matrices(values, **labels)


def check_numeric(dtype: np.dtype) -> None:
    if dtype.kind not in "biuf":
        raise InputError(f"Weights must be real numbers, but these have the type {dtype}.")


def check_size(n_graphs: int, n_vertices: int, dense: bool) -> None:
    """Refuse sizes past the limits, before anything of that size is allocated."""
    if not n_graphs or not n_vertices:
        raise InputError(f"There are no {'vertices' if n_graphs else 'graphs'}.")
    if n_graphs > MOST_GRAPHS:
        raise InputError(f"{n_graphs:,} graphs are past the limit of {MOST_GRAPHS:,}.")
    if n_vertices > MOST_VERTICES:
        raise InputError(f"{n_vertices:,} vertices are past the limit of {MOST_VERTICES:,}.")
    if dense and n_vertices > MOST_DENSE_VERTICES:
        raise InputError(
            f"{n_vertices:,} vertices are past the limit of {MOST_DENSE_VERTICES:,} for dense "
            "matrices. Use edge lists or sparse matrices, and sparse storage."
        )
    if dense and n_graphs * n_vertices**2 > MOST_DENSE_ENTRIES:
        raise InputError(
            f"{n_graphs:,} dense graphs on {n_vertices:,} vertices are past the limit of "
            f"{MOST_DENSE_ENTRIES:,} entries."
        )


def check_claim(claimed_bytes: int, room: int) -> None:
    if claimed_bytes > room:
        raise InputError(
            f"Its header claims {claimed_bytes:,} bytes of data, more than the file can hold. "
            "It is cut short or damaged: copy or save it again."
        )
