"""Principal components of the graphs, each taken as one long vector."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import xarray as xr

from jointembed.blocks import Block, DenseBlock, n_pairs
from jointembed.blocks.pairs import multiplicity, pair_index, pair_vertices
from jointembed.blocks.totals import weights_at
from jointembed.embedding.baselines.eigensolver import leading_eigenvectors
from jointembed.embedding.data import Data
from jointembed.embedding.preparation import Prepared
from jointembed.runner import Tally


def learn(data: Data, d: int, seed: int) -> xr.Dataset:
    """Principal graphs of unit norm, on the pairs where some graph may have an edge."""
    mean, n = data.preparation.mean, data.graphs.n_vertices
    assert mean is not None
    pairs = pair_index(mean.rows, mean.cols, n) if data.graphs.sparse else np.arange(n_pairs(n))
    rows, cols = pair_vertices(pairs, n)
    roots = np.sqrt(multiplicity(rows, cols), dtype=float)[:, None]
    centre = weights_at(mean, rows, cols)

    def apply(vectors: np.ndarray) -> np.ndarray:
        probes = roots * vectors
        return roots * data.passes(partial(_apply, pairs, probes, centre @ probes)).sums["image"]

    vectors, converged = leading_eigenvectors(apply, len(pairs), min(d, len(pairs)), seed)
    variables = {
        "principal_row": ("principal_edge", rows),
        "principal_col": ("principal_edge", cols),
        "principal_weight": (("principal_edge", "axis"), vectors / roots),
        "mean_score": ("axis", centre @ (roots * vectors)),
    }
    return xr.Dataset(variables, attrs={"converged": converged})


def features(shared: xr.Dataset, block: Block) -> np.ndarray:
    rows, cols = shared["principal_row"].values, shared["principal_col"].values
    probes = shared["principal_weight"].values * multiplicity(rows, cols)[:, None]
    table = _columns(block, pair_index(rows, cols, block.n_vertices))
    return _scores(table, probes, shared["mean_score"].values)


def _apply(
    pairs: np.ndarray, probes: np.ndarray, mean_score: np.ndarray, prepared: Prepared
) -> Tally:
    table = _columns(prepared.block, pairs)
    # The scores sum to zero over all graphs, so the mean drops out of this product.
    return Tally({"image": table.T @ _scores(table, probes, mean_score)})


def _scores(table: Any, probes: np.ndarray, mean_score: np.ndarray) -> np.ndarray:
    """Dense blocks are centred already."""
    return table @ probes - (mean_score if sp.issparse(table) else 0)


def _columns(block: Block, pairs: np.ndarray) -> Any:
    """The block's table at these pairs."""
    if isinstance(block, DenseBlock):
        whole = len(pairs) == block.weights.shape[1]
        return (block.weights if whole else block.weights[:, pairs]).astype(float)
    own = pair_index(block.rows, block.cols, block.n_vertices)
    at = np.searchsorted(pairs, own).clip(max=len(pairs) - 1)
    weights = np.where(pairs[at] == own, block.weights, 0).astype(float)
    return sp.csr_array((weights, at, block.offsets), (len(block), len(pairs)))
