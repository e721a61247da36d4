"""The drawing of some pairs' scores."""

import numpy as np
from matplotlib.figure import Figure

from jointembed.reports import style


def score_histogram(scores: np.ndarray, meaning: str) -> Figure:
    figure, [ax] = style.panels()
    style.histogram(ax, scores, meaning, counted="pairs")
    return figure
