"""How unusual a graph's figure is among graphs of its size."""

import numpy as np
import xarray as xr
from scipy.stats import median_abs_deviation, theilslopes

# Theil and Sen's slope compares every two graphs, so beyond this many an even sample is taken.
_MOST_GRAPHS = 500
_ROUNDING = 1e-6


def volumes_of(fit: xr.Dataset) -> np.ndarray:
    """(graph,): total weights. Signed weights cancel, so such graphs are measured by length."""
    mean = np.asarray(fit.get("mean_weight", 0.0))
    totals, rounding = np.asarray(fit.get("total_weight", -np.inf)), _ROUNDING * np.abs(mean).sum()
    if totals.min() >= -rounding:
        return np.where(totals > rounding, totals, 0.0)
    return np.sqrt(fit["energy"].values + np.sum(mean**2) * (1 if fit.attrs.get("directed") else 2))


def scores_for_size(
    values: np.ndarray, sizes: np.ndarray, least: float, doubt: float, narrowing: float = 0.0
) -> np.ndarray:
    """(graph,): robust z-scores about a line in the logarithm of the `sizes`.

    The spread is a power of the size, and at least `least`. Where sizes vary too little to tell,
    the line is flat and the power is −`narrowing`. That belief weighs as much as a sum of `doubt`
    in the squared deviations of the log sizes.
    """
    x = np.log(sizes) - np.median(np.log(sizes))
    known = len(x) * median_abs_deviation(x, scale="normal") ** 2
    errors = values - _slope(values, x) * known / (known + doubt) * x
    errors -= np.median(errors)
    # A slope of log deviations is far noisier than one of values.
    power = _slope(np.log(np.abs(errors) + least), x) + narrowing
    power = np.clip(power * known / (known + 20) - narrowing, -0.5, 0)
    # Graphs larger than most are held to no tighter a standard than those.
    widths = np.exp(power * x.clip(max=np.quantile(x, 0.75)))
    spreads = np.maximum(median_abs_deviation(errors / widths, scale="normal") * widths, least)
    return errors / spreads / np.sqrt(1 + x**2 / (known + doubt))


def _slope(values: np.ndarray, x: np.ndarray) -> float:
    some = np.argsort(x, kind="stable")[:: -(-len(x) // _MOST_GRAPHS)]
    return theilslopes(values[some], x[some]).slope if np.ptp(x[some]) > 1e-6 else 0.0
