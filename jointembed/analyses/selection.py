"""`--where`: the graphs whose covariates meet some conditions."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TypeVar, cast

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.errors import InputError, suggestion
from jointembed.graphs import Graphs
from jointembed.settings import CONDITION

S = TypeVar("S", bound=Graphs | xr.Dataset)

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# The figures of any other result were computed from all its graphs together.
_BY_GRAPH = ("embedding", "linkpred", "prediction")


def matching(covariates: pd.DataFrame, where: Sequence[str]) -> np.ndarray:
    """(graph,): which meet every condition. Several `=` on one name offer a choice."""
    tests = defaultdict(list)
    for number, condition in enumerate(where):
        name, relation, value = CONDITION.findall(condition)[0]
        column = covariates.index if name == "graph" else schema.column(covariates, name)
        key = (column.name,) if relation == "=" else number
        tests[key].append(_meets(pd.Series(column.to_numpy()), name, relation, value))
    marks = np.ones(len(covariates), bool)
    for choices in tests.values():
        marks &= np.any(choices, axis=0)
    if not marks.any():
        raise InputError(f"No graph has {' and '.join(where)}. Loosen --where.")
    return marks


def narrowed(subject: S, where: Sequence[str]) -> S:
    """A collection, or a result that has figures for each graph, with only the matching graphs."""
    if not where:
        return subject
    if isinstance(subject, Graphs):
        return cast(S, subject.take(matching(subject.covariates, where)))
    if subject.attrs["kind"] not in _BY_GRAPH:
        raise InputError(
            f"--where cannot narrow a finished {subject.attrs['kind']}, whose figures come from "
            "all its graphs. Give --where to the command that makes it."
        )
    whole = [
        name
        for name in map(str, subject)
        if name.startswith("pooled_") or name.endswith("_difference")
    ]
    subject = subject.drop_vars(whole)  # these came from all the graphs together
    return cast(S, subject.isel(graph=matching(schema.labels(subject, "graph"), where)))


def _meets(column: pd.Series, name: str, relation: str, value: str) -> np.ndarray:
    """A graph without a value meets no condition."""
    dated = pd.api.types.is_datetime64_dtype(column)
    ordered = dated or pd.api.types.is_numeric_dtype(column)
    parse = partial(pd.to_datetime, format="ISO8601") if dated else pd.to_numeric
    number = parse(value, errors="coerce")
    if relation in _ORDERS:
        if not ordered or pd.isna(number):
            raise InputError(
                f"In --where {name}{relation}{value}, both sides must be numbers, or dates like "
                "2020-12-31."
            )
        return _ORDERS[relation](column, number).to_numpy()
    if pd.api.types.is_bool_dtype(column):
        equal = column == {"true": 1, "false": 0}.get(value.lower(), number)
    else:
        equal = column == number if ordered else column == value
    if not equal.any():  # or a misspelt value would quietly leave graphs in or out
        known = [f"{x:.10g}" if isinstance(x, float) else x for x in column.dropna().unique()]
        raise InputError(f"No graph has {name}={value}. {suggestion(value, known)}")
    return (equal if relation == "=" else ~equal & column.notna()).to_numpy()
