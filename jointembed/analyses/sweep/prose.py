"""A sweep's findings and methods, for the page."""

import xarray as xr

from jointembed.analyses.sweep.summary import axes, shown, table
from jointembed.formats.account import count
from jointembed.reports.parts import Finding
from jointembed.reports.wording import in_words

_MOST_SCORES = 4


def findings(sweep: xr.Dataset) -> list[Finding]:
    """Each score's range. Which end is better depends on the score, and nothing is tested."""
    rows, repeats, made = table(sweep), count(sweep.sizes["repeat"], "repeat"), []
    for score in shown(sweep)[:_MOST_SCORES]:
        if not len(means := rows[score].dropna()):
            continue
        name, ends = score, {"lowest": means.idxmin(), "highest": means.idxmax()}
        if means.min() == means.max():
            made.append(Finding(f"Over {repeats}, the mean {name} is {means.min():.3g}."))
            continue
        places = [
            f"{end} at {in_words(f'{axis} = {rows.at[at, axis]}' for axis in axes(sweep))}"
            + (f" (sd {rows.at[at, f'{score} sd']:.2g})" if f"{score} sd" in rows else "")
            for end, at in ends.items()
        ]
        answer = f"The mean {name} runs from {means.min():.3g} to {means.max():.3g}."
        evidence = f"Over {repeats}, it is {', and '.join(places)}. No difference was tested."
        made.append(Finding(answer, [evidence]))
    return made


def methods(sweep: xr.Dataset) -> list[str]:
    grid = "; ".join(f"{axis} = {in_words(sweep[axis].values, 12)}" for axis in axes(sweep))
    over = f" for each combination of settings ({grid})" * bool(grid)
    return [f"A job was run with {count(sweep.sizes['repeat'], 'repeat')}{over}."]
