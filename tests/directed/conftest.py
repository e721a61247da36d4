import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def noise():
    """48 directed graphs on 12 vertices, whose noise is correlated along rows and columns."""
    rng = np.random.default_rng(0)
    rows, cols = rng.normal(size=(2, 48, 12)) * rng.uniform(0.2, 0.8, (2, 1, 12))
    return (5 + rng.normal(size=(48, 12, 12)) + rows[:, :, None] + cols[:, None]) * (1 - np.eye(12))


@pytest.fixture
def people():
    columns = {"score": np.random.default_rng(1).normal(size=48), "arm": [0, 1] * 24}
    return pd.DataFrame(columns | {"strain": list("abc") * 16}).rename_axis("graph")
