"""Leading eigenvectors of a matrix that can only be applied, one pass at a time."""

from collections.abc import Callable

import numpy as np

from jointembed.blocks.spectra import SMALL_VERTICES
from jointembed.embedding.objective import with_fixed_signs

_TOLERANCE = 1e-6
_MOST_PASSES = 100


def leading_eigenvectors(
    apply: Callable[[np.ndarray], np.ndarray], size: int, d: int, seed: int
) -> tuple[np.ndarray, bool]:
    """Of a positive semi-definite matrix, and whether they converged.

    Block Davidson: a pass costs little more for several vectors than for one, which makes it
    far cheaper here than ARPACK's single vectors.
    """
    width = min(d + 4, size)
    start = np.random.default_rng(seed).standard_normal((size, width))
    basis = np.eye(size) if size <= SMALL_VERTICES else np.linalg.qr(start)[0]
    images = apply(basis)
    for _ in range(_MOST_PASSES):
        values, rotation = np.linalg.eigh(basis.T @ images)
        values, rotation = values[::-1], rotation[:, ::-1][:, : 3 * width]
        basis, images = basis @ rotation, images @ rotation
        residuals = images[:, :width] - basis[:, :width] * values[:width]
        lengths = np.linalg.norm(residuals, axis=0)
        unsettled = lengths > _TOLERANCE * np.sqrt(
            np.abs(values[:width]).clip(1e-6 * values[0]) * values[0]
        )
        if not unsettled[:d].any():
            break
        fresh = np.linalg.qr(np.hstack([basis, residuals[:, unsettled]]))[0][:, basis.shape[1] :]
        basis, images = np.hstack([basis, fresh]), np.hstack([images, apply(fresh)])
    return with_fixed_signs(basis[:, :d]), not unsettled[:d].any()
