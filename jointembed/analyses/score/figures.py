"""The scores' section of the page."""

import xarray as xr

from jointembed.analyses.embed import prose as embedding
from jointembed.analyses.score.summary import meaning, rows
from jointembed.formats.account import count
from jointembed.reports import style
from jointembed.reports.parts import Finding, Page, Picture, Section, Table


def section(result: xr.Dataset, page: Page) -> Section:
    table = rows(result).dropna().sort_values("score", ascending=False, kind="stable")
    made = Section("Scores of listed pairs", [], {"pairs": result.sizes["pair"]})
    pairs = count(result.sizes["pair"], "listed pair")
    made.methods = [
        embedding.method(result),
        f"The fit gave each of {pairs} its {meaning(result)}.",
    ]
    made.findings = [Finding(f"None of {pairs} could be scored.")]
    if len(table):
        graph, source, target, highest = table.iloc[0]
        answer = f"Of {pairs}, the highest {meaning(result)} is {highest:.3g}."
        evidence = (
            f"That is the pair ({source}, {target}) in graph {graph}. The median is "
            f"{table['score'].median():.3g}. These are fitted values, and were not checked "
            "against held-out edges."
        )
        made.findings = [Finding(answer, [evidence])]
        figure, [ax] = style.panels()
        style.histogram(ax, table["score"].to_numpy(), meaning(result))
        ax.set(ylabel="pairs")
        made.parts += [Picture(figure, "Scores"), Table(table, "The highest scores")]
    return made
