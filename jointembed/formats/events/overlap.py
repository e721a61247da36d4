"""Events that several files of one import have, as overlapping exports or copies do.

Two events are equal if they have the same time, ends and weight. A copy may have lost the seconds,
say, so times are compared as precisely as the coarser file gives them. A file may repeat an event,
so its second is matched only with another file's second. Where times are coarse, files also have
equal events by chance.
"""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import comb

from jointembed.errors import InputError
from jointembed.formats.bins import SECOND
from jointembed.formats.events.log import Log

# Shared events are beyond chance if they are this many times as many as chance would give, and at
# least so many. Lower values ask about more logs that are sound, as does a higher `_LEAST_CHANCE`.
_TIMES_CHANCE = 3
_FEWEST_SHARED = 5
_LEAST_CHANCE = 0.02
_COARSEST_ROUNDED = 60 * SECOND  # a day is only ever cut from a time

_Events = dict[str, np.ndarray]


def is_possible(log: Log) -> bool:
    """Whether the times of any two files overlap, and their events are not known to differ."""
    starts, ends = _spans(log)
    return bool((starts[1:] <= ends[:-1]).any()) and log.options.overlap != "keep"


def _spans(log: Log) -> tuple[np.ndarray, np.ndarray]:
    """The files' first moments in order, and their last. They are vague if precisions differ."""
    steps = {file.step for file in log.files}
    margin = max(steps) if len(steps) > 1 else 0
    starts, ends = np.sort(_bounds(log))
    return starts - margin, ends + margin


def _bounds(log: Log) -> np.ndarray:
    """(first or last, file)"""
    return np.array([(file.earliest.time, file.latest.time) for file in log.files], float).T


def refuse(log: Log) -> None:
    """If files share more events than chance explains, in all or at their first or last moments."""
    bounds, (starts, ends) = _bounds(log), _spans(log)
    n_own, n_at_bound = np.zeros((2, *bounds.shape), int)  # the former are in no other file
    n_shared: Counter[tuple[int, int]] = Counter()  # by pair of files
    n_repeats = n_meetings = 0  # the latter of an event with the span of another file
    for _, events in log.sort.groups(log.first.bin, log.last.bin + 1):
        times, files = events["times"], events["files"]
        copies, originals, n_repeated = matches(log, events)
        n_repeats += n_repeated
        n_meetings += (starts.searchsorted(times, "right") - ends.searchsorted(times) - 1).sum()
        n_shared.update(zip(files[originals].tolist(), files[copies].tolist(), strict=True))
        for side, moments in enumerate(bounds):
            is_counted = times == moments[files]
            np.add.at(n_at_bound[side], files[is_counted], 1)
            is_counted[copies] = is_counted[originals] = False
            np.add.at(n_own[side], files[is_counted], 1)

    # By chance, an event is about as likely to recur in each other file as in its own.
    chance = n_repeats / log.n_events
    are_many = n_shared.total() >= _FEWEST_SHARED + _TIMES_CHANCE * chance * n_meetings
    # A log that is cut into files within one moment may have a repeat on each side of the cut.
    is_shared = n_own == 0
    is_cut = np.array([np.isin(bounds[0], bounds[1]), np.isin(bounds[1], bounds[0])])
    of_cuts = comb(bounds.size, is_shared.sum()) * chance ** n_at_bound[is_shared].sum()
    if are_many or (is_shared & ~is_cut).any() or not of_cuts >= _LEAST_CHANCE:
        [((one, other), count)] = n_shared.most_common(1)
        raise InputError(
            f"{log.files[one].path} and {log.files[other].path} share {count:,} "
            "of their events, which would be counted twice. To count each once, add --overlap "
            "drop; if they are different events, --overlap keep."
        )


def matches(log: Log, events: _Events) -> tuple[np.ndarray, np.ndarray, int]:
    """The positions of the copies, those of their originals, and how many repeats files have.

    The original is in a file with finer times, or else in an earlier one.
    """
    steps = np.array([file.step for file in log.files])
    own_steps, without_time = steps[events["files"]], _hashes(log, events)
    copies = originals = np.zeros(0, int)
    for step in np.unique(steps):
        kept = np.delete(np.arange(len(own_steps)), copies)
        kept = kept[own_steps[kept] <= step]
        files = np.where(own_steps < step, -1, events["files"])[kept]  # the finer ones are as one
        times = [events["times"][kept]]
        if step > steps.min():  # the coarser times were cut, or else rounded
            shifts = (0, step / 2) if step <= _COARSEST_ROUNDED else (0,)
            times = [(times[0] + shift) // step * step for shift in shifts]
        tries = (_equal(pd.util.hash_array(each) ^ without_time[kept], files) for each in times)
        later, earlier, n_repeats = max(tries, key=lambda found: len(found[0]))
        copies, originals = np.append(copies, kept[later]), np.append(originals, kept[earlier])
    return copies, originals, n_repeats


def _hashes(log: Log, events: _Events) -> np.ndarray:
    """Of each event's ends and weight."""
    one, other = events["sources"], events["targets"]
    if not log.options.directed:
        one, other = np.minimum(one, other), np.maximum(one, other)
    hashes = pd.util.hash_array(one.astype(np.int64) << 32 | other)
    if "weights" in events:
        hashes += pd.util.hash_array(events["weights"])
    return hashes


def _equal(hashes: np.ndarray, files: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """As `matches`, for events that are equal if their hashes are."""
    in_order = np.sort(hashes)  # much quicker than a hash table, where few are equal
    is_equal = pd.Series(hashes).isin(in_order[1:][in_order[1:] == in_order[:-1]])
    equal = pd.DataFrame({"hash": hashes, "file": files})[is_equal].sort_values("file")
    ranks = equal.groupby(["hash", "file"]).cumcount()
    firsts = equal.index.to_series().groupby([equal["hash"], ranks]).transform("first")
    firsts = firsts[firsts != firsts.index]
    return firsts.index.to_numpy(), firsts.to_numpy(), int((ranks > 0).sum())
