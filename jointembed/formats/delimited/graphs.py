"""The graphs in a table: does it list edges, or is it a matrix?"""

from collections.abc import Callable, Iterator

from jointembed.formats import unread
from jointembed.formats.delimited import afni, edges, matrices, rectangles, roles
from jointembed.formats.delimited.dialect import SAMPLE_LINES
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.parts import Edges, Matrices, UnclearTableError
from jointembed.formats.settings import ImportOptions

_EDGE_ENDINGS = "edgelist", "edges", "edge", "el", "ncol"
_MATRIX_FORMATS = "matrix", "triangle", "strict-triangle"
_READERS: dict[str, Callable] = {
    "edges": edges.graphs,
    "flattened": rectangles.flattened,
    "rectangle": rectangles.rectangle,
}


def read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    table = Table(path, options)
    options = table.options
    if afni.is_afni(table):
        yield afni.read(path, options)
        return
    found = _describe(table, unread.ending(path) in _EDGE_ENDINGS, options)
    for part in _READERS.get(found.layout, matrices.read)(table, found, options):
        part.notes, part.warnings = found.account(table) + part.notes, found.warnings
        yield part


def _describe(table: Table, is_named_as_edges: bool, options: ImportOptions) -> Description:
    rows, is_matrix = table.rows, options.format in _MATRIX_FORMATS
    if not any(rows):
        if options.flattened or is_matrix or not (options.format or is_named_as_edges):
            raise UnclearTableError(
                "It is empty. For a graph without edges, add --format edgelist."
            )
        return roles.describe(table, options)
    if options.flattened:
        return rectangles.describe_flattened(table)
    if is_matrix and options.two_sided:
        return rectangles.describe_rectangle(table)
    if is_matrix:
        return matrices.describe(table, options)
    if options.format or roles.are_stated(options) or roles.are_evident(table, options):
        return roles.describe(table, options)

    if options.two_sided:
        is_matrix = not is_named_as_edges and rectangles.is_rectangle(rows)
        return rectangles.describe_rectangle(table) if is_matrix else roles.describe(table, options)
    if max(map(len, rows[-2:])) > 4 or len(rows[len(rows) // 2]) > 8:
        return matrices.describe(table, options)
    # "No" answers a question about a list of edges, so a narrow table is then one.
    is_small = len(rows) < SAMPLE_LINES and options.bipartite != "no"
    small = matrices.describe_small(table, is_named_as_edges, options) if is_small else None
    return small or roles.describe(table, options)
