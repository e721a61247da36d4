"""The errors of a least-squares fit, when scans of one subject may share part of theirs.

The errors' covariance is V = σ² I + τ² K, where K marks the pairs of scans of one subject. With M
the projection on to the residuals r, the two variances are those that give rᵀr and rᵀKr their
expected values (MINQUE). Sums of squares are then nearly scaled chi-squares, whose degrees of
freedom follow from traces (Box's and Satterthwaite's approximation). Without repeated scans K is
I, and all this reduces to the ordinary, exact tests. No array is larger than graphs × terms.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp


def subject_sums(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """A row for each subject: the sum of `values` over its scans."""
    members = sp.csr_array((np.ones(len(subjects)), (subjects, np.arange(len(subjects)))))
    return members @ values


@dataclass(frozen=True)
class Noise:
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
