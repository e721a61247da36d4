"""Does a number depend on the graphs, and how well do they predict it?"""

from typing import Any

import numpy as np
import xarray as xr

from jointembed.analyses.inference import linear, predictor, resampling
from jointembed.analyses.inference.adjustment import Adjustment, numbers_in
from jointembed.analyses.inference.all_pairs import AllPairs
from jointembed.analyses.inference.analysis import analyse_target
from jointembed.analyses.inference.learners import Problem, Ridge
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.inference.scores import BOUNDS, Scorer
from jointembed.analyses.regress.least_squares import least_squares
from jointembed.analyses.regress.settings import RegressSettings
from jointembed.analyses.request import Request, takes
from jointembed.errors import InputError, listing


@takes(RegressSettings)
def regress(fit: Any, target: str, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Predict the covariate `target` by cross-validation, from a collection or from a fit.

    The result holds `p_value`, `cv_r_squared` and `predicted(graph)`. A regression on a fit's
    loadings also has `r_squared`, `coefficient(term)` and its pattern's `vertex_score(vertex)`.
    Its folds refit the embedding on the stored collection: pass `graphs` if that has moved, or
    was never stored.

    >>> je.regress(graphs, "score")["cv_r_squared_interval"].shape
    (2,)
    >>> je.regress(fit, "score", adjust="kind")["term"].values.tolist()
    ['intercept', 'kind=b', 'loading_1', 'loading_2']
    """
    request = Request(RegressSettings, {"target": target, **options}, fit, graphs)
    return analyse_target(request, "regression", _regression, fit, graphs)


def _regression(
    sample: Sample, settings: RegressSettings, source: Refitter | AllPairs
) -> xr.Dataset:
    target = _target(sample, settings.target)
    adjustment = Adjustment.of(sample, settings.adjust, settings.strata)
    adjustment.note_small_strata(sample)
    wide = isinstance(source, AllPairs) or _is_wide(sample, target, adjustment)
    _check_size(
        sample, target, adjustment.design.shape[1] + (1 if wide else sample.fit.sizes["feature"])
    )
    adjustment.require_unexplained(target[:, None], settings.target)
    sample.check_permutations(settings.permutations)
    folds = sample.folds(settings.folds, settings.seed)
    if isinstance(source, Refitter) and not wide:
        result, own = least_squares(sample, settings, source, adjustment, target, folds)
        predicted = {"": own}
    else:
        result, predicted = _ridge(sample, settings, source, adjustment, target, folds)
    adjusting = adjustment.design[:, 1:]
    weighted = np.hstack([adjusting, sample.total_weight])
    for prefix, columns in {"total_weight_": weighted, "covariates_": adjusting}.items():
        predicted[prefix] = linear.cross_validated(columns, target, folds)
    scorer = Scorer(sample.units, settings.seed)
    for prefix, values in predicted.items():
        result = result.assign(scorer.r_squared(f"{prefix}cv_r_squared", target, values))
    by_graph = {"observed": target, "predicted": predicted[""], "fold": folds + 1}
    result = result.assign({name: ("graph", values) for name, values in by_graph.items()})
    return sample.label(result.assign_coords(BOUNDS))


def _ridge(
    sample: Sample,
    settings: RegressSettings,
    source: Refitter | AllPairs,
    adjustment: Adjustment,
    target: np.ndarray,
    folds: np.ndarray,
) -> tuple[xr.Dataset, dict[str, np.ndarray]]:
    """For all pairs, or more features than least squares can take. Predictions are by model."""
    shuffles = sample.shuffles(settings.target, target, settings.seed, adjustment.strata)
    problem = Problem(adjustment.design, target[:, None], sample.subjects, shuffles, settings.seed)
    learners = {"": Ridge(problem, settings.permutations), "plain_ridge_": Ridge(problem)}
    predicted: dict[str, np.ndarray] = {}
    for each in source.folds(sample, problem, folds):
        for (prefix, learner), fold in zip(learners.items(), each, strict=False):
            known = problem.design[fold.training], target[fold.training]
            usual = problem.design[~fold.known] @ np.linalg.lstsq(*known, 1e-6)[0]
            values = predicted.setdefault(prefix, np.empty(len(target)))
            values[~fold.known] = usual + learner.learn(fold).scores[:, 0]
    result = xr.Dataset(dict.fromkeys(("p_value", "permutation_p_value"), learners[""].p_value()))
    if whole := source.whole(sample, problem):
        *_, carried, slopes, _ = Ridge(problem).learn(whole[0])
        assert slopes is not None
        parts = predictor.of_number(whole, adjustment, target, carried, slopes)
        result = predictor.with_predictor(result, *parts)
    return result, predicted


def _target(sample: Sample, name: str) -> np.ndarray:
    numbers = numbers_in(sample.varying(name), name)
    if numbers is None:
        raise InputError(
            f"'{name}' holds text ({listing(sample.column(name).unique(), 4)}), and regression "
            "needs numbers. For classes, use `jointembed classify`."
        )
    return numbers


def _is_wide(sample: Sample, target: np.ndarray, adjustment: Adjustment) -> bool:
    """Whether a baseline has more features than least squares can tell apart."""
    features = sample.fit["features"].values
    if "loadings" in sample.fit:
        return False
    room = _n_units(sample, target) - adjustment.design.shape[1]
    return (
        features.shape[1] >= room
        or linear.basis(features, adjustment.basis).shape != features.shape
    )


def _check_size(sample: Sample, target: np.ndarray, n_terms: int) -> None:
    if (size := _n_units(sample, target)) <= n_terms:
        units = "graphs" if size == len(sample) else "subjects"
        raise InputError(
            f"The regression has {n_terms:,} terms and only {size:,} {units}; it needs more "
            f"{units} than terms. Adjust for less, or embed with fewer components (-d)."
        )


def _n_units(sample: Sample, target: np.ndarray) -> int:
    by_subject = resampling.subject_values(target, sample.subjects) is not None
    return sample.n_subjects if by_subject else len(sample)
