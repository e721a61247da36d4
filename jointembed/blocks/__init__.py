"""A block is a few whole graphs in memory. Only blocks know how they are represented."""

from collections.abc import Sequence

from jointembed.blocks.pairs import n_pairs
from jointembed.blocks.storage import DenseBlock, SparseBlock

__all__ = ["Block", "DenseBlock", "SparseBlock", "concatenate", "graphs_per_block", "n_pairs"]

Block = DenseBlock | SparseBlock

_USUAL_BYTES = 2**24
_LARGEST_BYTES = 2**26
_FEWEST_GRAPHS = 32
_MOST_GRAPHS = 2**14


def graphs_per_block(n_graphs: int, n_vertices: int, n_edges: int | None = None) -> int:
    """The default chunk size, for dense blocks or for sparse ones with `n_edges` in all."""
    graph_bytes = 4 * n_pairs(n_vertices) if n_edges is None else 12 * n_edges // n_graphs + 8
    # A pass returns about d graphs for each block, so a block should hold well over d.
    fewest = min(_FEWEST_GRAPHS, _LARGEST_BYTES // graph_bytes)
    size = max(_USUAL_BYTES // graph_bytes, fewest, 1)
    return min(size, _MOST_GRAPHS, n_graphs)


def concatenate(blocks: Sequence[Block]) -> Block:
    """One block, represented as the first one is."""
    if len(blocks) == 1:
        return blocks[0]
    if isinstance(blocks[0], DenseBlock):
        return DenseBlock.concatenate([block.to_dense() for block in blocks])
    return SparseBlock.concatenate([block.to_sparse() for block in blocks])
