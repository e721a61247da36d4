"""When a series of graphs changed, and which of its snapshots and vertices are unusual."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.changes import anomalies, components, events
from jointembed.analyses.changes.events import Event
from jointembed.analyses.changes.jumps import SHORTEST, NumberSeries
from jointembed.analyses.changes.labels import leading_vertices
from jointembed.analyses.changes.neighbours import Neighbours
from jointembed.analyses.changes.search import Change, Evidence, find_changes
from jointembed.analyses.changes.settings import ChangesSettings
from jointembed.analyses.changes.signs import SIGNS
from jointembed.analyses.changes.structure import structure_changes
from jointembed.analyses.changes.vertices import vertex_scores
from jointembed.analyses.inference.analysis import is_result, read_input, require_variables
from jointembed.analyses.inference.fitted_graphs import fitted_graphs
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.request import Request, source_of, takes
from jointembed.analyses.selection import matching
from jointembed.analyses.series import cycles
from jointembed.analyses.series.order import timeline_of
from jointembed.analyses.series.partial_bins import partial_bins
from jointembed.errors import InputError, JointEmbedError
from jointembed.features.shapes import Shapes, shapes_of
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs

_FEWEST = 2 * SHORTEST  # enough for two regimes


@takes(ChangesSettings)
def changes(fit: Any, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Find when a series of graphs changed, and its unusual snapshots and vertices.

    Structure, which is who is linked to whom, is reported apart from volume, which is how much.
    A cycle, such as the week in a series of days, is found and taken out.

    Parameters
    ----------
    fit : Graphs, array, Dataset or path
        The graphs, or a fit of them. They are taken in order of their dates, or else as they
        stand. A fit changes no finding, and adds how its components shift at each.
    graphs : Graphs, array or path, optional
        With a fit: the graphs that were embedded, if they have moved or were never stored.

    Returns
    -------
    xarray.Dataset
        It holds `change(graph)`, true at the first graph of each new regime, `anomaly(graph)` and
        `vertex_anomaly(graph, vertex)`, each with its score. `volume_change` and `volume_anomaly`
        are about volume. Along `event` are the vertices and edges behind each change and anomaly.

    Examples
    --------
    >>> int(je.changes(graphs)["change"].sum())
    0
    """
    request = Request(ChangesSettings, options, fit, graphs)
    settings = request.settings
    fitted, collection = _inputs(fit, graphs)
    covariates = collection.covariates if fitted is None else schema.labels(fitted, "graph")
    covariates = covariates[matching(covariates, settings.where)]
    stored_positions = collection.ids.get_indexer(covariates.index)
    timeline = timeline_of(covariates, settings.time, settings.ignore)
    times = timeline.in_steps(stored_positions)
    positions = stored_positions[timeline.order]

    with request.runner_over(collection) as runner:
        ordered = collection.on(runner)
        if fitted is not None:
            ordered = ordered.in_vertex_order(fitted.indexes["vertex"])
        if not np.array_equal(positions, np.arange(len(collection))):
            ordered = ordered.take(positions)
        snapshots = _enough(shapes_of(ordered, settings.weights))
        period = cycles.period_of(settings.period, snapshots, times, timeline.step_in_days)
        analysis = _Analysis(ordered, snapshots, times, period, settings.penalty)
        is_partial = np.isin(positions, partial_bins(collection.on(runner)))
        variables = analysis.structure_variables() | analysis.volume_variables(is_partial)
        variables |= events.describe(ordered, analysis.events, settings.top)

    if fitted is not None and "components" in fitted:
        variables |= components.describe(
            fitted.sel(graph=timeline.covariates.index), analysis.events
        )
    vertices = ordered.vertices if fitted is None else schema.labels(fitted, "vertex")
    result = _labelled(analysis, variables, timeline.covariates, vertices)
    result.attrs = {
        "time": timeline.name,
        "period": period,
        "period_name": cycles.period_name(period, timeline.step_in_days),
        "weights": snapshots.weights,
        "warnings": "[]",
    }
    if fitted is not None:
        result.attrs["embedding_settings"] = fitted.attrs.get(
            "embedding_settings", fitted.attrs["settings"]
        )
        result.attrs |= {"profile": fitted.attrs.get("profile", ""), "refitted": False}
    return request.finish("changes", result, source_of(collection))


def _inputs(given: Any, graphs: Any) -> tuple[xr.Dataset | None, Graphs]:
    """The fit, if one was given, and the collection."""
    if not is_result(given):
        if graphs is not None and str(graphs) != str(given):  # a job gives its collection twice
            raise InputError("--graphs is for a fit. With a collection, leave it out.")
        collection = as_graphs(given)
        if not collection.ids.is_unique:
            raise InputError("Some of these graphs have the same id. Give each graph once.")
        return None, collection
    fit = read_input(given, "embedding")
    if "components" in fit:
        require_variables(fit, "loadings", "energy", "total_weight")
    try:
        return fit, fitted_graphs(Sample(fit, schema.labels(fit, "graph")), graphs)
    except JointEmbedError as error:
        raise InputError(
            f"{error} Changes are found in the graphs themselves, which can also be given in "
            "place of the fit."
        ) from None


def _enough(snapshots: Shapes | None) -> Shapes:
    if snapshots is None or len(snapshots.used) < _FEWEST:
        raise InputError(
            f"A series needs at least {_FEWEST} graphs with edges, and this has "
            f"{len(snapshots.used) if snapshots else 0}. Add graphs, or import the events with a "
            "shorter --every."
        )
    return snapshots


@dataclass(frozen=True, eq=False)
class _Analysis:
    """First the changes, then the anomalies within each regime. The graphs are in order of time."""

    graphs: Graphs
    snapshots: Shapes
    times: np.ndarray  # (graph,): its time
    period: int
    penalty: float

    @cached_property
    def changes(self) -> list[Change]:
        times = self.times[self.snapshots.used]
        return structure_changes(self.graphs, self.snapshots, times, self.period, self.penalty)

    @cached_property
    def regimes(self) -> np.ndarray:
        """(snapshot,): numbered from 0."""
        places = [change.place for change in self.changes]
        return np.searchsorted(places, np.arange(len(self.snapshots.used)), "right")

    @cached_property
    def _comparison(self) -> tuple[np.ndarray, Neighbours]:
        phases = self.times[self.snapshots.used] % self.period
        return anomalies.structure_scores(self.snapshots, self.regimes, phases)

    @property
    def _threshold(self) -> float:
        n_snapshots = len(self.snapshots.used)
        return anomalies.threshold(n_snapshots, n_snapshots * len(SIGNS))

    @cached_property
    def events(self) -> list[Event]:
        """In order of time."""
        used = self.snapshots.used
        in_regime = np.split(used, [change.place for change in self.changes])
        found = [Event("change", *in_regime[k : k + 2]) for k in range(len(self.changes))]
        scores, neighbours = self._comparison
        for place in np.flatnonzero(scores.max(axis=1) > self._threshold):
            around = neighbours.positions[place][neighbours.mask[place]]
            found.append(Event("anomaly", used[around], used[[place]]))
        return sorted(found, key=lambda event: event.position)

    def by_graph(self, values: np.ndarray, if_empty: Any) -> np.ndarray:
        """From a row for each snapshot, one for each graph."""
        whole = np.full((len(self.graphs), *values.shape[1:]), if_empty, values.dtype)
        whole[self.snapshots.used] = values
        return whole

    def structure_variables(self) -> dict[str, Any]:
        n_graphs, used = len(self.graphs), self.snapshots.used
        starts = used[[change.place for change in self.changes]]
        change_scores = np.full(n_graphs, np.nan)
        change_scores[starts] = [change.score for change in self.changes]
        sign_scores = self.by_graph(self._comparison[0], 0.0)
        return {
            "change": ("graph", np.isin(np.arange(n_graphs), starts)),
            "change_score": ("graph", change_scores),
            "regime": ("graph", np.searchsorted(starts, np.arange(n_graphs), "right") + 1),
            "anomaly": ("graph", sign_scores.max(axis=1) > self._threshold),
            "anomaly_score": ("graph", sign_scores.max(axis=1)),
            "anomaly_threshold": self._threshold,
            "sign_score": (("graph", "sign"), sign_scores),
            "empty": ("graph", ~np.isin(np.arange(n_graphs), used)),
        }

    def volume_variables(self, is_partial: np.ndarray) -> dict[str, Any]:
        """A bin that `is_partial`, and a graph with no observed pair, have no volume to judge."""
        judged = np.flatnonzero(~is_partial & (self.snapshots.coverage > 0))
        times = self.times[judged]
        logs = cycles.without_cycle(self.snapshots.log_volumes[judged, None], times, self.period)
        found = find_changes(Evidence([NumberSeries(logs[:, 0], times)]), self.penalty)
        starts = judged[[change.place for change in found]]
        regimes = np.searchsorted(starts, judged, "right")
        bounds = np.full((2, len(self.graphs)), "", object)
        for start, change in zip(starts, found, strict=True):
            bounds[:, start] = self.graphs.ids[judged[[change.earliest, change.latest]]].astype(str)
        scores = np.zeros(len(self.graphs))
        scores[judged] = anomalies.volume_scores(logs[:, 0], regimes, times % self.period)
        # A volume may be too high or too low, and nothing is known of its spread.
        threshold = anomalies.threshold(len(judged), 2 * len(judged), prior_df=0)
        return {
            "volume": ("graph", self.snapshots.volumes),
            "volume_change": ("graph", np.isin(np.arange(len(scores)), starts)),
            "volume_change_earliest": ("graph", bounds[0]),
            "volume_change_latest": ("graph", bounds[1]),
            "partial": ("graph", is_partial),
            "volume_score": ("graph", scores),
            "volume_anomaly": ("graph", np.abs(scores) > threshold),
        }

    def vertex_variables(self, kept: np.ndarray) -> dict[str, Any]:
        """For the vertices at the `kept` positions, which include all that have strengths."""
        times = self.times[self.snapshots.used]
        scores, shifts, threshold = vertex_scores(self.snapshots, self.regimes, times, self.period)
        cells = np.ix_(self.snapshots.used, np.searchsorted(kept, self.snapshots.vertices))

        def whole(values: np.ndarray) -> np.ndarray:
            table = np.zeros((len(self.graphs), len(kept)), np.float32)
            table[cells] = np.nan_to_num(values)
            return table

        scores = whole(scores)
        return {
            "vertex_anomaly_score": (("graph", "vertex"), scores),
            "vertex_anomaly": (("graph", "vertex"), scores > threshold),
            "vertex_anomaly_threshold": threshold,
            "vertex_shift": (("graph", "vertex"), whole(shifts)),
        }

    def event_variables(self, ids: np.ndarray) -> dict[str, Any]:
        """An event's graph, and for a change the bounds of its date, by the graphs' `ids`."""
        used = self.snapshots.used
        bounds = {
            # A change that follows empty graphs may have come at any time among them.
            used[change.place]: (used[change.earliest - 1] + 1, used[change.latest])
            for change in self.changes
        }
        intervals = [
            bounds[event.position] if event.kind == "change" else (event.position, event.position)
            for event in self.events
        ]
        earliest, latest = np.reshape(intervals, (-1, 2)).astype(int).T
        return {
            "event_kind": ("event", np.array([event.kind for event in self.events], object)),
            "event_graph": ("event", ids[[event.position for event in self.events]]),
            "event_earliest": ("event", ids[earliest]),
            "event_latest": ("event", ids[latest]),
        }


def _labelled(
    analysis: _Analysis, variables: dict[str, Any], covariates: pd.DataFrame, vertices: pd.DataFrame
) -> xr.Dataset:
    """The result. Of very many vertices it has the busiest, and those that an event names."""
    kept = analysis.snapshots.vertices
    for name in ("top_vertex", "top_target_vertex", "top_edge_row", "top_edge_col"):
        if name in variables:
            kept = np.union1d(kept, vertices.index.get_indexer(variables[name][1].ravel()))
    variables = variables | analysis.vertex_variables(kept)
    result = xr.Dataset(variables | analysis.event_variables(covariates.index.to_numpy()))

    numbered = ("event", "vertex_rank", "edge_rank")
    result = result.assign_coords({dim: np.arange(result.sizes[dim]) + 1 for dim in numbered})
    result = result.assign_coords(sign=np.array(SIGNS, object))
    result = schema.with_labels(result, "vertex", vertices.iloc[kept])
    result["vertices"] = "graph", np.full(len(covariates), "", object)
    positions = [event.position for event in analysis.events]
    result["vertices"].values[positions] = leading_vertices(result)
    return schema.with_labels(result, "graph", covariates)
