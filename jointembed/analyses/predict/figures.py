"""The figure of some predictions."""

import pandas as pd
from matplotlib.figure import Figure

from jointembed.reports import style


def prediction_spread(predictions: pd.DataFrame, target: str) -> Figure:
    """A histogram of predicted numbers, or the probabilities of each predicted class.

    `predictions` has a row for each graph, with `predicted` and, for classes, its `probability`.
    """
    axis_label = f"predicted {style.label(target)}"
    figure, [ax] = style.panels()
    if "probability" in predictions:
        style.strips(ax, predictions["predicted"], predictions["probability"].to_numpy())
        ax.set(xlabel=axis_label, ylabel="its probability", ylim=(0, 1.04))
    else:
        style.histogram(ax, predictions["predicted"].to_numpy(), axis_label)
    return figure
