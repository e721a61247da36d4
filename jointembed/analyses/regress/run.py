"""Does a trait depend on the loadings, and how well do they predict it?"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import progress, schema
from jointembed.analyses.inference import resampling
from jointembed.analyses.inference.analysis import predict
from jointembed.analyses.inference.patterns import effect_tables
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.regress import linear
from jointembed.analyses.regress.settings import RegressSettings
from jointembed.analyses.request import Request, takes
from jointembed.errors import InputError, listing
from jointembed.models.joint import JointModel
from jointembed.store.results import ResultOrPath

_MOST_LEVELS = 1000
# How the scores' names begin: for the embedding, for total weight, and for neither.
_MODELS = "", "total_weight_", "covariates_"


@takes(RegressSettings)
def regress(fit: ResultOrPath, target: str, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Test whether the covariate `target` depends on the loadings, and cross-validate that.

    The result holds `p_value`, `r_squared`, `cv_r_squared`, `coefficient(term)`,
    `predicted(graph)`, and the effect's `vertex_score(vertex)`. The folds refit the embedding on
    its stored collection. Pass `graphs` if that has moved, or was never stored.

    >>> je.regress(fit, "score", adjust="kind")["term"].values.tolist()
    ['intercept', 'kind=b', 'loading_1', 'loading_2']
    """
    request = Request(RegressSettings, {"target": target, **options})
    return predict(request, "regression", _regression, fit, graphs, *request.settings.adjust)


def _regression(sample: Sample, settings: RegressSettings, refitter: Refitter) -> xr.Dataset:
    target = _target(sample, settings.target)
    adjusting, embedded = _adjusting(sample, settings), _embedded(sample.fit)
    terms = pd.concat([adjusting, embedded], axis=1)
    _check_size(sample, target, 1 + terms.shape[1])
    # An offset changes no test, and a large one, as dates have, would pass for a constant.
    adjusting -= adjusting.min()
    _check_rank(target - target.min(), adjusting, embedded)

    table = linear.coefficient_table(terms.to_numpy(), target, sample.subjects)
    result = xr.Dataset(
        {name: ("term", values) for name, values in table.items()},
        {"term": _distinct(["intercept", *terms.columns])},
    )
    result["design"] = ("graph", "term"), np.column_stack([np.ones(len(terms)), terms])
    result["observed"] = "graph", target
    if "components" in sample.fit:
        result = _with_effect(result, sample.fit, settings)
    columns = adjusting.to_numpy(), embedded.to_numpy(), sample.total_weight
    result = result.assign(_shares_explained(target, *columns))
    result = result.assign(significance(sample.subjects, settings, target, *columns))
    folds = resampling.deal_folds(sample.subjects, settings.folds, settings.seed)
    features = refitter.features_by_fold(sample, folds)
    validated = _cross_validate(sample, target, adjusting.to_numpy(), folds, features)
    return sample.label(result.assign(validated))


def _target(sample: Sample, name: str) -> np.ndarray:
    numbers = _numbers(sample.varying(name), name)
    if numbers is None:
        raise InputError(
            f"'{name}' holds text ({listing(sample.column(name).unique(), 4)}), and regression "
            "needs numbers. For classes, use `jointembed classify`."
        )
    return numbers


def _numbers(values: pd.Series, name: str) -> np.ndarray | None:
    """A column as numbers, or None if it holds categories."""
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
    odd = ~np.isfinite(numbers)
    if not odd.any():
        return numbers
    if np.isnan(numbers).mean() > 0.5:
        return None
    raise InputError(
        f"'{name}' holds numbers, but also {listing(values[odd].unique(), 4)} (graph "
        f"{values.index[odd][0]}). Correct those cells, or empty them to leave their graphs out."
    )


def _adjusting(sample: Sample, settings: RegressSettings) -> pd.DataFrame:
    """A term for each number, and for each level of a category but its first."""
    terms = [pd.DataFrame(index=range(len(sample)), dtype=float)]
    for name in dict.fromkeys(settings.adjust):
        values = sample.varying(name)
        numbers = _numbers(values, name)
        if numbers is not None:
            terms.append(pd.DataFrame({name: numbers}))
        elif values.nunique() > _MOST_LEVELS:
            raise InputError(
                f"'{name}' has {values.nunique():,} levels, and --adjust takes up to "
                f"{_MOST_LEVELS:,}. If it names subjects, give it as --group."
            )
        else:
            levels = pd.get_dummies(values.to_numpy(str), drop_first=True, dtype=float)
            terms.append(levels.add_prefix(f"{name}="))
    return pd.concat(terms, axis=1)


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


def _check_size(sample: Sample, target: np.ndarray, n_terms: int) -> None:
    by_subject = resampling.subject_values(target, sample.subjects) is not None
    size = sample.n_subjects if by_subject else len(sample)
    if size <= n_terms:
        units = "graphs" if size == len(sample) else "subjects"
        raise InputError(
            f"The regression has {n_terms:,} terms and only {size:,} {units}; it needs more "
            f"{units} than terms. Embed with fewer components (-d), or adjust for less."
        )


def _check_rank(target: np.ndarray, adjusting: pd.DataFrame, embedded: pd.DataFrame) -> None:
    base = linear.basis(adjusting.to_numpy())
    added = linear.basis(embedded.to_numpy(), base)
    if base.shape[1] <= adjusting.shape[1]:
        raise InputError(
            f"The terms to adjust for ({listing(adjusting.columns)}) are collinear: one follows "
            "from the others. Leave it out of --adjust."
        )
    if not linear.basis(target[:, None], base).size:
        raise InputError(
            "Nothing is left to explain: the target hardly varies, or follows exactly from the "
            "covariates in --adjust. Choose another target, or adjust for less."
        )
    if added.shape[1] < embedded.shape[1]:
        raise InputError(
            f"The {embedded.shape[1]} terms of the embedding are collinear: they add only "
            f"{added.shape[1]} directions to the other terms. Embed with fewer components (-d)."
        )


def _with_effect(result: xr.Dataset, fit: xr.Dataset, settings: RegressSettings) -> xr.Dataset:
    model = JointModel.from_dataset(fit, with_mean=False)
    effect = model.pattern(result["coefficient"].values[-model.n_components :])
    tables = effect_tables(effect, model.vertices, settings.by, settings.top)
    result["components"] = ("vertex", "component"), model.components
    result = result.merge(tables).assign_attrs(tables.attrs)
    result = result.assign_coords(component=fit["component"].values)
    return schema.with_labels(result, "vertex", model.vertices)


def _shares_explained(
    target: np.ndarray, adjusting: np.ndarray, embedded: np.ndarray, weight: np.ndarray
) -> dict[str, float]:
    shares = {}
    for prefix, columns in zip(_MODELS, (embedded, weight, adjusting[:, :0]), strict=True):
        errors = linear.residuals(target, linear.basis(np.hstack([adjusting, columns])))
        shares[f"{prefix}r_squared"] = linear.r_squared(target, errors)
    return shares


def significance(
    subjects: np.ndarray, settings: RegressSettings, target: np.ndarray, *columns: np.ndarray
) -> dict[str, float]:
    """The tests of the loadings. `columns` are those to adjust for, to test, and total weight."""
    if (by_subject := resampling.subject_values(target, subjects)) is not None:
        # A trait of the subject is tested exactly, on each subject's mean scan.
        sizes = np.bincount(subjects)[:, None]
        columns = tuple(linear.subject_sums(each, subjects) / sizes for each in columns)
        target, subjects = by_subject, np.arange(len(by_subject))
    adjusting, embedded, weight = columns
    base = linear.basis(adjusting)
    added = linear.basis(embedded, base)
    test = linear.f_test(target, base, added, subjects)
    by_weight = linear.f_test(target, base, linear.basis(weight, base), subjects)
    shuffles = resampling.Shuffles(target, subjects, settings.seed)
    shuffled = _permutation_test(target, base, added, shuffles, settings.permutations)
    return {
        "f_statistic": test.statistic,
        "df_model": test.df_model,
        "df_residual": test.df_residual,
        "p_value": test.p_value,
        "permutation_p_value": shuffled,
        "total_weight_p_value": by_weight.p_value,
    }


def _permutation_test(
    target: np.ndarray,
    base: np.ndarray,
    added: np.ndarray,
    shuffles: resampling.Shuffles,
    count: int,
) -> float:
    """Freedman and Lane's test: shuffle only what the other covariates leave unexplained.

    The embedding never saw the target, so it is the same for every shuffle.
    """

    def share_explained(values: np.ndarray) -> float:
        left = linear.residuals(values, base)
        return np.sum((added.T @ left) ** 2) / (left @ left or np.inf)

    noise = linear.residuals(target, base)
    shares = np.empty(count)
    for number in range(count):
        progress.report("shuffles", number, count)
        shares[number] = share_explained(noise[shuffles[number]])
    return resampling.permutation_p_value(share_explained(noise), shares)


def _cross_validate(
    sample: Sample,
    target: np.ndarray,
    adjusting: np.ndarray,
    folds: np.ndarray,
    features_by_fold: Iterable[np.ndarray],
) -> dict:
    """Features span what loadings do, so they give the same predictions."""
    predicted = np.empty((len(_MODELS), len(target)))
    for fold, features in enumerate(features_by_fold):
        held_out = folds == fold
        for row, columns in enumerate([features, sample.total_weight, adjusting[:, :0]]):
            design = np.hstack([adjusting, columns])
            predicted[row, held_out] = linear.predictions(design, target, held_out)
    scores = {
        f"{prefix}cv_r_squared": linear.r_squared(target, target - values)
        for prefix, values in zip(_MODELS, predicted, strict=True)
    }
    return {**scores, "predicted": ("graph", predicted[0]), "fold": ("graph", folds + 1)}
