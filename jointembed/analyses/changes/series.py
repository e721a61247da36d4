"""A fit as a series, with each snapshot's structure apart from its volume."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from jointembed import layout, schema
from jointembed.analyses.changes.jumps import SHORTEST
from jointembed.analyses.inference.sizes import volumes_of
from jointembed.errors import InputError
from jointembed.graphs.blocks import Block
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.timeline import times_of
from jointembed.models.bernoulli import BernoulliModel
from jointembed.models.joint import JointModel
from jointembed.models.likelihood import LikelihoodModel
from jointembed.models.model import Embedding

_FEWEST = 2 * SHORTEST  # enough for two regimes
# Up to this size the mean graph is embedded from products of all pairs, which is quicker but takes
# memory for each pair and component.
_MOST_PACKED_VERTICES = 2000
# Weights are single precision, so a residual below this share of a graph's energy is rounding.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Snapshots:
    """A fit's graphs in order of time. A *snapshot* is one that is not empty."""

    volumes: np.ndarray  # (graph,)
    times: np.ndarray  # (graph,): in usual steps
    used: np.ndarray  # (snapshot,): the position of each among the graphs
    loadings: np.ndarray  # (snapshot, component): as they would be at the median volume
    features: np.ndarray  # the same, in which distances are those between fitted graphs
    noise: np.ndarray  # (snapshot,): in proportion to the variances of those

    @property
    def used_volumes(self) -> np.ndarray:
        return self.volumes[self.used]

    @classmethod
    def of(cls, fit: xr.Dataset, model: JointModel) -> Self:
        """From a fit whose graphs are in order of time.

        A snapshot's size s is its volume over the median one. Its loadings and features are divided
        by s, except in a Bernoulli fit. Its noise is its residual over s², or 1 / s for a
        likelihood.
        """
        volumes = volumes_of(fit)
        filled = volumes > 0
        if "undetermined" in fit:
            filled &= ~fit["undetermined"].values.astype(bool)
        if filled.sum() < _FEWEST:
            raise InputError(
                f"A series needs at least {_FEWEST} graphs with edges, and this has "
                f"{filled.sum()}. Add graphs, or import the events with a shorter --every."
            )
        loadings, features = fit["loadings"].values[filled], fit["features"].values[filled]
        mean = model.preparation.mean
        if mean is not None and len(mean.weights):
            # The mean graph grows with the volume too, so its own loadings are added back.
            of_mean = _embedding_without_centring(model, mean)
            loadings = loadings + of_mean.loadings
            features = features + of_mean.features

        sizes = volumes[filled] / np.median(volumes[filled])
        if isinstance(model, LikelihoodModel):
            noise = 1 / sizes  # as for a rate that is estimated from a count
        else:
            squares = (fit["residual"] + _ROUNDING * fit["energy"]).values[filled] / sizes**2
            noise = squares + _ROUNDING * (np.median(squares) or 1)
        if not isinstance(model, BernoulliModel):  # whose intercepts take up the volume
            loadings = loadings / sizes[:, None]
            features = features / sizes[:, None]
        return cls(volumes, _times_in_steps(fit), np.flatnonzero(filled), loadings, features, noise)


def _embedding_without_centring(model: JointModel, graph: Block) -> Embedding:
    packed = graph.space.n_vertices <= _MOST_PACKED_VERTICES
    preparation = Preparation(diagonal=model.preparation.diagonal, packed=packed)
    copy = graph.take(np.array([0]))  # a preparation may change its block
    return replace(model, preparation=preparation).embed(preparation(copy))


def _times_in_steps(fit: xr.Dataset) -> np.ndarray:
    """(graph,): in units of the median gap. Graphs that were left out of the fit leave a gap."""
    times = times_of(schema.labels(fit, "graph"))
    if times is None:
        positions = fit.get(layout.POSITIONS["graph"], np.arange(fit.sizes["graph"]))
        times = np.asarray(positions, float)
    gaps = np.diff(times)
    if (gaps > 0).all():
        return times / np.median(gaps)
    return np.arange(len(times), dtype=float)
