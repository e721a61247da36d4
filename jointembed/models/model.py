"""What every model does: embed a block of graphs, and go to and from a Dataset."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import layout, schema
from jointembed.errors import InputError
from jointembed.graphs.blocks import SparseBlock
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.graphs.recorded import recorded_space
from jointembed.graphs.space import PairSpace
from jointembed.reduction import ByGraph


class Embedding(NamedTuple):
    """What a model says of each graph."""

    measures: Measures
    features: ByGraph  # (graph, feature): distances between them are those between fitted graphs
    explained: ByGraph | None = None  # the explained sum of squares, where there is a residual
    loadings: ByGraph | None = None  # (graph, component)
    intercepts: ByGraph | None = None
    effects: ByGraph | None = None  # (graph, vertex), with the sides stacked


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """What the graphs share. A subclass has a field for each of its `VARIABLES`."""

    VARIABLES: ClassVar[dict[str, tuple[str, ...]]]  # as in a Dataset, with their dimensions
    OPTIONAL: ClassVar[dict[str, tuple[str, ...]]] = {}  # the same, for fields that may be None
    ALWAYS_CENTRED: ClassVar[bool] = False  # whether it has a mean graph even without `center`

    vertices: pd.DataFrame  # in the order of the model's arrays
    space: PairSpace
    preparation: Preparation = field(default_factory=Preparation)  # it holds the mean graph

    @abstractmethod
    def embed(self, block: PreparedBlock) -> Embedding:
        """A pass over blocks that `preparation` made."""

    def warnings(self, loadings: np.ndarray | None) -> list[str]:
        """What makes the fitted model hard to read, and what to do about it."""
        return []

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, with_mean: bool = True) -> Self:
        """The model of a fit, or of a regression on one, checked and in its original order.

        What only looks at the components can do without the mean graph, and on any vertices.
        """
        dataset = layout.restored(dataset)
        arrays = {name: checked(dataset, name, *dims) for name, dims in cls.VARIABLES.items()}
        for name, dims in cls.OPTIONAL.items():
            if name in dataset.data_vars:
                arrays[name] = checked(dataset, name, *dims)

        vertices = schema.labels(dataset, "vertex")
        if "target_components" in arrays:
            dataset = dataset.assign_attrs(directed=True)
        space = recorded_space(dataset)
        settings = schema.embedding_settings(dataset)
        mean = None
        if with_mean and (cls.ALWAYS_CENTRED or settings.get("center")):
            mean = _mean_graph(dataset, space)
        preparation = Preparation(diagonal=settings.get("diagonal") == "fit", mean=mean)
        return cls(vertices=vertices, space=space, preparation=preparation, **arrays)

    def variables(self) -> dict[str, tuple]:
        """The dimensions and values of all that `from_dataset` reads."""
        variables: dict[str, tuple] = {}
        for name, dims in (self.VARIABLES | self.OPTIONAL).items():
            if getattr(self, name) is not None:
                variables[name] = dims, getattr(self, name)
        mean = self.preparation.mean
        if mean is not None:
            variables["mean_row"] = "mean_edge", mean.rows
            variables["mean_col"] = "mean_edge", mean.cols
            variables["mean_weight"] = "mean_edge", mean.weights
        return variables

    def to_dataset(self, embedding: Embedding) -> xr.Dataset:
        """The model's variables and the graphs'. Ids and names are the caller's to attach."""
        variables: dict[str, tuple] = {}
        attrs = {}
        if embedding.loadings is not None:
            variables["loadings"] = ("graph", "component"), embedding.loadings
        variables |= self.variables()
        variables["features"] = ("graph", "feature"), embedding.features
        if embedding.explained is not None:
            energy = embedding.measures.energy
            residual = np.maximum(energy - embedding.explained, 0)
            variables["residual"] = "graph", residual
            variables["energy"] = "graph", energy
            attrs["relative_loss"] = float(residual.sum() / (energy.sum() or 1))
        variables["total_weight"] = "graph", embedding.measures.total_weight

        dataset = xr.Dataset(variables, attrs=attrs)
        coords = {"vertex": np.arange(len(self.vertices))}
        for dim in ("component", "feature", "axis"):
            if dim in dataset.dims:
                coords[dim] = np.arange(dataset.sizes[dim]) + 1
        return dataset.assign_coords(coords)


def checked(dataset: xr.Dataset, name: str, *dims: str) -> np.ndarray:
    """A variable's values along `dims`. One that `sel` has taken away counts as of length 1."""
    if name not in dataset.data_vars:
        raise InputError(f"This result has no '{name}'. Give a whole fit, as `embed` made it.")
    variable = dataset[name]
    selected = [dim for dim in dims if dim in variable.coords and dim not in variable.dims]
    if {*variable.dims, *selected} != set(dims) or not np.isfinite(variable.values).all():
        raise InputError(
            f"The fit's '{name}' must be finite numbers by {' and '.join(dims)}, and has been "
            "edited. Give the fit as `embed` made it, or choose from it with `sel`."
        )
    # The last bit of a product depends on the order in memory.
    return np.asarray(variable.expand_dims(selected).transpose(*dims), order="C")


def _mean_graph(dataset: xr.Dataset, space: PairSpace) -> SparseBlock:
    """Its edges name vertices by position, so the vertices must be as they were."""
    rows = checked(dataset, "mean_row", "mean_edge")
    cols = checked(dataset, "mean_col", "mean_edge")
    weights = checked(dataset, "mean_weight", "mean_edge")
    is_whole = layout.has_its_vertices(dataset) and layout.is_whole(dataset, "mean_edge")
    if not is_whole or cols.max(initial=0) >= space.shape[1]:
        raise InputError(
            "This fit subtracts a mean graph, which no longer matches it: vertices or edges were "
            "taken out, or sorted without `position_of_vertex`. Give the whole fit, or embed "
            "graphs that have only the vertices you want."
        )
    return SparseBlock.from_edges(rows, cols, weights, space)
