import numpy as np
import pytest
import scipy.sparse as sp

from jointembed.graphs import strip_products, torch_products
from jointembed.graphs.blocks import SparseBlock, concatenate
from jointembed.graphs.edge_products import EdgeBlock
from jointembed.graphs.products import PackedBlock, Vectors
from jointembed.graphs.space import square_space
from jointembed.graphs.strip_products import StripBlock
from jointembed.graphs.torch_products import TorchBlock, TorchStripBlock

ENGINES = {
    "edges": EdgeBlock,
    "strips": lambda block: StripBlock(block.to_dense()),
    "table": PackedBlock,
    "torch": lambda block: TorchBlock(block.to_dense(), None, "cpu"),
    "torch strips": lambda block: TorchStripBlock(block.to_dense(), None, "cpu"),
}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("k", [1, 19])
@pytest.mark.parametrize("engine", ENGINES)
def test_products_match_scipy_on_long_short_and_empty_graphs(engine, k, directed, monkeypatch):
    monkeypatch.setattr(strip_products, "_STRIP_ENTRIES", 20000)
    monkeypatch.setattr(torch_products, "_STRIP_ENTRIES", 20000)
    rng, n = np.random.default_rng(0), 150
    graphs, last = [], square_space(n, directed).n_pairs() - 1
    for edges in (12000, 0, 3, 700):
        pairs = np.union1d(rng.integers(0, last, edges), [0, last][:edges]).astype(int)
        weights = rng.standard_normal(len(pairs)).astype(np.float32)
        ends = square_space(n, directed).ends(pairs)
        graphs.append(SparseBlock.from_edges(*ends, weights, square_space(n, directed)))
    block = concatenate(graphs)
    values, coefficients = rng.standard_normal((n * (1 + directed), k)), rng.normal(size=(4, k))
    prepared, vectors = ENGINES[engine](block), Vectors(values)

    matrices = list(block.matrices())
    dilations = [sp.block_array([[None, a], [a.T, None]]) if directed else a for a in matrices]
    images = np.array([matrix @ values for matrix in dilations])
    for found, expected in (
        (prepared.quadratic_forms(vectors), np.einsum("ivk,vk->ik", images, values)),
        (
            prepared.weighted_products(vectors, coefficients),
            np.einsum("ivk,ik->vk", images, coefficients),
        ),
        (
            np.vstack([prepared.cores(vectors, part) for part in (slice(0, 3), slice(3, 6))]),
            [values[:n].T @ (a @ values[-n:]) for a in matrices],
        ),
        (prepared.squared_products(vectors), sum(a @ (a @ values) for a in dilations)),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
