"""The omnibus embedding (Levin et al., 2017), without its mn × mn matrix of (A_i + A_j) / 2.

With Ā the mean graph and Q the mean of (A_i − Ā)², that matrix has the eigenvalues mμ where
μ² a = μ Ā a + Q a / 4, and graph i's part of the eigenvector is a + (A_i − Ā) a / 2μ.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from jointembed.blocks import Block
from jointembed.blocks.spectra import SMALL_VERTICES, batches, each_graph, eigenpairs, images
from jointembed.embedding.data import Data
from jointembed.embedding.objective import with_fixed_signs
from jointembed.embedding.preparation import Prepared
from jointembed.runner import Tally

# Takes vectors V to Ā V and to the mean of A_i² V.
Moments = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def learn(data: Data, d: int, seed: int) -> xr.Dataset:
    """Graph i's latent positions are `offset` + A_i `slope`."""
    n = data.graphs.n_vertices

    def moments(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = data.passes(partial(_moments, vectors)).sums
        return sums["first"] / len(data.graphs), sums["second"] / len(data.graphs)

    small = n <= max(SMALL_VERTICES, 2 * d)
    values, vectors = (
        _solve_whole(moments, n, d) if small else _solve_by_passes(moments, n, d, seed)
    )
    vectors = with_fixed_signs(vectors)
    first, second = moments(vectors)
    spread = np.maximum((vectors * second - first**2).sum(axis=0), 0)  # aᵀ Q a
    lengths = np.sqrt(4 * values**2 * (vectors**2).sum(axis=0) + spread)
    carries = np.abs(values) > 1e-9 * np.abs(values).max()
    scales = np.divide(np.sqrt(np.abs(values)), lengths, out=np.zeros(d), where=carries)
    scales *= np.sign(values)
    variables = {
        "offset": (("vertex", "axis"), (2 * values * vectors - first) * scales),
        "slope": (("vertex", "axis"), vectors * scales),
        "eigenvalue": ("axis", len(data.graphs) * values),
    }
    return xr.Dataset(variables, attrs={"converged": True})


def features(shared: xr.Dataset, block: Block) -> np.ndarray:
    positions = each_graph(block, partial(images, vectors=shared["slope"].values))
    return (positions + shared["offset"].values).reshape(len(block), -1)


def _moments(vectors: np.ndarray, prepared: Prepared) -> Tally:
    first, second = np.zeros_like(vectors), np.zeros_like(vectors)
    for batch in batches(prepared.block):
        once = images(batch, vectors)
        first += once.sum(axis=0)
        second += images(batch, once if batch.ndim == 3 else once[0]).sum(axis=0)
    return Tally({"first": first, "second": second})


def _solve_whole(moments: Moments, n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    mean, second = moments(np.eye(n))
    variances, axes = np.linalg.eigh(second - mean @ mean)
    root = (axes * np.sqrt(variances.clip(min=0))) @ axes.T
    reduced = np.block([[mean, root / 2], [root / 2, np.zeros((n, n))]])
    values, vectors = eigenpairs(reduced[None], d, by_magnitude=True)
    return values[0], vectors[0, :n]


def _solve_by_passes(moments: Moments, n: int, d: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.sparse.linalg import LinearOperator, eigs

    guess = np.random.default_rng(seed).standard_normal((2, n))
    scale = np.sqrt(np.linalg.norm(moments(guess.T)[1]) / np.linalg.norm(guess))

    def multiply(stacked: np.ndarray) -> np.ndarray:
        # With graph i's part written x + A_i y, the omnibus matrix acts on (x, y) like this.
        x, y = stacked.reshape(2, n)
        first, second = moments(np.column_stack([x, y]))
        return (
            np.concatenate([first[:, 0] / scale + second[:, 1] / scale**2, x + first[:, 1] / scale])
            / 2
        )

    operator = LinearOperator((2 * n, 2 * n), multiply, dtype=float)
    values, vectors = eigs(operator, d, v0=guess.ravel(), tol=1e-8)
    order = np.argsort(-np.abs(values))
    return scale * values.real[order], vectors.real[n:, order]
