"""Scores that need no fitting: from a pair's degrees, and from the walks between its ends."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from jointembed.analyses.links.methods import Prediction
from jointembed.analyses.links.training import Training
from jointembed.graphs.pairs import Pairs

_MOST_SMOOTHING = 0.5  # edges, added to every degree
# Katz's sum converges if each step is damped by less than the inverse of the largest eigenvalue.
_KATZ_SHARE = 0.5
_POWER_STEPS = 30


def degrees(training: Training) -> np.ndarray:
    """(2, vertex): smoothed out- and in-degrees, as they would be with no pair unknown."""
    matrix, shares = training.adjacency, training.known_shares
    seen = np.array([matrix.sum(axis=1), matrix.sum(axis=0)])
    usual = max(seen.sum() / max(shares.sum(), 1), 1 / training.n_vertices)
    found = np.divide(seen, shares, out=np.full(seen.shape, usual), where=shares > 0)
    smoothing = min(_MOST_SMOOTHING, usual)
    return (found + smoothing) * usual / (usual + smoothing)


def degree(training: Training) -> Prediction:
    """The chance of an edge if edges fell in proportion to degree, as in Chung and Lu's model."""
    out, into = degrees(training)

    def chances(pairs: Pairs) -> np.ndarray:
        return -np.expm1(-out[pairs.ends[0]] * into[pairs.ends[1]] / out.sum())

    return Prediction.from_base(chances, training.n_vertices)


def adamic_adar(training: Training) -> Prediction:
    """Σ 1 / log(degree) over the common neighbours, by edges in either direction."""
    matrix = training.adjacency
    matrix = ((matrix + matrix.T) > 0).astype(float) if training.directed else matrix
    weights = 1 / np.log(np.maximum(matrix.sum(axis=0), 2))
    if not sp.issparse(matrix):
        return _from_matrix(matrix * weights @ matrix)
    return Prediction.from_base(partial(_walks, matrix, matrix, weights, 0.0), len(weights))


def katz(training: Training) -> Prediction:
    """Σ β^k (walks of k steps), from k = 2 so that a pair's own edge does not count.

    In a large sparse graph the sum stops at k = 3.
    """
    matrix, n = training.adjacency, training.n_vertices
    if sp.issparse(matrix):
        damping = _damping(matrix)
        walks = partial(_walks, matrix, matrix.T.tocsr(), np.full(n, damping**2), damping)
        return Prediction.from_base(walks, n)
    active = np.ix_(*[np.flatnonzero(matrix.any(axis=0) | matrix.any(axis=1))] * 2)
    step, scores = _damping(matrix[active]) * matrix[active], np.zeros((n, n))
    # Rounded, so that pairs which are alike are tied.
    scores[active] = np.linalg.solve(np.eye(len(step)) - step, step @ step).round(14)
    return _from_matrix(scores)


def _from_matrix(scores: np.ndarray) -> Prediction:
    return Prediction.from_base(lambda pairs: scores[pairs.ends], len(scores))


def _damping(matrix: Any) -> float:
    """From the largest singular value, which bounds the eigenvalues, by power iteration."""
    vector, norm = np.ones(matrix.shape[0]), 0.0
    for _ in range(_POWER_STEPS):
        vector = matrix @ vector @ matrix
        vector /= (norm := float(np.linalg.norm(vector))) or 1
    return _KATZ_SHARE / max(norm**0.5, 1)


def _walks(
    matrix: sp.csr_array, transpose: sp.csr_array, weights: np.ndarray, third: float, pairs: Pairs
) -> np.ndarray:
    """Two-step walks, weighted by their middle vertex, and `third` times those a step longer.

    Each pair's walks are followed from whichever of its ends more of the pairs have.
    """
    from jointembed.analyses.links.walks import walk_sums  # Numba is slow to import

    rows, cols = pairs.ends
    uses, sums = np.bincount(np.concatenate([rows, cols])), np.empty(len(pairs))
    forward = uses[rows] >= uses[cols]
    for marks, starts, ends, out, back in (
        (forward, rows, cols, matrix, transpose),
        (~forward, cols, rows, transpose, matrix),
    ):
        at = np.flatnonzero(marks)
        at = at[np.argsort(starts[at], kind="stable")]
        edges = (
            each.astype(np.int64) for each in (out.indptr, out.indices, back.indptr, back.indices)
        )
        sums[at] = walk_sums(starts[at], ends[at], *edges, weights, third)
    return sums.astype(np.float32).astype(float)  # the order of the terms must break no tie
