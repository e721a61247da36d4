"""The figure of a classification, and its section of the page."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jointembed.analyses.inference.figures import prediction_section
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table

_MOST_NAMED_CLASSES = 25
_MOST_COUNTED_CLASSES = 12
_FIGURES = {
    "cross-validated accuracy": "accuracy",
    "permutation p": "p_value",
    "from total weight alone": "total_weight_accuracy",
    "from the largest class": "majority_accuracy",
}


def plot_confusion(classification: xr.Dataset) -> Figure:
    """How many graphs of each class were put in each class while held out.

    >>> je.plot_confusion(je.classify(fit, "kind")).savefig("confusion.png")
    """
    classification = style.holding(classification, "confusion", "classify")
    counts, names = classification["confusion"].values, classification["observed_class"].values
    figure, [ax] = style.panels(height=3.9)
    image = style.heatmap(ax, counts, signed=False)
    ax.set(xlabel="predicted", ylabel="observed")
    if len(names) <= _MOST_NAMED_CLASSES:
        style.name_ticks(ax, names)
        ax.set_yticks(range(len(names)), [style.label(name, 16) for name in names])
    if len(names) > _MOST_COUNTED_CLASSES:
        style.color_bar(figure, image, ax, "graphs")
        return figure
    for (row, col), count in np.ndenumerate(counts):
        ink = "white" if count > counts.max() / 2 else "black"
        size = 9 if len(names) <= 5 else 6
        ax.text(col, row, f"{count:,}", ha="center", va="center", color=ink, fontsize=size)
    return figure


def section(result: xr.Dataset, page: Page) -> Section:
    made = prediction_section("Classification", result, _FIGURES)
    if "confusion" in result:
        made.parts.append(Picture(plot_confusion(result), "Confusion table"))
    graphs = pd.DataFrame(
        {name: result[name].values for name in ("graph", "observed", "predicted")}
    )
    wrong = graphs[graphs["observed"] != graphs["predicted"]].astype(str)
    made.lines.append(f"Right for {len(graphs) - len(wrong):,} of {len(graphs):,} graphs")
    if len(wrong):
        made.parts.append(Table(wrong, "Misclassified graphs"))
    return made
