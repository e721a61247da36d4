"""A square matrix or a triangle of one. Its shape shows whether it has names, and where."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from jointembed.errors import InputError, listing
from jointembed.formats import limits, text
from jointembed.formats.delimited import checks, grids, header, headings, rectangles
from jointembed.formats.delimited.dialect import SAMPLE_LINES, SPACE
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.headings import is_summary
from jointembed.formats.delimited.lines import Line
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.flattened import flattened_advice
from jointembed.formats.numbering import are_counted
from jointembed.formats.parts import Matrices, NotAGraphError, UnclearTableError, WrongShapeError
from jointembed.formats.settings import BIPARTITE_HINT, ImportOptions
from jointembed.formats.text import distinct_whole_numbers, is_word

# A matrix may have so many rows of titles and blanks. More read further into a list of edges.
_SPARE_ROWS = 50
_ROWS_COUNTED = 2000  # for the message about a table that is not square


@dataclass
class Square(Description):
    lines: list[Line] = field(default_factory=list)  # of the weights
    has_diagonal: bool = True
    has_blank_rows: bool = False  # those are vertices, all of whose weights are missing


def describe(table: Table, options: ImportOptions) -> Description:
    """Rows that are each a whole symmetric matrix are that. Any other shape is refused."""
    lines = _all_lines(table)
    found = _square(table, lines, options) or rectangles.describe_whole_matrices(table)
    if not found:
        raise _not_square(table, lines)
    return found


def describe_small(table: Table, is_named_as_edges: bool, options: ImportOptions) -> Square | None:
    """The matrix in a table that is narrow enough to list edges; None if it does list them."""
    found = _square(table, _all_lines(table), options)
    if not found:
        return None
    body = [row for row in table.rows_of(found.lines) if row]
    values, n = [row[found.row_names :] for row in body], found.width - found.row_names
    if sum(is_word(cell) for row in values for cell in row) > (n > 3):
        return None
    rows = [row for row in table.rows if not all(map(is_word, row))]
    ends = (cell for row in rows for cell in row[:2])
    are_ends = all(is_word(cell) or text.plain_name(cell).isdecimal() for cell in ends)
    if not (are_ends and header.usual_width(table.rows) in (2, 3) and len({*map(len, rows)}) < 2):
        return found

    cells = np.array([[text.plain_name(cell) for cell in [*row, *"0" * n][:n]] for row in values])
    upper, lower = cells[np.triu_indices(len(cells), 1)], cells.T[np.triu_indices(len(cells), 1)]
    is_undirected = (upper == lower).all() or (upper == "0").all() or (lower == "0").all()
    is_plausible = n >= 3 and (is_undirected or options.directed)
    if is_named_as_edges or ((found.header or found.row_names) and not is_plausible):
        return None
    if found.header == [row[0] for row in body]:
        return found
    raise UnclearTableError(
        f"It could be a {n}×{n} matrix or a list of edges, so it is ambiguous. "
        "Add --format matrix or --format edgelist."
    )


def read(table: Table, found: Square, options: ImportOptions) -> Iterator[Matrices]:
    if options.directed and found.layout != "matrix":
        raise InputError(
            f"It is only the {found.layout} of a matrix, which has no directions. Leave out "
            "--directed, or save the whole matrix."
        )
    start, n = found.row_names, found.width - found.row_names
    limits.check_size(1, n, dense=True)
    # Without names, a lower triangle that has no diagonal has no line for its first row.
    first = int(found.layout == "lower triangle" and len(found.lines) < n)
    spans = [range(n)] * n
    if found.layout == "lower triangle":
        spans = [range(row + found.has_diagonal) for row in range(first, n)]
    elif found.layout == "upper triangle":
        spans = [range(row + 1 - found.has_diagonal, n) for row in range(len(found.lines))]
    rows = grids.numbers(table, found, found.lines, [start + len(span) for span in spans])
    values, row_names = np.zeros((n, n)), []
    for row, (span, (labels, weights)) in enumerate(zip(spans, rows, strict=True), first):
        row_names += labels[-1:]
        values[row, span.start : span.stop] = weights
    if found.layout == "matrix" and not found.has_blank_rows:
        for at in np.flatnonzero(np.isnan(values.diagonal())):
            if not table.row(found.lines[at], found.width)[start + at].strip():
                values[at, at] = 0  # a diagonal is often left blank

    down, across = grids.distinct_names(row_names), grids.distinct_names(found.header)
    if found.layout == "matrix" and not (across or options.row_names):
        _check_lone_margin(down, values[0], values, "column")
    if found.layout == "matrix" and not (down or options.header):
        _check_lone_margin(across, values[:, 0], values, "row")
    names, order = _agreed_names(down or across, across or down)
    grids.refuse_totals("row", down[-1:], values[::-1])
    yield Matrices(values[None][:, :, order], names=names or None)


def _check_lone_margin(names: list[str], first: np.ndarray, values: np.ndarray, noun: str) -> None:
    """A matrix of counts that has lost a row or a column looks like one with numbers for names.

    Names are in order, or stand beside fractions. Weights mirror the `first` row or column.
    """
    numbers = distinct_whole_numbers(names)
    if len(numbers) < 2 or np.mean(np.nan_to_num(values) % 1 > 0) > np.mean(values != 0) / 2:
        return
    if not _are_in_order(numbers) or np.array_equal(numbers[1:], first[:-1]):
        lost, option = ("row", "row-names") if noun == "column" else ("column", "header")
        raise WrongShapeError(
            f"It is not square, so it seems to have lost a {lost}. If its first {noun} "
            f"({listing(names, 4)}) names the vertices, add --{option} yes. {BIPARTITE_HINT}"
        )


def _are_in_order(numbers: list[int]) -> bool:
    """Whether they rise or fall throughout, or mostly count up, as an atlas's numbers do."""
    steps = np.diff(numbers)
    return len(steps) > 0 and (len(set(steps > 0)) == 1 or np.mean(steps == 1) >= 0.5)


def _all_lines(table: Table) -> list[Line]:
    """Unless there are too many for a square. NumPy's header, in a comment, is among them."""
    lines, most = table.lines, 0
    while len(lines) >= most:
        some = lines[0], lines[len(lines) // 2], lines[-1]
        wanted = 2 * max(len(table.dialect.split(line.text)) for line in some) + _SPARE_ROWS
        if wanted <= most:
            break
        lines, most = table.head(wanted), wanted

    names = table.commented_header()
    fewest_names = 13 if table.dialect.separator == SPACE else 5  # fewer may be a sentence
    is_header = len(set(names)) >= fewest_names and all(map(is_word, names))
    if is_header and not any(map(is_word, table.rows[0])):
        return [Line(lines[0].number - 1, table.comments[-1]), *lines]
    return lines


def _square(table: Table, lines: list[Line], options: ImportOptions) -> Square | None:
    """The first reading that is square. The last line of words is the header, or a title too."""
    filled = table.filled(lines)
    top = table.rows_of(filled[: header.MOST_TITLE_LINES])
    n_titles = header.find(top, is_data=lambda row: not grids.is_title(row)).start
    attempts = [filled[skipped:] for skipped in sorted({0, max(n_titles - 1, 0), n_titles})]
    if len(filled) < len(lines):  # blank lines may be vertices
        attempts.insert(0, lines)
    for attempt in filter(None, attempts):
        sample = attempt[:SAMPLE_LINES] + attempt[SAMPLE_LINES:][-1:]
        rows = [list(map(str.strip, table.dialect.split(line.text))) or [""] for line in sample]
        for n_above, n_beside in _margins(rows, len(attempt), options):
            if found := _as_square(table, attempt[n_above:], rows, n_beside, n_above, options):
                if attempt[0].number > filled[0].number:
                    found.note_title(filled[0].text)
                return found
    return None


def _margins(rows: Rows, n_rows: int, options: ImportOptions) -> list[tuple[int, int]]:
    """How many rows above the weights may hold names, and how many columns; the likeliest first."""
    if len(rows) > 2 and rows[0][:2] == rows[1][:2] == ["data", "data"]:
        return [(2, 2)]  # DSI Studio puts each region's size above its name, and beside it
    corner, top, side = rows[0][0], text.trimmed(rows[0])[1:], [row[0] for row in rows[1:]]

    def choices(cells: list[str], stated: str | None) -> list[int]:
        if stated:
            return [int(stated == "yes")]
        return [1] if text.are_words(cells) else [0, 1] if distinct_whole_numbers(cells) else [0]

    margins = list(product(choices(top, options.header), choices(side, options.row_names)))
    # Empty cells at the end of each row may be missing weights, but are more often nothing.
    extra_rows = n_rows - max(len(text.trimmed(row) or row) for row in rows)
    margins.sort(key=lambda margin: margin[0] - margin[1] != extra_rows)
    if is_word(corner):
        return [margin for margin in margins if any(margin)]
    if margins[:2] != [(0, 0), (1, 1)]:
        return margins
    # Numbers along both sides leave it square either way, and only the corner can tell.
    is_blank = not corner and (any(rows[1][1:2]) or not any(rows[1][1:]))
    if is_blank or len(rows[0]) < len(rows[-1]) == len(rows[1]):
        return margins[1:]
    down, across = (distinct_whole_numbers(cells[: len(side) - 1]) for cells in (side, top))
    # Numbers along one side make it square again, if it has lost a row or a column.
    margin_numbers = (distinct_whole_numbers([corner, *cells[:50]]) for cells in (side, top))
    if len(side) > 5 and (
        down == across == sorted(down) or any(map(_are_in_order, margin_numbers))
    ):
        raise InputError(
            f"Its first row ({listing(rows[0], 4)}) and column may be vertex numbers or weights. "
            "Add --header yes or --header no."
        )
    return [(0, 0)]


def _as_square(
    table: Table, lines: list[Line], rows: Rows, start: int, n_above: int, options: ImportOptions
) -> Square | None:
    """`lines` have the weights from the column `start` on. `rows` sample them and the header."""
    body = rows[n_above:]
    layout, n = _shape(body, len(lines), start, bool(n_above), options)
    names = text.trimmed(rows[n_above - 1]) if n_above else []
    if n_above:
        n_corner = len(names) - n
        if not names or n_corner not in (0, start or not names[0]):
            return None
        if n_corner and are_counted(names) and not (options.row_names or is_word(rows[-1][0])):
            return None  # its first column is counted as weights are, so a row is lost
        names = names[n_corner:]
    blank = [at for at, line in enumerate(lines) if not table.filled([line])]
    on_blank = any(any(row[start + at : start + at + 1]) for row in body for at in blank)
    if not layout or on_blank or names[:1] == [""]:
        return None

    found = Square(layout, width=start + n, header=names, row_names=start, lines=lines)
    found.has_diagonal = max(len(text.trimmed(row)) for row in body) == start + n
    found.has_blank_rows = bool(blank)
    if blank[-1:] == [n - 1] and not names:
        found.warnings.append(
            "A blank last row and column are read as a vertex whose weights are missing. If "
            "they are only padding, remove them"
        )
    return found


def _shape(
    body: Rows, n: int, start: int, has_header: bool, options: ImportOptions
) -> tuple[str, int]:
    """The layout and the vertices of `n` rows, of which `body` is a sample; "" if none fits."""
    weights = [text.trimmed(row)[start:] for row in body]
    lengths, is_named = list(map(len, weights)), has_header or bool(start)
    is_strict = options.format == "strict-triangle"
    if body and not is_strict and max(lengths) <= n <= min(map(len, body)) - start:
        return "matrix", n
    steps = set(np.diff(lengths[: SAMPLE_LINES - 2]))
    if steps not in ({1}, {-1}) or max(lengths) not in (n, n - is_named):
        return "", 0
    is_lower = steps == {1}
    ends = {text.plain_name(row[-1] if is_lower else row[0]) for row in weights if row}
    has_diagonal = options.format == "triangle" or (
        len(ends) == 1 and re.fullmatch(r"(?i)[01]|-?inf|nan?", ends.pop())
    )
    may_have_title = not (has_header or weights[0])  # or else a first vertex without weights
    if may_have_title and has_diagonal and not is_strict:
        return "", 0
    if not (is_strict or has_diagonal or (is_named and not may_have_title)):
        n -= may_have_title
        raise InputError(
            f"It is a triangle of {n} vertices with the diagonal, or of {n + 1} without. "
            "Add --format triangle or --format strict-triangle."
        )
    layout = "lower triangle" if is_lower else "upper triangle"
    return layout, n + 1 if is_strict and not is_named else n


def _agreed_names(rows: list[str], columns: list[str]) -> tuple[list[str], slice | list[int]]:
    """The vertex names, and the order that puts the columns as the rows are."""
    if rows == columns:
        return rows, slice(None)
    # A header may be in capitals, or R may have rewritten it.
    spellings = str, headings.spelt_plainly, lambda name: headings.spelt_plainly(name).lstrip("x")
    for spell in spellings:
        position = {spell(name): at for at, name in enumerate(columns)}
        order = [position.get(spell(name), -1) for name in rows]
        if sorted(order) == list(range(len(rows))):
            return rows, order
    if are_counted(columns) or are_counted(rows):
        # Beside R's row numbers, even ROI_1 may be a name in the table of vertices.
        are_rows_named = are_counted(columns) and not text.are_counting(rows)
        return (rows if are_rows_named else columns), slice(None)
    raise InputError(
        f"Its rows and columns have different names: {listing(sorted({*rows} ^ {*columns}), 6)}. "
        "A graph has the same vertices along both."
    )


def _not_square(table: Table, lines: list[Line]) -> InputError:
    """The likeliest cause."""
    rows = [row for row in table.rows if row]
    n_words = sum(is_word(cell) for row in rows[1:] for cell in row[1:])
    if headings.starts_with_ids(rows[0]) and n_words >= len(rows) - 1:
        return NotAGraphError(f"Its columns ({listing(rows[0])}) are not those of a graph.")

    lines = table.head(max(len(lines), _ROWS_COUNTED))
    at_least = "at least " if len(lines) >= _ROWS_COUNTED else ""
    lines = table.filled(lines)
    lengths = [len(table.dialect.cells(line.text)) for line in lines]
    [(width, _)] = Counter(lengths[len(lengths) // 2 :]).most_common(1)
    n_above = header.find(rows, is_data=lambda row: not text.are_words(row)).start
    headers = [rows[at] for at in range(n_above) if lengths[at] > width - 3]
    if len(headers) > 1:
        return WrongShapeError(str(header.two_rows(*headers[:2])))
    odd = [at for at, length in enumerate(lengths) if at >= max(n_above, 1) and length != width]
    if odd and abs(len(lines) - width) <= 2:
        return table.dialect.wrong_width(lines[odd[0]], width)

    if is_summary([table.dialect.split(lines[-1].text)[0].strip()]):
        return InputError(f"Its line {lines[-1].number} holds totals, and is no vertex. Remove it.")

    side = [row[0] for row in rows[n_above:]]
    n_rows, n_columns = len(lines) - n_above, width - text.are_words(side)
    if n_rows == n_columns:
        names = headers[0][1:] if headers else side
        fault = "one is empty" if "" in names + side else "they are not one for each vertex"
        return InputError(
            f"Its weights are a square of {n_rows:,} vertices, but of their names "
            f"({listing(map(repr, names), 4)}), {fault}. Give each vertex a name."
        )
    limits.check_size(1, max(min(width, len(lines)), 1), dense=True)
    advice = flattened_advice(n_columns)
    if width < 13:  # a wider table lists no edges
        advice += checks.advice(table)
    if n_columns == width and (after_ids := flattened_advice(width - 1)):
        advice += f" If its first column holds ids, add --row-names yes.{after_ids}"
    return WrongShapeError(
        f"It has {at_least}{n_rows:,} rows and {n_columns:,} columns, so it is not a square "
        f"matrix.{advice} {BIPARTITE_HINT}"
    )
