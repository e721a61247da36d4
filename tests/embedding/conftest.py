import pytest

from jointembed.embedding import joint_embedding


@pytest.fixture(params=["dense sketch", "sparse sketch", "dense direct", "sparse direct"])
def sparse(request, monkeypatch):
    """Whether to store graphs as edges; in half the cases, no sketch is small enough."""
    if "direct" in request.param:
        monkeypatch.setattr(joint_embedding, "DENSE_SKETCH_ENTRIES", 0)
        monkeypatch.setattr(joint_embedding, "SPARSE_SKETCH_ENTRIES", 0)
    return "sparse" in request.param
