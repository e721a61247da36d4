"""Noticing that graphs form a series in time, when an analysis takes them to be independent."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from jointembed.analyses.inference import linear
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.inference.settings import TraitSettings
from jointembed.errors import InputError
from jointembed.features.embedding import EmbeddingMap
from jointembed.features.settings import EmbedSettings
from jointembed.graphs import Graphs
from jointembed.graphs.timeline import times_of

# These decide when to warn. Lower values notice more series, and take more cohorts for one.
_FEWEST_BINS = 8
_SHARE_OF_EVEN_STEPS = 0.7
_LEAST_AUTOCORRELATION = 0.3
_TARGET_Z = 2
_FEATURE_Z = 3  # higher, since the largest of many features counts
# Steps count as even if they differ by no more than this share, as the lengths of months do.
_STEP_TOLERANCE = 0.11
# These bound the work, which is only for a warning. Higher values notice fainter series.
_MOST_CLASSES = 50
_MOST_FEATURES = 20
_MOST_GRAPHS = 200
# Ranks, so that a few huge weights cannot take all three components.
_ROUGH_EMBEDDING = {"method": "pca", "n_components": 3, "weights": "rank", "max_passes": 6}


def warn_of_series(
    sample: Sample, settings: TraitSettings, get_features: Callable[[], np.ndarray]
) -> None:
    """`get_features` describes the graphs, or the first of them. It may take some passes."""
    if settings.blocks or settings.group:
        return
    if _is_binned(sample.covariates):
        sign = "These graphs are a time series"
    else:
        name = _drifting_target(sample, settings, get_features)
        if name is None:
            return
        sign = f"Neighbouring graphs are alike, and so is their '{name}', as in a time series"
    sample.warnings.append(
        f"{sign}, but they were taken to be independent, which overstates the evidence. "
        "Add --blocks 5, or --group if they are repeated scans of several subjects."
    )


def rough_features(graphs: Graphs) -> np.ndarray:
    """(graph, k): a few principal components of the first graphs."""
    first = graphs.take(np.arange(min(len(graphs), _MOST_GRAPHS)))
    try:
        fitted = EmbeddingMap(EmbedSettings.build(_ROUGH_EMBEDDING)).fit(first)
    except InputError:  # as for missing pairs
        return np.empty((len(graphs), 0))
    return fitted.record.embedding.features


def _is_binned(covariates: pd.DataFrame) -> bool:
    """Whether `time` rises in even steps, but for graphs that were left out."""
    times = times_of(covariates)
    if times is None or len(times) < _FEWEST_BINS:
        return False
    steps = np.diff(times)
    if steps.min() <= 0:
        return False
    is_even = steps <= steps.min() * (1 + _STEP_TOLERANCE)
    return bool(is_even.mean() > _SHARE_OF_EVEN_STEPS)


def _drifting_target(
    sample: Sample, settings: TraitSettings, get_features: Callable[[], np.ndarray]
) -> str | None:
    """The first target that is autocorrelated, while the graphs are too.

    The graphs must be so beyond the target, or a cohort sorted by it would pass for a series.
    """
    covariates = np.empty((len(sample), 0))
    for name in settings.needed[len(settings.targets) :]:
        covariates = np.hstack([covariates, _as_columns(sample.column(name))])
    for name in settings.targets:
        target = _as_columns(sample.column(name))
        if not _is_autocorrelated(target, covariates, _TARGET_Z):
            continue
        features = get_features()[:, :_MOST_FEATURES]
        n_graphs = len(features)
        columns = np.hstack([sample.total_weight[:n_graphs], features])
        if _is_autocorrelated(columns, np.hstack([target, covariates])[:n_graphs], _FEATURE_Z):
            return name
    return None


def _as_columns(values: pd.Series) -> np.ndarray:
    """(graph, k): a number, or indicators of the commonest classes."""
    if values.dtype.kind in "biuf":
        return np.nan_to_num(values.to_numpy(float), posinf=0, neginf=0)[:, None]
    common = values.value_counts().index[:_MOST_CLASSES]
    return (common.get_indexer(values)[:, None] == np.arange(len(common))).astype(float)


def _is_autocorrelated(columns: np.ndarray, terms: np.ndarray, z: float) -> bool:
    """Whether some column's residuals r on the `terms` have a clear autocorrelation at lag 1.

    That is Σ r_t r_(t+1) / Σ r_t², whose standard error among m independent graphs is 1 / √m. It
    must exceed `z` of those.
    """
    residuals = linear.residuals(linear.standardized(columns), linear.basis(terms))
    lagged = np.vecdot(residuals[1:].T, residuals[:-1].T)
    correlations = lagged / (residuals**2).sum(axis=0).clip(min=1e-9)
    limit = max(_LEAST_AUTOCORRELATION, z / np.sqrt(len(residuals)))
    return bool((correlations > limit).any())
