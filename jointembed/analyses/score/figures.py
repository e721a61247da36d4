"""The scores' section of the page."""

import xarray as xr

from jointembed.analyses.score.summary import meaning, rows
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table


def section(result: xr.Dataset, page: Page) -> Section:
    table = rows(result).dropna().sort_values("score", ascending=False, kind="stable")
    made = Section("Scores of listed pairs", [], {"pairs": result.sizes["pair"]})
    if len(table):
        figure, [ax] = style.panels()
        style.histogram(ax, table["score"].to_numpy(), meaning(result))
        ax.set(ylabel="pairs")
        made.parts += [Picture(figure, "Scores"), Table(table, "The highest scores")]
    return made
