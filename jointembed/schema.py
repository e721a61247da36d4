"""What every stored dataset shares: its version, and the labels of its graphs and vertices."""

import json
import re
import unicodedata
import zlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import sides
from jointembed.errors import InputError, suggestion
from jointembed.version import __version__

_LONGEST_NAME_BYTES = 255  # Zarr makes a folder of a variable's name, and disks allow no more
# Sums between groups take the square of their number, so a higher limit allows larger results.
_MOST_GROUPS = 500
# A column with more values is not taken for a grouping unless it is named. A higher limit finds
# finer atlases, and mistakes more columns of names for groups.
_MOST_DEFAULT_GROUPS = 12

# What a stored name cannot hold: a leading dot or two underscores, white space, slashes,
# control characters, and the name of Zarr's own metadata.
_NOT_IN_NAMES = re.compile(r"^(\.|__)|[\s/\\\x00-\x1f\x7f]|^zarr\.json$")
# netCDF wants a name to begin with a letter, a digit or an underscore.
_BEFORE_LEADING_SIGN = re.compile(r"^(?=[!-/:-@\[-^`{-~])")
_LETTER = r"[^\W\d]"

# Names that a covariate may not take, because collections and fits use them.
_RESERVED = frozenset(
    {"graph", "vertex", "row", "col", "pair", "edges", "weights", "component", "feature"}
    | {"components", "energy", "total_weight", "undetermined", "loadings", "features", "residual"}
    | {"position_of_graph", "position_of_vertex"}
)


def format_version(attrs: Mapping[str, Any]) -> int:
    """The format in which a dataset with these attributes is stored.

    Format 3 is format 2 with rectangles. Only bipartite graphs and their results have it, so that a
    release that would take those for squares refuses them, and still opens the rest.
    """
    return 3 if attrs.get("bipartite") else 2


def identity(kind: str, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that mark a dataset as jointembed's, given those of its space."""
    return {
        "software": "jointembed",
        "software_version": __version__,
        "format_version": format_version(attrs),
        "kind": kind,
    }


def settings(result: xr.Dataset) -> dict[str, Any]:
    """The settings that a result was made with."""
    return json.loads(result.attrs.get("settings", "{}"))


def embedding_settings(result: xr.Dataset) -> dict[str, Any]:
    """Those of a fit, or of the fit that an analysis was made from."""
    return json.loads(result.attrs.get("embedding_settings", "{}")) or settings(result)


def coordinate_name(column: Hashable) -> str:
    """A table's column as a variable name that xarray can store: no spaces or slashes.

    A sign at its start is kept behind an underscore, so that #n and %n stay two names.
    """
    name = _NOT_IN_NAMES.sub("_", unicodedata.normalize("NFC", str(column))) or "_"
    name = _BEFORE_LEADING_SIGN.sub("_", name)
    encoded = name.encode()
    if len(encoded) > _LONGEST_NAME_BYTES:  # the checksum tells apart names that begin alike
        name = f"{encoded[:200].decode(errors='ignore')}_{zlib.crc32(encoded):08x}"
    return f"{name}_" if name in _RESERVED else name


def with_labels(dataset: xr.Dataset, dim: str, table: pd.DataFrame) -> xr.Dataset:
    """Attach a table's index and columns as coordinates along `dim`.

    A column whose name is taken gets a trailing underscore. Missing text is stored as "".
    """
    coords = {dim: (dim, _storable(table.index.to_series()))}
    for column in table.columns:
        name = coordinate_name(column)
        while name in dataset.variables or name in dataset.dims or name in coords:
            name += "_"
        coords[name] = (dim, _storable(table[column]))
    return dataset.assign_coords(coords)


def labels(dataset: xr.Dataset, dim: str) -> pd.DataFrame:
    """The table that `with_labels` attached, with NaN for missing text."""
    columns = {
        name: _with_nan(coord.values)
        for name, coord in dataset.coords.variables.items()
        if coord.dims == (dim,) and name != dim
    }
    index = pd.Index(_storable(pd.Series(dataset[dim].values)), name=dim)
    return pd.DataFrame(columns, index=index)


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """A column of covariates or of the vertex table, by the name that its user knows."""
    stored = coordinate_name(name)
    for candidate in (stored, f"{stored}_", name):
        if candidate in table:
            return table[candidate]
    of_vertices = table.index.name == "vertex"
    if "," in name and all(part.strip() in table for part in name.split(",")):
        remedy = "Name one at a time, as in --adjust Age --adjust Sex."
    elif of_vertices and name.lower().endswith(".csv"):
        remedy = "For communities, give their .zarr or .nc result. Import a table with --vertices."
    elif len(table.columns):
        remedy = suggestion(name, table.columns)
    elif of_vertices:
        remedy = "The vertices have no attributes: import the graphs with --vertices FILE."
    else:
        remedy = "The graphs have none: give a table of them with --covariates FILE."
    noun = "vertex attribute" if of_vertices else "covariate"
    raise InputError(f"There is no {noun} '{name}'. {remedy}")


def vertex_sides(vertices: pd.DataFrame) -> pd.Series:
    """The side of each vertex of bipartite graphs.

    The names tell. Once a user has renamed the vertices, their column of sides does.
    """
    found = pd.Series(list(map(sides.side_of, vertices.index)), vertices.index, name=sides.COLUMN)
    return column(vertices, sides.COLUMN) if found.hasnans else found


def is_left(dataset: xr.Dataset) -> np.ndarray:
    """(vertex,): a mask of the left vertices of bipartite graphs."""
    return (vertex_sides(labels(dataset, "vertex")) == sides.LEFT).to_numpy()


def vertex_groups(
    vertices: pd.DataFrame, by: str | None, bipartite: bool = False
) -> pd.Series | None:
    """The column `by` of the vertex table, or else the first that looks like a grouping.

    A column of bipartite graphs often describes one side only. The other side is then one group.
    """
    if not bipartite:
        return _grouping(vertices, by)
    side_of_vertex = vertex_sides(vertices)
    if by is None:  # every pair joins the two sides, so as groups those would say nothing
        vertices = vertices.drop(columns=list(filter(_is_of_sides, vertices.columns)))
    groups = _grouping(vertices, by)
    if groups is None:
        return None
    in_bare_side = groups.groupby(side_of_vertex).transform("count") == 0
    if not in_bare_side.any():
        return groups
    as_text = groups.convert_dtypes().astype("string").to_numpy(object, na_value=np.nan)
    return pd.Series(
        np.where(in_bare_side, side_of_vertex, as_text), groups.index, name=groups.name
    )


def _grouping(vertices: pd.DataFrame, by: str | None) -> pd.Series | None:
    if by is None:
        most = min(_MOST_DEFAULT_GROUPS, len(vertices) // 2)
        for text in _text_columns(vertices):
            if 2 <= text.nunique() <= most:
                return text
        return None
    groups = column(vertices, by)
    if not 1 <= groups.nunique() <= _MOST_GROUPS:
        raise InputError(
            f"'{by}' puts the vertices in {groups.nunique():,} groups, and sums are given for "
            f"1 to {_MOST_GROUPS}. Choose another column for --by."
        )
    return groups


def vertex_names(result: xr.Dataset) -> pd.Series:
    """Each vertex's name, followed by its label if the vertex table has a column of them."""
    vertices = labels(result, "vertex")
    names = vertices.index.to_series().astype(str)
    text = name_column(vertices)
    return names if text is None else (names + " " + text).str.rstrip()


def name_column(table: pd.DataFrame) -> pd.Series | None:
    """The column that names the vertices or graphs, if their ids are not words themselves."""
    has_sides = any(map(_is_of_sides, table.columns))
    ids = table.index.map(sides.label_of) if has_sides else table.index.astype(str)
    if ids.str.contains(_LETTER + "{3}").all():
        return None
    for values in _text_columns(table):
        n_rows = len(table)
        if has_sides:  # a column may describe only one side of bipartite graphs
            side_of_row = table.index.map(sides.side_of)
            n_rows = side_of_row.isin(side_of_row[values.notna()]).sum()
        # A column with few values is a grouping, and one without letters is another id.
        if values.nunique() > n_rows // 3 and not _is_of_sides(values.name):
            text = values.fillna("").astype(str)
            if text.str.contains(_LETTER).any():
                return text
    return None


def _is_of_sides(column_name: Hashable) -> bool:
    """`with_labels` may have added underscores."""
    return str(column_name).rstrip("_") == sides.COLUMN


def _text_columns(table: pd.DataFrame) -> list[pd.Series]:
    return [values for _, values in table.select_dtypes(exclude=["number", "datetime"]).items()]


def _with_nan(values: np.ndarray) -> np.ndarray:
    """A stored column, with NaN for its missing text."""
    if values.dtype.kind in "biufM":
        return values
    return pd.Series(_storable(pd.Series(values))).replace("", np.nan).to_numpy()


def _storable(column: pd.Series) -> np.ndarray:
    """Dates, numbers with NaN for the missing, or text with "", and none of pandas' own types."""
    if pd.api.types.is_datetime64_dtype(column):
        return column.to_numpy()
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
    return column.astype(str).where(column.notna(), "").to_numpy(object)
