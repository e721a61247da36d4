"""Which column of a table of covariates holds the ids, and so which rows each graph has.

A wrong join is silent and spoils every later result. So a match that may be chance, as with a row
number or an age, is refused with a request for --id-column. The `table` is all text.
"""

import re

import pandas as pd

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats import sessions, sheets, text
from jointembed.formats.matching import ColumnMatch, GraphNames, GraphRows

# Headings that say that a column holds ids, or that it may.
_ID = re.compile(r"(participant|subj(ect)?|sub|scan|graph)[ _.]?(id)?|id", re.IGNORECASE)
_ID_HEADING = re.compile(
    r"(.*[\W_])?([a-z]?id|guid|subject\w*|patient|mouse|animal|ursi|file(name)?)|.*(?-i:I[Dd])|name|code",
    re.IGNORECASE,
)
_ID_HINT = re.compile(r"id\b|_id|sub|particip|patient|name|file|scan|code|ursi", re.IGNORECASE)
# Headings that programs give to a column of row numbers.
_COUNTER = re.compile(
    r"unnamed.*|(column|level)_\d+|x(\.\d)?|\.*\d*|index|row.{,7}|(s[rl]?\W*)?n[or]?\.?|#|order|obs",
    re.IGNORECASE,
)
# Headings of small numbers that are never ids.
_MEASURE = re.compile(
    r"age|.?iq|score|rank|[hw]eight|years?|sex|group|visit|session", re.IGNORECASE
)
# A value that is a long number, or no number at all, and so will not match by chance.
_LONG_ID = re.compile(r"\d{4,}(\.0)?|.*[^\d.,+e-].*", re.DOTALL)
_CELLS_CHECKED = 20  # of a column, for long ids; more are surer, and slower for wide tables


def stated_column(table: pd.DataFrame, wanted: str) -> str:
    """The column that --id-column names, in any letter case if that is clear."""
    if wanted in table.columns:
        return wanted
    columns = [name for name in table if name.casefold() == wanted.strip().casefold()]
    if len(columns) != 1:
        raise InputError(f"It has no column '{wanted}'. {suggestion(wanted, columns or table)}")
    return columns[0]


def match_numbers(
    n_graphs: int, table: pd.DataFrame, stated: str | None, in_order: bool, has_order: bool
) -> tuple[str | None, list[GraphRows] | None]:
    """The column of ids and each graph's rows, for graphs that are known only by position.

    The rows are None if they are to be taken in order. If the table has ids, nothing shows that the
    graphs have its order, unless the user has asked for `in_order` or the table `has_order`.
    """
    column = stated or _column_for_numbered_graphs(table)
    if not in_order and (stated or not _MEASURE.fullmatch(column)):
        rows = _rows_by_number(n_graphs, table[column].tolist())
        if rows is not None:
            return column, rows
    if len(table) != n_graphs:
        raise InputError(
            f"It has {len(table):,} rows, but the {n_graphs:,} graphs have no ids to join by. "
            "Give one row for each graph, in order, or number the rows' graphs from 0."
        )
    ids = stated or next((name for name in (column, *table) if _holds_ids(table, name)), None)
    if ids and not (in_order or has_order):
        raise InputError(
            f"Its column {ids} has ids ({listing(table[ids], 3)}), but the graphs have none. If "
            "they are in the order of its rows, add --id-column none. Otherwise save the ids with "
            "the graphs, as a list named 'subjects'."
        )
    return ids, None


def match_names(names: GraphNames, table: pd.DataFrame, stated: str | None) -> ColumnMatch:
    """The match of the column whose values identify the graphs."""
    if stated:
        likely = [stated]
        unlikely = []
    else:
        likely = [column for column in table if _may_hold_ids(table, column)]
        # Short numbers under an unknown heading are never chosen, but may make a choice doubtful.
        unlikely = [
            column
            for column in table
            if column not in likely and are_distinct_numbers(table[column])
        ]
    matches, errors = _try_columns(names, table, likely + unlikely, stated)

    plausible = [match for match in matches if stated or _is_evidence(match, names, table)]
    sound = [match for match in plausible if match.column in likely]
    sound = [match for match in sound if not _is_row_counter(table, match.column)] or sound
    if errors and not any(_is_headed(table, match.column) or all(match.rows) for match in sound):
        raise errors[0]
    if not sound:
        raise _no_match_error(matches, names, table, stated)

    contenders = list(sound)
    if not _is_headed(table, sound[0].column):
        for match in plausible:
            if match.column not in likely and match.n_ids >= sound[0].n_ids:
                contenders.append(match)
    best = _undisputed(contenders, table)
    _check_heading_is_no_id(best, names)
    sessions.check_not_shared(table.drop(columns=best.column), names.ids, best.labels, best.rows)
    return best


def are_distinct_numbers(cells: pd.Series) -> bool:
    return all(map(str.isdecimal, cells.to_numpy())) and cells.is_unique


def _column_for_numbered_graphs(table: pd.DataFrame) -> str:
    """The column that may count the graphs, or else the one whose values are to name them."""
    headed = [column for column in table if _is_headed(table, column) and table[column].is_unique]
    numbering = [column for column in headed if _counts_rows(table[column], any_order=True)]
    orders = {tuple(table[column].astype(int).argsort()) for column in numbering}
    if len(orders) > 1:
        raise InputError(f"Each of {listing(numbering)} may number the graphs. Add --id-column.")
    if numbering:
        return numbering[0]
    if headed:
        return headed[0]

    first, *others = table.columns
    if others and _is_unnamed(table, first) and _counts_rows(table[first]):
        # These are R's or pandas's row numbers, and the ids may follow them.
        second = others[0]
        are_names = table[second].is_unique and all(map(text.is_word, table[second]))
        if are_names or sheets.ID_HEADING.fullmatch(second):
            return second
    return first


def _rows_by_number(n_graphs: int, cells: list[str]) -> list[GraphRows] | None:
    """Each graph's row, if the cells are distinct positions of graphs, from 0 or from 1."""
    numbers = [text.whole_number(cell) for cell in cells]
    if None in numbers or len(set(numbers)) < len(numbers):
        return None
    index = pd.Index(numbers)
    if index.min() == 0 and index.max() < n_graphs:
        first = 0
    elif index.min() > 0 and index.max() == n_graphs:
        first = 1
    else:
        return None
    rows = index.get_indexer(pd.RangeIndex(first, first + n_graphs))
    return [(row,) if row >= 0 else () for row in rows.tolist()]


def _try_columns(
    names: GraphNames, table: pd.DataFrame, columns: list[str], stated: str | None
) -> tuple[list[ColumnMatch], list[InputError]]:
    """The columns that match any graph, those with most ids first, and the errors that matter."""
    matches = []
    errors = []
    fewest_ids = 0.0  # a column with fewer values is no rival of one that is headed as ids
    for column in columns:
        values = set(table[column].tolist())
        if len(values) < fewest_ids or not names.may_have(values):
            continue
        try:
            match = names.match(table, column)
        except InputError as error:
            if column in (stated, table.columns[0]) or _is_headed(table, column):
                errors.append(error)
            continue
        if match.n_ids:
            matches.append(match)
            if _is_headed(table, column):
                fewest_ids = max(fewest_ids, match.n_ids / 2)
        elif any(match.ids) and (column == stated or _is_headed(table, column)):
            cause = f"Its column {column} has the graphs' ids, but only for other sessions or runs."
            errors.append(InputError(f"{cause} Give the rows that go with these graphs."))
    return sorted(matches, key=lambda match: -match.n_ids), errors


def _no_match_error(
    by_chance: list[ColumnMatch], names: GraphNames, table: pd.DataFrame, stated: str | None
) -> InputError:
    if by_chance:
        column = by_chance[0].column
        graph, rows = next(each for each in enumerate(by_chance[0].rows) if each[1])
        return InputError(
            f"Only its column {column} matches the graphs, as in '{table[column].iat[rows[0]]}' in "
            f"'{names.ids[graph]}', which may be chance, as with a row or scan number. Name "
            "the ids with --id-column, or pick them out of the graphs' names with --id-pattern."
        )
    column = stated or table.columns[0]
    others = "" if stated else ", or in another,"
    return InputError(
        f"None of the ids in its column {column} ({listing(table[column], 3)}){others} is that of "
        f"a graph ({listing(names.ids, 3)}). Check --id-column, or import with an --id-pattern."
    )


def _undisputed(matches: list[ColumnMatch], table: pd.DataFrame) -> ColumnMatch:
    """The first match, unless a rival with at least half as many ids gives other rows."""
    best = matches[0]
    rivals = [each for each in matches if each.n_ids >= best.n_ids / 2 and each.contradicts(best)]
    if not rivals:
        return best
    headed = [each for each in (best, *rivals) if _is_headed(table, each.column)]
    if len(headed) == 1 and not _counts_rows(table[headed[0].column]):
        return headed[0]
    raise InputError(
        f"Its columns {best.column} and {rivals[0].column} both match the graphs, but give them "
        f"different rows. Add --id-column {best.column} or --id-column {rivals[0].column}."
    )


def _check_heading_is_no_id(match: ColumnMatch, names: GraphNames) -> None:
    """If the heading is the id of a graph that has no row, the table lacks a header."""
    if all(match.rows) or _ID_HINT.search(match.column):
        return
    of_heading = names.match(pd.DataFrame({"": [match.column]}), "")
    for heading_rows, rows in zip(of_heading.rows, match.rows, strict=True):
        if heading_rows and not rows:
            raise InputError(f"Its first row, of {match.column}, is no header. Add column names.")


def _is_evidence(match: ColumnMatch, names: GraphNames, table: pd.DataFrame) -> bool:
    """Whether the match is more than chance would give."""
    cells = table[match.column]
    headed = _is_headed(table, match.column)
    n_matched = sum(1 for rows in match.rows if rows)
    if _is_row_counter(table, match.column) and not _counter_fits(match, table, n_matched):
        return False
    is_usual_place = headed or match.column == table.columns[0]
    matches_few = n_matched < len(names.ids) / 2 and match.n_ids < cells.nunique() / 2
    if matches_few and not is_usual_place:
        return False
    return not names.is_partial(match, headed, cells.is_unique)


def _counter_fits(match: ColumnMatch, table: pd.DataFrame, n_matched: int) -> bool:
    """Row numbers must fit the graphs from the first on, with no likelier ids left unmatched."""
    if any(cells.is_unique and text.is_word(cells.iat[0]) for _, cells in table.items()):
        return False
    n_graphs = len(match.rows)
    if len(table) == match.n_ids == n_graphs:
        return True
    numbers = [int(cell) for cell in table[match.column]]
    matched_numbers = {numbers[row] for rows in match.rows for row in rows}
    return n_matched == n_graphs and min(numbers) in matched_numbers


def _holds_ids(table: pd.DataFrame, column: str) -> bool:
    """Whether it tells the subjects, where no graph's id can show that."""
    cells = table[column]
    if _MEASURE.fullmatch(column) or (_counts_rows(cells) and not _is_headed(table, column)):
        return False
    if _is_headed(table, column) or (_ID_HEADING.fullmatch(column) and cells.is_unique):
        return True
    are_codes = all(re.fullmatch(r"\d{4,}", cell) or text.is_word(cell) for cell in cells)
    is_first = column == table.columns[0] or _is_row_counter(table, table.columns[0])
    return is_first and are_codes and cells.is_unique and len(cells) > 2


def _may_hold_ids(table: pd.DataFrame, column: str) -> bool:
    """Short numbers under any other heading are measurements, and would match by chance."""
    if _MEASURE.fullmatch(column):
        return False
    if column == table.columns[0] or _ID_HINT.search(column):
        return True
    cells = table[column].to_numpy()[:_CELLS_CHECKED]
    return all(_LONG_ID.fullmatch(cell) for cell in cells if cell)


def _is_unnamed(table: pd.DataFrame, column: str) -> bool:
    """Whether the file gave it no heading."""
    return column == table.attrs.get(sheets.UNNAMED)


def _is_headed(table: pd.DataFrame, column: str) -> bool:
    """Whether its heading, or BIDS's prefix on its values, says that it holds ids."""
    if _ID.fullmatch(column) and not _is_unnamed(table, column):
        return True
    return table[column].iat[0].startswith(("sub-", "sub."))


def _is_row_counter(table: pd.DataFrame, column: str) -> bool:
    has_such_heading = bool(_COUNTER.fullmatch(column)) or _is_unnamed(table, column)
    return has_such_heading and _counts_rows(table[column], any_order=True)


def _counts_rows(cells: pd.Series, any_order: bool = False) -> bool:
    """Whether they are 0, 1, 2, ... or 1, 2, 3, ... A sorted frame's index has `any_order`."""
    counting = [str(number) for number in range(len(cells) + 1)]
    found = sorted(cells, key=lambda cell: (len(cell), cell)) if any_order else cells.tolist()
    return found in (counting[:-1], counting[1:])
