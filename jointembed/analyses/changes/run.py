"""When a series of graphs changed, and which of its snapshots are unusual."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.changes import anomalies, neighbours
from jointembed.analyses.changes.events import explain
from jointembed.analyses.changes.jumps import find_changes
from jointembed.analyses.changes.labels import leading_vertices, time_labels
from jointembed.analyses.changes.series import Snapshots
from jointembed.analyses.changes.settings import ChangesSettings
from jointembed.analyses.inference.analysis import (
    analyse_fit,
    graphs_if_at_hand,
    read_input,
    require_variables,
)
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.request import Request, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError, listing
from jointembed.features.embedding import EmbeddingMap
from jointembed.graphs import Graphs
from jointembed.graphs.timeline import order_warnings, time_order
from jointembed.models.bernoulli import BernoulliModel
from jointembed.models.joint import ONE_VERTEX_SHARE, JointModel
from jointembed.store.results import ResultOrPath


@takes(ChangesSettings)
def changes(fit: ResultOrPath, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Find the changes and anomalies in a fit whose graphs are snapshots over time.

    Structure, which is who is linked to whom, is reported apart from volume, which is how much.

    Parameters
    ----------
    fit : Dataset or path
        A Joint Embedding. Its graphs are taken in order of the covariate `time`, or else as they
        stand.
    graphs : Graphs, array or path, optional
        The graphs that were embedded, if they have moved or were never stored. Without them,
        anomalies are sought only in the loadings.

    Returns
    -------
    xarray.Dataset
        It holds `change(graph)`, true at the first graph of each new regime, and
        `anomaly_score(graph)` and `anomaly(graph)`. These are about structure; `volume_change` and
        `volume_anomaly` are about volume. `top_vertex(event, vertex_rank)` names who was involved.

    Examples
    --------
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
    require_variables(fitted, "loadings", "features", "residual", "energy", "total_weight")
    fitted = narrowed(fitted, request.settings.where)
    sample = Sample(fitted, schema.labels(fitted, "graph"))
    loss = "anomalies are sought only in the loadings, and those outside the components are missed"
    collection = graphs_if_at_hand(sample, graphs, loss)
    work = partial(_changes, request.settings)
    return analyse_fit(request, "changes", work, sample, collection, refits=True)


def _changes(settings: ChangesSettings, sample: Sample, refitter: Refitter) -> xr.Dataset:
    """Find the changes, then the anomalies within each regime, and what is behind both.

    Volume is searched apart from structure. The result has its graphs in order of time.
    """
    order = time_order(sample.covariates)
    sample.warnings.extend(order_warnings(sample.covariates))
    fit, covariates = sample.fit.isel(graph=order), sample.covariates.iloc[order]
    embedding_map = EmbeddingMap.from_dataset(fit)
    model, weight_map = embedding_map.model, embedding_map.weights
    assert isinstance(model, JointModel)
    series = Snapshots.of(fit, model)
    used = series.used

    evidence = find_changes(series.features, series.noise, series.times[used], settings.penalty)
    starts = list(evidence)
    near = neighbours.neighbour_mask(np.searchsorted(starts, np.arange(len(used)), "right"))

    graphs, observed = refitter.collection, None
    if graphs is not None:
        graphs = graphs.take(graphs.ids.get_indexer(covariates.index[used]))
        observed = neighbours.bands(graphs, weight_map, series.used_volumes)
    signs = anomalies.structure_scores(series, near, observed)
    sign_scores = np.column_stack(list(signs.values()))  # (snapshot, sign)
    threshold = anomalies.threshold(len(used), len(signs))
    flagged = np.flatnonzero(sign_scores.max(axis=1) > threshold)

    events = explain(series, model, graphs, weight_map, starts, flagged, near, settings.top)
    result = events.assign(_structure_variables(series, evidence, sign_scores, flagged))
    result = result.assign(_volume_variables(series, settings.penalty))
    result["anomaly_threshold"] = threshold
    if (result["change"] & result["volume_change"]).any() and _bends_with_volume(embedding_map):
        sample.warnings.append(
            "Structure and volume change together. Contrasts in logits, or in transformed weights, "
            "can follow from volume alone: check with raw weights and --loss squared or poisson."
        )
    _warn_of_hubs(sample, events, model, time_labels(fit))

    positions = events["event_position"].values
    result["event_graph"] = "event", covariates.index.to_numpy()[positions]
    labels = {"component": fit["component"].values, "sign": np.array(list(signs), object)}
    result = schema.with_labels(result.assign_coords(labels), "vertex", model.vertices)
    result["vertices"] = "graph", np.full(len(covariates), "", object)
    result["vertices"].values[positions] = leading_vertices(result)
    return schema.with_labels(result.drop_vars("event_position"), "graph", covariates)


def _structure_variables(
    series: Snapshots, evidence: dict[int, float], sign_scores: np.ndarray, flagged: np.ndarray
) -> dict[str, Any]:
    """The findings about snapshots, with a row for every graph, empty or not."""
    n_graphs, used = len(series.volumes), series.used
    starts = used[list(evidence)]

    def by_graph(positions: np.ndarray, values: Any, elsewhere: Any) -> np.ndarray:
        whole = np.full((n_graphs, *np.shape(values)[1:]), elsewhere)
        whole[positions] = values
        return whole

    return {
        "change": ("graph", by_graph(starts, True, False)),
        "change_score": ("graph", by_graph(starts, list(evidence.values()), np.nan)),
        "regime": ("graph", np.searchsorted(starts, np.arange(n_graphs), "right") + 1),
        "anomaly": ("graph", by_graph(used[flagged], True, False)),
        "anomaly_score": ("graph", by_graph(used, sign_scores.max(axis=1), 0.0)),
        "empty": ("graph", by_graph(used, False, True)),
        "sign_score": (("graph", "sign"), by_graph(used, sign_scores, 0.0)),
        "scaled_loadings": (("graph", "component"), by_graph(used, series.loadings, np.nan)),
    }


def _volume_variables(series: Snapshots, penalty: float) -> dict[str, Any]:
    n_graphs = len(series.volumes)
    logs = anomalies.log_volumes(series.volumes)
    starts = list(find_changes(logs, np.ones(n_graphs), series.times, penalty))
    scores = anomalies.volume_scores(series.volumes)
    threshold = anomalies.threshold(n_graphs, n_signs=2)  # too much, and too little
    return {
        "volume": ("graph", series.volumes),
        "volume_change": ("graph", np.isin(np.arange(n_graphs), starts)),
        "volume_score": ("graph", scores),
        "volume_anomaly": ("graph", np.abs(scores) > threshold),
    }


def _bends_with_volume(embedding_map: EmbeddingMap) -> bool:
    """Whether more of the same events would do more to the loadings than scale them."""
    return not embedding_map.weights.linear or isinstance(embedding_map.model, BernoulliModel)


def _warn_of_hubs(
    sample: Sample, events: xr.Dataset, model: JointModel, moment_of_graph: np.ndarray
) -> None:
    """Of changes that lie mostly in components on a single vertex, and so are that vertex's."""
    shares = (model.sides**2).max(axis=0)  # (vertex, component)
    on_one_vertex = shares.max(axis=0) > ONE_VERTEX_SHARE
    hub_of_component = model.vertices.index[shares.argmax(axis=0)]
    is_change = events["event_kind"].values == "change"
    positions = events["event_position"].values[is_change]
    shifts = events["component_shift"].values[is_change]
    named = []
    for position, shift in zip(positions, shifts, strict=True):
        at_hubs = np.where(on_one_vertex, shift**2, 0)
        if at_hubs.sum() > (shift**2).sum() / 2:
            hub = hub_of_component[at_hubs.argmax()]
            named.append(f"{moment_of_graph[position]} (vertex {hub})")
    if named:
        sample.warnings.append(
            "Some changes lie in components that sit on a single vertex, and may say little of the "
            f"others: {listing(named)}. {model.hub_advice}"
        )
