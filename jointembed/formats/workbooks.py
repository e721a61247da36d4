"""The cells of an xlsx file's first visible sheet, as Excel shows them."""

from contextlib import closing
from typing import Any

import openpyxl
import pandas as pd

from jointembed.errors import InputError


def read_sheet(path: str) -> list[list[str]]:
    # Only a full load knows of merged cells, and only a streaming one skips empty ranges quickly.
    sheet = next(s for s in openpyxl.load_workbook(path).worksheets if s.sheet_state == "visible")
    _require_computed(path, sheet)
    table = pd.read_excel(
        path, sheet.title, header=None, dtype=str, na_filter=False, engine="openpyxl"
    ).fillna("")  # errors such as #N/A
    for merged in sheet.merged_cells.ranges:
        top, column = merged.min_row - 1, merged.min_col - 1
        if merged.min_col == merged.max_col and top < len(table) and column < table.shape[1]:
            table.iloc[top : merged.max_row, column] = table.iat[top, column]
    return table.to_numpy().tolist()


def _require_computed(path: str, sheet: Any) -> None:
    """Programs write formulas without their results, which would read as empty cells."""
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as results:
        values = results[sheet.title]
        values.reset_dimensions()
        for cell in (cell for row in values.iter_rows() for cell in row):
            blank = cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
            if blank and sheet[cell.coordinate].data_type == "f":
                raise InputError(
                    f"The formula in its cell {cell.coordinate} has never been calculated. "
                    "Open the file in a spreadsheet program, and save it."
                )
