"""When a series of graphs changed, and which of its snapshots are unusual."""

from typing import Any

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.changes import anomalies, neighbours
from jointembed.analyses.changes.events import explain
from jointembed.analyses.changes.jumps import find_changes
from jointembed.analyses.changes.labels import leading_vertices, moments
from jointembed.analyses.changes.series import Series
from jointembed.analyses.changes.settings import ChangesSettings
from jointembed.analyses.inference.analysis import analyse, read_input
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.request import Request, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError, listing
from jointembed.features.embedding import EmbeddingMap
from jointembed.graphs import Graphs
from jointembed.graphs.timeline import order_warnings, time_order
from jointembed.models.joint import ONE_VERTEX_SHARE, JointModel
from jointembed.store.results import ResultOrPath

# Of a component's sum of squares, from which the fit too says that it sits on a single vertex.


@takes(ChangesSettings)
def changes(fit: ResultOrPath, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Find the changes and anomalies in a fit whose graphs are snapshots over time.

    The result holds `change(graph)`, true at the first graph of each new regime, and
    `anomaly_score(graph)` and `anomaly(graph)`. These are about structure; `volume_change` and
    `volume_anomaly` are about volume. `top_vertex(event, vertex_rank)` names who was involved.
    Anomalies are best found in the stored collection. Pass `graphs` if that has moved, or was
    never stored.

    >>> int(je.changes(fit)["change"].sum())
    0
    """
    request = Request(ChangesSettings, options, fit, graphs)
    if isinstance(fit, Graphs | np.ndarray | xr.DataArray | list):
        raise InputError("`changes` takes a fit. Embed the graphs first, and give that result.")
    fitted = read_input(fit, "embedding")
    if "components" not in fitted:
        raise InputError(
            "A baseline has no loadings to follow. Embed with --method joint or greedy."
        )
    needed = "loadings", "features", "residual", "energy", "total_weight"
    if lacking := [name for name in needed if name not in fitted]:
        raise InputError(f"This fit has lost its {lacking[0]}. Give the whole fit.")
    fitted = narrowed(fitted, request.settings.where)
    covariates = schema.labels(fitted, "graph")
    sample = Sample(fitted, covariates, np.arange(len(covariates)), {})
    loss = "anomalies are sought only in the loadings, and those outside the components are missed"
    return analyse(request, "changes", _changes, sample, graphs, loss)


def _changes(sample: Sample, settings: ChangesSettings, refitter: Refitter) -> xr.Dataset:
    order = time_order(sample.covariates)
    sample.cautions.extend(order_warnings(sample.covariates))
    fit, covariates = sample.fit.isel(graph=order), sample.covariates.iloc[order]
    embedding = EmbeddingMap.from_dataset(fit)
    model, weights = embedding.model, embedding.weights
    assert isinstance(model, JointModel)
    series = Series.of(fit, model)
    used, count = series.used, len(order)

    found = find_changes(series.features, series.noise, series.times[used], settings.penalty)
    near = neighbours.neighbours(np.searchsorted(list(found), np.arange(len(used)), "right"))
    graphs, observed = refitter.graphs, None
    if graphs is not None:
        graphs = graphs.take(graphs.ids.get_indexer(covariates.index[used]))
        observed = neighbours.bands(graphs, weights, series.sizes)
    signs = anomalies.structure_scores(series, near, observed)
    scores, limit = np.max([*signs.values()], axis=0), anomalies.threshold(len(used), len(signs))
    flagged = np.flatnonzero(scores > limit)
    events = explain(series, model, graphs, weights, list(found), flagged, near, settings.top)

    def spread(at: np.ndarray, values: Any, elsewhere: Any) -> np.ndarray:
        whole = np.full((count, *np.shape(values)[1:]), elsewhere)
        whole[at] = values
        return whole

    starts = used[list(found)]
    by_graph = {
        "change": spread(starts, True, False),
        "change_score": spread(starts, list(found.values()), np.nan),
        "regime": np.searchsorted(starts, np.arange(count), "right") + 1,
        "anomaly": spread(used[flagged], True, False),
        "anomaly_score": spread(used, scores, 0.0),
        "empty": spread(used, False, True),
        **_volume(series, settings.penalty),
    }
    if (by_graph["change"] & by_graph["volume_change"]).any() and _bends_with_volume(fit):
        sample.cautions.append(
            "Structure and volume change together. Contrasts in logits, or in transformed weights, "
            "can follow from volume alone: check with raw weights and --loss squared or poisson."
        )
    sample.cautions.extend(_hub_cautions(events, model, moments(fit)))
    result = events.assign({name: ("graph", values) for name, values in by_graph.items()})
    result["sign_score"] = ("graph", "sign"), spread(used, np.transpose([*signs.values()]), 0.0)
    result["scaled_loadings"] = ("graph", "component"), spread(used, series.loadings, np.nan)
    result["anomaly_threshold"] = limit
    positions = result["event_position"].values
    result["event_graph"] = "event", covariates.index.to_numpy()[positions]
    labels = {"component": fit["component"].values, "sign": np.array([*signs], object)}
    result = schema.with_labels(result.assign_coords(labels), "vertex", model.vertices)
    result["vertices"] = "graph", np.full(count, "", object)
    result["vertices"].values[positions] = leading_vertices(result)
    return schema.with_labels(result.drop_vars("event_position"), "graph", covariates)


def _hub_cautions(events: xr.Dataset, model: JointModel, when: np.ndarray) -> list[str]:
    """Of changes that lie mostly in components on a single vertex, and so are that vertex's."""
    shares = (model.sides**2).max(axis=0)
    found = events.isel(event=events["event_kind"].values == "change")
    squares = found["component_shift"].values ** 2
    narrow = squares * (shares.max(axis=0) > ONE_VERTEX_SHARE)
    driven = 2 * narrow.sum(axis=1) > squares.sum(axis=1)
    hubs = model.vertices.index[shares.argmax(axis=0)[narrow.argmax(axis=1)]]
    each = zip(when[found["event_position"].values[driven]], hubs[driven], strict=True)
    named = listing(f"{moment} (vertex {hub})" for moment, hub in each)
    return [
        f"Some changes lie in components that sit on a single vertex, and may say little of the "
        f"others: {named}. {model.hub_advice}"
    ] * bool(named)


def _bends_with_volume(fit: xr.Dataset) -> bool:
    settings = schema.settings(fit)
    return settings["weights"] != "raw" or settings.get("loss") == "bernoulli"


def _volume(series: Series, penalty: float) -> dict[str, np.ndarray]:
    count, logs = len(series.volumes), anomalies.log_volumes(series.volumes)
    starts = find_changes(logs, np.ones(count), series.times, penalty)
    scores = anomalies.volume_scores(series.volumes)
    return {
        "volume": series.volumes,
        "volume_change": np.isin(np.arange(count), list(starts)),
        "volume_score": scores,
        "volume_anomaly": np.abs(scores) > anomalies.threshold(count, 2),
    }
