"""The model that a regression or classification stores, so that `predict` can apply it.

It is a feature map's `to_dataset`, and slopes. A graph's outputs are

    [1, terms − term_mean] · term_slope + the graph's own part,

where the terms are those of the covariates. The output of a regression is its prediction, and the
softmax of a classification's outputs gives the probabilities.

| Model             | Feature map    | The graph's own part                                       |
|-------------------|----------------|------------------------------------------------------------|
| Of a collection   | `KernelMap`    | What the map gives, since the slopes are part of its mixes |
| Linear, of a fit  | `EmbeddingMap` | Its features times `feature_slope`                         |
| Nearest neighbour | `EmbeddingMap` | `neighbour_vote`, for the class of the nearest of the      |
|                   |                | `neighbour_features`, once `term_feature` is taken out     |
"""

import json

import numpy as np
import xarray as xr

from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.cross_validation import FinalFeatures


def with_linear_model(
    result: xr.Dataset,
    final: FinalFeatures,
    adjustment: Adjustment,
    term_slopes: np.ndarray,
    feature_slopes: np.ndarray,
) -> xr.Dataset:
    """Store a model with the outputs design · `term_slopes` + features · `feature_slopes`.

    The slopes are (term, output) on `adjustment.design`, and (feature, output).
    """
    return _merged(result, final.to_dataset(feature_slopes), _of_terms(adjustment, term_slopes))


def with_nearest_neighbour(
    result: xr.Dataset,
    final: FinalFeatures,
    adjustment: Adjustment,
    term_slopes: np.ndarray,
    design_slopes: np.ndarray,
    vote: float,
) -> xr.Dataset:
    """Store the training features, less their fit to the design by `design_slopes`."""
    points = final.fold.features - adjustment.design @ design_slopes
    model = _of_terms(adjustment, term_slopes).assign(
        term_feature=(("predictor_term", "feature"), _in_own_units(adjustment, design_slopes)),
        neighbour_features=(("graph", "feature"), points),
        neighbour_vote=vote,
    )
    return _merged(result, final.to_dataset(None), model)


def _of_terms(adjustment: Adjustment, slopes: np.ndarray) -> xr.Dataset:
    variables = {
        "term_slope": (("predictor_term", "output"), _in_own_units(adjustment, slopes)),
        "term_mean": ("predictor_term", np.append(0, adjustment.terms.mean())),
    }
    return xr.Dataset(variables, attrs={"predictor_levels": json.dumps(adjustment.levels)})


def _in_own_units(adjustment: Adjustment, slopes: np.ndarray) -> np.ndarray:
    """From slopes (term, k) on standardised terms, those on terms that are only centred."""
    return slopes / np.append(1, adjustment.terms.std(ddof=0))[:, None]


def _merged(result: xr.Dataset, *parts: xr.Dataset) -> xr.Dataset:
    """The graphs' covariates must be attached after this, so that none takes one of these names."""
    for part in parts:
        result = result.merge(part, compat="override", join="exact").assign_attrs(part.attrs)
    return result
