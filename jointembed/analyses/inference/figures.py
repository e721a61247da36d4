"""The plots that several kinds of result share: a pattern's vertices and groups, and sites."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.inference.leaders import largest_first
from jointembed.analyses.inference.reading import (
    contrast_phrase,
    vertex_scores,
    with_forward_pattern,
)
from jointembed.graphs.recorded import recorded_space
from jointembed.models.joint import JointModel
from jointembed.reports import style
from jointembed.reports.wording import pair_unit, side_words, weight_unit

# The first of these that a result has is drawn by site: its variable, name, and value for guessing.
_SITE_SCORES = (("cv_r_squared", "R²", 0.0), ("auroc", "AUROC", 0.5), ("accuracy", "accuracy", 0.0))
_MOST_SITES = 40  # more make a taller figure


def plot_top_vertices(result: xr.Dataset, top: int = 8) -> Figure:
    """The vertices with most weight in each component, or in a regression's effect.

    Parameters
    ----------
    result : xarray.Dataset
        A fit, a regression on its loadings, or an interpretation of either.
    top : int, optional
        How many vertices each panel shows.

    Returns
    -------
    matplotlib.figure.Figure
        A panel of bars for each of the first 12 components, or one for the effect. Directed
        and bipartite graphs have a panel for each side.

    Examples
    --------
    >>> je.plot_top_vertices(fit, top=5).savefig("vertices.png")
    """
    has_scores = isinstance(result, xr.Dataset) and "vertex_score" in result.data_vars
    result = _holding(
        result, "vertex_score" if has_scores else "components", "embed, regress or interpret"
    )
    sides = _vertex_scores(result)
    if "component" in sides[0].coords:
        axis_label = "entry of the component"
    else:
        axis_label = f"size of the vertex's change\n({effect_units(result)})"

    panels = _by_component_and_side(sides, side_words(recorded_space(result), plural=True))
    columns = 3 if len(sides) == 1 else 2  # so that sources stand beside their targets
    width = 3.5 if len(panels) > 1 else 4.6
    figure, axes = style.panels(len(panels), columns, width, height=0.8 + 0.17 * top)
    for ax, (heading, scores) in zip(axes, panels.items(), strict=True):
        names = scores["vertex"].values
        draw_largest(ax, names, scores.values, colors_by_sign(scores.values), top)
        ax.locator_params(axis="x", nbins=3)
        ax.set_xlabel(axis_label)
        style.title(ax, heading)
    return figure


def plot_groups(result: xr.Dataset) -> Figure:
    """The mean of each component, or of an effect, within and between groups of vertices.

    Parameters
    ----------
    result : xarray.Dataset
        An interpretation, a regression on loadings, or one target of an association. Its vertices
        must have groups: see the option `by` of those functions.

    Returns
    -------
    matplotlib.figure.Figure
        A matrix of groups by groups for each of the first 12 components, or one for the effect.

    Examples
    --------
    >>> regions = je.interpret(fit, by="block", resamples=0)
    >>> je.plot_groups(regions).savefig("groups.png")
    """
    result = _holding(result, "group_mean", "interpret or regress, with groups in the vertex table")
    panels = _by_component(result["group_mean"])
    width, height = (3.7, 2.9) if len(panels) > 1 else (5.2, 3.9)
    figure, axes = style.panels(len(panels), 3, width, height)
    for ax, (heading, means) in zip(axes, panels.items(), strict=True):
        image = style.heatmap(ax, means.values)
        style.title(ax, heading)
        style.own_color_bar(image, f"mean {effect_units(result)}")
        name_groups(ax, result)
    return figure


def name_groups(ax: Axes, result: xr.Dataset) -> None:
    """Label a matrix of the result's groups by its groups."""
    rows, cols = result["row_group"].values, result["col_group"].values
    grouping = style.label(result.attrs["by"], 20)
    words = side_words(recorded_space(result))
    if len(words) == 2:
        ax.set(xlabel=f"{words[1]}'s {grouping}", ylabel=f"{words[0]}'s {grouping}")
    else:
        ax.set(xlabel=grouping, ylabel=grouping)
    if len(cols) <= style.MOST_NAMED_GROUPS:
        style.name_ticks(ax, cols)
    if len(rows) <= style.MOST_NAMED_GROUPS:
        ax.set_yticks(range(len(rows)), [style.label(group, 16) for group in rows])
    ax.tick_params(length=0, labelsize=8 if max(len(rows), len(cols)) <= 6 else 6)


def plot_sites(result: xr.Dataset) -> Figure:
    """The held-out score at each site: R² for a regression, and AUROC for a classification.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `regress` or `classify` with `hold_out`.

    Returns
    -------
    matplotlib.figure.Figure
        A point and its 95% interval for each of the 40 largest sites. A solid line marks the score
        over all sites, and a dashed one that of guessing.

    Examples
    --------
    >>> sites = pd.DataFrame({"site": ["north", "south", "west"] * 8})
    >>> by_site = je.regress(graphs, "score", covariates=sites.rename_axis("id"), hold_out="site")
    >>> je.plot_sites(by_site).savefig("sites.png")
    """
    result = style.holding(result, "n_obs_by_site", "regress or classify with hold_out")
    score, name, of_guessing = next(each for each in _SITE_SCORES if each[0] in result.data_vars)
    sizes = result["n_obs_by_site"].values
    sites = result.isel(held_out=np.argsort(-sizes, kind="stable")[:_MOST_SITES])
    places = range(sites.sizes["held_out"])
    values = sites[f"{score}_by_site"].values
    low, high = sites[f"{score}_by_site_interval"].transpose("bound", "held_out").values

    figure, [ax] = style.panels(width=5.2, height=1.2 + 0.18 * len(places))
    ax.axvline(of_guessing, color=style.GREY, linewidth=1, linestyle="--")
    ax.axvline(float(result[score]), color=style.COLORS[1], linewidth=1)
    ax.hlines(places, low, high, color=style.COLORS[0], linewidth=1)
    ax.scatter(values, places, color=style.COLORS[0], zorder=2)
    labels = zip(sites["held_out"].values, sites["n_obs_by_site"].values, strict=True)
    ax.set_yticks(places, [f"{style.label(site, 20)} ({size:,})" for site, size in labels])
    site = style.label(schema.settings(result)["hold_out"])
    ax.set(xlabel=f"{name}, while held out", ylabel=f"{site} (graphs)")
    ax.set_ylim(len(places) - 0.4, -0.6)
    # R² has no lower limit, and a small site's interval must not squeeze the others.
    ax.set_xlim(left=max(ax.get_xlim()[0], np.nanmin([*values, 0]) - 1))
    return figure


def effect_units(result: xr.Dataset) -> str:
    """The units of a pair's entry in a component, a regression's pattern or an association."""
    if "contrast" in result.data_vars:
        return contrast_units(result, result["contrast"].item(), most_letters=36)
    unit = pair_unit(schema.embedding_settings(result))
    if result.attrs.get("kind") == "regression":
        return f"{unit} per unit of {style.label(schema.settings(result)['target'])}"
    if "component" in result.coords:
        return f"{unit} per unit loading"
    if result.attrs["pattern"] == "forward":
        return f"{unit} per unit of {style.label(result.attrs['target'])}"
    return "fitted effect"


def contrast_units(trait: xr.Dataset, contrast: str, most_letters: int = 48) -> str:
    """The units of a contrast's effects, given one target's part of an association."""
    unit = weight_unit(trait.attrs["weights"])
    return f"effect in {unit}, {style.label(contrast_phrase(trait, contrast), most_letters)}"


def draw_largest(
    ax: Axes, names: np.ndarray, values: np.ndarray, colors: np.ndarray, top: int
) -> None:
    """A named bar for each of the `top` values that are largest in size, from the top down."""
    largest = largest_first(values)[:top]
    places = range(len(largest))
    ax.barh(places, values[largest], color=colors[largest], height=0.7)
    ax.set_yticks(places, [style.label(name, 26) for name in names[largest]])
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(largest) - 0.4, -0.6)


def colors_by_sign(values: np.ndarray) -> np.ndarray:
    """Blue for negative values, and orange for the others."""
    return np.where(values < 0, style.COLORS[0], style.COLORS[1])


def colors_by_significance(is_significant: np.ndarray) -> np.ndarray:
    """Orange for what is significant, and grey for the rest."""
    return np.where(is_significant, style.COLORS[1], style.GREY)


def _holding(result: xr.Dataset, variable: str, made_by: str) -> xr.Dataset:
    """As `style.holding`. A regression is always drawn by its forward pattern."""
    result = style.holding(result, variable, made_by)
    if result.attrs.get("kind") == "regression":
        return with_forward_pattern(result)
    return result


def _vertex_scores(result: xr.Dataset) -> list[xr.DataArray]:
    """The scores of each side, by its vertices' names and by any components.

    A fit's are its components.
    """
    if "vertex_score" in result.data_vars:
        scores, of_components = vertex_scores(result), "component" in result["vertex_score"].coords
    else:
        scores, of_components = JointModel.from_dataset(result, with_mean=False).sides, True
    coords = {"vertex": schema.vertex_names(result).to_numpy()}
    if of_components:
        coords["component"] = result["component"].values.ravel()
    shape = [len(labels) for labels in coords.values()]
    return [
        xr.DataArray(side.reshape(shape), coords).isel(vertex=vertices)
        for side, vertices in zip(scores, recorded_space(result).side_vertices, strict=True)
    ]


def _by_component(variable: xr.DataArray) -> dict[str, xr.DataArray]:
    """A panel's values for each component, by heading. Without components there is one panel."""
    if "component" not in variable.dims:
        return {"": variable}
    numbers = variable["component"].values[: style.MOST_PANELS]
    return {f"component {number}": variable.sel(component=number) for number in numbers}


def _by_component_and_side(sides: list[xr.DataArray], words: list[str]) -> dict[str, xr.DataArray]:
    """As `_by_component`. Two sides, which the `words` name, follow each other."""
    if len(sides) == 1:
        return _by_component(sides[0])
    sources = _by_component(sides[0])
    targets = _by_component(sides[1])
    panels = {}
    for heading in sources:
        prefix = f"{heading}: " if heading else ""
        panels[f"{prefix}{words[0]}"] = sources[heading]
        panels[f"{prefix}{words[1]}"] = targets[heading]
    return panels
