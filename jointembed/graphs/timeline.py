"""A collection as a series of snapshots, in the order of its covariate `time`."""

import numpy as np
import pandas as pd


def times_of(covariates: pd.DataFrame) -> np.ndarray | None:
    """The covariate `time` as numbers, if it gives every graph a moment of its own."""
    times = covariates.get("time")
    if times is None or times.dtype.kind not in "iufM" or times.hasnans or not times.is_unique:
        return None
    elapsed = times - times.min()
    if times.dtype.kind == "M":
        elapsed = elapsed.dt.total_seconds()
    numbers = elapsed.to_numpy(float)
    return numbers if np.isfinite(numbers).all() else None


def time_order(covariates: pd.DataFrame) -> np.ndarray:
    """The graphs' positions by `time`, or else as they stand."""
    times = times_of(covariates)
    return np.arange(len(covariates)) if times is None else np.argsort(times)


def order_warnings(covariates: pd.DataFrame) -> list[str]:
    """What a user should know of the `time_order`."""
    if "time" in covariates and times_of(covariates) is None:
        return [
            "The covariate 'time' does not give each graph a date or number of its own, so the "
            "graphs are taken as they stand. If that is not their order in time, correct it."
        ]
    if (np.diff(time_order(covariates)) < 0).any():
        return ["The graphs were not in order of 'time', and have been sorted by it."]
    return []
