"""Other ways to embed many graphs, for comparison. `solvers.baselines` fits them."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import xarray as xr

from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import PreparedBlock
from jointembed.graphs.space import SymmetricSpace, square_space
from jointembed.graphs.spectra import each_graph, images, laplacian_eigenmaps
from jointembed.models.model import Embedding, Model

_BY_AXIS = ("vertex", "axis")


@dataclass(frozen=True, eq=False, kw_only=True)
class Mase(Model):
    """Multiple adjacency spectral embedding (Arroyo et al., 2021): A_i ≈ V R_i Vᵀ."""

    VARIABLES: ClassVar = {"subspace": _BY_AXIS}

    subspace: np.ndarray

    def embed(self, block: PreparedBlock) -> Embedding:
        """The upper triangle of R_i, weighted so that distances are those between fitted graphs."""
        v, upper = self.subspace, Pairs.all(SymmetricSpace(self.subspace.shape[1]))
        scores = each_graph(block.explicit(), lambda batch: v.T @ images(batch, v))
        scale = np.sqrt(upper.multiplicity, dtype=float)
        return _orthonormal(block, scores[:, *upper.ends] * scale)


@dataclass(frozen=True, eq=False, kw_only=True)
class Omnibus(Model):
    """Levin et al., 2017. Graph i's latent positions are `offset` + A_i `slope`."""

    VARIABLES: ClassVar = {"offset": _BY_AXIS, "slope": _BY_AXIS, "eigenvalue": ("axis",)}

    offset: np.ndarray
    slope: np.ndarray
    eigenvalue: np.ndarray

    def embed(self, block: PreparedBlock) -> Embedding:
        positions = self.offset + each_graph(block.explicit(), partial(images, vectors=self.slope))
        return Embedding(block.measure(), positions.reshape(len(positions), -1))

    def to_dataset(self, embedding: Embedding) -> xr.Dataset:
        """With the features once more, as `positions(graph, vertex, dimension)`."""
        positions = embedding.features.reshape(-1, *self.offset.shape)
        dataset = super().to_dataset(embedding)
        dataset["positions"] = ("graph", "vertex", "dimension"), positions
        return dataset.assign_coords(dimension=dataset["axis"].values)


@dataclass(frozen=True, eq=False, kw_only=True)
class Eigenmap(Model):
    """Laplacian Eigenmap of each graph alone, turned by Procrustes towards the mean graph's."""

    VARIABLES: ClassVar = {"reference": _BY_AXIS}

    reference: np.ndarray

    def embed(self, block: PreparedBlock) -> Embedding:
        """Distances between the features bound the graphs' Procrustes distances from above."""
        maps = each_graph(block.explicit(), partial(laplacian_eigenmaps, self.reference.shape[1]))
        left, _, right = np.linalg.svd(maps.mT @ self.reference)
        return Embedding(block.measure(), (maps @ (left @ right)).reshape(len(maps), -1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Pca(Model):
    """Principal graphs of unit norm, with each graph taken as one long vector."""

    VARIABLES: ClassVar = {
        "principal_row": ("principal_edge",),
        "principal_col": ("principal_edge",),
        "principal_weight": ("principal_edge", "axis"),
        "mean_score": ("axis",),
    }

    principal_row: np.ndarray
    principal_col: np.ndarray
    principal_weight: np.ndarray
    mean_score: np.ndarray  # the mean graph's inner product with each

    def embed(self, block: PreparedBlock) -> Embedding:
        pairs, weights = self._principal_graphs
        return _orthonormal(block, block.columns(pairs) @ weights)

    @cached_property
    def _principal_graphs(self) -> tuple[Pairs, np.ndarray]:
        """The pairs in order, and the weights times the entries that each stands for."""
        pairs = Pairs.of(
            self.principal_row, self.principal_col, square_space(len(self.vertices), self.directed)
        )
        order = np.argsort(pairs.ids)
        return pairs[order], (self.principal_weight * pairs.multiplicity[:, None])[order]


def _orthonormal(block: PreparedBlock, features: np.ndarray) -> Embedding:
    """For features that are coordinates in an orthonormal basis of graphs."""
    return Embedding(block.measure(), features, (features**2).sum(axis=1))
