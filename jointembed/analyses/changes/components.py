"""A series in the terms of a fit's components. They describe events, and find none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from jointembed.analyses.changes.events import Event
from jointembed.analyses.inference.sizes import volumes_of
from jointembed.features.embedding import EmbeddingMap
from jointembed.graphs.blocks import Block
from jointembed.graphs.preparation import Preparation
from jointembed.models.bernoulli import BernoulliModel
from jointembed.models.joint import JointModel

# Up to this size the mean graph is embedded from products of all pairs, which is quicker but takes
# memory for each pair and component.
_MOST_PACKED_VERTICES = 2000


def describe(fit: xr.Dataset, events: Sequence[Event]) -> dict[str, Any]:
    """The variables along `component`, from a fit whose graphs are in order of time."""
    loadings = _at_median_volume(fit)
    shifts = np.zeros((len(events), loadings.shape[1]))
    for k, event in enumerate(events):
        # Medians, since a thin snapshot's loadings are mostly noise once they are scaled up.
        after, before = (np.nanmedian(loadings[side], 0) for side in (event.after, event.before))
        shifts[k] = after - before
    return {
        "component": fit["component"].values,
        "scaled_loadings": (("graph", "component"), loadings),
        "component_shift": (("event", "component"), shifts),
    }


def _at_median_volume(fit: xr.Dataset) -> np.ndarray:
    """(graph, component): the loadings, or NaN for an empty graph."""
    model = EmbeddingMap.from_dataset(fit).model
    assert isinstance(model, JointModel)
    volumes = volumes_of(fit)
    loadings = np.where(volumes[:, None] > 0, fit["loadings"].values, np.nan)
    if isinstance(model, BernoulliModel):  # whose intercepts take up the volume
        return loadings
    mean = model.preparation.mean
    if mean is not None and len(mean.weights):
        # The mean graph grows with the volume too, so its own loadings are added back.
        loadings += _loadings_without_centring(model, mean)
    usual = np.median(volumes[volumes > 0])
    return loadings * usual / np.where(volumes > 0, volumes, usual)[:, None]


def _loadings_without_centring(model: JointModel, graph: Block) -> np.ndarray:
    packed = graph.space.n_vertices <= _MOST_PACKED_VERTICES
    preparation = Preparation(diagonal=model.preparation.diagonal, packed=packed)
    copy = graph.take(np.array([0]))  # a preparation may change its block
    loadings = replace(model, preparation=preparation).embed(preparation(copy)).loadings
    assert loadings is not None
    return loadings
