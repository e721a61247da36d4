"""Results as tables for spreadsheets."""

import itertools
import re
from typing import Any

import pandas as pd
import xarray as xr

from jointembed.verbs import BY_KIND, VERBS

# These dimensions spread across columns; the others run down the rows.
_SPREAD = ("component", "feature", "class")


def main_table(result: xr.Dataset) -> pd.DataFrame:
    """The variables that the result's verb lists as its `table`, then the covariates."""
    names = [name for name in BY_KIND[result.attrs["kind"]].table if name in result.data_vars]
    columns = {}
    for name in (name for name in names if result[name].dims[0] == result[names[0]].dims[0]):
        variable = result[name]
        if spread := next((dim for dim in _SPREAD if dim in variable.dims), None):
            numbers = range(1, variable.sizes[spread] + 1)
            for position, label in enumerate(
                result[spread].values if spread == "class" else numbers
            ):
                columns[f"{name}_{label}"] = variable.isel({spread: position}, drop=True)
        else:
            columns[str(name)] = variable
    taken = {*columns, *result.variables}
    for name in columns.keys() & result.coords.keys():  # as a covariate called loadings_1 is
        free = next(name + "_" * k for k in itertools.count(1) if name + "_" * k not in taken)
        return main_table(result.rename({name: free}))
    dims = list(dict.fromkeys(dim for column in columns.values() for dim in column.dims))
    table = xr.Dataset(columns).to_dataframe(dim_order=dims)
    return table[[*columns, *(name for name in table if name not in columns)]].reset_index(
        drop=dims == ["pair"]
    )


def is_main_table(header: list[str]) -> bool:
    """Whether a CSV header is one that `main_table` gives."""
    stems = {re.sub(r"_\d+$", "", name) for name in header}
    tables = [verb.table for verb in VERBS if verb.table and header[:1] == [verb.rows]]
    known = any(len(stems.intersection(names)) >= min(2, len(names)) for names in tables)
    known |= header[:4] == ["graph", "source", "target", "score"]
    alone = ["graph", "features_1"], ["graph", "predicted"]  # these tables may lack the rest
    return known or header[:2] in alone or (header[:1] == ["vertex"] and "vertex_score" in stems)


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
