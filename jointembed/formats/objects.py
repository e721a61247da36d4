"""Collections from whatever a Python caller has."""

import os
from functools import partial
from typing import Any

import numpy as np

from jointembed.blocks import DenseBlock, graphs_per_block
from jointembed.blocks.pairs import triangle
from jointembed.graphs import Graphs, unnamed
from jointembed.store.collections import open_collection
from jointembed.store.location import absolute


def as_graphs(graphs: Any) -> Graphs:
    if isinstance(graphs, Graphs):
        return graphs
    if isinstance(graphs, str | os.PathLike):
        return open_collection(absolute(graphs))
    array = np.asarray(graphs)
    m, n, _ = array.shape
    return Graphs(
        lambda start, stop: partial(_pack, array[start:stop]),
        unnamed(m, "graph"),
        unnamed(n, "vertex"),
        graphs_per_block(m, n),
    )


def _pack(stack: np.ndarray) -> DenseBlock:
    n = stack.shape[1]
    rows, cols = triangle(n)
    packed = stack.reshape(len(stack), -1).take(rows * n + cols, axis=1)
    return DenseBlock(packed.astype(np.result_type(packed, np.float32), copy=False), n)
