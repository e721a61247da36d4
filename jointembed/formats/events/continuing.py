"""Whether a log continues a stored series, and what a series keeps in order to tell."""

from typing import Any

import numpy as np

from jointembed.errors import InputError, warn
from jointembed.formats.bins import Bins, bins_of
from jointembed.formats.events.log import MOST_BINS, Log, record, too_many
from jointembed.formats.events.times import on_clock
from jointembed.graphs import Graphs

_FILLED = 0.8  # a last bin whose events end before this share of it is only partly filled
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
    first = elapsed(log.first.time, log.bins, log.zone if log.reading.zoned else None)
    return {
        "begins_within_bin": before.get("begins_within_bin", False) or first > 0,
        "n_events": before.get("n_events", 0) + log.n_events,
        "zone": log.zone,
        "zoned": log.reading.zoned,
        "format": log.reading.format,
        "headings": log.headings,
        "weighted": log.weighted,
        "marks": [mark for mark in marks if mark[0] == log.last.bin],
    }


def elapsed(moment: int | float, bins: Bins, zone: str | None) -> float:
    """The share of its bin that lies before a moment. `zone` is None for times without one."""
    return bins.elapsed(on_clock(np.array([moment]), zone)[0] if zone else moment)


def ends_in_partial_bin(graphs: Graphs) -> bool:
    """Whether these are the bins of a log that stops well before the end of the last."""
    kept = record(graphs)
    if not kept or "time" not in graphs.covariates:
        return False
    bins = bins_of(graphs)
    number, moment, _ = max(kept["marks"])
    if number != bins.number_at(graphs.covariates["time"].iloc[-1]):
        return False
    share = elapsed(moment, bins, kept["zone"] if kept["zoned"] else None)
    # Days without hours, binned by the day, all lie at the start of their bins.
    return share < _FILLED and (share > 0 or kept.get("begins_within_bin", False))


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
