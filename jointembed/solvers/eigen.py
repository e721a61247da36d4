"""Leading eigenvectors of symmetric matrices that can only be applied, at a pass each time."""

from collections.abc import Callable

import numpy as np

from jointembed.graphs.spectra import SMALL_VERTICES
from jointembed.models.least_squares import with_fixed_signs
from jointembed.solvers.rounds import StopReason

# Multiplies a vector, or several, by a matrix.
Multiply = Callable[[np.ndarray], np.ndarray]

# The products that `lanczos` spends on a start. More make it better, and dearer.
_LANCZOS_STEPS = 12
# A Gram matrix with no smaller eigenvalue makes vectors orthonormal beyond float32's precision.
# Lower takes that quick way more often, and less exactly.
_INDEPENDENT = 1e-8
# Davidson's method follows so many vectors more than are wanted. More save passes where
# eigenvalues lie close together, and make each pass dearer.
_EXTRA_VECTORS = 4


def lanczos(multiply: Multiply, guess: np.ndarray) -> np.ndarray:
    """(size,): roughly the eigenvector whose value is largest in magnitude.

    Lanczos's method with full reorthogonalisation: the best vector in the span of the `guess` g
    and of A g, A² g, ... A fixed few steps bound what a start costs.
    """
    basis = np.empty((_LANCZOS_STEPS, len(guess)))
    images = np.empty_like(basis)
    fresh, squared_length = guess, guess @ guess
    for step in range(_LANCZOS_STEPS):
        basis[step] = fresh / squared_length**0.5
        images[step] = multiply(basis[step])
        known = basis[: step + 1]
        fresh = images[step]
        for _ in range(2):  # once leaves rounding errors that the next steps would magnify
            fresh = fresh - (known @ fresh) @ known
        squared_length = fresh @ fresh
        if squared_length <= 1e-12 * (images[step] @ images[step]):  # the span has stopped growing
            break
    values, vectors = np.linalg.eigh(known @ images[: len(known)].T)
    return vectors[:, np.abs(values).argmax()] @ known


def block_lanczos(
    multiply: Callable[[list[np.ndarray]], list[np.ndarray]], guesses: list[np.ndarray], steps: int
) -> list[np.ndarray]:
    """Roughly the span (size, k) of the k leading eigenvectors, for each of several matrices.

    `guesses` has a block of random vectors (size, k) for each matrix, and `multiply` takes and
    gives such a list. It is called `steps` times. The two sides of a dilation count as two
    matrices, and get its singular vectors.
    """
    images = multiply([guess / np.sqrt(len(guess)) for guess in guesses])
    # For each matrix: its orthonormal blocks of the last two steps, and all such blocks' images.
    recent_blocks: list[list[np.ndarray]] = [[] for _ in guesses]
    all_images: list[list[np.ndarray]] = [[] for _ in guesses]
    for _ in range(steps - 1):
        for recent, fresh in zip(recent_blocks, images, strict=True):
            for known in recent:
                fresh = fresh - known @ (known.T @ fresh)
            recent.append(orthonormal(fresh))
            del recent[:-2]
        images = multiply([recent[-1] for recent in recent_blocks])
        for of_matrix, image in zip(all_images, images, strict=True):
            of_matrix.append(image)

    leading = []
    for of_matrix, last_image in zip(all_images, images, strict=True):
        spanning = np.hstack(of_matrix) if steps > 1 else last_image
        axes = np.linalg.eigh(spanning.T @ spanning).eigenvectors
        leading.append(spanning @ axes[:, -last_image.shape[1] :])
    return leading


def orthonormal(vectors: np.ndarray) -> np.ndarray:
    """As many orthonormal columns as there are or can be, whose span includes these."""
    gram = vectors.T @ vectors
    lengths = np.sqrt(gram.diagonal()).clip(min=np.finfo(float).tiny ** 0.5)
    values, axes = np.linalg.eigh(gram / lengths / lengths[:, None])
    if values[0] < _INDEPENDENT:
        return np.linalg.qr(vectors).Q
    return vectors @ (axes / np.sqrt(values) / lengths[:, None])  # many times as fast as QR


def largest_eigenvalues(multiply: Multiply, starts: np.ndarray, steps: int = 20) -> np.ndarray:
    """(k,): the largest eigenvalue of each of k matrices, by Lanczos's three-term recurrence.

    `starts` (k, size) has a vector for each matrix, and `multiply` takes and gives such an array.
    """
    vectors = starts / np.linalg.norm(starts, axis=1, keepdims=True)
    previous = np.zeros_like(starts)
    # Only the lower triangle is filled, which is all that `eigvalsh` reads.
    tridiagonal = np.zeros((len(starts), steps + 1, steps), starts.dtype)
    for step in range(steps):
        fresh = multiply(vectors) - tridiagonal[:, step, step - 1, None] * previous
        tridiagonal[:, step, step] = np.vecdot(fresh, vectors)
        fresh -= tridiagonal[:, step, step, None] * vectors
        lengths = np.linalg.norm(fresh, axis=1)
        tridiagonal[:, step + 1, step] = lengths
        previous = vectors
        vectors = fresh / np.where(lengths == 0, 1, lengths)[:, None]
    return np.linalg.eigvalsh(tridiagonal[:, :-1])[:, -1]


def davidson(
    multiply: Multiply, size: int, d: int, seed: int, tolerance: float, max_products: int
) -> tuple[np.ndarray, StopReason]:
    """The d leading eigenvectors (size, d) of a positive semi-definite matrix A.

    Block Davidson: take the best vectors v in a subspace, and add to it their residuals A v − μ v,
    until those are under `tolerance` times √(μ μ₁). A pass costs little more for several vectors
    than for one, which makes this far cheaper here than ARPACK's single vectors.
    """
    width = min(d + _EXTRA_VECTORS, size)
    if size <= SMALL_VERTICES:
        basis = np.eye(size)
    else:
        basis = np.linalg.qr(np.random.default_rng(seed).standard_normal((size, width))).Q
    images = multiply(basis)
    for n_products in range(1, max_products + 1):
        # Rotate the basis to the best vectors, largest first, and forget the least useful.
        values, rotation = np.linalg.eigh(basis.T @ images)
        values, rotation = values[::-1], rotation[:, ::-1][:, : 3 * width]
        basis, images = basis @ rotation, images @ rotation

        residuals = images[:, :width] - basis[:, :width] * values[:width]
        scales = np.sqrt(np.abs(values[:width]).clip(1e-6 * values[0]) * values[0])
        is_unsettled = np.linalg.norm(residuals, axis=0) > tolerance * scales
        if not is_unsettled[:d].any():
            return with_fixed_signs(basis[:, :d]), StopReason.CONVERGED
        if n_products < max_products:
            enlarged = np.linalg.qr(np.hstack([basis, residuals[:, is_unsettled]])).Q
            fresh = enlarged[:, basis.shape[1] :]
            basis, images = np.hstack([basis, fresh]), np.hstack([images, multiply(fresh)])
    return with_fixed_signs(basis[:, :d]), StopReason.OUT_OF_PASSES
