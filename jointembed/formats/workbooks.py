"""The cells of an xlsx file's first visible sheet, as Excel shows them.

It is streamed: a sheet's whole range, out to its furthest cell, may have billions of cells.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any

from defusedxml.ElementTree import iterparse
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from jointembed.errors import InputError

_MOST_BYTES = 2**28
_MOST_CELLS = 2**24


def read_sheet(path: str) -> dict[int, list[str]]:
    """The rows that have a value, by number."""
    reader = ExcelReader(path, read_only=True, data_only=True, keep_links=False)
    with closing(reader.archive) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise InputError(f"It unpacks to over {_MOST_BYTES >> 20} MB. Save the sheet as CSV.")
        reader.read()
        sheet = next(each for each in reader.wb.worksheets if each.sheet_state == "visible")
        sheet.reset_dimensions()
        rows, count = {}, 0
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if (count := count + len(cells) + 1) > _MOST_CELLS:
                raise InputError(f"It spans over {_MOST_CELLS:,} cells. Save the table as CSV.")
            if cells and any(row := list(map(_as_shown, cells))):
                rows[number] = row
        part = next(link for own, link in reader.parser.find_sheets() if own.name == sheet.title)
        merged = list(_merged_ranges(archive.open(part.target)))
    for left, top, right, bottom in merged:
        if left == right and (value := rows.get(top, [])[left - 1 : left]) not in ([], [""]):
            for row in (
                rows[at] for at in range(top, min(bottom, top + len(rows)) + 1) if at in rows
            ):
                row[:] = [*[*row, *[""] * left][: left - 1], *value, *row[left:]]
    return rows


def _as_shown(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":  # as #DIV/0! is
        return ""
    return str(cell.value).removesuffix(".0") if cell.data_type == "n" else str(cell.value)


def _merged_ranges(sheet: IO[bytes]) -> Iterator[Any]:
    """openpyxl's stream leaves these out, and gives an uncalculated formula as an empty cell."""
    for _, element in iterparse(sheet):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            yield range_boundaries(element.attrib["ref"])
        elif tag == "c" and element.find("{*}f") is not None:
            if element.get("t", "n") == "n" and not element.findtext("{*}v"):
                raise InputError(
                    f"The formula in its cell {element.get('r')} has never been calculated. "
                    "Open the file in a spreadsheet program, and save it."
                )
        elif tag == "row":
            element.clear()
