"""The decisions that `--device cuda` makes from the GPU's memory. They need no GPU."""

import pytest

from jointembed.errors import JointEmbedError
from jointembed.graphs.gpu import GpuMemory, explaining_out_of_memory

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
        explaining_out_of_memory(),
    ):
        raise torch.cuda.OutOfMemoryError
    assert not isinstance(raised.value, ValueError | RuntimeError)  # which `linkpred` records
