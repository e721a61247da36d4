"""Link prediction: the methods compared, and what they made of one example graph."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jointembed.analyses.links import comparison, prose, summary
from jointembed.errors import InputError, suggestion
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table
from jointembed.verbs import FORECAST_METRICS, METRICS

_MOST_RUNS = 19
_WITH_EXAMPLES = "linkpred with examples"


def plot_metric(links: xr.Dataset, metric: str = "auroc") -> Figure:
    """A metric for each method and rank: a point for each graph, and a line at their mean.

    >>> je.plot_metric(links).savefig("auroc.png")
    """
    links = style.holding(links, "auroc", "linkpred")
    if metric not in (known := [name for name in METRICS + FORECAST_METRICS if name in links]):
        raise InputError(f"There is no metric '{metric}'. {suggestion(metric, known)}")
    runs, scores = comparison.distinct_runs(links), links.get(f"{metric}_by_repeat", links[metric])
    figure, [ax] = style.panels(height=max(2.2, 0.8 + 0.24 * len(runs)))
    methods, rng = links["method"].values.tolist(), np.random.default_rng(0)
    for row, run in enumerate(runs):
        values = comparison.at(scores, run).values.ravel()
        values = values[np.isfinite(values)]
        drawn = values[style.thinned(len(values))[:500]]
        color, spread = (
            style.COLORS[methods.index(run[0]) % len(style.COLORS)],
            0.22 * (len(drawn) > 1),
        )
        at = row + rng.uniform(-spread, spread, len(drawn))
        ax.scatter(drawn, at, color=color, **style.dots(len(drawn) * len(runs)))
        if len(values) > 1:
            ax.vlines(values.mean(), row - 0.38, row + 0.38, color="#333333", linewidth=1.2)
    ax.set_yticks(range(len(runs)), [summary.name_of(links, run) for run in runs])
    ax.set(xlabel=_heading(metric), ylim=(len(runs) - 0.4, -0.6))
    return figure


def plot_reconstructions(links: xr.Dataset, example: int = 0) -> Figure:
    """An example graph beside each method's scores, cut at the threshold.

    >>> je.plot_reconstructions(links).savefig("reconstructions.png")
    """
    links, one = _example(links, example)
    runs = comparison.distinct_runs(links)[:_MOST_RUNS]
    matrices = {"input": one["example_input"].values}
    for run in runs:
        scores = comparison.at(one["example_scores"], run).values
        name = summary.name_of(links, run) + ": failed" * bool(np.isnan(scores).all())
        matrices[name] = scores >= links.attrs["threshold"]
    figure, axes = style.panels(len(matrices), 5, 2.1, 2.25)
    for ax, (name, matrix) in zip(axes, matrices.items(), strict=True):
        style.heatmap(ax, matrix.astype(float), signed=False)
        style.title(ax, name)
    _name_axes(figure, *(("target", "source") if links.attrs.get("directed") else ["vertex"] * 2))
    return figure


def plot_scores(links: xr.Dataset, example: int = 0) -> Figure:
    """Histograms of the scores that each method gave to held-out edges and non-edges.

    >>> je.plot_scores(links).savefig("scores.png")
    """
    links, one = _example(links, example)
    counts, runs = one["example_histogram"], comparison.distinct_runs(links)
    runs, bins = runs[:_MOST_RUNS], np.linspace(0, 1, counts.sizes["score"] + 1)
    figure, axes = style.panels(len(runs), 4, 2.3, 1.8)
    for ax, run in zip(axes, runs, strict=True):
        steps = [
            ax.stairs(row / (row.sum() or 1), bins, fill=True, alpha=0.55, color=color)
            for row, color in zip(comparison.at(counts, run).values, style.COLORS, strict=False)
        ]
        ax.axvline(links.attrs["threshold"], color="#333333", linewidth=0.8, linestyle="--")
        ax.set(xlim=(0, 1), xticks=[0, 0.5, 1])
        style.title(ax, summary.name_of(links, run))
    _name_axes(figure, "score", "share of held-out pairs")
    style.legend(figure, steps, ["non-edges", "edges"])
    return figure


def plot_dimensions(
    links: xr.Dataset, method: str | None = None, rank: int | None = None, example: int = 0
) -> Figure:
    """Each dimension of one method's vertex embedding, by block if the vertices have one.

    By default the method and rank are the best that have an embedding.

    >>> je.plot_dimensions(links).savefig("dimensions.png")
    """
    links, one = _example(links, example)
    if not _with_embeddings(links):
        raise InputError("None of these methods has an embedding. Add one like svd to --methods.")
    run = comparison.best_run(links.sel({"method": _with_embeddings(links)}), method, rank, "auroc")
    dimensions = comparison.at(one["example_embedding"], run).values.T[
        : min(run[1], style.MOST_PANELS)
    ]
    figure, axes = style.panels(len(dimensions), 5, 2.1, 2.1)
    for number, (ax, values) in enumerate(zip(axes, dimensions, strict=True), 1):
        style.title(ax, f"{run[0]}, dimension {number}")
        if "example_block" in one:
            style.strips(ax, pd.Series(one["example_block"].values.tolist()), values)
        else:
            ax.scatter(range(len(values)), values, color=style.COLORS[0], **style.dots(1000))
    _name_axes(figure, "block" if "example_block" in one else "vertex", "position")
    return figure


def plot_singular_values(links: xr.Dataset, example: int = 0) -> Figure:
    """The leading singular values of an example graph.

    >>> je.plot_singular_values(links).savefig("values.png")
    """
    values = _example(links, example)[1]["example_singular_values"].values
    figure, [ax] = style.panels()
    ax.plot(np.arange(len(values)) + 1, values, "o-", color=style.COLORS[0], markersize=4)
    ax.set(xlabel="order", ylabel="singular value", ylim=(0, None))
    style.whole_ticks(ax)
    return figure


def plot_training_loss(links: xr.Dataset, example: int = 0) -> Figure:
    """The training loss of sgd on an example graph, for each rank.

    >>> je.plot_training_loss(links).savefig("loss.png")
    """
    links = style.holding(links, "example_training_loss", f"{_WITH_EXAMPLES} and the method sgd")
    losses = _example(links, example)[1]["example_training_loss"][: len(style.COLORS)]
    figure, [ax] = style.panels()
    lines = [
        ax.plot(losses["epoch"], loss, color=color)[0]
        for loss, color in zip(losses.values, style.COLORS, strict=False)
    ]
    ax.set(xlabel="epoch", ylabel="training loss")
    style.legend(figure, lines, losses["rank"].values, "rank")
    return figure


def section(links: xr.Dataset, page: Page) -> Section:
    heading = "Forecast" if comparison.is_forecast(links) else "Link prediction"
    made = Section(heading, summary.heading(links))
    made.findings, made.methods = [prose.finding(links)], prose.methods(links)
    means, best = comparison.metric_table(links), comparison.best_run(links, metric="auroc")
    made.figures["graphs"] = links.sizes["graph"]
    made.figures[f"best AUROC: {summary.name_of(links, best)}"] = means["auroc", "mean"][best]
    reasons, total = comparison.failures(links)
    made.lines += [f"{n:,} of {total:,} runs failed: {why}" for why, n in reasons.head().items()]
    tables = summary.all_tables(links, " ± ", "–")
    made.parts += [
        *(Table(table, title, wide=True) for title, table in tables.items()),
        Picture(plot_metric(links), "AUROC", "A point is a graph, and a line their mean."),
        Picture(plot_metric(links, "average_precision"), "Average precision"),
    ]
    if "example_input" in links:
        made.parts += _example_pictures(links)
    if "top_score" in links and len(edges := summary.top_edges(links, None, None)):
        edges = edges.sort_values("top_score", ascending=False, kind="stable")
        shown = (edges.get(f"{k}_name", edges[k]) for k in ("graph", "top_source", "top_target"))
        table = pd.concat([*(each.astype(str) for each in shown), edges["top_score"]], axis=1)
        best = comparison.best_run(links)
        which = "edges of the next snapshot" if comparison.is_forecast(links) else "absent edges"
        table.columns = ["graph", "from", "to", "score"]
        made.parts.append(
            Table(table, f"Likeliest {which}, by {summary.name_of(links, best)}", wide=True)
        )
    return made


def _name_axes(figure: Figure, across: str, up: str) -> None:
    figure.supxlabel(across, fontsize=9)
    figure.supylabel(up, fontsize=9)


def _example_pictures(links: xr.Dataset) -> list[Picture]:
    graph, shown = f"Graph {links['example'].values[0]}", links.sizes["shown_row"]
    part = f"{graph}, on {shown} of its vertices" if shown < links.attrs["n_vertices"] else graph
    cut = f"Dark pairs score at least {links.attrs['threshold']:g}."
    shares = "The share of held-out pairs at each score. The dashed line is the threshold."
    pictures = [
        Picture(plot_reconstructions(links), "Reconstructions", f"{part}. {cut}"),
        Picture(plot_scores(links), "Scores", f"{graph}. {shares}"),
    ]
    if _with_embeddings(links):
        pictures.append(Picture(plot_dimensions(links), "Vertex embedding", f"{part}."))
    pictures.append(Picture(plot_singular_values(links), "Singular values", f"{graph}."))
    if "example_training_loss" in links:
        pictures.append(Picture(plot_training_loss(links), "Training loss of sgd", f"{graph}."))
    return pictures


def _example(links: xr.Dataset, example: int) -> tuple[xr.Dataset, xr.Dataset]:
    """The result in its original order, and one example of it."""
    links = style.holding(links, "example_input", _WITH_EXAMPLES)
    if not 0 <= example < links.sizes["example"]:
        raise InputError(f"'example' must be from 0 to {links.sizes['example'] - 1}.")
    return links, links.isel(example=example)


def _with_embeddings(links: xr.Dataset) -> list[str]:
    return [
        method
        for method in links["method"].values.tolist()
        if comparison.has_rank(links, method) and method != "stack"
    ]


def _heading(metric: str) -> str:
    return (
        summary.HEADINGS[metric]
        if metric in ("auroc", "mse", "mrr", "hits_at_10")
        else metric.replace("_", " ")
    )
