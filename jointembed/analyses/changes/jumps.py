"""Change points: jumps that neither noise nor drift explains.

Each direction of the series follows the local level model, a random walk seen through white noise,
so that neighbours may be anything from independent to nearly equal. The steps between snapshots
then have a tridiagonal covariance. A change is a level shift: one step with a far larger variance.
One banded solve gives the Bayes factor of a change at every place, and a stepwise search chooses
among the places. A change is known by the position of the first snapshot after it.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs
from scipy.ndimage import median_filter
from scipy.special import logit, logsumexp
from scipy.stats import norm

# The fewest snapshots in a regime; fewer are anomalies. With less, two odd snapshots in a row would
# be two changes. With more, short regimes would be lost.
SHORTEST = 3
# The model is averaged over these grids, and each point takes a solve. A drift is the walk's share
# of a step's variance. An evenness is the share of the noise that is the same at every size.
_DRIFTS = (0, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 1)
_EVENNESS = (0, 0.9)
# The prior variance of a jump, over that of a step. More asks for larger jumps, and so finds fewer
# faint changes and fewer false ones.
_JUMP_VARIANCE = 25.0
# The same at a known change: so large that its step says nothing of the rest.
_FREE_VARIANCE = 1e6
# A snapshot is clipped at so many standard deviations from the running median. A lower limit keeps
# more anomalies from passing for changes, and makes the noise look smaller than it is.
_SPIKE = 3.0
# Spikes in more than this share of the snapshots are noise. A lower share takes more of them for
# that, and then finds fewer changes, true or false.
_COMMON_SPIKES = 0.2
# Below this share of the values' size lie rounding and unfinished fits, which are no changes.
_LEAST_NOISE = 1e-3
# The search tries so many further changes after its best set. More would find changes that hide
# each other in larger numbers, and each takes a round of solves.
_PATIENCE = 8
# A series longer than this is first halved at a clear change. A lower limit is quicker, and leaves
# each part fewer snapshots from which to learn its noise.
_LONG = 500


@dataclass(frozen=True, eq=False)
class _Signal:
    values: np.ndarray  # (snapshot, direction)
    noise: np.ndarray  # (snapshot,): variances, with a median of 1
    times: np.ndarray  # (snapshot,): in usual steps
    variance_floor: float  # what every direction is taken to have besides its own

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, part: slice) -> "_Signal":
        return _Signal(self.values[part], self.noise[part], self.times[part], self.variance_floor)


def find_changes(
    values: np.ndarray, noise: np.ndarray, times: np.ndarray, penalty: float
) -> dict[int, float]:
    """The first snapshot of each new regime, in order, with its log Bayes factor.

    Parameters
    ----------
    values : (snapshot, k)
    noise : (snapshot,)
        In proportion to the variances of the values.
    times : (snapshot,)
        In usual steps.
    penalty
        The log Bayes factor that a change must exceed.
    """
    if len(values) < 2 * SHORTEST or not np.ptp(values, axis=0).any():
        return {}
    noise = noise / np.median(noise)
    least_spread = _LEAST_NOISE * np.median(np.linalg.norm(values, axis=1))
    clipped = _without_spikes(values, noise, least_spread)
    # On the principal axes a change moves few directions, and those that drift are apart from
    # those that do not.
    centred = clipped - np.average(clipped, axis=0, weights=1 / noise)
    axes = np.linalg.svd(centred / np.sqrt(noise.clip(min=1))[:, None], full_matrices=False).Vh
    rotated = centred @ axes.T

    # The floor keeps a direction that hardly varies from making much of a tiny step.
    floor = np.median(step_spreads(rotated, noise)) ** 2 / 10 + least_spread**2
    # Where spikes are common, as in sparse counts, they are noise: a few in a row are no regime.
    spikes = np.mean((values - clipped) ** 2, axis=1) / noise.clip(min=1)
    floor += 2 * np.quantile(spikes, 1 - _COMMON_SPIKES)
    signal = _Signal(rotated, noise, times, floor or 1e-12 * rotated.var())
    return dict(sorted(_segment(signal, penalty, np.log(len(values))).items()))


def step_spreads(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(k,): the standard deviation of a snapshot whose `noise` is 1, for `values` (snapshot, k).

    It comes from the median absolute step, which the few steps that are changes do not move.
    """
    steps = np.abs(np.diff(values, axis=0)) / np.sqrt(noise[1:] + noise[:-1])[:, None]
    moving = steps[steps.any(axis=1)]  # a run of empty bins says nothing of the noise
    typical = moving if len(moving) >= 2 * SHORTEST else steps
    return np.median(typical, axis=0) / norm.ppf(0.75)


def running_median(values: np.ndarray) -> np.ndarray:
    """(snapshot, k): it follows every regime, and nothing shorter."""
    reach = SHORTEST - 1
    medians = median_filter(values, 2 * reach + 1, mode="nearest", axes=0)
    # The snapshots at either end take the median of the nearest whole window.
    medians[:reach] = medians[reach]
    medians[-reach:] = medians[-reach - 1]
    return medians


def _without_spikes(values: np.ndarray, noise: np.ndarray, least_spread: float) -> np.ndarray:
    """Winsorise about the running median.

    An anomaly, or a component that was spent on one snapshot, is then not taken for two changes.
    """
    medians = running_median(values)
    spreads = step_spreads(values, noise) + least_spread
    margins = _SPIKE * np.sqrt(noise.clip(min=1))[:, None] * spreads
    return values.clip(medians - margins, medians + margins)


def _segment(signal: _Signal, penalty: float, log_places: float) -> dict[int, float]:
    """Forward selection of changes, a second look at their dates, and then backward elimination.

    Each is charged `log_places`, the log of the number of places at which it might have been. For
    the k-th change that charge falls by log k, as any number of changes is about as likely.
    """
    if len(signal) > _LONG:
        # Binary segmentation keeps the time near linear, however many changes there are.
        evidence = _at_open_places(_evidence(signal, []), []) - log_places
        quarter = len(evidence) // 4
        cut = quarter + int(evidence[quarter:-quarter].argmax())
        if evidence[cut] > penalty:
            changes_found = _segment(signal[:cut], penalty, log_places)
            changes_found[cut] = evidence[cut]
            for position, factor in _segment(signal[cut:], penalty, log_places).items():
                changes_found[cut + position] = factor
            return changes_found

    changes = _forward_selection(signal, penalty + log_places)
    if len(changes) > 1:
        changes = _redated(signal, changes)
    while changes:
        evidence = _evidence(signal, changes)[changes] - log_places + np.log(len(changes))
        if evidence.min() > penalty:
            return dict(zip(changes, evidence, strict=True))
        del changes[evidence.argmin()]
    return {}


def _forward_selection(signal: _Signal, cost: float) -> list[int]:
    """Add the likeliest change again and again, and keep as many as give the best total.

    Changes hide each other by passing for drift, so the search goes on past weak ones.
    """
    changes: list[int] = []
    totals = [0.0]  # of the evidence less the costs, with 0, 1, 2, ... changes
    while len(changes) - np.argmax(totals) < _PATIENCE:
        evidence = _at_open_places(_evidence(signal, changes), changes)
        if np.isneginf(evidence.max()):
            break
        changes.append(int(evidence.argmax()))
        totals.append(totals[-1] + evidence.max() - cost + np.log(len(changes)))
    return sorted(changes[: np.argmax(totals)])


def _redated(signal: _Signal, changes: list[int]) -> list[int]:
    """Move each change in turn to its best place between its neighbours, given all the others."""
    bounds = [0, *changes, len(signal)]
    for k in range(1, len(bounds) - 1):
        others = bounds[1:k] + bounds[k + 1 : -1]
        earliest, latest = bounds[k - 1] + SHORTEST, bounds[k + 1] - SHORTEST
        bounds[k] = earliest + int(_evidence(signal, others)[earliest : latest + 1].argmax())
    return bounds[1:-1]


def _at_open_places(evidence: np.ndarray, changes: list[int]) -> np.ndarray:
    """The `evidence`, changed to −∞ at the places that would leave too short a regime."""
    for bound in (0, *changes, len(evidence)):
        evidence[max(bound - SHORTEST + 1, 0) : bound + SHORTEST] = -np.inf
    return evidence


def _evidence(signal: _Signal, changes: list[int]) -> np.ndarray:
    """(snapshot,): the log Bayes factor of a change just before each, given the other `changes`.

    In one direction, the n steps d are normal with the covariance σ² C. Integrating out σ² leaves
    the log likelihood −(log det C + n log dᵀC⁻¹d) / 2. If the other steps predict step t with the
    error e and the variance v, then

        log det C = log det C_others + log v,    dᵀC⁻¹d = (dᵀC⁻¹d)_others + e² / v,

    and a jump at t only adds `_JUMP_VARIANCE` to v. So all places share one solve. Each direction's
    likelihoods are then averaged over the drifts and evennesses that make C.
    """
    steps, gaps = np.diff(signal.values, axis=0), np.diff(signal.times)
    is_known = np.zeros(len(steps), bool)
    is_known[np.array(changes, int) - 1] = True
    free_variances = np.where(is_known, _FREE_VARIANCE, 0.0)
    # The steps of known changes do not count, but for the one that is being weighed.
    n_other_changes = len(changes) - is_known.astype(int)
    n_steps = (len(steps) - n_other_changes)[:, None]

    likelihoods = []  # each is (steady or jumping, step, direction)
    for drift, evenness in product(_DRIFTS, _EVENNESS):
        noise = (1 - drift) / 2 * (evenness + (1 - evenness) * signal.noise)
        diagonal = noise[1:] + noise[:-1] + drift * gaps + free_variances
        solved, precisions, log_det = _solve_tridiagonal(diagonal, -noise[1:-1], steps)
        errors = solved / precisions[:, None]
        steady_variances = (1 / precisions - free_variances)[:, None]
        variances = np.array([steady_variances, steady_variances + _JUMP_VARIANCE])
        log_det_of_others = log_det + np.log(precisions)[:, None]
        squares_of_others = (np.vecdot(steps.T, solved.T) - solved * errors).clip(min=0)
        squares_of_others += n_steps * signal.variance_floor
        log_squares = np.log(squares_of_others + errors**2 / variances)
        likelihoods.append(-(log_det_of_others + np.log(variances) + n_steps * log_squares) / 2)
    steady, jumping = logsumexp(likelihoods, axis=0)
    return np.append(-np.inf, _in_any_direction(jumping - steady))


def _in_any_direction(log_factors: np.ndarray) -> np.ndarray:
    """(step,): from log Bayes factors B (step, direction), that of a jump in at least one.

    If direction k jumps with the chance p_k, and P = Π (1 − p_k) is the chance that none does,

        the Bayes factor = P × (Π (1 + B_k p_k / (1 − p_k)) − 1) / (1 − P).

    Two priors are averaged: that a few of the directions that vary most jump, and that any may.
    """
    ranks = np.arange(log_factors.shape[1]) + 1
    by_prior = []
    for chances in (0.5 / ranks**2, np.full(len(ranks), 0.4)):
        log_none = np.log1p(-chances).sum()
        log_product = np.logaddexp(0, log_factors + logit(chances)).sum(axis=1) + 1e-300
        # log(eˣ − 1) is taken as x + log(1 − e⁻ˣ), which cannot overflow.
        log_numerator = log_none + log_product + np.log(-np.expm1(-log_product))
        by_prior.append(log_numerator - np.log(-np.expm1(log_none)))
    return np.logaddexp(*by_prior) - np.log(2)


class _TridiagonalSolution(NamedTuple):
    solved: np.ndarray  # C⁻¹ times the columns
    precisions: np.ndarray  # the diagonal of C⁻¹
    log_det: float


def _solve_tridiagonal(
    diagonal: np.ndarray, off_diagonal: np.ndarray, columns: np.ndarray
) -> _TridiagonalSolution:
    """By L D Lᵀ, for a covariance C. The pivots D from both ends give the diagonal of C⁻¹."""
    pivots, multipliers, _ = dpttrf(diagonal, off_diagonal)
    reverse_pivots = dpttrf(diagonal[::-1], off_diagonal[::-1])[0][::-1]
    return _TridiagonalSolution(
        solved=dpttrs(pivots, multipliers, columns)[0],
        precisions=1 / (pivots + reverse_pivots - diagonal),
        log_det=np.log(pivots).sum(),
    )
