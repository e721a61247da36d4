"""The figures of an interpretation, and its section of the page."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.inference.figures import (
    effect_parts,
    group_parts,
    plot_groups,
    plot_top_vertices,
)
from jointembed.analyses.inference.summary import top_edges
from jointembed.analyses.interpret import prose
from jointembed.analyses.interpret.summary import effect_heading, outliers, volume_outliers
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table

__all__ = ["plot_groups", "plot_stability", "plot_top_vertices", "section"]


def plot_stability(interpretation: xr.Dataset) -> Figure:
    """The cosine between each component, or an effect, and its match in each resample.

    >>> je.plot_stability(je.interpret(fit, resamples=3)).savefig("stability.png")
    """
    interpretation = style.holding(interpretation, "resampled_cosine", "interpret with resamples")
    cosines = interpretation["resampled_cosine"].values
    cosines = cosines.reshape(len(cosines), -1)
    numbers = np.arange(cosines.shape[1]) + 1
    figure, [ax] = style.panels()
    at = numbers + np.random.default_rng(0).uniform(-0.2, 0.2, cosines.shape)
    ax.scatter(at, cosines, color=style.COLORS[0], **style.dots(cosines.size))
    ax.hlines(cosines.mean(axis=0), numbers - 0.35, numbers + 0.35, color=style.COLORS[1])
    ax.set(
        ylabel="cosine with a refit",
        ylim=(min(0, cosines.min()) - 0.03, 1.03),
        xlim=(0.4, numbers[-1] + 0.6),
    )
    if "component" in interpretation.dims:
        ax.set_xlabel("component")
        style.whole_ticks(ax)
    else:
        ax.set_xticks([1], ["pattern"])
    return figure


def section(result: xr.Dataset, page: Page) -> Section:
    made = Section(
        "Interpretation", findings=[prose.finding(result)], methods=prose.methods(result)
    )
    if "stability" in result:
        name = "lowest stability" if result["stability"].ndim else "stability"
        made.figures[name] = float(result["stability"].min())
        caption = "A point is a refit on resampled graphs, and a line their mean. 1 is unchanged."
        made.parts.append(Picture(plot_stability(result), "Stability", caption))
    if "component" not in result.dims:
        made.heading += f" of the effect on {result.attrs['target']}"
        made.lines.append(effect_heading(result))
        made.parts += effect_parts(result)
        return made

    flagged, names = outliers(result), schema.vertex_names(result)
    made.figures["outlying graphs"] = len(flagged)
    if "icc" in result:
        made.figures["discriminability"] = float(result["discriminability"])
        caption = "The share of each loading's variance that lies between subjects."
        iccs = pd.DataFrame({"component": result["component"].values, "ICC": result["icc"].values})
        made.parts.append(Table(iccs, "Test-retest reliability", caption))
    if len(flagged):
        caption = "By a robust z-score of the residual, among graphs of like size."
        made.parts.append(Table(flagged, "Outlying graphs", caption))
    if len(by_volume := volume_outliers(result)):
        made.parts.append(Table(by_volume, "Unusual volume", "By a robust z-score of its log."))
    edges = {str(k): top_edges(result.sel(component=k), names)[:3] for k in result.component.values}
    table = pd.concat(edges, names=["component"]).reset_index("component")
    made.parts += [Picture(plot_top_vertices(result), "Top vertices"), *group_parts(result)]
    made.parts += [Table(table, "Top edges", wide=True)]
    return made
