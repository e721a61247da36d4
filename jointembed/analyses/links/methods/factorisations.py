"""`svd` and `nmf`: low-rank approximations of one graph's matrix."""

from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import issparse
from scipy.sparse.linalg import eigsh, svds

from jointembed.analyses.links.methods.inputs import MethodInput
from jointembed.analyses.links.methods.prediction import LowRank, Prediction, vertex_positions
from jointembed.analyses.links.splits.training import Training

# Up to this many vertices, finding every singular vector is quicker than iterating for a few.
_FULL_DECOMPOSITION_VERTICES = 128
# Sweeps of coordinate descent. More of them fit the training graph better, and take longer.
_NMF_SWEEPS = 60


class TruncatedSvd(NamedTuple):
    """A ≈ left @ diag(values) @ right.T, with the largest values in size first.

    For an undirected graph these are eigenvectors and eigenvalues, so a value may be negative.
    """

    left: np.ndarray  # (row, rank)
    values: np.ndarray  # (rank,)
    right: np.ndarray  # (col, rank)


def svd(given: MethodInput) -> Prediction:
    """Scores are the entries of the truncated singular value decomposition, U diag(s) Vᵀ.

    Negative eigenvalues stay negative, as graphs with more edges between groups than within need.
    """
    left, values, right = truncated_svd(given.training, given.rank)
    embedding = vertex_positions(left, right, given.training.space) * np.sqrt(np.abs(values))
    return Prediction(low_rank=LowRank(left * values, right), embedding=embedding)


def nmf(given: MethodInput) -> Prediction:
    """Non-negative matrix factorisation: minimise ‖A - WH‖² over W (row, rank), H ≥ 0.

    Scores are WH, or for an undirected graph (WH + HᵀWᵀ) / 2. WWᵀ would be wrong, since each column
    of W can be scaled at will if its row of H is scaled back.
    """
    w, h = _non_negative_factors(given, start="nndsvda")
    if not np.isfinite(w.sum() + h.sum()):  # that start divides by 0 beyond the graph's own rank
        w, h = _non_negative_factors(given, start="random")
    if given.training.space.symmetric:
        low_rank = LowRank(np.hstack([w, h.T]) / 2, np.hstack([h.T, w]))
    else:
        low_rank = LowRank(w, h.T)
    return Prediction(low_rank=low_rank, embedding=vertex_positions(w, h.T, given.training.space))


def _non_negative_factors(given: MethodInput, start: str) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.decomposition import non_negative_factorization  # slow to import

    w, h, _ = non_negative_factorization(
        given.training.rescaled_adjacency,
        n_components=given.rank,
        init=start,
        max_iter=_NMF_SWEEPS,
        tol=0,
        random_state=int(given.training.seed.generate_state(1)[0]),
    )
    return w, h


def truncated_svd(training: Training, rank: int, tolerance: float = 1e-4) -> TruncatedSvd:
    """Of the rescaled adjacency matrix. The `tolerance` is relative, for the iterative solvers."""
    matrix = training.rescaled_adjacency
    if max(matrix.shape) <= _FULL_DECOMPOSITION_VERTICES or min(matrix.shape) <= 2 * rank:
        left, values, right = _all_triplets(matrix, training.space.symmetric)
    else:
        left, values, right = _leading_triplets(training, rank, tolerance)
    order = np.argsort(-np.abs(values), kind="stable")[:rank]
    return TruncatedSvd(left[:, order], values[order], right[:, order])


def _all_triplets(matrix: Any, symmetric: bool) -> TruncatedSvd:
    dense = matrix.toarray() if issparse(matrix) else matrix
    if symmetric:
        values, vectors = eigh(dense, driver="evd")
        return TruncatedSvd(vectors, values, vectors)
    left, values, right = np.linalg.svd(dense, full_matrices=False)
    return TruncatedSvd(left, values, right.T)


def _leading_triplets(training: Training, rank: int, tolerance: float) -> TruncatedSvd:
    """By ARPACK's Lanczos iteration, in no particular order."""
    matrix = training.rescaled_adjacency
    rng = np.random.default_rng(training.seed)
    if not training.space.symmetric:
        left, values, right = svds(matrix, rank, tol=tolerance, rng=rng)
        return TruncatedSvd(left, values, right.T)
    # Newer SciPy draws its restarts, which graphs with few edges need, from this.
    seeded = {"rng": rng} if "rng" in signature(eigsh).parameters else {}
    start = rng.standard_normal(matrix.shape[0])
    values, vectors = eigsh(matrix, rank, v0=start, tol=tolerance, **seeded)
    return TruncatedSvd(vectors, values, vectors)
