"""Spreadsheets, Parquet and netCDF files as CSV, so that one reader serves every table."""

import csv
import io
from collections.abc import Callable
from itertools import islice
from typing import IO, Any, NamedTuple

import pandas as pd

from jointembed.errors import InputError, require_extra
from jointembed.formats import netcdf
from jointembed.formats.compression import stored_bytes
from jointembed.formats.delimited import headings
from jointembed.formats.delimited.header import without_margins
from jointembed.formats.limits import Unpacked
from jointembed.formats.text import are_counting

_ROWS_AT_ONCE = 2**13  # of a Parquet file; more convert faster, and take more memory


def _write_sheet(path: str, file: IO[bytes]) -> None:
    """Each row goes on the line of its number."""
    from jointembed.formats import workbooks  # openpyxl is slow to import

    rows = without_margins(workbooks.read_sheet(path, alone=True))
    width = max(map(len, islice(rows.values(), 100)))  # a sheet leaves out a row's empty end
    unpacked = Unpacked(stored_bytes(path), "save the sheet as CSV")
    unpacked.add(width * len(rows))
    content = io.StringIO()
    writer = csv.writer(content)
    for number in range(1, max(rows) + 1):
        row = rows.get(number, [])
        writer.writerow(row and row + [""] * (width - len(row)))
    file.write(content.getvalue().encode())


def _write_parquet(path: str, file: IO[bytes]) -> None:
    require_extra("pyarrow", "formats", "Reading Parquet")
    import pyarrow as pa
    from pyarrow import csv as arrow_csv
    from pyarrow import parquet

    unpacked = Unpacked(stored_bytes(path), "save the table as CSV")
    try:
        about = parquet.read_metadata(path)
        groups = map(about.row_group, range(about.num_row_groups))
        unpacked.add(sum(group.total_byte_size for group in groups), n_records=about.num_rows)
        # Each text is then held once, until its repeats have been counted.
        with parquet.ParquetFile(path, read_dictionary=range(about.num_columns)) as table:
            schema = table.schema_arrow
            names = [field.name for field in schema if not pa.types.is_nested(field.type)]
            # pandas puts a frame's index last. In CSV it is first, and may have no heading.
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            names.sort(key=lambda name: name not in index)
            header = ["" if name.startswith("__index_level_") else name for name in names]
            for number, batch in enumerate(table.iter_batches(_ROWS_AT_ONCE, columns=names)):
                unpacked.add(sum(map(_bytes_as_text, batch.columns)))
                options = arrow_csv.WriteOptions(include_header=number == 0)
                arrow_csv.write_csv(batch.select(names).rename_columns(header), file, options)
    except pa.ArrowException as error:
        raise InputError(f"It cannot be read as a Parquet table: {error}") from None


def _bytes_as_text(column: Any) -> int:
    """At least. A text counts each time that it is repeated."""
    import pyarrow as pa
    from pyarrow import compute

    if not pa.types.is_dictionary(column.type):
        return len(column)
    lengths = compute.binary_length(column.dictionary.cast(pa.large_string()))
    return len(column) + (compute.sum(lengths.take(column.indices)).as_py() or 0)


def _write_netcdf(path: str, file: IO[bytes]) -> None:
    with netcdf.opened(path) as groups:
        columns = netcdf.table_columns(groups)
        if len(columns) < 2:
            raise InputError("It holds no table, which is several variables along one dimension.")
        table = pd.DataFrame({name: netcdf.values_of(each) for name, each in columns.items()})
    # The dimension's own variable is like a frame's index: it comes first, and may only count.
    index = str(next(iter(columns.values())).dims[0])
    if index in table:
        cells = table.pop(index)
        is_named = any(headings.columns_for([index], end) for end in headings.ENDS)
        if is_named or headings.is_time(index) or not are_counting(cells.astype(str).tolist()):
            table.insert(0, index, cells)
    table.to_csv(file, index=False)


class Converter(NamedTuple):
    write_as_csv: Callable[[str, IO[bytes]], None]
    options: dict[str, str]  # those of an import that hold for what it writes


_CSV = {"separator": "comma", "comments": "no"}
_SHEET = Converter(_write_sheet, _CSV)
_PARQUET = Converter(_write_parquet, _CSV | {"header": "yes", "decimal": "point"})
# By the ending of a file's name.
CONVERTERS = {"xlsx": _SHEET, "xlsm": _SHEET, "parquet": _PARQUET, "pq": _PARQUET}
CONVERTERS |= dict.fromkeys(["nc", "nc4"], Converter(_write_netcdf, _PARQUET.options))
