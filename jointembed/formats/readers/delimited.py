"""Text files, told apart by their content: an edge list, a multiplex table or a matrix."""

import os
from collections.abc import Iterator
from itertools import chain

import numpy as np

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.parts import Edges, Matrices, NotAGraphError, UnclearTableError
from jointembed.formats.readers import edge_columns, edgelist, matrix
from jointembed.formats.settings import ImportOptions
from jointembed.graphs.symmetry import undirected

_EDGE_ENDINGS = (".edgelist", ".edges", ".edge", ".el", ".ncol")
_WIDEST_UNNAMED_EDGES = 4


def read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    batches = map(edgelist.with_plain_weights, text.line_batches(path))
    head = next(batches, text.Lines(np.zeros(0, int), []))
    separator = text.find_separator(head.texts)
    if options.format in ("matrix", "triangle", "strict-triangle"):
        yield matrix.read(chain([head], batches), separator, options)
        return
    head = _with_commented_header(path, head, separator, options)
    rows = _cells(head.texts[: text.SAMPLE_LINES], separator)
    if not any(rows) and len(head.texts) <= text.SAMPLE_LINES:
        if options.format is None and not _is_named_as_edges(path):
            raise UnclearTableError(
                "It is empty. For a graph without edges, add --format edgelist."
            )
        yield Edges(np.zeros(0, int), np.zeros(0, int), np.zeros(0), 0, "list", names=[])
        return
    stated = options.format or options.weight_column or options.source_column
    if not stated and not edge_columns.names_its_ends(rows, options):
        if max(map(len, rows[-2:])) > _WIDEST_UNNAMED_EDGES or len(rows[len(rows) // 2]) > 8:
            yield _wide_matrix(chain([head], batches), separator, rows, options)
            return
        if len(rows) < text.SAMPLE_LINES and (small := _small_matrix(path, head, rows, options)):
            yield small
            return
    if not stated and "multiplex" in os.path.basename(path) and edge_columns.usual_width(rows) == 4:
        options = options.model_copy(update={"format": "multiplex"})
    layout = edge_columns.find_layout(rows, options)
    table = edgelist.EdgeTable(layout, separator, options.decimal)
    body = (lines for lines in chain([head.after(layout.skip)], batches) if lines.texts)
    reader = edgelist.read_multiplex if "graph" in layout.columns else edgelist.read
    for part in reader(table, body):
        if not stated:
            _refuse_other_tables(part)
        if not (layout.header or options.header or "weight" in layout.columns):
            _refuse_unknown_header(part)
        yield part


def _cells(lines: list[str], separator: str) -> list[list[str]]:
    return [text.trimmed(text.split(line[:4000], separator)) for line in lines]


def _with_commented_header(
    path: str, head: text.Lines, separator: str, options: ImportOptions
) -> text.Lines:
    """NumPy and SNAP write the names of the columns as a comment."""
    if not head.texts or head.numbers[0] == 1:
        return head
    lines = [text.last_comment(path, head.numbers[0]), *head.texts]
    rows = _cells(lines[:2], separator)
    fits = len(rows[0]) == len(rows[1]) and not edge_columns.names_its_ends(rows[1:], options)
    if fits and edge_columns.names_its_ends(rows, options):
        return text.Lines(np.insert(head.numbers, 0, head.numbers[0] - 1), lines)
    return head


def _is_named_as_edges(path: str) -> bool:
    return path.lower().removesuffix(".gz").endswith(_EDGE_ENDINGS)


def _wide_matrix(
    batches: Iterator[text.Lines], separator: str, rows: list[list[str]], options: ImportOptions
) -> Matrices:
    try:
        return matrix.read(batches, separator, options)
    except InputError:
        words = [cell for row in rows[1:] for cell in row[1:] if text.is_word(cell)]
        if edge_columns.starts_with_ids(rows) and len(words) >= len(rows) - 1:
            raise NotAGraphError(
                f"Its columns ({listing(rows[0])}) are not those of a graph."
            ) from None
        raise


def _small_matrix(
    path: str, head: text.Lines, rows: list[list[str]], options: ImportOptions
) -> Matrices | None:
    """The matrix in a table that ends narrow enough to list edges; None if it does list them."""
    width = edge_columns.usual_width(rows)
    body = [row for row in rows if row and not all(map(text.is_word, row))]
    ends = [cell for row in body for cell in row[:2]]
    could_list = width in (2, 3) and len({len(row) for row in body}) <= 1
    could_list &= all(text.is_word(cell) or text.plain_name(cell).isdecimal() for cell in ends)
    try:
        part = matrix.read([head], text.find_separator(head.texts), options)
    except InputError:
        if len({len(row) for row in body}) > 2 or (width == 4 and len(rows) in (4, 5)):
            raise
        return None
    n = part.values.shape[1]
    if not could_list:
        return part
    if _is_named_as_edges(path) or (part.names and (n < 3 or not _is_undirected(part))):
        return None
    if part.names and [row[0] for row in rows[1:]] == rows[0][-len(part.names) :]:
        return part
    raise UnclearTableError(
        f"It could be a {n}×{n} matrix or a list of edges, so it is ambiguous. "
        "Add --format matrix or --format edgelist."
    )


def _is_undirected(part: Matrices) -> bool:
    try:
        undirected(part)
    except InputError:
        return False
    return True


def _refuse_unknown_header(part: Edges) -> None:
    """Without weights, only the want of other edges at its two words hints at a header."""
    names = part.names or []
    if len(part.rows) < 3 or part.ids is not None:
        return
    ends = [part.rows[0], part.cols[0]]
    degrees = np.bincount(np.concatenate([part.rows, part.cols]))
    worded = not any(letter.isdigit() for k in ends for letter in names[k])
    if worded and degrees[ends].sum() == 2 and degrees.max() > 1:
        raise InputError(
            f"Its first row ({listing(names[k] for k in ends)}) may be a header or an edge. "
            "Add --header yes or --header no."
        )


def _refuse_other_tables(part: Edges) -> None:
    """Measurements in place of vertices show that the table is something else."""
    numeric = np.array([name[-1].isdigit() and text.is_number(name) for name in part.names or ()])
    if len(part.rows) > 1 and numeric[part.cols].all() and not numeric[part.rows].any():
        raise InputError(
            "Its first column holds words and its second numbers, which are hardly the same "
            "vertices. Add --format multiplex if the words name graphs, or --format edgelist."
        )
    for at, name in enumerate(part.names or ()):
        if "." in name and text.is_number(name) and part.lines is not None:
            lines = part.lines[(part.rows == at) | (part.cols == at)]
            raise InputError(
                f"{f'On line {lines[0]}, ' if len(lines) else ''}'{name}' does not look like a "
                "vertex, nor is the table a square matrix. "
                "If it lists edges, add --format edgelist."
            )
