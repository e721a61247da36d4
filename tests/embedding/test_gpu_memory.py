"""The decisions that `--device cuda` makes from the GPU's memory. They need no GPU."""

import tracemalloc

import numpy as np
import pytest

from jointembed.errors import JointEmbedError
from jointembed.graphs.blocks import DenseBlock
from jointembed.graphs.gpu import GpuMemory, using_device
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Vectors
from jointembed.graphs.space import SymmetricSpace

GIB, BLOCK = 2**30, 2**24


@pytest.mark.parametrize(
    ("free", "total", "held"), [(16, 16, 12), (2, 2, 1), (6, 16, 2), (3, 16, 0), (0.5, 1, 0)]
)
def test_held_blocks_leave_room_for_the_products(free, total, held):
    count = 0
    while GpuMemory(free * GIB - count * BLOCK, total * GIB).can_hold(BLOCK):
        count += 1
    assert count * BLOCK == held * GIB


def test_a_batch_follows_the_free_memory_and_is_never_empty():
    assert GpuMemory(4 * GIB, 80 * GIB).batch_size(BLOCK) == 64
    assert GpuMemory(BLOCK, 80 * GIB).batch_size(BLOCK) == 1


def test_running_out_is_our_error_and_not_one_graphs_failure():
    torch = pytest.importorskip("torch")
    with (
        pytest.raises(JointEmbedError, match=r"GPU has run out.*--device cpu") as raised,
        using_device("cpu"),
    ):
        raise torch.cuda.OutOfMemoryError
    assert not isinstance(raised.value, ValueError | RuntimeError)  # which `linkpred` records


def test_the_host_makes_nothing_of_the_size_of_a_large_graph():
    pytest.importorskip("torch")
    space, rng = SymmetricSpace(701), np.random.default_rng(0)
    block = DenseBlock(rng.random((1, space.n_pairs()), np.float32), space)
    prepared = Preparation(packed=False, torch_device="cpu")(block)
    vectors = Vectors(rng.standard_normal((space.n_vertices, 4)))
    tracemalloc.start()  # it sees NumPy's arrays, and not the tensors that stand for the GPU's
    try:
        prepared.quadratic_forms(vectors)
        prepared.weighted_products(vectors, np.ones((1, 4)))
        prepared.cores(vectors, slice(None))
        prepared.squared_products(vectors)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < block.nbytes / 2
