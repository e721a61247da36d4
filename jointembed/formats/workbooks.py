"""The cells of an xlsx file's first visible sheet, as Excel shows them.

It is streamed: a sheet's whole range, out to its furthest cell, may have billions of cells.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import iterparse

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from jointembed.errors import InputError, listing
from jointembed.formats import compression

# A higher limit admits larger sheets, which openpyxl takes minutes and gigabytes to read.
_MOST_CELLS = 2**24
_TOO_MANY_CELLS = f"It spans over {_MOST_CELLS:,} cells. Save the table as CSV."
# Of each sheet, to tell whether it is like the first. More rows allow longer titles.
_ROWS_COMPARED = 40
_CELLS_COMPARED = 8


class _CellRange(NamedTuple):
    """Its first and last column and row, counted from 1."""

    left: int
    top: int
    right: int
    bottom: int


def read_sheet(path: str, alone: bool = False) -> dict[int, list[str]]:
    """The rows that have a value, by number. If it must be `alone`, no sheet may be like it."""
    # A workbook is a zip archive, which takes far less to unpack than openpyxl takes to read.
    for _, member in compression.zip_members(path, remedy="save the sheet as CSV"):
        while member.read(2**20):
            pass
    reader = ExcelReader(path, read_only=True, data_only=True, keep_links=False)
    with closing(reader.archive):
        reader.read()
        sheets = [sheet for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"]
        if not sheets:  # openpyxl knows none in the strict variant of the format
            raise InputError("No sheet is found in it. Save it as an ordinary workbook, or as CSV.")
        for sheet in sheets:  # or every row would be as long as the file claims the longest is
            sheet.reset_dimensions()
        if alone:
            _refuse_sheets_alike(sheets)
        rows = _rows(sheets[0])
        links = {entry.name: link for entry, link in reader.parser.find_sheets()}
        merged = list(_merged_ranges(reader.archive.open(links[sheets[0].title].target)))
    # A range that spans columns is a title.
    columns = [each for each in merged if each.left == each.right and each.top in rows]
    if sum(each.left * min(each.bottom - each.top, len(rows)) for each in columns) > _MOST_CELLS:
        raise InputError(_TOO_MANY_CELLS)
    for column in columns:
        _fill_down(rows, column)
    return rows


def _refuse_sheets_alike(sheets: list[Any]) -> None:
    """Sheets that begin much as the first does hold more graphs or events, which would be lost."""
    first, *others = map(_beginning, sheets)
    alike = [
        sheet.title
        for sheet, other in zip(sheets[1:], others, strict=True)
        if 2 * (first & other).total() >= max(first.total(), other.total(), 1)
    ]
    if alike:
        raise InputError(
            f"Only its first sheet would be read, and not those like it: {listing(alike)}. Save "
            "each as a file of its own, or hide those that you do not want."
        )


def _beginning(sheet: Any) -> Counter[str]:
    """The first row of several values, without its first cell.

    Only headings keep their words. Numbers are all alike, and so are names that recur below.
    """
    rows = islice(sheet.iter_rows(values_only=True), _ROWS_COMPARED)
    filled = [[value for value in row if value is not None] for row in rows]
    top, *below = [row for row in filled if row[1:]] or [[]]
    names = {value for row in below for value in row[:2]}
    return Counter(
        value.casefold() if isinstance(value, str) and value not in names else ""
        for value in top[1 : _CELLS_COMPARED + 1]
    )


def _rows(sheet: Any) -> dict[int, list[str]]:
    rows = {}
    n_cells = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        n_cells += len(cells) + 1  # an empty row takes time too
        if n_cells > _MOST_CELLS:
            raise InputError(_TOO_MANY_CELLS)
        row = [_as_shown(cell) for cell in cells]
        if any(row):
            rows[number] = row
    return rows


def _as_shown(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":  # an error, such as #DIV/0!
        return ""
    return str(cell.value).removesuffix(".0") if cell.data_type == "n" else str(cell.value)


def _fill_down(rows: dict[int, list[str]], merged: _CellRange) -> None:
    """Give the value of a merged column, which only its top cell holds, to all its rows."""
    column = merged.left - 1
    top_row = rows[merged.top]
    if column >= len(top_row) or not top_row[column]:
        return
    last = min(merged.bottom, merged.top + len(rows))  # a range may reach the sheet's end
    for number in range(merged.top + 1, last + 1):
        if number in rows:
            row = rows[number]
            row += [""] * (column + 1 - len(row))
            row[column] = top_row[column]


def _merged_ranges(sheet: IO[bytes]) -> Iterator[_CellRange]:
    """From the sheet's XML, since openpyxl's stream leaves these out.

    That stream also gives a formula without a value as an empty cell, so those are refused here.
    It has read the sheet already, and has refused any XML entities.
    """
    for _, element in iterparse(sheet):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            yield _CellRange(*range_boundaries(element.attrib["ref"]))
        elif tag == "c" and _is_uncalculated(element):
            raise InputError(
                f"The formula in its cell {element.get('r')} has never been calculated. "
                "Open the file in a spreadsheet program, and save it."
            )
        elif tag == "row":
            element.clear()


def _is_uncalculated(cell: Any) -> bool:
    """Whether it has a formula <f> of the type number, and no value <v>."""
    has_formula = cell.find("{*}f") is not None
    return has_formula and cell.get("t", "n") == "n" and not cell.findtext("{*}v")
