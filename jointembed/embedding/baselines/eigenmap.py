"""Laplacian Eigenmap of each graph alone, turned by Procrustes towards the mean graph's."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from jointembed.blocks import Block
from jointembed.blocks.spectra import each_graph, eigenpairs
from jointembed.embedding.data import Data
from jointembed.embedding.objective import with_fixed_signs
from jointembed.embedding.preparation import mean_graph
from jointembed.errors import InputError


def learn(data: Data, d: int, seed: int) -> xr.Dataset:
    mean = mean_graph(data.graphs, data.preparation)
    data.passes.count += 1
    reference = with_fixed_signs(each_graph(mean, partial(_eigenmaps, d))[0])
    return xr.Dataset({"reference": (("vertex", "axis"), reference)}, attrs={"converged": True})


def features(shared: xr.Dataset, block: Block) -> np.ndarray:
    """Distances between these bound the graphs' Procrustes distances from above."""
    reference = shared["reference"].values
    maps = each_graph(block, partial(_eigenmaps, reference.shape[1]))
    left, _, right = np.linalg.svd(maps.mT @ reference)
    return (maps @ (left @ right)).reshape(len(block), -1)


def _eigenmaps(d: int, batch: Any) -> np.ndarray:
    """The d eigenvectors with the lowest values of I − D^(−1/2) A D^(−1/2)."""
    if batch.min() < 0:
        raise InputError(
            "eigenmap needs weights of 0 or more. Use another method for signed graphs."
        )
    degrees = batch.sum(axis=-1)
    scales = np.divide(1, np.sqrt(degrees), out=np.zeros_like(degrees), where=degrees > 0)
    return eigenpairs(batch * scales[..., :, None] * scales[..., None, :], d, by_magnitude=False)[1]
