"""The variables that say where a component, or a regression's effect, is large."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import layout, schema
from jointembed.errors import InputError
from jointembed.models.joint import JointModel
from jointembed.models.pattern import Pattern


def effect_of(regression: xr.Dataset) -> Pattern:
    """The fitted effect Σ β_k h_k h_kᵀ."""
    if not all(layout.is_whole(regression, dim) for dim in ("term", "component")):
        raise InputError("An effect needs all its terms and components. Give the whole regression.")
    model = JointModel.from_dataset(regression, with_mean=False)
    terms = [f"loading_{k + 1}" for k in range(model.n_components)]
    return model.pattern(regression["coefficient"].sel(term=terms).values)


def pattern_tables(
    pattern: Pattern, scores: np.ndarray, names: pd.Index, groups: pd.Series | None, top: int
) -> xr.Dataset:
    """The vertices' `scores` (vertex,), the top vertices and edges, and sums by group."""
    leading = np.argsort(-np.abs(scores), kind="stable")[:top]
    rows, cols, values = pattern.top_edges(top)
    name = names.to_numpy()
    tables = xr.Dataset(
        {
            "vertex_score": ("vertex", scores),
            "top_vertex": ("vertex_rank", name[leading]),
            "top_vertex_score": ("vertex_rank", scores[leading]),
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


def effect_tables(effect: Pattern, vertices: pd.DataFrame, by: str | None, top: int) -> xr.Dataset:
    """A vertex's score in an effect is the length of its row."""
    groups = schema.vertex_groups(vertices, by)
    return pattern_tables(effect, effect.row_norms(), vertices.index, groups, top)
