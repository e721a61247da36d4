"""The t-tests and the F-test of least squares.

With repeated scans or a series, the estimates stay the same and only their errors change. No
finding rests on the F-test, which assumes errors of one size. It serves to compare with published
work.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg
from scipy import stats
from statsmodels.regression.linear_model import OLS

from jointembed.design import draws, linear


class FTest(NamedTuple):
    statistic: float
    df_model: float
    df_residual: float

    @property
    def p_value(self) -> float:
        return stats.f.sf(self.statistic, self.df_model, self.df_residual)


def coefficient_table(
    columns: np.ndarray, target: np.ndarray, clusters: np.ndarray
) -> dict[str, np.ndarray]:
    """The coefficients of an intercept and of `columns` (graph, k), with their errors and t-tests.

    A coefficient is Σ_i a_i y_i, where a_i is the *influence* of graph i on it. Let e_i be the
    error of graph i when it is left out with its cluster. The variance is the jackknife's,

        Σ_clusters (Σ_(i in cluster) a_i e_i)²,

    which holds where errors differ in size. With clusters of one graph, it is known as HC3.

    Returns the result's variables by name, each (1 + k,).
    """
    # Fitted in standard units, so that the weights' scale cannot make the design look singular.
    means, scales = columns.mean(axis=0), columns.std(axis=0)
    design = np.column_stack([np.ones(len(target)), (columns - means) / scales])
    model = OLS(target, design).fit()
    to_own_units = scipy.linalg.block_diag(1, np.diag(1 / scales))
    to_own_units[0, 1:] = -means / scales
    coefficients = to_own_units @ model.params
    influences = to_own_units @ model.normalized_cov_params @ design.T  # (term, graph)

    errors = linear.left_out_errors(linear.span(design), model.resid[:, None], clusters)
    shifts = linear.unit_sums(influences.T * errors, clusters)  # (cluster, term)
    variances = (shifts**2).sum(axis=0)
    df = min(model.df_resid, len(shifts) - 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
        t = coefficients / np.sqrt(variances)
    return {
        "coefficient": coefficients,
        "standard_error": np.sqrt(variances),
        "t_statistic": t,
        "term_p_value": 2 * stats.t.sf(np.abs(t), df),
    }


def f_test(
    target: np.ndarray, covariates: np.ndarray, columns: np.ndarray, subjects: np.ndarray
) -> FTest:
    """Whether the `columns` (graph, k) explain the target over and above the `covariates`.

    F is the sum of squares that they add, over what errors alone would give it. Without repeated
    scans, that is the ordinary F-test of nested models. So it is for a trait of the subject, on
    each subject's mean scan.
    """
    if (of_subjects := draws.unit_values(target, subjects)) is not None:
        covariates, columns = (linear.unit_means(each, subjects) for each in (covariates, columns))
        target, subjects = of_subjects, np.arange(len(of_subjects))
    base = linear.basis(covariates)
    added = linear.basis(columns, base)
    if added.shape[1] == 0:
        return FTest(np.nan, np.nan, np.nan)
    span = np.hstack([base, added])
    explained = np.sum((added.T @ linear.residuals(target, base)) ** 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        components = VarianceComponents.of(linear.residuals(target, span), span, subjects)
        by_chance = components.expected_square(added)
        statistic = explained / by_chance.mean
    if by_chance.mean == 0:  # an exact fit
        return FTest(statistic, added.shape[1], len(span) - span.shape[1])
    return FTest(statistic, np.round(by_chance.df, 6), np.round(by_chance.df_of_estimate, 6))


class ExpectedSquare(NamedTuple):
    """A sum of squares of errors alone, taken as a scaled chi-square."""

    mean: float
    df: float
    df_of_estimate: float  # that of `mean`, which is estimated from the residuals


@dataclass(frozen=True)
class VarianceComponents:
    """The errors of a fit, when the scans of one subject may share part of theirs.

    The errors' covariance is V = σ² I + τ² K, where K is 1 for two scans of one subject and else 0.
    Let M be the projection on to the residuals r, and t_p = tr((M K M)^p), with t_0 = tr M. The two
    variances are those that give rᵀr and rᵀKr their expected values (MINQUE):

        rᵀr = σ² t_0 + τ² t_1,    rᵀKr = σ² t_1 + τ² t_2.

    Without repeated scans K is I, and all this reduces to the ordinary, exact tests. No array is
    larger than graphs × terms.
    """

    subjects: np.ndarray
    variances: np.ndarray  # σ² and τ²
    traces: np.ndarray  # t_0 to t_4

    @classmethod
    def of(cls, residuals: np.ndarray, span: np.ndarray, subjects: np.ndarray) -> Self:
        """From the `residuals` (graph,) of a fit to the `span` (graph, term)."""
        traces = _traces(span, subjects)
        by_subject = linear.unit_sums(residuals, subjects)
        squares = np.array([np.sum(residuals**2), np.sum(by_subject**2)])
        of_scan, of_subject = _solve_moment_equations(traces, squares)
        # Below these limits, V would not be a covariance matrix.
        of_scan = max(of_scan, 0)
        of_subject = max(of_subject, -of_scan / np.bincount(subjects).max())
        return cls(subjects, np.array([of_scan, of_subject]), traces)

    def expected_square(self, contrasts: np.ndarray) -> ExpectedSquare:
        """The distribution of ‖Cᵀ errors‖², for the `contrasts` C (graph, k).

        Its mean is tr(Cᵀ V C). A quadratic form gets 2 mean² / variance degrees of freedom, which
        is Satterthwaite's approximation, and for this sum of squares is also known as Box's.
        """
        by_subject = linear.unit_sums(contrasts, self.subjects)
        parts = np.array([contrasts.T @ contrasts, by_subject.T @ by_subject])  # Cᵀ C and Cᵀ K C
        covariance = np.tensordot(self.variances, parts, 1)
        mean = np.trace(covariance)
        # The estimate of the mean is rᵀBr, for some B = b_0 I + b_1 K. Its variance is 2 tr(BVBV).
        # B and V are polynomials in M K M, so convolving their coefficients multiplies them.
        b = _solve_moment_equations(self.traces, np.trace(parts, axis1=1, axis2=2))
        bv = np.convolve(b, self.variances)
        half_variance = np.convolve(bv, bv) @ self.traces
        return ExpectedSquare(mean, mean**2 / np.sum(covariance**2), mean**2 / half_variance)


def _solve_moment_equations(traces: np.ndarray, values: np.ndarray) -> np.ndarray:
    """They are singular if nothing tells σ² from τ². Any solution then gives the same tests."""
    system = np.array([[traces[0], traces[1]], [traces[1], traces[2]]])
    return np.linalg.lstsq(system, values, rcond=1e-12)[0]


def _traces(span: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """t_0 to t_4, from matrices of only terms × terms.

    M K M has the nonzero eigenvalues of D − U Uᵀ, where the diagonal D counts each subject's scans
    and U has the subjects' sums of the span. Expanding (D − U Uᵀ)^p under the trace leaves tr D^p,
    and products of the matrices g_k = Uᵀ D^k U.
    """
    n_scans = np.bincount(subjects).astype(float)
    sums = linear.unit_sums(span, subjects)
    g0, g1, g2, g3 = (sums.T * n_scans**k @ sums for k in range(4))
    g0_squared = g0 @ g0
    products_by_power = {
        1: -g0,
        2: g0_squared - 2 * g1,
        3: 3 * g0 @ g1 - 3 * g2 - g0_squared @ g0,
        4: 4 * g0 @ g2 + 2 * g1 @ g1 - 4 * g3 - 4 * g0_squared @ g1 + g0_squared @ g0_squared,
    }
    traces = [len(span) - span.shape[1]]
    for power, products in products_by_power.items():
        traces.append(np.sum(n_scans**power) + np.trace(products))
    return np.array(traces)
