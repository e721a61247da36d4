"""The order of a series in time, from its covariates or from dates in its graphs' ids."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jointembed import schema
from jointembed.design import names
from jointembed.design.columns import as_numbers
from jointembed.design.settings import GRAPH
from jointembed.errors import InputError, listing

_MONTH = (
    r"(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_YEAR = r"(?:1[7-9]|2[01])\d\d"
_DAY = r"\d\d?"
_GAP = r"[-_ ./,]*"
_CLOCK = r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:Z|UTC|[-+]\d\d:?\d\d))?)?"
# Spellings in which the year, the month and the day cannot be mistaken for each other.
_SPELLINGS = (
    rf"{_YEAR}[-_./]{_DAY}[-_./]{_DAY}{_CLOCK}",
    rf"{_YEAR}[01]\d[0-3]\d",
    rf"{_YEAR}[-_./][01]?\d",
    rf"(?<!\d[-_./])[01]?\d[-_./]{_YEAR}",
    rf"{_YEAR}-?Q[1-4]",
    rf"{_YEAR}{_GAP}{_MONTH}(?:{_GAP}{_DAY})?",
    rf"{_MONTH}{_GAP}(?:{_DAY}[-_ ,]+)?{_YEAR}",
    rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
)
# Text that speaks of a date, whether or not it says which.
_LIKE_A_DATE = rf"(?i){_MONTH}|(?<!\d)\d\d?[-_./]\d\d?[-_./]\d\d"


@dataclass(frozen=True, eq=False)
class Timeline:
    """Some graphs in order of time."""

    order: np.ndarray  # their positions as they were given, from the earliest to the latest
    covariates: pd.DataFrame  # in that order
    name: str  # of the covariate that holds the times, as dates or numbers; or "" if none does

    @property
    def times(self) -> pd.Series | None:
        return self.covariates[self.name] if self.name else None

    @property
    def step_in_days(self) -> float | None:
        """The usual time from one graph to the next, if they have dates."""
        if self.times is None or self.times.dtype.kind != "M" or len(self.times) < 2:
            return None
        return float(np.median(np.diff(as_numbers(self.times))))

    def in_steps(self, stored_positions: np.ndarray) -> np.ndarray:
        """(graph,): each one's time, in whole usual steps from the first.

        Without times, the graphs' `stored_positions` in their collection stand in, so that one
        which was left out leaves a gap.
        """
        times = stored_positions[self.order] if self.times is None else as_numbers(self.times)
        gaps = np.abs(np.diff(times))
        if len(gaps) == 0:
            return np.zeros(1, int)
        # Each gap is rounded on its own, so that months count as equal.
        whole_gaps = np.rint(gaps / np.median(gaps)).clip(1, 2**40)
        return np.append(0, whole_gaps.cumsum()).astype(int)


def timeline_of(covariates: pd.DataFrame, time: str | None, ignore: Collection[str]) -> Timeline:
    """The graphs by the covariate `time` or, if that is None, by the one that holds their times.

    If several might, and they disagree, or if two graphs have the same time, the user is asked.
    """
    if time:
        column = _ids(covariates) if time == GRAPH else schema.column(covariates, time)
        candidates = {str(column.name): _as_times(column)}
    else:
        candidates = _candidates(covariates, ignore)
    if not candidates:
        return Timeline(np.arange(len(covariates)), covariates, "")

    # A coarser column, such as the month beside the date, is no rival if it agrees.
    name = max(candidates, key=lambda name: candidates[name].nunique())
    times = candidates[name]
    order = np.argsort(as_numbers(times), kind="stable")
    rivals = [
        other
        for other, values in candidates.items()
        if other != name and not values.iloc[order].dropna().is_monotonic_increasing
    ]
    if rivals:
        raise InputError(
            f"The covariates {listing([name, *rivals])} put the graphs in different orders. Say "
            f"which is their time, as in --time {name}."
        )
    _require_own_times(times, name)
    if name == GRAPH:
        name = "time_of_id" if "time" in covariates else "time"
    return Timeline(order, covariates.assign(**{name: times}).iloc[order], name)


def timeline_if_clear(covariates: pd.DataFrame, ignore: Collection[str] = ()) -> Timeline:
    """For graphs that need not be a series. Without one clear order, they stay as they stand."""
    try:
        return timeline_of(covariates, None, ignore)
    except InputError:
        return Timeline(np.arange(len(covariates)), covariates, "")


def _candidates(covariates: pd.DataFrame, ignore: Collection[str]) -> dict[str, pd.Series]:
    """By name, the columns that may hold the graphs' times. `GRAPH` stands for their ids."""
    ignored = [schema.column(covariates, name).name for name in ignore if name != GRAPH]
    dates, numbers, unread = _columns_of_times(covariates.drop(columns=ignored))
    if "time" in dates:  # as an import of events makes it
        return {"time": dates["time"]}
    if not dates and GRAPH not in ignore:
        in_ids = _dates(_ids(covariates), whole=False)
        if in_ids is not None and in_ids.is_unique:
            dates = {GRAPH: in_ids}
        elif in_ids is None and _are_like_dates(_ids(covariates)):
            unread.append(_ids(covariates))
    if "time" in numbers:
        return {"time": numbers["time"]} | dates
    if unread and not (dates or numbers):
        raise _unreadable(unread[0])
    return dates or numbers


def _columns_of_times(
    covariates: pd.DataFrame,
) -> tuple[dict[str, pd.Series], dict[str, pd.Series], list[pd.Series]]:
    """Those with dates, those with numbers and a name like `day`, and those that cannot be read."""
    dates, numbers, unread = {}, {}, []
    for name, values in covariates.items():
        if values.nunique() < 2:
            continue
        if (read := _dates(values, whole=True)) is not None:
            dates[str(name)] = read
        elif values.dtype.kind in "biuf":
            if names.is_of_times(str(name)):
                numbers[str(name)] = values
        elif names.is_of_times(str(name)) or _are_like_dates(values):
            unread.append(values)
    return dates, numbers, unread


def _as_times(column: pd.Series) -> pd.Series:
    dates = _dates(column, whole=column.dtype.kind in "iuf")
    if dates is None and column.dtype.kind not in "iuf":
        raise _unreadable(column)
    return column if dates is None else dates


def _ids(covariates: pd.DataFrame) -> pd.Series:
    return covariates.index.to_series(name=GRAPH)


def _dates(values: pd.Series, whole: bool) -> pd.Series | None:
    """The values as dates, if they all have one spelling. Unless `whole`, words may surround it."""
    if values.dtype.kind == "M":
        return values
    if values.dtype.kind in "bf":  # whole numbers may be dates, such as 20201231
        return None
    texts = values.dropna().astype(str).str.strip()
    readings = []
    for spelling in _SPELLINGS:
        pattern = rf"^({spelling})$" if whole else rf"(?<!\d)({spelling})(?!\d)"
        if texts.empty or not re.search(pattern, texts.iloc[0], re.IGNORECASE):
            continue
        found = texts.str.extract(pattern, flags=re.IGNORECASE)[0]
        if found.notna().all():
            readings.append(found)
    if not readings:
        return None
    fullest = max(readings, key=lambda found: found.str.len().sum())
    plain = fullest.str.replace(r"[_/]|(?<!:\d\d)\.", "-", regex=True)
    dates = pd.to_datetime(plain, format="mixed", yearfirst=True, utc=True, errors="coerce")
    if dates.hasnans:
        return None
    return dates.dt.tz_localize(None).dt.as_unit("ns").reindex(values.index)


def _are_like_dates(values: pd.Series) -> bool:
    return bool(values.dropna().astype(str).str.contains(_LIKE_A_DATE).all())


def _unreadable(values: pd.Series) -> InputError:
    holder = "The graphs' ids" if values.name == GRAPH else f"The values of '{values.name}'"
    return InputError(
        f"{holder} look like times, as in {listing(values.dropna().unique()[:2])}, but do not "
        "give an order for certain. Import the graphs with a covariate of dates like 2020-12-31, "
        f"or of numbers. If they are in order as they stand, add --ignore {values.name}."
    )


def _require_own_times(times: pd.Series, name: str) -> None:
    remedy = f"If they are in order as they stand, add --ignore {name}."
    lacking = times.index[~np.isfinite(as_numbers(times))]
    if len(lacking):
        raise InputError(
            f"'{name}' gives no time for the graphs {listing(lacking, 4)}. Fill those in, or leave "
            f"them out with --where. {remedy}"
        )
    if not times.is_unique:
        tied = times.index[times == times[times.duplicated()].iloc[0]]
        raise InputError(
            f"The graphs {listing(tied, 4)} have the same '{name}', so their order is unknown. "
            f"Choose one series with --where, or another covariate with --time. {remedy}"
        )
