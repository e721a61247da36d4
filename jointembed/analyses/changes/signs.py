"""The three measures by which a snapshot's structure is compared with its neighbours'.

Each gives a value for every snapshot, which is larger if that is unusual, and the spread that
sampling alone would give the value. A *group* is a snapshot, as member 0, and its neighbours.
"""

from typing import NamedTuple

import numpy as np

from jointembed.analyses.changes.neighbours import Neighbours, nan_median
from jointembed.features.shapes import Shapes
from jointembed.graphs.whitening import incidence

SIGNS = ("edges", "vertices", "distance")
# The neighbours on each side. More have a steadier mean, but they lag behind a drift.
NEIGHBOURS = 4
# Floors on the spreads, so that a nearly exact series has no anomalies of rounding. Higher ones
# hide faint anomalies.
LEAST_SPREAD = 1e-3
_LEAST_LOG_SPREAD = 0.04
_ROUNDING = 1e-6  # as a share of a squared length

# (member, member): how many neighbours apart two members are.
_OFFSETS = np.array([0, *range(-NEIGHBOURS, 0), *range(1, NEIGHBOURS + 1)])
_LAGS = np.abs(_OFFSETS[:, None] - _OFFSETS)


class Sign(NamedTuple):
    values: np.ndarray
    least_spreads: np.ndarray


class _GroupSums(NamedTuple):
    """Of one group or, with a further first axis, of all."""

    products: np.ndarray  # (member, member): inner products of their structures
    overlaps: np.ndarray  # (member, member): the first one's plain shares, times the second
    weights: np.ndarray  # (neighbour,): in their mean
    # Sums of squares of the snapshot less that mean:
    of_pairs: np.ndarray
    of_squared_pairs: np.ndarray
    of_shares: np.ndarray  # in plain shares
    of_overlap: np.ndarray  # each pair's part in the overlap
    of_vertices: np.ndarray
    of_squared_vertices: np.ndarray


class Comparison:
    """The snapshots at the positions `judged`, each beside its neighbours."""

    def __init__(self, snapshots: Shapes, neighbours: Neighbours, judged: np.ndarray) -> None:
        self._neighbours, self._judged = neighbours, judged
        self._to_vertices = incidence(snapshots.pairs)
        self._are_roots = snapshots.weights == "share"
        members = np.column_stack([judged, neighbours.positions[judged]])  # (group, member)
        self._is_member = np.insert(neighbours.mask[judged], 0, True, axis=1)
        self._thinness = (np.median(snapshots.sizes) / snapshots.sizes)[members]

        by_group = []
        for group, is_member in zip(members, self._is_member, strict=True):
            rows = snapshots.views[0][group].astype(float)
            rows[:, ~snapshots.seen_in_both(group[:1], group[is_member][1:])] = 0
            by_group.append(self._sums_of(_with_unit_totals(rows), is_member))
        self._sums = _GroupSums(*map(np.array, zip(*by_group, strict=True)))
        squares = np.diagonal(self._sums.products, axis1=1, axis2=2)
        # A snapshot with no edge on the pairs that are compared is as thin as a single edge.
        self._squares = np.where(squares > 0, squares, 1)
        self._rounding = _ROUNDING * self._squares.mean(axis=1)

    def _sums_of(self, rows: np.ndarray, is_member: np.ndarray) -> _GroupSums:
        products = rows @ rows.T
        squares = products.diagonal()
        # A thin or odd neighbour is far from the others, and counts for less.
        distances = (squares[:, None] + squares - 2 * products)[1:, is_member]
        weights = is_member[1:] / (
            np.median(distances, axis=1) + _ROUNDING * squares.mean() + 1e-100
        )
        weights /= weights.sum()
        mean = weights @ rows[1:]

        # Unlike their roots, plain shares have the same expectation at every volume.
        shares = _with_unit_totals(rows * np.abs(rows)) if self._are_roots else rows
        mean_shares = weights @ shares[1:]
        # The shares add up to 1, so a pair moves the overlap only by how it differs from the rest.
        slopes = mean - np.sign(shares[0] + mean_shares) * (mean_shares @ mean)
        at_pairs = (rows[0] - mean) ** 2
        at_vertices = ((rows[0] - mean) @ self._to_vertices) ** 2
        return _GroupSums(
            products,
            overlaps=shares @ rows.T,
            weights=weights,
            of_pairs=at_pairs.sum(),
            of_squared_pairs=np.sum(at_pairs**2),
            of_shares=np.sum((shares[0] - mean_shares) ** 2),
            of_overlap=np.sum(((shares[0] - mean_shares) * slopes) ** 2),
            of_vertices=at_vertices.sum(),
            of_squared_vertices=np.sum(at_vertices**2),
        )

    def edges(self) -> Sign:
        """How far the snapshot's overlap with its neighbours falls short of their own overlap.

        The overlap of snapshots s and t is Σ p_s x_t over the pairs, where p are plain shares and x
        is the structure: how usual in t are the pairs that s has used. With o the snapshot's mean
        overlap with a neighbour, and e that of two neighbours, the value is 1.5 (1 − (o / e)^⅔).
        """
        sums = self._sums
        with_own, between = self._mean_overlaps(sums.overlaps)
        usual_with_own, usual_between = self._mean_overlaps(self._usual(sums.overlaps))
        expected = between * usual_with_own / usual_between
        # At this power a count's lower tail is about normal, down to a count of 0.
        shortfall = 1.5 * (1 - (with_own / expected) ** (2 / 3))

        # If the pairs are independent, the variance is in proportion to the snapshot's noise. Its
        # few edges may all have missed by chance, so the factor is that of its neighbours.
        factors = np.zeros(len(self._neighbours.mask))
        factors[self._judged] = sums.of_overlap / expected**2 / (sums.of_shares + self._rounding)
        variances = self._neighbours.median(factors)[self._judged] * sums.of_shares
        # Nor is it less than that of counting the edges that they share.
        of_one_edge = self._squares[:, 0] * np.vecdot(sums.weights**2, self._squares[:, 1:])
        return Sign(
            shortfall, np.sqrt(np.maximum(variances, of_one_edge / expected)) + LEAST_SPREAD
        )

    def vertices(self) -> Sign:
        """Noise cancels in a vertex's strength, and what a vertex does to all its pairs adds up."""
        sums = self._sums
        of_vertices = sums.of_vertices + 2 * self._rounding
        ratios = np.log(of_vertices / (sums.of_pairs + self._rounding))
        spread = _spread_of_logarithm(of_vertices, sums.of_squared_vertices)
        # With more events, the roots of quiet vertices' weights grow faster than those of hubs.
        logs = np.log(self._thinness)
        volume_gaps = logs[:, 0] - np.vecdot(sums.weights, logs[:, 1:])
        return Sign(ratios, np.hypot(spread, volume_gaps / 4))

    def distance(self) -> Sign:
        """By 1 − cosine, which for counts grows at most as the inverse of the volume."""
        lengths = np.sqrt(self._squares)
        cosines = self._sums.products / lengths[:, :, None] / lengths[:, None]
        distances = (1 - cosines).clip(min=_ROUNDING)
        thinness = self._thinness
        ratios = np.log(distances[:, 0] / self._usual(distances)[:, 0])
        # Thinness adds anything from nothing to that bound, so half of it is expected, give or take
        # as much.
        allowances = np.log((thinness[:, :1] + thinness) / 2) / 2

        def over_neighbours(values: np.ndarray) -> np.ndarray:
            return nan_median(np.where(self._is_member, values, np.nan)[:, 1:].T)

        sums = self._sums
        spread = _spread_of_logarithm(sums.of_pairs + self._rounding, sums.of_squared_pairs)
        spreads = np.hypot(spread, over_neighbours(np.abs(allowances)))
        return Sign(over_neighbours(ratios - allowances), spreads)

    def _mean_overlaps(self, overlaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """That of the snapshot with a neighbour, and that of one neighbour with another."""
        weights = self._sums.weights
        of_two = weights[:, :, None] * weights[:, None] * (_LAGS[1:, 1:] > 0)
        with_own = np.vecdot(weights, overlaps[:, 0, 1:])
        between = np.average(overlaps[:, 1:, 1:], axis=(1, 2), weights=of_two)
        return with_own.clip(min=self._rounding), between.clip(min=self._rounding)

    def _usual(self, values: np.ndarray) -> np.ndarray:
        """For `values` (group, member, member), the median of all those at the same lag.

        If edges last, a snapshot at the end of a regime has less in common with its neighbours.
        """
        are_members = self._is_member[:, :, None] & self._is_member[:, None]
        by_lag = [np.median(values[are_members & (_LAGS > 0)])]  # if no two are next to each other
        for lag in range(1, _LAGS.max() + 1):
            at_lag = values[are_members & (lag == _LAGS)]
            by_lag.append(np.median(at_lag) if len(at_lag) else by_lag[-1])
        return np.broadcast_to(np.array(by_lag)[_LAGS], values.shape)


def _spread_of_logarithm(squares: np.ndarray, fourth_powers: np.ndarray) -> float:
    """That of a usual sum of squares, from how many terms carry it."""
    return max(np.sqrt(2 / 3 * np.median(fourth_powers / squares**2)), _LEAST_LOG_SPREAD)


def _with_unit_totals(rows: np.ndarray) -> np.ndarray:
    return rows / (np.abs(rows).sum(axis=1, keepdims=True) + 1e-100)
