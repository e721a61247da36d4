"""Matrix Market."""

import os
from collections.abc import Iterator

import scipy.io

from jointembed.errors import InputError
from jointembed.formats import parts, text
from jointembed.settings.importing import ImportOptions


def read(path: str, options: ImportOptions) -> Iterator[parts.Matrices | parts.Edges]:
    n, n_columns, n_entries, layout, _, _ = scipy.io.mminfo(path)
    if n != n_columns:
        raise InputError(f"It has {n:,} rows and {n_columns:,} columns, but a graph is square.")
    parts.check_size(1, n, dense=layout == "array")
    room = os.path.getsize(path) * (parts.MOST_COMPRESSION if text.is_gzip(path) else 1)
    parts.check_claim(n_entries - n, room)  # a triangle of one-digit values takes this much
    matrix = scipy.io.mmread(path, spmatrix=False)
    if layout == "array":
        yield parts.one_graph(matrix)
        return
    parts.check_numeric(matrix.dtype)
    yield parts.Edges(matrix.row, matrix.col, matrix.data, n, "matrix")
