"""What a clustering of graphs says."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import groups
from jointembed.english import count, in_words
from jointembed.errors import listing
from jointembed.graphs.recorded import recorded_space
from jointembed.reports import wording
from jointembed.reports.section import Finding, Picture, Section, Table

_MOST_NAMED = 3  # graphs, vertices and edges of a cluster
_MOST_SHORT_ROWS = 10  # in the short table


def narrate(result: xr.Dataset) -> Section:
    k = int(result["n_clusters"])
    section = Section(
        "Clusters of graphs",
        findings=[_finding(result) if k > 1 else _finding_of_one(result)],
        design=_design(result),
        key_numbers={"clusters": k, "median stability": float(result["stability"].median())},
        methods=_methods(result),
        details=lambda page: _details(result),
    )
    if k > 1:
        section.tables.append(_table(result))
        section.short_table = _short_table(result)
    return section


def _finding_of_one(result: xr.Dataset) -> Finding:
    graphs = count(result.sizes["graph"], "graph")
    if "gap" not in result:
        return Finding(f"The {graphs} were put in one cluster.")
    if result.sizes["candidate"] == 1:
        reason = "They are too few, or too alike, for clusters to show."
    else:
        reason = "No division of them is clearly sharper than chance, a drift or size would give."
    return Finding(f"One group is enough for the shapes of these {graphs}.", [reason])


def _finding(result: xr.Dataset) -> Finding:
    labels = result["cluster"].values
    sizes = np.bincount(labels)
    verb = "fall into" if "gap" in result else "were divided into"
    answer = (
        f"By their shape, the {len(labels):,} graphs {verb} {len(sizes):,} clusters, of "
        f"{groups.sizes_in_words(labels, 'graphs')}."
    )
    evidence = [groups.about_stability(result["stability"].values, "graph", "graphs")]
    evidence += groups.closest_column(labels, _with_weekends(result), "clusters")
    caveats = []
    if "gap" not in result:
        caveats.append("Their number was given, so it was not tested whether there are any.")
    return Finding(answer, evidence, caveats=caveats)


def _with_weekends(result: xr.Dataset) -> pd.DataFrame:
    covariates = schema.labels(result, "graph")
    for name, dates in covariates.select_dtypes("datetime").items():
        covariates[f"{name} on a weekend"] = dates.dt.day_of_week >= 5
    return covariates


def _design(result: xr.Dataset) -> list[str]:
    facts = []
    if adjusted := json.loads(result.attrs["adjusted"]):
        facts.append(f"Adjusted for {in_words(adjusted, 20)}.")
    for name in adjusted:
        if name not in schema.settings(result)["adjust"]:
            facts.append(f"{name} was taken for a site. If it is none, add --ignore {name}.")
    for reason, ids in json.loads(result.attrs["dropped"]).items():
        facts.append(f"Left out, with {reason} ({len(ids):,}): {listing(ids, 4)}.")
    return facts


def _table(result: xr.Dataset) -> Table:
    space, names = recorded_space(result), schema.vertex_names(result)
    roles = zip(
        wording.side_words(space, plural=True), ("top_vertex", "top_target_vertex"), strict=False
    )
    first = result.isel(vertex_rank=slice(_MOST_NAMED), edge_rank=slice(_MOST_NAMED))

    def described(ids: list[str], scores: np.ndarray) -> str:
        return ", ".join(
            f"{name} ({wording.signed(score)})" for name, score in zip(ids, scores, strict=True)
        )

    columns = {}
    for role, variable in roles:
        listed = zip(first[variable].values, first[f"{variable}_score"].values, strict=True)
        columns[role] = [described(names.loc[ids].tolist(), scores) for ids, scores in listed]
    link = " → " if space.directed else " – "
    edges = zip(
        *(first[f"top_edge_{part}"].values for part in ("row", "col", "score")), strict=True
    )
    columns["edges"] = [
        described(names.loc[rows].to_numpy() + link + names.loc[cols].to_numpy(), scores)
        for rows, cols, scores in edges
    ]
    titles = [_title(result, number) for number in result["cluster_number"].values]
    caption = (
        "In brackets is the difference in strength or weight from the other graphs, with all at "
        "the median volume."
    )
    table = pd.DataFrame({"cluster": titles, **columns})
    return Table(table, "What sets each apart", caption, wide=True, long_cells=True)


def _short_table(result: xr.Dataset) -> Table:
    rows = []
    for number in result["cluster_number"].values:
        members = _members(result, number)
        rows.append((number, members.sizes["graph"], listing(members["graph"].values[:2])))
    frame = pd.DataFrame(rows, columns=["cluster", "graphs", "the most typical"])
    return Table(frame, "The clusters", terminal_rows=_MOST_SHORT_ROWS)


def _title(result: xr.Dataset, number: int) -> str:
    members = _members(result, number)
    typical = in_words(members["graph"].values[:_MOST_NAMED])
    return (
        f"Cluster {number}: {count(members.sizes['graph'], 'graph')} such as {typical}, with a "
        f"median volume of {wording.cell(float(members['volume'].median()))}"
    )


def _members(result: xr.Dataset, number: int) -> xr.Dataset:
    """The graphs of one cluster, with the most typical first."""
    members = result.isel(graph=result["cluster"].values == number)
    positions = members["position"].values
    distances = np.linalg.norm(positions - np.median(positions, axis=0), axis=1)
    return members.isel(graph=np.argsort(distances, kind="stable"))


def _methods(result: xr.Dataset) -> list[str]:
    settings = schema.settings(result)
    adjusted = json.loads(result.attrs["adjusted"])
    weights = wording.transforms(result.attrs["weights"])
    after = f", after adjusting for {in_words(adjusted, 20)}" if adjusted else ""
    sentences = [
        f"Graphs were compared at equal volume by {weights}{after}, and clustered by k-means on "
        f"their principal axes (seed {settings['seed']})."
    ]
    if "gap" in result:
        sentences.append("The number of clusters was chosen by the gap statistic.")
    return sentences + wording.chosen_graphs(settings)


def _details(result: xr.Dataset) -> Iterator[Picture]:
    from jointembed.analyses.clusters import figures  # matplotlib is slow to import

    caption = (
        "Graphs that lie close together have similar shapes. A hollow one's cluster is unsure."
    )
    yield Picture(figures.plot_clusters(result), "Map of the graphs", caption)
