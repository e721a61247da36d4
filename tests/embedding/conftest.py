import pytest

from jointembed.solvers import sketch


@pytest.fixture
def one_core(monkeypatch):
    """Threads make the many passes over tiny blocks thrice as slow. Other tests have them."""
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")


@pytest.fixture(params=["dense sketch", "sparse sketch", "dense subspace", "sparse subspace"])
def sparse(request, monkeypatch):
    """Whether to store graphs as edges; in half the cases, no sketch is small enough."""
    monkeypatch.setattr(sketch, "_FEW_GRAPHS", 0)  # or small collections would be held whole
    if "subspace" in request.param:
        monkeypatch.setattr(sketch, "DENSE_SKETCH_ENTRIES", 0)
        monkeypatch.setattr(sketch, "SPARSE_SKETCH_ENTRIES", 0)
    return "sparse" in request.param
