"""`linkpred` and `edges`."""

import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import pandas as pd
import xarray as xr

from jointembed.analyses.links import forecast, holdout, result, series, standings
from jointembed.analyses.links.plan import LinkPlan
from jointembed.analyses.links.settings import EdgeSettings, LinkSettings
from jointembed.analyses.links.splits.listed import ListedSplit, read_split
from jointembed.analyses.links.splits.split import Split
from jointembed.analyses.request import LARGE_BYTES, Request, protect, source_of, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError, warn
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Checkpoint
from jointembed.runner import Runner
from jointembed.store.location import absolute
from jointembed.store.results import ResultOrPath, as_result, write_file
from jointembed.store.tables import to_csv

# Work on a stored collection that takes longer than this goes to worker processes, if no place is
# named. A lower value uses all cores more often, and pays more often for starting them.
_LARGE_SECONDS = 30


@takes(LinkSettings)
def linkpred(graphs: Any, **options: Any) -> xr.Dataset:
    """Hold pairs out of every graph, and compare how well each method predicts them.

    By default the methods are those that predict best, beside simple baselines, each at a rank that
    is chosen on the training pairs. Any nonzero weight is an edge.

    With `forecast`, predict each of the last snapshots from the earlier ones instead: its edges
    and, in weighted graphs, their weights.

    Parameters
    ----------
    graphs : Graphs, array, str or path
        Anything that `embed` takes.

    Returns
    -------
    xarray.Dataset
        `auroc(graph, method, rank)` and the other metrics, and the predicted edges, which
        `top_edges` lists.

    Examples
    --------
    >>> je.linkpred(graphs, methods=["svd", "mean"], ranks=2, holdout=0.2)["auroc"].shape
    (24, 2, 1)
    """
    request = Request(LinkSettings, options, graphs)
    settings = request.settings
    settings.check_installed()
    collection = as_graphs(graphs)
    compare = _forecast if settings.forecast else _on_splits
    links = compare(request, collection)

    by_reason, n_runs = standings.failures(links)
    if len(by_reason):
        warn(
            f"{by_reason.sum():,} of {n_runs:,} runs gave NaN, and the result's 'reason' says why. "
            f"Most often: {by_reason.index[0]}"
        )
    return request.finish("linkpred", links, source_of(collection))


def _runner(request: Request, collection: Graphs, plan: LinkPlan) -> AbstractContextManager[Runner]:
    is_large = plan.seconds > _LARGE_SECONDS or collection.nbytes > LARGE_BYTES
    return request.runner(collection.path, large=bool(collection.path) and is_large)


def _checkpoint(request: Request, plan: LinkPlan) -> Checkpoint:
    # The same settings give other methods once torch is installed, and so other checkpoints.
    return request.checkpoint(plan.graphs).under("+".join(plan.settings.methods))


def _on_splits(request: Request, collection: Graphs) -> xr.Dataset:
    chosen = narrowed(collection, request.settings.where)
    series.refuse_unmeant_split(chosen, request.settings)
    plan = LinkPlan.of(chosen, request.settings)
    checkpoint = _checkpoint(request, plan)
    with _runner(request, collection, plan) as runner:
        plan = plan.with_settled_weights(runner)
        prepared = plan.prepared_graphs().on(runner)
        if plan.settings.test:
            return _on_listed_split(plan, prepared, checkpoint, request, collection)
        return _on_random_splits(plan, prepared, checkpoint)


def _on_random_splits(plan: LinkPlan, graphs: Graphs, checkpoint: Checkpoint) -> xr.Dataset:
    settings = plan.settings
    splits = [
        Split(settings.holdout, settings.seed, repeat, plan.large_sparse)
        for repeat in range(settings.repeats)
    ]
    records = holdout.compare(plan, graphs, splits, checkpoint)
    return result.of_splits(plan, records, non_edges_sampled=plan.large_sparse).assign_attrs(
        warnings="[]"
    )


def _on_listed_split(
    plan: LinkPlan, graphs: Graphs, checkpoint: Checkpoint, request: Request, collection: Graphs
) -> xr.Dataset:
    blank = ListedSplit(
        plan.settings.holdout, plan.settings.seed, repeat=0, large_sparse=plan.large_sparse
    )
    test, exclude = request.given("test"), request.given("exclude")
    split, warnings = read_split(test, exclude, collection, graphs, blank)
    for message in warnings:
        warn(message)
    records = holdout.compare(plan, graphs, [split], checkpoint)
    links = result.of_splits(
        plan, records, non_edges_sampled=plan.large_sparse and split.only_edges
    )
    return links.assign_attrs(warnings=json.dumps(warnings))


def _forecast(request: Request, collection: Graphs) -> xr.Dataset:
    settings = request.settings
    ordered = series.for_forecast(collection, settings)
    # Finding a cycle takes workers. So they are chosen, and mistakes refused, as if there were one.
    with _runner(request, collection, LinkPlan.of(ordered.graphs, settings, period=2)) as runner:
        ordered = ordered._replace(graphs=ordered.graphs.on(runner))
        period, has_weights = ordered.period(settings), ordered.has_weights(settings)
        plan = LinkPlan.of(ordered.graphs, settings, period, has_weights)
        checkpoint = _checkpoint(request, plan)
        records = forecast.forecast(plan, plan.prepared_graphs(), ordered.times, checkpoint)
    links = result.of_forecast(plan, records)
    return links.assign_attrs(partial_bin=ordered.partial_bin, warnings="[]")


def top_edges(
    links: ResultOrPath,
    method: str | None = None,
    rank: int | None = None,
    *,
    where: str | Sequence[str] = (),
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """List each graph's top-scoring absent edges, or a forecast's likeliest next edges.

    Parameters
    ----------
    links : xarray.Dataset, str or path
        A result of `linkpred`.
    method : str, optional
        The method whose edges to list. By default, the one with the best average precision.
    rank : int, optional
        Its rank. By default, the one with the best average precision.
    where : str or list of str, optional
        Use only the graphs that meet these conditions, such as `"age>30"`.
    output : str or path, optional
        A CSV file to write.
    overwrite : bool, optional
        Replace an output that jointembed wrote.

    Returns
    -------
    pandas.DataFrame
        A row for each edge, with its `graph`, `place`, `top_source`, `top_target` and `top_score`.

    Examples
    --------
    >>> links = je.linkpred(graphs, methods="svd", holdout=0.2, top=3)
    >>> len(je.top_edges(links))
    72
    """
    settings = EdgeSettings.build({"method": method, "rank": rank, "where": where})
    if output and not os.fspath(output).lower().endswith(".csv"):
        raise InputError("The edges are written as CSV. Name the output like edges.csv.")
    if output:
        protect(absolute(output), links)
    chosen = narrowed(as_result(links, "linkpred"), settings.where)
    table = standings.edge_table(chosen, settings.method, settings.rank)
    if output:
        write_file(to_csv(table).encode(), absolute(output), overwrite)
    return table
