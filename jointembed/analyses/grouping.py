"""`--by`, when it is a result of `communities` and not a column of the vertex table."""

import os
from dataclasses import replace
from typing import Any, TypeVar, cast

import pandas as pd
import xarray as xr

from jointembed.errors import InputError, listing
from jointembed.graphs import Graphs
from jointembed.settings import names_result
from jointembed.store.results import ResultOrPath, as_result

S = TypeVar("S", bound=Graphs | xr.Dataset)

COLUMN = "community"


def is_result(by: Any) -> bool:
    return isinstance(by, xr.Dataset | os.PathLike) or names_result(by)


def names_of(communities: ResultOrPath) -> pd.Series:
    """Each vertex's community as text that sorts by its number, by the vertex's id as text."""
    result = as_result(communities, "communities")
    numbers = pd.Series(result["community"].values, result.indexes["vertex"].astype(str))
    width = len(str(numbers.max()))
    return numbers.map(lambda number: f"community {number:0{width}}").where(numbers >= 0)


def covers(names: pd.Series, subject: Graphs | xr.Dataset) -> bool:
    return bool(_ids(subject).isin(names.index).all())


def with_communities(subject: S, names: pd.Series) -> S:
    """A collection or a fit, with the `names` as the column `COLUMN` of its vertex table."""
    ids = _ids(subject)
    if not covers(names, subject):
        raise InputError(
            f"The communities in --by lack the vertices {listing(ids[~ids.isin(names.index)], 4)}. "
            "Find them in graphs that have the same vertices as these."
        )
    column = names[ids]
    if isinstance(subject, Graphs):
        vertices = subject.vertices.assign(**{COLUMN: column.to_numpy(object)})
        return cast(S, replace(subject, vertices=vertices))
    return cast(S, subject.assign_coords({COLUMN: ("vertex", column.fillna("").to_numpy(object))}))


def _ids(subject: Graphs | xr.Dataset) -> pd.Index:
    ids = subject.vertices.index if isinstance(subject, Graphs) else subject.indexes["vertex"]
    return ids.astype(str)
