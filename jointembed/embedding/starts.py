"""Where the search for the next component begins."""

import numpy as np

from jointembed.embedding.objective import component_gram
from jointembed.embedding.problems import Operator, Problem

_LANCZOS_STEPS = 12


def spectral_starts(
    problem: Problem,
    components: np.ndarray,
    loadings: np.ndarray,
    diagonal: bool,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """The leading eigenvector of each promising mix of the residual graphs."""
    gram = component_gram(components, components, diagonal)
    guess = rng.standard_normal(problem.n_vertices)
    starts = []
    for mix in problem.promising_mixes(loadings, gram):
        residual = _less_model(problem.mixed(mix), components, mix @ loadings[: len(mix)], diagonal)
        starts.append(leading_eigenvector(residual, guess))
    return starts


def _less_model(
    multiply: Operator, components: np.ndarray, loadings: np.ndarray, diagonal: bool
) -> Operator:
    unfitted = 0.0 if diagonal else components**2 @ loadings
    return lambda v: multiply(v) - components @ (loadings * (v @ components)) + unfitted * v


def leading_eigenvector(multiply: Operator, guess: np.ndarray) -> np.ndarray:
    """Roughly, by magnitude. A fixed few Lanczos steps bound the passes that a start costs."""
    basis, images = [guess / np.linalg.norm(guess)], []
    for _ in range(_LANCZOS_STEPS):
        images.append(multiply(basis[-1]))
        known, fresh = np.array(basis), images[-1]
        for _ in range(2):  # once leaves rounding errors that the next steps would magnify
            fresh = fresh - (known @ fresh) @ known
        if np.linalg.norm(fresh) <= 1e-6 * np.linalg.norm(images[-1]):
            break
        basis.append(fresh / np.linalg.norm(fresh))
    values, vectors = np.linalg.eigh(known @ np.array(images).T)
    return vectors[:, np.abs(values).argmax()] @ known
