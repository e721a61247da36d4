"""The figure of a sweep."""

import io
import itertools

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from jointembed import schema
from jointembed.analyses.sweep import prose
from jointembed.analyses.sweep.summary import axes, shown, table
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table

_MARKERS = "osD^v"
_MOST_TICKS = 7
# Values that span this ratio get a logarithmic scale.
_WIDE = 20


def plot_sweep(sweep: xr.Dataset, scores: list[str] | None = None) -> Figure:
    """Each score's mean over the repeats, with its standard error.

    The first swept setting runs along the bottom, the second has the colours, and the rest have
    a panel for each combination. `scores` are by default those that the job shows.

    >>> job = "[simulate]\\n[sweep]\\nembed.n_components = [1, 2]"
    >>> _ = Path("job.toml").write_text(job)
    >>> sweep = je.open_result(je.submit("job.toml").results["sweep"])
    >>> je.plot_sweep(sweep, ["relative_loss"]).savefig("sweep.png")
    """
    sweep = style.holding(sweep, "failure", "a job with a [sweep] table")
    for score in scores or ():
        style.holding(sweep, score, "a sweep of the stage that gives it")
    swept = axes(sweep)
    blanks = [" ", "  "][len(swept) :]  # stand in for dimensions that the sweep lacks
    sweep = sweep.expand_dims({name: [""] for name in blanks})
    along, colored, *others = swept + blanks
    labels = itertools.product(*(sweep[name].values for name in others))
    places = [dict(zip(others, each, strict=True)) for each in labels]
    drawn = list(itertools.product(scores or shown(sweep), places))[: style.MOST_PANELS]
    figure, panels = style.panels(len(drawn), min(len(places), 3) if others else 2)
    marks = schema.settings(sweep)["marks"]
    first: dict[str, Axes] = {}
    for ax, (score, place) in zip(panels, drawn, strict=True):
        if first.setdefault(score, ax) is not ax:
            ax.sharey(first[score])
        _series(ax, sweep.sel(place).transpose(colored, along, "repeat"), score, along, colored)
        _mark(ax, marks.get(score, {}))
        if sweep[score].min() > 0 and sweep[score].max() > _WIDE * sweep[score].min():
            ax.set_yscale("linear" if "r_squared" in score else "log")
        style.title(ax, style.label(", ".join(f"{k} = {v}" for k, v in place.items()), 60))
        ax.set(xlabel=style.label(along), ylabel=score.replace("_", " "))
    if len(drawn) < len(scores or shown(sweep)) * len(places):
        figure.suptitle(f"The first {len(drawn)} panels", fontsize=9)
    _legend(figure, panels, colored)
    return figure


def section(result: xr.Dataset, page: Page) -> Section:
    figures = {"cases": result["failure"].size, "repeats": result.sizes["repeat"]}
    picture = Picture(plot_sweep(result), "Scores", "Means and standard errors over the repeats.")
    means = table(result).rename(columns=lambda name: name.replace("_", " "))
    parts: list[Picture | Table] = [picture, Table(means, "Means", wide=True)]
    return Section("Sweep", [], figures, parts, prose.findings(result), prose.methods(result))


def sweep_png(sweep: xr.Dataset) -> bytes:
    image = io.BytesIO()
    plot_sweep(sweep).savefig(image, format="png", dpi=110, metadata={"Software": "jointembed"})
    return image.getvalue()


def _series(ax: Axes, sweep: xr.Dataset, score: str, along: str, colored: str) -> None:
    labels, count = sweep[along].values, sweep.sizes[colored]
    numeric = labels.dtype.kind in "iuf"
    for number, name in enumerate(sweep[colored].values):
        dodge = (number - (count - 1) / 2) * min(0.2, 0.8 / count)
        at = labels if numeric else np.arange(len(labels)) + dodge
        runs = sweep[score][number].to_pandas()
        ax.errorbar(
            at,
            runs.mean(axis=1),
            runs.sem(axis=1).fillna(0),
            color=style.COLORS[number % len(style.COLORS)],
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=4,
            linestyle="-" if numeric else "none",
            label=f"={name}",  # matplotlib would hide a name that began with an underscore
        )
        if (by_weight := f"total_weight_{score}") in sweep:
            means = sweep[by_weight][number].mean("repeat")
            look = "--" if numeric else "_"
            ax.plot(at, means, look, color=style.GREY, zorder=1, label="=total weight alone")
    if not numeric:
        style.name_ticks(ax, list(labels))
        ax.set_xlim(-0.5, len(labels) - 0.5)
        return
    if labels.min() > 0 and labels.max() > _WIDE * labels.min():
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    ticks = np.sort(labels)[:: -(-len(labels) // _MOST_TICKS)]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])


def _mark(ax: Axes, marks: dict[str, float]) -> None:
    for name, value in marks.items():
        ax.axhline(value, color="black", linestyle=":", linewidth=0.8)
        where = ax.get_yaxis_transform()
        text = style.label(name, 48)
        ax.text(1, value, text, transform=where, ha="right", va="bottom", fontsize=7)


def _legend(figure: Figure, panels: list[Axes], heading: str) -> None:
    entries = {}
    for ax in panels:
        for handle, name in zip(*ax.get_legend_handles_labels(), strict=True):
            entries[name[1:]] = handle
    entries.pop("", None)
    if entries:
        names = sorted(entries, key=lambda name: name == "total weight alone")
        style.legend(figure, [entries[name] for name in names], names, heading.strip())
