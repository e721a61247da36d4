"""Vertices that behaved unusually in a snapshot, by their strength: the sum of their weights.

The logarithm of a strength at equal volume is compared with its median in the snapshots around, in
units of the vertex's own spread.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.stats import norm

from jointembed.analyses.changes.anomalies import LEVEL, threshold
from jointembed.analyses.changes.neighbours import FEWEST, Neighbours, nan_median, nearest
from jointembed.analyses.series.cycles import without_cycle
from jointembed.features.shapes import Shapes

# The snapshots on each side. More have a steadier median, but they lag behind a drift.
_NEIGHBOURS = 3
# A vertex's spread is shrunk to that of so many vertices of similar strength, which counts for so
# many snapshots. A short series then does not take a chance run of equal values for the rule.
_SIMILAR_VERTICES = 15
_PRIOR_SNAPSHOTS = 10
# The tail of the scores is measured between these shares of them, and taken to be exponential from
# there on. Further out it would be truer, and more of it would be the anomalies themselves.
_TAIL_SHARES = 0.1, 0.01
_FEWEST_IN_TAIL = 10
_TAIL_MARGIN = 1.15  # a tail that is measured on few scores may by chance look short
# The most values that are compared at a time. More take more memory, and fewer calls.
_VALUES_AT_ONCE = 2**20
# This share of a vertex's mean strength is added before the logarithm, so that 0 is not infinite.
_OFFSET = 0.1
_OUTLIER = 2  # in spreads
_ROUNDING = 1e-3


class VertexScores(NamedTuple):
    scores: np.ndarray  # (snapshot, vertex): without sign, and NaN where there is nothing to judge
    shifts: np.ndarray  # (snapshot, vertex): the strength less what was expected, in its own units
    threshold: float


def vertex_scores(
    snapshots: Shapes, regimes: np.ndarray, times: np.ndarray, period: int
) -> VertexScores:
    strengths = snapshots.strengths
    sizes = (snapshots.sizes / np.median(snapshots.sizes)).astype(np.float32)[:, None]
    neighbours = nearest(regimes, _NEIGHBOURS)
    if np.nanmin(strengths, initial=0) < 0:
        # Signed weights have no volume that their strengths would follow, and count nothing.
        residuals = _residuals_beyond_cycle(strengths, neighbours, times, period)
        least_spread = _ROUNDING * np.nanmean(np.abs(strengths))
        spreads = np.maximum(_spreads(residuals, strengths), least_spread)
        is_active = np.broadcast_to(np.nansum(np.abs(strengths), axis=0) > 0, strengths.shape)
        shifts = residuals
    else:
        levels = strengths / sizes
        usual = np.nansum(levels, axis=0) / np.sum(~np.isnan(levels), axis=0).clip(min=1)
        offsets = (_OFFSET * usual + snapshots.least_weight).astype(np.float32)
        logs = np.log(levels + offsets)
        residuals = _residuals_beyond_cycle(logs, neighbours, times, period)
        expected = np.maximum(np.exp(logs - residuals), offsets)  # with the offsets

        # The spread is that of counting events of the least weight, and what the vertex adds.
        of_one_event = snapshots.least_weight / sizes[:, 0]
        of_both = np.sqrt(of_one_event + neighbours.median(of_one_event) / 2).astype(np.float32)
        of_counting = 2 * of_both[:, None] / (np.sqrt(levels + offsets) + np.sqrt(expected))
        added = _spreads(residuals, levels) ** 2 - np.nan_to_num(nan_median(of_counting)) ** 2
        spreads = np.sqrt(of_counting**2 + added.clip(min=_ROUNDING**2))

        # The volume is a sum, which an unusual vertex moves. So what most share is taken out.
        slopes = 1 - offsets / expected
        shared = _shared_change(residuals / spreads, slopes / spreads)[:, None] * slopes
        residuals -= shared
        expected = (expected * np.exp(shared) - offsets) * sizes
        is_active = (strengths > 0) | (expected > snapshots.least_weight)
        shifts = strengths - expected

    scores = np.abs(residuals) / spreads
    scores /= _unrest(scores, is_active)[:, None]
    limit = _threshold(scores[is_active & ~np.isnan(scores)], len(scores))
    return VertexScores(scores, shifts, limit)


def _residuals_beyond_cycle(
    values: np.ndarray, neighbours: Neighbours, times: np.ndarray, period: int
) -> np.ndarray:
    residuals = _residuals(without_cycle(values, times, period), neighbours)
    if period == 1:
        return residuals
    # Again without the outliers, or a storm would pass in part for its season.
    limits = _OUTLIER * _spreads(residuals, values)
    for _ in range(2):
        outliers = np.where(np.abs(residuals) > limits, residuals, 0)
        cleaned = without_cycle(values - outliers, times, period)
        residuals = _residuals(cleaned + outliers, neighbours)
    return residuals


def _residuals(values: np.ndarray, neighbours: Neighbours) -> np.ndarray:
    """Each value less the median of its neighbours', or NaN if too few of those were observed."""
    residuals = np.empty_like(values)
    step = max(1, _VALUES_AT_ONCE // values.shape[1])
    for start in range(0, len(values), step):
        part = slice(start, start + step)
        around = values[neighbours.positions[part].T]  # (neighbour, snapshot, vertex)
        around[~neighbours.mask[part].T] = np.nan
        has_enough = np.sum(~np.isnan(around), axis=0) >= FEWEST
        residuals[part] = np.where(has_enough, values[part] - nan_median(around), np.nan)
    return residuals


def _spreads(residuals: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(vertex,): robust standard deviations over time."""
    own = np.nan_to_num(nan_median(np.abs(residuals))) / np.float32(norm.ppf(0.75))
    n_seen = np.sum(~np.isnan(residuals), axis=0, dtype=np.float32)
    levels = np.nansum(np.abs(values), axis=0) / n_seen.clip(min=1)
    by_strength = np.lexsort([own, levels])
    of_similar = np.empty_like(own)
    of_similar[by_strength] = median_filter(own[by_strength], _SIMILAR_VERTICES, mode="reflect")
    variances = (n_seen * own**2 + _PRIOR_SNAPSHOTS * of_similar**2) / (n_seen + _PRIOR_SNAPSHOTS)
    return np.sqrt(variances)


def _shared_change(residuals: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """(snapshot,): the slope of the standardised residuals on what was expected, as by Huber."""
    residuals, expected = np.nan_to_num(residuals), np.nan_to_num(expected)
    slopes = np.zeros(len(residuals), np.float32)
    for _ in range(4):
        misfits = np.abs(residuals - slopes[:, None] * expected)
        weighted = expected / misfits.clip(min=1)
        slopes = np.vecdot(weighted, residuals) / np.vecdot(weighted, expected).clip(min=1e-30)
    return slopes


def _unrest(scores: np.ndarray, is_active: np.ndarray) -> np.ndarray:
    """(snapshot,): how much wider its scores are than usual. If all are off, none stands out."""
    is_counted = is_active & ~np.isnan(scores)
    # Clipped, so that a few unusual vertices do not raise their own standard.
    squares = np.where(is_counted, scores.clip(max=2 * _OUTLIER), 0) ** 2
    means = (squares.sum(axis=1) + _SIMILAR_VERTICES) / (is_counted.sum(axis=1) + _SIMILAR_VERTICES)
    medians = np.nan_to_num(nan_median(np.where(is_counted, scores, np.nan).T))
    return np.maximum(np.sqrt(means), medians / norm.ppf(0.75)).clip(min=1).astype(np.float32)


def _threshold(scores: np.ndarray, n_snapshots: int) -> float:
    """The score that any of these would pass by chance in `LEVEL` of such series.

    That is Bonferroni's bound for a normal tail or, if bursts make it higher, for their own.
    """
    n_scores = max(len(scores), 1)
    if_normal = threshold(n_snapshots, 2 * n_scores)
    inner, outer = _TAIL_SHARES[0], max(_TAIL_SHARES[1], _FEWEST_IN_TAIL / n_scores)
    inner = max(inner, 4 * outer)
    if inner >= 1:
        return if_normal
    at_inner, at_outer = np.quantile(scores, [1 - inner, 1 - outer])
    scale = _TAIL_MARGIN * (at_outer - at_inner) / np.log(inner / outer)
    return max(if_normal, float(at_outer + scale * np.log(outer * n_scores / LEVEL)))
