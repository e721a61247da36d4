"""Scores that need no fitting: from a pair's degrees, and from the walks between its ends."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from jointembed.analyses.links.methods.inputs import MethodInput
from jointembed.analyses.links.methods.prediction import Prediction
from jointembed.analyses.links.splits.training import Training, out_and_in_degrees
from jointembed.graphs.pairs import Pairs

# Up to so many edges are added to every degree. More gives a vertex without edges more of a
# chance, and blurs the differences between small degrees.
_MOST_SMOOTHING = 0.5
# Katz's damping, as a share of the largest at which his sum converges. Nearer 1, long walks count
# for more, and the score says more of a pair's degrees than of its neighbourhood.
_KATZ_SHARE = 0.5
# Of the power iteration for the damping. More steps are more exact, and take longer.
_POWER_STEPS = 30


def degree(given: MethodInput) -> Prediction:
    """Chung and Lu's model: the chance of an edge (u, v) is 1 - exp(-d_u d_v / Σd)."""
    out_degrees, in_degrees = smoothed_degrees(given.training)

    def chances(pairs: Pairs) -> np.ndarray:
        rows, cols = pairs.ends
        return -np.expm1(-out_degrees[rows] * in_degrees[cols] / out_degrees.sum())

    return Prediction(chances)


def smoothed_degrees(training: Training) -> list[np.ndarray]:
    """Of the rows, and of the columns: the degrees as with no pair unknown, and never 0."""
    sides = []
    seen_degrees = out_and_in_degrees(training.adjacency)
    for seen, shares in zip(seen_degrees, training.known_shares, strict=True):
        mean = max(seen.sum() / max(shares.sum(), 1), 1 / len(seen))
        # A vertex of which nothing is known gets the mean degree.
        degrees = np.divide(seen, shares, out=np.full(seen.shape, mean), where=shares > 0)
        smoothing = min(_MOST_SMOOTHING, mean)
        sides.append((degrees + smoothing) * mean / (mean + smoothing))  # which keeps their mean
    return sides


def adamic_adar(given: MethodInput) -> Prediction:
    return Prediction(adamic_adar_index(given.training))


def adamic_adar_index(training: Training) -> Callable[[Pairs], np.ndarray]:
    """The Adamic-Adar index: Σ 1 / log(degree) over a pair's common neighbours."""
    return common_neighbours(training, lambda degrees: 1 / np.log(np.maximum(degrees, 2)))


def common_neighbours(
    training: Training, weight_of_degree: Callable[[np.ndarray], np.ndarray] = np.ones_like
) -> Callable[[Pairs], np.ndarray]:
    """A function that gives each of some pairs its number of common neighbours, as (pair,).

    Edges are taken as undirected, so one in either direction makes a neighbour. A neighbour counts
    for 1, unless `weight_of_degree` turns the degrees (vertex,) into other weights w. The numbers
    are entries of A diag(w) A, which is formed only if the graph is dense.
    """
    matrix = training.adjacency
    if training.space.directed:
        matrix = ((matrix + matrix.T) > 0).astype(float)
    weights = weight_of_degree(matrix.sum(axis=0))
    if sp.issparse(matrix):
        return partial(_short_walks, matrix=matrix, transpose=matrix, weights=weights)
    counts = (matrix * weights) @ matrix
    return lambda pairs: counts[pairs.ends]


def three_step_walks(training: Training) -> Callable[[Pairs], np.ndarray]:
    """Of a bipartite graph, whose pairs have no common neighbours: the entries of A Aᵀ A."""
    matrix = training.adjacency
    if sp.issparse(matrix):
        steps = training.neighbours
        ones = np.ones(steps.shape[0])
        return partial(_short_walks, matrix=steps, transpose=steps, weights=ones, third_step=1.0)
    counts = np.linalg.multi_dot([matrix, matrix.T, matrix])
    return lambda pairs: counts[pairs.ends]


def katz(given: MethodInput) -> Prediction:
    """The Katz index: Σ_k β^k (the number of walks of k steps), which is (I - βA)⁻¹ (βA)².

    The sum begins at k = 2, so that a pair's own edge does not count. In a large sparse graph it
    ends at k = 3.
    """
    training = given.training
    matrix = training.adjacency
    if sp.issparse(matrix):
        damping = _katz_damping(matrix)
        steps = matrix if training.space.directed else training.neighbours
        walks = partial(
            _short_walks,
            matrix=steps,
            transpose=steps.T.tocsr(),
            weights=np.full(steps.shape[0], damping**2),
            third_step=damping,
        )
        return Prediction(walks)

    walk_sums = _odd_walk_sums if training.space.bipartite else _walk_sums
    scores = walk_sums(matrix).round(14)  # so that pairs which are alike are tied
    return Prediction(lambda pairs: scores[pairs.ends])


def _walk_sums(matrix: np.ndarray) -> np.ndarray:
    with_edges = np.flatnonzero(matrix.any(axis=0) | matrix.any(axis=1))
    among_those = np.ix_(with_edges, with_edges)
    step = _katz_damping(matrix[among_those]) * matrix[among_those]
    scores = np.zeros(matrix.shape)
    scores[among_those] = np.linalg.solve(np.eye(len(step)) - step, step @ step)
    return scores


def _odd_walk_sums(matrix: np.ndarray) -> np.ndarray:
    """Only walks of 3, 5, ... steps change sides. With G = β² A Aᵀ, they sum to (I - G)⁻¹ G βA."""
    if matrix.shape[0] > matrix.shape[1]:  # G is to be of the shorter side
        return _odd_walk_sums(matrix.T).T
    step = _katz_damping(matrix) * matrix
    there_and_back = step @ step.T
    return np.linalg.solve(np.eye(len(step)) - there_and_back, there_and_back @ step)


def _katz_damping(matrix: Any) -> float:
    """β, from the largest singular value, which bounds the eigenvalues, by power iteration."""
    vector = np.ones(matrix.shape[1])
    squared_value = 0.0
    for _ in range(_POWER_STEPS):
        vector = matrix @ vector @ matrix
        squared_value = float(np.linalg.norm(vector))
        if squared_value > 0:
            vector /= squared_value
    return _KATZ_SHARE / max(squared_value**0.5, 1)


def _short_walks(
    pairs: Pairs,
    *,
    matrix: sp.csr_array,
    transpose: sp.csr_array,
    weights: np.ndarray,
    third_step: float = 0.0,
) -> np.ndarray:
    """(pair,): the entries of A W A + third_step A W A A, for W = diag(weights).

    A is (vertex, vertex).

    Walks from one vertex are followed once for all its pairs. So each pair is taken from whichever
    of its ends more pairs have, which needs equal `weights` if there is a third step.
    """
    from jointembed.analyses.links.methods.walks import walk_sums  # Numba is slow to import

    def follow(
        starts: np.ndarray, ends: np.ndarray, onward: sp.csr_array, back: sp.csr_array
    ) -> np.ndarray:
        order = np.argsort(starts, kind="stable")
        indices = (onward.indptr, onward.indices, back.indptr, back.indices)
        indices_as_int64 = [array.astype(np.int64) for array in indices]
        sums = np.empty(len(starts))
        sums[order] = walk_sums(starts[order], ends[order], *indices_as_int64, weights, third_step)
        return sums

    rows, cols = pairs.space.vertices_at(*pairs.ends)
    n_pairs_at = np.bincount(np.concatenate([rows, cols]))
    forward = n_pairs_at[rows] >= n_pairs_at[cols]
    sums = np.empty(len(pairs))
    sums[forward] = follow(rows[forward], cols[forward], matrix, transpose)
    sums[~forward] = follow(cols[~forward], rows[~forward], transpose, matrix)
    return sums.astype(np.float32).astype(float)  # so that the order of the terms breaks no tie
