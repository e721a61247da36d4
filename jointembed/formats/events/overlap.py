"""Events that several files of one import have, as overlapping exports or copies do.

Two events are equal if they have the same time, ends and weight. A file may repeat an event, so its
second is matched only with another file's second. Where times are coarse, files also have equal
events by chance.
"""

import os
from collections import Counter
from itertools import accumulate

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats.events.log import Log

# Shared events are beyond chance if they are this many times as many as chance would give, and at
# least so many. Lower values ask about more logs that are sound.
_TIMES_CHANCE = 3
_FEWEST_SHARED = 5


def is_possible(log: Log) -> bool:
    """Whether the times of any two files overlap, and their events are not known to differ."""
    spans = sorted((file.earliest.time, file.latest.time) for file in log.files)
    ends = accumulate((end for _, end in spans), max)
    meet = any(start <= end for (start, _), end in zip(spans[1:], ends, strict=False))
    return meet and log.options.overlap != "keep"


def copies(events: dict[str, np.ndarray]) -> np.ndarray:
    """A mask of the events that an earlier file has too."""
    equal = _equal_events(events)
    mask = np.zeros(len(events["files"]), bool)
    mask[equal.index] = equal.duplicated(["hash", "rank"])
    return mask


def refuse(log: Log) -> None:
    """If other files have all the events at a file's first or last moment, or more than chance."""
    n_files, n_repeats = len(log.files), 0
    bounds = np.array([(file.earliest.time, file.latest.time) for file in log.files], float).T
    n_own = np.zeros((2, n_files), int)  # at each bound of each file, the events in no other
    n_shared: Counter[tuple[int, int]] = Counter()  # by pair of files
    for _, events in log.sort.groups(log.first.bin, log.last.bin + 1):
        equal, files = _equal_events(events), events["files"]
        n_repeats += int((equal["rank"] > 0).sum())
        shared = equal[equal.duplicated(["hash", "rank"], keep=False)]
        pairs = shared.assign(first=shared.groupby(["hash", "rank"])["file"].transform("min"))
        n_shared.update(
            pairs[pairs["first"] < pairs["file"]].value_counts(["first", "file"]).to_dict()
        )
        for counts, moments in zip(n_own, bounds, strict=True):
            is_own = events["times"] == moments[files]
            is_own[shared.index] = False
            counts += np.bincount(files[is_own], minlength=n_files)

    # By chance, an event is about as likely to recur in each other file as in its own.
    beyond_chance = _FEWEST_SHARED + _TIMES_CHANCE * (n_files - 1) * n_repeats
    if not n_own.all() or n_shared.total() >= beyond_chance:
        [((one, other), count)] = n_shared.most_common(1)
        raise InputError(
            f"{log.files[one].path} and {os.path.basename(log.files[other].path)} share {count:,} "
            "of their events, which would be counted twice. To count each once, add --overlap "
            "drop; if they are different events, --overlap keep."
        )


def _equal_events(events: dict[str, np.ndarray]) -> pd.DataFrame:
    """Those that are equal to another, by position: a hash, the file, and the rank within that."""
    ends = events["sources"].astype(np.uint64) << 32 | events["targets"].astype(np.uint64)
    hashes = pd.util.hash_array(pd.util.hash_array(events["times"]) ^ ends)
    if "weights" in events:
        hashes += pd.util.hash_array(events["weights"])
    in_order = np.sort(hashes)  # much quicker than a hash table, where few are equal
    is_equal = pd.Series(hashes).isin(in_order[1:][in_order[1:] == in_order[:-1]])
    equal = pd.DataFrame({"hash": hashes, "file": events["files"]})[is_equal]
    return equal.assign(rank=equal.groupby(["hash", "file"]).cumcount())
