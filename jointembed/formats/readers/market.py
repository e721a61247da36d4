"""Matrix Market files, through SciPy."""

import io
import re
from collections.abc import Iterator

import scipy.io

from jointembed.errors import InputError
from jointembed.formats import parts
from jointembed.formats.compression import open_bytes
from jointembed.formats.limits import check_claim, check_shape
from jointembed.formats.settings import BIPARTITE_HINT, ImportOptions

# A line that is neither a comment nor plain numbers. SciPy stops at the first character that it
# does not expect, and so would read 1,5 as 1.
_STRAY = re.compile(r"^(?![ \t]*%)(?:[-+.0-9e \t]|nan|inf(?:inity)?)*+(?!$).*", re.M | re.I)


def read(path: str, options: ImportOptions) -> Iterator[parts.Matrices | parts.Edges]:
    content = _checked_content(path)
    n, n_columns, n_entries, layout, _, _ = scipy.io.mminfo(io.BytesIO(content))
    if n != n_columns and not options.two_sided:
        raise InputError(
            f"It has {n:,} rows and {n_columns:,} columns, but a graph is square. {BIPARTITE_HINT}"
        )
    check_shape(1, (n, n_columns), dense=layout == "array")
    check_claim(n_entries - n, len(content))  # a triangle of one-digit values takes this
    matrix = scipy.io.mmread(io.BytesIO(content), spmatrix=False)
    if layout == "array":
        yield parts.one_graph(matrix, options.two_sided)
        return
    parts.check_numeric(matrix.dtype)
    yield parts.from_entries(matrix, options.two_sided)


def _checked_content(path: str) -> bytes:
    """The whole file, in the one spelling that SciPy reads."""
    with open_bytes(path) as stored, io.TextIOWrapper(stored, "utf-8-sig") as file:
        banner = file.readline(1024).lower()
        rest = file.read()
    stray = _STRAY.search(rest)
    if stray:
        line = rest.count("\n", 0, stray.start()) + 2
        raise InputError(
            f"On line {line}, '{stray[0][:40]}' is not plain numbers. "
            "Matrix Market has spaces between them, and decimal points."
        )
    banner = banner.replace("matrixmarket", "MatrixMarket")
    banner = banner.replace("integer", "real")  # or SciPy would read 1.5 there as 1
    return f"{banner.lstrip()}{rest}\n".encode()
