"""Least squares. With repeated scans the estimates stay the same, and only the tests change."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy import stats
from statsmodels.regression.linear_model import OLS

from jointembed.analyses.inference.resampling import sets_by_size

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


def left_out_errors(root: np.ndarray, errors: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """The `errors` (graph, output) of each set of graphs, had the fit been made without that set.

    The fit is linear, with the hat matrix root · rootᵀ. Where a set alone determines part of the
    fit, that part of its error is given as 0.
    """
    found = np.empty_like(errors)
    for members in sets_by_size(sets):
        left, sizes, _ = np.linalg.svd(root[members], full_matrices=False)
        free = 1 - sizes**2
        growth = (1 / np.where(free > 1e-10, free, np.inf) - 1)[..., None]
        found[members] = errors[members] + left @ (growth * (left.mT @ errors[members]))
    return found


def cross_validated(columns: np.ndarray, target: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """`predictions` for every fold, in closed form, so that many folds cost no more than few."""
    span = basis(columns)
    predicted = target - left_out_errors(span, residuals(target, span)[:, None], folds)[:, 0]
    # Only a fold whose leverages add up to 1 can be the only one to determine a term.
    for fold in np.flatnonzero(np.bincount(folds, (span**2).sum(axis=1)) > 1 - 1e-4):
        predicted[folds == fold] = predictions(columns, target, folds == fold)
    return predicted


def coefficient_table(
    columns: np.ndarray,
    target: np.ndarray,
    subjects: np.ndarray,
    robust: bool = False,
    blocks: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """The intercept's and each column's coefficient, with its error and test.

    `robust` errors (HC3) allow for unequal variances, unless scans are repeated. Given the
    `blocks` of a series, the errors are the jackknife's, which leaves out one block at a time.
    """
    # Fitted in standard units, so that the weights' scale cannot make the design look singular.
    means, scales = columns.mean(axis=0), columns.std(axis=0)
    design = np.column_stack([np.ones(len(target)), (columns - means) / scales])
    model = OLS(target, design).fit()
    to_own_units = scipy.linalg.block_diag(1, np.diag(1 / scales))
    to_own_units[0, 1:] = -means / scales
    coefficients = to_own_units @ model.params
    variances, df = np.diag(model.cov_params(to_own_units)), model.df_resid
    influences = to_own_units @ model.normalized_cov_params @ design.T
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
        if blocks is not None:
            errors, df = (
                left_out_errors(basis(design[:, 1:]), model.resid[:, None], blocks),
                blocks.max(),
            )
            variances = (
                (subject_sums(influences.T * errors, blocks) ** 2).sum(axis=0) * df / (df + 1)
            )
        elif subjects.max() + 1 < len(subjects):
            noise = Noise.of(model.resid, basis(design[:, 1:]), subjects)
            variances, _, df = np.transpose([noise.mean_square(row[:, None]) for row in influences])
        elif robust:
            errors = left_out_errors(basis(design[:, 1:]), model.resid[:, None], subjects)
            variances = influences**2 @ errors[:, 0] ** 2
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


def subject_sums(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """A row for each subject: the sum of `values` over its scans."""
    members = sp.csr_array((np.ones(len(subjects)), (subjects, np.arange(len(subjects)))))
    return members @ values


def subject_means(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    return subject_sums(values, subjects) / np.bincount(subjects)[:, None]


@dataclass(frozen=True)
class Noise:
    """The errors of a fit, when scans of one subject may share part of theirs.

    The errors' covariance is V = σ² I + τ² K, where K marks the pairs of scans of one subject. With
    M the projection on to the residuals r, the two variances are those that give rᵀr and rᵀKr their
    expected values (MINQUE). Sums of squares are then nearly scaled chi-squares, whose degrees of
    freedom follow from traces (Box's and Satterthwaite's approximation). Without repeated scans K
    is I, and all this reduces to the ordinary, exact tests. No array is larger than graphs × terms.
    """

    subjects: np.ndarray
    variances: np.ndarray  # σ² and τ²
    traces: np.ndarray  # of the powers 0 to 4 of MKM, on the residuals' space

    @classmethod
    def of(cls, errors: np.ndarray, span: np.ndarray, subjects: np.ndarray) -> "Noise":
        """From the residuals of a fit to the orthonormal columns `span`."""
        traces = _traces(span, subjects)
        squares = np.array([np.sum(errors**2), np.sum(subject_sums(errors, subjects) ** 2)])
        own, shared = _solve(traces, squares)
        # Below these limits, V would not be a covariance matrix.
        own = max(own, 0)
        shared = max(shared, -own / np.bincount(subjects).max())
        return cls(subjects, np.array([own, shared]), traces)

    def mean_square(self, contrasts: np.ndarray) -> tuple[float, float, float]:
        """The mean of ‖contrastsᵀ errors‖², its degrees of freedom, and those of this estimate."""
        by_subject = subject_sums(contrasts, self.subjects)
        parts = np.array([contrasts.T @ contrasts, by_subject.T @ by_subject])
        covariance = np.tensordot(self.variances, parts, 1)
        mean = np.trace(covariance)
        # The estimate is rᵀBr. Its variance is 2 tr(BVBV), and BV is a polynomial in MKM.
        weights = _solve(self.traces, np.trace(parts, axis1=1, axis2=2))
        product = np.convolve(weights, self.variances)
        uncertainty = np.convolve(product, product) @ self.traces
        return mean, mean**2 / np.sum(covariance**2), mean**2 / uncertainty


def _solve(traces: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Singular if nothing tells σ² from τ²; any solution then gives the same tests."""
    return np.linalg.lstsq(scipy.linalg.hankel(traces[:2], traces[1:3]), values, rcond=1e-12)[0]


def _traces(span: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """MKM has the eigenvalues of D − UUᵀ, for subjects' sizes D and sums U. Expand its powers."""
    sizes, sums = np.bincount(subjects).astype(float), subject_sums(span, subjects)
    g0, g1, g2, g3 = (sums.T * sizes**power @ sums for power in range(4))
    square = g0 @ g0
    corrections = [
        -g0,
        square - 2 * g1,
        3 * g0 @ g1 - 3 * g2 - square @ g0,
        4 * g0 @ g2 + 2 * g1 @ g1 - 4 * g3 - 4 * square @ g1 + square @ square,
    ]
    powers = [np.sum(sizes**k) + np.trace(each) for k, each in enumerate(corrections, 1)]
    return np.array([len(span) - span.shape[1], *powers])
