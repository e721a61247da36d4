"""Change points: jumps that neither noise nor drift explains.

Each direction follows the local level model, a random walk seen through white noise, so that
neighbours may be anything from independent to nearly equal. The steps between snapshots then have
a tridiagonal covariance, and a change is one step with a far larger variance (de Jong and Penzer's
level shift). One banded solve gives the Bayes factor of a change at every place.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs
from scipy.ndimage import median_filter
from scipy.special import logit, logsumexp
from scipy.stats import norm

SHORTEST = 3  # snapshots in a regime; fewer are anomalies
_DRIFTS = 0, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 1  # the walk's share of a step's variance
_EVENNESS = 0, 0.9  # the share of the noise that is the same for graphs of every size
_JUMP = 25.0  # the prior variance of a jump, over that of a step
_FREE = 1e6  # the same at a known change
_SPIKE = 3.0  # standard deviations
_COMMON = 0.2  # the share of snapshots with spikes, beyond which those are not anomalies
_LEAST_NOISE = 1e-3  # of the values' size: below it lie rounding and unfinished fits
_PATIENCE = 8
_LONG = 500


@dataclass(frozen=True, eq=False)
class _Series:
    values: np.ndarray  # (snapshot, direction)
    noise: np.ndarray  # (snapshot,): variances, with a median of 1
    times: np.ndarray  # (snapshot,): in usual steps
    floor: float  # a variance that every direction is taken to have besides its own

    def __getitem__(self, part: slice) -> "_Series":
        return _Series(self.values[part], self.noise[part], self.times[part], self.floor)


def find_changes(
    values: np.ndarray, noise: np.ndarray, times: np.ndarray, penalty: float
) -> dict[int, float]:
    """The first snapshot of each new regime, with its log Bayes factor.

    `values` (snapshot, k) have variances in proportion to `noise`, and `times` count bins.
    """
    if len(values) < 2 * SHORTEST or not np.ptp(values, axis=0).any():
        return {}
    noise = noise / np.median(noise)
    least = _LEAST_NOISE * np.median(np.linalg.norm(values, axis=1))
    calm = _without_spikes(values, noise, least)
    # A change then moves few directions, and those that drift are apart from those that do not.
    centred = calm - np.average(calm, axis=0, weights=1 / noise)
    axes = np.linalg.svd(centred / np.sqrt(noise.clip(min=1))[:, None], full_matrices=False).Vh
    turned = centred @ axes.T
    floor = np.median(step_spreads(turned, noise)) ** 2 / 10 + least**2
    # Where spikes are common, as in sparse counts, they are noise: a few in a row are no regime.
    spikes = np.mean((values - calm) ** 2, axis=1) / noise.clip(min=1)
    floor += 2 * np.quantile(spikes, 1 - _COMMON)
    series = _Series(turned, noise, times, floor or 1e-12 * turned.var())
    return dict(sorted(_segment(series, penalty, np.log(len(values))).items()))


def step_spreads(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(k,): the standard deviation of a snapshot, from the steps, of which few are changes."""
    steps = np.abs(np.diff(values, axis=0)) / np.sqrt(noise[1:] + noise[:-1])[:, None]
    moving = steps[steps.any(axis=1)]  # a run of empty bins says nothing of the noise
    typical = moving if len(moving) >= 2 * SHORTEST else steps
    return np.median(typical, axis=0) / norm.ppf(0.75)


def running_median(values: np.ndarray) -> np.ndarray:
    """It follows every regime, and nothing shorter."""
    middle = median_filter(values, 2 * SHORTEST - 1, mode="nearest", axes=0)
    middle[: SHORTEST - 1], middle[1 - SHORTEST :] = middle[SHORTEST - 1], middle[-SHORTEST]
    return middle


def _without_spikes(values: np.ndarray, noise: np.ndarray, least: float) -> np.ndarray:
    """An anomaly, or a spare component that was spent on one snapshot, is not two changes."""
    middle = running_median(values)
    reach = _SPIKE * np.sqrt(noise.clip(min=1))[:, None] * (step_spreads(values, noise) + least)
    return values.clip(middle - reach, middle + reach)


def _segment(series: _Series, penalty: float, places: float) -> dict[int, float]:
    """`places` is the log of the number of places, since a change might have been at any.

    That cost falls for the k-th change by log k, as any number of changes is about as likely.
    """
    if len(series.values) > _LONG:
        # Halving at a clear change keeps the time near linear, however many there are.
        evidence = _open(_evidence(series, []), []) - places
        quarter = len(evidence) // 4
        at = quarter + int(evidence[quarter:-quarter].argmax())
        if evidence[at] > penalty:
            before, after = (
                _segment(series[part], penalty, places) for part in (slice(at), slice(at, None))
            )
            return before | {at: evidence[at]} | {at + k: each for k, each in after.items()}
    changes = _forward(series, penalty + places)
    if len(changes) > 1:
        changes = _redated(series, changes)
    while changes:
        evidence = _evidence(series, changes)[changes] - places + np.log(len(changes))
        if evidence.min() > penalty:
            return dict(zip(changes, evidence, strict=True))
        del changes[evidence.argmin()]
    return {}


def _forward(series: _Series, cost: float) -> list[int]:
    """Changes hide each other by passing for drift, so the search goes on past weak ones."""
    changes: list[int] = []
    totals = [0.0]
    while len(changes) - np.argmax(totals) < _PATIENCE:
        evidence = _open(_evidence(series, changes), changes)
        if np.isneginf(evidence.max()):
            break
        changes.append(int(evidence.argmax()))
        totals.append(totals[-1] + evidence.max() - cost + np.log(len(changes)))
    return sorted(changes[: np.argmax(totals)])


def _redated(series: _Series, changes: list[int]) -> list[int]:
    """Each at its best place between its neighbours, now that the others are known."""
    bounds = [0, *changes, len(series.values)]
    for k in range(1, len(bounds) - 1):
        first, last = bounds[k - 1] + SHORTEST, bounds[k + 1] - SHORTEST
        evidence = _evidence(series, bounds[1:k] + bounds[k + 1 : -1])
        bounds[k] = first + int(evidence[first : last + 1].argmax())
    return bounds[1:-1]


def _open(evidence: np.ndarray, changes: list[int]) -> np.ndarray:
    """Without the places that would leave too short a regime."""
    for at in (0, *changes, len(evidence)):
        evidence[max(at - SHORTEST + 1, 0) : at + SHORTEST] = -np.inf
    return evidence


def _evidence(series: _Series, changes: list[int]) -> np.ndarray:
    """(snapshot,): the log Bayes factor of a change just before each, given the other `changes`.

    Each direction has its own scale and drift, which are integrated out.
    """
    steps, gaps = np.diff(series.values, axis=0), np.diff(series.times)
    free = np.zeros(len(steps))
    free[np.array(changes, int) - 1] = _FREE
    count = (len(steps) - np.count_nonzero(free) + (free > 0))[:, None]
    fits = []
    for drift, even in product(_DRIFTS, _EVENNESS):
        noise = (1 - drift) / 2 * (even + (1 - even) * series.noise)
        diagonal = noise[1:] + noise[:-1] + drift * gaps + free
        solved, precisions, log_det = _solve(diagonal, -noise[1:-1], steps)
        # Each step as the others predict it: its error, and that error's variance.
        errors, variances = solved / precisions[:, None], (1 / precisions - free)[:, None]
        others = (np.vecdot(steps.T, solved.T) - solved * errors).clip(min=0)
        others += count * series.floor
        base = log_det + np.log(precisions)[:, None]
        both = np.array([variances, variances + _JUMP])
        fits.append(-(base + np.log(both) + count * np.log(others + errors**2 / both)) / 2)
    steady, jumping = logsumexp(fits, axis=0)
    return np.append(-np.inf, _any_direction(jumping - steady))


def _any_direction(factors: np.ndarray) -> np.ndarray:
    """(step,): from each direction's log Bayes factor, that of a jump in at least one."""
    ranks, each = np.arange(factors.shape[1]) + 1, []
    # Either a few of the directions that vary most jump, or any may.
    for chances in (0.5 / ranks**2, np.full(len(ranks), 0.4)):
        none = np.log1p(-chances).sum()
        some = np.logaddexp(0, factors + logit(chances)).sum(axis=1) + 1e-300
        each.append(none + some + np.log(-np.expm1(-some)) - np.log(-np.expm1(none)))
    return np.logaddexp(*each) - np.log(2)


def _solve(
    diagonal: np.ndarray, beside: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """For a tridiagonal covariance C: C⁻¹ columns, the diagonal of C⁻¹, and log det C."""
    down, factors, _ = dpttrf(diagonal, beside)
    up = dpttrf(diagonal[::-1], beside[::-1])[0][::-1]
    return dpttrs(down, factors, columns)[0], 1 / (down + up - diagonal), np.log(down).sum()
