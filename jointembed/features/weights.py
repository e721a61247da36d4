"""`--weights`: transforms of each graph's weights, which mean the same in every verb.

To add one, write a function from a block to a block, and give it an entry in `TRANSFORMS`.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from jointembed.features.feature_map import FeatureMap

if TYPE_CHECKING:
    import xarray as xr

    from jointembed.graphs import Graphs
    from jointembed.graphs.blocks import Block


@dataclass(frozen=True)
class Transform:
    """One choice of `--weights`."""

    # It may change the block that it is given, and `Block.map_graphs` takes it a graph at a time.
    # A weight of NaN is a missing pair, and must stay NaN. A sparse block lists only its edges,
    # so a weight of 0 must stay 0.
    function: Callable[[Block], Block]
    description: str  # as a report's methods name the transformed weights
    _: KW_ONLY
    # Each default below is safe for any function. Saying more makes work quicker or wording surer.
    edgewise: bool = False  # whether an edge's new weight depends on nothing but its own weight
    linear: bool = False  # whether doubling every weight doubles the result
    keeps_scale: bool = True  # whether the result may depend on the units of the weights
    counts_edges: bool = False  # whether the total of positive weights only tells their number


def _raw(block: Block) -> Block:
    return block


def _log(block: Block) -> Block:
    """log(1 + w). A negative weight keeps its sign, and becomes −log(1 + |w|)."""
    weights = block.weights
    if (weights < 0).any():
        return block.with_weights(np.copysign(np.log1p(np.abs(weights)), weights))
    np.log1p(weights, out=weights)  # in place, since one graph may fill much of a worker
    return block


def _binary(block: Block) -> Block:
    """1 for every edge, whatever its weight or its sign."""
    np.sign(block.weights, out=block.weights)
    np.abs(block.weights, out=block.weights)
    return block


def _rank(block: Block) -> Block:
    """An edge's rank by size within its graph, over (edges + 1), with its sign kept."""
    from scipy.stats import rankdata  # slow to import

    def ranked(weights: np.ndarray) -> np.ndarray:
        sizes = np.nan_to_num(np.abs(weights))
        # Pairs without an edge take the lowest ranks, which are not counted.
        n_absent = (sizes == 0).sum(axis=-1, keepdims=True)
        n_edges = weights.shape[-1] - n_absent
        ranks = (rankdata(sizes, axis=-1) - n_absent) / (n_edges + 1)
        return (np.sign(weights) * np.abs(ranks)).astype(weights.dtype)

    return block.map_graphs(ranked)


TRANSFORMS = {
    "raw": Transform(_raw, "untransformed weights", edgewise=True, linear=True),
    "log": Transform(_log, "log(1 + w) weights", edgewise=True),
    "binary": Transform(
        _binary, "binarised weights", edgewise=True, keeps_scale=False, counts_edges=True
    ),
    "rank": Transform(_rank, "rank-transformed weights", keeps_scale=False, counts_edges=True),
}

# The type of the option. A type checker cannot read the table, so it is told less.
if TYPE_CHECKING:
    WeightsName = str
else:
    WeightsName = Literal[*TRANSFORMS]
WEIGHTS_HELP = "Transform of the edge weights; log is log(1 + |w|), with the sign of w."


@dataclass(frozen=True)
class WeightMap(FeatureMap["Graphs"]):
    """One of the `TRANSFORMS`. It learns nothing, since each graph is transformed on its own.

    Examples
    --------
    >>> counts = je.as_graphs(np.array([[[0, 3], [3, 0]], [[0, -3], [-3, 0]]]))
    >>> WeightMap("log").transform(counts).to_xarray().values[:, 0, 1].round(2).tolist()
    [1.39, -1.39]
    """

    name: str = "raw"
    self_loops: bool = False  # whether self-loops will be used, and so count among the edges

    @property
    def keeps_scale(self) -> bool:
        return TRANSFORMS[self.name].keeps_scale

    @property
    def linear(self) -> bool:
        return TRANSFORMS[self.name].linear

    def fit(self, graphs: Graphs) -> Self:
        return self

    def transform(self, graphs: Graphs) -> Graphs:
        """The same collection, whose blocks are transformed as they are loaded."""
        if TRANSFORMS[self.name].edgewise:
            return graphs.transformed_edgewise(self.transform_block)
        return graphs.transformed(self.transform_block)

    def transform_block(self, block: Block) -> Block:
        """The transformed block, for which the given one may be changed."""
        transform = TRANSFORMS[self.name]
        if not (transform.edgewise or self.self_loops):
            block = block.with_zero_loops()  # or they would sway the weights of other edges
        return transform.function(block)

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr  # slow to import

        settings = {"weights": self.name, "diagonal": "fit" if self.self_loops else "ignore"}
        return xr.Dataset(attrs={"settings": json.dumps(settings)})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """The map of a fit, or of an analysis of a fit, which its settings name."""
        from jointembed import schema  # it loads xarray

        settings = schema.embedding_settings(dataset)
        return cls(settings.get("weights", "raw"), settings.get("diagonal") == "fit")
