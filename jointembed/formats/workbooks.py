"""The cells of an xlsx file's first visible sheet, as Excel shows them.

It is streamed: a sheet's whole range, out to its furthest cell, may have billions of cells.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any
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
        if alone and len(sheets) > 1:
            _refuse_sheets_alike(sheets)
        rows = _rows(sheets[0])
        links = {entry.name: link for entry, link in reader.parser.find_sheets()}
        merged = list(_merged_ranges(reader.archive.open(links[sheets[0].title].target)))
    # A range that spans columns is a title. One may reach the sheet's end.
    columns = [
        (left - 1, top, min(bottom, top + len(rows)))
        for left, top, right, bottom in merged
        if left == right and top in rows and any(rows[top][left - 1 : left])
    ]
    if sum((column + 1) * (bottom - top) for column, top, bottom in columns) > _MOST_CELLS:
        raise InputError(_TOO_MANY_CELLS)
    for column, top, bottom in columns:  # only the top cell holds the value of them all
        for row in filter(None, map(rows.get, range(top + 1, bottom + 1))):
            row += [""] * (column + 1 - len(row))
            row[column] = rows[top][column]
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


def _merged_ranges(sheet: IO[bytes]) -> Iterator[tuple[int, int, int, int]]:
    """Their left, top, right and bottom, from the sheet's XML: openpyxl's stream lacks them.

    That stream also gives a formula <f> without a value <v> as empty, so those are refused here.
    It has read the sheet already, and has refused any XML entities.
    """
    for _, element in iterparse(sheet):
        tag = element.tag.rpartition("}")[2]
        is_number = tag == "c" and element.get("t", "n") == "n"
        if tag == "mergeCell":
            yield range_boundaries(element.attrib["ref"])
        elif is_number and element.find("{*}f") is not None and not element.findtext("{*}v"):
            raise InputError(
                f"The formula in its cell {element.get('r')} has never been calculated. "
                "Open the file in a spreadsheet program, and save it."
            )
        elif tag == "row":
            element.clear()
