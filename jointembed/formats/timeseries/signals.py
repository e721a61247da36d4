"""One scan's signals: which of their axes is time, and their correlations."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.formats.delimited.grids import distinct_names
from jointembed.formats.limits import check_size
from jointembed.formats.parts import Matrices, check_numeric
from jointembed.formats.text import natural_key

TimeAxis = Literal["rows", "columns"]
Shape = tuple[int, int]

VOLUMES = "n_volumes"  # the covariate that counts each scan's volumes
# With fewer volumes than this, every correlation is ±1 or has no value.
_FEWEST_VOLUMES = 3
# A region that lacks more than this share of the volumes is missing. One that lacks fewer costs the
# other regions those volumes.
_MOST_GAPS = 0.5
# A short axis whose lengths differ by no more than this share may be that of regions, of which some
# scans have lost a few. A higher limit asks more often.
_FEW_LOST = 0.1
# Where more than this share of the other values is 0, as of counts, 0 everywhere is a measurement.
_RARE_ZEROS = 0.01
_FEWEST_STEPS = 4  # fewer may be even by chance
_REGION_STEM = re.compile("roi|region|parcel|node|label|mean|area")


class Signals(NamedTuple):
    """A table of numbers as it was saved, with time along either axis."""

    values: np.ndarray  # (row, column)
    row_names: Sequence[str] | None = None
    column_names: Sequence[str] | None = None
    time_axis: TimeAxis | None = None  # if the file shows it


def time_axis_of(shapes: Sequence[Shape]) -> TimeAxis | None:
    """The axis along which the scans differ in length, if their shapes leave no doubt of it."""
    rows, columns = np.array(shapes).T
    candidates: dict[TimeAxis, tuple] = {"rows": (rows, columns), "columns": (columns, rows)}
    for axis, (volumes, regions) in candidates.items():
        may_be_regions = volumes.max() < regions[0] and np.ptp(volumes) <= _FEW_LOST * volumes.max()
        if np.ptp(volumes) and not np.ptp(regions) and not may_be_regions:
            return axis
    return None


def name_regions(labels: Sequence[str] | None) -> bool:
    """Whether these are words, which dates and times are not, and do not merely count."""
    if not labels:
        return False
    stem, *others = {re.sub(r"\d+$", "", label.casefold()) for label in labels}
    are_numbered = re.fullmatch(r"\D*\d+", labels[0]) and not others
    if are_numbered and list(labels) == sorted(labels, key=natural_key):
        return bool(_REGION_STEM.search(stem))  # as ROI_1, ROI_2, and unlike Frame_1, Frame_5
    return all(re.search(r"[^\W\d]{2}|^[^\W\d]", label) for label in labels[:9])


def is_clock(values: np.ndarray) -> bool:
    """Whether they rise in even steps, but for any that were skipped. No signal does."""
    steps = np.diff(values)
    if len(steps) < _FEWEST_STEPS or not steps.min() > 0:
        return False
    ticks = steps / np.median(steps)
    return bool(np.allclose(ticks, ticks.round().clip(min=1), atol=0.01))


def shapes_in_words(shapes: Sequence[Shape]) -> str:
    """Such as "78 to 316 rows and 110 columns"."""

    def lengths(values: np.ndarray) -> str:
        return f"{values.min():,} to {values.max():,}" if np.ptp(values) else f"{values[0]:,}"

    rows, columns = np.array(shapes).T
    return f"{lengths(rows)} rows and {lengths(columns)} columns"


def check_table(values: np.ndarray) -> None:
    """Refuse what cannot be signals, before anyone is asked which axis is time."""
    check_numeric(values.dtype)
    if values.ndim != 2 or min(values.shape) < 2:
        raise InputError(
            f"A time series is a table of volumes by regions, and not of shape {values.shape}."
        )
    if len(values) == values.shape[1] and np.allclose(values, values.T, equal_nan=True):
        raise InputError("It is a symmetric matrix, and no time series. Leave out --timeseries.")


def correlations(
    signals: Signals, time_axis: TimeAxis, is_flagged: np.ndarray | None = None
) -> Matrices:
    """Pearson's correlations, without censored volumes and with NaN for flat regions.

    A volume is censored if it `is_flagged`, or holds NaN, or is 0 in every region.
    """
    is_by_rows = time_axis == "rows"
    series = np.array(signals.values if is_by_rows else signals.values.T, float)  # (volume, region)
    n_saved, n_regions = series.shape
    check_size(1, n_regions, dense=True)
    if np.isinf(series).any():
        raise InputError("Its signals have an infinite value. Write NaN for a volume that is lost.")

    is_blank = np.isnan(series) | (series == 0)
    others = series[np.ix_(~is_blank.all(axis=1), ~is_blank.all(axis=0))]
    zeros_are_rare = np.sum(others == 0) <= _RARE_ZEROS * others.size
    is_kept = ~(is_blank if zeros_are_rare else np.isnan(series)).all(axis=1)
    if is_flagged is not None:
        is_kept &= ~is_flagged
    series = series[is_kept]
    is_measured = np.isnan(series).sum(axis=0) <= _MOST_GAPS * len(series)
    series = series[~np.isnan(series[:, is_measured]).any(axis=1)]

    part = Matrices(
        np.full((1, n_regions, n_regions), np.nan, np.float32),
        names=signals.column_names if is_by_rows else signals.row_names,
        covariates={VOLUMES: np.array([len(series)])},
        notes=[f"Read as time series, with time along the {time_axis}"],
    )
    distinct_names(part.names or ())
    if len(series) < n_saved:
        part.notes.append("Censored volumes left out")
    if len(series) < _FEWEST_VOLUMES:
        part.warnings.append(f"With under {_FEWEST_VOLUMES} volumes, all its pairs are missing")
        return part
    if is_clock(series[:, 0]) or is_clock(series[:, -1]):
        part.warnings.append("Its first or last region rises like a clock. If it is one, remove it")
    varying = np.flatnonzero(is_measured & (np.ptp(series, axis=0) > 0))
    if len(varying) < n_regions:
        part.notes.append("Flat or empty regions taken as missing")
    if len(varying) > 1:
        matrix = np.corrcoef(series[:, varying].T)
        part.values[0][np.ix_(varying, varying)] = (matrix + matrix.T) / 2  # rounding differs
    return part
