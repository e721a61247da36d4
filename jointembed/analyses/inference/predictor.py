"""The model that a regression or classification stores, so that `predict` can apply it.

Its outputs are linear in the covariates, and in the graph: through `pair_slope` if it was trained
on a collection, and through the fit's features and `feature_slope` if on a fit. Nearest neighbour
stores the training features instead. For classes, the outputs' softmax gives probabilities.
"""

import json
from collections.abc import Callable

import numpy as np
import xarray as xr

from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.learners import Fold


def covariate_part(adjustment: Adjustment, **slopes: tuple[str, np.ndarray]) -> xr.Dataset:
    """Each of the `slopes` is a dimension, and an array (term, that) on `adjustment.design`."""
    terms = adjustment.terms
    scales = np.append(1, terms.std(ddof=0))[:, None]
    variables = {
        name: (("predictor_term", dim), values / scales) for name, (dim, values) in slopes.items()
    }
    dataset = xr.Dataset(variables, attrs={"predictor_levels": json.dumps(adjustment.levels)})
    return dataset.assign(term_mean=("predictor_term", np.append(0, terms.mean())))


def of_number(
    whole: tuple[Fold, Callable[[np.ndarray], xr.Dataset]],
    adjustment: Adjustment,
    target: np.ndarray,
    carried: np.ndarray,
    slopes: np.ndarray,
) -> list[xr.Dataset]:
    """The parts of a regression whose `slopes` are on features beyond the covariates."""
    fold, stored = whole
    known = adjustment.design[fold.training], target[fold.training, None]
    own = np.linalg.lstsq(*known, 1e-6)[0] - carried @ slopes
    return [stored(slopes), covariate_part(adjustment, term_slope=("output", own))]


def with_predictor(result: xr.Dataset, *parts: xr.Dataset) -> xr.Dataset:
    """Covariates are attached later, so that none of them takes one of these names."""
    for part in parts:
        result = result.merge(part, compat="override", join="exact").assign_attrs(part.attrs)
    return result
