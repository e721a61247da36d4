import pytest

from jointembed.solvers import joint


@pytest.fixture
def one_core(monkeypatch):
    """Threads make the many passes over tiny blocks thrice as slow. Other tests have them."""
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")


@pytest.fixture(params=["dense sketch", "sparse sketch", "dense subspace", "sparse subspace"])
def sparse(request, monkeypatch):
    """Whether to store graphs as edges; in half the cases, no sketch is small enough."""
    if "subspace" in request.param:
        monkeypatch.setattr(joint, "DENSE_SKETCH_ENTRIES", 0)
        monkeypatch.setattr(joint, "SPARSE_SKETCH_ENTRIES", 0)
    return "sparse" in request.param
