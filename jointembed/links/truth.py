"""`truth`: the probabilities that a simulation drew its edges from."""

from functools import partial

import numpy as np
import xarray as xr

from jointembed.links.pairs import Pairs
from jointembed.links.prediction import Prediction


def is_known(truth: xr.Dataset) -> bool:
    return "true_probabilities" in truth or "true_loadings" in truth


def true_prediction(truth: xr.Dataset, position: int) -> Prediction:
    """For the graph at this position of a block model's or an MREG's truth."""
    if "true_probabilities" in truth:
        group = truth["true_group"].values
        by_group = partial(_by_group, truth["true_probabilities"].values, group)
        return Prediction.from_base(by_group, len(group))
    components = truth["true_components"].values
    model = Prediction(components * truth["true_loadings"].values[position], components)
    return Prediction.from_base(lambda pairs: model.at(pairs).clip(0, 1), len(components))


def _by_group(probabilities: np.ndarray, group: np.ndarray, pairs: Pairs) -> np.ndarray:
    rows, cols = pairs.ends
    return probabilities[group[rows], group[cols]]
