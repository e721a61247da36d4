"""The figures of an association. A `trait` is one target's part of the result."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.associate import reading
from jointembed.analyses.inference.figures import (
    colors_by_sign,
    colors_by_significance,
    contrast_units,
    draw_largest,
    name_groups,
)
from jointembed.analyses.inference.reading import LEVEL, contrast_phrase
from jointembed.errors import InputError, suggestion
from jointembed.graphs.recorded import recorded_space
from jointembed.models.pattern import Pattern
from jointembed.reports import networks, style
from jointembed.reports.networks import Network

# More bars show more vertices, until their names collide.
_MOST_BARS = 12
# With fewer significant edges than this, a network shows the significant clusters instead, or
# the edges at a false discovery rate. As it grows networks are fuller, and their edges less sure.
_FEW_EDGES = 12


def plot_tests(association: xr.Dataset) -> Figure:
    """Each test's p-value and their combination, for each target.

    Parameters
    ----------
    association : xarray.Dataset
        A result of `associate`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each of the 12 strongest targets. Orange points are significant at 5%, before
        allowing for several targets.

    Examples
    --------
    >>> je.plot_tests(je.associate(graphs, "score", permutations=99)).savefig("tests.png")
    """
    association = style.holding(association, "test_p_value", "associate")
    traits = reading.by_target(association, style.MOST_PANELS)
    least_p_value = 1 / (schema.settings(association)["permutations"] + 1)
    width = 4.6 if len(traits) == 1 else 2.75
    figure, axes = style.panels(len(traits), columns=3, width=width, height=2.7)
    for ax, trait in zip(axes, traits, strict=True):
        p_values = np.append(trait["test_p_value"].values, trait["p_value"])
        places = range(len(p_values))
        ax.axvline(LEVEL, color=style.GREY, linewidth=1, linestyle="--")
        ax.scatter(p_values, places, c=colors_by_significance(p_values <= LEVEL), zorder=2)
        ax.set_yticks(places, [*trait["test"].values, "combined"])
        ax.set(xscale="log", xlim=(min(least_p_value, 0.01) / 1.5, 1.3), xlabel="p-value")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set_ylim(len(p_values) - 0.4, -0.6)
        style.title(ax, style.label(trait["target"].item()))
    return figure


def plot_association(association: xr.Dataset, target: str | None = None) -> Figure:
    """Where a target lies: the supervised component, the vertex test and the strongest edges.

    Parameters
    ----------
    association : xarray.Dataset
        A result of `associate`.
    target : str, optional
        The target to draw; by default the one with the smallest p-value.

    Returns
    -------
    matplotlib.figure.Figure
        Bars for the component's largest entries; bars for the effect sizes at the vertices, in
        orange where significant; and a matrix of the edges' shrunk effects, significant or not.

    Examples
    --------
    >>> found = je.associate(graphs, "score", permutations=99)
    >>> je.plot_association(found).savefig("association.png")
    """
    trait = _chosen_trait(association, target)
    names = schema.vertex_names(trait)
    sides = reading.component_sides(trait)
    figure, axes = style.panels(len(sides) + 2, columns=3, width=4.1, height=3.3)
    *component_axes, vertex_ax, edge_ax = axes

    side_vertices = recorded_space(trait).side_vertices
    for ax, role, vertices in zip(component_axes, sides, side_vertices, strict=True):
        entries = sides[role][vertices]
        draw_largest(ax, names.to_numpy()[vertices], entries, colors_by_sign(entries), _MOST_BARS)
        whose = f"{role}'s " if len(sides) > 1 else ""
        ax.set_xlabel(f"{whose}entry of the component")

    labels = reading.with_directions(trait, names).to_numpy()
    colors = colors_by_significance(trait["vertex_p_value"].values <= LEVEL)
    has_sizes = "vertex_effect_size" in trait.data_vars
    lengths = trait["vertex_effect_size" if has_sizes else "vertex_statistic"].values
    first = reading.strongest_vertices(trait)[:_MOST_BARS]
    draw_largest(vertex_ax, labels[first], lengths[first], colors[first], _MOST_BARS)
    vertex_ax.set_xlabel(
        "effect size at the vertex" if has_sizes else "statistic of the vertex test"
    )

    _draw_edge_matrix(edge_ax, trait)
    return figure


def plot_vertex_effects(
    association: xr.Dataset, target: str | None = None, layout: networks.Layout = "coordinates"
) -> Figure:
    """Each vertex's effect at its coordinates, as in a brain.

    Parameters
    ----------
    association : xarray.Dataset
        A result of `associate`, whose vertex table has coordinates.
    target : str, optional
        The target to draw; by default the one with the smallest p-value.
    layout : {"coordinates", "glass-brain"}, optional
        `"glass-brain"` needs MNI coordinates, and nilearn.

    Returns
    -------
    matplotlib.figure.Figure
        A vertex grows with its effect size. It is coloured by its effect if its q-value is at most
        0.05, and has a ring if its family-wise p-value is.

    Examples
    --------
    >>> found = je.associate(graphs, "score", permutations=99)
    >>> found = found.assign_coords(x=found["vertex"] % 5, y=found["vertex"] // 5)
    >>> je.plot_vertex_effects(found).savefig("vertices.png")
    """
    trait = _chosen_trait(association, target, "vertex_effect_size")
    sizes = trait["vertex_effect_size"].values
    is_named = reading.is_named(trait, "vertex")
    is_family_wise = is_named & (trait["vertex_p_value"].values <= LEVEL)
    effects, units = _effects_to_draw(trait, "vertex", "vertex_effect")
    top = np.abs(effects[is_named]).max(initial=0) or 1
    scale = ScalarMappable(Normalize(-top, top), "RdBu_r")
    colors = np.where(is_named[:, None], scale.to_rgba(effects), to_rgba(style.GREY, 0.35))
    rings = np.where(is_family_wise, 1.6, np.where(is_named, 0.3, 0))
    areas = 6 + 150 * (sizes / (sizes.max() or 1)) ** 2
    order = reading.strongest_vertices(trait)

    stage = networks.stage(trait, layout)
    for ax, points in stage.views:
        last_on_top = order[::-1]
        x, y = points[last_on_top].T
        marks = {"c": colors[last_on_top], "linewidths": rings[last_on_top], "edgecolors": "black"}
        dots = ax.scatter(x, y, areas[last_on_top], zorder=3, **marks)
        style.mark_sides(dots, trait, last_on_top)
        networks.name_vertices(ax, trait, points, order[is_named[order]], stage.most_named)
    title = f"{style.label(trait['target'].item(), 36)}: effect sizes up to {sizes.max():.2g}"
    stage.finish(title, scale, units)
    style.side_key(stage.figure, trait, loc="upper right", ncols=2)
    return stage.figure


def plot_group_effects(association: xr.Dataset, target: str | None = None) -> Figure:
    """The effect within and between groups of vertices, as two matrices.

    Parameters
    ----------
    association : xarray.Dataset
        A result of `associate`, whose vertices have groups.
    target : str, optional
        The target to draw; by default the one with the smallest p-value.

    Returns
    -------
    matplotlib.figure.Figure
        The effect size over the pairs, and their mean effect. A star marks a family-wise p-value of
        at most 0.05, and a dot such a q-value.

    Examples
    --------
    >>> found = je.associate(graphs, "score", by="block", permutations=99)
    >>> je.plot_group_effects(found).savefig("groups.png")
    """
    trait = _chosen_trait(association, target, "group_p_value")
    effects, units = _effects_to_draw(trait, "group", "group_mean")
    sizes = np.where(np.isnan(effects), np.nan, trait["group_effect_size"].values)
    is_named = reading.is_named(trait, "group")
    is_family_wise = is_named & (trait["group_p_value"].values <= LEVEL)

    figure, (size_ax, mean_ax) = style.panels(2, width=5.2, height=3.9)
    style.own_color_bar(style.heatmap(size_ax, sizes, signed=False), "effect size")
    style.own_color_bar(style.heatmap(mean_ax, effects), f"mean {units}")
    for mask, marker, size in ((is_family_wise, "*", 70), (is_named & ~is_family_wise, "o", 12)):
        rows, cols = np.nonzero(mask)
        size_ax.scatter(
            cols, rows, size, "white", marker=marker, edgecolors="black", linewidths=0.4
        )
    for ax in (size_ax, mean_ax):
        name_groups(ax, trait)
    return figure


def _effects_to_draw(trait: xr.Dataset, kind: str, otherwise: str) -> tuple[np.ndarray, str]:
    """Those of each "vertex" or "group", as correlations if they are any; and their units."""
    contrast = trait["contrast"].item()
    unit, effects = reading.unit(trait), trait[otherwise].values
    if f"{kind}_correlation_effect" in trait.data_vars:
        unit, effects = "correlation", trait[f"{kind}_correlation_effect"].values
    if kind == "vertex" and reading.has_many_classes(trait):
        return effects, f"effect in {unit}, of the vertex's strongest class"
    return effects, f"effect in {unit}, {style.label(contrast_phrase(trait, contrast), 36)}"


def effect_network(association: xr.Dataset, target: str | None = None) -> Network:
    """The edges that a significant test points to, under a title that says which test."""
    trait = _chosen_trait(association, target)
    tests = reading.significant_tests(trait)
    is_significant = trait["edge_p_value"].values <= LEVEL
    if reading.has_local_cluster(trait) and is_significant.sum() < _FEW_EDGES:
        clusters = trait["cluster_rank"].values[trait["cluster_p_value"].values <= LEVEL]
        in_cluster = np.isin(trait["edge_cluster"], clusters)
        return _listed_network(trait, in_cluster, "edges of significant clusters")
    discovered = reading.is_named(trait, "edge")
    if "edge" in tests and is_significant.sum() >= min(_FEW_EDGES, discovered.sum()):
        return _listed_network(trait, is_significant, "significant edges")
    if discovered.any():
        return _listed_network(trait, discovered, "edges at a false discovery rate of 5%")
    if "component" in tests:
        return _component_network(trait)
    return _listed_network(trait, np.ones_like(is_significant), "edges (not shown to differ)")


def _listed_network(trait: xr.Dataset, mask: np.ndarray, chosen_from: str) -> Network:
    """The strongest of the listed edges that are in the `mask` (edge_rank,)."""
    rows, cols = _edge_ends(trait)
    mask = mask & (rows >= 0) & (cols >= 0)
    # Of many classes only one is drawn, so that a colour means the same on every edge.
    contrasts = trait["edge_contrast"].values
    contrast = contrasts[mask][0] if mask.any() else trait["contrast"].item()
    drawn = np.flatnonzero(mask & (contrasts == contrast))[: networks.MOST_EDGES]
    return Network(
        trait,
        rows[drawn],
        cols[drawn],
        reading.shown_effects(trait, "edge")[drawn],
        units=contrast_units(trait, contrast),
        title=trait["target"].item(),
        chosen_from=chosen_from,
    )


def _component_network(trait: xr.Dataset) -> Network:
    sides = np.stack(list(reading.component_sides(trait).values()))  # (side, vertex)
    effect = np.array([float(trait["component_effect"])])
    pattern = Pattern.of_sides(sides[:, :, None], effect, recorded_space(trait))
    units = f"fitted {contrast_units(trait, trait['contrast'].item())}"
    network = Network.of(trait, pattern, units, trait["target"].item())
    return replace(network, chosen_from="edges of the component")


def _chosen_trait(
    association: xr.Dataset, target: str | None, needed: str = "vertex_p_value"
) -> xr.Dataset:
    if isinstance(association, xr.Dataset):
        reading.require_places(association)
    association = style.holding(association, needed, "associate")
    traits = reading.by_target(association)
    if target is None:
        return traits[0]
    by_name = {trait["target"].item(): trait for trait in traits}
    if target not in by_name:
        raise InputError(f"'{target}' was not tested. {suggestion(target, by_name)}")
    return by_name[target]


def _edge_ends(trait: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the listed edges' rows and columns; -1 for a vertex that was taken out."""
    vertices = trait.indexes["vertex"]
    rows = vertices.get_indexer(trait["edge_row"].values)
    cols = vertices.get_indexer(trait["edge_col"].values)
    return rows, cols


def _draw_edge_matrix(ax: Axes, trait: xr.Dataset) -> None:
    """The edges' effects. Of too many vertices, only those of the strongest edges are drawn."""
    rows, cols = _edge_ends(trait)
    space, groups = recorded_space(trait), style.groups_of(trait)
    strongest_first = pd.unique(np.column_stack([rows, cols]).ravel())

    def shown(vertices: np.ndarray) -> style.Grouping:
        if len(vertices) > style.MOST_CELLS:
            vertices = np.sort(
                strongest_first[np.isin(strongest_first, vertices)][: style.MOST_CELLS]
            )
        return style.by_group(vertices, groups)

    shown_rows, shown_cols = shown(space.row_vertices), shown(space.col_vertices)
    effects = reading.shown_effects(trait, "edge")
    if "pair" in trait.dims:
        vertices = trait.indexes["vertex"]
        rows, cols = (vertices.get_indexer(trait[end].values) for end in ("pair_from", "pair_to"))
        effects = trait["pair_shrunk_effect"].values
    down = pd.Index(shown_rows.vertices).get_indexer(rows)
    across = pd.Index(shown_cols.vertices).get_indexer(cols)
    is_drawn = (down >= 0) & (across >= 0)
    matrix = np.zeros((len(shown_rows.vertices), len(shown_cols.vertices)))
    matrix[down[is_drawn], across[is_drawn]] = effects[is_drawn]
    if space.symmetric:
        matrix = matrix + matrix.T  # each edge is listed once, and none is a self-loop

    image = style.heatmap(ax, matrix)
    style.name_matrix(ax, schema.vertex_names(trait), shown_rows, shown_cols, space)
    style.color_bar(ax.figure, image, ax, f"effect, in {reading.unit(trait)}")
