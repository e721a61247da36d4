"""Multiple adjacency spectral embedding (Arroyo et al., 2021): A_i ≈ V R_i Vᵀ."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from jointembed.blocks import Block
from jointembed.blocks.pairs import multiplicity
from jointembed.blocks.spectra import each_graph, eigenpairs, images
from jointembed.embedding.baselines.eigensolver import leading_eigenvectors
from jointembed.embedding.data import Data
from jointembed.embedding.preparation import Preparation
from jointembed.runner import Tally


def learn(data: Data, d: int, seed: int) -> xr.Dataset:
    """V spans the leading directions of all the graphs' own spectral embeddings."""
    n = data.graphs.n_vertices
    # These blocks hold n·d float64 values a graph, however sparse the graphs were.
    sized = replace(data.graphs, n_edges=len(data.graphs) * n * d * 8 // 12)
    passes = sized.passes(partial(_own_embeddings, data.preparation, d))
    subspace, converged = leading_eigenvectors(
        lambda vectors: passes(partial(_apply, vectors)).sums["image"], n, d, seed
    )
    data.passes.count += passes.count
    return xr.Dataset({"subspace": (("vertex", "axis"), subspace)}, attrs={"converged": converged})


def features(shared: xr.Dataset, block: Block) -> np.ndarray:
    """The upper triangle of R_i, weighted so that distances are those between fitted graphs."""
    subspace = shared["subspace"].values
    scores = each_graph(block, lambda batch: subspace.T @ images(batch, subspace))
    rows, cols = np.triu_indices(subspace.shape[1])
    return scores[:, rows, cols] * np.sqrt(multiplicity(rows, cols), dtype=float)


def _own_embeddings(preparation: Preparation, d: int, block: Block) -> np.ndarray:
    """(graph · d, vertex): each graph's eigenvectors, scaled by the roots of their values."""

    def embed(batch: Any) -> np.ndarray:
        values, vectors = eigenpairs(batch, d, by_magnitude=True)
        return np.sqrt(np.abs(values))[:, :, None] * vectors.mT

    return each_graph(preparation(block).block, embed).reshape(-1, block.n_vertices)


def _apply(vectors: np.ndarray, embeddings: np.ndarray) -> Tally:
    return Tally({"image": embeddings.T @ (embeddings @ vectors)})
