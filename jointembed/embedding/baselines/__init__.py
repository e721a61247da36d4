"""Other ways to embed many graphs, for comparison.

Each method is a module with two functions. `learn(data, d, seed)` returns what is shared by
all graphs, as a Dataset, and `features(shared, block)` returns a row for each graph of a block.
"""

from functools import partial
from importlib import import_module
from types import ModuleType

import numpy as np
import xarray as xr

from jointembed.embedding.data import Data
from jointembed.embedding.preparation import Preparation, Prepared, measure
from jointembed.embedding.search import check_energy
from jointembed.errors import InputError
from jointembed.graphs import Graphs
from jointembed.runner import Tally
from jointembed.settings.embedding import EmbedSettings

# Their features are coordinates in an orthonormal basis of graphs, so they have a residual.
_PROJECTIONS = ("mase", "pca")
_MOST_POSITIONS = 2**28


def fit_baseline(graphs: Graphs, preparation: Preparation, settings: EmbedSettings) -> xr.Dataset:
    d, name = int(settings.n_components), settings.method
    if name not in _PROJECTIONS and len(graphs) * graphs.n_vertices * d > _MOST_POSITIONS:
        raise InputError(
            f"{name} gives {d} numbers for every vertex of every graph, and here that is over "
            f"its limit of {_MOST_POSITIONS:,}. Use joint or mase."
        )
    data = _data(graphs, preparation, name, keep=True)
    measures = data.passes(partial(_measure, preparation, name)).rows
    check_energy(measures["energy"], preparation.mean)
    shared = _method(name).learn(data, d, settings.seed)
    result = _dataset(data, name, shared)
    if not result.attrs["converged"]:
        result.attrs["warnings"] = [f"{name} had not converged. Ask for fewer components."]
    return result


def project_baseline(
    fitted: xr.Dataset, graphs: Graphs, preparation: Preparation, settings: EmbedSettings
) -> xr.Dataset:
    shared = fitted.drop_dims(["graph", "mean_edge"], errors="ignore").reset_coords(drop=True)
    shared = shared.drop_vars("vertex").drop_attrs().assign_attrs(converged=fitted.converged)
    return _dataset(_data(graphs, preparation, settings.method, False), settings.method, shared)


def _method(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")


def _data(graphs: Graphs, preparation: Preparation, name: str, keep: bool) -> Data:
    if graphs.sparse and preparation.mean is not None and name != "pca":
        raise InputError(f"{name} would make centred sparse graphs dense. Leave out --center.")
    return Data(graphs, preparation, keep)


def _dataset(data: Data, name: str, shared: xr.Dataset) -> xr.Dataset:
    rows = data.passes(partial(_embed, data.preparation, name, shared)).rows
    result = shared.assign(
        features=(("graph", "feature"), rows["features"]),
        total_weight=("graph", rows["total_weight"]),
    ).assign_coords(
        feature=np.arange(1, rows["features"].shape[1] + 1),
        vertex=data.graphs.vertices.index.to_numpy(),
    )
    result.attrs = {"passes": data.passes.count, "converged": bool(shared.attrs["converged"])}
    if name in _PROJECTIONS:
        residual = np.maximum(rows["energy"] - (rows["features"] ** 2).sum(axis=1), 0)
        result = result.assign(residual=("graph", residual), energy=("graph", rows["energy"]))
        result.attrs["relative_loss"] = float(residual.sum() / (rows["energy"].sum() or 1))
    return data.graphs.label(result)


def _measure(preparation: Preparation, name: str, prepared: Prepared) -> Tally:
    if prepared.gaps:
        raise InputError(f"{name} cannot leave out missing pairs (NaN). Use joint or greedy.")
    return measure(preparation.mean, prepared)


def _embed(preparation: Preparation, name: str, shared: xr.Dataset, prepared: Prepared) -> Tally:
    tally = _measure(preparation, name, prepared)
    tally.rows["features"] = _method(name).features(shared, prepared.block)
    return tally
