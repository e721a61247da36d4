import numpy as np
import pytest

import jointembed as je
from jointembed.analyses.links.evaluation import trial
from jointembed.analyses.links.methods import stack as stacking


@pytest.fixture
def stack():
    """Six small block models as an (m, n, n) array."""
    graphs = je.simulate_sbm(graphs=6, vertices=40, blocks=2, within=0.7, between=0.1)
    return np.array(graphs.to_xarray())


@pytest.fixture
def few_ranked_edges(monkeypatch):
    """Ranking a large graph's edges takes most of the time of tests that do not look at MRR."""
    monkeypatch.setattr(trial, "_MOST_RIVALS", 2**12)


@pytest.fixture
def one_inner_split(monkeypatch):
    """On few edges `stack` makes up to five, each with a fit of its own. Other tests have them."""
    monkeypatch.setattr(stacking, "_MOST_SPLITS", 1)
