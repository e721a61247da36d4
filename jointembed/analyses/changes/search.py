"""The search for changes: which places to keep, and how sure each date is."""

import bisect
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from jointembed import progress
from jointembed.analyses.changes.jumps import REACH, SHORTEST, GraphSeries, NumberSeries

# The search tries so many further changes after its best set. More would find changes that hide
# each other in larger numbers, and each takes a round of evidence.
_PATIENCE = 6
# The prior that a change shows best in the last view, which for graphs is the profiles.
_PRIOR_OF_LAST_VIEW = 0.75
# A series hardly shows its noise if it is shorter than this. It is charged for as many places as
# one of that length has, and so much more for each snapshot that it lacks.
_SHORT_SERIES, _SHORTNESS_CHARGE = 10, 0.4
_COVERAGE = 0.95  # of a date's interval


class Change(NamedTuple):
    place: int  # the position of the first snapshot of the new regime
    score: float  # the log Bayes factor, after the charge for the number of places
    earliest: int  # the bounds of the place
    latest: int


class Evidence:
    """The log Bayes factor of a change at a place given the others, averaged over some views."""

    def __init__(self, views: Sequence[GraphSeries | NumberSeries]) -> None:
        self.n_snapshots = len(views[0].times)
        # The places at which a change might have been, which each change is charged for.
        self.log_places = np.log(max(self.n_snapshots, _SHORT_SERIES) - 2 * SHORTEST + 1)
        self.log_places += _SHORTNESS_CHARGE * max(_SHORT_SERIES - self.n_snapshots, 0)
        self.contrasts = np.sum([view.contrasts() for view in views], axis=0)
        priors = [1.0] if len(views) == 1 else [1 - _PRIOR_OF_LAST_VIEW, _PRIOR_OF_LAST_VIEW]

        @cache
        def given(place: int, near: tuple[int, ...]) -> float:
            by_view = [view.evidence(place, near) for view in views]
            return np.logaddexp.reduce(by_view + np.log(priors))

        self._given = given

    def __call__(self, place: int, changes: list[int]) -> float:
        """−∞ if that would leave too short a regime. The `changes` ascend, and may hold it."""
        first = bisect.bisect_right(changes, place - REACH)
        stop = bisect.bisect_left(changes, place + REACH)
        near = tuple(change for change in changes[first:stop] if change != place)
        bounds = (0, *near, self.n_snapshots)
        if not 0 < place < self.n_snapshots or min(abs(place - each) for each in bounds) < SHORTEST:
            return -np.inf
        return self._given(place, near)


def find_changes(evidence: Evidence, penalty: float) -> list[Change]:
    """Forward selection, a second look at the dates, and then backward elimination."""
    # Either end of a short regime is weak evidence without the other, but a sharp contrast.
    searches = (_forward_selection(evidence, by_contrast) for by_contrast in (False, True))
    _, places = max(searches, key=lambda search: search[0])
    for k in range(len(places)):
        nearby, factors = _nearby(evidence, places, k)
        places[k] = int(nearby[factors.argmax()])
    while places:
        scores = [evidence(place, places) - evidence.log_places for place in places]
        if min(scores) > penalty:
            break
        del places[int(np.argmin(scores))]
    return [
        Change(place, scores[k], *_interval(*_nearby(evidence, places, k)))
        for k, place in enumerate(places)
    ]


def _forward_selection(evidence: Evidence, by_contrast: bool) -> tuple[float, list[int]]:
    """Add the likeliest change again and again, and keep as many as give the best total.

    Changes hide each other by passing for drift, so the search goes on past weak ones. It is also
    lenient: the charge for the k-th change falls by log k. Weak changes are tried in the order of
    their evidence, or else `by_contrast`. Gives the best total, and its places.
    """
    n_snapshots = evidence.n_snapshots
    factors = np.empty(n_snapshots)
    for place in range(n_snapshots):
        factors[place] = evidence(place, [])
        progress.report("seeking changes", place + 1, n_snapshots)

    added: list[int] = []
    places: list[int] = []  # the same, ascending
    totals = [0.0]  # of the evidence less the charges, with 0, 1, 2, ... changes
    while len(added) - np.argmax(totals) < _PATIENCE and np.isfinite(factors.max()):
        best = int(factors.argmax())
        if factors[best] < evidence.log_places and by_contrast:
            best = int(np.where(np.isfinite(factors), evidence.contrasts, -np.inf).argmax())
        added.append(best)
        bisect.insort(places, best)
        totals.append(totals[-1] + factors[best] - evidence.log_places + np.log(len(added)))
        for place in range(max(best - REACH, 0), min(best + REACH, n_snapshots)):
            is_taken = places[bisect.bisect(places, place) - 1] == place
            factors[place] = -np.inf if is_taken else evidence(place, places)
    return max(totals), sorted(added[: np.argmax(totals)])


def _nearby(evidence: Evidence, places: list[int], k: int) -> tuple[np.ndarray, np.ndarray]:
    """The places to which change k might move, and the evidence at each given the other changes."""
    others = places[:k] + places[k + 1 :]
    bounds = [0, *places, evidence.n_snapshots]
    earliest = max(bounds[k] + SHORTEST, places[k] - REACH // 2)
    latest = min(bounds[k + 2] - SHORTEST, places[k] + REACH // 2)
    nearby = np.arange(earliest, latest + 1)
    return nearby, np.array([evidence(int(place), others) for place in nearby])


def _interval(places: np.ndarray, factors: np.ndarray) -> tuple[int, int]:
    """The first and last of the likeliest places, which together have most of the posterior."""
    likeliest_first = np.argsort(-factors)
    held = softmax(factors)[likeliest_first].cumsum()
    chosen = places[likeliest_first[: np.searchsorted(held, _COVERAGE) + 1]]
    return int(chosen.min()), int(chosen.max())
