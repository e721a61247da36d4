import xarray as xr

from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section


def section(result: xr.Dataset, page: Page) -> Section:
    figure, [ax] = style.panels()
    style.histogram(ax, result["norm"].values, "norm")
    return Section("Norms of the features", parts=[Picture(figure, "Norms")])
