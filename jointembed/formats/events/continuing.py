"""Whether a log continues a stored series, and what a series keeps in order to tell."""

from typing import Any

import numpy as np

from jointembed.errors import InputError
from jointembed.formats.bins import SECOND, bins_of
from jointembed.formats.events.log import MOST_BINS, Log, record, too_many
from jointembed.formats.events.times import on_clock
from jointembed.graphs import Graphs

FILLED = 0.8  # a bin of which a log spans less than this share may be only partly filled
_AGAIN = "import all the files again with --overwrite"
_CHOICE = (
    "To append only the events after the last stored one, add --overlap drop; if all are new, "
    "--overlap keep."
)
_HOUR = 3600 * SECOND


def start(log: Log, old: Graphs) -> tuple[int, int]:
    """The first bin to be written, and the bin of the first old graph."""
    _check_alike(log, old)
    oldest, last = (log.bins.number_at(old.covariates["time"].iloc[at]) for at in (0, -1))
    latest = max(moment for _, moment, _ in record(old)["marks"])
    if log.n_known:
        _check_left_out(log, old, latest)
    if log.options.overlap != "keep":
        _refuse_known_files(log, old)

    earliest = min((file.earliest for file in log.files), key=lambda event: event.time)
    # Where clocks go back, later events fall into bins of the hour before.
    reach = _clock(latest, log.zone, log.reading.zoned) - _HOUR
    reopened = min(last, log.bins.numbers(np.array([reach]))[0]) if log.reading.dated else last
    if log.first.bin < reopened:
        raise InputError(
            f"{log.first} lies before the last bin of {old.path}, {old.ids[-1]}. If the logs "
            f"overlap, add --overlap drop to append only the later events. Or else {_AGAIN}."
        )
    if earliest.time < latest and log.options.overlap != "keep":
        raise InputError(
            f"{earliest} is earlier than the last event of {old.path}, so the logs may overlap. "
            f"{_CHOICE}"
        )
    if (size := log.last.bin - oldest + 1) > (log.options.max_bins or MOST_BINS):
        raise too_many(log.last, size, log.bins)
    return min(log.first.bin, last + 1), oldest


def _refuse_known_files(log: Log, old: Graphs) -> None:
    for _, moment, digest in record(old)["marks"]:
        for file in log.files:
            if file.earliest.time <= moment and log.digests.get((file.path, moment)) == digest:
                raise InputError(
                    f"{file.path}: It holds events that {old.path} already has, which would be "
                    f"counted twice. {_CHOICE}"
                )


def _check_left_out(log: Log, old: Graphs, latest: int | float) -> None:
    """A log that repeats the stored events has those of their last moment, and no others there."""
    stored = {digest for _, moment, digest in record(old)["marks"] if moment == latest}
    given = {digest for (_, moment), digest in log.digests.items() if moment == latest}
    if sum(given) != sum(stored):
        raise InputError(
            f"{log.files[0].path}: Its events at the last moment of {old.path} are not the stored "
            f"ones, so it is unclear which are new. Append only the new ones, or {_AGAIN}."
        )


def recorded(log: Log, old: Graphs | None, n_events: int) -> dict[str, Any]:
    """`n_events` are added. Files that end before the bin of the latest event need no mark."""
    before = record(old) if old else {}
    marks = before.get("marks", []) + [
        [file.latest.bin, file.latest.time, log.digests[file.path, file.latest.time]]
        for file in log.files
    ]
    latest_bin = max(marks, key=lambda mark: mark[1])[0]
    first = log.bins.elapsed(_clock(log.first.time, log.zone, log.reading.zoned))
    return {
        "before_first": before.get("before_first", 0) if old else first,
        "n_events": before.get("n_events", 0) + n_events,
        "zone": log.zone,
        "zoned": log.reading.zoned,
        "format": log.reading.format,
        "headings": log.headings,
        "weighted": log.weighted,
        "marks": [mark for mark in marks if mark[0] >= latest_bin],
    }


def _clock(moment: int | float, zone: str, zoned: bool) -> int | float:
    return on_clock(np.array([moment]), zone)[0] if zoned else moment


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
    before_last = bins.elapsed(_clock(moment, kept["zone"], kept["zoned"]))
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
