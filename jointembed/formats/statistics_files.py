"""The cells of a Stata or SPSS file, through pyreadstat, which comes with the `formats` extra."""

from typing import Any

import numpy as np
import pandas as pd

from jointembed.errors import InputError, require_extra
from jointembed.formats import compression
from jointembed.formats.limits import Unpacked

ENDINGS = ("dta", "sav", "zsav")
_MOST_CELLS = 2**24  # each becomes a text, which takes about 60 bytes


def read_rows(path: str, ending: str) -> dict[int, list[str]]:
    """The variables' names as row 1, and then the cases. Every kind of missing value is empty."""
    require_extra("pyreadstat", "formats", "Reading Stata and SPSS files")
    import pyreadstat  # it is optional

    read = pyreadstat.read_dta if ending == "dta" else pyreadstat.read_sav
    name = compression.unpacked_name(path)
    try:
        with compression.open_bytes(path) as file, compression.copied(file, name, path) as copy:
            _, about = read(copy, metadataonly=True)
            # A file need not say how many cases it has, so they are counted again.
            _check_size(about, max(about.number_rows or 0, 0), path)
            most_rows = _MOST_CELLS // (about.number_columns or 1)
            table, about = read(copy, row_limit=most_rows + 1)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        program = "Stata" if ending == "dta" else "SPSS"
        raise InputError(f"It cannot be read as {program}'s: {error}. Save it as CSV.") from None
    _check_size(about, len(table), path)
    columns = [[name, *_as_shown(table[name], about)] for name in table]
    return {number: list(row) for number, row in enumerate(zip(*columns, strict=True), 1)}


def _check_size(about: Any, n_rows: int, path: str) -> None:
    n_cells = n_rows * about.number_columns
    if n_cells > _MOST_CELLS:
        raise InputError(f"It has over {_MOST_CELLS:,} cells. Save the columns that you need.")
    row_bytes = sum(about.variable_storage_width.values())
    unpacked = Unpacked(compression.stored_bytes(path))
    unpacked.add(n_rows * row_bytes, n_records=n_cells // 4)


def _as_shown(column: pd.Series, about: Any) -> list[str]:
    """A variable's value labels, if every value has one.

    Labels on only some values, such as the two ends of a scale, leave it a column of numbers.
    """
    given = column.dropna()
    labels = about.variable_value_labels.get(column.name, {})
    if labels and set(given) - {""} <= labels.keys():
        texts = given.map(lambda value: labels.get(value, ""))
    elif given.dtype.kind == "f":
        is_single = about.readstat_variable_types[column.name] == "float"
        numbers = given.to_numpy(np.float32 if is_single else float)  # so that 0.1 stays 0.1
        texts = pd.Series([str(number).removesuffix(".0") for number in numbers], given.index)
    else:
        texts = given.map(str)
    return texts.astype(object).reindex(column.index, fill_value="").tolist()
