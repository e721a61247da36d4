import numpy as np
import pytest

from jointembed.graphs.products import thin_product

SHAPES = {
    "many rows": (6200, 200, 10),
    "a long inner dimension": (208, 20100, 10),
    "many columns": (11, 52, 9000),
    "whole tiles": (100, 1984, 10),
    "one column": (3000, 700, 1),
    "nothing thin": (300, 300, 300),
    "small": (5, 4, 3),
    "no columns": (2000, 700, 0),
}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", SHAPES)
def test_tiles_give_the_whole_product(shape, order):
    rows, inner, cols = SHAPES[shape]
    rng = np.random.default_rng(0)
    left, right = (
        rng.integers(-3, 4, size).astype(np.float32, order=order)
        for size in ((rows, inner), (inner, cols))
    )
    np.testing.assert_array_equal(thin_product(left, right), left @ right, strict=True)
