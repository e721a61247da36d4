"""Step one, for the matrix of a bipartite graph: has it names along its top, and down its side?

A square matrix shows its names by its shape. Any shape suits a rectangle, so only its cells can.
"""

from collections import Counter

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.delimited import edge_columns
from jointembed.formats.delimited.description import Description
from jointembed.formats.delimited.edge_columns import Rows
from jointembed.formats.parts import NotAGraphError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import SAMPLE_LINES, Lines, is_word

_WIDEST_LIST = 4  # graph, source, target and weight
# So many whole numbers in rising order may be names. Fewer would often be weights.
_FEWEST_RISING = 5


def is_rectangle(rows: Rows, options: ImportOptions) -> bool:
    """Whether a table of bipartite graphs is a matrix, and no list of edges."""
    if options.format:
        return options.format == "matrix"
    rows = [row for row in rows if row]
    if not rows or edge_columns.are_stated(options) or edge_columns.are_evident(rows, options):
        return False
    top, *body = rows
    if body and not top[0]:  # pandas and R leave the corner empty, and number a list's rows
        if not _are_counting([row[0] for row in body]):
            return True
        if len(top) <= _WIDEST_LIST + 1 and not _are_counting(top[1:]):
            return False
    elif edge_columns.usual_width(rows) <= _WIDEST_LIST:
        return False
    if any(is_word(cell) for row in rows[len(rows) // 2 + 1 :] for cell in row[1:]):
        return False
    if len(top) <= _WIDEST_LIST + 1 and not top[0]:
        raise InputError(
            "It could be a matrix or a list of edges. Add --format matrix or --format edgelist."
        )
    return True


def describe(found: Description, head: Lines, options: ImportOptions) -> None:
    filled = [at for at, line in enumerate(head.texts) if line.strip(found.blank)][:SAMPLE_LINES]
    if not filled:
        raise InputError("It is empty. For a graph without edges, add --format edgelist.")
    rows = [[*map(str.strip, text.split(head.texts[at], found.separator))] for at in filled]
    # A separator may end every line, and a title has one cell.
    while all(row[-1:] == [""] for row in rows):
        rows = [row[:-1] for row in rows]
    while len(text.trimmed(rows[0])) == 1 < len(rows[-1]) - 1 and is_word(rows[0][0]):
        found.notes.append(f"Passed over as a title: '{rows[0][0][:60]}'")
        rows, filled = rows[1:], filled[1:]

    top, body = rows[0], rows[1:] or rows
    [(width, _)] = Counter(map(len, body)).most_common(1)
    if len(top) == width - 1 and options.header != "no":  # R writes no heading for its row names
        top = ["", *top]
    first_column = [row[0] for row in body]
    header = options.header == "yes" if options.header else _has_header(top, first_column)
    if options.row_names:
        named = options.row_names == "yes"
    else:
        named = _has_row_names(top, first_column, header)
    if header and edge_columns.starts_with_ids(top) and any(map(is_word, body[-1][1:])):
        raise NotAGraphError(f"Its columns ({listing(top)}) are not those of a graph.")
    if header and len(top) != width:
        raise text.uneven(head, filled[0], found.separator, width)

    found.layout, found.bipartite, found.width = "matrix", True, width
    found.row_names = int(named)
    found.header = top[found.row_names :] if header else None
    found.skip = filled[0] + header


def _has_header(top: list[str], first_column: list[str]) -> bool:
    if any(map(is_word, top[1:])) and 2 * sum(map(is_word, top[1:])) >= len(top) - 1:
        return True
    are_distinct = len(set(top[1:])) == len(top) - 1 and all(top[1:])
    if are_distinct and (not top[0] or (is_word(top[0]) and not is_word(first_column[-1]))):
        return True
    if len(top) >= _FEWEST_RISING and _are_counting(top):
        return True
    could_head = len(top) > _FEWEST_RISING or is_word(top[0])
    if could_head and len(top) > 2 and _are_rising(top[1:]):
        raise InputError(
            f"Its first row ({listing(top, 4)}) may be the columns' names or weights. "
            "Add --header yes or --header no."
        )
    return False


def _has_row_names(top: list[str], first_column: list[str], header: bool) -> bool:
    if 2 * sum(map(is_word, first_column)) > len(first_column):
        return True
    if header and (not top[0] or (is_word(top[0]) and not any(map(is_word, top[1:])))):
        return True
    numbers = set(map(text.whole_number, first_column))
    if None in numbers or len(numbers) < len(first_column):
        return False
    if header:  # a heading like the others is that of a column of weights
        may_be_names = edge_columns.shape(top[0]) != edge_columns.shape(top[-1])
    else:
        may_be_names = len(first_column) >= _FEWEST_RISING and _are_rising(first_column)
    if may_be_names:
        raise InputError(
            f"Its first column ({listing(first_column, 4)}) may be the rows' names or weights. "
            "Add --row-names yes or --row-names no."
        )
    return False


def _are_counting(cells: list[str]) -> bool:
    """Whether they are 0, 1, 2 and so on, or the same from 1."""
    numbers = list(map(text.whole_number, cells))
    return any(numbers == list(range(first, first + len(cells))) for first in (0, 1))


def _are_rising(cells: list[str]) -> bool:
    numbers = [number for number in map(text.whole_number, cells) if number is not None]
    return len(numbers) == len(cells) and numbers == sorted(set(numbers))
