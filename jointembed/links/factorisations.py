"""`svd` and `nmf`: low-rank reconstructions of one graph's training matrix."""

import numpy as np

from jointembed.blocks.spectra import eigenpairs
from jointembed.links.prediction import Prediction
from jointembed.links.split import Training

_FULL_DECOMPOSITION_VERTICES = 128  # up to here, finding every eigenvector is quicker
_NMF_SWEEPS = 60


def spectrum(training: Training, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of greatest size, and their vectors: the truncated SVD with its signs."""
    matrix = training.matrix
    if training.n_vertices <= _FULL_DECOMPOSITION_VERTICES:
        matrix = matrix[None]
    values, vectors = eigenpairs(matrix, rank, by_magnitude=True)
    return values[0], vectors[0]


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
