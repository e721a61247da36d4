import numpy as np
import pytest

from jointembed.blocks import SparseBlock
from jointembed.blocks.edge_products import EdgeProducts
from jointembed.blocks.pairs import n_pairs, pair_vertices
from jointembed.blocks.products import Probe


@pytest.mark.parametrize("k", [1, 3])
def test_compiled_products_match_scipy_across_strips_and_empty_graphs(k):
    rng, n = np.random.default_rng(0), 5000
    graphs = []
    for edges in (20000, 0, 3, 7000):
        pairs = np.union1d(rng.integers(0, n_pairs(n), edges), [0, n_pairs(n) - 1][:edges])
        weights = rng.standard_normal(len(pairs)).astype(np.float32)
        graphs.append(SparseBlock.from_edges(*pair_vertices(pairs.astype(int), n), weights, n))
    block = SparseBlock.concatenate(graphs)
    vectors, coefficients = rng.standard_normal((n, k)), rng.standard_normal((4, k))

    forms, pull = EdgeProducts.of(block).apply(Probe(vectors))

    images = np.array([matrix @ vectors for matrix in block.matrices()])
    np.testing.assert_allclose(forms, np.einsum("ivk,vk->ik", images, vectors), atol=1e-3)
    expected = np.einsum("ivk,ik->vk", images, coefficients)
    np.testing.assert_allclose(pull(coefficients), expected, atol=1e-4)
