"""From stored blocks to what a fit sees: weights transformed, centred, and masked."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block, DenseBlock, GraphSum, SparseBlock
from jointembed.graphs.centring import Centring
from jointembed.graphs.masking import MaskedBlock
from jointembed.graphs.passes import Passes
from jointembed.graphs.products import PackedBlock, PreparedBlock, TorchBlock, Vectors
from jointembed.graphs.strip_products import StripBlock


class PairSums(NamedTuple):
    weights: GraphSum
    missing: GraphSum | None  # how many graphs lack each pair


class MeanGraph(NamedTuple):
    rows: np.ndarray
    cols: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Preparation:
    """Call it on a stored block, which it may change, to get a `PreparedBlock`."""

    weights: str = "raw"
    diagonal: bool = False  # whether self-loops are in the loss
    mean: SparseBlock | None = None  # the graph to subtract
    packed: bool = True  # whether anything with a value for each pair fits in memory
    torch_device: str | None = None

    def __call__(self, block: Block) -> PreparedBlock:
        block, missing = self.observed(block)
        prepared = self._centring(block, missing) if self._centring else self._pack(block)
        return prepared if missing is None else MaskedBlock.of(prepared, block.indicator(missing))

    @property
    def edgewise(self) -> bool:
        """Whether an edge is prepared without the others, so that graphs may come in pieces."""
        return self.weights != "rank" and self.mean is None

    def observed(self, block: Block) -> tuple[Block, np.ndarray | None]:
        """The transformed weights with 0 at missing pairs, and the marks of those if any."""
        if not self.diagonal:
            block = block.without_self_loops() if self.packed else block.with_zero_loops()
        block = transform_weights(block, self.weights)
        if not np.isnan(block.weights.max(initial=0)):
            return block, None
        missing = np.isnan(block.weights)
        block.weights[missing] = 0
        return block, missing

    def pair_sums(self, block: Block) -> PairSums:
        """A pass over stored blocks."""
        block, missing = self.observed(block)
        lacking = None if missing is None else GraphSum.of(block.indicator(missing))
        return PairSums(GraphSum.of(block), lacking)

    def mean_graph(self, passes: Passes) -> SparseBlock:
        """One pass: each pair's mean over the graphs that have it."""
        sums = passes.over(None, keep=False)(self.pair_sums)
        total = sums.weights.graph().to_sparse()
        lacking = sums.missing.graph().at(total.pairs) if sums.missing else 0
        return total.with_weights(total.weights / np.maximum(passes.n_graphs - lacking, 1))

    def centred(self, passes: Passes) -> "Preparation":
        """One step of a fit: this preparation, with the collection's mean graph to subtract."""

        def edges() -> MeanGraph:
            mean = self.mean_graph(passes)
            return MeanGraph(mean.rows, mean.cols, mean.weights)

        rows, cols, weights = passes.step(MeanGraph, edges)
        offsets, shape = np.array([0, len(rows)]), (passes.n_vertices, passes.directed)
        return replace(self, mean=SparseBlock(offsets, rows, cols, weights, *shape))

    def mean_products(self, vectors: Vectors) -> np.ndarray:
        """(vertex, k): the mean graph, which there must be, times each vector."""
        assert self._centring
        return self._centring.products(vectors)

    @cached_property
    def _centring(self) -> Centring | None:
        # A copy packs, since a cycle would keep the mean in memory until a garbage collection.
        return None if self.mean is None else Centring(self.mean, replace(self)._pack)

    def _pack(self, block: Block, total_weights: np.ndarray | None = None) -> PackedBlock:
        with np.errstate(over="ignore"):  # `measure` reports it
            block = block.astype(np.float32)
        dense = isinstance(block, DenseBlock)
        if dense and self.torch_device:
            return TorchBlock(block, total_weights, self.torch_device)
        if self.packed:
            return PackedBlock(block, total_weights)
        if dense:
            return StripBlock(block, total_weights)
        from jointembed.graphs.edge_products import EdgeBlock  # Numba is slow to import

        return EdgeBlock(block, total_weights)


def transform_weights(block: Block, name: str) -> Block:
    """Apply `raw`, `log`, `binary` or `rank`, perhaps in place. Zero and NaN stay as they are."""
    weights = block.weights
    if name == "log":
        if (weights < 0).any():
            raise InputError(
                f"--weights log needs weights of 0 or more, but there is {np.nanmin(weights):g}. "
                "Use raw or rank weights for signed graphs."
            )
        np.log1p(weights, out=weights)
    elif name == "binary":
        np.abs(np.sign(weights, out=weights), out=weights)
    return block.map_graphs(_ranked) if name == "rank" else block


def _ranked(weights: np.ndarray) -> np.ndarray:
    """In each graph, an edge's rank by magnitude over (edges + 1), with its sign kept."""
    from scipy.stats import rankdata

    sizes = np.nan_to_num(np.abs(weights))
    absent = (sizes == 0).sum(axis=-1, keepdims=True)
    ranks = (rankdata(sizes, axis=-1) - absent) / (weights.shape[-1] - absent + 1)
    return (np.sign(weights) * np.abs(ranks)).astype(weights.dtype)
