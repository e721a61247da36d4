"""Whether graphs form a series in time."""

import numpy as np
import pandas as pd

from jointembed.analyses.inference import linear
from jointembed.graphs.timeline import times_of

_FEWEST = 8
_MOST_CLASSES = 50
_CLEAR = 0.3  # an autocorrelation that matters
_MONTHS = 0.11  # they differ in length by this share


def is_binned(covariates: pd.DataFrame) -> bool:
    """Whether `time` rises in even steps, but for graphs that were left out."""
    times = times_of(covariates)
    if times is None or len(times) < _FEWEST or (steps := np.diff(times)).min() <= 0:
        return False
    return bool(np.mean(steps <= steps.min() * (1 + _MONTHS)) > 0.7)


def as_columns(values: pd.Series) -> np.ndarray:
    """(graph, k): a number, or marks of the commonest classes."""
    if values.dtype.kind in "biuf":
        return np.nan_to_num(values.to_numpy(float), posinf=0, neginf=0)[:, None]
    common = values.value_counts().index[:_MOST_CLASSES]
    return (common.get_indexer(values)[:, None] == np.arange(len(common))).astype(float)


def is_autocorrelated(columns: np.ndarray, terms: np.ndarray, z: float) -> bool:
    """Whether neighbours are alike in some column, beyond the `terms`, by `z` standard errors."""
    left = linear.residuals(linear.standardized(columns), linear.basis(terms))
    correlations = np.vecdot(left[1:].T, left[:-1].T) / (left**2).sum(axis=0).clip(min=1e-9)
    return bool((correlations > max(_CLEAR, z / np.sqrt(len(left)))).any())
