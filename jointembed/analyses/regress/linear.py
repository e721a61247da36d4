"""Least squares. With repeated scans the estimates stay the same, and only the tests change."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy import stats
from statsmodels.regression.linear_model import OLS

from jointembed.analyses.regress.noise import Noise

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
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
        if subjects.max() + 1 < len(subjects):
            noise = Noise.of(model.resid, basis(design[:, 1:]), subjects)
            influences = to_own_units @ model.normalized_cov_params @ design.T
            variances, _, df = np.transpose([noise.mean_square(row[:, None]) for row in influences])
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
    span = np.hstack([base, added])
    explained = np.sum((added.T @ residuals(target, base)) ** 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        by_chance, *df = Noise.of(residuals(target, span), span, subjects).mean_square(added)
        if not by_chance:  # an exact fit
            df = [added.shape[1], len(span) - span.shape[1]]
        return FTest(explained / by_chance, *np.round(df, 6))
