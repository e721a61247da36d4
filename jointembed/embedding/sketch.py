"""A few pseudo-graphs that stand in for the collection between passes.

With X the table of graphs × pairs and U orthonormal, the rows of UᵀX are graphs whose gain is
at most the collection's, and equal to it wherever U spans the loadings.
"""

from dataclasses import dataclass

import numpy as np

from jointembed.blocks.pairs import unpack
from jointembed.embedding.problems import Stack

# A new direction shorter than this would magnify the float32 rounding in its graph.
_SHORTEST_SQUARED = 1e-7


@dataclass(frozen=True, eq=False)
class Sketch:
    """Mixes of graphs, newest first; the last is the mean. They come in sets of `width`."""

    mixes: np.ndarray  # (graph, mix)
    graphs: np.ndarray  # (mix, pair): mixesᵀ X
    n_vertices: int

    def stack(self, width: int, scale: float, centred: bool) -> Stack:
        """The pseudo-graphs, divided by `scale`."""
        transform = _orthonormaliser(self.mixes.T @ self.mixes, width)
        packed = (transform.T / scale) @ self.graphs
        mean_mix = self.mixes.mean(axis=0) @ transform
        return Stack(unpack(packed.astype(np.float32), self.n_vertices), mean_mix * (not centred))


def first_mixes(n_graphs: int, d: int, seed: int) -> np.ndarray:
    """Random mixes and the mean; or, of no more graphs than a sketch holds, each one."""
    if holds_all(n_graphs, d):
        return np.eye(n_graphs)
    signs = np.random.default_rng(seed).integers(0, 2, (n_graphs, d)) * 2.0 - 1
    return np.hstack([signs, np.ones((n_graphs, 1))]) / 2 ** round(np.log2(n_graphs) / 2)


def holds_all(n_graphs: int, d: int) -> bool:
    return n_graphs <= 4 * d


def whitener(loadings: np.ndarray) -> np.ndarray:
    """Takes loadings like these to nearly orthonormal mixes, which float32 keeps apart."""
    values, vectors = np.linalg.eigh(loadings.T @ loadings)
    return vectors / np.sqrt(np.maximum(values, 1e-10 * values[-1] or 1.0))


def _orthonormaliser(gram: np.ndarray, width: int) -> np.ndarray:
    """T such that mixes·T is orthonormal. Earlier sets keep their span whole."""
    lengths = np.sqrt(gram.diagonal())
    candidates = np.diag(1 / np.where(lengths > 0, lengths, 1))
    basis = candidates[:, :0]
    for start in range(0, len(gram), width):
        fresh = candidates[:, start : start + width]
        for _ in range(2):
            fresh = fresh - basis @ (basis.T @ gram @ fresh)
        values, vectors = np.linalg.eigh(fresh.T @ gram @ fresh)
        kept = values > _SHORTEST_SQUARED
        basis = np.hstack([basis, fresh @ vectors[:, kept] / np.sqrt(values[kept])])
    return basis
