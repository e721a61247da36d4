"""The bins of time in which a log's events are counted.

Dates are counted in microseconds since 1970 on the clock of one time zone, so that every day has
24 hours. Other times are plain numbers.
"""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.graphs.collection import Graphs

SECOND = 10**6
DAY = 86_400 * SECOND
_FIRST_MONDAY = 4 * DAY
_MICROSECONDS = {"w": 7 * DAY, "d": DAY, "h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND}
_MICROSECONDS |= {"ms": 1000, "us": 1}
_MONTHS = {"y": 12, "mo": 1}
_SPELLINGS = {"year": "y", "yr": "y", "month": "mo", "week": "w", "day": "d", "hour": "h"}
_SPELLINGS |= {"hr": "h", "minute": "min", "second": "s", "sec": "s"}


def parse_every(every: str) -> tuple[Fraction, str]:
    """The count and the unit of a width such as 15min. That of a plain number is ""."""
    found = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d\d?)?)? ?([A-Za-z]*)", every.strip())
    # To pandas, MS is the start of a month.
    if found and found[0] and found[2] != "MS":
        count, word = Fraction(found[1] or 1), found[2].lower()
        unit = word.removesuffix("s") if len(word) > 2 else word
        unit = _SPELLINGS.get(unit, unit)
        scale = (_MICROSECONDS | _MONTHS).get(unit)
        whole = scale and (count * scale).denominator == 1 and count * scale < 2**62
        if 0 < count < 2**62 and (whole or not unit):
            return count, unit
    raise InputError(
        f"'every' cannot be '{every}'. Write it like 30s, 15min, 1h, 1d, 1w, 1mo or 1y, or as a "
        "number in the unit of the times."
    )


@dataclass(frozen=True)
class Bins:
    """Bin k runs from origin + k × width up to, but without, the start of the next."""

    width: int | float
    origin: int | float  # the first start at or after 0, so that the same bins compare equal
    unit: str  # "us" or "M" (months) since 1970, or "" for plain numbers

    @classmethod
    def of_dates(cls, every: str, origin: pd.Timestamp | None = None) -> "Bins":
        count, unit = parse_every(every)
        if unit in _MONTHS:
            if origin is not None and origin != origin.normalize().replace(day=1):
                raise InputError("Months begin on their first day. Give such a day as --origin.")
            width = int(count * _MONTHS[unit])
            start = 0 if origin is None else 12 * (origin.year - 1970) + origin.month - 1
            return cls(width, start % width, "M")
        width = int(count * _MICROSECONDS[unit])
        usual = _FIRST_MONDAY if unit == "w" else 0
        return cls(width, (usual if origin is None else origin.value // 1000) % width, "us")

    @classmethod
    def of_numbers(cls, every: str, origin: Fraction = Fraction(0)) -> "Bins":
        """A width with a unit takes the numbers for seconds."""
        count, unit = parse_every(every)
        if unit in _MONTHS:
            raise InputError(
                f"The times are plain numbers, which have no months or years. Give --every as a "
                f"number, such as {count}; or make them dates with --time-format, such as %Y, or "
                "with --time-unit s."
            )
        width = count * Fraction(_MICROSECONDS.get(unit, SECOND), SECOND)
        kind = int if width.denominator == origin.denominator == 1 else float
        return cls(kind(width), kind(origin % width), "")

    @property
    def every(self) -> str:
        """The width, as `parse_every` reads it."""
        if not self.unit:
            return _spelt(self.width)
        units = _MONTHS if self.unit == "M" else _MICROSECONDS
        weeks = self.origin % DAY == 0 and self.origin != 0  # 7d begins on a Thursday, as 1970 did
        unit = next(k for k, size in units.items() if not self.width % size and (k != "w" or weeks))
        return f"{self.width // units[unit]}{unit}"

    def numbers(self, times: np.ndarray) -> np.ndarray:
        """The bin of each time."""
        if self.unit == "M":
            times = times.view("M8[us]").astype("M8[M]").view(np.int64)
        if times.dtype.kind == "i" and isinstance(self.width, int):
            return (times - self.origin) // self.width
        # 0.3 begins a bin of 0.1, though 0.3 / 0.1 falls short of 3.
        places = (times - self.origin) / self.width
        places += 4 * np.spacing(np.abs(times) + self.origin, dtype=float) / self.width
        return np.floor(places.clip(-(2**62), 2**62)).astype(np.int64)

    def number_at(self, start: Any) -> int:
        """The bin that has this start."""
        time = pd.Timestamp(start).value // 1000 if self.unit else start
        return int(self.numbers(np.array([time]))[0])

    def elapsed(self, time: int | float) -> float:
        """The share of its bin that lies before this time."""
        starts = self.origin + (self.numbers(np.array([time])) + np.arange(2)) * self.width
        if self.unit == "M":
            starts = starts.view("M8[M]").astype("M8[us]").view(np.int64)
        return max(0.0, float((time - starts[0]) / (starts[1] - starts[0])))

    def table(self, first: int, stop: int) -> pd.DataFrame:
        """The covariate `time` of some bins, indexed by their ids."""
        starts = self.origin + np.arange(first, stop) * self.width
        if self.unit:
            starts = pd.to_datetime(starts.view(f"M8[{self.unit}]"))
            if starts[0] < pd.Timestamp.min or starts[-1] > pd.Timestamp.max:
                raise InputError("A bin begins outside the years 1678 to 2261. Shorten --every.")
            starts = starts.as_unit("ns").to_numpy()
            steps = {"D": DAY, "m": 60 * SECOND, "s": SECOND, "ms": 1000, "us": 1}
            exact = (k for k, step in steps.items() if not self.width % step + self.origin % step)
            shown: Any = "D" if self.unit == "M" else next(exact)
            ids = np.datetime_as_string(starts, shown).tolist()
        else:
            ids = list(map(_spelt, starts.tolist()))
            starts = np.array(ids, starts.dtype)
        return pd.DataFrame({"time": starts}, pd.Index(ids, name="graph"))


def next_bin(graphs: Graphs) -> pd.DataFrame | None:
    """The row of covariates, with its id, that the bin after the last would have."""
    if "every" not in graphs.attrs or "time" not in graphs.covariates:
        return None
    bins = bins_of(graphs)
    last = bins.number_at(graphs.covariates["time"].max())
    return bins.table(last + 1, last + 2)


def bins_of(graphs: Graphs) -> Bins:
    """Those of a collection that has the attribute `every`."""
    every, start = graphs.attrs["every"], graphs.covariates["time"].iloc[0]
    if isinstance(start, pd.Timestamp):
        return Bins.of_dates(every, start)
    return Bins.of_numbers(every, Fraction(_spelt(start.item())))


def _spelt(number: int | float) -> str:
    """Without the last digits of a float, in which 3 × 0.1 differs from 0.3."""
    return str(number) if isinstance(number, int) else f"{number:.15g}"
