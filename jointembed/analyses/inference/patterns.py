"""The variables that say where a component, or a regression's effect, is large."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import layout, schema
from jointembed.analyses.inference import linear
from jointembed.errors import InputError
from jointembed.models.joint import JointModel
from jointembed.models.pattern import Pattern

# Marks of those pairs, given by their rows and columns, that differ between the graphs.
Varying = Callable[[np.ndarray, np.ndarray], np.ndarray]
_CANDIDATES = 5000


def forward_pattern(sides: np.ndarray, design: np.ndarray, target: np.ndarray) -> Pattern:
    """How the fitted graph changes for each unit of the target, at fixed covariates.

    This is Haufe's pattern, Σ cov(λ_k, y) h_k h_kᵀ / var(y). Components are not orthogonal, so
    Σ β_k h_k h_kᵀ would say little of where graphs differ. The design's last terms are loadings,
    and `sides` are those of `JointModel`.
    """
    adjusting, loadings = np.split(design[:, 1:], [-sides.shape[2]], axis=1)
    left = linear.residuals(target, linear.basis(adjusting - adjusting.min(axis=0)))
    return Pattern.of_sides(sides, left @ loadings / (left @ left or np.inf))


def effect_of(regression: xr.Dataset) -> Pattern:
    """The forward pattern of a regression on loadings."""
    if "design" not in regression or "components" not in regression:
        raise InputError(
            "Only a least-squares regression on loadings has a pattern. To find where a trait "
            "lives, use `jointembed associate`."
        )
    if not all(layout.is_whole(regression, dim) for dim in ("term", "component")):
        raise InputError("An effect needs all its terms and components. Give the whole regression.")
    sides = JointModel.from_dataset(regression, with_mean=False).sides
    design = np.ascontiguousarray(regression["design"].transpose("graph", "term"))
    return forward_pattern(sides, design, regression["observed"].values)


def with_forward_pattern(regression: xr.Dataset) -> xr.Dataset:
    """The first release stored the tables of Σ β h hᵀ, which are replaced."""
    if "pattern" in regression.attrs:
        return regression
    vertices, by = schema.labels(regression, "vertex"), regression.attrs.get("by")
    tables = effect_tables(effect_of(regression), vertices, by, schema.settings(regression)["top"])
    return regression.assign(tables.data_vars).assign_attrs(tables.attrs)


def pattern_tables(
    pattern: Pattern,
    scores: np.ndarray,
    names: pd.Index,
    groups: pd.Series | None,
    top: int,
    varying: Varying | None = None,
) -> xr.Dataset:
    """The vertices' `scores` (side, vertex), the top vertices and edges, and sums by group."""
    rows, cols, values = pattern.top_edges(top + _CANDIDATES if varying else top)
    if varying:  # a pattern of low rank spills on to pairs that are the same in every graph
        kept = np.flatnonzero(varying(rows, cols))[:top]
        rows, cols, values = rows[kept], cols[kept], values[kept]
    name = names.to_numpy()
    vertices = {}
    for stem, side in zip(("vertex", "target_vertex"), scores, strict=False):
        leading = np.argsort(-np.abs(side), kind="stable")[:top]
        vertices[f"{stem}_score"] = "vertex", side
        vertices[f"top_{stem}"] = "vertex_rank", name[leading]
        vertices[f"top_{stem}_score"] = "vertex_rank", side[leading]
    tables = xr.Dataset(
        {
            **vertices,
            "top_edge_row": ("edge_rank", name[rows]),
            "top_edge_col": ("edge_rank", name[cols]),
            "top_edge_score": ("edge_rank", values),
        },
        {"vertex_rank": np.arange(len(leading)) + 1, "edge_rank": np.arange(len(rows)) + 1},
    )
    if groups is None:
        return tables
    labels, sums, means = pattern.group_sums(groups.to_numpy())
    dims = ("row_group", "col_group")
    tables = tables.assign(group_sum=(dims, sums), group_mean=(dims, means))
    return tables.assign_coords(dict.fromkeys(dims, labels.to_numpy())).assign_attrs(by=groups.name)


def effect_tables(
    effect: Pattern,
    vertices: pd.DataFrame,
    by: str | None,
    top: int,
    varying: Varying | None = None,
) -> xr.Dataset:
    """A vertex's score in an effect is the length of its row; as a target, of its column."""
    groups = schema.vertex_groups(vertices, by)
    tables = pattern_tables(effect, effect.norms(), vertices.index, groups, top, varying)
    return tables.assign_attrs(pattern="forward")
