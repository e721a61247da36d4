"""How a log writes its times, and their values: microseconds on one clock, or plain numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import dates, text
from jointembed.formats.bins import DAY, SECOND, Bins, parse_every
from jointembed.formats.delimited import headings
from jointembed.formats.delimited.edges import Batch
from jointembed.formats.delimited.table import ROWS_CHECKED, Table, as_text
from jointembed.formats.settings import ImportOptions

_IN_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UNITS = {
    "s": "Unix seconds",
    "ms": "Unix milliseconds",
    "us": "Unix microseconds",
    "ns": "Unix nanoseconds",
    "serial": "a spreadsheet's serial dates",
    "number": "plain numbers",
}
_UNIX = 3 * 10**8, 9 * 10**9  # numbers of seconds that are taken for dates: 1979 to 2255
_YEARS = 1678, 2261  # those that xarray decodes
_RANGE = [int(np.datetime64(f"{year}", "us").astype(int)) for year in (_YEARS[0], _YEARS[1] + 1)]
_MOST_DAYS_IN_BIN = 14  # a larger plain width is more likely in seconds
_FORMAT_REMEDY = "Check --time-column, or give --time-format, as in '%d/%m/%Y %H:%M'."


@dataclass(frozen=True)
class Reading:
    unit: str | None = None  # of times that are numbers
    format: str | None = None  # of dates that are written out
    zoned: bool = False  # whether the times are instants, and not as a local clock showed them

    @classmethod
    def of_unit(cls, unit: str) -> "Reading":
        return cls(unit, zoned=unit in _IN_SECOND)

    def __str__(self) -> str:
        if self.unit:
            return _UNITS[self.unit]
        kind = "ISO dates" if self.format == dates.ISO else f"dates like {self.format}"
        return f"{kind} {'with' if self.zoned else 'without'} a zone"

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
            step = DAY if self.unit == "serial" else Fraction(SECOND, _IN_SECOND[self.unit])
            every = f"{max(round(count * step), 1)}us"
        try:
            if not self.dated:
                return Bins.of_numbers(every, Fraction(origin or 0))
            start = pd.to_datetime(origin, format=dates.ISO) if origin else None
            if start is None or (start is not pd.NaT and not start.tz):
                return Bins.of_dates(every, start)
        except InputError:
            raise
        except (ValueError, ZeroDivisionError):
            pass
        like = "a date without a zone, like 2020-12-31T06:00" if self.dated else "a number"
        raise InputError(f"Its times are {self}, so --origin must be {like}.")


def readings(batch: Batch, heading: str, options: ImportOptions) -> list[Reading]:
    """The likeliest for these times; several if the order of day, month and year is open."""
    if options.time_unit:
        return [Reading.of_unit(options.time_unit)]
    cells = batch.cells["time"]
    sample = [cell.strip() for cell in as_text(cells[:: len(cells) // ROWS_CHECKED + 1])]
    sample = [cell for cell in sample if not text.is_missing(cell)] or ["0"]
    if formats := [options.time_format] if options.time_format else dates.formats(sample):
        return [Reading(None, format, dates.has_zone(format, sample)) for format in formats]

    numbers = [cell for cell in sample if text.is_number(cell)]
    if 2 * len(numbers) <= len(sample):
        odd = next(cell for cell in sample if not text.is_number(cell))
        at = [cell.strip() for cell in cells].index(odd)
        raise _refusal(batch, at, "is not a number or a known kind of date", _FORMAT_REMEDY)
    values = np.sort(text.numbers(numbers, text.weight_mark(numbers, options.decimal), 0))
    if _are_serial(values, heading, str(options.every)):
        return [Reading.of_unit("serial")]
    median = values[len(values) // 2]
    return [Reading.of_unit(next(unit for unit in (*_IN_SECOND, "number") if _fits(median, unit)))]


def _are_serial(values: np.ndarray, heading: str, every: str) -> bool:
    """Whole seconds since midnight lie in the same range, but are binned by less than a day."""
    if not (
        headings.is_time(heading) and _fits(values[0], "serial") and _fits(values[-1], "serial")
    ):
        return False
    count, unit = parse_every(every)
    in_days = unit in ("d", "w", "mo", "y") or (not unit and count <= _MOST_DAYS_IN_BIN)
    return in_days or headings.is_date(heading) or bool(unit and (values % 1).any())


def _fits(number: float, unit: str) -> bool:
    """Whether it is in the range by which that unit is told."""
    if unit == "serial":
        return dates.SERIAL_RANGE[0] <= number < dates.SERIAL_RANGE[1]
    if unit == "number":
        return not any(_fits(number, other) for other in _IN_SECOND)
    return _UNIX[0] * _IN_SECOND[unit] <= number < _UNIX[1] * _IN_SECOND[unit]


def settled(choices: list[Reading], batches: Iterable[Batch]) -> list[Reading]:
    """Those of the choices that read the most dates, from as many batches as it takes."""
    for batch in batches:
        n_unread = [np.isnat(_dates(batch, choice)).sum() for choice in choices]
        choices = [each for each, n in zip(choices, n_unread, strict=True) if n == min(n_unread)]
        if len(choices) == 1:
            break
    return choices


def values(batch: Batch, table: Table, reading: Reading, guessed: bool) -> np.ndarray:
    """Dates in microseconds, which are in UTC if they are `zoned`; or else the numbers."""
    if not reading.unit:
        found = _dates(batch, reading)
        if (unread := np.isnat(found)).any():
            cause = f"is invalid, or unlike the others, which are {reading}"
            raise _refusal(batch, unread.argmax(), cause, "Correct it, or give --time-format.")
        _check_years(batch, found.view(np.int64), _RANGE)
        return found.view(np.int64)

    times = _numbers(batch, table, reading)
    for at in (times.argmin(), times.argmax()) if guessed else ():
        if not _fits(times[at], reading.unit):
            units = " or ".join(dict.fromkeys([reading.unit, "number"]))
            remedy = f"Correct or remove it; if it is right, add --time-unit {units}."
            raise _refusal(batch, at, f"is unlike the others, which are {reading}", remedy)
    if reading.unit == "number":
        return times
    if reading.unit == "serial":
        _check_years(batch, times, [limit // DAY + dates.SERIAL_1970 for limit in _RANGE])
        return dates.from_serial(times).view(np.int64)
    scale = _IN_SECOND[reading.unit]
    _check_years(batch, times, [limit // SECOND * scale for limit in _RANGE])
    if times.dtype.kind == "f":
        if guessed and len(times) > 3 and not (times[:ROWS_CHECKED] % (1000 * scale)).any():
            remedy = f"Export the log with all digits; if it has, add --time-unit {reading.unit}."
            raise _refusal(batch, 0, "and others seem to have lost their last digits", remedy)
        return np.round(times * (SECOND / scale)).astype(np.int64)
    return times * (SECOND // scale) if scale <= SECOND else times // (scale // SECOND)


def step_of(times: np.ndarray, reading: Reading) -> int:
    """The coarsest usual unit to which all are written, or 0."""
    steps = (DAY, 60 * SECOND, SECOND, SECOND // 1000) if reading.dated else (1,)
    return next((step for step in steps if not (times[0] % step or (times % step).any())), 0)


def on_clock(times: np.ndarray, zone: str) -> np.ndarray:
    """Microseconds in UTC, as the clocks of a zone showed them."""
    if zone == "UTC":
        return times
    local = pd.DatetimeIndex(times.view("M8[us]"), tz="UTC").tz_convert(zone).tz_localize(None)
    return local.to_numpy().view(np.int64)


def _numbers(batch: Batch, table: Table, reading: Reading) -> np.ndarray:
    cells = batch.cells["time"]
    if cells.dtype == object:
        try:
            return np.array(cells, np.int64)  # a float would round nanoseconds
        except (ValueError, OverflowError):
            at = next((at for at, cell in enumerate(cells) if not text.is_number(cell)), None)
        if at is not None:
            raise _refusal(batch, at, f"is unlike the others, which are {reading}")
        cells = table.numbers(cells, batch.lines)
    if cells.dtype.kind == "f" and not (is_finite := np.isfinite(cells)).all():
        raise _refusal(batch, is_finite.argmin(), "is not finite")
    return cells


def _dates(batch: Batch, reading: Reading) -> np.ndarray:
    return dates.parse(as_text(batch.cells["time"]), str(reading.format), reading.zoned)


def _check_years(batch: Batch, times: np.ndarray, limits: list[int]) -> None:
    for at in (times.argmin(), times.argmax()):
        if not limits[0] <= times[at].item() < limits[1]:
            raise _refusal(batch, at, "is not in the years {} to {}".format(*_YEARS))


def _refusal(
    batch: Batch, at: int | np.integer, cause: str, remedy: str = "Correct or remove the line."
) -> InputError:
    cell = str(batch.cells["time"][at]).strip()
    if text.is_missing(cell):
        return InputError(f"On line {batch.lines[at]}, the time is missing. Correct or remove it.")
    return InputError(f"On line {batch.lines[at]}, the time '{cell[:40]}' {cause}. {remedy}")
