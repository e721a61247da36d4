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
from jointembed.reports import wording
from jointembed.reports.section import Finding, Picture, Section, Table

# As these grow, more is said of the events, at greater length.
_MOST_EVENTS = 20
_MOST_NAMED = 3  # components and edges of an event

_MEASURES = {"change": "log Bayes factor", "anomaly": "z-score"}


class _Event(NamedTuple):
    """A change or an anomaly, and in words what is behind it."""

    kind: str
    when: str
    score: float
    components: str
    leaders: dict[str, str]  # by role: the vertices, or the sources and the targets
    edges: str


def narrate(result: xr.Dataset) -> Section:
    events = _events(result)
    section = Section(
        "Changes",
        findings=[
            Finding(_verdict(result), _about_volume(result), _about_strongest(result, events))
        ],
        key_numbers={
            "changes": int(result["change"].sum()),
            "anomalies": int(result["anomaly"].sum()),
            "empty graphs": int(result["empty"].sum()),
        },
        methods=_methods(result),
        details=lambda page: _details(result, events),
    )
    if events:
        section.tables.append(_table(_strongest(events), "What is behind each"))
    if len(events) > _MOST_EVENTS:
        weaker = count(len(events) - _MOST_EVENTS, "weaker event")
        section.notes.append(f"The result also holds {weaker}.")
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
    clauses = [f"{what} at {listing(when[mask], 4)}" for what, mask in masks.items() if mask.any()]
    sentences = [f"Volume {'; '.join(clauses) or 'has no abrupt change and no unusual snapshot'}."]

    empty = result["empty"].values
    if empty.any():
        spans = [
            when[first] if first == last else f"{when[first]} to {when[last]}"
            for first, last in labels.stretches(empty)
        ]
        sentences.append(f"Empty, and so without structure ({empty.sum():,}): {listing(spans, 3)}.")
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
            f"The strongest {kind} is at {event.when} ({_MEASURES[kind]} {event.score:.1f}, "
            f"against a threshold of {threshold:.2g}), and is led by {who}."
        )
    if not result["change"].any():
        sentences.append("A small change, or a slow drift, may still be there.")
    return sentences


def _methods(result: xr.Dataset) -> list[str]:
    settings = schema.settings(result)
    return [
        embedding_sentence(result),
        "Changes were sought in the features at equal volume, modelled as random walks seen "
        f"through noise, and kept where the log Bayes factor exceeded {settings['penalty']:g}.",
        "Each snapshot was compared with its neighbours in its regime, and flagged beyond a "
        f"z-score of {float(result['anomaly_threshold']):.2f}. Volume was examined separately.",
        *wording.chosen_graphs(settings),
    ]


def _events(result: xr.Dataset) -> list[_Event]:
    """In order of time."""
    graphs = result.indexes["graph"].get_indexer(result["event_graph"].values)
    when = labels.time_labels(result)[graphs]
    kinds = result["event_kind"].values
    change_scores = result["change_score"].values[graphs]
    scores = np.where(kinds == "change", change_scores, result["anomaly_score"].values[graphs])

    roles = {"vertices": "top_vertex"}
    if "top_target_vertex" in result.data_vars:
        roles = {"sources": "top_vertex", "targets": "top_target_vertex"}
    leaders = {role: labels.leading_vertices(result, name) for role, name in roles.items()}
    components = _shifted_components(result)
    edges = _top_edges(result)
    events = []
    for k, kind in enumerate(kinds):
        by_role = {role: names[k] for role, names in leaders.items()}
        events.append(_Event(kind, when[k], scores[k], components[k], by_role, edges[k]))
    return events


def _shifted_components(result: xr.Dataset) -> list[str]:
    """For each event, the components that shift most, and by how much."""
    numbers = result["component"].values
    texts = []
    for shifts in result["component_shift"].values:
        largest = largest_first(shifts)[:_MOST_NAMED]
        texts.append(", ".join(f"{numbers[k]} ({shifts[k]:+.3g})" for k in largest))
    return texts


def _top_edges(result: xr.Dataset) -> list[str]:
    """For each event, the pairs that differ most, and by how much."""
    link = "→" if "top_target_vertex" in result.data_vars else "–"
    rows = labels.listed_vertices(result, "top_edge_row", _MOST_NAMED)
    cols = labels.listed_vertices(result, "top_edge_col", _MOST_NAMED)
    differences = result["top_edge_score"].values[:, :_MOST_NAMED]
    texts = []
    for event in range(len(rows)):
        edges = zip(rows[event], cols[event], differences[event], strict=True)
        texts.append(", ".join(f"{row} {link} {col} ({by:+.3g})" for row, col, by in edges))
    return texts


def _strongest(events: list[_Event]) -> list[_Event]:
    """As many as the table takes, still in order of time. Changes count before anomalies."""
    strengths = [(event.kind == "change", event.score) for event in events]
    ranking = sorted(range(len(events)), key=strengths.__getitem__, reverse=True)
    return [events[k] for k in sorted(ranking[:_MOST_EVENTS])]


def _table(events: list[_Event], heading: str) -> Table:
    rows = []
    for event in events:
        name = f"{event.kind.title()} at {event.when} ({_MEASURES[event.kind]} {event.score:.1f})"
        row = {"event": name, "components": event.components, **event.leaders}
        rows.append(row | {"edges": event.edges})
    caption = (
        "In brackets is the difference from the regime before, or from a snapshot's neighbours."
    )
    return Table(pd.DataFrame(rows), heading, caption, wide=True, long_cells=True)


def _details(result: xr.Dataset, events: list[_Event]) -> Iterator[Picture | Table]:
    from jointembed.analyses.changes import figures  # matplotlib is slow to import

    caption = (
        "Volume is the sum of the fitted transform of the weights. Loadings are at equal "
        "volume, each about its median and on its own scale: red is higher and blue lower."
    )
    yield Picture(figures.plot_timeline(result), "Timeline", caption)
    if len(events) > _MOST_EVENTS:
        yield _table(events, "With the weaker events")
