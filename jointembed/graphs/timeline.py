"""The covariate `time`, which an import of events gives its snapshots."""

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
