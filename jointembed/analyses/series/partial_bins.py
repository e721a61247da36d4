"""Bins that a log fills only in part, and that would pass for quiet ones."""

import numpy as np

from jointembed.features.shapes import volumes
from jointembed.formats.events.continuing import FILLED, covered_shares
from jointembed.graphs import Graphs

_COMPARED = 4  # the bins next to an end, which tell how full a bin is there


def partial_bins(collection: Graphs) -> list[int]:
    """The positions of the first and the last bin, as far as the log covers only part of them.

    A log of office hours ends early in its last day, which is whole all the same. So the bin must
    also be thin: nearer to the share that is covered than to a whole one.
    """
    found = []
    inwards = np.arange(min(1 + _COMPARED, len(collection)))
    ends = inwards, len(collection) - 1 - inwards
    for positions, share in zip(ends, covered_shares(collection), strict=True):
        if share < FILLED and len(positions) > 1:
            own, *others = collection.take(positions).passes(keep=False)(volumes).values
            if own < (1 + share) / 2 * max(others[0], np.median(others)):
                found.append(int(positions[0]))
    return found
