"""`--weights`: transforms of each graph's weights, which mean the same in every verb.

To add one, write a function from a block to a block, and give it an entry in `TRANSFORMS`.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from jointembed.errors import InputError
from jointembed.features.feature_map import FeatureMap

if TYPE_CHECKING:
    import xarray as xr

    from jointembed.graphs import Graphs
    from jointembed.graphs.blocks import Block

# No correlation is larger than this, even after rounding.
LARGEST_CORRELATION = 1.001
# Fisher's z of ±1 is infinite, so a correlation counts as at most this.
_STRONGEST_CORRELATION = 0.9999
# The identity's share in the matrix whose logarithm is taken. With much less, the smallest
# eigenvalues, which are mostly noise, would decide the result.
_SHRINKAGE = 0.3
# A matrix logarithm takes time as the cube of the vertices, and memory as their square.
MOST_LOG_VERTICES = 8192


@dataclass(frozen=True)
class Transform:
    """One choice of `--weights`."""

    # It may change the block that it is given, and `Block.map_graphs` takes it a graph at a time.
    # A weight of NaN is a missing pair, and must stay NaN. A sparse block lists only its edges,
    # so a weight of 0 must stay 0, unless the entry says that it `adds_edges`.
    function: Callable[[Block], Block]
    description: str  # as a report's methods name the transformed weights
    unit: str  # as it follows "effects are in"
    _: KW_ONLY
    adds_edges: bool = False  # whether a pair without an edge may get one
    costly: bool = False  # whether it is too slow to be repeated in every fold
    # Each default below is safe for any function. Saying more makes work quicker or wording surer.
    edgewise: bool = False  # whether an edge's new weight depends on nothing but its own weight
    linear: bool = False  # whether doubling every weight doubles the result
    keeps_scale: bool = True  # whether the result may depend on the units of the weights
    steady: bool = False  # whether more noise leaves the mean of the result about where it is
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


def _share(block: Block) -> Block:
    """√(|w| / Σ |w|), with the sign of w. Distances between graphs are then Hellinger's."""

    def root_of_share(weights: np.ndarray) -> np.ndarray:
        totals = np.nansum(np.abs(weights), axis=-1, keepdims=True, dtype=float)
        roots = np.sqrt(np.abs(weights) / np.where(totals > 0, totals, 1))
        return (np.sign(weights) * roots).astype(weights.dtype)

    return block.map_graphs(root_of_share)


def _fisher(block: Block) -> Block:
    """arctanh(r), whose noise is about the same for weak and for strong correlations."""
    _require_correlations(block, "fisher")
    return block.with_weights(
        np.arctanh(block.weights.clip(-_STRONGEST_CORRELATION, _STRONGEST_CORRELATION))
    )


def _inverse_fisher(block: Block) -> Block:
    """tanh(z): the correlations, from Fisher's z."""
    return block.with_weights(np.tanh(block.weights))


def _matrix_log(block: Block) -> Block:
    """log(0.7 C + 0.3 I) of each correlation matrix C: the tangent space at the identity.

    Correlations share much of their noise, and the logarithm takes most of that out. C is often
    singular, and rounding leaves it some negative eigenvalues, which count as 0.
    """
    _require_correlations(block, "matrix-log")
    space = block.space
    if not space.symmetric or space.n_vertices > MOST_LOG_VERTICES:
        raise InputError(
            f"--weights matrix-log is for undirected graphs of up to {MOST_LOG_VERTICES:,} "
            "vertices. Choose fisher or raw."
        )
    dense = block.to_dense()
    for weights in dense.weights:
        is_missing = np.isnan(weights)
        correlations = space.unpack(np.where(is_missing, 0, weights))
        np.fill_diagonal(correlations, 1)
        values, vectors = np.linalg.eigh(correlations)
        logarithms = np.log((1 - _SHRINKAGE) * values.clip(min=0) + _SHRINKAGE)
        logarithm = vectors * logarithms @ vectors.T
        weights[:] = np.where(is_missing, np.nan, logarithm[space.all_ends()])
    dense = dense.without_self_loops()
    return dense if dense is block else dense.to_sparse()


def _z_matrix_log(block: Block) -> Block:
    return _matrix_log(_inverse_fisher(block))


def _require_correlations(block: Block, name: str) -> None:
    largest = np.fmax.reduce(np.abs(block.weights), axis=None, initial=0)
    if largest > LARGEST_CORRELATION:
        raise InputError(
            f"The {name} transform takes correlations, but these graphs have a weight of size "
            f"{largest:.4g}. Check their units, or choose other --weights."
        )


TRANSFORMS = {
    "raw": Transform(
        _raw, "untransformed weights", "weight", edgewise=True, linear=True, steady=True
    ),
    "log": Transform(_log, "log(1 + w) weights", "log weight", edgewise=True),
    "binary": Transform(
        _binary,
        "binarised weights",
        "binary weight",
        edgewise=True,
        keeps_scale=False,
        counts_edges=True,
    ),
    "rank": Transform(
        _rank, "rank-transformed weights", "rank weight", keeps_scale=False, counts_edges=True
    ),
    "share": Transform(
        _share, "square roots of each weight's share of its graph", "root share", keeps_scale=False
    ),
    "fisher": Transform(
        _fisher, "Fisher-transformed correlations", "Fisher's z", edgewise=True, steady=True
    ),
    "matrix-log": Transform(
        _matrix_log,
        "matrix logarithms of the correlations",
        "matrix-log weight",
        adds_edges=True,
        costly=True,
    ),
    # For graphs that hold Fisher's z.
    "inverse-fisher": Transform(
        _inverse_fisher, "correlations from Fisher's z", "correlation", edgewise=True, steady=True
    ),
    "z-matrix-log": Transform(
        _z_matrix_log,
        "matrix logarithms of the correlations from Fisher's z",
        "matrix-log weight",
        adds_edges=True,
        costly=True,
    ),
}
AUTO = "auto"  # the analyses then choose, as `weightings` describes

# The type of the option. A type checker cannot read the table, so it is told less.
if TYPE_CHECKING:
    WeightsName = str
    WeightsOrAuto = str
else:
    WeightsName = Literal[*TRANSFORMS]
    WeightsOrAuto = Literal[AUTO, *TRANSFORMS]
WEIGHTS_HELP = "Transform of the edge weights: log suits counts, and matrix-log correlations."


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
