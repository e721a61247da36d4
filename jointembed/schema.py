"""What every stored dataset shares: its version, its labels and its main table."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.version import __version__

FORMAT_VERSION = 1

# For each kind of result, the variables of its main table; those that a result lacks are skipped.
TABLES = {
    "embedding": ("loadings", "features", "residual"),
    "regression": ("coefficient", "standard_error", "t_statistic", "term_p_value"),
    "classification": ("predicted", "observed"),
    "interpretation": ("vertex_score",),
    "linkpred": (
        "auroc",
        "average_precision",
        "mse",
        "accuracy",
        "precision",
        "recall",
        "normalized_entropy",
        "reason",
    ),
    "edges": ("top_source", "top_target", "top_score"),
}

# Names that a covariate may not take, because collections and fits use them.
_RESERVED = frozenset(
    {"graph", "vertex", "row", "col", "pair", "edges", "weights", "component", "feature"}
    | {"components", "energy", "total_weight", "undetermined", *TABLES["embedding"]}
)


def identity(kind: str) -> dict[str, Any]:
    """The attributes that mark a dataset as jointembed's."""
    return {
        "software": "jointembed",
        "software_version": __version__,
        "format_version": FORMAT_VERSION,
        "kind": kind,
    }


def coordinate_name(column: Hashable) -> str:
    """A table's column as a variable name that xarray can store: no spaces or slashes."""
    name = re.sub(r"^(\.|__)|[\s/\\\x00-\x1f]|^zarr\.json$", "_", str(column)) or "_"
    return f"{name}_" if name in _RESERVED else name


def with_labels(dataset: xr.Dataset, dim: str, table: pd.DataFrame) -> xr.Dataset:
    """Attach a table's index and columns as coordinates along `dim`.

    A column whose name is taken gets a trailing underscore. Missing text is stored as "".
    """
    coords = {dim: (dim, _plain(table.index.to_series()))}
    for column in table.columns:
        name = coordinate_name(column)
        while name in dataset.variables or name in dataset.dims or name in coords:
            name += "_"
        coords[name] = (dim, _plain(table[column]))
    return dataset.assign_coords(coords)


def labels(dataset: xr.Dataset, dim: str) -> pd.DataFrame:
    """The table that `with_labels` attached, with NaN for missing text."""
    columns = {
        name: pd.Series(_plain(pd.Series(coord.values))).replace("", np.nan).to_numpy()
        for name, coord in dataset.coords.items()
        if coord.dims == (dim,) and name != dim
    }
    index = pd.Index(_plain(pd.Series(dataset[dim].values)), name=dim)
    return pd.DataFrame(columns, index=index)


def _plain(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
    return column.astype(str).where(column.notna(), "").to_numpy(object)
