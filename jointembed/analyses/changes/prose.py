"""The finding and methods of a search for changes, for the page."""

import xarray as xr

from jointembed import schema
from jointembed.analyses.changes.summary import about_volume, events, verdict
from jointembed.analyses.embed import prose as embedding
from jointembed.reports import wording
from jointembed.reports.parts import Finding


def finding(result: xr.Dataset) -> Finding:
    scales = {
        "change": ("log Bayes factor", schema.settings(result)["penalty"]),
        "anomaly": ("z-score", float(result["anomaly_threshold"])),
    }
    evidence, table = [], events(result)
    for kind, (measure, threshold) in scales.items():
        if len(rows := table[table["event"] == kind]):
            row = rows.loc[rows["score"].idxmax()]
            roles = (role for role in ("vertices", "sources", "targets") if role in row)
            who = " and ".join(f"the {role} {row[role]}" for role in roles)
            evidence.append(
                f"The strongest {kind} is at {row['when']} ({measure} {row['score']:.1f}, against "
                f"a threshold of {threshold:.2g}), and is led by {who}."
            )
    if not result["change"].any():
        evidence.append("A small change, or a slow drift, may still be there.")
    return Finding(verdict(result), [*evidence, *about_volume(result)])


def methods(result: xr.Dataset) -> list[str]:
    settings = schema.settings(result)
    return [
        embedding.method(result),
        "Changes were sought in the features at equal volume, modelled as random walks seen "
        f"through noise, and kept where the log Bayes factor exceeded {settings['penalty']:g}.",
        "Each snapshot was compared with its neighbours in its regime, and flagged beyond a "
        f"z-score of {float(result['anomaly_threshold']):.2f}. Volume was examined separately.",
        *wording.chosen_graphs(settings),
    ]
