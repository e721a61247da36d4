import numpy as np
import pytest


@pytest.fixture
def stack():
    """Three graphs of counts on 5 × 7 vertices, in each of which every vertex has an edge."""
    counts = np.random.default_rng(0).poisson(1.5, (3, 5, 7)).astype(float)
    counts[:, 0, :] += 1
    counts[:, :, 0] += 1
    return counts
