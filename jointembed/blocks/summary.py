"""Counts and ranges that describe each graph of a block."""

import numpy as np

from jointembed.blocks.pairs import diagonal_pairs
from jointembed.blocks.storage import DenseBlock, SparseBlock


def summarise(block: DenseBlock | SparseBlock) -> dict[str, np.ndarray]:
    """For each graph its edges, self-loops and missing pairs; for the block, its weight range."""
    missing = np.isnan(block.weights)
    present = (block.weights != 0) & ~missing
    if isinstance(block, DenseBlock):
        loops = present[:, diagonal_pairs(block.n_vertices)].sum(axis=1)
        entries, gaps = present.sum(axis=1), missing.sum(axis=1)
    else:
        marks = present & (block.rows == block.cols), present, missing
        loops, entries, gaps = (np.diff(block.only(mark).offsets) for mark in marks)
    weights = block.weights[present]
    return {
        "edges": entries - loops,
        "self_loops": loops,
        "missing": gaps,
        "lowest": np.array([weights.min(initial=np.inf)]),
        "highest": np.array([weights.max(initial=-np.inf)]),
    }
