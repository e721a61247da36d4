"""The figures of an association, and its section of the page."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.associate import prose, summary
from jointembed.analyses.inference.figures import group_parts
from jointembed.analyses.inference.summary import LEVEL
from jointembed.errors import InputError, suggestion
from jointembed.models.pattern import Pattern
from jointembed.reports import networks, style
from jointembed.reports.networks import Network
from jointembed.reports.parts import Page, Picture, Section, Table
from jointembed.reports.wording import in_words, weight_unit

_MOST_TARGETS = 6
_MOST_FINDINGS = 20
_TOP = 12


def plot_tests(association: xr.Dataset) -> Figure:
    """Each test's p-value and their combination, for each target.

    >>> je.plot_tests(je.associate(graphs, "score", permutations=99)).savefig("tests.png")
    """
    association = style.holding(association, "test_p_value", "associate")
    targets = summary.by_target(association)[: style.MOST_PANELS]
    least = 1 / (schema.settings(association)["permutations"] + 1)
    figure, axes = style.panels(len(targets), 3, 4.6 if len(targets) == 1 else 2.75, 2.4)
    for ax, one in zip(axes, targets, strict=True):
        p_values = np.append(one["test_p_value"].values, one["p_value"])
        colors = np.where(p_values <= LEVEL, style.COLORS[1], style.GREY)
        ax.axvline(LEVEL, color=style.GREY, linewidth=1, linestyle="--")
        ax.scatter(p_values, range(len(p_values)), c=colors, zorder=2)
        ax.set_yticks(range(len(p_values)), [*one["test"].values, "combined"])
        ax.set(xscale="log", xlim=(min(least, 0.01) / 1.5, 1.3), xlabel="p-value")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set_ylim(len(p_values) - 0.4, -0.6)
        style.title(ax, style.label(one["target"].item()))
    return figure


def plot_association(association: xr.Dataset, target: str | None = None) -> Figure:
    """The component, the vertex test and the strongest edges, by default of the best target.

    >>> found = je.associate(graphs, "score", permutations=99)
    >>> je.plot_association(found).savefig("association.png")
    """
    one = _one_target(association, target)
    names, weights = schema.vertex_names(one).to_numpy(), schema.settings(one)["weights"]
    sides, directed = summary.component_sides(one), bool(one.attrs.get("directed"))
    figure, (*left, middle, right) = style.panels(2 + len(sides), 3, width=4.1, height=3.3)
    for ax, (role, name) in zip(left, sides.items(), strict=True):
        entries, label = one[name].values, f"{role}'s " * directed + "entry of the component"
        _bars(ax, names, entries, np.where(entries < 0, *style.COLORS[:2]), label)
    names, sizes = summary.vertex_labels(one).to_numpy(), one["vertex_statistic"].values
    colors = np.where(one["vertex_p_value"] <= LEVEL, style.COLORS[1], style.GREY)
    _bars(middle, names, sizes, colors, "statistic of the vertex test")
    _edge_matrix(right, one, weight_unit(weights))
    return figure


def effect_network(association: xr.Dataset, target: str | None = None) -> Network:
    """The edges that a significant test points to, under a title that says which test."""
    one = _one_target(association, target)
    tests = summary.significant(one) if summary.is_found(one) else []
    name, unit = one["target"].item(), weight_unit(schema.settings(one)["weights"])
    alone = one["edge_p_value"].values <= LEVEL
    if "cluster" in tests and alone.sum() < _TOP:
        clusters = one["cluster_rank"].values[one["cluster_p_value"].values <= LEVEL]
        kept, which = np.isin(one["edge_cluster"], clusters), "edges of significant clusters"
    elif "edge" in tests:
        kept, which = alone, "significant edges"
    elif "component" in tests:
        sides = np.stack([one[k].values[:, None] for k in summary.component_sides(one).values()])
        pattern = Pattern.of_sides(sides, one["component_effect"].values[None])
        units = f"fitted effect in {unit}, {style.label(one['contrast'].item(), 48)}"
        return replace(Network.of(one, pattern, units, name), chosen_from="edges of the component")
    else:
        kept, which = np.ones(one.sizes["edge_rank"], bool), "edges (not shown to differ)"
    kept &= (_ends(one) >= 0).all(axis=0)
    # Of many classes only one is drawn, so that a colour means the same on every edge.
    contrasts = one["edge_contrast"].values
    contrast = contrasts[kept][0] if kept.any() else one["contrast"].item()
    edges = one.isel(
        edge_rank=np.flatnonzero(kept & (contrasts == contrast))[: networks.MOST_EDGES]
    )
    rows, cols = _ends(edges)
    units = f"effect in {unit}, {style.label(prose.contrast_of(one, contrast), 48)}"
    return Network(one, rows, cols, edges["edge_effect"].values, units, name, which)


def section(result: xr.Dataset, page: Page) -> Section:
    targets = summary.by_target(result)
    made = Section(f"Association with {in_words(one['target'].item() for one in targets)}")
    made.findings = [prose.finding(one) for one in targets[:_MOST_FINDINGS]]
    made.lines = [*map(summary.finding, targets[_MOST_FINDINGS:]), *summary.method(result)]
    made.methods = prose.methods(result)
    caption = "Points left of the line are significant at 5%, before allowing for several targets."
    made.parts.append(Picture(plot_tests(result), "The five tests", caption))
    for one in targets[:_MOST_TARGETS]:
        name = one["target"].item()
        made.figures[f"p for {name}" + ", over all targets" * (len(targets) > 1)] = float(
            one["family_p_value"]
        )
        if summary.is_found(one):
            note = "Edges are chosen by their statistic, and coloured by their effect."
            if "the rest" in one["contrast"].item():
                note += " Only the edges of one class against the rest are drawn."
            made.parts += networks.pictures(
                effect_network(one), f"The effect of {name}", page, note
            )
            caption = (
                f"{'At the lower left' if result.attrs.get('directed') else 'In the middle'}, "
                "orange vertices are significant. The matrix shows the edges that "
                f"pass the cluster threshold, significant or not. {_order_caption(one)}"
                + " Each edge shows its own strongest class."
                * ("the rest" in one["contrast"].item())
            )
            made.parts.append(
                Picture(plot_association(result, name), f"Where {name} lives", caption)
            )
            for heading, rows in summary.tables(one).items():
                made.parts.append(Table(rows, heading.partition(",")[0], f"{name}. {heading}."))
            made.parts += group_parts(one)
    return made


def _bars(ax: Axes, names: np.ndarray, values: np.ndarray, colors: np.ndarray, label: str) -> None:
    leading = np.argsort(-np.abs(values), kind="stable")[:_TOP]
    ax.barh(range(len(leading)), values[leading], color=colors[leading], height=0.7)
    ax.set_yticks(range(len(leading)), [style.label(name, 26) for name in names[leading]])
    ax.tick_params(axis="y", length=0)
    ax.set(xlabel=label, ylim=(len(leading) - 0.4, -0.6))


def _order_caption(one: xr.Dataset) -> str:
    groups = style.groups_of(one)
    return "" if groups is None else f"Vertices are sorted by {groups.name}."


def _one_target(association: xr.Dataset, target: str | None) -> xr.Dataset:
    association = style.holding(association, "vertex_p_value", "associate")
    targets = {one["target"].item(): one for one in summary.by_target(association)}
    if target is not None and target not in targets:
        raise InputError(f"'{target}' was not tested. {suggestion(target, targets)}")
    return targets[target or next(iter(targets))]


def _ends(one: xr.Dataset) -> np.ndarray:
    """(2, edge): the positions of the listed edges' ends; -1 for a vertex that was taken out."""
    vertices = one.indexes["vertex"]
    return np.array([vertices.get_indexer(one[f"edge_{end}"].values) for end in ("row", "col")])


def _edge_matrix(ax: Axes, one: xr.Dataset, unit: str) -> None:
    """The listed edges' effects. Of too many vertices, only those of the strongest are drawn."""
    ends, shown = _ends(one), np.arange(one.sizes["vertex"])
    if len(shown) > style.MOST_CELLS:
        shown = shown[np.isin(shown, pd.unique(ends.T.ravel())[: style.MOST_CELLS])]
    shown, sizes = style.by_group(shown, style.groups_of(one))
    rows, cols = map(pd.Index(shown).get_indexer, ends)
    matrix, directed = np.zeros((len(shown) + 1,) * 2), bool(one.attrs.get("directed"))
    matrix[rows, cols] = one["edge_effect"].values  # the last row takes those that are not drawn
    if not directed:
        matrix[cols, rows] = one["edge_effect"].values
    image = style.heatmap(ax, matrix[:-1, :-1])
    style.name_matrix(ax, schema.vertex_names(one).iloc[shown], sizes, directed)
    style.color_bar(ax.figure, image, ax, f"effect, in {unit}")
