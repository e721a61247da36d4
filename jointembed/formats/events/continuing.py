"""Whether a log continues a stored series, and what a series keeps in order to tell."""

from typing import Any

import numpy as np

from jointembed.errors import InputError, warn
from jointembed.formats.bins import Bins, bins_of
from jointembed.formats.events.log import MOST_BINS, Log, record, too_many
from jointembed.formats.events.times import on_clock
from jointembed.graphs import Graphs

FILLED = 0.8  # a bin of which a log spans less than this share may be only partly filled
_AGAIN = "import all the files again with --overwrite"


def start(log: Log, old: Graphs) -> tuple[int, int]:
    """The first bin to be written, and how many old graphs come before it."""
    _check_alike(log, old)
    before, last = record(old), log.bins.number_at(old.covariates["time"].iloc[-1])
    for _, moment, digest in before["marks"]:
        repeated = [file.path for file in log.files if file.digests.get(moment) == digest]
        if repeated:
            raise InputError(
                f"{repeated[0]}: It holds events that {old.path} already has, which would be "
                f"counted twice. Append only the later ones, or {_AGAIN}."
            )
    if log.first.bin < last:
        raise InputError(
            f"{log.first} lies before the last bin of {old.path}, {old.ids[-1]}. Append only "
            f"later events, or {_AGAIN}."
        )
    if (size := len(old) + log.last.bin - last) > (log.options.max_bins or MOST_BINS):
        raise too_many(log.last, size, log.bins)
    if log.first.bin == last and any(log.first.time < mark[1] for mark in before["marks"]):
        warn(
            f"{log.first} is earlier than the last event of {old.path}. If the logs overlap, "
            "some events are now counted twice."
        )
    return (last, len(old) - 1) if log.first.bin == last else (last + 1, len(old))


def recorded(log: Log, old: Graphs | None) -> dict[str, Any]:
    """Only the files that end in the last bin need a mark: the others are refused as too early."""
    before = record(old) if old else {}
    marks = before.get("marks", []) + [file.mark for file in log.files if file.last]
    first = _elapsed(log.first.time, log.bins, log.zone if log.reading.zoned else None)
    return {
        "before_first": before.get("before_first", 0) if old else first,
        "n_events": before.get("n_events", 0) + log.n_events,
        "zone": log.zone,
        "zoned": log.reading.zoned,
        "format": log.reading.format,
        "headings": log.headings,
        "weighted": log.weighted,
        "marks": [mark for mark in marks if mark[0] == log.last.bin],
    }


def _elapsed(moment: int | float, bins: Bins, zone: str | None) -> float:
    """The share of its bin that lies before a moment. `zone` is None for times without one."""
    return bins.elapsed(on_clock(np.array([moment]), zone)[0] if zone else moment)


def covered_shares(graphs: Graphs) -> tuple[float, float]:
    """How much of its first bin, and of its last, a log's events span. Other graphs get 1 and 1."""
    kept = record(graphs)
    if not kept or "time" not in graphs.covariates:
        return 1, 1
    bins = bins_of(graphs)
    number, moment, _ = max(kept["marks"])
    if number != bins.number_at(graphs.covariates["time"].iloc[-1]):
        return 1, 1
    before_first = kept.get("before_first", 0)
    before_last = _elapsed(moment, bins, kept["zone"] if kept["zoned"] else None)
    if before_first == before_last == 0:  # as for days without hours, binned by the day
        return 1, 1
    return 1 - before_first, before_last


def _check_alike(log: Log, old: Graphs) -> None:
    before, bins, zoned = record(old), bins_of(old), log.reading.zoned
    if bool(bins.unit) != log.reading.dated:
        has = f"{'dates' if bins.unit else 'plain numbers'} as times, and these are {log.reading}"
        remedy = "Say what they are with --time-unit"
    elif bins != log.bins:
        has = f"bins of {bins.every}, one of which begins at {old.ids[-1]}"
        remedy = f"Give --every {bins.every} without --origin"
    elif before["zone"] != log.zone:
        has, remedy = f"its bins in the zone {before['zone']}", "Leave out --time-zone"
    elif before["zoned"] != zoned and not log.options.time_zone:
        has = f"times {'without' if zoned else 'with'} a zone, and these are {log.reading}"
        remedy = f"If those without are in {log.zone}, add --time-zone {log.zone}"
    elif before["weighted"] != log.weighted:
        has = "sums of weights" if before["weighted"] else "counts of events"
        remedy = "Give --weight-column none" if log.weighted else "Give --weight-column"
    else:
        return
    raise InputError(f"{old.path} has {has}. {remedy}, or {_AGAIN}.")
