"""Other ways to embed many graphs, for comparison. `solvers.baselines` fits them."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import xarray as xr

from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import PreparedBlock
from jointembed.graphs.space import SymmetricSpace
from jointembed.graphs.spectra import each_graph, images, laplacian_eigenmaps
from jointembed.models.model import Embedding, Model

_BY_AXIS = ("vertex", "axis")


@dataclass(frozen=True, eq=False, kw_only=True)
class Mase(Model):
    """Multiple adjacency spectral embedding (Arroyo et al., 2021): A_i ≈ V R_i Vᵀ."""

    VARIABLES: ClassVar = {"subspace": _BY_AXIS}

    subspace: np.ndarray  # V, with orthonormal columns

    def embed(self, block: PreparedBlock) -> Embedding:
        """The upper triangle of R_i = Vᵀ A_i V, with √2 on the entries that stand for two."""
        basis = self.subspace
        scores = each_graph(block.explicit(), lambda batch: basis.T @ images(batch, basis))
        triangle = Pairs.all(SymmetricSpace(basis.shape[1]))
        rows, cols = triangle.ends
        features = scores[:, rows, cols] * np.sqrt(triangle.multiplicity, dtype=float)
        return _in_orthonormal_basis(block, features)


@dataclass(frozen=True, eq=False, kw_only=True)
class Omnibus(Model):
    """Omnibus embedding (Levin et al., 2017). Graph i's positions are `offset` + A_i `slope`."""

    VARIABLES: ClassVar = {"offset": _BY_AXIS, "slope": _BY_AXIS, "eigenvalue": ("axis",)}

    offset: np.ndarray
    slope: np.ndarray
    eigenvalue: np.ndarray  # of the omnibus matrix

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
    """The Laplacian eigenmap of each graph alone, rotated towards the mean graph's."""

    VARIABLES: ClassVar = {"reference": _BY_AXIS}

    reference: np.ndarray  # the mean graph's eigenmap

    def embed(self, block: PreparedBlock) -> Embedding:
        """Orthogonal Procrustes: a map X is rotated by U Vᵀ, from the SVD U S Vᵀ of Xᵀ `reference`.

        Distances between the features bound the graphs' Procrustes distances from above.
        """
        maps = each_graph(block.explicit(), partial(laplacian_eigenmaps, self.reference.shape[1]))
        left, _, right = np.linalg.svd(maps.mT @ self.reference)
        rotated = maps @ (left @ right)
        return Embedding(block.measure(), rotated.reshape(len(maps), -1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Pca(Model):
    """Principal graphs of unit norm, with each centred graph taken as one long vector."""

    VARIABLES: ClassVar = {
        "principal_row": ("principal_edge",),
        "principal_col": ("principal_edge",),
        "principal_weight": ("principal_edge", "axis"),
    }
    ALWAYS_CENTRED: ClassVar = True

    principal_row: np.ndarray
    principal_col: np.ndarray
    principal_weight: np.ndarray

    def embed(self, block: PreparedBlock) -> Embedding:
        pairs, weights = self._principal_graphs
        return _in_orthonormal_basis(block, block.columns(pairs) @ weights)

    @cached_property
    def _principal_graphs(self) -> tuple[Pairs, np.ndarray]:
        """The pairs in order, and the weights times the entries that each stands for."""
        pairs = Pairs.of(self.principal_row, self.principal_col, self.space)
        order = np.argsort(pairs.ids)
        return pairs[order], (self.principal_weight * pairs.multiplicity[:, None])[order]


def _in_orthonormal_basis(block: PreparedBlock, features: np.ndarray) -> Embedding:
    """Features that are coordinates in an orthonormal basis of graphs explain their own squares."""
    return Embedding(block.measure(), features, explained=(features**2).sum(axis=1))
