"""Pictures of a link prediction: the methods compared, and what they made of one example graph."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jointembed.analyses.links import standings
from jointembed.analyses.links.methods.table import METHODS
from jointembed.analyses.links.variables import METRICS
from jointembed.errors import InputError, suggestion
from jointembed.reports import style

# More of either show more, in a picture that is harder to read and larger to store.
_MOST_RUNS = 19  # with the input, that is four rows of panels
_MOST_POINTS = 500  # for each run
_DARK = "#333333"
_WITH_EXAMPLES = "linkpred with examples"


def plot_metric(links: xr.Dataset, metric: str = "auroc") -> Figure:
    """Draw a metric for each method and rank: a point for each graph, and a line at their mean.

    Parameters
    ----------
    links : xarray.Dataset
        A result of `linkpred`.
    metric : str, optional
        The name of one of its metrics.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> je.plot_metric(links).savefig("auroc.png")
    """
    links = style.holding(links, "auroc", "linkpred")
    present = [name for name in METRICS if name in links]
    if metric not in present:
        raise InputError(f"There is no metric '{metric}'. {suggestion(metric, present)}")
    scores = links.get(f"{metric}_by_repeat", links[metric])
    runs, methods = standings.distinct_runs(links), standings.method_names(links)

    figure, [ax] = style.panels(height=max(2.2, 0.8 + 0.24 * len(runs)))
    rng = np.random.default_rng(0)
    for row, run in enumerate(runs):
        values = run.select(scores).values.ravel()
        values = values[np.isfinite(values)]
        drawn = values[style.thinned(len(values))[:_MOST_POINTS]]
        jitter = 0.22 if len(drawn) > 1 else 0.0
        heights = row + rng.uniform(-jitter, jitter, len(drawn))
        color = style.COLORS[methods.index(run.method) % len(style.COLORS)]
        ax.scatter(drawn, heights, color=color, **style.dots(len(drawn) * len(runs)))
        if len(values) > 1:
            ax.vlines(values.mean(), row - 0.38, row + 0.38, color=_DARK, linewidth=1.2)
    ax.set_yticks(range(len(runs)), [standings.run_label(links, run) for run in runs])
    ax.set(xlabel=_axis_label(metric), ylim=(len(runs) - 0.4, -0.6))
    return figure


def plot_reconstructions(links: xr.Dataset, example: int = 0) -> Figure:
    """Draw an example graph beside each method's scores, cut at the threshold.

    Parameters
    ----------
    links : xarray.Dataset
        A result of `linkpred`.
    example : int, optional
        The graph's position among the examples that were kept.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> je.plot_reconstructions(links).savefig("reconstructions.png")
    """
    links = _one_example(links, example)
    matrices = {"input": links["example_input"].values}
    for run in standings.distinct_runs(links)[:_MOST_RUNS]:
        scores = run.select(links["example_scores"]).values
        label = standings.run_label(links, run)
        if np.isnan(scores).all():
            label += ": failed"
        matrices[label] = scores >= links.attrs["threshold"]

    figure, axes = style.panels(len(matrices), 5, 2.1, 2.25)
    for ax, (label, matrix) in zip(axes, matrices.items(), strict=True):
        style.heatmap(ax, matrix.astype(float), signed=False)
        style.title(ax, label)
    if links.attrs.get("directed"):
        _name_axes(figure, across="target", up="source")
    elif links.attrs.get("bipartite"):
        _name_axes(figure, across="right vertex", up="left vertex")
    else:
        _name_axes(figure, across="vertex", up="vertex")
    return figure


def plot_scores(links: xr.Dataset, example: int = 0) -> Figure:
    """Draw histograms of the scores that each method gave to held-out edges and non-edges.

    Parameters
    ----------
    links : xarray.Dataset
        A result of `linkpred`.
    example : int, optional
        The graph's position among the examples that were kept.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> je.plot_scores(links).savefig("scores.png")
    """
    links = _one_example(links, example)
    runs = standings.distinct_runs(links)[:_MOST_RUNS]
    bins = np.linspace(0, 1, links.sizes["score"] + 1)
    figure, axes = style.panels(len(runs), 4, 2.3, 1.8)
    for ax, run in zip(axes, runs, strict=True):
        by_class = run.select(links["example_histogram"]).values  # non-edges, then edges
        histograms = [
            ax.stairs(counts / max(counts.sum(), 1), bins, fill=True, alpha=0.55, color=color)
            for counts, color in zip(by_class, style.COLORS, strict=False)
        ]
        ax.axvline(links.attrs["threshold"], color=_DARK, linewidth=0.8, linestyle="--")
        ax.set(xlim=(0, 1), xticks=[0, 0.5, 1])
        style.title(ax, standings.run_label(links, run))
    _name_axes(figure, across="score", up="share of held-out pairs")
    style.legend(figure, histograms, ["non-edges", "edges"])
    return figure


def plot_dimensions(
    links: xr.Dataset, method: str | None = None, rank: int | None = None, example: int = 0
) -> Figure:
    """Draw each dimension of one method's vertex embedding, by block if the vertices have one.

    Parameters
    ----------
    links : xarray.Dataset
        A result of `linkpred`.
    method : str, optional
        By default, the one with the best AUROC among those that have an embedding.
    rank : int, optional
        By default, the one with the best AUROC.
    example : int, optional
        The graph's position among the examples that were kept.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> je.plot_dimensions(links).savefig("dimensions.png")
    """
    links = _one_example(links, example)
    with_embeddings = standings.methods_that_give(links, "embedding")
    if not with_embeddings:
        raise InputError(
            "None of these methods has an embedding. "
            f"Add one like {_first_that_gives('embedding')} to --methods."
        )
    run = standings.best_run(links.sel({"method": with_embeddings}), method, rank, "auroc")
    embedding = run.select(links["example_embedding"]).values  # (vertex, dimension)
    has_blocks = "example_block" in links

    figure, axes = style.panels(min(standings.rank_of(links, run), style.MOST_PANELS), 5, 2.1, 2.1)
    for dimension, ax in enumerate(axes):
        values = embedding[:, dimension]
        style.title(ax, f"{run.method}, dimension {dimension + 1}")
        if has_blocks:
            style.strips(ax, pd.Series(links["example_block"].values.tolist()), values)
        else:
            ax.scatter(range(len(values)), values, color=style.COLORS[0], **style.dots(1000))
    vertex = "left vertex" if links.attrs.get("bipartite") else "vertex"
    _name_axes(figure, across="block" if has_blocks else vertex, up="position")
    return figure


def plot_singular_values(links: xr.Dataset, example: int = 0) -> Figure:
    """Draw the leading singular values of an example graph.

    Parameters
    ----------
    links : xarray.Dataset
        A result of `linkpred`.
    example : int, optional
        The graph's position among the examples that were kept.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> je.plot_singular_values(links).savefig("values.png")
    """
    values = _one_example(links, example)["example_singular_values"].values
    figure, [ax] = style.panels()
    ax.plot(np.arange(len(values)) + 1, values, "o-", color=style.COLORS[0], markersize=4)
    ax.set(xlabel="order", ylabel="singular value", ylim=(0, None))
    style.whole_ticks(ax)
    return figure


def plot_training_loss(links: xr.Dataset, example: int = 0) -> Figure:
    """Draw the training loss of sgd on an example graph, for each rank.

    Parameters
    ----------
    links : xarray.Dataset
        A result of `linkpred`.
    example : int, optional
        The graph's position among the examples that were kept.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> je.plot_training_loss(links).savefig("loss.png")
    """
    made_by = f"{_WITH_EXAMPLES} and the method {_first_that_gives('curve')}"
    links = _one_example(style.holding(links, "example_training_loss", made_by), example)
    losses = links["example_training_loss"].isel(rank=slice(len(style.COLORS)))
    figure, [ax] = style.panels()
    lines = []
    for curve, color in zip(losses.values, style.COLORS, strict=False):
        lines += ax.plot(losses["epoch"], curve, color=color)
    ax.set(xlabel="epoch", ylabel="training loss")
    [trained] = standings.methods_that_give(links, "curve")
    runs = [standings.MethodRun(trained, rank) for rank in losses["rank"].values]
    style.legend(figure, lines, [standings.rank_of(links, run) for run in runs], "rank")
    return figure


def _one_example(links: xr.Dataset, example: int) -> xr.Dataset:
    """The result in its original order, with only one of its examples."""
    links = style.holding(links, "example_input", _WITH_EXAMPLES)
    if not 0 <= example < links.sizes["example"]:
        raise InputError(f"'example' must be from 0 to {links.sizes['example'] - 1}.")
    return links.isel(example=example)


def _first_that_gives(what: str) -> str:
    return next(method.name for method in METHODS.values() if what in method.gives)


def _axis_label(metric: str) -> str:
    """An axis has room for words, but some metrics are known by their abbreviations."""
    if metric in ("auroc", "mse", "mrr", "hits_at_10"):
        return METRICS[metric].heading
    return metric.replace("_", " ")


def _name_axes(figure: Figure, across: str, up: str) -> None:
    figure.supxlabel(across, fontsize=9)
    figure.supylabel(up, fontsize=9)
