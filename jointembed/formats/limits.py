"""The sizes past which an import is refused, before anything of that size is allocated."""

import math

from jointembed.errors import InputError

MOST_GRAPHS = 2**26
MOST_VERTICES = 10**7
MOST_DENSE_VERTICES = 20_000  # one such matrix takes 3.2 GB in float64
MOST_DENSE_ENTRIES = 2**40
# No compression in use here shrinks data further, so a header that claims more is wrong.
MOST_COMPRESSION = 1100


def check_size(n_graphs: int, n_vertices: int, dense: bool) -> None:
    if not n_graphs:
        raise InputError("There are no graphs.")
    if not n_vertices:
        raise InputError("There are no vertices.")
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


def check_shape(n_graphs: int, shape: tuple[int, ...], dense: bool) -> None:
    """As `check_size`, for matrices of any shape. Dense ones are limited by their entries."""
    check_size(n_graphs, min(shape) and max(shape), dense=False)
    n_entries = math.prod(shape)
    if dense and shape[0] != shape[1] and n_entries > MOST_DENSE_VERTICES**2:
        raise InputError(
            f"{shape[0]:,} × {shape[1]:,} entries are past the limit of {MOST_DENSE_VERTICES**2:,} "
            "for a dense matrix. Use edge lists or sparse matrices, and sparse storage."
        )
    check_size(n_graphs, math.isqrt(n_entries), dense)


def check_claim(claimed_bytes: int, possible_bytes: int) -> None:
    """Refuse a file whose header promises more data than it could hold."""
    if claimed_bytes > possible_bytes:
        raise InputError(
            f"Its header claims {claimed_bytes:,} bytes of data, more than the file can hold. "
            "It is cut short or damaged: copy or save it again."
        )
