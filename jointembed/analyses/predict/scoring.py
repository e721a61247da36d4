"""Scores of the predictions, for new graphs whose target is known."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference.cross_validation import TraitPredictions
from jointembed.analyses.inference.scores import Measure, Scorer, compared_scores
from jointembed.design.columns import Columns, as_numbers, as_texts, names_units, refuse_sentinels
from jointembed.design.units import Units
from jointembed.errors import InputError, listing
from jointembed.graphs import Graphs

# An interval needs more units than this.
_FEWEST_UNITS = 3
# Total weights are sums in single precision, so they may differ by this share.
_ROUNDING = 1e-5


def scores_of(
    model: xr.Dataset,
    covariates: pd.DataFrame,
    predictions: dict[str, xr.Dataset],
    was_trained_on: np.ndarray,
) -> tuple[xr.Dataset, list[str]]:
    """The scores, or an empty Dataset; and messages on graphs that could not be scored.

    `predictions` are the model's, under an empty prefix, and those of any baseline.
    """
    target = schema.settings(model)["target"]
    try:
        values = schema.column(covariates, target)
    except InputError:
        return xr.Dataset(), []
    try:
        observed = _as_in_model(model, values, target)
    except InputError as error:
        return xr.Dataset(), [f"The predictions were not scored. {error}"]

    messages = []
    is_scored = ~np.isnan(observed)
    if (is_foreign := values.notna().to_numpy() & ~is_scored).any():
        messages.append(
            f"The model knows no {target} of {listing(values[is_foreign].unique(), 4)}, so those "
            f"{is_foreign.sum():,} graphs were not scored."
        )
    if was_trained_on.any():
        is_scored &= ~was_trained_on
        messages.append(
            f"The model was trained on {listing(values.index[was_trained_on], 3)}, so those were "
            "not scored."
        )
    scored = covariates[is_scored]
    subjects = [
        name for name, column in scored.items() if name != values.name and names_units(column)
    ]
    units = Units.by_columns(Columns(scored), list(map(str, subjects))) if len(scored) else None
    if units is None or units.count < _FEWEST_UNITS:
        return xr.Dataset(), messages

    scores = _scores(model, observed[is_scored], units, predictions, is_scored)
    return scores.assign(n_obs=is_scored.sum(), scored=("graph", is_scored)), messages


def _as_in_model(model: xr.Dataset, values: pd.Series, target: str) -> np.ndarray:
    """(graph,): the number, or the position of the class among the model's; NaN if it has none."""
    if "class" not in model.dims:
        if target not in schema.settings(model)["numbers"]:
            refuse_sentinels(values, target)
        numbers = as_numbers(values)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    classes = as_texts(pd.Series(model["class"].values))
    # Another table may spell a class in another letter case.
    positions = {name.casefold(): position for position, name in enumerate(classes)}
    positions |= {name: position for position, name in enumerate(classes)}
    names = as_texts(values)
    return np.array([positions.get(name, positions.get(name.casefold())) for name in names], float)


def in_training(model: xr.Dataset, graphs: Graphs, total_weight: np.ndarray) -> np.ndarray:
    """A mask of the `graphs` that the model was trained on.

    Other cohorts use the same ids, so those count only in the model's own collection, or if most of
    them have the same total weight too. Numbers of edges can agree by chance, but not most.
    """
    positions = model.indexes["graph"].get_indexer(graphs.ids)
    is_shared = positions >= 0
    fingerprint = graphs.attrs.get("fingerprint") or graphs.attrs.get("taken_from")
    if fingerprint and fingerprint == model.attrs.get("source_fingerprint"):
        return is_shared
    if "training_weight" not in model:
        return np.zeros(len(graphs), bool)
    trained = model["training_weight"].values[positions]
    is_same = is_shared & np.isclose(trained, total_weight, rtol=_ROUNDING, atol=0)
    return is_same & (2 * is_same.sum() > is_shared.sum())


def _scores(
    model: xr.Dataset,
    observed: np.ndarray,
    units: Units,
    predictions: dict[str, xr.Dataset],
    is_scored: np.ndarray,
) -> xr.Dataset:
    measures: dict[str, Measure] = {"cv_r_squared": Scorer.r_squared}
    if "class" in model.dims:
        observed = observed.astype(int)
        measures = {"accuracy": Scorer.accuracy}
        if np.ptp(observed):
            measures |= {"balanced_accuracy": Scorer.balanced_accuracy, "auroc": Scorer.auroc}
    elif not np.ptp(observed):
        return xr.Dataset()
    by_prefix = {
        prefix: _for_scorer(each).of_graphs(is_scored) for prefix, each in predictions.items()
    }
    # This one model is what is scored, so how models vary adds nothing to the variance.
    scorer = Scorer(observed, units.of_graph, seed=0, variance_factor=1)
    return compared_scores(scorer, by_prefix, measures)


def _for_scorer(predictions: xr.Dataset) -> TraitPredictions:
    if "probability" not in predictions:
        return TraitPredictions(predictions["predicted"].values)
    classes = predictions.indexes["class"].get_indexer(predictions["predicted"].values)
    probabilities = predictions["probability"].values
    return TraitPredictions(classes, probabilities, evidence=probabilities)
