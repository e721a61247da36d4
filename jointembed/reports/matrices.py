"""Drawing a pattern Σ β_k h_k h_kᵀ as a matrix: one component, or a regression's effect."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from jointembed import schema
from jointembed.models.pattern import Pattern
from jointembed.reports import style

MOST_NAMED_GROUPS = 16
_SAMPLED = 200


def groups_of(result: xr.Dataset) -> pd.Series | None:
    vertices = schema.labels(result, "vertex")
    by = result.attrs.get("by")
    return vertices[by] if by in vertices else schema.vertex_groups(vertices, None)


def matrix_caption(result: xr.Dataset) -> str:
    caption, groups = "Red is positive and blue negative.", groups_of(result)
    if result.sizes["vertex"] > style.MOST_CELLS:
        caption += f" Up to {_SAMPLED} vertices are drawn, sampled by their weight."
    return caption if groups is None else f"{caption} Vertices are sorted by {groups.name}."


def draw_matrix(ax: Axes, pattern: Pattern, groups: pd.Series | None) -> AxesImage:
    """Of too many vertices a sample is drawn, by weight: averages would cancel, and hide hubs."""
    lengths = np.linalg.norm(pattern.positions, axis=1)
    shown = np.arange(len(lengths))
    if len(shown) > style.MOST_CELLS:
        running = np.cumsum(lengths)
        steps = (np.arange(_SAMPLED) + 0.5) / _SAMPLED * running[-1]
        shown = np.unique(np.searchsorted(running, steps))
    if groups is not None:
        codes, names = pd.factorize(groups.iloc[shown].fillna("").astype(str))
        shown, sizes = shown[np.argsort(codes, kind="stable")], np.bincount(codes)
    image = style.heatmap(ax, pattern.among(shown))
    if groups is not None and len(names) <= MOST_NAMED_GROUPS:
        ends = np.cumsum(sizes) - 0.5
        for end in ends[:-1]:
            ax.axhline(end, color="#555555", linewidth=0.4)
            ax.axvline(end, color="#555555", linewidth=0.4)
        if len(names) <= 4:
            ax.set_xticks(ends - sizes / 2, [style.label(name, 28 // len(names)) for name in names])
            ax.tick_params(length=0)
    return image
