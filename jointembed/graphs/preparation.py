"""From a loaded block to what a least-squares fit multiplies by: centred, masked and packed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jointembed.graphs.blocks import Block, DenseBlock, GraphSum, SparseBlock
from jointembed.graphs.centring import Centring
from jointembed.graphs.masking import MaskedBlock
from jointembed.graphs.passes import Passes
from jointembed.graphs.products import PackedBlock, PreparedBlock, Vectors
from jointembed.graphs.strip_products import StripBlock
from jointembed.graphs.torch_products import TorchBlock, TorchStripBlock


class PairSums(NamedTuple):
    weights: GraphSum
    missing: GraphSum | None  # how many graphs lack each pair


class MeanGraph(NamedTuple):
    """The edges of the mean graph, in a form that a checkpoint can hold."""

    rows: np.ndarray
    cols: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Preparation:
    """Call it on a block, which it may change, to get a `PreparedBlock`."""

    diagonal: bool = False  # whether self-loops are in the loss
    mean: SparseBlock | None = None  # the graph to subtract
    packed: bool = True  # whether anything with a value for each pair fits in memory
    torch_device: str | None = None

    def __call__(self, block: Block) -> PreparedBlock:
        block, missing = self.observed(block)
        prepared = self._centring(block, missing) if self._centring else self._with_products(block)
        if missing is None:
            return prepared
        return MaskedBlock.of(prepared, block.indicator(missing))

    @property
    def edgewise(self) -> bool:
        """Whether an edge is prepared without the others, so that graphs may come in pieces."""
        return self.mean is None

    def observed(self, block: Block) -> tuple[Block, np.ndarray | None]:
        """The block with 0 at every pair that is not in the loss, and the mask of missing pairs.

        The mask is None if no pair is missing.
        """
        if not self.diagonal:
            # Large sparse blocks are not copied only to drop a few edges.
            block = block.without_self_loops() if self.packed else block.with_zero_loops()
        if not np.isnan(block.weights.max(initial=0)):
            return block, None
        missing = np.isnan(block.weights)
        block.weights[missing] = 0
        return block, missing

    def mean_graph(self, passes: Passes) -> SparseBlock:
        """One pass: each pair's mean over the graphs that have it."""
        sums = passes.over(None, keep=False)(self._pair_sums)
        total = sums.weights.graph().to_sparse()
        n_missing = sums.missing.graph().at(total.pairs) if sums.missing else 0
        return total.with_weights(total.weights / np.maximum(passes.n_graphs - n_missing, 1))

    def centred(self, passes: Passes) -> "Preparation":
        """One step of a fit: this preparation, with the collection's mean graph to subtract."""

        def mean_edges() -> MeanGraph:
            mean = self.mean_graph(passes)
            return MeanGraph(mean.rows, mean.cols, mean.weights)

        rows, cols, weights = passes.step(MeanGraph, mean_edges)
        offsets = np.array([0, len(rows)])
        return replace(self, mean=SparseBlock(offsets, rows, cols, weights, passes.space))

    def mean_products(self, vectors: Vectors) -> np.ndarray:
        """(vertex, k): the mean graph, which there must be, times each vector."""
        assert self._centring
        return self._centring.products(vectors)

    def _pair_sums(self, block: Block) -> PairSums:
        block, missing = self.observed(block)
        if missing is None:
            return PairSums(GraphSum.of(block), None)
        return PairSums(GraphSum.of(block), GraphSum.of(block.indicator(missing)))

    @cached_property
    def _centring(self) -> Centring | None:
        if self.mean is None:
            return None
        # The method of a copy is passed on. This object's own would make a cycle of references,
        # which would keep the mean in memory until a garbage collection.
        return Centring(self.mean, replace(self)._with_products)

    def _with_products(self, block: Block, total_weights: np.ndarray | None = None) -> PackedBlock:
        """The block in float32, with the products that suit its size and the device."""
        with np.errstate(over="ignore"):  # `measure` reports it
            block = block.astype(np.float32)
        dense = isinstance(block, DenseBlock)
        if dense and self.torch_device:
            on_device = TorchBlock if self.packed else TorchStripBlock
            return on_device(block, total_weights, self.torch_device)
        if self.packed:
            return PackedBlock(block, total_weights)
        if dense:
            return StripBlock(block, total_weights)
        from jointembed.graphs.edge_products import EdgeBlock  # Numba is slow to import

        return EdgeBlock(block, total_weights)
