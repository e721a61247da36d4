"""Least squares, with tests that allow for repeated scans.

With repeated scans the estimates are still ordinary least squares, but the errors of one
subject's scans share a correlation: their covariance is Σ = (1 − ρ) I + ρ K, where K marks the
pairs of scans of one subject. Sums of squares are then nearly scaled chi-squares, whose scale
and degrees of freedom follow from traces (Box's and Satterthwaite's approximation). No array
here is larger than graphs × terms.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy import stats
from statsmodels.regression.linear_model import OLS

# Loadings come from single-precision weights, so a smaller difference is rounding.
_RANK_TOLERANCE = 1e-6


@dataclass(frozen=True)
class FTest:
    statistic: float
    df_model: float
    df_residual: float

    @property
    def p_value(self) -> float:
        return stats.f.sf(self.statistic, self.df_model, self.df_residual)


def standardized(columns: np.ndarray) -> np.ndarray:
    """Centred columns of unit length; a constant one becomes zero."""
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > _RANK_TOLERANCE / 10 * np.linalg.norm(columns, axis=0)
    return centred / np.where(varies, lengths, np.inf)


def basis(columns: np.ndarray, beyond: np.ndarray | None = None) -> np.ndarray:
    """Orthonormal columns for what `columns` add to a basis; without one, the intercept too."""
    if beyond is None:
        intercept = np.full((len(columns), 1), len(columns) ** -0.5)
        return np.hstack([intercept, basis(columns, intercept)])
    left, sizes, _ = np.linalg.svd(residuals(standardized(columns), beyond), full_matrices=False)
    return left[:, sizes > _RANK_TOLERANCE]


def residuals(values: np.ndarray, span: np.ndarray) -> np.ndarray:
    return values - span @ (span.T @ values)


def r_squared(target: np.ndarray, errors: np.ndarray) -> float:
    return 1 - np.sum(errors**2) / np.sum((target - target.mean()) ** 2)


def predictions(columns: np.ndarray, target: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The target of the `held_out` rows, by least squares on the others."""
    columns = standardized(columns)
    centre, mean = columns[~held_out].mean(axis=0), target[~held_out].mean()
    slopes = np.linalg.lstsq(columns[~held_out] - centre, target[~held_out] - mean, _RANK_TOLERANCE)
    return mean + (columns[held_out] - centre) @ slopes[0]


def coefficient_table(
    columns: np.ndarray, target: np.ndarray, subjects: np.ndarray
) -> dict[str, np.ndarray]:
    """The intercept's and each column's coefficient, with its error and test."""
    # Fitted in standard units, so that the weights' scale cannot make the design look singular.
    means, scales = columns.mean(axis=0), columns.std(axis=0)
    design = np.column_stack([np.ones(len(target)), (columns - means) / scales])
    model = OLS(target, design).fit()
    to_own_units = scipy.linalg.block_diag(1, np.diag(1 / scales))
    to_own_units[0, 1:] = -means / scales
    coefficients = to_own_units @ model.params
    variances, df = np.diag(model.cov_params(to_own_units)), model.df_resid
    noise = _Noise.left_by(basis(columns), target, subjects)
    if noise.spans_scans:
        variances, df = noise.variances(design @ model.normalized_cov_params @ to_own_units.T)
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
        t = coefficients / np.sqrt(variances)
    return {
        "coefficient": coefficients,
        "standard_error": np.sqrt(variances),
        "t_statistic": t,
        "term_p_value": 2 * stats.t.sf(np.abs(t), df),
    }


def f_test(target: np.ndarray, base: np.ndarray, added: np.ndarray, subjects: np.ndarray) -> FTest:
    """Whether the orthonormal columns `added` explain the target over and above `base`."""
    if not added.shape[1]:
        return FTest(np.nan, np.nan, np.nan)
    span, q = np.hstack([base, added]), added.shape[1]
    rho = _Noise.left_by(base, target, subjects).correlation
    spread = (1 - rho) * span + rho * subject_sums(span, subjects)  # Σ times the span
    inner = span.T @ spread
    sizes = np.bincount(subjects)
    whole = len(target) + rho**2 * np.sum(sizes * (sizes - 1.0))  # the trace of Σ²

    # The means, and half the variances and covariance, of the two sums of squares.
    model_mean, model_variance = np.trace(inner[-q:, -q:]), np.sum(inner[-q:, -q:] ** 2)
    error_mean = len(target) - np.trace(inner)
    error_variance = whole - 2 * np.sum(spread**2) + np.sum(inner**2)
    covariance = np.sum(residuals(spread[:, -q:], span) ** 2)
    df = np.array([model_mean**2 / model_variance, error_mean**2 / error_variance])
    # Rising and falling together steadies their ratio, as more degrees of freedom would.
    df /= 1 - 2 * covariance / (model_mean * error_mean) / np.sum(1 / df)

    explained = np.sum((added.T @ residuals(target, base)) ** 2)
    with np.errstate(divide="ignore"):
        statistic = (explained / model_mean) / (np.sum(residuals(target, span) ** 2) / error_mean)
    return FTest(statistic, *df.round(6))


def subject_sums(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """For each graph, the sum of `values` over its subject's scans: K times `values`."""
    members = sp.csr_array((np.ones(len(subjects)), (subjects, np.arange(len(subjects)))))
    return (members @ values)[subjects]


def subject_means(columns: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    return subject_sums(columns, subjects) / np.bincount(subjects)[subjects, None]


@dataclass(frozen=True)
class _Noise:
    """A fit's residual squares, split within and between subjects (Henderson's method III)."""

    subjects: np.ndarray
    scan_variance: float  # of the part of an error that is the scan's own
    df_within: int
    between: float  # its mean is df_between × the scan's variance + exposure × the subject's
    df_between: int
    exposure: float

    @classmethod
    def left_by(cls, span: np.ndarray, target: np.ndarray, subjects: np.ndarray) -> "_Noise":
        both = np.column_stack([span, target])
        deviations = both - subject_means(both, subjects)
        left, sizes, _ = np.linalg.svd(deviations[:, :-1], full_matrices=False)
        within_span = left[:, sizes > _RANK_TOLERANCE]
        within = np.sum(residuals(deviations[:, -1], within_span) ** 2)
        df_within = len(target) - (subjects.max() + 1) - within_span.shape[1]
        return cls(
            subjects,
            scan_variance=within / df_within if df_within else 0,
            df_within=df_within,
            between=np.sum(residuals(target, span) ** 2) - within,
            df_between=len(target) - span.shape[1] - df_within,
            exposure=len(target) - np.sum(span * subject_sums(span, subjects)),
        )

    @property
    def spans_scans(self) -> bool:
        """False without repeated scans, or when the terms already tell all subjects apart."""
        return self.subjects.max() + 1 < len(self.subjects) and self.df_between > 0

    @property
    def correlation(self) -> float:
        if not self.spans_scans:
            return 0
        shared = (self.between - self.df_between * self.scan_variance) / self.exposure
        # Below this, Σ would not be a covariance matrix.
        shared = max(shared, -self.scan_variance / np.bincount(self.subjects).max())
        return shared / (shared + self.scan_variance)

    def variances(self, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variance of each estimate `influence.T @ target`, and its degrees of freedom."""
        of_subjects = np.sum(influence * subject_sums(influence, self.subjects), axis=0)
        of_scans = np.sum(influence**2, axis=0) - of_subjects * self.df_between / self.exposure
        between = of_subjects * max(self.between, 0) / self.exposure
        within = of_scans.clip(0) * self.scan_variance
        uncertainty = between**2 / self.df_between + within**2 / max(self.df_within, 1)
        with np.errstate(invalid="ignore"):
            return between + within, (between + within) ** 2 / uncertainty
