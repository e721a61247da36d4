"""A regression on a few loadings: its terms, its tests and the pattern that goes with it."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import linear, predictor
from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.learners import beyond_covariates
from jointembed.analyses.inference.patterns import effect_tables, forward_pattern
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.regress.settings import RegressSettings
from jointembed.analyses.regress.significance import significance
from jointembed.errors import InputError, listing
from jointembed.models.joint import JointModel


def least_squares(
    sample: Sample,
    settings: RegressSettings,
    refitter: Refitter,
    adjustment: Adjustment,
    target: np.ndarray,
    folds: np.ndarray,
) -> tuple[xr.Dataset, np.ndarray]:
    """The regression's variables, and the held-out predictions."""
    embedded, adjusting = _embedded(sample.fit), adjustment.design[:, 1:]
    _check_rank(adjustment, embedded)
    terms = pd.concat([adjustment.terms, embedded], axis=1)
    blocks = sample.units if sample.n_blocks else None
    table = linear.coefficient_table(
        terms.to_numpy(), target, sample.subjects, bool(settings.strata), blocks
    )
    result = xr.Dataset(
        {name: ("term", values) for name, values in table.items()},
        {"term": _distinct(["intercept", *terms.columns])},
    )
    result["design"] = ("graph", "term"), np.column_stack([np.ones(len(terms)), terms])
    models = {"": embedded, "total_weight_": sample.total_weight, "covariates_": adjusting[:, :0]}
    for prefix, columns in models.items():
        errors = linear.residuals(target, linear.basis(np.hstack([adjusting, columns])))
        result[f"{prefix}r_squared"] = linear.r_squared(target, errors)
    result = result.assign(significance(sample, settings, adjustment, target, embedded.to_numpy()))
    if "components" in sample.fit:
        result = _with_effect(result, sample, settings, refitter, target)
    result = predictor.with_predictor(result, *_stored(sample, refitter, adjustment, target))

    # Features span what loadings do, so they give the same predictions.
    if not refitter.refits:
        return result, linear.cross_validated(np.hstack([adjusting, embedded]), target, folds)
    predicted = np.empty(len(target))
    for fold, features in enumerate(refitter.features_by_fold(sample, folds)):
        columns, held_out = np.hstack([adjusting, features]), folds == fold
        predicted[held_out] = linear.predictions(columns, target, held_out)
    return result, predicted


def _embedded(fit: xr.Dataset) -> pd.DataFrame:
    """The loadings, or a baseline's features."""
    stem = "loading" if "loadings" in fit else "feature"
    values = fit[f"{stem}s"].values.astype(float)
    return pd.DataFrame(values, columns=[f"{stem}_{k + 1}" for k in range(values.shape[1])])


def _distinct(names: list[str]) -> np.ndarray:
    """A covariate named like another term gets a trailing underscore."""
    taken = {names[0]: None}
    for name in reversed(names[1:]):
        while name in taken:
            name += "_"
        taken[name] = None
    first, *rest = taken
    return np.array([first, *reversed(rest)], object)


def _check_rank(adjustment: Adjustment, embedded: pd.DataFrame) -> None:
    if adjustment.basis.shape[1] < adjustment.design.shape[1]:
        raise InputError(
            f"The terms to adjust for ({listing(adjustment.terms.columns)}) are collinear: one "
            "follows from the others. Leave it out of --adjust."
        )
    added = linear.basis(embedded.to_numpy(), adjustment.basis)
    if added.shape[1] < embedded.shape[1]:
        raise InputError(
            f"The {embedded.shape[1]} terms of the embedding are collinear: they add only "
            f"{added.shape[1]} directions to the other terms. Embed with fewer components (-d)."
        )


def _with_effect(
    result: xr.Dataset,
    sample: Sample,
    settings: RegressSettings,
    refitter: Refitter,
    target: np.ndarray,
) -> xr.Dataset:
    model = JointModel.from_dataset(sample.fit, with_mean=False)
    sample.cautions.extend(model.redundancies(sample.fit["loadings"].values))
    effect = forward_pattern(model.sides, result["design"].values, target)
    varying = partial(refitter.varying, sample)
    tables = effect_tables(effect, model.vertices, settings.by, settings.top, varying)
    for name, side in zip(("components", "target_components"), model.sides, strict=False):
        result[name] = ("vertex", "component"), side
    result = result.merge(tables).assign_attrs(tables.attrs)
    result = result.assign_coords(component=sample.fit["component"].values)
    return schema.with_labels(result, "vertex", model.vertices)


def _stored(
    sample: Sample, refitter: Refitter, adjustment: Adjustment, target: np.ndarray
) -> list[xr.Dataset]:
    """The same regression in terms of the features, as `predict` applies it."""
    if (whole := refitter.whole(sample, None)) is None:
        return []
    features, carried = beyond_covariates(whole[0], adjustment.design)
    lengths = np.linalg.norm(features, axis=0).clip(min=np.finfo(float).tiny)
    slopes = np.linalg.lstsq(features / lengths, target[:, None])[0] / lengths[:, None]
    return predictor.of_number(whole, adjustment, target, carried, slopes)
