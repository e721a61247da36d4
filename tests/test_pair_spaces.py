"""Each space against plain matrices, with the blocks and products that are built on it."""

import numpy as np
import pandas as pd
import pytest

from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import DenseBlock
from jointembed.graphs.edge_products import EdgeBlock
from jointembed.graphs.operators import FullMatrices
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import PackedBlock, Vectors
from jointembed.graphs.space import BipartiteSpace, DirectedSpace, SymmetricSpace
from jointembed.graphs.strip_products import StripBlock
from jointembed.graphs.torch_products import TorchBlock, TorchStripBlock

SPACES = [SymmetricSpace(11), DirectedSpace(11), BipartiteSpace(4, 13), BipartiteSpace(13, 4)]
PRODUCTS = {
    "dense": PackedBlock,
    "sparse": lambda block: PackedBlock(block.to_sparse()),
    "strips": StripBlock,
    "edges": lambda block: EdgeBlock(block.to_sparse()),
    "torch": lambda block: TorchBlock(block, None, "cpu"),
    "torch strips": lambda block: TorchStripBlock(block, None, "cpu"),
}
pytestmark = pytest.mark.parametrize("space", SPACES, ids=repr)


def entries(space):
    """Every pair as (row, col), by plain loops."""
    n_rows, n_cols = space.shape
    every = [(row, col) for row in range(n_rows) for col in range(n_cols)]
    return [(row, col) for row, col in every if row <= col or not space.symmetric]


def links(space):
    return [(r, c) for r, c in entries(space) if r != c or isinstance(space, BipartiteSpace)]


def listed(pairs):
    return list(zip(*pairs.ends, strict=True))


def random_graphs(space):
    """Five matrices, and their block."""
    rng = np.random.default_rng(0)
    matrices = rng.integers(-3, 4, (5, *space.shape)) * (rng.random((5, *space.shape)) < 0.5)
    if space.symmetric:
        matrices = np.triu(matrices) + np.triu(matrices, 1).mT
    rows, cols = np.transpose(entries(space))
    return matrices, DenseBlock(matrices[:, rows, cols].astype(np.float32, order="C"), space)


def dilations(matrices, space):
    if space.symmetric:
        return matrices
    n_rows, n_cols = space.shape
    whole = np.zeros((len(matrices), n_rows + n_cols, n_rows + n_cols))
    whole[:, :n_rows, n_rows:] = matrices
    return whole + whole.mT


def test_pairs_are_numbered_row_by_row(space):
    rows, cols = np.transpose(entries(space))
    ids = np.arange(len(rows))
    assert (space.n_pairs(), space.n_pairs(loops=False)) == (len(rows), len(links(space)))
    np.testing.assert_array_equal(space.ids(rows, cols), ids)
    np.testing.assert_array_equal(space.ends(ids), [rows, cols])
    np.testing.assert_array_equal(space.all_ends(), [rows, cols])
    np.testing.assert_array_equal(space.loop_ids(), ids[space.is_loop(rows, cols)])
    assert space.multiplicity(rows, cols).sum() == np.prod(space.shape)


def test_drawing_every_pair_leaves_out_only_the_self_loops(space):
    drawn = Pairs.random(len(links(space)), space, np.random.default_rng(0), replace=False)
    assert listed(drawn) == links(space)


def test_pairs_among_some_vertices(space):
    vertices = np.array([0, 2, 3, space.n_vertices - 3, space.n_vertices - 1])
    wanted = [pair for pair in links(space) if {*space.vertices_at(*pair)} <= {*vertices}]
    pairs = Pairs.among(vertices, space)
    assert listed(pairs) == wanted
    assert listed(Pairs.between(*space.vertices_at(*pairs.ends), space)) == wanted


@pytest.mark.parametrize("storage", ["to_dense", "to_sparse"])
def test_blocks_hold_their_matrices(space, storage):
    matrices, block = random_graphs(space)
    block = getattr(block, storage)()
    np.testing.assert_array_equal(block.to_array(), matrices)
    np.testing.assert_allclose(block.sums_of_squares(), (matrices**2).sum(axis=(1, 2)))
    if not isinstance(space, BipartiteSpace):
        matrices = matrices * (1 - np.eye(space.n_vertices))
    np.testing.assert_array_equal(block.without_self_loops().to_array(), matrices)


@pytest.mark.parametrize("storage", ["to_dense", "to_sparse"])
def test_reordering_the_vertices_keeps_each_named_edge(space, storage):
    matrices, block = random_graphs(space)
    block = getattr(block, storage)()
    names = pd.Index([f"v{k}" for k in range(space.n_vertices)], name="vertex")
    graphs = Graphs(
        lambda start, stop: lambda: block.take(np.arange(start, stop)),
        space,
        unnamed(len(block), "graph"),
        pd.DataFrame(index=names),
        chunk_size=2,
    )
    # A vertex stays on its side, so each side is rotated on its own.
    n_rows = space.shape[0]
    order = np.append(np.roll(names[:n_rows], 1), np.roll(names[n_rows:], 1))
    before, after = graphs.to_xarray(), graphs.in_vertex_order(pd.Index(order)).to_xarray()
    assert after["row"].values.tolist() == order[:n_rows].tolist()
    np.testing.assert_array_equal(after.sel(row=before["row"], col=before["col"]), matrices)


@pytest.mark.parametrize("kind", PRODUCTS)
def test_products_are_those_of_the_dilation(space, kind):
    matrices, block = random_graphs(space)
    graphs, whole = PRODUCTS[kind](block), dilations(matrices, space)
    rng = np.random.default_rng(1)
    x, c = rng.normal(size=(space.vector_length, 3)), rng.normal(size=(5, 3))
    h, g = space.sides(x)[0], space.sides(x)[-1]
    found_and_expected = [
        (graphs.quadratic_forms(Vectors(x)), np.einsum("sk,ist,tk->ik", x, whole, x)),
        (graphs.weighted_products(Vectors(x), c), np.einsum("ik,ist,tk->sk", c, whole, x)),
        (graphs.squared_products(Vectors(x)), (whole @ whole @ x).sum(axis=0)),
        (graphs.cores(Vectors(x), slice(1, 4)), h.T @ matrices[1:4] @ g),
        (graphs.measure().energy, (matrices**2).sum(axis=(1, 2))),
    ]
    for found, expected in found_and_expected:
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_products_of_full_matrices_are_those_of_the_dilation(space):
    matrices, _ = random_graphs(space)
    graphs, whole = FullMatrices(matrices.astype(float), space), dilations(matrices, space)
    rng = np.random.default_rng(1)
    x, c = rng.normal(size=(space.vector_length, 3)), rng.normal(size=(5, 3))
    forms, products = graphs.quadratic_forms(Vectors(x)), graphs.weighted_products(Vectors(x), c)
    np.testing.assert_allclose(forms, np.einsum("sk,ist,tk->ik", x, whole, x))
    np.testing.assert_allclose(products, np.einsum("ik,ist,tk->sk", c, whole, x))
