"""Pictures and tables that regressions, classifications and interpretations share."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.inference.patterns import with_forward_pattern
from jointembed.analyses.inference.summary import (
    adjusted_for,
    contrast,
    graphs_used,
    scored_sides,
    top_edges,
    validation,
)
from jointembed.models.joint import JointModel
from jointembed.reports import style
from jointembed.reports.parts import Picture, Section, Table
from jointembed.reports.wording import pair_unit


def plot_top_vertices(result: xr.Dataset, top: int = 8) -> Figure:
    """The vertices with most weight in each component, or in a regression's effect.

    >>> je.plot_top_vertices(fit, top=5).savefig("vertices.png")
    """
    scored = "vertex_score" in getattr(result, "data_vars", ())
    needed = "vertex_score" if scored else "components"
    result = style.holding(result, needed, "embed, regress or interpret")
    if scored:
        result = _current(result)
        sides = [result[f"{stem}_score"] for stem in scored_sides(result).values()]
    else:
        model = JointModel.from_dataset(result, with_mean=False)
        numbers = {"component": result["component"].values.ravel()}
        sides = [xr.DataArray(side, numbers, ("vertex", "component")) for side in model.sides]
    each, names = _by_side(sides), schema.vertex_names(result).to_numpy()
    size = 3.5 if len(each) > 1 else 4.6, 0.8 + 0.17 * top
    figure, axes = style.panels(len(each), 3 if len(sides) == 1 else 2, *size)
    for ax, (heading, column) in zip(axes, each.items(), strict=True):
        leading = np.argsort(-np.abs(column.values), kind="stable")[:top]
        values = column.values[leading]
        colors = np.where(values < 0, style.COLORS[0], style.COLORS[1])
        ax.barh(range(len(values)), values, color=colors, height=0.7)
        ax.set_yticks(range(len(values)), [style.label(name, 26) for name in names[leading]])
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=3)
        ax.invert_yaxis()
        ax.set_xlabel("entry of the component" if "component" in column.coords else _length(result))
        style.title(ax, heading)
    return figure


def plot_groups(result: xr.Dataset) -> Figure:
    """The mean of each component, or of an effect, within and between groups of vertices.

    >>> regions = je.interpret(fit, by="block", resamples=0)
    >>> je.plot_groups(regions).savefig("groups.png")
    """
    makers = "interpret or regress, with groups in the vertex table"
    result = _current(style.holding(result, "group_mean", makers))
    each, groups = _by_component(result["group_mean"]), result["row_group"].values
    size = (3.7, 2.9) if len(each) > 1 else (5.2, 3.9)
    figure, axes = style.panels(len(each), 3, *size)
    for ax, (heading, means) in zip(axes, each.items(), strict=True):
        image = style.heatmap(ax, means.values)
        style.title(ax, heading)
        style.own_color_bar(image, f"mean {effect_units(result)}")
        by, directed = style.label(result.attrs["by"], 20), bool(result.attrs.get("directed"))
        ax.set(xlabel="target's " * directed + by, ylabel="source's " * directed + by)
        if len(groups) <= style.MOST_NAMED_GROUPS:
            style.name_ticks(ax, groups)
            ax.set_yticks(range(len(groups)), [style.label(group, 16) for group in groups])
            ax.tick_params(length=0, labelsize=8 if len(groups) <= 6 else 6)
    return figure


def effect_units(result: xr.Dataset) -> str:
    """Of a pair's entry in a component, a forward pattern or an association's effect."""
    settings = schema.embedding_settings(result)
    unit = pair_unit(settings)
    if "contrast" in result.data_vars:
        return f"effect in {unit}, {style.label(result['contrast'].item(), 36)}"
    if result.attrs.get("kind") == "regression":
        return f"{unit} per unit of {style.label(schema.settings(result)['target'])}"
    if "component" in result.coords:
        return f"{unit} per unit loading"
    if "pattern" not in result.attrs:  # the first release's Σ β h hᵀ
        return "fitted effect"
    return f"{unit} per unit of {style.label(result.attrs['target'])}"


def prediction_section(
    verb: str, result: xr.Dataset, figures: dict[str, str], scores: pd.DataFrame
) -> Section:
    values = {heading: float(result.get(name, np.nan)) for heading, name in figures.items()}
    known = {heading: value for heading, value in values.items() if not np.isnan(value)}
    lines = [*graphs_used(result), validation(result)]
    if adjusted := adjusted_for(result):
        lines.append(f"Adjusted for {adjusted}: the tests ask what the graphs add")
    caption = "In the same folds, with 95% intervals."
    table = Table(scores.reset_index(names="predictor"), "Beside the baselines", caption, wide=True)
    return Section(f"{verb} of {schema.settings(result)['target']}", lines, known, [table])


def effect_parts(result: xr.Dataset) -> list[Picture | Table]:
    return [
        Picture(plot_top_vertices(result, top=15), "Top vertices of the pattern"),
        Table(top_edges(_current(result), schema.vertex_names(result)), "Top edges of the pattern"),
        *group_parts(result),
    ]


def group_parts(result: xr.Dataset) -> list[Picture]:
    if "group_mean" not in result:
        return []
    heading = f"Within and between groups, by {result.attrs['by']}{contrast(result)}"
    caption = "The mean over pairs of vertices. Red is positive and blue negative."
    return [Picture(plot_groups(result), heading, caption)]


def _length(result: xr.Dataset) -> str:
    return f"size of the vertex's change\n({effect_units(result)})"


def _current(result: xr.Dataset) -> xr.Dataset:
    return with_forward_pattern(result) if result.attrs.get("kind") == "regression" else result


def _by_side(sides: list[xr.DataArray]) -> dict[str, xr.DataArray]:
    """By heading: each component's scores, or its sources' and then its targets'."""
    first, *second = map(_by_component, sides)
    if not second:
        return first
    roles = {"sources": first, "targets": second[0]}
    return {f"{k}: {role}".lstrip(": "): side[k] for k in first for role, side in roles.items()}


def _by_component(variable: xr.DataArray) -> dict[str, xr.DataArray]:
    if "component" not in variable.dims:
        return {"": variable}
    numbers = variable["component"].values[: style.MOST_PANELS]
    return {f"component {number}": variable.sel(component=number) for number in numbers}
