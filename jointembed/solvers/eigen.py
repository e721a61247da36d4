"""Leading eigenvectors of symmetric matrices that can only be applied, at a pass each time."""

from collections.abc import Callable

import numpy as np

from jointembed.graphs.spectra import SMALL_VERTICES
from jointembed.models.least_squares import with_fixed_signs

Multiply = Callable[[np.ndarray], np.ndarray]
_LANCZOS_STEPS = 12
# A Gram matrix with no smaller eigenvalue makes vectors orthonormal beyond float32's precision.
_INDEPENDENT = 1e-8


def lanczos(multiply: Multiply, guess: np.ndarray) -> np.ndarray:
    """Roughly the leading eigenvector by magnitude. A fixed few steps bound what a start costs."""
    basis, images = np.empty((2, _LANCZOS_STEPS, len(guess)))
    fresh, squares = guess, guess @ guess
    for step in range(_LANCZOS_STEPS):
        basis[step] = fresh / squares**0.5
        images[step] = multiply(basis[step])
        known, fresh = basis[: step + 1], images[step]
        for _ in range(2):  # once leaves rounding errors that the next steps would magnify
            fresh = fresh - (known @ fresh) @ known
        if (squares := fresh @ fresh) <= 1e-12 * (images[step] @ images[step]):
            break
    values, vectors = np.linalg.eigh(known @ images[: len(known)].T)
    return vectors[:, np.abs(values).argmax()] @ known


def block_lanczos(multiply: Multiply, starts: np.ndarray, steps: int) -> np.ndarray:
    """(matrix, size, k): roughly the span of the k leading eigenvectors of several matrices.

    `multiply` takes and gives a block of vectors for each, as `starts` is. The two sides of a
    dilation count as two matrices, and get its singular vectors.
    """
    blocks: list[np.ndarray] = []
    images = [multiply(starts / np.sqrt(starts.shape[1]))]
    for _ in range(steps - 1):
        fresh = images[-1]
        for known in blocks:
            fresh = fresh - known @ (known.mT @ fresh)
        blocks = [*blocks[-1:], np.stack([orthonormal(each) for each in fresh])]
        images.append(multiply(blocks[-1]))
    found = np.concatenate(images[1:] or images, axis=2)
    return found @ np.linalg.eigh(found.mT @ found)[1][:, :, -starts.shape[2] :]


def orthonormal(vectors: np.ndarray) -> np.ndarray:
    """As many orthonormal columns as there are or can be, whose span includes these."""
    gram = vectors.T @ vectors
    lengths = np.sqrt(gram.diagonal()).clip(min=np.finfo(float).tiny ** 0.5)
    values, axes = np.linalg.eigh(gram / lengths / lengths[:, None])
    if values[0] < _INDEPENDENT:
        return np.linalg.qr(vectors)[0]
    return vectors @ (axes / np.sqrt(values) / lengths[:, None])  # many times as fast


def largest_eigenvalues(multiply: Multiply, starts: np.ndarray, steps: int = 20) -> np.ndarray:
    """(k,): Lanczos on k matrices at once. `multiply` takes a row of (k, size) for each."""
    vectors, last = starts / np.linalg.norm(starts, axis=1, keepdims=True), np.zeros_like(starts)
    tridiagonal = np.zeros((len(starts), steps + 1, steps), starts.dtype)
    for step in range(steps):
        fresh = multiply(vectors) - tridiagonal[:, step, step - 1, None] * last
        tridiagonal[:, step, step] = np.vecdot(fresh, vectors)
        fresh -= tridiagonal[:, step, step, None] * vectors
        tridiagonal[:, step + 1, step] = lengths = np.linalg.norm(fresh, axis=1)
        vectors, last = fresh / np.where(lengths, lengths, 1)[:, None], vectors
    return np.linalg.eigvalsh(tridiagonal[:, :-1])[:, -1]


def davidson(
    multiply: Multiply, size: int, d: int, seed: int, tolerance: float, max_products: int
) -> tuple[np.ndarray, bool]:
    """The d leading eigenvectors (size, d) of a positive semi-definite matrix, and if converged.

    `tolerance` bounds their relative residuals. A pass costs little more for several vectors than
    for one, which makes block Davidson far cheaper here than ARPACK's single vectors.
    """
    width = min(d + 4, size)
    start = np.random.default_rng(seed).standard_normal((size, width))
    basis = np.eye(size) if size <= SMALL_VERTICES else np.linalg.qr(start)[0]
    images = multiply(basis)
    for products in range(1, max_products + 1):
        values, rotation = np.linalg.eigh(basis.T @ images)
        values, rotation = values[::-1], rotation[:, ::-1][:, : 3 * width]
        basis, images = basis @ rotation, images @ rotation
        residuals = images[:, :width] - basis[:, :width] * values[:width]
        scales = np.sqrt(np.abs(values[:width]).clip(1e-6 * values[0]) * values[0])
        unsettled = np.linalg.norm(residuals, axis=0) > tolerance * scales
        if not unsettled[:d].any() or products == max_products:
            break
        fresh = np.linalg.qr(np.hstack([basis, residuals[:, unsettled]]))[0][:, basis.shape[1] :]
        basis, images = np.hstack([basis, fresh]), np.hstack([images, multiply(fresh)])
    return with_fixed_signs(basis[:, :d]), not unsettled[:d].any()
