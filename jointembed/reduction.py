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
# A sum that is large, and need not be precise. It is added, and sent, in single precision.
Single = Annotated[np.ndarray, "float32"]


class Sum(NamedTuple):
    """The result of a pass that has only one partial sum."""

    total: Any


class Rows(NamedTuple):
    """The result of a pass that has only a row for each graph."""

    values: ByGraph


class FlatField(NamedTuple):
    """One field of a result, at any depth of nesting."""

    name: str  # dotted, as in "outer.inner"
    value: Any
    by_graph: bool
    single: bool


def combine(parts: Iterable[R]) -> R:
    """One result from the blocks' results: `ByGraph` fields stacked, and the others added.

    Sums are taken in the order given, so that the bits do not depend on timing.
    They are in float64, unless the field is `Single`. There must be at least one part.
    """
    sums: dict[str, Any] = {}
    rows: dict[str, list[np.ndarray]] = {}
    for part in parts:
        for name, value, by_graph, single in flatten(part):
            if by_graph:
                rows.setdefault(name, []).append(value)
            elif name in sums:
                sums[name] += value
            elif isinstance(value, np.ndarray):
                sums[name] = value.astype(np.float32 if single else float)  # a copy, to add to
            else:
                sums[name] = value
    stacked = {name: np.concatenate(arrays) for name, arrays in rows.items()}
    return unflatten(type(part), sums | stacked)


def add_rows(result: R, graphs: np.ndarray) -> R:
    """Add up the rows that belong to one graph, after a pass over pieces of graphs.

    `graphs`, of shape (rows,), holds the graph of each row of the `ByGraph` fields. In the
    result, these fields have one row for each distinct graph, in ascending order.
    """
    order = np.argsort(graphs, kind="stable")
    first_rows = np.flatnonzero(np.diff(graphs[order], prepend=-1))
    fields = {}
    for name, value, by_graph, _ in flatten(result):
        fields[name] = np.add.reduceat(value[order], first_rows) if by_graph else value
    return unflatten(type(result), fields)


def flatten(result: Any, prefix: str = "") -> Iterator[FlatField]:
    """Each field of a NamedTuple, and of those nested in it, that is not None."""
    hints = _type_hints(result.__class__)
    for (name, hint), value in zip(hints.items(), result, strict=True):
        if isinstance(value, tuple):
            yield from flatten(value, f"{prefix}{name}.")
        elif value is not None:
            by_graph = hint == ByGraph or ByGraph in get_args(hint)  # as in `ByGraph | None`
            yield FlatField(prefix + name, value, by_graph, hint == Single)


def unflatten(kind: type[R], values: Mapping[str, Any], prefix: str = "") -> R:
    """The NamedTuple of this `kind`, from its fields by dotted name. Absent ones are None."""
    fields = {}
    for name, hint in _type_hints(kind).items():
        is_nested = hasattr(hint, "_fields")
        if is_nested:
            fields[name] = unflatten(hint, values, f"{prefix}{name}.")
        else:
            fields[name] = values.get(prefix + name)
    return kind(**fields)


@cache
def _type_hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)
