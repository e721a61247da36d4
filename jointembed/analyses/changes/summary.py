"""The account of a series' changes and anomalies."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.errors import listing
from jointembed.graphs.timeline import times_of

_SHOWN = 3
_MOST_EVENTS = 20


def summary(result: xr.Dataset) -> str:
    lines, table = [verdict(result), *about_volume(result)], events(result)
    strongest = table.sort_values(["event", "score"], ascending=False).head(_MOST_EVENTS)
    for _, row in strongest.sort_index().iterrows():
        measure = "log Bayes factor" if row["event"] == "change" else "z"
        lines += ["", f"{row['event'].title()} at {row['when']} ({measure} = {row['score']:.1f})"]
        lines += [f"  {name}: {text}" for name, text in row.iloc[3:].items()]
    if len(table) > _MOST_EVENTS:
        lines += ["", f"... and {len(table) - _MOST_EVENTS:,} weaker ones, which the result holds."]
    return "\n".join(lines)


def verdict(result: xr.Dataset) -> str:
    """One sentence."""
    when = moments(result)
    starts, odd = when[result["change"].values], when[result["anomaly"].values]
    times = {1: "once", 2: "twice"}.get(len(starts), f"{len(starts):,} times")
    changed = (
        f"changes {times} (at {listing(starts, 4)})" if len(starts) else "has no abrupt change"
    )
    count = "1 snapshot is" if len(odd) == 1 else f"{len(odd):,} snapshots are"
    unusual = f"{count} unusual ({listing(odd, 4)})" if len(odd) else "no snapshot is unusual"
    return f"The structure of these {len(when):,} graphs {changed}, and {unusual}."


def about_volume(result: xr.Dataset) -> list[str]:
    when, odd = moments(result), result["volume_anomaly"].values
    scores, empty = result["volume_score"].values, result["empty"].values
    found = {
        "changes": result["volume_change"].values,
        "is unusually high": odd & (scores > 0),
        "is unusually low": odd & (scores < 0),
    }
    parts = [f"{what} at {listing(when[at], 4)}" for what, at in found.items() if at.any()]
    lines = [f"Volume {'; '.join(parts) or 'has no abrupt change and no unusual snapshot'}."]
    if empty.any():
        spans = (when[a] if a == b else f"{when[a]} to {when[b]}" for a, b in runs(empty))
        lines.append(f"Empty, and so without structure ({empty.sum():,}): {listing(spans, 3)}.")
    return lines


def runs(marks: np.ndarray) -> np.ndarray:
    """(run, 2): the first and last position of each run of marks."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2) - [0, 1]


def moments(result: xr.Dataset) -> np.ndarray:
    """(graph,): each one's time as text, or else its id."""
    covariates = schema.labels(result, "graph")
    if times_of(covariates) is None:
        return np.array([f"graph {each}" for each in covariates.index], object)
    times = covariates["time"]
    if times.dtype.kind != "M":
        return np.array([f"time {each:.12g}" for each in times], object)
    texts = times.astype(str)
    return (texts.str[:-3] if texts.str.endswith(":00").all() else texts).to_numpy(object)


def leading_vertices(result: xr.Dataset, stem: str = "vertex", count: int = 5) -> list[str]:
    """For each event, its first vertices by name."""
    names = schema.vertex_names(result)
    return [", ".join(row) for row in _named(names, result[f"top_{stem}"].values[:, :count])]


def events(result: xr.Dataset) -> pd.DataFrame:
    """A row for each change and anomaly, with what is behind it."""
    at = result.indexes["graph"].get_indexer(result["event_graph"].values)
    kinds, numbers = result["event_kind"].values, result["component"].values
    scores = (result[name].values[at] for name in ("change_score", "anomaly_score"))
    table = {
        "when": moments(result)[at],
        "event": kinds,
        "score": np.where(kinds == "change", *scores),
        "components": [
            ", ".join(f"{numbers[k]} ({row[k]:+.3g})" for k in np.argsort(-np.abs(row))[:_SHOWN])
            for row in result["component_shift"].values
        ],
    }
    directed = "top_target_vertex" in result
    roles = (
        {"sources": "vertex", "targets": "target_vertex"} if directed else {"vertices": "vertex"}
    )
    table |= {role: leading_vertices(result, stem) for role, stem in roles.items()}
    names, link = schema.vertex_names(result), "→" if directed else "–"
    rows, cols = (
        _named(names, result[f"top_edge_{end}"].values[:, :_SHOWN]) for end in ("row", "col")
    )
    table["edges"] = [
        ", ".join(f"{a} {link} {b} ({value:+.3g})" for a, b, value in zip(*each, strict=False))
        for each in zip(rows, cols, result["top_edge_score"].values, strict=True)
    ]
    return pd.DataFrame(table)


def _named(names: pd.Series, vertices: np.ndarray) -> np.ndarray:
    return names.loc[vertices.ravel()].to_numpy().reshape(vertices.shape)
