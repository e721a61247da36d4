"""The evidence that a series jumps at one place, where neither noise nor drift would take it.

A series of numbers follows the local level model: a random walk seen through white noise, so that
neighbours may be anything from independent to nearly equal. A jump is one step with a far larger
variance, and the evidence for it is a log Bayes factor.

A series of graphs is first made one of numbers. Each snapshot is placed on the line from the mean
of those before the place to the mean of those after it, without the help of its own noise.

A *place* is the position of the first snapshot after the jump. All is judged within `REACH` of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs
from scipy.special import log_ndtr
from scipy.stats import norm

# The fewest snapshots in a regime; fewer are anomalies. With less, two odd snapshots in a row would
# be two changes. With more, short regimes would be lost.
SHORTEST = 3
# The snapshots on each side that bear on a place. More find fainter changes, and take longer.
REACH = 24
# The model is averaged over these. A drift is the walk's share of a step's variance, and that there
# is none has three times the prior of any other. An evenness is the share of the noise that is the
# same for thin and for full snapshots.
_DRIFTS, _EVENNESS = np.array(
    list(product((0, 0, 0, 1e-3, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 1), (0, 0.9)))
).T[:, :, None]
# The prior variance of a jump, over that of a step. More asks for larger jumps, and so finds fewer
# faint changes and fewer false ones.
_JUMP_VARIANCE = 25.0
# The same at a known change: so large that its step says nothing of the rest.
_FREE_VARIANCE = 1e6
# A value is clipped at so many standard deviations from the running median. A lower limit keeps
# more anomalies from passing for changes, and makes the noise look smaller than it is.
_SPIKE = 3.0
# Differences below this share of a snapshot's length are rounding, and no changes.
_ROUNDING = 1e-3
# A snapshot's noise is measured against so many neighbours on each side.
_NOISE_NEIGHBOURS = 4
# Snapshots a few steps apart may be alike for that reason alone. That is allowed for up to this
# share of those within reach, and within these bounds. A longer memory takes part of a real change.
_MEMORY_SHARE, _SHORTEST_MEMORY, _LONGEST_MEMORY = 0.2, 3, 5
# Each side of a place must hold as much information as so many usual snapshots.
_LEAST_INFORMATION = 2
_NORMAL_QUARTILE = norm.ppf(0.75)


@dataclass(frozen=True, eq=False)
class NumberSeries:
    """Numbers with equal noise, such as the logarithms of the volumes."""

    values: np.ndarray
    times: np.ndarray  # (snapshot,): in whole steps

    def evidence(self, place: int, changes: Sequence[int]) -> float:
        """For a jump at the `place`, given the other `changes` within reach."""
        near = _within_reach(place, len(self.values))
        return _log_bayes_factor(
            self.values[near],
            np.ones(len(self.values[near])),
            self.times[near],
            place - near.start,
            np.array(changes, int) - near.start,
            least_spread=_ROUNDING,
        )

    def contrasts(self) -> np.ndarray:
        """(place,): by how much the few values before it differ from the few after it."""
        return np.abs(np.diff(running_median(self.values), prepend=self.values[0]))


@dataclass(frozen=True, eq=False)
class GraphSeries:
    """One view of the snapshots, by the squared distances between those that are near in time."""

    distances: np.ndarray  # (snapshot, lag): to each later one, less the noise of both
    noise: np.ndarray  # (snapshot,): the squared length of its own noise
    times: np.ndarray  # (snapshot,): in whole steps
    period: int  # of the cycle that has been taken out of the view, or 1
    rounding: float  # a squared distance that is as good as 0

    @classmethod
    def of(cls, view: np.ndarray, times: np.ndarray, period: int) -> Self:
        rounding = _ROUNDING**2 * float(np.median(np.vecdot(view, view))) + 1e-300
        distances = _lagged_distances(view, 2 * REACH)
        noise, nearest = _noise(distances + rounding)
        later = np.arange(len(view))[:, None] + np.arange(2 * REACH)
        later = later.clip(max=len(view) - 1)
        distances -= noise[:, None] + noise[later]
        if period > 1:
            # Taking out their mean has set k snapshots of one phase apart, by a correlation of
            # −1 / (k − 1).
            phases = times % period
            n_others = (np.bincount(phases)[phases] - 1).clip(min=1)
            set_apart = (noise[:, None] + noise[later]) / n_others[:, None]
            distances -= np.where(phases[later] == phases[:, None], set_apart, 0)
        distances[:, 0] = 0
        # The noise is itself an estimate, and may by chance be near 0.
        return cls(distances, np.maximum(noise, nearest / 4), times, period, rounding)

    def evidence(self, place: int, changes: Sequence[int]) -> float:
        """For a jump at the `place`, given the other `changes` within reach."""
        near = _within_reach(place, len(self.noise))
        positions = np.arange(near.start, near.stop)
        regimes = np.searchsorted(sorted([*changes, place]), positions, "right")
        noise = self.noise[near] / np.median(self.noise[near])
        # Inverse variances, but no snapshot weighs more than the median one.
        weights = 1 / noise.clip(min=1)
        before = weights * (regimes == regimes[place - near.start - 1])
        after = weights * (regimes == regimes[place - near.start])
        if min(before.sum(), after.sum()) < _LEAST_INFORMATION:
            return -np.inf

        lags = np.abs(positions[:, None] - positions)
        distances = self.distances[np.minimum(positions[:, None], positions), lags]
        # If edges last, a snapshot is nearer to its own side of any place. So the usual distance
        # at each short lag, within regimes, is taken out.
        in_regime = (regimes[:, None] == regimes) * np.outer(weights, weights)
        memory = int(np.clip(_MEMORY_SHARE * len(positions), _SHORTEST_MEMORY, _LONGEST_MEMORY))
        counts = np.bincount(lags.ravel(), in_regime.ravel())[: memory + 1]
        sums = np.bincount(lags.ravel(), (in_regime * distances).ravel())[: memory + 1]
        usual = sums[counts > 0] / counts[counts > 0]
        distances = distances - usual[lags.clip(max=len(usual) - 1)]

        # How much further each snapshot is from those before than from those after.
        along_line = distances @ (before / before.sum() - after / after.sum())
        n_fitted = 0
        if self.period > 1:
            phases = self.times[near] % self.period
            along_line, n_fitted = _without_own_cycles(along_line, regimes, phases, weights)
        return _log_bayes_factor(
            along_line,
            noise,
            self.times[near],
            place - near.start,
            np.array(changes, int) - near.start,
            least_spread=self.rounding + _ROUNDING * np.ptp(along_line),
            on_fitted_line=True,
            n_fitted=n_fitted,
        )

    def contrasts(self) -> np.ndarray:
        """(place,): by how much the few snapshots before it differ from the few after it."""
        n_snapshots = len(self.noise)
        members = np.arange(SHORTEST, n_snapshots - SHORTEST + 1)[:, None] + np.arange(
            -SHORTEST, SHORTEST
        )
        signs = np.repeat([-1, 1], SHORTEST)
        one, other = np.triu_indices(2 * SHORTEST, 1)
        squares = -self.distances[members[:, one], other - one] @ (signs[one] * signs[other])
        return np.pad(squares / self.noise[members].sum(axis=1), (SHORTEST, SHORTEST - 1))


def _without_own_cycles(
    values: np.ndarray, regimes: np.ndarray, phases: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, int]:
    """A change may touch weekdays and spare weekends, which leaves each regime a cycle of its own.

    Gives the values without those, and the number of means that this took.
    """
    levelled, n_fitted = values.copy(), 0
    for regime in np.unique(regimes):
        members = np.flatnonzero(regimes == regime)
        _, of_member, counts = np.unique(phases[members], return_inverse=True, return_counts=True)
        if np.median(counts) < 2:  # too short to tell, and so not to be compared with the others
            return values, 0
        means = np.bincount(of_member, values[members]) / counts
        level = np.average(values[members], weights=weights[members])
        levelled[members] -= means[of_member] - level
        n_fitted += len(counts) - 1
    return levelled, n_fitted


def _within_reach(place: int, length: int) -> slice:
    return slice(max(place - REACH, 0), min(place + REACH, length))


def _lagged_distances(view: np.ndarray, n_lags: int) -> np.ndarray:
    """(snapshot, lag): squared distances. Those to snapshots beyond the last are infinite."""
    distances = np.full((len(view), n_lags), np.inf)
    for start in range(0, len(view), n_lags):
        rows = view[start : start + 2 * n_lags].astype(float)
        products = rows @ rows.T
        squares = products.diagonal()
        for lag in range(min(n_lags, len(rows))):
            at_lag = squares[: len(rows) - lag] + squares[lag:] - 2 * products.diagonal(lag)
            distances[start : start + len(at_lag), lag] = at_lag.clip(min=0)
    return distances


def _noise(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(snapshot,) twice: the squared length of its noise, and its distance to the nearest other.

    The first is ⟨x − a, x − b⟩, where a is the mean of some earlier snapshots and b of some later
    ones. Their own noise, a drift and a jump each enter only one factor, and so add nothing.
    """
    n_snapshots = len(distances)
    own = np.arange(n_snapshots)[:, None]
    offsets = np.arange(1, _NOISE_NEIGHBOURS + 1)
    earlier, later = own - offsets, own + offsets
    # At either end, the nearest snapshot stands in for the side that is lacking.
    earlier[0, 0], later[0, 0] = 1, -1
    later[-1, 0], earlier[-1, 0] = n_snapshots - 2, -1
    exists = [(side >= 0) & (side < n_snapshots) for side in (earlier, later)]
    earlier, later = np.where(exists[0], earlier, own), np.where(exists[1], later, own)

    def between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return distances[np.minimum(one, other), np.abs(one - other)]

    to_earlier, to_later = between(own, earlier), between(own, later)
    nearest = np.where(np.hstack(exists), np.hstack([to_earlier, to_later]), np.inf).min(axis=1)
    # (snapshot, earlier, later). A neighbour that is far from all others is noisy itself.
    products = to_earlier[:, :, None] + to_later[:, None]
    products -= between(earlier[:, :, None], later[:, None])
    weights = (exists[0] / nearest[earlier])[:, :, None] * (exists[1] / nearest[later])[:, None]
    return np.average(products / 2, axis=(1, 2), weights=weights), nearest


def running_median(values: np.ndarray) -> np.ndarray:
    """It follows every regime, and nothing shorter. Each end takes the nearest whole window's."""
    windows = np.lib.stride_tricks.sliding_window_view(values, 2 * SHORTEST - 1)
    medians = np.sort(windows, axis=1)[:, SHORTEST - 1]
    return medians[(np.arange(len(values)) - SHORTEST + 1).clip(0, len(medians) - 1)]


def step_spread(values: np.ndarray, noise: np.ndarray) -> float:
    """The standard deviation of a value whose `noise` is 1.

    It comes from the median absolute step, which the few steps that are changes do not move.
    """
    steps = np.abs(np.diff(values)) / np.sqrt(noise[1:] + noise[:-1])
    moving = steps[steps > 0]  # a run of empty bins says nothing of the noise
    return float(np.median(moving if len(moving) >= 2 * SHORTEST else steps) / _NORMAL_QUARTILE)


def _log_bayes_factor(
    values: np.ndarray,
    noise: np.ndarray,
    times: np.ndarray,
    place: int,
    changes: np.ndarray,
    least_spread: float,
    on_fitted_line: bool = False,
    n_fitted: int = 0,
) -> float:
    """For a jump just before the `place`, in `values` that may also jump at the `changes`.

    The n steps d are normal, with the tridiagonal covariance σ² C. Integrating out σ² leaves the
    log likelihood −(log det C + n log dᵀC⁻¹d) / 2. A jump at step k adds V to C_kk. With
    b = (C⁻¹d)_k and p = (C⁻¹)_kk, that

        adds log(1 + V p) to log det C,    and takes b² / (p + 1 / V) from dᵀC⁻¹d.

    If the values lie `on_fitted_line`, the jump must be upward. And by chance it then has twice the
    variance that the other steps suggest, since the noise between two snapshots moves them both.
    `n_fitted` counts any means that have been taken from the values.
    """
    medians = running_median(values)
    margins = _SPIKE * (step_spread(values, noise) + least_spread) * np.sqrt(noise.clip(min=1))
    steps = np.diff(values.clip(medians - margins, medians + margins))
    n_steps = len(steps) - len(changes) - n_fitted

    # A row for each drift and evenness. They are solved together, as blocks of one matrix.
    white = (1 - _DRIFTS) / 2 * (_EVENNESS + (1 - _EVENNESS) * noise)
    diagonal = white[:, 1:] + white[:, :-1] + _DRIFTS * np.diff(times)
    diagonal[:, changes - 1] += _FREE_VARIANCE
    off_diagonal = -white[:, 1:]
    off_diagonal[:, -1] = 0
    pivots, multipliers, _ = dpttrf(diagonal.ravel(), off_diagonal.ravel()[:-1])
    columns = np.column_stack([steps, np.arange(len(steps)) == place - 1])
    solved, _ = dpttrs(pivots, multipliers, np.tile(columns, (len(diagonal), 1)))
    solved = solved.reshape(*diagonal.shape, 2)
    log_det = np.log(pivots).reshape(diagonal.shape).sum(axis=1)
    squares = solved[:, :, 0] @ steps + n_steps * least_spread**2
    b, p = solved[:, place - 1].T

    if on_fitted_line:
        b = b / np.sqrt(2)
        squares -= b**2 / p
    squares_with_jump = squares - b**2 / (p + 1 / _JUMP_VARIANCE)
    steady = -(log_det + n_steps * np.log(squares)) / 2
    jumping = -(log_det + np.log1p(_JUMP_VARIANCE * p) + n_steps * np.log(squares_with_jump)) / 2
    if on_fitted_line:
        z = b / np.sqrt((p + 1 / _JUMP_VARIANCE) * squares_with_jump / n_steps)
        jumping += np.log(2) + log_ndtr(z)
    return float(np.logaddexp.reduce(jumping) - np.logaddexp.reduce(steady))
