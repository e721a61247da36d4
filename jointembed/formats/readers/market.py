"""Matrix Market files, through SciPy."""

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.io

from jointembed.errors import InputError
from jointembed.formats import parts
from jointembed.formats.compression import open_bytes
from jointembed.formats.limits import check_claim, check_shape
from jointembed.formats.settings import BIPARTITE_HINT, ImportOptions

_BANNER = re.compile(
    r"%+matrixmarket\s+matrix\s+(coordinate|array)\s+(\S+)"
    r"\s+(general|symmetric|skew-symmetric|hermitian)\b"
)
_REAL_FIELDS = ("real", "double", "integer", "unsigned-integer")
_INDEX = r"\+?\d++"
_VALUE = r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:[ed][-+]?\d++)?|nan|inf(?:inity)?)"


def read(path: str, options: ImportOptions) -> Iterator[parts.Matrices | parts.Edges]:
    layout, field, symmetry, body = _banner_and_body(path)
    # SciPy would read 1.5 among integers as 1. It knows neither + nor Fortran's 1d3.
    field = "real" if field in _REAL_FIELDS else field
    plain = body.replace("+", "").replace("d", "e")
    content = f"%%MatrixMarket matrix {layout} {field} {symmetry}\n{plain}".encode()
    n, n_columns, n_entries, *_ = _call(scipy.io.mminfo, content)
    if n != n_columns and not (options.two_sided and symmetry == "general"):
        raise InputError(
            f"It has {n:,} rows and {n_columns:,} columns, but a graph is square. {BIPARTITE_HINT}"
        )
    check_shape(1, (n, n_columns), dense=layout == "array")
    check_claim(n_entries - n, len(content))  # a triangle of one-digit values takes this
    _check_lines(body, layout, field)
    matrix = _call(scipy.io.mmread, content, spmatrix=False)
    if layout == "array":
        yield parts.one_graph(matrix, options.two_sided)
        return
    if not options.repeats:
        if symmetry != "general":
            _refuse_both_triangles(matrix.row[:n_entries], matrix.col[:n_entries], n)
        matrix = matrix.tocsr().tocoo()  # which adds up repeated entries
    yield parts.from_entries(matrix, options.two_sided)


def _call(function: Any, content: bytes, **options: Any) -> Any:
    try:
        return function(io.BytesIO(content), **options)
    except (ValueError, OverflowError) as error:
        raise InputError(f"It is not valid Matrix Market. {str(error).rstrip('.')}.") from None


def _refuse_both_triangles(rows: np.ndarray, cols: np.ndarray, n: int) -> None:
    """Given the entries as listed. SciPy would mirror each, and so double its weight."""
    pairs = np.minimum(rows, cols).astype(np.int64) * n + np.maximum(rows, cols)
    if np.isin(pairs[rows < cols], pairs[rows > cols]).any():
        raise InputError(
            "It calls itself symmetric, and yet lists some pairs in both triangles. Add --repeats "
            "max to count each pair once, or --repeats sum to add them up."
        )


def _banner_and_body(path: str) -> tuple[str, str, str, str]:
    """The layout, field and symmetry on line 1, and the other lines with their comments blank."""
    # Only a comment may have other characters than ASCII's.
    with open_bytes(path) as stored, io.TextIOWrapper(stored, "utf-8-sig", "replace") as file:
        banner = _BANNER.match(file.readline(1024).strip().lower())
        body = re.sub("%.*", "", file.read()).lower() + "\n"
    if not banner:
        raise InputError(
            "Its first line must be like '%%MatrixMarket matrix coordinate real general'."
        )
    layout, field, symmetry = banner.groups()
    if field not in (*_REAL_FIELDS, "pattern"):
        raise InputError(f"Weights must be real numbers, but these have the type {field}.")
    return layout, field, symmetry, body


def _check_lines(body: str, layout: str, field: str) -> None:
    """SciPy leaves a line at the first character that it does not expect, and so reads 1,5 as 1."""
    cells = [_INDEX, _INDEX] if layout == "coordinate" else []
    expected = "a row, a column and a number" if cells else "one number"
    if field == "pattern":
        expected = "a row and a column, as 'pattern' on line 1 says"
    else:
        cells.append(_VALUE)
    entry = r"[ \t]++".join(cells)
    # SciPy has checked the first line, which gives the size.
    stray = re.match(rf"\s*+.*+\s*+(?:{entry}[ \t]*+\n\s*+)*+(.*)", body, re.ASCII)
    if stray and stray[1]:
        line = body.count("\n", 0, stray.start(1)) + 2
        raise InputError(
            f"On line {line}, '{stray[1][:40]}' is not {expected}. "
            "Matrix Market has spaces between numbers, and decimal points."
        )
