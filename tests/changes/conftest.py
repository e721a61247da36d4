import numpy as np
import pytest

from benchmarks.series import chances, draw

HUB = 20


def series(seed=0, m=30, moved=6, counts=False, directed=False, **design):
    rng = np.random.default_rng(seed)
    return draw(rng, chances(rng, m, moved=moved, **design), counts=counts, directed=directed)


def places(marks):
    return np.flatnonzero(marks).tolist()


@pytest.fixture(scope="session")
def stack():
    """A change at 12, a hub at 14, and three empty bins from 20."""
    stack = series(changes=[12])
    stack[14, HUB] = stack[14, :, HUB] = np.arange(45) != HUB
    stack[20:23] = 0
    return stack
