"""The reader interface: `read(path, options)` yields a file's graphs, a few at a time."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from jointembed.errors import InputError
from jointembed.graphs.symmetry import Edges, Matrices

MOST_GRAPHS = 2**26
MOST_VERTICES = 10**7
MOST_DENSE_VERTICES = 20_000
MOST_DENSE_ENTRIES = 2**40
# No compression in use here shrinks data further, so a header that claims more is wrong.
MOST_COMPRESSION = 1100
PICKLED = "Not read, as it is pickled"  # begins a note that is also a warning


def slice_ids(count: int) -> list[str]:
    """For the graphs of a stack without ids. A bare number could be taken for a subject's."""
    return [f"slice-{at}" for at in range(count)]


class NotAGraphError(InputError):
    """The file is some other table, such as covariates. Among graph files it is passed over."""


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
