"""The drawing of a sweep."""

import io
import itertools
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from jointembed import schema
from jointembed.analyses.sweep.scores import shown_scores, swept_settings, total_weight_baseline
from jointembed.reports import style

_MARKERS = "osD^v"
_MOST_TICKS = 7  # more name more of the swept values, until their labels collide
_LOG_SCALE_RATIO = 20  # positive values that span more than this ratio get a logarithmic scale
_BASELINE = "total weight alone"
# matplotlib hides a label that begins with an underscore, so each has this before it until shown.
_LABEL_GUARD = "="


def plot_sweep(sweep: xr.Dataset, scores: list[str] | None = None) -> Figure:
    """Each score's mean over the repeats, with its standard error.

    The first swept setting runs along the bottom, the second has the colours, and the rest have
    a panel for each combination.

    Parameters
    ----------
    sweep : xarray.Dataset
        The result of a job with a `[sweep]` table.
    scores : list of str, optional
        The scores to draw; by default those that the job shows.

    Returns
    -------
    matplotlib.figure.Figure
        Up to twelve panels.

    Examples
    --------
    >>> job = "[simulate]\\n[sweep]\\nembed.n_components = [1, 2]"
    >>> _ = Path("job.toml").write_text(job)
    >>> sweep = je.open_result(je.submit("job.toml").results["sweep"])
    >>> je.plot_sweep(sweep, ["relative_loss"]).savefig("sweep.png")
    """
    sweep = style.holding(sweep, "failure", "a job with a [sweep] table")
    for score in scores or ():
        style.holding(sweep, score, "a sweep of the stage that gives it")
    scores = scores or shown_scores(sweep)

    # Dimensions with blank names stand in for the first two settings, if fewer were swept.
    settings = swept_settings(sweep)
    blanks = [" ", "  "][len(settings) :]
    sweep = sweep.expand_dims({name: [""] for name in blanks})
    along, colored, *others = settings + blanks
    combinations = [
        dict(zip(others, values, strict=True))
        for values in itertools.product(*(sweep[name].values for name in others))
    ]

    wanted = list(itertools.product(scores, combinations))
    drawn = wanted[: style.MOST_PANELS]
    figure, axes = style.panels(len(drawn), columns=min(len(combinations), 3) if others else 2)
    first_panel: dict[str, Axes] = {}
    for ax, (score, combination) in zip(axes, drawn, strict=True):
        if score in first_panel:
            ax.sharey(first_panel[score])
        else:
            first_panel[score] = ax
        cases = sweep.sel(combination).transpose(colored, along, "repeat")
        _draw_means(ax, cases, score, along, colored)
        _draw_marks(ax, schema.settings(sweep)["marks"].get(score, {}))
        if _spans_magnitudes(sweep[score]) and "r_squared" not in score:
            ax.set_yscale("log")
        title = ", ".join(f"{name} = {value}" for name, value in combination.items())
        style.title(ax, style.label(title, 60))
        ax.set(xlabel=style.label(along), ylabel=score.replace("_", " "))
    if len(drawn) < len(wanted):
        figure.suptitle(f"The first {len(drawn)} panels", fontsize=9)
    _legend(figure, axes, colored)
    return figure


def sweep_png(sweep: xr.Dataset) -> bytes:
    image = io.BytesIO()
    plot_sweep(sweep).savefig(image, format="png", dpi=110, metadata={"Software": "jointembed"})
    return image.getvalue()


def _spans_magnitudes(values: Any) -> bool:
    return bool(values.min() > 0 and values.max() > _LOG_SCALE_RATIO * values.min())


def _draw_means(ax: Axes, cases: xr.Dataset, score: str, along: str, colored: str) -> None:
    """One series for each value of `colored`. The `cases` are by (colored, along, repeat)."""
    values = cases[along].values
    numeric = values.dtype.kind in "iuf"
    n_series = cases.sizes[colored]
    baseline = total_weight_baseline(cases, score)
    for number, name in enumerate(cases[colored].values):
        # Over named choices the series stand side by side, so that their bars do not overlap.
        offset = (number - (n_series - 1) / 2) * min(0.2, 0.8 / n_series)
        x = values if numeric else np.arange(len(values)) + offset
        repeats = cases[score][number].to_pandas()
        ax.errorbar(
            x,
            repeats.mean(axis=1),
            repeats.sem(axis=1).fillna(0),
            color=style.COLORS[number % len(style.COLORS)],
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=4,
            linestyle="-" if numeric else "none",
            label=f"{_LABEL_GUARD}{name}",
        )
        if baseline:
            means = cases[baseline][number].mean("repeat")
            line = "--" if numeric else "_"
            ax.plot(x, means, line, color=style.GREY, zorder=1, label=_LABEL_GUARD + _BASELINE)
    if numeric:
        _tick_numbers(ax, values)
    else:
        style.name_ticks(ax, list(values))
        ax.set_xlim(-0.5, len(values) - 0.5)


def _tick_numbers(ax: Axes, values: np.ndarray) -> None:
    if _spans_magnitudes(values):
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    step = int(np.ceil(len(values) / _MOST_TICKS))
    ticks = np.sort(values)[::step]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])


def _draw_marks(ax: Axes, marks: dict[str, float]) -> None:
    """The labelled lines that the job's `marks` ask for."""
    for name, value in marks.items():
        ax.axhline(value, color="black", linestyle=":", linewidth=0.8)
        text = style.label(name, 48)
        right_edge = ax.get_yaxis_transform()
        ax.text(1, value, text, transform=right_edge, ha="right", va="bottom", fontsize=7)


def _legend(figure: Figure, axes: list[Axes], heading: str) -> None:
    """One legend for all panels, with the baseline last."""
    handles = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            handles[label.removeprefix(_LABEL_GUARD)] = handle
    handles.pop("", None)  # the only series of a sweep of one setting
    if handles:
        names = sorted(handles, key=lambda name: name == _BASELINE)
        style.legend(figure, [handles[name] for name in names], names, heading.strip())
