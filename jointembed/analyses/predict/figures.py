"""The predictions' section of the page."""

import xarray as xr

from jointembed.analyses.predict.summary import predictions
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table


def section(result: xr.Dataset, page: Page) -> Section:
    rows, target = predictions(result), result.attrs["target"]
    figure, [ax] = style.panels()
    if "probability" in rows:
        style.strips(ax, rows["predicted"], rows["probability"].to_numpy())
        ax.set(xlabel=f"predicted {style.label(target)}", ylabel="its probability")
    else:
        style.histogram(ax, rows["predicted"].to_numpy(), f"predicted {style.label(target)}")
    parts: list[Picture | Table] = [Picture(figure, "Predictions"), Table(rows, "By graph")]
    return Section(f"Predicted {target}", [], {"graphs": len(rows)}, parts)
