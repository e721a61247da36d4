"""Results as tables for spreadsheets."""

import re
from typing import Any

import pandas as pd
import xarray as xr

from jointembed.verbs import BY_KIND

# These dimensions spread across columns; the others run down the rows.
_SPREAD_DIMS = ("component", "feature", "class", "axis")
# How the tables of `score` and `table`, and those that may have only one variable, begin.
_OTHER_OPENINGS = (
    ["graph", "source", "target", "score"],
    ["graph", "features_1"],
    ["graph", "predicted"],
    ["target", "pair_from", "pair_to"],
    ["target", "row_group", "col_group"],
)


def main_table(result: xr.Dataset) -> pd.DataFrame:
    """The variables that are declared as `csv`, then the covariates.

    The first of those variables that the result has decides what a row is. Any that run along
    another dimension are left out.
    """
    declared = [
        variable.name for variable in BY_KIND[result.attrs["kind"]].variables if variable.csv
    ]
    # xarray makes a coordinate of a variable that has a dimension's name, as `community` does.
    own = {*result.data_vars, *result.dims}
    variables = [result[name] for name in dict.fromkeys(declared) if name in own]
    if "community" in declared:
        result = result.drop_vars("community")
        variables = [variable.drop_vars("community") for variable in variables]
    columns: dict[str, xr.DataArray] = {}
    for variable in variables:
        if variable.dims[0] == variables[0].dims[0]:
            columns |= _as_columns(variable)

    clashes = columns.keys() & result.coords.keys()  # as of a covariate that is called loadings_1
    if clashes:
        name = min(clashes)
        free_name = f"{name}_"
        while free_name in columns or free_name in result.variables:
            free_name += "_"
        return main_table(result.rename({name: free_name}))

    row_dims = list(dict.fromkeys(dim for column in columns.values() for dim in column.dims))
    table = xr.Dataset(columns).to_dataframe(dim_order=row_dims)
    covariates = [name for name in table if name not in columns]
    # Listed pairs are only numbered, which would say nothing.
    return table[[*columns, *covariates]].reset_index(drop=row_dims == ["pair"])


def _as_columns(variable: xr.DataArray) -> dict[str, xr.DataArray]:
    """One column, or one for each component, feature or class, such as `loadings_1`."""
    for dim in _SPREAD_DIMS:
        if dim in variable.dims:
            suffixes = variable[dim].values if dim == "class" else range(1, variable.sizes[dim] + 1)
            return {
                f"{variable.name}_{suffix}": variable.isel({dim: position}, drop=True)
                for position, suffix in enumerate(suffixes)
            }
    return {str(variable.name): variable}


def is_main_table(header: list[str]) -> bool:
    """Whether a CSV header is that of a table of jointembed's, which --overwrite may replace.

    One of our names could be a user's column by chance. So it takes two of one kind of result,
    under a first column that those run along.
    """
    if not header:
        return False
    first = header[0]
    names = {re.sub(r"_\d+$", "", name) for name in header}
    if first == "graph" and len(names & {"top_source", "top_target", "top_score"}) >= 2:
        return True  # of `edges`
    if first == "vertex" and "vertex_score" in names:
        return True  # of `interpret`, which may have no other
    if any(header[: len(opening)] == opening for opening in _OTHER_OPENINGS):
        return True
    if first == "pair":
        return False  # we leave that column out
    for verb in BY_KIND.values():
        in_table = {v.name for v in verb.variables if v.csv and v.dim_names[0] == first}
        if len(names & in_table) >= 2:
            return True
    return False


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which no text can be taken for a formula."""
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_as_text)
    # With this line ending a name that holds either character is quoted, and starts no new row.
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    could_be_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if could_be_formula else value
