"""The variables that say where a component, or a regression's effect, is large."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import layout, schema
from jointembed.analyses.inference.leaders import Leaders
from jointembed.design import linear
from jointembed.errors import InputError
from jointembed.features import pair_tables
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace
from jointembed.models.joint import JointModel
from jointembed.models.pattern import Pattern

# From the two vertices of some pairs, a mask of those that differ between the graphs.
Varying = Callable[[np.ndarray, np.ndarray], np.ndarray]
# So many edges beyond the top ones are checked, in case those never vary. With more, the table is
# less likely to come out short, and the check takes longer.
_SPARE_EDGES = 5000


def forward_pattern(
    sides: np.ndarray, space: PairSpace, design: np.ndarray, target: np.ndarray
) -> Pattern:
    """Haufe's forward pattern: how the fitted graph changes for each unit of the target.

    It is Σ_k cov(λ_k, y) / var(y) × h_k h_kᵀ, where y is the target less its fit to the covariates.
    Loadings are correlated, so a regression's own Σ_k β_k h_k h_kᵀ would say little of where graphs
    differ: a coefficient may be large only to cancel noise in another.

    Parameters
    ----------
    sides : (side, vertex, component)
        Those of a `JointModel` in this `space`.
    design : (graph, term)
        The intercept, the covariates, and then the loadings λ.
    target : (graph,)
    """
    n_components = sides.shape[2]
    covariates, loadings = design[:, 1:-n_components], design[:, -n_components:]
    # From their least value, so that a covariate far from 0 is not taken for a constant.
    residuals = linear.residuals(target, linear.basis(covariates - covariates.min(axis=0)))
    slopes = residuals @ loadings / (residuals @ residuals or np.inf)
    return Pattern.of_sides(sides, slopes, space)


def varying_pairs(graphs: Graphs | None, fit: xr.Dataset) -> Varying | None:
    """The check of which pairs vary under the fit's transform of weights, if there are `graphs`."""
    if graphs is None:
        return None

    def mask(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        pairs = Pairs.between(rows, cols, graphs.space)
        return pair_tables.varying(graphs, WeightMap.from_dataset(fit), pairs)

    return mask


def effect_of(regression: xr.Dataset) -> Pattern:
    """The forward pattern of a regression on loadings."""
    if "design" not in regression or "components" not in regression:
        raise InputError(
            "Only a least-squares regression on loadings has a pattern. To find where a trait "
            "lives, use `jointembed associate`."
        )
    if not all(layout.is_whole(regression, dim) for dim in ("term", "component")):
        raise InputError("An effect needs all its terms and components. Give the whole regression.")
    model = JointModel.from_dataset(regression, with_mean=False)
    design = np.ascontiguousarray(regression["design"].transpose("graph", "term"))
    return forward_pattern(model.sides, model.space, design, regression["observed"].values)


def pattern_tables(
    pattern: Pattern,
    scores: np.ndarray,
    names: pd.Index,
    groups: pd.Series | None,
    top: int,
    varying: Varying | None = None,
) -> xr.Dataset:
    """A pattern's variables: its vertices' `scores`, its `top` vertices and edges, and group sums.

    `scores` is (side, vertex). `names` and `groups` have an entry for each vertex.
    """
    if varying is None:
        rows, cols, values = pattern.top_edges(top)
    else:  # a pattern of low rank spills on to pairs that are the same in every graph
        rows, cols, values = pattern.top_edges(top + _SPARE_EDGES)
        kept = np.flatnonzero(varying(rows, cols))[:top]
        rows, cols, values = rows[kept], cols[kept], values[kept]
    vertices = pattern.space.leading_vertices(scores, top)
    vertex_scores = np.take_along_axis(scores, vertices, axis=1)
    by_role = zip(
        ("vertex_score", "target_vertex_score"), pattern.space.by_role(scores), strict=False
    )
    variables = {name: ("vertex", of_role) for name, of_role in by_role}
    variables |= Leaders(vertices, vertex_scores, rows, cols, values).variables(names.to_numpy())
    ranks = {"vertex_rank": np.arange(vertices.shape[1]) + 1, "edge_rank": np.arange(len(rows)) + 1}
    tables = xr.Dataset(variables, ranks)
    if groups is None:
        return tables
    grouped, sums, means = pattern.group_sums(groups.to_numpy())
    dims = ("row_group", "col_group")
    tables = tables.assign(group_sum=(dims, sums), group_mean=(dims, means))
    return tables.assign_coords(grouped.coords).assign_attrs(by=groups.name)


def effect_tables(
    effect: Pattern,
    vertices: pd.DataFrame,
    by: str | None,
    top: int,
    varying: Varying | None = None,
) -> xr.Dataset:
    """The `pattern_tables` of a forward pattern.

    A vertex's score is the length of its row, and its score as a target that of its column.
    """
    groups = schema.vertex_groups(vertices, by, effect.space.bipartite)
    tables = pattern_tables(effect, effect.norms(), vertices.index, groups, top, varying)
    return tables.assign_attrs(pattern="forward")
