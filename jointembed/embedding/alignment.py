"""Matching the vertices of new graphs to those of a fit."""

from dataclasses import replace
from operator import methodcaller

import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.graphs import Graphs


def aligned(graphs: Graphs, vertices: pd.DataFrame) -> Graphs:
    """The graphs with the fit's vertices, in the fit's order."""
    old, new = vertices.index, graphs.vertices.index
    wanted, present = old.astype(str), new.astype(str)
    bare_array = isinstance(new, pd.RangeIndex) and _counts_from(0, new)
    if set(wanted) == set(present):
        if not wanted.equals(present):
            graphs = graphs.transformed(methodcaller("reordered", present.get_indexer(wanted)))
    elif not (bare_array or _may_be_positions(old, new) or _may_be_positions(new, old)):
        differences = {"lack": wanted.difference(present), "add": present.difference(wanted)}
        faults = [f"{verb} {listing(names)}" for verb, names in differences.items() if len(names)]
        raise InputError(
            f"The new graphs must have the fit's vertices, but they {' and '.join(faults)}. "
            "Import them with the same --vertices table."
        )
    elif len(old) != len(new):
        raise InputError(f"The fit has {len(old)} vertices, but the new graphs {len(new)}.")
    elif not bare_array:
        warn(
            f"The fit's vertices are {listing(old, 3)}, and the new graphs' {listing(new, 3)}, so "
            "they are matched by position. Import both with one --vertices table to match by name."
        )
    return replace(graphs, vertices=vertices)


def _may_be_positions(numbers: pd.Index, other: pd.Index) -> bool:
    """Vertices without names are stored as 0, 1, ..., which say nothing about other names."""
    unrelated = not pd.api.types.is_integer_dtype(other) or _counts_from(1, other)
    return _counts_from(0, numbers) and unrelated


def _counts_from(first: int, names: pd.Index) -> bool:
    return names.equals(pd.RangeIndex(first, first + len(names)))
