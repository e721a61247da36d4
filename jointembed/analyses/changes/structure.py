"""The changes in a series' structure: those that volume and missing pairs do not explain."""

import numpy as np

from jointembed.analyses.changes.jumps import REACH, GraphSeries
from jointembed.analyses.changes.search import Change, Evidence, find_changes
from jointembed.analyses.series.cycles import without_cycle
from jointembed.features.shapes import Shapes, shapes_of
from jointembed.graphs import Graphs

# Volumes that differ by this factor across a change could have made it by themselves.
_VOLUME_STEP = 1.25
_CYCLE_CHARGE = 3  # in log Bayes factors, over the number of cycles


def structure_changes(
    graphs: Graphs, snapshots: Shapes, times: np.ndarray, period: int, penalty: float
) -> list[Change]:
    """`times` (snapshot,) are the times of the snapshots."""
    views = _without_cycles(snapshots, times, period)
    # A cycle that has come only a few times is itself uncertain, and leaves its errors behind.
    charge = _CYCLE_CHARGE * period / (times[-1] - times[0] + 1) if period > 1 else 0
    changes = find_changes(_evidence(views, times, period), penalty + charge)
    places = [change.place for change in changes]
    bounds = [0, *places, len(times)]
    sides = {
        place: (
            np.arange(max(start, place - REACH), place),
            np.arange(place, min(stop, place + REACH)),
        )
        for start, place, stop in zip(bounds, places, bounds[2:], strict=False)
    }
    false_places = set()

    # With more events, the roots of rare pairs' counts grow faster than those of busy pairs. Plain
    # shares do not bend so, and a change that is more than volume shows in them too.
    logs = np.log(snapshots.sizes)
    with_volume = [
        place
        for place, (before, after) in sides.items()
        if abs(logs[after].mean() - logs[before].mean()) > np.log(_VOLUME_STEP)
    ]
    if with_volume and snapshots.weights != "raw":
        plain = shapes_of(graphs, "raw")
        assert plain is not None
        evidence = _evidence(_without_cycles(plain, times, period), times, period)
        false_places |= {place for place in with_volume if evidence(place, places) <= 0}

    # A pair that goes missing falls back to its mean, which is a jump if it had left that. So a
    # change must show on the pairs that are seen on both of its sides.
    for place, (before, after) in sides.items():
        is_compared = snapshots.seen_in_both(before, after)
        if not is_compared.all():
            start, stop = max(place - REACH, 0), place + REACH
            near = [other - start for other in places if start < other < stop]
            view = views[0][start:stop, is_compared]
            if _evidence([view], times[start:stop], period)(place - start, near) <= np.log(REACH):
                false_places.add(place)
    return [change for change in changes if change.place not in false_places]


def _without_cycles(snapshots: Shapes, times: np.ndarray, period: int) -> list[np.ndarray]:
    return [without_cycle(view, times, period) for view in snapshots.views]


def _evidence(views: list[np.ndarray], times: np.ndarray, period: int) -> Evidence:
    return Evidence([GraphSeries.of(view, times, period) for view in views])
