"""How a log writes its times, and their values: microseconds on one clock, or plain numbers."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import text
from jointembed.formats.bins import SECOND, Bins, parse_every
from jointembed.formats.events import iso, patterns
from jointembed.formats.events.columns import EventBatch, as_text
from jointembed.formats.events.patterns import ISO

_IN_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_UNIX = 3 * 10**8, 9 * 10**9  # numbers of seconds that are taken for dates: 1979 to 2255
_YEARS = 1678, 2261  # those that xarray decodes
_RANGE = [np.datetime64(f"{year}", "us").astype(int) for year in (_YEARS[0], _YEARS[1] + 1)]
_SAMPLE = 1000  # times that show how a log writes them; more are surer, and slower
_FORMAT_REMEDY = "Check --time-column, or give --time-format, as in '%d/%m/%Y %H:%M'."


@dataclass(frozen=True)
class Reading:
    unit: str | None = None  # of Unix times, or "number"
    format: str | None = None  # of dates that are written out
    zoned: bool = False  # whether the times are instants, and not as a local clock showed them

    def __str__(self) -> str:
        if self.unit:
            return f"Unix {_UNITS[self.unit]}" if self.dated else "plain numbers"
        dates = "ISO dates" if self.format == ISO else f"dates like {self.format}"
        return f"{dates} {'with' if self.zoned else 'without'} a zone"

    @property
    def dated(self) -> bool:
        return self.unit != "number"

    def bins(self, every: str, origin: str | None) -> Bins:
        count, unit = parse_every(every)
        if self.dated and not unit:
            if not self.unit:
                raise InputError(
                    f"Its times are {self}, so --every needs a unit, as in {every}d or {every}s. "
                    "If they are plain numbers, add --time-unit number."
                )
            every = f"{max(round(count * SECOND / _IN_SECOND[self.unit]), 1)}us"
        try:
            if not self.dated:
                return Bins.of_numbers(every, Fraction(origin or 0))
            start = pd.to_datetime(origin, format=ISO) if origin else None
            if start is None or (start is not pd.NaT and not start.tz):
                return Bins.of_dates(every, start)
        except InputError:
            raise
        except (ValueError, ZeroDivisionError):
            pass
        like = "a date without a zone, like 2020-12-31T06:00" if self.dated else "a number"
        raise InputError(f"Its times are {self}, so --origin must be {like}.")


def readings(batch: EventBatch, unit: str | None, format: str | None) -> list[Reading]:
    """The likeliest for these times; several if the order of day, month and year is open."""
    if unit:
        return [Reading(unit, zoned=unit != "number")]
    cells = batch.cells["time"]
    sample = [cell.strip() for cell in as_text(cells[:: len(cells) // _SAMPLE + 1])]
    sample = [cell for cell in sample if not text.is_missing(cell)] or ["0"]
    formats = [format] if format else _likeliest_formats(sample)
    numbers = [cell for cell in sample if text.is_number(cell)]
    if not formats and 2 * len(numbers) > len(sample):
        values = text.numbers(numbers, text.weight_mark(numbers, batch.found.decimal), 0)
        unit = _unit_of(np.sort(values)[len(values) // 2])
        return [Reading(unit, zoned=unit != "number")]
    if not formats:
        odd = next(cell for cell in sample if not text.is_number(cell))
        at = int(np.argmax([cell.strip() == odd for cell in cells]))
        raise _refusal(batch, at, "is not a number or a known kind of date", _FORMAT_REMEDY)
    zoned = 2 * sum(bool(iso.ZONE.search(cell)) for cell in sample) > len(sample)
    return [Reading(None, k, zoned if k == ISO else patterns.has_zone(k)) for k in formats]


def settled(choices: list[Reading], batches: Iterable[EventBatch]) -> list[Reading]:
    """Those of the choices that read the most dates, from as many batches as it takes."""
    for batch in batches:
        unread = [np.isnat(_dates(as_text(batch.cells["time"]), each)).sum() for each in choices]
        choices = [each for each, k in zip(choices, unread, strict=True) if k == min(unread)]
        if len(choices) == 1:
            break
    return choices


def are_rounded(batch: EventBatch, reading: Reading, times: np.ndarray) -> bool:
    """Whether Unix times have lost their last digits, as 1.61539E+12 has in a spreadsheet."""
    floats = reading.unit and reading.dated and batch.cells["time"].dtype.kind != "i"
    return bool(floats and len(times) > 3 and not (times[:_SAMPLE] % (1000 * SECOND)).any())


def values(batch: EventBatch, reading: Reading, guessed: bool) -> np.ndarray:
    """Dates in microseconds, which are in UTC if they are `zoned`; or else the numbers."""
    if reading.unit:
        times = _numbers(batch, reading)
        for at in (times.argmin(), times.argmax()) if guessed else ():
            if _unit_of(times[at]) != reading.unit:
                units = " or ".join(dict.fromkeys([reading.unit, "number"]))
                remedy = f"Correct or remove it; if it is right, add --time-unit {units}."
                raise _refusal(batch, at, f"is unlike the others, which are {reading}", remedy)
        if not reading.dated:
            return times
        scale = _IN_SECOND[reading.unit]
        _check_years(batch, times, [limit // SECOND * scale for limit in map(int, _RANGE)])
        if times.dtype.kind == "f":
            return np.round(times * (SECOND / scale)).astype(np.int64)
        return times * (SECOND // scale) if scale <= SECOND else times // (scale // SECOND)
    times = _microseconds(batch, reading)
    _check_years(batch, times, _RANGE)
    return times


def on_clock(times: np.ndarray, zone: str) -> np.ndarray:
    """Microseconds in UTC, as the clocks of a zone showed them."""
    if zone == "UTC":
        return times
    local = pd.DatetimeIndex(times.view("M8[us]"), tz="UTC").tz_convert(zone).tz_localize(None)
    return local.to_numpy().view(np.int64)


def _unit_of(number: float) -> str:
    fits = (k for k, scale in _IN_SECOND.items() if _UNIX[0] * scale <= number < _UNIX[1] * scale)
    return next(fits, "number")


def _likeliest_formats(sample: list[str]) -> list[str]:
    """Those of most cells. Numbers such as 20201231 are dates only if nearly all are valid."""
    votes = Counter(tuple(patterns.formats(cell)) for cell in sample)
    if any("%B" in k for formats in votes for k in formats):  # May is a short name too
        votes = Counter({k: count for k, count in votes.items() if "%b" not in "".join(k)})
    formats = next((list(each) for each, _ in votes.most_common() if each), [])
    if formats and 2 * sum(map(text.is_number, sample)) > len(sample):
        valid = pd.to_datetime(sample, format=formats[0], errors="coerce", utc=True).notna()
        return formats if min(valid.mean(), votes[tuple(formats)] / len(sample)) > 0.9 else []
    return formats


def _numbers(batch: EventBatch, reading: Reading) -> np.ndarray:
    cells = batch.cells["time"]
    if cells.dtype == object:
        try:
            cells = np.array(cells, np.int64)
        except (ValueError, OverflowError):
            for at, cell in enumerate(cells):
                if not text.is_number(cell.strip()):
                    cause = f"is unlike the others, which are {reading}"
                    raise _refusal(batch, at, cause) from None
            found = batch.found
            if not found.decimal and "," in "".join(cells):
                found.decimal = text.weight_mark(cells, None)
            cells = text.numbers(cells.tolist(), found.decimal, batch.lines)
    if cells.dtype.kind == "f" and not (finite := np.isfinite(cells)).all():
        raise _refusal(batch, finite.argmin(), "is not finite")
    return cells


def _microseconds(batch: EventBatch, reading: Reading) -> np.ndarray:
    dates = _dates(as_text(batch.cells["time"]), reading)
    if (unread := np.isnat(dates)).any():
        cause = f"is invalid, or unlike the others, which are {reading}"
        raise _refusal(batch, unread.argmax(), cause, "Correct it, or give --time-format.")
    return dates.view(np.int64)


def _dates(cells: np.ndarray, reading: Reading) -> np.ndarray:
    """NaT for those that do not fit."""
    if reading.format == ISO:
        return iso.microseconds(cells, reading.zoned)
    positions, distinct = pd.factorize(cells)
    # pandas would read the words now and today.
    texts = ["" if cell.isalpha() else cell for cell in map(str.strip, distinct)]
    try:
        dates = pd.to_datetime(texts, format=reading.format, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"--time-format cannot be '{reading.format}': {error}.") from None
    return dates.as_unit("us").tz_localize(None).to_numpy()[positions]


def _check_years(batch: EventBatch, times: np.ndarray, limits: list) -> None:
    for at in (times.argmin(), times.argmax()):
        if not limits[0] <= times[at].item() < limits[1]:
            raise _refusal(batch, at, "is not in the years {} to {}".format(*_YEARS))


def _refusal(
    batch: EventBatch, at: int | np.integer, cause: str, remedy: str = "Correct or remove the line."
) -> InputError:
    cell = str(batch.cells["time"][at]).strip()
    if text.is_missing(cell):
        return InputError(f"On line {batch.lines[at]}, the time is missing. Correct or remove it.")
    return InputError(f"On line {batch.lines[at]}, the time '{cell[:40]}' {cause}. {remedy}")
