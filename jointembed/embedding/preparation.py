"""From stored blocks to what the loss sees: weights transformed, centred, and gaps set aside."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from jointembed.blocks import Block, DenseBlock, SparseBlock
from jointembed.blocks.device import TorchProducts
from jointembed.blocks.gaps import Gaps
from jointembed.blocks.pairs import pair_vertices
from jointembed.blocks.products import BlockProducts, PackedProducts
from jointembed.blocks.totals import (
    EdgeSum,
    energies,
    graph_sum,
    inner_products,
    total_weights,
    weights_at,
)
from jointembed.blocks.weights import transform_weights, without_self_loops
from jointembed.errors import InputError
from jointembed.graphs import Graphs
from jointembed.runner import Tally

# Products are float32, whose range ends near 1e±38.
LARGEST_WEIGHT = 1e30


@dataclass(frozen=True, eq=False)
class Operands:
    """What the loss needs of a block. Its gaps hold the value that centring takes to zero."""

    products: BlockProducts
    gaps: Gaps | None
    nbytes: int


@dataclass(frozen=True, eq=False)
class Prepared(Operands):
    block: Block


@dataclass(frozen=True, eq=False)
class Preparation:
    """Dense blocks subtract the mean graph. Sparse ones would fill up, so the solver does it."""

    weights: str = "raw"
    diagonal: bool = False  # whether self-loops are in the loss
    mean: SparseBlock | None = None
    packed: bool = True  # whether anything with a value for each pair fits in memory
    torch_device: str | None = None

    def __call__(self, block: Block) -> Prepared:
        block, gaps = self.observed(block)
        if self.mean is not None:
            block = self._centred(block, gaps, self.mean)
        with np.errstate(over="ignore"):  # `measure` reports it
            block = replace(block, weights=block.weights.astype(np.float32, copy=False))
        nbytes = block.nbytes + (gaps.nbytes if gaps else 0)
        return Prepared(self.products(block), gaps, nbytes, block)

    def operands(self, block: Block) -> Operands:
        """Lets go of the block, since products on large sparse graphs hold their own copy."""
        prepared = self(block)
        return Operands(prepared.products, prepared.gaps, prepared.nbytes)

    def observed(self, block: Block) -> tuple[Block, Gaps | None]:
        """The transformed weights, with zeros in the gaps."""
        if not self.diagonal:
            block = without_self_loops(block)
        block = transform_weights(block, self.weights)
        if not np.isnan(block.weights.max(initial=0)):
            return block, None
        missing = np.isnan(block.weights)
        block.weights[missing] = 0
        table = (
            sp.csr_array(missing) if isinstance(block, DenseBlock) else block.only(missing).table()
        )
        return block, Gaps.of(table, block.n_vertices)

    def _centred(self, block: Block, gaps: Gaps | None, mean: SparseBlock) -> Block:
        if isinstance(block, DenseBlock):
            np.subtract(block.weights, self.packed_mean, out=block.weights)
            if gaps:
                graphs, columns = gaps.mask.nonzero()
                block.weights[graphs, gaps.pairs[columns]] = 0
        elif gaps:
            lacks = sp.csr_array(
                (gaps.mask.data, gaps.pairs[gaps.mask.indices], gaps.mask.indptr),
                block.table().shape,
            )
            lacks.data = weights_at(mean, *pair_vertices(lacks.indices, block.n_vertices))
            return SparseBlock.from_table(block.table() + lacks, block.n_vertices)
        return block

    @cached_property
    def packed_mean(self) -> np.ndarray:
        assert self.mean is not None
        return self.mean.to_dense().weights[0]

    def products(self, block: Block) -> BlockProducts:
        if self.torch_device and isinstance(block, DenseBlock):
            return TorchProducts.upload(block.weights, self.torch_device)
        if self.packed or isinstance(block, DenseBlock):
            return PackedProducts(block.table())
        from jointembed.blocks.edge_products import EdgeProducts  # Numba is slow to import

        return EdgeProducts.of(block)


def mean_graph(graphs: Graphs, preparation: Preparation) -> SparseBlock:
    """One pass: each pair's mean over the graphs that have it."""
    sums = graphs.passes(keep=False)(_SumBlock(preparation)).sums
    total = sums["total"]
    n = graphs.n_vertices
    mean = total.graph() if isinstance(total, EdgeSum) else DenseBlock(total[None], n).to_sparse()
    lacking = weights_at(sums["gaps"].graph(), mean.rows, mean.cols) if "gaps" in sums else 0
    return replace(mean, weights=mean.weights / np.maximum(len(graphs) - lacking, 1))


@dataclass(frozen=True)
class _SumBlock:
    preparation: Preparation

    def __call__(self, block: Block) -> Tally:
        block, gaps = self.preparation.observed(block)
        lacking = {"gaps": EdgeSum(gaps.counts())} if gaps else {}
        return Tally({"total": graph_sum(block), **lacking})


def measure(mean: SparseBlock | None, prepared: Prepared) -> Tally:
    """Each graph's total squares after centring, total weight before it, and missing pairs."""
    block, gaps = prepared.block, prepared.gaps
    energy = energies(block)
    if not (energy < LARGEST_WEIGHT**2).all():
        raise InputError(
            f"Some weights are infinite or too large (the limit is about {LARGEST_WEIGHT:g}). "
            "Rescale them, or mark unknown weights as NaN."
        )
    weight = total_weights(block)
    missing = np.diff(gaps.mask.indptr) if gaps else np.zeros(len(block), int)
    if mean is not None:
        if isinstance(block, SparseBlock):
            shared = inner_products(block, weights_at(mean, block.rows, block.cols))
            energy = np.maximum(energy - 2 * shared + energies(mean), 0)
        else:
            weight += total_weights(mean)
        if gaps:
            weight -= gaps.mask @ weights_at(mean, *pair_vertices(gaps.pairs, block.n_vertices))
    return Tally(rows={"energy": energy, "total_weight": weight, "missing": missing})
