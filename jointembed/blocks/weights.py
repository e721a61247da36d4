"""Transforms of edge weights. Zero stays zero, and missing stays missing."""

from dataclasses import replace

import numpy as np

from jointembed.blocks import Block, DenseBlock
from jointembed.blocks.pairs import diagonal_pairs
from jointembed.errors import InputError


def without_self_loops(block: Block) -> Block:
    """Changes a dense block in place."""
    if isinstance(block, DenseBlock):
        block.weights[:, diagonal_pairs(block.n_vertices)] = 0
        return block
    return block.only(block.rows != block.cols)


def transform_weights(block: Block, name: str) -> Block:
    """Apply `raw`, `log`, `binary` or `rank`, in place where that saves a copy."""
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
    elif name == "rank":
        return _ranked(block)
    return block


def _ranked(block: Block) -> Block:
    """In each graph, an edge's rank by magnitude over (edges + 1), with its sign kept."""
    if isinstance(block, DenseBlock):
        return replace(block, weights=_ranked_rows(block.weights))
    parts = np.split(block.weights, block.offsets[1:-1])
    return replace(block, weights=np.concatenate([_ranked_rows(part) for part in parts]))


def _ranked_rows(weights: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    sizes = np.nan_to_num(np.abs(weights))
    absent = (sizes == 0).sum(axis=-1, keepdims=True)
    ranks = (rankdata(sizes, axis=-1) - absent) / (weights.shape[-1] - absent + 1)
    return (np.sign(weights) * np.abs(ranks)).astype(weights.dtype)
