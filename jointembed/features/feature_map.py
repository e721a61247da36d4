"""The one interface by which graphs are transformed, for every verb."""

# The options of the verbs read the table in `weights`, so these two modules load no slow library.
from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Generic, Self, TypeVar

if TYPE_CHECKING:
    import xarray as xr

    from jointembed.graphs import Graphs

Output = TypeVar("Output")


class FeatureMap(ABC, Generic[Output]):
    """Something that is learnt from training graphs, and then applied to any graphs.

    | Map            | Learns                               | Makes of the graphs        |
    |----------------|--------------------------------------|----------------------------|
    | `WeightMap`    | Nothing                              | Graphs with other weights  |
    | `EmbeddingMap` | A model, such as a Joint Embedding   | A short vector for each    |
    | `KernelMap`    | How to standardise and whiten pairs  | Their kernel with a few    |

    The other two maps begin with a `WeightMap`. Since that learns nothing, cross-validation applies
    it once, and fits only the rest again in each fold.

    A map never changes: `fit` gives a new one.
    """

    @abstractmethod
    def fit(self, graphs: Graphs) -> Self:
        """The map that these training graphs teach."""

    @abstractmethod
    def transform(self, graphs: Graphs) -> Output:
        """What the graphs become. They must have the training graphs' vertices, in that order."""

    @abstractmethod
    def to_dataset(self) -> xr.Dataset:
        """All that `from_dataset` needs, as variables and attributes that a result can hold."""

    @classmethod
    @abstractmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """The map that a result holds."""
