"""What the scores of some listed pairs say."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed.narration import embedding_sentence
from jointembed.english import count
from jointembed.reports.section import Finding, Picture, Section, Table
from jointembed.reports.wording import weight_unit


def narrate(result: xr.Dataset) -> Section:
    columns = ("graph", "source", "target", "score")
    pairs = pd.DataFrame({name: result[name].values for name in columns})
    meaning = _meaning(result)
    table = Table(pairs, "The pairs, as listed")
    return Section(
        "Scores of listed pairs",
        f"Scores of {count(len(pairs), 'pair')}: each one's {meaning}",
        findings=[_finding(pairs, meaning)],
        tables=[table],
        short_table=table.shortened(),
        key_numbers={"pairs": len(pairs)},
        methods=[
            embedding_sentence(result),
            f"The fit gave each of {count(len(pairs), 'listed pair')} its {meaning}.",
        ],
        details=lambda page: _details(pairs, meaning),
    )


def _meaning(result: xr.Dataset) -> str:
    """What a score is, which depends on the fit's loss and on its transform of the weights."""
    settings = schema.embedding_settings(result)
    if settings.get("loss") == "bernoulli":
        return "probability of an edge"
    if settings.get("loss") == "poisson" and settings["weights"] == "raw":
        return "expected count"
    return f"fitted {weight_unit(settings['weights'])}"


def _finding(pairs: pd.DataFrame, meaning: str) -> Finding:
    listed = count(len(pairs), "listed pair")
    if pairs["score"].isna().all():
        return Finding(f"None of {listed} could be scored.")
    graph, source, target, highest = pairs.loc[pairs["score"].idxmax()]
    return Finding(
        f"Of {listed}, the highest {meaning} is {highest:.3g}.",
        [
            f"That is the pair ({source}, {target}) in graph {graph}.",
            f"The median is {pairs['score'].median():.3g}.",
        ],
        caveats=["These are fitted values, and were not checked against held-out edges."],
    )


def _details(pairs: pd.DataFrame, meaning: str) -> Iterator[Picture | Table]:
    from jointembed.analyses.score import figures  # matplotlib is slow to import

    scored = pairs.dropna()
    if len(scored):
        yield Table(
            scored.sort_values("score", ascending=False, kind="stable"), "The highest scores"
        )
        yield Picture(figures.score_histogram(scored["score"].to_numpy(), meaning), "Scores")
