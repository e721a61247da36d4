"""What `--device cuda` does about precision and about faults, as far as a CPU can show it."""

from contextlib import contextmanager

import pytest

import jointembed as je
from jointembed.analyses.links import holdout
from jointembed.analyses.links.methods import sgd
from jointembed.graphs.gpu import GpuError, using_device

torch = pytest.importorskip("torch")
matmul = torch.backends.cuda.matmul

FAULT = "CUDA error: unspecified launch failure\nCUDA kernel errors might be reported later."
# Where a method first meets the device: in its run, in choosing its rank, or in learning.
METHODS = [("sgd", 2), ("sgd", "auto"), ("bernoulli", 2)]


@pytest.fixture
def graphs(tmp_path):
    return je.simulate_sbm(graphs=2, vertices=20, output=tmp_path / "g")


def assert_stops_and_saves_nothing(graphs, folder, method, ranks, error, message):
    with pytest.raises(error, match=message):
        je.linkpred(graphs, methods=method, ranks=ranks, device="cuda", checkpoint=folder)
    assert not list(folder.rglob("*.npz"))


@pytest.mark.parametrize(("method", "ranks"), METHODS)
def test_a_fault_of_the_gpu_is_no_failed_run(graphs, tmp_path, monkeypatch, method, ranks):
    def fail(*arguments):
        raise RuntimeError(FAULT)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", fail)
    monkeypatch.setattr(torch, "from_numpy", fail)
    message = "GPU failed: CUDA error: unspecified launch failure. Check"
    assert_stops_and_saves_nothing(graphs, tmp_path, method, ranks, GpuError, message)


@pytest.mark.parametrize(("method", "ranks"), METHODS[1:])
def test_a_worker_without_a_gpu_is_no_failed_run(graphs, tmp_path, monkeypatch, method, ranks):
    monkeypatch.setattr(holdout, "_check_device", lambda name: None)  # another worker answered
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert_stops_and_saves_nothing(graphs, tmp_path, method, ranks, je.InputError, "needs a GPU")


def test_too_little_memory_on_the_cpu_is_no_failed_run(graphs, monkeypatch):
    monkeypatch.setattr(sgd, "_descend", lambda *arguments: torch.empty(2**58))
    with pytest.raises(MemoryError):
        je.linkpred(graphs, methods="sgd", ranks=2)


@contextmanager
def tf32_turned_on(way):
    try:
        if way == "fp32_precision":
            matmul.fp32_precision = "tf32"
        elif way == "allow_tf32":
            matmul.allow_tf32 = True
        else:
            torch.set_float32_matmul_precision(way)
        yield
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.skipif(torch.__version__ < "2.9", reason="it has no fp32_precision to look at")
@pytest.mark.parametrize("way", ["fp32_precision", "allow_tf32", "high", "medium"])
def test_tf32_is_off_for_our_products_and_then_on_again(way):
    with tf32_turned_on(way):
        with using_device("cpu"):
            assert matmul.fp32_precision == "ieee"  # which is what cuBLAS is set by
            assert not matmul.allow_tf32  # this raises if torch's two ways disagree
        assert matmul.fp32_precision == "tf32"
        if way in ("high", "medium"):
            assert torch.get_float32_matmul_precision() == way
