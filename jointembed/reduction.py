"""How the results of a pass's blocks become one result.

A pass returns a NamedTuple for each block. Fields annotated `ByGraph` have a row for each graph,
and are stacked. The others are partial sums, and are added. A field may be None, or another such
NamedTuple.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_type_hints

import numpy as np

R = TypeVar("R", bound=tuple)
ByGraph = Annotated[np.ndarray, "a row for each graph"]


class Sum(NamedTuple):
    """The result of a pass that has only one partial sum."""

    total: Any


class Rows(NamedTuple):
    """The result of a pass that has only a row for each graph."""

    values: ByGraph


def combine(parts: Iterable[R]) -> R:
    """Add in the order given and in float64, so that the bits do not depend on timing."""
    sums: dict[str, Any] = {}
    rows: dict[str, list[np.ndarray]] = {}
    for part in parts:
        for name, value, by_graph in flatten(part):
            if by_graph:
                rows.setdefault(name, []).append(value)
            elif name in sums:
                sums[name] += value
            else:
                sums[name] = value.astype(float) if isinstance(value, np.ndarray) else value
    return unflatten(type(part), sums | {name: np.concatenate(v) for name, v in rows.items()})


def add_rows(result: R, graphs: np.ndarray) -> R:
    """The result with one row for each graph, where `graphs` says whose each of its rows is."""
    order = np.argsort(graphs, kind="stable")
    starts = np.flatnonzero(np.diff(graphs[order], prepend=-1))
    fields = {
        name: np.add.reduceat(value[order], starts) if by_graph else value
        for name, value, by_graph in flatten(result)
    }
    return unflatten(type(result), fields)


def flatten(result: Any, prefix: str = "") -> Iterator[tuple[str, Any, bool]]:
    """Each field that is not None: its dotted name, its value, and whether it is `ByGraph`."""
    for (name, hint), value in zip(_hints(result.__class__).items(), result, strict=True):
        if isinstance(value, tuple):
            yield from flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, value, ByGraph in (hint, *get_args(hint))


def unflatten(kind: type[R], values: Mapping[str, Any], prefix: str = "") -> R:
    """The NamedTuple of this `kind`, from its fields by dotted name."""
    fields = {
        name: unflatten(hint, values, f"{prefix}{name}.")
        if hasattr(hint, "_fields")
        else values.get(prefix + name)
        for name, hint in _hints(kind).items()
    }
    return kind(**fields)


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)
