"""Importing a log of ten million events, against only reading it with pandas."""

import re
import time
from pathlib import Path

import numpy as np
import pandas as pd

import jointembed as je
from benchmarks.measure import in_new_process

EVENTS, VERTICES, BATCH = 10**7, 10**4, 10**6
_START, _YEAR = 1_577_836_800, 366 * 86_400
_DAY_FIRST = [8, 9, 7, 5, 6, 4, 0, 1, 2, 3, *range(10, 19)]  # the characters of an ISO date
_CASES = [  # names, times, whether shuffled, and runs: the quickest reads vary most
    ("integers", "Unix", False, 3),
    ("integers", "Unix", True, 3),
    ("text", "Unix", False, 3),
    ("integers", "ISO", False, 1),
    ("text", "ISO, zone", True, 1),
    ("text", "day first", False, 1),
]


def write_log(path, names, times, shuffled, size=EVENTS):
    """A year of events between random vertices, so that nearly every event is an edge."""
    rng = np.random.default_rng(0)
    labels = np.array([f"{'user' * (names == 'text')}{k}," for k in range(VERTICES)], "S")
    seconds = _START + rng.integers(0, _YEAR, size, np.int32)
    with open(path, "wb") as file:
        file.write(b"source,target,time\n")
        for part in np.array_split(seconds if shuffled else np.sort(seconds), -(-size // BATCH)):
            spelt = part.astype("S10") if times == "Unix" else part.astype("M8[s]").astype("S19")
            if times == "day first":
                spelt = spelt.view("S1").reshape(-1, 19).take(_DAY_FIRST, 1).view("S19")[:, 0]
            ending = np.full(len(part), b"+02:00\n" if times == "ISO, zone" else b"\n")
            cells = np.rec.fromarrays([*rng.choice(labels, (2, len(part))), spelt, ending])
            file.write(cells.tobytes().replace(b"\0", b""))


def _measured(log, output=None):
    """CPU seconds and the process's peak MB. A log of one event first loads the libraries."""
    log.with_stem("tiny").write_text("source,target,time\n1,2,2020-01-01\n")
    for path in (log.with_stem("tiny"), log):
        start = time.process_time()
        if output:
            je.import_graphs(path, time_column="time", every="1d", output=output, overwrite=True)
        else:
            pd.read_csv(path)
    seconds = time.process_time() - start
    # ru_maxrss would be the parent's, if that was higher.
    return seconds, int(
        re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    ) / 1e3


def events(setup):
    """CPU seconds to import 10 million events by day, and for `pandas.read_csv` of the file."""
    log, output = setup.scratch / "log.csv", setup.scratch / "graphs.zarr"
    for names, times, shuffled, runs in _CASES:
        in_new_process(write_log, log, names, times, shuffled)
        pairs = [[in_new_process(_measured, log, to) for to in (None, output)] for _ in range(runs)]
        (theirs, _), (ours, peak) = np.median(pairs, axis=0)
        case = {"names": names, "times": times, "rows": "shuffled" if shuffled else "in order"}
        yield case | {"read_csv": theirs, "import": ours, "ratio": ours / theirs, "peak MB": peak}
