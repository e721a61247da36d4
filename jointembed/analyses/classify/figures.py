"""The figures of a classification, and its section of the page."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.classify import prose
from jointembed.analyses.classify.summary import below_chance, scores
from jointembed.analyses.inference.figures import prediction_section
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table

_MOST_NAMED_CLASSES = 25
_MOST_COUNTED_CLASSES = 12
_FIGURES = {
    "cross-validated accuracy": "accuracy",
    "AUROC": "auroc",
    "permutation p": "p_value",
    "from total weight": "total_weight_accuracy",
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
    target = style.label(schema.settings(classification)["target"])
    ax.set(xlabel=f"predicted {target}", ylabel=f"observed {target}")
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


def plot_calibration(classification: xr.Dataset) -> Figure:
    """How often a class was the true one, against the probability that it was given.

    >>> je.plot_calibration(je.classify(graphs, "kind")).savefig("calibration.png")
    """
    classification = style.holding(classification, "probability", "classify")
    given = classification["probability"].values.ravel()
    true = (classification["observed"].values[:, None] == classification["class"].values).ravel()
    places = np.floor(given.clip(max=0.999) * np.clip(len(given) // 25, 3, 10))
    bins = [np.flatnonzero(places == each) for each in np.unique(places)]
    shares, sizes = np.array([true[at].mean() for at in bins]), np.array(list(map(len, bins)))
    errors = np.sqrt(shares * (1 - shares) / sizes)
    figure, [ax] = style.panels(height=3.9)
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=1)
    ax.errorbar([given[at].mean() for at in bins], shares, errors, fmt="o", color=style.COLORS[0])
    ax.set(xlabel="predicted probability", ylabel="share that were true, ± standard error")
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return figure


def section(result: xr.Dataset, page: Page) -> Section:
    made = prediction_section("Classification", result, _FIGURES, scores(result))
    made.findings, made.methods = [prose.finding(result)], prose.methods(result)
    if "confusion" in result:
        made.parts.append(Picture(plot_confusion(result), "Confusion table", "Counts of graphs."))
    if "probability" in result:
        caption = "Held-out probabilities of every class, in bins of equal width."
        made.parts.append(Picture(plot_calibration(result), "Calibration", caption))
    graphs = pd.DataFrame(
        {name: result[name].values for name in ("graph", "observed", "predicted")}
    )
    wrong = graphs[graphs["observed"] != graphs["predicted"]].astype(str)
    made.lines.append(f"Right for {len(graphs) - len(wrong):,} of {len(graphs):,} graphs")
    made.lines.extend(below_chance(result))
    if len(wrong):
        made.parts.append(Table(wrong, "Misclassified graphs"))
    return made
