"""What a search for changes and anomalies says."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.changes import labels
from jointembed.analyses.embed.narration import embedding_sentence
from jointembed.analyses.inference.leaders import largest_first
from jointembed.english import count
from jointembed.errors import listing
from jointembed.features.weights import TRANSFORMS
from jointembed.graphs.recorded import recorded_space
from jointembed.reports import wording
from jointembed.reports.section import SHORT_ROWS, Finding, Picture, Section, Table

# As these grow, more is said of the events, at greater length.
_MOST_EVENTS = 20
_MOST_FLAGS = 200  # of vertices, on the page
_FLAGS_IN_TERMINAL = 10
_MOST_NAMED = 3  # vertices, components and edges of an event

_MEASURES = {"change": "log Bayes factor", "anomaly": "z-score"}


class _Event(NamedTuple):
    """A change or an anomaly, and in words what is behind it."""

    kind: str
    when: str
    interval: str  # of the date, if that is uncertain
    score: float
    components: str
    leaders: dict[str, str]  # by role: the vertices, or the sources and the targets
    edges: str


def narrate(result: xr.Dataset) -> Section:
    events, listed = _events(result), labels.unusual_vertices(result)
    flags = listed[listed["flagged"].astype(bool)]
    caveats = _about_cycle(result)
    if not result["change"].any():
        caveats.append("A small change, or a slow drift, may still be there.")
    finding = Finding(
        _verdict(result),
        _about_vertices(result, flags) + _about_volume(result),
        _about_strongest(result, events),
        caveats,
    )
    section = Section(
        "Changes",
        findings=[finding],
        design=[_about_order(result)],
        key_numbers={
            "changes of structure": int(result["change"].sum()),
            "changes of volume": int(result["volume_change"].sum()),
            "anomalies": int(result["anomaly"].sum()),
            "unusual vertices": flags["vertex"].nunique(),
            "empty graphs": int(result["empty"].sum()),
        },
        methods=_methods(result),
        details=lambda page: _details(result, events),
    )
    if events:
        section.tables.append(_table(_strongest(events, _MOST_EVENTS), "What is behind each event"))
        section.short_table = _short_table(events)
    if len(events) > _MOST_EVENTS:
        weaker = count(len(events) - _MOST_EVENTS, "weaker event")
        section.notes.append(f"The result also holds {weaker}.")
    if len(flags):
        section.tables.append(_table_of_vertices(result, listed))
        section.short_table = section.short_table or section.tables[0].shortened()
    if result["volume_anomaly"].any():
        section.tables.append(_table_of_volumes(result))
    return section


def _verdict(result: xr.Dataset) -> str:
    when = labels.time_labels(result)
    starts = when[result["change"].values]
    changed = "has no abrupt change"
    if len(starts):
        times = {1: "once", 2: "twice"}.get(len(starts), f"{len(starts):,} times")
        changed = f"changes {times} (at {listing(starts, 4)})"

    flagged = when[result["anomaly"].values]
    unusual = "no snapshot is unusual"
    if len(flagged):
        snapshots_are = count(len(flagged), "snapshot is", "snapshots are")
        unusual = f"{snapshots_are} unusual ({listing(flagged, 4)})"
    return f"The structure of these {len(when):,} graphs {changed}, and {unusual}."


def _about_cycle(result: xr.Dataset) -> list[str]:
    period = result.attrs["period"]
    if period == 1:
        return []
    adjective = {"day": "daily ", "week": "weekly ", "year": "yearly "}.get(
        result.attrs["period_name"], ""
    )
    length = "" if adjective else f" of {period:,} steps"
    return [f"A {adjective}cycle{length} was taken out."]


def _about_order(result: xr.Dataset) -> str:
    if result.attrs["time"]:
        return f"The graphs were taken in order of {result.attrs['time']}."
    first = listing(result["graph"].values, 3)
    return f"No dates were found, so the graphs were taken as they stand: {first}."


def _about_vertices(result: xr.Dataset, flags: pd.DataFrame) -> list[str]:
    if "vertex_anomaly" not in result:
        return []
    if flags.empty:
        return ["No vertex behaves unusually."]
    when = labels.time_labels(result)
    strongest = flags.drop_duplicates("vertex").head(_MOST_NAMED)
    named = [f"{flag.vertex} at {when[flag.position]}" for flag in strongest.itertuples()]
    vertices_behave = count(flags["vertex"].nunique(), "vertex behaves", "vertices behave")
    most_of_all = ", most of all" if flags["vertex"].nunique() > len(named) else ""
    return [f"{vertices_behave} unusually at some time{most_of_all}: {'; '.join(named)}."]


def _about_volume(result: xr.Dataset) -> list[str]:
    """Sentences on when the volume changes or is unusual, and on the empty graphs."""
    when = labels.time_labels(result)
    flagged = result["volume_anomaly"].values
    scores = result["volume_score"].values
    masks = {
        "changes": result["volume_change"].values,
        "is unusually high": flagged & (scores > 0),
        "is unusually low": flagged & (scores < 0),
    }
    dates = when.copy()
    if "volume_change_earliest" in result:
        by_id = pd.Series(when, result.indexes["graph"].astype(str))
        earliest, latest = (result[f"volume_change_{end}"].values for end in ("earliest", "latest"))
        for k in np.flatnonzero(earliest != latest):
            dates[k] += f" (95% interval {by_id[earliest[k]]} to {by_id[latest[k]]})"
    clauses = [f"{what} at {listing(dates[mask], 4)}" for what, mask in masks.items() if mask.any()]
    sentences = [f"Volume {'; '.join(clauses) or 'has no abrupt change and no unusual snapshot'}."]

    empty = result["empty"].values
    if empty.any():
        spans = [
            when[first] if first == last else f"{when[first]} to {when[last]}"
            for first, last in labels.stretches(empty)
        ]
        sentences.append(
            f"Without an edge between two vertices ({empty.sum():,}): {listing(spans, 3)}."
        )
    if "partial" in result and result["partial"].any():
        partial = listing(when[result["partial"].values])
        sentences.append(
            f"The log fills some bins only in part, so no volume is judged at {partial}."
        )
    return sentences


def _about_strongest(result: xr.Dataset, events: list[_Event]) -> list[str]:
    """A sentence each on the strongest change and the strongest anomaly, if there is one."""
    thresholds = {
        "change": schema.settings(result)["penalty"],
        "anomaly": float(result["anomaly_threshold"]),
    }
    sentences = []
    for kind, threshold in thresholds.items():
        of_kind = [event for event in events if event.kind == kind]
        if not of_kind:
            continue
        event = max(of_kind, key=lambda event: event.score)
        who = " and ".join(f"the {role} {names}" for role, names in event.leaders.items())
        sentences.append(
            f"The strongest {kind} is at {event.when} ({_measures(event)}, "
            f"against a threshold of {threshold:.1f}), and is led by {who}."
        )
        if kind == "anomaly":
            sentences[-1] += " They gained (+) or lost (−) strength."
    return sentences


def _methods(result: xr.Dataset) -> list[str]:
    settings, attrs = schema.settings(result), result.attrs
    if attrs.get("found_in") == "loadings":
        compared = [embedding_sentence(result), "Graphs were compared by their features."]
    else:
        order = f"in order of {attrs['time']}" if attrs["time"] else "in their stored order"
        compared = [
            f"Graphs were taken {order}, and compared at equal volume by "
            f"{TRANSFORMS[attrs['weights']].description}.",
            *_about_cycle(result),
        ]
    sentences = [
        *compared,
        "A change was kept where a jump explained the series better than a random walk seen "
        f"through noise, by a log Bayes factor over {settings['penalty']:g}.",
        "Each snapshot was compared with its neighbours in its regime, and flagged beyond a "
        f"z-score of {float(result['anomaly_threshold']):.2f}. Volume was examined separately.",
    ]
    if "vertex_anomaly" in result:
        sentences.append(
            "Each vertex's strength was compared with its median in the snapshots around, and "
            f"flagged beyond a z-score of {float(result['vertex_anomaly_threshold']):.2f}."
        )
    return sentences + wording.chosen_graphs(settings)


def _events(result: xr.Dataset) -> list[_Event]:
    """In order of time."""
    graphs = result.indexes["graph"].get_indexer(result["event_graph"].values)
    when = labels.time_labels(result)[graphs]
    kinds = result["event_kind"].values
    change_scores = result["change_score"].values[graphs]
    scores = np.where(kinds == "change", change_scores, result["anomaly_score"].values[graphs])

    roles = {"vertices": "top_vertex"}
    if "top_target_vertex" in result.data_vars:
        words = wording.side_words(recorded_space(result), plural=True)
        roles = dict(zip(words, ("top_vertex", "top_target_vertex"), strict=True))
    leaders = {
        role: labels.leading_vertices(result, name, signed=True, most=_MOST_NAMED)
        for role, name in roles.items()
    }
    intervals = _intervals(result)
    components = _shifted_components(result)
    edges = _top_edges(result)
    events = []
    for k, kind in enumerate(kinds):
        by_role = {role: names[k] for role, names in leaders.items()}
        event = _Event(kind, when[k], intervals[k], scores[k], components[k], by_role, edges[k])
        events.append(event)
    return events


def _intervals(result: xr.Dataset) -> list[str]:
    """For each event, between which graphs it may have come; or "" if its date is sure."""
    if "event_earliest" not in result:
        return [""] * result.sizes["event"]
    when = pd.Series(labels.time_labels(result), result.indexes["graph"])
    bounds = (when.loc[result[name].values] for name in ("event_earliest", "event_latest"))
    return [
        "" if earliest == latest else f"{earliest} to {latest}"
        for earliest, latest in zip(*bounds, strict=True)
    ]


def _measures(event: _Event) -> str:
    interval = f"95% interval {event.interval}; " if event.interval else ""
    return f"{interval}{_MEASURES[event.kind]} {event.score:.1f}"


def _shifted_components(result: xr.Dataset) -> list[str]:
    """For each event, the components that shift most and by how much, if a fit was given."""
    if "component_shift" not in result:
        return [""] * result.sizes["event"]
    numbers = result["component"].values
    texts = []
    for shifts in result["component_shift"].values:
        largest = largest_first(shifts)[:_MOST_NAMED]
        texts.append(", ".join(f"{numbers[k]} ({shifts[k]:+.3g})" for k in largest))
    return texts


def _top_edges(result: xr.Dataset) -> list[str]:
    """For each event, the pairs that differ most, and by how much."""
    link = "→" if result.attrs.get("directed") else "–"
    rows = labels.listed_vertices(result, "top_edge_row", _MOST_NAMED)
    cols = labels.listed_vertices(result, "top_edge_col", _MOST_NAMED)
    differences = result["top_edge_score"].values[:, :_MOST_NAMED]
    texts = []
    for event in range(len(rows)):
        edges = zip(rows[event], cols[event], differences[event], strict=True)
        texts.append(
            ", ".join(f"{row} {link} {col} ({wording.signed(by)})" for row, col, by in edges)
        )
    return texts


def _strongest(events: list[_Event], most: int) -> list[_Event]:
    """At most so many, still in order of time. Changes count before anomalies."""
    strengths = [(event.kind == "change", event.score) for event in events]
    ranking = sorted(range(len(events)), key=strengths.__getitem__, reverse=True)
    return [events[k] for k in sorted(ranking[:most])]


def _short_table(events: list[_Event]) -> Table:
    shown = _strongest(events, SHORT_ROWS)
    rows = [(event.kind, event.when, event.interval, round(event.score, 1)) for event in shown]
    frame = pd.DataFrame(rows, columns=["event", "when", "95% interval", "score"])
    if not any(event.interval for event in shown):
        del frame["95% interval"]
    heading = "The events"
    if len(shown) < len(events):
        heading = f"The {len(shown)} strongest of {len(events):,} events"
    kinds = dict.fromkeys(event.kind for event in shown)
    measures = " and ".join(f"a {_MEASURES[kind]} for each {kind}" for kind in kinds)
    return Table(frame, heading, f"The score is {measures}.")


def _table(events: list[_Event], heading: str) -> Table:
    rows = []
    for event in events:
        row = {"event": f"{event.kind.title()} at {event.when} ({_measures(event)})"}
        row |= event.leaders | {"edges": event.edges}
        if event.components:
            row["components"] = event.components
        rows.append(row)
    caption = (
        "In brackets is the difference in mean weight from the regime before, or from a snapshot's "
        "neighbours at its own volume. In an anomaly, a vertex gained (+) or lost (−) strength."
    )
    return Table(pd.DataFrame(rows), heading, caption, wide=True, long_cells=True)


def _table_of_vertices(result: xr.Dataset, listed: pd.DataFrame) -> Table:
    shown = listed.head(_MOST_FLAGS)
    columns = {
        "vertex": shown["vertex"],
        "when": labels.time_labels(result)[shown["position"]],
        "score": shown["score"].map("{:.1f}".format),
        "strength less expected": shown["shift"].map(wording.signed),
        "flagged": np.where(shown["flagged"], "yes", "no"),
    }
    caption = (
        f"{listed['flagged'].sum():,} of {result['vertex_anomaly'].size:,} scores passed the "
        f"threshold of {float(result['vertex_anomaly_threshold']):.1f}, "
        "which allows for their number."
    )
    table = pd.DataFrame(columns).reset_index(drop=True)
    return Table(
        table, "The most unusual vertices", caption, wide=True, terminal_rows=_FLAGS_IN_TERMINAL
    )


def _table_of_volumes(result: xr.Dataset) -> Table:
    columns = {
        "when": labels.time_labels(result),
        "volume": result["volume"].values,
        "score": result["volume_score"].values.round(1),
    }
    table = pd.DataFrame(columns)[result["volume_anomaly"].values]
    return Table(table, "Unusual volumes", "The score is a z-score, and negative for a low volume.")


def _details(result: xr.Dataset, events: list[_Event]) -> Iterator[Picture | Table]:
    from jointembed.analyses.changes import figures  # matplotlib is slow to import

    caption = "Volume is the sum of the weights. The dashed line is the threshold of an anomaly."
    if any(event.interval for event in events):
        caption += " A band shows the 95% interval of an uncertain date."
    if "scaled_loadings" in result:
        caption += (
            " Loadings are at equal volume, each about its median and on its own scale: red is "
            "higher and blue lower."
        )
    yield Picture(figures.plot_timeline(result), "Timeline", caption)
    if len(events) > _MOST_EVENTS:
        yield _table(events, "With the weaker events")
