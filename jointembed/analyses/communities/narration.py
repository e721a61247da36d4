"""What a search for communities says."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.communities import number, reading
from jointembed.analyses.inference import groups
from jointembed.english import count
from jointembed.reports import wording
from jointembed.reports.section import Finding, Page, Picture, Section, Table

_MOST_MEMBERS = 3  # named for each community
_MOST_SHORT_ROWS = 10  # in the short table


def narrate(result: xr.Dataset) -> Section:
    k = int(result["n_communities"])
    section = Section(
        "Communities",
        findings=[_finding(result) if k > 1 else _finding_of_one(result)],
        key_numbers={"communities": k, "median stability": float(result["stability"].median())},
        methods=_methods(result),
        details=lambda page: _details(result, page),
    )
    n_without = int((result["community"] < 0).sum())
    if n_without:
        vertices_have = count(n_without, "vertex has", "vertices have")
        section.design.append(f"{vertices_have} no tie in any graph, and so no community (−1).")
    if "membership" not in result:
        section.facts.append("Memberships would take over 1 GB, and were left out.")
    if k > 1:
        section.tables.append(_table(result))
        section.short_table = section.tables[0].shortened(rows=_MOST_SHORT_ROWS)
        section.hints.append("To test these groups or to draw by them, give this result as --by.")
    if k > 1 and "membership" in result and result.attrs["time"]:
        movers = reading.movers(result)
        if len(movers):
            caption = (
                "Most of each one's weight goes to one community until then, and to another after."
            )
            section.tables.append(Table(movers, "Vertices that move", caption, terminal_rows=10))
    return section


def _finding_of_one(result: xr.Dataset) -> Finding:
    vertices = count(int((result["community"] == 0).sum()), "vertex", "vertices")
    if "hidden_gain" not in result:
        return Finding(f"The {vertices} were put in one community.")
    return Finding(
        f"The {vertices} show no communities.",
        ["No grouping predicted hidden pairs clearly better than the vertices' degrees alone."],
    )


def _finding(result: xr.Dataset) -> Finding:
    community = result["community"].values
    sizes = np.bincount(community[community >= 0])
    verb = "form" if "hidden_gain" in result else "were divided into"
    answer = (
        f"The {sizes.sum():,} vertices {verb} {len(sizes):,} communities, of "
        f"{groups.sizes_in_words(community[community >= 0], 'vertices')}."
    )
    evidence = [groups.about_stability(result["stability"].values, "vertex", "vertices")]
    caveats = []
    if "hidden_gain" not in result:
        caveats.append("Their number was given, so it was not tested whether there are any.")
    elif result["hidden_gain"].values.argmax() + 1 == number.MOST:
        caveats.append(f"The search ends at {number.MOST}. There may be more: try a larger -k.")

    modularity = pd.Series(result["modularity"].values, reading.graph_names(result)).dropna()
    if (modularity <= 0).mean() > 0.75:
        evidence.append(
            "The communities are roles: their members have fewer ties to each other than to the "
            f"rest (median modularity {modularity.median():.2f})."
        )
    elif len(modularity) > 1:
        evidence.append(
            f"The communities keep together most in graph {modularity.idxmax()} "
            f"(modularity {modularity.max():.2f}), and least in graph "
            f"{modularity.idxmin()} ({modularity.min():.2f})."
        )
    attributes = schema.labels(result, "vertex").drop(columns="community")
    has_one = community >= 0
    evidence += groups.closest_column(community[has_one], attributes[has_one], "communities")
    return Finding(answer, evidence, caveats=caveats)


def _table(result: xr.Dataset) -> Table:
    community, names = result["community"].values, schema.vertex_names(result).to_numpy()
    # By turns from the rows and the columns, so that bipartite graphs show both sides.
    sides = [pd.Series(shown) for shown in reading.shown_positions(result)]
    turns = pd.concat([side.set_axis(side.groupby(community[side]).cumcount()) for side in sides])
    busiest_first = pd.unique(turns.sort_index(kind="stable"))
    strengths = result["strength"].values
    # (graph, community), beside the graph's other strengths, or the heaviest would always lead.
    totals = np.nansum(np.abs(strengths), axis=(1, 2))[:, None]
    within = np.diagonal(strengths, axis1=1, axis2=2) / np.where(totals > 0, totals, np.nan)
    graph_names = reading.graph_names(result)
    rows = []
    for label in range(int(result["n_communities"])):
        members = busiest_first[community[busiest_first] == label]
        is_known = not np.isnan(within[:, label]).all()
        rows.append(
            {
                "community": label,
                "vertices": int(np.sum(community == label)),
                "stability": round(float(result["stability"].values[community == label].mean()), 2),
                "stands out most in": graph_names[np.nanargmax(within[:, label])]
                if is_known
                else "",
                "some busy members": ", ".join(names[members[:_MOST_MEMBERS]]),
            }
        )
    caption = "A community stands out where it has the largest share of a graph's strengths."
    return Table(pd.DataFrame(rows), "The communities", caption, wide=True)


def _methods(result: xr.Dataset) -> list[str]:
    settings = schema.settings(result)
    sentences = [
        f"Communities were sought in the positive {wording.transforms(result.attrs['weights'])}, "
        "by a degree-corrected block model with its own degrees and block ratios in each graph, "
        f"started from eigenvectors (seed {settings['seed']})."
    ]
    if "hidden_gain" in result:
        sentences.append("Their number was chosen by the likelihood of hidden pairs.")
    sentences.append(
        "A vertex's stability is the share of resamples of the edges in which it stays."
    )
    return sentences + wording.chosen_graphs(settings)


def _details(result: xr.Dataset, page: Page) -> Iterator[Picture]:
    from jointembed.analyses.communities import figures  # matplotlib is slow to import

    if int(result["n_communities"]) == 1:
        return
    caption = (
        "The mean graph. Each community is drawn as a disc, so only the ties show how far they "
        "are apart. A hollow vertex is one whose community is unsure."
    )
    yield Picture(figures.plot_communities(result), "The graphs by community", caption)
    if placed := figures.at_coordinates(result, page):
        yield Picture(placed, "Communities at their coordinates")
    caption = "The mean weight of a pair within each community, and between different ones."
    yield Picture(figures.plot_community_strengths(result), "Strength in each graph", caption)
    if "membership" in result and result.attrs["time"]:
        caption = (
            "In each stretch, a vertex is put with the community that gets most of its weight."
        )
        yield Picture(figures.plot_flows(result), "Flows over time", caption)
