"""Results as tables for spreadsheets."""

import re
from typing import Any

import pandas as pd
import xarray as xr

from jointembed.schema import TABLES

# These dimensions spread across columns; the others run down the rows.
_SPREAD = ("component", "feature")
_FIRST_COLUMNS = ("graph", "term", "vertex")


def main_table(result: xr.Dataset) -> pd.DataFrame:
    """The variables that `schema.TABLES` lists for this kind (else all), then the covariates."""
    names = [name for name in TABLES.get(result.attrs["kind"], result.data_vars) if name in result]
    columns = {}
    for name in names:
        variable = result[name]
        if spread := next((dim for dim in _SPREAD if dim in variable.dims), None):
            for position in range(variable.sizes[spread]):
                columns[f"{name}_{position + 1}"] = variable.isel({spread: position}, drop=True)
        else:
            columns[str(name)] = variable
    dims = list(dict.fromkeys(dim for column in columns.values() for dim in column.dims))
    table = xr.Dataset(columns).to_dataframe(dim_order=dims)
    return table[[*columns, *(name for name in table if name not in columns)]].reset_index()


def is_main_table(header: list[str]) -> bool:
    """Whether a CSV header is one that `main_table` gives."""
    stems = {re.sub(r"_\d+$", "", name) for name in header}
    known = any(len(stems.intersection(names)) >= min(2, len(names)) for names in TABLES.values())
    return (known or "features_1" in header) and header[0] in _FIRST_COLUMNS


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which no text can be taken for a formula."""
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_as_text)
    # With this line ending a name that holds either character is quoted, and starts no new row.
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    risky = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if risky else value
