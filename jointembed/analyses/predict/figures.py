"""The predictions' section of the page."""

import pandas as pd
import xarray as xr

from jointembed.analyses.predict.summary import predictions
from jointembed.formats.account import count
from jointembed.reports import style
from jointembed.reports.parts import Finding, Page, Picture, Section, Table
from jointembed.reports.wording import in_words


def section(result: xr.Dataset, page: Page) -> Section:
    rows, target = predictions(result), result.attrs["target"]
    figure, [ax] = style.panels()
    if "probability" in rows:
        style.strips(ax, rows["predicted"], rows["probability"].to_numpy())
        ax.set(xlabel=f"predicted {style.label(target)}", ylabel="its probability", ylim=(0, 1.04))
    else:
        style.histogram(ax, rows["predicted"].to_numpy(), f"predicted {style.label(target)}")
    parts: list[Picture | Table] = [Picture(figure, "Predictions"), Table(rows, "By graph")]
    made = Section(f"Predicted {target}", [], {"graphs": len(rows)}, parts)
    graphs, caveat = count(len(rows), "graph"), "They were not checked against observed values."
    answer = f"The predictions of {target} for {graphs} {_spread(rows)}."
    made.findings = [Finding(answer, [caveat, "The model's cross-validation says how good it is."])]
    made.methods = [f"A model trained on all its graphs then predicted {target} for {graphs}."]
    return made


def _spread(rows: pd.DataFrame) -> str:
    values = rows["predicted"]
    if "probability" in rows or values.dtype.kind != "f":
        return "are " + in_words(f"{name} ({n:,})" for name, n in values.value_counts().items())
    return (
        f"run from {values.min():.4g} to {values.max():.4g}, with a median of {values.median():.4g}"
    )
