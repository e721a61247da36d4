"""`svd` and `nmf`: low-rank reconstructions of one graph's training matrix."""

from inspect import signature

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import issparse
from scipy.sparse.linalg import eigsh

from jointembed.links.prediction import Prediction
from jointembed.links.split import Training

_FULL_DECOMPOSITION_VERTICES = 128  # up to here, finding every eigenvector is quicker
_NMF_SWEEPS = 60


def spectrum(
    training: Training, rank: int, tolerance: float = 1e-4
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of greatest size, and their vectors: the truncated SVD with its signs."""
    matrix, n = training.matrix, training.n_vertices
    if n <= max(_FULL_DECOMPOSITION_VERTICES, 2 * rank):
        values, vectors = eigh(matrix.toarray() if issparse(matrix) else matrix, driver="evd")
    else:
        rng = np.random.default_rng(training.seed)
        # Newer SciPy draws its restarts, which graphs with few edges need, from this.
        seeded = {"rng": rng} if "rng" in signature(eigsh).parameters else {}
        values, vectors = eigsh(matrix, rank, v0=rng.standard_normal(n), tol=tolerance, **seeded)
    order = np.argsort(-np.abs(values), kind="stable")[:rank]
    return values[order], vectors[:, order]


def svd(training: Training, rank: int) -> Prediction:
    """Negative eigenvalues stay negative, as graphs with more edges between groups need."""
    values, vectors = spectrum(training, rank)
    return Prediction(vectors * values, vectors, embedding=vectors * np.sqrt(np.abs(values)))


def nmf(training: Training, rank: int) -> Prediction:
    """Scores are the symmetrised WH. WWᵀ would be wrong: W and H differ, if only in scale."""
    from sklearn.decomposition import non_negative_factorization

    w, h, _ = non_negative_factorization(
        training.matrix,
        n_components=rank,
        init="nndsvda",
        max_iter=_NMF_SWEEPS,
        tol=0,
        random_state=int(training.seed.generate_state(1)[0]),
    )
    return Prediction(np.hstack([w, h.T]) / 2, np.hstack([h.T, w]), embedding=w)
