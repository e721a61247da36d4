"""The figures of an association, and its section of the page."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.associate import summary
from jointembed.analyses.inference.figures import group_parts
from jointembed.analyses.inference.summary import LEVEL
from jointembed.errors import InputError, suggestion
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table

_MOST_TARGETS = 6
_TOP = 12


def plot_tests(association: xr.Dataset) -> Figure:
    """Each test's p-value and their combination, for each target.

    >>> je.plot_tests(je.associate(graphs, "score", permutations=99)).savefig("tests.png")
    """
    association = style.holding(association, "test_p_value", "associate")
    targets = summary.by_target(association)[: style.MOST_PANELS]
    least = 1 / (schema.settings(association)["permutations"] + 1)
    figure, axes = style.panels(len(targets), 3, 4.6 if len(targets) == 1 else 3.2, 2.4)
    for ax, one in zip(axes, targets, strict=True):
        p_values = np.append(one["test_p_value"].values, one["p_value"])
        colors = np.where(p_values <= LEVEL, style.COLORS[1], style.GREY)
        ax.axvline(LEVEL, color=style.GREY, linewidth=1, linestyle="--")
        ax.scatter(p_values, range(len(p_values)), c=colors, zorder=2)
        ax.set_yticks(range(len(p_values)), [*one["test"].values, "combined"])
        ax.set(xscale="log", xlim=(min(least, 0.01) / 1.5, 1.3), xlabel="p-value")
        ax.set_ylim(len(p_values) - 0.4, -0.6)
        style.title(ax, style.label(one["target"].item()))
    return figure


def plot_association(association: xr.Dataset, target: str | None = None) -> Figure:
    """The component, the vertex test and the strongest edges, by default of the best target.

    >>> found = je.associate(graphs, "score", permutations=99)
    >>> je.plot_association(found).savefig("association.png")
    """
    association = style.holding(association, "vertex_p_value", "associate")
    targets = {one["target"].item(): one for one in summary.by_target(association)}
    if target is not None and target not in targets:
        raise InputError(f"'{target}' was not tested. {suggestion(target, targets)}")
    one = targets[target or next(iter(targets))]
    names, weights = schema.vertex_names(one).to_numpy(), schema.settings(one)["weights"]
    sides, directed = summary.component_sides(one), bool(one.attrs.get("directed"))
    figure, (*left, middle, right) = style.panels(2 + len(sides), 3, width=3.9, height=3.4)
    for ax, (role, name) in zip(left, sides.items(), strict=True):
        entries, label = one[name].values, f"{role}'s " * directed + "entry of the component"
        _bars(ax, names, entries, np.where(entries < 0, *style.COLORS[:2]), label)
    names, sizes = summary.vertex_labels(one).to_numpy(), one["vertex_statistic"].values
    colors = np.where(one["vertex_p_value"] <= LEVEL, style.COLORS[1], style.GREY)
    _bars(middle, names, sizes, colors, "statistic of the vertex test")
    image = style.heatmap(right, _edge_matrix(one))
    right.set(xlabel=[*sides][-1], ylabel=next(iter(sides)))
    style.color_bar(figure, image, right, f"effect, in {weights} weight")
    return figure


def section(result: xr.Dataset, page: Page) -> Section:
    targets = summary.by_target(result)
    made = Section(f"Association with {', '.join(one['target'].item() for one in targets)}")
    made.lines = [*map(summary.finding, targets), *summary.method(result)]
    caption = "Orange is significant at the 5% level, before any allowance for several targets."
    made.parts.append(Picture(plot_tests(result), "The five tests", caption))
    for one in targets[:_MOST_TARGETS]:
        name = one["target"].item()
        made.figures[f"p for {name}"] = float(one["family_p_value"])
        if summary.is_found(one):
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


def _edge_matrix(one: xr.Dataset) -> np.ndarray:
    """The listed edges' effects. Of too many vertices, only those of the strongest are drawn."""
    vertices, groups = one.indexes["vertex"], style.groups_of(one)
    if groups is not None:
        vertices = vertices[np.argsort(pd.factorize(groups)[0], kind="stable")]
    ends = np.column_stack([one["edge_row"].values, one["edge_col"].values])
    if len(vertices) > style.MOST_CELLS:
        vertices = vertices[vertices.isin(pd.unique(ends.ravel())[: style.MOST_CELLS])]
    rows, cols = (vertices.get_indexer(each) for each in ends.T)
    matrix = np.zeros((len(vertices) + 1,) * 2)  # the last row takes those that are not drawn
    matrix[rows, cols] = one["edge_effect"].values
    if not one.attrs.get("directed"):
        matrix[cols, rows] = one["edge_effect"].values
    return matrix[:-1, :-1]
