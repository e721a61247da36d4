"""What a sweep says."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from jointembed.analyses.sweep.scores import (
    mean_scores,
    shown_scores,
    stored_scores,
    swept_settings,
)
from jointembed.english import count, in_words
from jointembed.reports.section import Finding, Picture, Section, Table

_MOST_FINDINGS = 4  # more would crowd out the other results' findings
_TERMINAL_ROWS = 100  # the table is the whole result, so it may be long
_SHORT_ROWS = 20


def narrate(sweep: xr.Dataset) -> Section:
    means = mean_scores(sweep)
    cases = sweep["failure"].size
    repeats = sweep.sizes["repeat"]
    title = f"Sweep of {count(cases, 'case')}"
    if repeats > 1:
        title += f": means and standard deviations of {repeats:,} repeats"
    scores = [score for score in shown_scores(sweep) if means[score].notna().any()]
    table = Table(means, "Means", wide=True, terminal_rows=_TERMINAL_ROWS)
    return Section(
        "Sweep",
        title,
        findings=[_range_of(score, means, sweep) for score in scores[:_MOST_FINDINGS]],
        tables=[table],
        short_table=table.shortened(rows=_SHORT_ROWS),
        notes=[f"Scores stored: {', '.join(stored_scores(sweep))}"],
        hints=["Figure: sweep.png, in the job's folder"],
        key_numbers={"cases": cases, "repeats": repeats},
        methods=[_method(sweep)],
        details=lambda page: _pictures(sweep),
    )


def _range_of(score: str, means: pd.DataFrame, sweep: xr.Dataset) -> Finding:
    """Which end of the range is better depends on the score, so neither is called best."""
    repeats = count(sweep.sizes["repeat"], "repeat")
    lowest = means[score].min()
    highest = means[score].max()
    if lowest == highest:
        return Finding(f"Over {repeats}, the mean {score} is {lowest:.3g}.", page_only=True)

    def place(row: int | str) -> str:
        text = in_words(f"{name} = {means.at[row, name]}" for name in swept_settings(sweep))
        if f"{score} sd" in means:
            text += f" (sd {means.at[row, f'{score} sd']:.2g})"
        return text

    evidence = (
        f"Over {repeats}, it is lowest at {place(means[score].idxmin())}, and highest at "
        f"{place(means[score].idxmax())}. No difference was tested."
    )
    answer = f"The mean {score} runs from {lowest:.3g} to {highest:.3g}."
    return Finding(answer, [evidence], page_only=True)


def _method(sweep: xr.Dataset) -> str:
    sentence = f"A job was run with {count(sweep.sizes['repeat'], 'repeat')}"
    grid = [f"{name} = {in_words(sweep[name].values, 12)}" for name in swept_settings(sweep)]
    if grid:
        sentence += f" for each combination of settings ({'; '.join(grid)})"
    return f"{sentence}."


def _pictures(sweep: xr.Dataset) -> Iterator[Picture]:
    from jointembed.analyses.sweep import figures  # matplotlib is slow to import

    caption = "Means and standard errors over the repeats."
    yield Picture(figures.plot_sweep(sweep), "Scores", caption)
