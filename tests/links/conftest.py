import numpy as np
import pytest

import jointembed as je


@pytest.fixture
def stack():
    """Six small block models as an (m, n, n) array."""
    graphs = je.simulate_sbm(graphs=6, vertices=40, blocks=2, within=0.7, between=0.1)
    return np.array(graphs.to_xarray())
