import xarray as xr
from matplotlib.figure import Figure

from jointembed.reports import style


def norm_histogram(result: xr.Dataset) -> Figure:
    figure, [ax] = style.panels()
    style.histogram(ax, result["norm"].values, "norm")
    return figure
