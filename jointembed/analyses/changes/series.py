"""A fit as a series, with each snapshot's structure apart from its volume."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from jointembed import layout, schema
from jointembed.analyses.inference.sizes import volumes_of
from jointembed.errors import InputError
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.timeline import times_of
from jointembed.models.bernoulli import BernoulliModel
from jointembed.models.joint import JointModel
from jointembed.models.likelihood import LikelihoodModel

FEWEST = 6
_MOST_PACKED_VERTICES = 2000
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Series:
    """`volumes`, `times` and `used` are of all graphs, and the rest of those that are `used`."""

    volumes: np.ndarray
    times: np.ndarray  # in usual steps
    used: np.ndarray  # the positions of the graphs that have a structure: empty ones have none
    loadings: np.ndarray  # (snapshot, component): as they would be at the median volume
    features: np.ndarray  # the same, in which distances are those between fitted graphs
    noise: np.ndarray  # in proportion to their variances

    @property
    def sizes(self) -> np.ndarray:
        return self.volumes[self.used]

    @classmethod
    def of(cls, fit: xr.Dataset, model: JointModel) -> "Series":
        volumes = volumes_of(fit)
        filled = volumes > 0
        if "undetermined" in fit:
            filled &= ~fit["undetermined"].values.astype(bool)
        if filled.sum() < FEWEST:
            raise InputError(
                f"A series needs at least {FEWEST} graphs with edges, and this has {filled.sum()}. "
                "Add graphs, or import the events with a shorter --every."
            )
        loadings, features = (fit[name].values[filled] for name in ("loadings", "features"))
        if (mean := model.preparation.mean) is not None and len(mean.weights):
            # The mean graph grows with the volume too, so its own loadings are added back.
            packed = mean.n_vertices <= _MOST_PACKED_VERTICES
            plain = Preparation(diagonal=model.preparation.diagonal, packed=packed)
            own = replace(model, preparation=plain).embed(plain(mean.take(np.array([0]))))
            loadings, features = loadings + own.loadings, features + own.features
        sizes = volumes[filled] / np.median(volumes[filled])
        noise = 1 / sizes
        if not isinstance(model, LikelihoodModel):
            squares = (fit["residual"] + _ROUNDING * fit["energy"]).values[filled] / sizes**2
            noise = squares + _ROUNDING * (np.median(squares) or 1)
        if not isinstance(model, BernoulliModel):  # whose intercepts take up the volume
            loadings, features = loadings / sizes[:, None], features / sizes[:, None]
        return cls(volumes, _steps(fit), np.flatnonzero(filled), loadings, features, noise)


def _steps(fit: xr.Dataset) -> np.ndarray:
    """Graphs that were left out of the fit still leave a gap."""
    times = times_of(schema.labels(fit, "graph"))
    if times is None:
        places = fit.get(layout.POSITIONS["graph"], np.arange(fit.sizes["graph"]))
        times = np.asarray(places, float)
    gaps = np.diff(times)
    return times / np.median(gaps) if (gaps > 0).all() else np.arange(len(times), dtype=float)
