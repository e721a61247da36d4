"""The sizes past which an import is refused, before anything of that size is allocated."""

import math
from collections.abc import Sequence

from jointembed.errors import InputError

MOST_GRAPHS = 2**26
MOST_VERTICES = 10**7
MOST_DENSE_VERTICES = 20_000  # one such matrix takes 3.2 GB in float64
MOST_DENSE_ENTRIES = 2**40
# A file may unpack to a free allowance, and to so much more for each stored byte. Higher limits
# admit files that compress better, and let a small damaged or hostile one take more memory.
_FREE_VALUES = 2**24
_BYTES_PER_STORED_BYTE = 250
_FREE_RECORDS = 2**19
_RECORDS_PER_STORED_BYTE = 4


class Unpacked:
    """A count of what a container unpacks to, which refuses it once that is past the limit.

    Every kind of container has this one limit. A *value* is a number in an array, or a byte of
    anything else. A *record* is a line, an XML tag or the like, which costs memory of its own.
    """

    def __init__(self, stored_bytes: int, remedy: str = "save it without compression") -> None:
        self.stored_bytes = stored_bytes
        self._remedy = remedy
        self._n_bytes = 0
        self._n_values = 0
        self._n_records = 0

    def add(self, n_bytes: int, n_values: int | None = None, n_records: int = 0) -> None:
        self._n_bytes += n_bytes
        self._n_values += n_bytes if n_values is None else n_values
        self._n_records += n_records
        stored = max(self.stored_bytes, 1)
        free_bytes = _FREE_VALUES * self._n_bytes // max(self._n_values, 1)
        too_many_bytes = self._n_bytes > free_bytes + _BYTES_PER_STORED_BYTE * stored
        too_many_records = self._n_records > _FREE_RECORDS + _RECORDS_PER_STORED_BYTE * stored
        if too_many_bytes or too_many_records:
            raise InputError(
                "What it unpacks to is past the limit for a file of its size. If it really holds "
                f"that much, {self._remedy}."
            )

    def add_array(self, shape: Sequence[int], item_bytes: int) -> None:
        """Count an array before it is read. A long text counts as several values."""
        size = math.prod(map(int, shape))
        self.add(size * item_bytes, size * math.ceil(item_bytes / 8))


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
