"""The figures of a classification."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.reports import style

# As these grow, more of a confusion table is written out, until the names or the counts collide.
_MOST_NAMED_CLASSES = 25
_MOST_COUNTED_CLASSES = 12
# The probabilities in an average bin of the calibration plot. More make its points steadier, and
# fewer.
_PROBABILITIES_IN_BIN = 25


def plot_confusion(classification: xr.Dataset) -> Figure:
    """How many graphs of each class were put in each class while held out.

    Parameters
    ----------
    classification : xarray.Dataset
        A result of `classify`.

    Returns
    -------
    matplotlib.figure.Figure
        A matrix with a row for each observed class, and a column for each predicted one.

    Examples
    --------
    >>> je.plot_confusion(je.classify(fit, "kind")).savefig("confusion.png")
    """
    classification = style.holding(classification, "confusion", "classify")
    counts = classification["confusion"].values
    classes = classification["observed_class"].values
    target = style.label(schema.settings(classification)["target"])

    figure, [ax] = style.panels(height=3.9)
    image = style.heatmap(ax, counts, signed=False)
    ax.set(xlabel=f"predicted {target}", ylabel=f"observed {target}")
    if len(classes) <= _MOST_NAMED_CLASSES:
        style.name_ticks(ax, classes)
        ax.set_yticks(range(len(classes)), [style.label(name, 16) for name in classes])
    if len(classes) > _MOST_COUNTED_CLASSES:
        style.color_bar(figure, image, ax, "graphs")
        return figure

    font_size = 9 if len(classes) <= 5 else 6
    for (row, col), count in np.ndenumerate(counts):
        ink = "white" if count > counts.max() / 2 else "black"
        ax.text(col, row, f"{count:,}", ha="center", va="center", color=ink, fontsize=font_size)
    return figure


def plot_calibration(classification: xr.Dataset) -> Figure:
    """How often a class was the true one, against the probability that it was given.

    Parameters
    ----------
    classification : xarray.Dataset
        A result of `classify`.

    Returns
    -------
    matplotlib.figure.Figure
        A reliability diagram: the held-out probabilities of all classes, in 3 to 10 bins of equal
        width. Points on the diagonal are well calibrated.

    Examples
    --------
    >>> je.plot_calibration(je.classify(graphs, "kind")).savefig("calibration.png")
    """
    classification = style.holding(classification, "probability", "classify")
    # Both have an entry for each graph and class.
    probabilities = classification["probability"].values.ravel()
    is_true = (classification["observed"].values[:, None] == classification["class"].values).ravel()

    n_bins = np.clip(len(probabilities) // _PROBABILITIES_IN_BIN, 3, 10)
    bin_numbers = np.minimum(np.floor(probabilities * n_bins), n_bins - 1)  # 1 is in the last bin
    bins = pd.DataFrame({"probability": probabilities, "is_true": is_true}).groupby(bin_numbers)
    shares = bins["is_true"].mean()
    standard_errors = np.sqrt(shares * (1 - shares) / bins.size())

    figure, [ax] = style.panels(height=3.9)
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=1)
    ax.errorbar(bins["probability"].mean(), shares, standard_errors, fmt="o", color=style.COLORS[0])
    ax.set(xlabel="predicted probability", ylabel="share that were true, ± standard error")
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return figure
