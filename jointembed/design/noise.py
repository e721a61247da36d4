"""How much of a weighted sum of graphs is noise, as in a cluster-robust variance."""

import numpy as np

from jointembed.design import linear


class Noise:
    """The squared length that Σ_i c_i × (graph i) would have if the units only added noise.

    That is Σ_u ‖Σ_(i in u) c_i r_i‖², for the residuals r of the graphs. But a fit to the
    covariates takes away some of the noise, and most where leverage is high. So the sum is divided
    by the share that the fit would leave of even noise.
    """

    def __init__(self, residuals: np.ndarray, basis: np.ndarray, units: np.ndarray) -> None:
        """`residuals` (graph, k) are what the `basis` (graph, rank) leaves of a sketch."""
        self._of_residuals = _WithinUnits(residuals, units)
        self._of_basis = _WithinUnits(basis, units)

    def __call__(self, coefficients: np.ndarray) -> np.ndarray:
        """(sum,), for `coefficients` (graph, sum) that are orthogonal to the basis."""
        squares = coefficients**2
        total = squares.sum(axis=0)
        left = total - self._of_basis(coefficients, squares)
        is_more_than_rounding = left > 1e-5 * total + 1e-12
        noise = self._of_residuals(coefficients, squares)
        return noise * total / np.where(is_more_than_rounding, left, np.inf)


class _WithinUnits:
    """Σ_u ‖Σ_(i in u) c_i x_i‖², for some rows x (graph, k) and any coefficients c."""

    def __init__(self, rows: np.ndarray, units: np.ndarray) -> None:
        is_alone = np.bincount(units)[units] == 1
        self._if_alone = np.where(is_alone, np.vecdot(rows, rows), 0)
        # Only the inner products of a unit's rows matter. The R of their QR decomposition has the
        # same ones.
        self._members = [each for each in linear.sets_by_size(units) if each.shape[1] > 1]
        self._factors = [np.linalg.qr(rows[members].mT, mode="r") for members in self._members]

    def __call__(self, coefficients: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Given the `squares` of the coefficients too."""
        total = (self._if_alone.astype(squares.dtype) @ squares).astype(float)
        for members, factors in zip(self._members, self._factors, strict=True):
            total += ((factors @ coefficients[members]) ** 2).sum(axis=(0, 1))
        return total
