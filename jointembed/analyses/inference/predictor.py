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

import numpy as np
import xarray as xr

from jointembed.analyses.inference.sample import Sample
from jointembed.design.terms import Terms


def with_linear_model(
    result: xr.Dataset, feature_map: xr.Dataset, terms: Terms, term_slopes: np.ndarray
) -> xr.Dataset:
    """Store a `feature_map` that has its slopes, and the `term_slopes` on `terms.matrix`."""
    return _merged(result, feature_map, _of_terms(terms, term_slopes))


def with_covariates_model(result: xr.Dataset, terms: Terms, slopes: np.ndarray) -> xr.Dataset:
    """Store the `slopes` (term, output) of the covariates alone, as a baseline for new graphs."""
    dims = "predictor_term", "output"
    return result.assign(covariates_slope=(dims, _in_own_units(terms, slopes)))


def with_nearest_neighbour(
    result: xr.Dataset,
    feature_map: xr.Dataset,
    features: np.ndarray,
    terms: Terms,
    term_slopes: np.ndarray,
    covariate_slopes: np.ndarray,
    vote: float,
) -> xr.Dataset:
    """Store the training features, less their fit to the covariates by `covariate_slopes`."""
    points = features - terms.matrix @ covariate_slopes
    model = _of_terms(terms, term_slopes).assign(
        term_feature=(("predictor_term", "feature"), _in_own_units(terms, covariate_slopes)),
        neighbour_features=(("graph", "feature"), points),
        neighbour_vote=vote,
    )
    return _merged(result, feature_map, model)


def with_training_weights(result: xr.Dataset, sample: Sample) -> xr.Dataset:
    """If it holds a model, store what tells the graphs that it was trained on from new ones."""
    if "term_slope" not in result:
        return result
    return result.assign(training_weight=("graph", sample.total_weight[:, 0]))


def _of_terms(terms: Terms, slopes: np.ndarray) -> xr.Dataset:
    variables = {
        "term_slope": (("predictor_term", "output"), _in_own_units(terms, slopes)),
        "term_mean": ("predictor_term", np.append(0, terms.table.mean())),
        "term_covariance": (("predictor_term", "other_term"), np.pad(terms.table.cov(), (1, 0))),
    }
    return xr.Dataset(variables, attrs=terms.coding.to_attributes())


def _in_own_units(terms: Terms, slopes: np.ndarray) -> np.ndarray:
    """From slopes (term, k) on standardised terms, those on terms that are only centred."""
    return slopes / np.append(1, terms.table.std(ddof=0))[:, None]


def _merged(result: xr.Dataset, *parts: xr.Dataset) -> xr.Dataset:
    """The graphs' covariates must be attached after this, so that none takes one of these names."""
    for part in parts:
        result = result.merge(part, compat="override", join="exact").assign_attrs(part.attrs)
    return result
