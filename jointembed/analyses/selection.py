"""`--where`: the graphs whose covariates meet some conditions."""

import operator
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.errors import InputError, suggestion
from jointembed.graphs import Graphs
from jointembed.settings import CONDITION

S = TypeVar("S", bound=Graphs | xr.Dataset)

_INEQUALITIES = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# The figures of any other kind of result were computed from all its graphs together.
_KINDS_BY_GRAPH = ("embedding", "linkpred", "prediction")


def matching(covariates: pd.DataFrame, where: Sequence[str]) -> np.ndarray:
    """(graph,): a mask of those that meet every condition.

    Several `=` on one name offer a choice, since no graph could meet them all.
    """
    required = []
    choices: dict[Hashable, np.ndarray] = {}
    for condition in where:
        name, relation, value = CONDITION.findall(condition)[0]
        column = covariates.index if name == "graph" else schema.column(covariates, name)
        met = _meets(pd.Series(column.to_numpy()), name, relation, value)
        if relation == "=":
            choices[column.name] = choices.get(column.name, False) | met
        else:
            required.append(met)
    mask = np.ones(len(covariates), bool)
    for met in [*required, *choices.values()]:
        mask &= met
    if not mask.any():
        raise InputError(f"No graph has {' and '.join(where)}. Loosen --where.")
    return mask


def narrowed(subject: S, where: Sequence[str]) -> S:
    """A collection, or a result that has figures for each graph, with only the matching graphs."""
    if not where:
        return subject
    if isinstance(subject, Graphs):
        return cast(S, subject.take(matching(subject.covariates, where)))
    if subject.attrs["kind"] not in _KINDS_BY_GRAPH:
        raise InputError(
            f"--where cannot narrow a finished {subject.attrs['kind']}, whose figures come from "
            "all its graphs. Give --where to the command that makes it."
        )
    # Link prediction's pooled scores and differences would not be those of the matching graphs.
    of_all_graphs = [
        name
        for name in map(str, subject.data_vars)
        if name.startswith("pooled_") or name.endswith("_difference")
    ]
    mask = matching(schema.labels(subject, "graph"), where)
    return cast(S, subject.drop_vars(of_all_graphs).isel(graph=mask))


def _meets(column: pd.Series, name: str, relation: str, text: str) -> np.ndarray:
    """(graph,): a mask of those that meet one condition. A graph without a value meets none."""
    value = _like(column, text)
    if relation in _INEQUALITIES:
        if isinstance(value, str | bool) or pd.isna(value):
            raise InputError(
                f"In --where {name}{relation}{text}, both sides must be numbers, or dates like "
                "2020-12-31."
            )
        return _INEQUALITIES[relation](column, value).to_numpy()

    equal = column == value
    if not equal.any():  # or a misspelt value would quietly leave graphs in or out
        known = [f"{x:.10g}" if isinstance(x, float) else x for x in column.dropna().unique()]
        raise InputError(f"No graph has {name}={text}. {suggestion(text, known)}")
    if relation == "=":
        return equal.to_numpy()
    return (~equal & column.notna()).to_numpy()


def _like(column: pd.Series, text: str) -> Any:
    """The text as a value of the column's type, or as NaN if it spells none."""
    if pd.api.types.is_datetime64_dtype(column):
        return pd.to_datetime(text, format="ISO8601", errors="coerce")
    if pd.api.types.is_bool_dtype(column) and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if pd.api.types.is_numeric_dtype(column):
        return pd.to_numeric(text, errors="coerce")
    return text
