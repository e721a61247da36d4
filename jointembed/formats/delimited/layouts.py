"""Step one: is the file a list of edges, a matrix or flattened graphs, and where are its names?"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import limits, text, unread
from jointembed.formats.delimited import edge_columns, event_columns, rectangles
from jointembed.formats.delimited.description import COMMENT, Description
from jointembed.formats.flattened import flattened_advice, flattened_size
from jointembed.formats.parts import NotAGraphError, UnclearTableError, WrongShapeError
from jointembed.formats.settings import BIPARTITE_HINT, ImportOptions
from jointembed.formats.text import SAMPLE_LINES, Lines, is_word

_EDGE_ENDINGS = ("edgelist", "edges", "edge", "el", "ncol")
_MATRICES = ("matrix", "triangle", "strict-triangle")
# A matrix may have so many rows of titles and blanks. More read further into a list of edges.
_SPARE_ROWS = 50


def describe(path: str, options: ImportOptions) -> tuple[Description, Iterator[Lines]]:
    """The description, and the lines of data."""
    batches = text.line_batches(path, options.skip_lines or 0)
    first = next(batches, Lines(np.zeros(0, int), []))
    found = Description.of(first, options)
    rest, head = map(found.data, batches), found.data(first)
    while len(head.texts) < SAMPLE_LINES and _is_narrow(head) and (more := next(rest, None)):
        head = head.then(more)
    comments = first.texts[: np.searchsorted(first.numbers, [*head.numbers[:1], 0][0])]
    comments = [line.lstrip("#% ") for line in comments if COMMENT.match(line)]
    head = _with_commented_header(found, head, comments, options)
    rows = [found.cells(line[:4000]) for line in head.texts[:SAMPLE_LINES]]
    as_edges = unread.ending(path) in _EDGE_ENDINGS
    if not any(rows) and (
        options.flattened or options.format in _MATRICES or not (options.format or as_edges)
    ):
        raise UnclearTableError("It is empty. For a graph without edges, add --format edgelist.")
    stated = options.format not in (None, *_MATRICES) or edge_columns.are_stated(options)
    listed = stated or not any(rows) or edge_columns.are_evident(rows, options)
    wide = any(rows) and (max(map(len, rows[-2:])) > 4 or len(rows[len(rows) // 2]) > 8)
    # "No" answers a question about a list of edges, so a narrow table is then one.
    listed = listed or (options.bipartite == "no" and not wide)
    found.bipartite = options.two_sided
    if options.time_column:
        found.layout = "events"
        if any(rows):
            event_columns.describe(found, head, rows, comments, options)
    elif options.two_sided:
        if (options.format or not as_edges) and rectangles.is_rectangle(rows, options):
            rectangles.describe(found, head, options)
    elif options.flattened:
        found = _flattened(found, head, options)
    elif options.format in _MATRICES or (wide and not listed):
        head = _whole_matrix(found, head, rest)
        found = _matrix(found, head, options) or _not_square(found, head, rows, options)
    elif not listed and len(rows) < SAMPLE_LINES:
        found = _small_matrix(found, head, as_edges, options) or found
    if found.layout == "edges" and any(rows):
        multiplex = "multiplex" in path.rpartition("/")[2] and edge_columns.usual_width(rows) == 4
        if multiplex and not stated:
            options = options.model_copy(update={"format": "multiplex"})
        edge_columns.describe(found, head, rows, comments, options)
    return found, chain([head.part(found.skip)], rest)


def _is_narrow(head: Lines) -> bool:
    """Whether no line is too long for a row of the largest matrix."""
    return max(map(len, head.texts), default=0) < 30 * limits.MOST_DENSE_VERTICES


def _with_commented_header(
    found: Description, head: Lines, comments: list[str], options: ImportOptions
) -> Lines:
    """NumPy and SNAP write the names of the columns as a comment."""
    if not (comments and head.texts) or options.header == "no":
        return head
    names, top = found.cells(comments[-1]), found.cells(head.texts[0])
    many = len(set(names)) > (4 if found.separator != text.WHITESPACE else 12)
    of_matrix = many and all(map(is_word, names)) and not any(map(is_word, top))
    rows = [names]
    if len(top) < 50:  # a wider table lists no edges
        rows += [found.cells(line) for line in head.texts[:2]]
    of_edges = edge_columns.known_header(rows, options) == 0
    of_edges &= edge_columns.known_header(rows[1:], options) is None
    of_events = options.time_column in names and options.time_column not in top
    of_events &= not any(map(text.is_number, names))
    if len(names) == len(top) and (of_matrix or of_edges or of_events):
        return Lines(np.insert(head.numbers, 0, head.numbers[0] - 1), comments[-1:] + head.texts)
    return head


def _whole_matrix(found: Description, head: Lines, rest: Iterator[Lines]) -> Lines:
    """All lines, unless there are too many, or they are too long, for a square."""
    while True:
        width = max(len(found.cells(head.texts[at])) for at in (0, len(head.texts) // 2, -1))
        square = len(head.texts) <= 2 * width + _SPARE_ROWS and _is_narrow(head)
        if not (square and (more := next(rest, None))):
            return head
        head = head.then(more)


def _matrix(found: Description, head: Lines, options: ImportOptions) -> Description | None:
    """The first reading that is square. The last line of words is the header, or a title too."""
    blank = [not line.strip(found.blank) for line in head.texts]
    filled = [at for at, is_blank in enumerate(blank) if not is_blank]
    leading = (found.cells(head.texts[at][:2000]) for at in filled[:20])
    titles = next((at for at, row in enumerate(leading) if not _is_title(row)), 0)
    attempts = [filled[start:] for start in sorted({0, max(titles - 1, 0), titles})]
    if any(blank):  # blank lines may be vertices
        attempts.insert(0, list(range(len(blank))))
    for lines in attempts:
        sample = [*lines[:SAMPLE_LINES], *lines[SAMPLE_LINES:][-1:]]
        rows = [[*map(str.strip, text.split(head.texts[at], found.separator))] for at in sample]
        # DSI Studio puts each region's size above its name, and beside it.
        sized = int(len(rows) > 2 and rows[0][:2] == rows[1][:2] == ["data", "data"])
        header, start = (True, 2) if sized else _names(rows, len(lines), options)
        body, count = rows[header + sized :], len(lines) - header - sized
        layout, n = _shape(body, count, start, header or bool(start), options)
        names = text.trimmed(rows[sized]) if header else []
        corner = len(names) - n
        fits = not header or (corner in (0, start or not names[0]) and names[corner:][:1] != [""])
        if not (layout and fits):
            continue
        absent = [at for at, line in enumerate(lines[header + sized :]) if blank[line]]
        if any(any(row[start + at : start + at + 1]) for row in body for at in absent):
            continue
        notes = []
        if lines[0] > filled[0]:
            notes.append(f"Passed over as a title: '{head.texts[0].strip()[:60]}'")
        if absent[-1:] == [n - 1] and not header:
            found.warnings.append(
                "A blank last row and column are read as a vertex whose weights are missing. If "
                "they are only padding, remove them"
            )
        shape = {"skip": lines[header + sized], "width": start + n, "blank_rows": bool(absent)}
        shape["diagonal"] = max(len(text.trimmed(row)) for row in body) == start + n
        names = names[corner:] if header else []
        return replace(found, layout=layout, header=names, row_names=start, notes=notes, **shape)  # type: ignore[arg-type]
    return None


def _is_title(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return is_word(row[0]) and 2 * sum(map(is_word, cells)) >= len(cells) if row else True


def _names(rows: list[list[str]], count: int, options: ImportOptions) -> tuple[bool, int]:
    """Whether the first of `count` rows, and whether the first column, holds names."""
    top, corner, side = text.trimmed(rows[0]), rows[0][0], [row[0] for row in rows[1:]]
    extra = count - max(len(text.trimmed(row) or row) for row in rows)  # rows beyond the columns
    worded_side = 2 * sum(map(is_word, side)) > len(side)
    worded_top = 2 * sum(map(is_word, top[1:50])) > len(top[1:50])
    if options.header == "no":
        header, named = False, is_word(corner) or extra == -1
    elif options.header == "yes" or worded_top:
        header, named = True, worded_side or (extra == 0 and _are_numbering(side))
    elif worded_side or options.row_names == "yes":
        header, named = extra == 0 or (worded_side and not is_word(corner)), True
    elif extra or options.row_names == "no":
        header = extra == 1 and _are_numbering(top)
        named = extra == -1 and _are_numbering([corner, *side])
    else:
        header = named = _are_numbering(side) and _has_numbered_edges(rows, top, side)
    return header, int(options.row_names == "yes" if options.row_names else named)


def _are_numbering(cells: list[str]) -> bool:
    numbers = set(map(text.whole_number, cells))
    return None not in numbers and len(numbers) == len(cells)


def _has_numbered_edges(rows: list[list[str]], top: list[str], side: list[str]) -> bool:
    """Whether a square of numbers has vertex numbers along its top and its side."""
    if not side or not _are_numbering(top[1:]):
        return False
    if len(rows[0]) < len(rows[-1]) == len(rows[1]) or is_word(rows[0][0]):
        return True
    if not rows[0][0]:
        return any(rows[1][1:2]) or not any(rows[1][1:])
    down, across = (list(map(text.plain_name, cells[: len(side) - 1])) for cells in (side, top[1:]))
    if len(side) > 5 and down == across == sorted(down, key=int):
        raise InputError(
            f"Its first row and column ({listing(side, 4)}) may be vertex numbers or weights. "
            "Add --header yes or --header no."
        )
    return False


def _shape(
    body: list[list[str]], n: int, start: int, named: bool, options: ImportOptions
) -> tuple[str, int]:
    """The layout and the vertices of `n` rows, of which `body` is a sample; "" if none fits."""
    lengths = [max(len(text.trimmed(row)) - start, 0) for row in body]
    strict = options.format == "strict-triangle"
    if body and not strict and max(lengths) <= n <= min(map(len, body)) - start:
        return "matrix", n
    steps = set(np.diff(lengths[: SAMPLE_LINES - 2]))
    if steps not in ({1}, {-1}) or max(lengths) not in (n, n - named):
        return "", 0
    ends = {
        text.plain_name(row[k - 1 if 1 in steps else 0])
        for row, k in zip(body, lengths, strict=True)
    }
    diagonal = len(ends) == 1 and re.fullmatch(r"(?i)[01]|-?inf|nan?", ends.pop())
    if not (named or strict or diagonal or options.format == "triangle"):
        raise InputError(
            f"It is a triangle of {n} vertices with the diagonal, or of {n + 1} without. "
            "Add --format triangle or --format strict-triangle."
        )
    layout = "lower triangle" if 1 in steps else "upper triangle"
    return layout, n + 1 if strict and not named else n


def _small_matrix(
    found: Description, head: Lines, as_edges: bool, options: ImportOptions
) -> Description | None:
    """The matrix in a table that is narrow enough to list edges; None if it does list them."""
    rows = [row for row in map(found.cells, head.texts) if row]
    widths = {len(row) for row in rows if not all(map(is_word, row))}
    ends = (cell for row in rows if not all(map(is_word, row)) for cell in row[:2])
    could_list = edge_columns.usual_width(rows) in (2, 3) and len(widths) <= 1
    could_list &= all(is_word(cell) or text.plain_name(cell).isdecimal() for cell in ends)
    if not (matrix := _matrix(found, head, options)):
        return None
    body = [row for row in map(found.cells, head.texts[matrix.skip :]) if row]
    values, n = [row[matrix.row_names :] for row in body], matrix.width - matrix.row_names
    if sum(is_word(cell) for row in values for cell in row) > (n > 3):
        return None
    if not could_list:
        return matrix
    table = np.array([[text.plain_name(c) for c in [*row, *["0"] * n][:n]] for row in values])
    halves = table[np.triu_indices(len(table), 1)], table.T[np.triu_indices(len(table), 1)]
    undirected = (halves[0] == halves[1]).all() or any((half == "0").all() for half in halves)
    plausible = n >= 3 and (undirected or options.directed)
    if as_edges or ((matrix.header or matrix.row_names) and not plausible):
        return None
    if matrix.header == [row[0] for row in body]:
        return matrix
    raise UnclearTableError(
        f"It could be a {n}×{n} matrix or a list of edges, so it is ambiguous. "
        "Add --format matrix or --format edgelist."
    )


def _flattened(found: Description, head: Lines, options: ImportOptions) -> Description:
    filled = head.filled(found.blank).texts
    top, last = found.cells(filled[0]), found.cells(filled[-1])
    if options.graph_axis == "last":
        raise InputError("In a text file, each flattened graph must be a row. Transpose the table.")
    steps = {(text.whole_number(cell) or 0) - at for at, cell in enumerate(top[1:])}
    counting = len(top) > 8 and len(steps) == 1
    worded = all(map(is_word, top[1:50] or top)) or is_word(top[0]) > is_word(last[0])
    header = options.header == "yes" if options.header else worded or counting
    width = max(len(top), len(last))
    fits = flattened_size(width, options.flattened or "full")
    numbered = not fits and flattened_size(width - 1, options.flattened or "full")
    named = any(map(is_word, last[:1])) or bool(numbered and (header or options.flattened))
    start = int(options.row_names == "yes" if options.row_names else named)
    skip = header and head.texts.index(filled[0]) + 1
    return replace(found, layout="flattened", skip=skip, row_names=start, width=width)


def _not_square(
    found: Description, head: Lines, rows: list[list[str]], options: ImportOptions
) -> Description:
    """Rows that are each a whole symmetric matrix are that. Anything else is refused."""
    flat = _flattened(found, head, options.model_copy(update={"graph_axis": None}))
    sample = [found.cells(line)[flat.row_names :] for line in head.texts[flat.skip :][:3]]
    sample = [[cell.replace(",", ".") for cell in row] for row in sample if row]
    size = max(map(len, sample), default=0)
    if (n := flattened_size(size, "full")) > 2 and {size} == set(map(len, sample)):
        squares = pd.to_numeric(np.ravel(sample), errors="coerce").reshape(-1, n, n)
        if np.allclose(squares, squares.mT, equal_nan=True) and np.ptp(np.nan_to_num(squares)):
            return flat
    words = sum(is_word(cell) for row in rows[1:] for cell in row[1:])
    if edge_columns.starts_with_ids(rows[0]) and words >= len(rows) - 1:
        raise NotAGraphError(f"Its columns ({listing(rows[0])}) are not those of a graph.")
    lengths = [len(found.cells(line)) for line in head.texts]
    usual = int(np.bincount([length for length in lengths if length] or [0]).argmax())
    odd = [at for at, length in enumerate(lengths) if at and length not in (0, usual)]
    if odd and abs(len(lengths) - usual) <= 2:
        raise text.uneven(head, odd[0], found.separator, usual)
    limits.check_size(1, max(min(usual, len(lengths)), 1), dense=True)
    advice = flattened_advice(size)
    if usual < 13:  # a wider table lists no edges
        advice += edge_columns.advice(found, head)
    after_ids = flattened_advice(size - 1)
    if after_ids and not flat.row_names:
        advice += f" If its first column holds ids, add --row-names yes.{after_ids}"
    whole = _is_narrow(head) and len(lengths) <= 2 * usual + _SPARE_ROWS
    count = f"{'' if whole else 'at least '}{len(lengths):,}"
    raise WrongShapeError(
        f"It has {count} rows and {usual:,} columns, so it is not a square matrix.{advice} "
        f"{BIPARTITE_HINT}"
    )
