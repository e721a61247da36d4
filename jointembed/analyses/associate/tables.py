"""An association's vertices, groups or edges, as one table for a spreadsheet."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.associate.reading import require_places, strongest_vertices
from jointembed.errors import InputError
from jointembed.graphs.recorded import recorded_space
from jointembed.verbs import BY_KIND


def table_of(result: xr.Dataset, rows: str) -> pd.DataFrame:
    """A row for each target and each of the "vertices", "groups" or "edges", strongest first."""
    require_places(result)
    if "target" in result.dims:
        traits = [result.isel(target=position) for position in range(result.sizes["target"])]
    else:
        traits = [result]
    make = {"vertices": _vertices, "groups": _groups, "edges": _edges}[rows]
    tables = {trait["target"].item(): make(trait) for trait in traits}
    table = pd.concat(tables, names=["target"]).reset_index("target").reset_index(drop=True)
    return table.assign(weights=result.attrs["weights"])


def group_pairs(trait: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of every two groups that have a pair between them, each two once."""
    has_pairs = trait["group_mean"].notnull().values
    rows, cols = np.nonzero(np.triu(has_pairs) if recorded_space(trait).symmetric else has_pairs)
    return rows, cols


def _vertices(trait: xr.Dataset) -> pd.DataFrame:
    """With the columns of the vertex table last."""
    labels = schema.labels(trait, "vertex")
    table = pd.DataFrame(_columns(trait, "vertex_"), labels.index)
    table = table.join(labels.rename(columns={name: f"{name}_" for name in table.columns}))
    return table.iloc[strongest_vertices(trait)].reset_index()


def _groups(trait: xr.Dataset) -> pd.DataFrame:
    if "group_sum" not in trait.data_vars:
        raise InputError(
            "These vertices have no groups. Import the graphs with --vertices FILE, and name its "
            "column of groups in `associate --by`."
        )
    rows, cols = group_pairs(trait)
    columns = {"row_group": trait["row_group"].values[rows]}
    columns["col_group"] = trait["col_group"].values[cols]
    for name, matrix in _columns(trait, "group_").items():
        columns[name] = matrix[rows, cols]
    table = pd.DataFrame(columns).assign(contrast=trait["contrast"].item())
    if "group_statistic" not in table:
        return table
    return table.sort_values("group_statistic", ascending=False, kind="stable")


def _edges(trait: xr.Dataset) -> pd.DataFrame:
    """All pairs that vary, strongest first."""
    if "pair" not in trait.dims:
        raise InputError("This association lists only its strongest edges. Run `associate` again.")
    columns = {name: trait[name].values for name in ("pair_from", "pair_to")}
    columns |= _columns(trait, "pair_")
    low, high = columns.pop("pair_effect_interval").T
    columns |= {"pair_shrunk_effect_low": low, "pair_shrunk_effect_high": high}
    return pd.DataFrame(columns).sort_values("pair_statistic", ascending=False, kind="stable")


def _columns(trait: xr.Dataset, prefix: str) -> dict[str, np.ndarray]:
    """The variables with this prefix, in an order that does not depend on how they were stored."""
    names = [each.name for each in BY_KIND["association"].variables if each.name.startswith(prefix)]
    return {name: trait[name].values for name in names if name in trait.data_vars}
