"""Pictures and tables of a matrix Σ β_k h_k h_kᵀ: one component, or a regression's effect."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from jointembed import schema
from jointembed.predict.patterns import slopes_of, vertex_groups
from jointembed.reports import style
from jointembed.summaries.inference import vertex_names

_SAMPLED = 200
_MOST_NAMED_GROUPS = 16


def plot_components(fit: xr.Dataset) -> Figure:
    """The matrix h hᵀ of each component, up to twelve; `fit.sel(component=[...])` picks others."""
    style.require(fit, "components", "embed with the method joint or greedy")
    if "component" not in fit.dims:  # as `sel(component=2)` leaves it
        fit = fit.expand_dims("component", axis=-1)
    shown = fit.isel(component=slice(style.MOST_PANELS))
    count, groups = shown.sizes["component"], groups_of(fit)
    side = 2.1 if count > 3 else 3.0
    figure, axes = style.panels(count, columns=5, width=side, height=side + 0.25)
    for ax, number, h in zip(axes, shown.component.values, shown.components.values.T, strict=True):
        draw_matrix(ax, h[:, None], np.ones(1), groups)
        style.title(ax, f"component {number}")
    return figure


def plot_effect(regression: xr.Dataset) -> Figure:
    """A regression's fitted effect Σ β_k h_k h_kᵀ."""
    style.require(regression, "coefficient", "regress")
    style.require(regression, "components", "regress on a joint or greedy fit")
    figure, [ax] = style.panels(height=3.7)
    components, slopes = regression["components"].values, slopes_of(regression)
    style.color_bar(figure, draw_matrix(ax, components, slopes, groups_of(regression)), ax, "")
    return figure


def plot_top_vertices(result: xr.Dataset, top: int = 8) -> Figure:
    """The vertices with most weight in each component, or in a regression's effect."""
    variable = (
        "vertex_score" if "vertex_score" in getattr(result, "data_vars", ()) else "components"
    )
    style.require(result, variable, "embed, regress or interpret")
    scores, names = result[variable], vertex_names(result).to_numpy()
    each = _by_component(scores)
    figure, axes = style.panels(len(each), 3, 3.5 if len(each) > 1 else 4.6, 0.6 + 0.17 * top)
    for ax, (heading, column) in zip(axes, each.items(), strict=True):
        leading = np.argsort(-np.abs(column.values), kind="stable")[:top]
        values = column.values[leading]
        colors = np.where(values < 0, style.COLORS[0], style.COLORS[1])
        ax.barh(range(len(values)), values, color=colors, height=0.7)
        ax.set_yticks(range(len(values)), [style.label(name, 26) for name in names[leading]])
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=3)
        ax.invert_yaxis()
        style.title(ax, heading)
    return figure


def plot_groups(result: xr.Dataset) -> Figure:
    """The mean of each component, or of an effect, within and between groups of vertices."""
    style.require(result, "group_mean", "interpret or regress, with groups in the vertex table")
    each, groups = _by_component(result["group_mean"]), result["row_group"].values
    size = (2.5, 2.3) if len(each) > 1 else (4.6, 3.4)
    figure, axes = style.panels(len(each), 4, *size)
    for ax, (heading, means) in zip(axes, each.items(), strict=True):
        image = style.heatmap(ax, means.values)
        style.title(ax, heading)
        if len(groups) <= _MOST_NAMED_GROUPS:
            style.name_ticks(ax, groups)
            ax.set_yticks(range(len(groups)), [style.label(group, 16) for group in groups])
            ax.tick_params(length=0, labelsize=8 if len(groups) <= 6 else 6)
    if len(axes) == 1:
        style.color_bar(figure, image, axes, "")
    return figure


def top_vertices(fit: xr.Dataset, top: int = 4) -> pd.DataFrame:
    """A row for each component, with its strongest vertices by name."""
    names, rows = vertex_names(fit).to_numpy(), []
    for number, h in zip(fit["component"].values, fit["components"].values.T, strict=True):
        leading = np.argsort(-np.abs(h), kind="stable")[:top]
        rows.append([str(number), *(f"{names[at]:.80} ({h[at]:.2g})" for at in leading)])
    return pd.DataFrame(rows, columns=["component", *range(1, len(rows[0]))])


def top_edges(result: xr.Dataset) -> pd.DataFrame:
    """The table of a pattern's strongest edges, by name."""
    names = vertex_names(result)
    ends = {"from": "top_edge_row", "to": "top_edge_col"}
    table = {heading: names.loc[result[end].values].to_numpy() for heading, end in ends.items()}
    return pd.DataFrame({**table, "score": result["top_edge_score"].values})


def groups_of(result: xr.Dataset) -> pd.Series | None:
    vertices = schema.labels(result, "vertex")
    by = result.attrs.get("by")
    return vertices[by] if by in vertices else vertex_groups(vertices, None)


def matrix_caption(result: xr.Dataset) -> str:
    caption, groups = "Red is positive and blue negative.", groups_of(result)
    if result.sizes["vertex"] > style.MOST_CELLS:
        caption += f" Up to {_SAMPLED} vertices are drawn, sampled by their weight."
    return caption if groups is None else f"{caption} Vertices are sorted by {groups.name}."


def draw_matrix(
    ax: Axes, components: np.ndarray, slopes: np.ndarray, groups: pd.Series | None
) -> AxesImage:
    """Of too many vertices a sample is drawn, by weight: averages would cancel, and hide hubs."""
    shown = np.arange(len(components))
    if len(shown) > style.MOST_CELLS:
        running = np.cumsum(np.sqrt(components**2 @ np.abs(slopes)))
        steps = (np.arange(_SAMPLED) + 0.5) / _SAMPLED * running[-1]
        shown = np.unique(np.searchsorted(running, steps))
    if groups is not None:
        codes, names = pd.factorize(groups.iloc[shown].fillna("").astype(str))
        shown, sizes = shown[np.argsort(codes, kind="stable")], np.bincount(codes)
    image = style.heatmap(ax, components[shown] * slopes @ components[shown].T)
    if groups is not None and len(names) <= _MOST_NAMED_GROUPS:
        ends = np.cumsum(sizes) - 0.5
        for end in ends[:-1]:
            ax.axhline(end, color="#555555", linewidth=0.4)
            ax.axvline(end, color="#555555", linewidth=0.4)
        if len(names) <= 4:
            ax.set_xticks(ends - sizes / 2, [style.label(name, 28 // len(names)) for name in names])
            ax.tick_params(length=0)
    return image


def _by_component(variable: xr.DataArray) -> dict[str, xr.DataArray]:
    if "component" not in variable.dims:
        return {"": variable}
    numbers = variable["component"].values[: style.MOST_PANELS]
    return {f"component {number}": variable.sel(component=number) for number in numbers}
