"""The figures of an interpretation. Two of them are shared with regressions."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from jointembed.analyses.inference.figures import plot_groups, plot_top_vertices
from jointembed.reports import style

__all__ = ["plot_groups", "plot_stability", "plot_top_vertices"]


def plot_stability(interpretation: xr.Dataset) -> Figure:
    """The cosine between each component, or an effect, and its match in each resample.

    Parameters
    ----------
    interpretation : xarray.Dataset
        A result of `interpret`, with at least one resample.

    Returns
    -------
    matplotlib.figure.Figure
        A column of points for each component, with a line at their mean, which is its stability.

    Examples
    --------
    >>> je.plot_stability(je.interpret(fit, resamples=3)).savefig("stability.png")
    """
    interpretation = style.holding(interpretation, "resampled_cosine", "interpret with resamples")
    cosines = interpretation["resampled_cosine"].values
    cosines = cosines.reshape(len(cosines), -1)  # (resample, component); an effect is one column
    has_components = "component" in interpretation.dims
    columns = interpretation["component"].values if has_components else np.array([1])

    figure, [ax] = style.panels()
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, cosines.shape)
    ax.scatter(columns + jitter, cosines, color=style.COLORS[0], **style.dots(cosines.size))
    ax.hlines(cosines.mean(axis=0), columns - 0.35, columns + 0.35, color=style.COLORS[1])
    ax.set_xlim(columns.min() - 0.6, columns.max() + 0.6)
    ax.set(ylabel="cosine with a refit", ylim=(min(0, cosines.min()) - 0.03, 1.03))
    if has_components:
        ax.set_xlabel("component")
        style.whole_ticks(ax)
    else:
        ax.set_xticks(columns, ["pattern"])
    return figure
