"""The tests of a least-squares regression on loadings."""

import numpy as np
import pandas as pd
from scipy import stats

from jointembed import progress
from jointembed.analyses.inference import linear, resampling
from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.regress.settings import RegressSettings

# The F-test is doubted where errors at the graphs that decide it are clearly this much larger.
_INFLATION = 1.2


def significance(
    sample: Sample,
    settings: RegressSettings,
    adjustment: Adjustment,
    target: np.ndarray,
    embedded: np.ndarray,
) -> dict[str, float]:
    """The F-test and the permutation test of the columns `embedded`, and that of total weight."""
    shuffles = sample.shuffles(settings.target, target, settings.seed, adjustment.strata)
    subjects, units = sample.subjects, np.arange(len(target))
    if resampling.subject_values(target, subjects) is not None:
        # A trait of the subject is tested exactly, on each subject's mean scan.
        subjects, units = np.arange(sample.n_subjects), subjects
    first = np.unique(units, return_index=True)[1]
    target, means = target[first], lambda columns: linear.subject_means(columns, units)
    base = linear.basis(means(adjustment.design[:, 1:]))
    tested = means(embedded), means(sample.total_weight)
    added = linear.basis(tested[0], base)

    weights = np.ones(len(first))
    if settings.strata:
        strata = np.unique(sample.column(settings.strata).astype(str), return_inverse=True)[1]
        weights = _inverse_spreads(linear.residuals(target, base), base, strata[first])
    elif not sample.n_blocks and _errors_are_uneven(
        target, base, added, pd.factorize(adjustment.strata[first])[0]
    ):
        sample.cautions.append(
            "The errors are larger for the graphs that weigh most in the regression, so the F-test "
            "and the tests of terms reject too often. If sites differ in spread, name them with "
            "--strata; with --adjust, the permutation test holds as it is."
        )
    weighted = np.linalg.qr(base * weights[:, None])[0]
    test, by_weight = (
        linear.f_test(target * weights, weighted, _weighted_basis(each, base, weights), subjects)
        for each in tested
    )

    # The embedding never saw the target, so it is the same for every shuffle.
    statistic = _studentised_score if adjustment.levels else _share_explained
    noise = linear.residuals(target, base)

    def by_shuffles(columns: np.ndarray) -> float:
        shuffled = np.empty(settings.permutations)
        for number in range(settings.permutations):
            progress.report("shuffles", number, settings.permutations)
            shuffled[number] = statistic(noise[units[shuffles[number][first]]], base, columns)
        return resampling.permutation_p_value(statistic(noise, base, columns), shuffled)

    p_value, serial = by_shuffles(added), sample.n_blocks is not None
    # The F distribution does not hold for a series.
    of_weight = by_shuffles(linear.basis(tested[1], base)) if serial else by_weight.p_value
    return {
        "f_statistic": test.statistic,
        "df_model": test.df_model,
        "df_residual": test.df_residual,
        "p_value": p_value if serial else test.p_value,
        "permutation_p_value": p_value,
        "total_weight_p_value": of_weight,
    }


def _share_explained(values: np.ndarray, base: np.ndarray, added: np.ndarray) -> float:
    left = linear.residuals(values, base)
    return np.sum((added.T @ left) ** 2) / (left @ left or np.inf)


def _studentised_score(values: np.ndarray, base: np.ndarray, added: np.ndarray) -> float:
    """The score against the trace of its sandwich variance, which unequal errors raise alike.

    The whole sandwich is too noisy to invert in a small cohort, and would cost power.
    """
    left = linear.residuals(values, base)
    return np.sum((added.T @ left) ** 2) / (np.sum(left**2 @ added**2) or np.inf)


def _inverse_spreads(errors: np.ndarray, base: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """(graph,): from each stratum's own variance, drawn a little towards the pooled one."""
    df = np.bincount(strata, 1 - (base**2).sum(axis=1))
    pooled = np.sum(errors**2) / df.sum()
    return np.sqrt((df + 1) / (np.bincount(strata, errors**2) + pooled) * pooled)[strata]


def _weighted_basis(columns: np.ndarray, base: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What the columns add to the base, once every row is multiplied by its weight."""
    span = np.hstack([base, linear.basis(columns, base)]) * weights[:, None]
    return np.linalg.qr(span)[0][:, base.shape[1] :]


def _errors_are_uneven(
    target: np.ndarray, base: np.ndarray, added: np.ndarray, strata: np.ndarray
) -> bool:
    """Whether squared errors grow with the leverage of what is tested, by stratum or by graph."""
    span = np.hstack([base, added])
    free = (1 - (span**2).sum(axis=1)).clip(min=1e-6)
    squares, leverages = linear.residuals(target, span) ** 2 / free, (added**2).sum(axis=1)
    if squares.mean() < 1e-10 * target.var() or not np.ptp(leverages) or not np.ptp(squares):
        return False
    by_stratum = linear.subject_means(squares[:, None], strata)[strata, 0]
    limit = _INFLATION * squares.mean() * leverages.sum()
    trend = stats.spearmanr(squares, leverages, alternative="greater").pvalue
    return by_stratum @ leverages > limit or (squares @ leverages > limit and trend < 0.02)
