"""Whether the loadings of a least-squares regression explain the target, all together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from jointembed import progress
from jointembed.analyses.inference import linear, resampling
from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.regress.parametric import FTest, f_test
from jointembed.analyses.regress.settings import RegressSettings

# The F-test is doubted where the errors that decide it have this many times the mean variance. A
# lower limit warns of more tests that are wrong, and of more that are right.
_INFLATION = 1.2
# Single graphs' errors are noisy, so their trend with leverage must also be this significant.
_TREND_LEVEL = 0.02


def significance(
    sample: Sample,
    settings: RegressSettings,
    adjustment: Adjustment,
    target: np.ndarray,
    shuffles: resampling.Shuffles,
    loadings: np.ndarray,
) -> dict[str, float]:
    """The F-test and the permutation test of `loadings` (graph, k), and a test of total weight.

    A *unit* is a graph. For a trait of the subject it is the subject's mean scan, on which the
    tests are exact. Returns the result's variables by name.
    """
    if resampling.subject_values(target, sample.subjects) is None:
        unit_of_graph, subject_of_unit = np.arange(len(sample)), sample.subjects
    else:
        unit_of_graph, subject_of_unit = sample.subjects, np.arange(sample.n_subjects)
    first_graphs = resampling.first_scans(unit_of_graph)
    target = target[first_graphs]
    base = linear.basis(linear.subject_means(adjustment.design[:, 1:], unit_of_graph))
    of_loadings = linear.basis(linear.subject_means(loadings, unit_of_graph), base)
    of_total = linear.basis(linear.subject_means(sample.total_weight, unit_of_graph), base)
    residuals = linear.residuals(target, base)
    is_series = sample.n_blocks is not None

    weights = np.ones(len(target))
    if settings.strata:
        strata = np.unique(sample.column(settings.strata).astype(str), return_inverse=True)[1]
        weights = _inverse_spreads(residuals, base, strata[first_graphs])
    elif not is_series:
        strata = pd.factorize(adjustment.strata[first_graphs])[0]
        if _errors_grow_with_leverage(target, base, of_loadings, strata):
            sample.warnings.append(
                "The errors are larger for the graphs that weigh most in the regression, so the "
                "F-test and the tests of terms reject too often. If sites differ in spread, name "
                "them with --strata; with --adjust, the permutation test holds as it is."
            )

    test = _weighted_f_test(target, base, of_loadings, weights, subject_of_unit)
    permutation_test = _PermutationTest(
        residuals, base, shuffles, settings.permutations, unit_of_graph
    )
    permutation_p_value = permutation_test.p_value(of_loadings)
    if is_series:  # the F distribution does not hold
        p_value = permutation_p_value
        total_p_value = permutation_test.p_value(of_total)
    else:
        p_value = test.p_value
        total_p_value = _weighted_f_test(target, base, of_total, weights, subject_of_unit).p_value
    return {
        "f_statistic": test.statistic,
        "df_model": test.df_model,
        "df_residual": test.df_residual,
        "p_value": p_value,
        "permutation_p_value": permutation_p_value,
        "total_weight_p_value": total_p_value,
    }


@dataclass(frozen=True, eq=False)
class _PermutationTest:
    """The Freedman-Lane test: it shuffles what the covariates leave of the target.

    The embedding never saw the target, so it is the same for every shuffle.
    """

    residuals: np.ndarray  # (unit,): of the target on the `base`
    base: np.ndarray  # (unit, term): the span of the covariates
    shuffles: resampling.Shuffles
    n_shuffles: int
    unit_of_graph: np.ndarray

    def p_value(self, added: np.ndarray) -> float:
        """Whether the span `added` (unit, k) explains more than it does of the shuffles."""
        leverages = linear.leverages(added)
        first_graphs = resampling.first_scans(self.unit_of_graph)
        shuffled = np.empty(self.n_shuffles)
        for number in range(self.n_shuffles):
            progress.report("shuffles", number, self.n_shuffles)
            permutation = self.unit_of_graph[self.shuffles[number][first_graphs]]
            shuffled[number] = self._statistic(self.residuals[permutation], added, leverages)
        observed = self._statistic(self.residuals, added, leverages)
        return resampling.permutation_p_value(observed, shuffled)

    def _statistic(self, values: np.ndarray, added: np.ndarray, leverages: np.ndarray) -> float:
        """The studentised score ‖addedᵀ r‖² / Σ_i h_i r_i², for residuals r and leverages h.

        The denominator is the trace of the score's sandwich variance, so unequal errors raise both
        alike. The whole sandwich is too noisy to invert in a small cohort, and would cost power.
        """
        residuals = linear.residuals(values, self.base)
        return np.sum((added.T @ residuals) ** 2) / (residuals**2 @ leverages or np.inf)


def _weighted_f_test(
    target: np.ndarray,
    base: np.ndarray,
    added: np.ndarray,
    weights: np.ndarray,
    subjects: np.ndarray,
) -> FTest:
    """The F-test of weighted least squares, in which each row is multiplied by its weight."""
    span = np.linalg.qr(np.hstack([base, added]) * weights[:, None])[0]
    n_terms = base.shape[1]
    return f_test(target * weights, span[:, :n_terms], span[:, n_terms:], subjects)


def _inverse_spreads(residuals: np.ndarray, base: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """(unit,): the pooled standard deviation over that of each unit's stratum.

    A stratum's variance is shrunk by one degree of freedom at the pooled variance, so that a tiny
    stratum cannot get a huge weight.
    """
    df = np.bincount(strata, 1 - linear.leverages(base))
    pooled = np.sum(residuals**2) / df.sum()
    precisions = (df + 1) / (np.bincount(strata, residuals**2) + pooled)
    return np.sqrt(precisions * pooled)[strata]


def _errors_grow_with_leverage(
    target: np.ndarray, base: np.ndarray, added: np.ndarray, strata: np.ndarray
) -> bool:
    """Whether heteroscedasticity inflates the F-test of the span `added`.

    Under the null hypothesis its numerator has the mean Σ_i h_i σ_i², for the leverages h of
    `added`, and its denominator takes that to be Σ_i h_i × the mean of σ². Each σ_i² is estimated
    by the mean of its stratum, and by its own squared residual (HC2).
    """
    span = np.hstack([base, added])
    variances = linear.residuals(target, span) ** 2 / (1 - linear.leverages(span)).clip(min=1e-6)
    leverages = linear.leverages(added)
    is_exact_fit = variances.mean() < 1e-10 * target.var()
    if is_exact_fit or np.ptp(leverages) == 0 or np.ptp(variances) == 0:
        return False
    limit = _INFLATION * variances.mean() * leverages.sum()
    by_stratum = linear.subject_means(variances[:, None], strata)[strata, 0]
    if by_stratum @ leverages > limit:
        return True
    trend = stats.spearmanr(variances, leverages, alternative="greater")
    return variances @ leverages > limit and trend.pvalue < _TREND_LEVEL
