"""Matching new graphs to those that a fit, a regression or a classification was trained on."""

import pandas as pd
import xarray as xr

from jointembed import layout, schema, sides
from jointembed.errors import InputError, listing, warn
from jointembed.formats.lists import NAMELESS
from jointembed.formats.settings import option_for
from jointembed.formats.vertices import name_index
from jointembed.graphs import Graphs
from jointembed.graphs.profile import FAR_UNLIKE, UNLIKE, differences, profile
from jointembed.graphs.recorded import recorded_space


def as_trained(
    graphs: Graphs, result: xr.Dataset, scale_matters: bool, extrapolate: bool
) -> tuple[Graphs, list[str]]:
    """New graphs in a result's order of vertices, and warnings if they are unlike its own.

    `scale_matters` says whether other units of weight would change the result's answers. Graphs
    that are far unlike its own are refused, unless it is to `extrapolate`.
    """
    _check_kind(graphs, result)
    names = schema.labels(result, "vertex").index
    if graphs.bipartite:
        _check_sides(result, graphs)
    else:
        _check_vertices(names, graphs.vertices.index)
    warnings = []
    if training_profile := result.attrs.get("profile"):
        profiles = training_profile, profile(graphs)
        far = differences(*profiles, scale_matters, FAR_UNLIKE)
        if far and not extrapolate:
            raise InputError(f"{far[0]} To predict them as they are, add --extrapolate.")
        warnings = differences(*profiles, scale_matters, UNLIKE)
    return graphs.in_vertex_order(names), warnings


def warn_if_reordered(given: xr.Dataset, restored: xr.Dataset, new: pd.Index) -> None:
    """Warn where a user has sorted a fit's vertices, and names cannot settle what that means.

    `restored` is the `given` fit in its original order, and `new` are the new graphs' vertices.
    """
    names = restored.indexes["vertex"].astype(str)
    matched_by_name = set(names) == set(new.astype(str))
    if not matched_by_name and not given.indexes["vertex"].equals(restored.indexes["vertex"]):
        warn(
            "The fit's vertices have been reordered, and the new graphs do not name theirs. "
            f"They are taken in the order in which the fit was made: {listing(names, 3)}."
        )
    order_is_unknown = "mean_weight" in restored and not layout.is_recorded(restored)
    if matched_by_name and order_is_unknown and not names.equals(new.astype(str)):
        warn(
            "This fit does not record the order of its vertices, which its mean graph depends on. "
            "If you have sorted them, give the fit as it was stored."
        )


def _check_kind(graphs: Graphs, result: xr.Dataset) -> None:
    trained = recorded_space(result)
    if graphs.space.kind != trained.kind:
        raise InputError(
            f"The new graphs are {graphs.space.kind}, and the training graphs were {trained.kind}. "
            f"Import them {option_for(trained.kind, graphs.space.kind)}."
        )


def _check_sides(result: xr.Dataset, graphs: Graphs) -> None:
    """As `_check_vertices`, for bipartite graphs. Both sides go by name, or both by position."""
    trained, new = result.indexes["vertex"].astype(str), graphs.vertices.index.astype(str)
    if set(trained) == set(new):
        return
    space = recorded_space(result)
    if NAMELESS not in graphs.attrs:
        for of_fit, of_new in zip(space.side_vertices, graphs.space.side_vertices, strict=True):
            one = name_index([sides.label_of(name) for name in trained[of_fit]])
            other = name_index([sides.label_of(name) for name in new[of_new]])
            if not (
                one.equals(other) or _may_be_positions(one, other) or _may_be_positions(other, one)
            ):
                raise _other_vertices(trained, new)
    if space != graphs.space:
        raise InputError(
            f"The fit has {space.size_in_words} vertices, but the new graphs "
            f"{graphs.space.size_in_words}."
        )
    if NAMELESS not in graphs.attrs:
        _warn_of_positions(trained, new)


def _check_vertices(trained: pd.Index, new: pd.Index) -> None:
    """New graphs must have the fit's vertices by name or, where one side has none, by number."""
    if set(trained.astype(str)) == set(new.astype(str)):
        return
    by_position = (
        _are_of_an_array(new) or _may_be_positions(trained, new) or _may_be_positions(new, trained)
    )
    if not by_position:
        raise _other_vertices(trained.astype(str), new.astype(str))
    if len(trained) != len(new):
        raise InputError(f"The fit has {len(trained)} vertices, but the new graphs {len(new)}.")
    if not _are_of_an_array(new):
        _warn_of_positions(trained, new)


def _warn_of_positions(trained: pd.Index, new: pd.Index) -> None:
    warn(
        f"The fit's vertices are {listing(trained, 3)}, and the new graphs' {listing(new, 3)}, "
        "so they are matched by position. Import both with one --vertices table to match by name."
    )


def _other_vertices(trained: pd.Index, new: pd.Index) -> InputError:
    lacking, added = trained.difference(new), new.difference(trained)
    faults, options = [], "--vertices v.csv"
    if len(lacking):
        faults.append(f"lack {listing(lacking)}")
    if len(added):
        faults.append(f"add {listing(added)}")
        options += " --drop-unlisted"
    return InputError(
        f"The new graphs must have the fit's vertices, but they {' and '.join(faults)}. "
        f"Embed all the graphs again, or import the new ones with {options}. "
        "This writes that table: "
        "je.open_result(FIT).vertex.to_series().to_csv('v.csv', index=False)"
    )


def _are_of_an_array(names: pd.Index) -> bool:
    return isinstance(names, pd.RangeIndex) and _count_from(0, names)


def _may_be_positions(names: pd.Index, other: pd.Index) -> bool:
    """Whether `names` may only count the vertices, and so say nothing against the `other` names.

    Vertices without names are stored as 0, 1, and so on. Against other whole numbers those are
    taken for names, unless the others count too, from 1.
    """
    unrelated = not pd.api.types.is_integer_dtype(other) or _count_from(1, other)
    return _count_from(0, names) and unrelated


def _count_from(first: int, names: pd.Index) -> bool:
    return names.equals(pd.RangeIndex(first, first + len(names)))
