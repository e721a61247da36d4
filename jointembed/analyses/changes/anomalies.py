"""Snapshots that are unlike their neighbours, in structure or in volume.

Each *sign* of an unusual structure compares a snapshot with its neighbours at equal volume, in
units that sampling noise leaves the same for every size. What still goes with size is then taken
out by `scores_for_size`, which gives a robust z-score.

| Sign           | The logarithm of                                                              |
|----------------|-------------------------------------------------------------------------------|
| `loadings`     | Its features' squared distance from the neighbours' mean, over its noise      |
| `vertices`     | That distance of its vertices' strengths, over that of its pairs              |
| `edges`        | The inner product of two neighbours, over that of the snapshot and one        |
| `fitted edges` | The same in the fitted graphs, where the graphs themselves are not at hand    |
"""

from itertools import product

import numpy as np
from scipy import stats

from jointembed.analyses.changes.jumps import running_median, step_spreads
from jointembed.analyses.changes.neighbours import LAGS, OFFSETS, REACH, Bands, band, neighbour_mask
from jointembed.analyses.changes.series import Snapshots
from jointembed.analyses.inference.sizes import scores_for_size

_LEVEL = 0.05  # the chance of any false anomaly in a whole series
# A median absolute deviation of n normal values is as precise as a standard deviation of so many n.
_MAD_EFFICIENCY = 0.37
# With fewer degrees of freedom the threshold would be truer, but a short series could flag nothing.
_FEWEST_DF = 8
# The ridge penalty on the slope of a sign in log size. Signs are made not to follow size, so the
# slope is shrunk. A larger penalty lets more of a real trend through, and a smaller one lets an odd
# snapshot of extreme size explain itself away.
_SLOPE_PENALTY = 0.5
# So small a share of an inner product is as good as none. More would hide real losses of overlap.
_FAINT = 0.01
# Floors on the spread of logarithms, so that a nearly exact series has no anomalies of rounding.
# Higher ones hide faint anomalies.
_LEAST_SPREAD = 1e-3
_LEAST_DISTANCE_SPREAD = 0.05


def threshold(n_snapshots: int, n_signs: int) -> float:
    """Bonferroni's bound over all snapshots and signs.

    It is a quantile of Student's t, since the z-scores' spread is itself estimated.
    """
    df = max(_MAD_EFFICIENCY * n_snapshots, _FEWEST_DF)
    return float(stats.t.isf(_LEVEL / n_snapshots / n_signs, df))


def structure_scores(
    series: Snapshots, near: np.ndarray, observed: Bands | None
) -> dict[str, np.ndarray]:
    """A z-score (snapshot,) for each sign. `observed` is of the graphs, if they are at hand."""
    sizes = series.used_volumes
    fitted_band = band(series.features)
    fitted = _Comparison(fitted_band, near)
    # The variance of a snapshot less its neighbours' mean.
    noise = series.noise + _mean_of_neighbours(series.noise, near) / fitted.n_neighbours
    # Where graphs persist, a snapshot at the end of a regime is further from its neighbours.
    usual_distances = fitted.usual().squared_distances() / (1 + 1 / fitted.n_neighbours)
    noise *= np.maximum(usual_distances / np.median(usual_distances), 1)
    signs = {"loadings": _excess_distance(fitted.squared_distances(), noise, sizes)}
    if observed is None:
        signs["fitted edges"] = _lack_of_overlap(fitted_band, near, sizes, None)
    else:
        of_pairs = _Comparison(observed.pairs, near).squared_distances()
        of_strengths = _Comparison(observed.strengths, near).squared_distances()
        signs["vertices"] = _excess_distance(of_strengths, of_pairs, sizes)
        signs["edges"] = _lack_of_overlap(observed.pairs, near, sizes, observed.n_edges)
    return signs


def log_volumes(volumes: np.ndarray) -> np.ndarray:
    """(graph, 1): logarithms, in which an empty graph counts as a tenth of a usual one."""
    return np.log1p(10 * volumes / np.median(volumes[volumes > 0]))[:, None]


def volume_scores(volumes: np.ndarray) -> np.ndarray:
    """(graph,): signed z-scores of the log volumes about their running median."""
    logs = log_volumes(volumes)
    spread = max(step_spreads(logs, np.ones(len(logs)))[0], _LEAST_SPREAD)
    return (logs - running_median(logs))[:, 0] / spread


class _Comparison:
    """Mean inner products (snapshot,) among each snapshot and its neighbours, from a band."""

    def __init__(self, products: np.ndarray, near: np.ndarray) -> None:
        """From the band `products` (snapshot, lag), and the mask `near` (snapshot, offset)."""
        self._products = products
        self._near = near
        count = len(products)
        padded = np.pad(products, ((REACH, REACH), (0, 0)))
        with_neighbours, between_neighbours = np.zeros(count), np.zeros(count)
        for j, k in product(range(LAGS), repeat=2):
            # For every snapshot, the inner product of those at its offsets number j and k.
            earlier = min(j, k)
            inner = padded[earlier : earlier + count, abs(j - k)]
            if OFFSETS[j] == 0:
                with_neighbours += np.where(near[:, k], inner, 0)
            elif j != k:
                between_neighbours += np.where(near[:, j] & near[:, k], inner, 0)
        n = self.n_neighbours = near.sum(axis=1)
        self.with_itself = products[:, 0]
        self.with_neighbour = with_neighbours / n
        self.between_neighbours = between_neighbours / (n * (n - 1))

    def squared_distances(self) -> np.ndarray:
        """‖x − m‖² = ⟨x, x⟩ − 2 ⟨x, m⟩ + ⟨m, m⟩, for a snapshot x and its neighbours' mean m."""
        neighbour_squares = _mean_of_neighbours(self.with_itself, self._near)
        between = self.between_neighbours
        mean_square = between + (neighbour_squares - between) / self.n_neighbours
        rounding = 1e-9 * (self.with_itself + mean_square) + 1e-300
        return np.maximum(self.with_itself - 2 * self.with_neighbour + mean_square, rounding)

    def usual(self) -> "_Comparison":
        """That of a stationary series with the same neighbours, and the median product by lag."""
        squares = self.with_itself
        by_lag = np.full(LAGS, np.median(squares))
        for lag in range(1, min(LAGS, len(squares))):
            mean_squares = (squares[:-lag] + squares[lag:]) / 2
            correlations = np.zeros(len(mean_squares))
            np.divide(
                self._products[:-lag, lag], mean_squares, correlations, where=mean_squares > 0
            )
            by_lag[lag] *= np.median(correlations)
        by_lag = np.minimum.accumulate(by_lag)  # snapshots further apart are no more alike
        return _Comparison(np.tile(by_lag, (len(squares), 1)), self._near)


def _mean_of_neighbours(values: np.ndarray, near: np.ndarray) -> np.ndarray:
    positions = (np.arange(len(values))[:, None] + OFFSETS).clip(0, len(values) - 1)
    return np.where(near, values[positions], 0).sum(axis=1) / near.sum(axis=1)


def _excess_distance(squares: np.ndarray, noise: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether a snapshot lies further from its neighbours than its noise would take it."""
    return scores_for_size(np.log(squares / noise), sizes, _LEAST_DISTANCE_SPREAD, _SLOPE_PENALTY)


def _lack_of_overlap(
    products: np.ndarray, near: np.ndarray, sizes: np.ndarray, n_edges: np.ndarray | None
) -> np.ndarray:
    """Whether a snapshot has less in common with its neighbours than they have with each other.

    Neighbours across a change count too, since an anomaly may itself have passed for one.
    """
    across_changes = neighbour_mask(np.zeros(len(near)))
    overall = _Comparison(products, across_changes)
    in_regime = _Comparison(products, near)
    between = overall.between_neighbours
    if n_edges is None:
        pseudocount = _FAINT**2 * np.abs(between)
    else:  # about what half a shared edge adds, so that a tiny graph may well share none
        neighbour_weight = _mean_of_neighbours(1 / n_edges, across_changes)
        pseudocount = neighbour_weight / n_edges / overall.n_neighbours / 2

    usual = overall.usual()
    expected = _log_ratio(
        usual.between_neighbours, usual.with_neighbour, _FAINT * usual.with_itself
    )
    overall_lack = _log_ratio(between, overall.with_neighbour, pseudocount) - expected
    lack_in_regime = _log_ratio(between, in_regime.with_neighbour, pseudocount) - expected
    # One that is like the rest of its own regime is not unusual, however short that is.
    lack = np.minimum(overall_lack, lack_in_regime.clip(min=0))
    # The logarithm of a count has a spread that falls as the root of its size.
    scores = scores_for_size(lack, sizes, _LEAST_SPREAD, _SLOPE_PENALTY, prior_power=-0.5)
    return scores * np.sqrt(overall.n_neighbours / overall.n_neighbours.max())  # fewer say less


def _log_ratio(top: np.ndarray, bottom: np.ndarray, pseudocount: np.ndarray) -> np.ndarray:
    """With the `pseudocount` added to both. A negative inner product counts as 0."""
    log_top = np.log(top.clip(min=0) + pseudocount + 1e-300)
    return log_top - np.log(bottom.clip(min=0) + pseudocount + 1e-300)
