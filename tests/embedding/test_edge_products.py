import numpy as np
import pytest

from jointembed.graphs.blocks import SparseBlock, concatenate
from jointembed.graphs.edge_products import InterleavedBlock
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.products import Vectors
from jointembed.graphs.triangle import pair_vertices


@pytest.mark.parametrize("k", [1, 3])
def test_compiled_products_match_scipy_across_strips_and_empty_graphs(k):
    rng, n = np.random.default_rng(0), 5000
    graphs = []
    for edges in (20000, 0, 3, 7000):
        pairs = np.union1d(rng.integers(0, n_pairs(n), edges), [0, n_pairs(n) - 1][:edges])
        weights = rng.standard_normal(len(pairs)).astype(np.float32)
        graphs.append(SparseBlock.from_edges(*pair_vertices(pairs.astype(int), n), weights, n))
    block = concatenate(graphs)
    vectors, coefficients = rng.standard_normal((n, k)), rng.standard_normal((4, k))

    compiled = InterleavedBlock.of(block)
    forms = compiled.quadratic_forms(Vectors(vectors))
    products = compiled.weighted_products(Vectors(vectors), coefficients)

    images = np.array([matrix @ vectors for matrix in block.matrices()])
    np.testing.assert_allclose(forms, np.einsum("ivk,vk->ik", images, vectors), atol=1e-3)
    expected = np.einsum("ivk,ik->vk", images, coefficients)
    np.testing.assert_allclose(products, expected, atol=1e-4)
