"""How unusual a graph's figure is among graphs of its size."""

import math

import numpy as np
import xarray as xr
from scipy.stats import median_abs_deviation, theilslopes

from jointembed.graphs.recorded import recorded_space

# The Theil-Sen slope compares every two graphs, so beyond this many an even sample is taken. More
# would steady the slope, in time that grows with their square.
_MOST_GRAPHS = 500
# Weights are single precision, so a total below this share of the mean graph's is rounding.
_ROUNDING = 1e-6
# The ridge penalty on the power by which the spread follows size. It is large, since a slope of log
# deviations is far noisier than one of values. With less, chance would set the power.
_POWER_PENALTY = 20
# Graphs above this quantile of size are held to no tighter a standard than those at it. A higher
# one trusts the power further, and flags large graphs for smaller departures.
_TIGHTEST_QUANTILE = 0.75


def volumes_of(fit: xr.Dataset) -> np.ndarray:
    """(graph,): total weights. Signed weights cancel, so such graphs are measured by length."""
    mean = np.asarray(fit.get("mean_weight", 0.0))  # of the mean graph's pairs, if it was centred
    if "total_weight" in fit:
        totals = fit["total_weight"].values
        rounding = _ROUNDING * np.abs(mean).sum()
        if totals.min() >= -rounding:
            return np.where(totals > rounding, totals, 0.0)
    entries_per_pair = 2 if recorded_space(fit).symmetric else 1
    return np.sqrt(fit["energy"].values + np.sum(mean**2) * entries_per_pair)


def scores_for_size(
    values: np.ndarray,
    sizes: np.ndarray,
    least_spread: float,
    slope_penalty: float,
    prior_power: float = 0.0,
) -> np.ndarray:
    """Robust z-scores of the residuals in a regression on the logarithm of size.

    With x the log size less its median, the model is value = a + b x + error, where the error's
    spread is s × exp(p x). Both b and p are Theil-Sen slopes: of the values, and of the log
    absolute residuals. Each is then shrunk as by a ridge penalty α, with the factor S / (S + α)
    for S = Σ x². So where sizes vary too little to tell, b is 0 and p is `prior_power`.

    Parameters
    ----------
    values, sizes : (graph,)
    least_spread
        The spread is never taken to be less, so that rounding cannot make an outlier.
    slope_penalty
        The α of the slope b. A larger one keeps the line flatter.

    Returns
    -------
    (graph,)
    """
    x = np.log(sizes) - np.median(np.log(sizes))
    x_squares = len(x) * median_abs_deviation(x, scale="normal") ** 2  # a robust Σ x²
    slope = _theil_sen_slope(values, x) * x_squares / (x_squares + slope_penalty)
    residuals = values - slope * x
    residuals -= np.median(residuals)

    beyond_prior = _theil_sen_slope(np.log(np.abs(residuals) + least_spread), x) - prior_power
    power = beyond_prior * x_squares / (x_squares + _POWER_PENALTY) + prior_power
    power = np.clip(power, -0.5, 0)  # from a spread that falls as sampling noise does, to none
    relative_spreads = np.exp(power * x.clip(max=np.quantile(x, _TIGHTEST_QUANTILE)))
    spreads = median_abs_deviation(residuals / relative_spreads, scale="normal") * relative_spreads
    # The line itself is less sure far from the median size.
    widening = np.sqrt(1 + x**2 / (x_squares + slope_penalty))
    return residuals / np.maximum(spreads, least_spread) / widening


def _theil_sen_slope(values: np.ndarray, x: np.ndarray) -> float:
    """The median of the slopes between every two points, or 0 if x does not vary."""
    sampled = np.argsort(x, kind="stable")[:: math.ceil(len(x) / _MOST_GRAPHS)]
    if np.ptp(x[sampled]) <= _ROUNDING:
        return 0.0
    return theilslopes(values[sampled], x[sampled]).slope
