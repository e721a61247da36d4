"""`linkpred` and `edges`."""

import json
import os
from collections.abc import Sequence
from typing import Any

import pandas as pd
import xarray as xr

from jointembed.analyses.links import comparison, forecast, holdout, ranking, result, summary
from jointembed.analyses.links.listed import listed_split
from jointembed.analyses.links.settings import EdgeSettings, LinkSettings
from jointembed.analyses.links.split import ListedSplit, Split
from jointembed.analyses.links.study import Study
from jointembed.analyses.request import Request, protect, source_of, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError, require_extra, warn
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs, timeline
from jointembed.store.location import absolute
from jointembed.store.results import ResultOrPath, as_result, write_file
from jointembed.store.tables import to_csv

# Stored collections that take longer than this go to worker processes when no place is named.
_LARGE_SECONDS = 30


@takes(LinkSettings)
def linkpred(graphs: Any, **options: Any) -> xr.Dataset:
    """Hold pairs out of every graph, and compare how well each method predicts them.

    `graphs` is anything that `embed` takes. The result holds `auroc(graph, method, rank)` and the
    other metrics, and the predicted edges, which `top_edges` lists. With `forecast`, it predicts
    each of the last snapshots from the earlier ones instead.

    >>> je.linkpred(graphs, methods=["svd", "mean"], ranks=2, holdout=0.2)["auroc"].shape
    (24, 2, 1)
    """
    request = Request(LinkSettings, options, graphs)
    for module in () if request.settings.forecast else ("torch", "torcheval"):
        require_extra(module, "torch", "Link prediction")
    collection = as_graphs(graphs)
    graphs = narrowed(collection, request.settings.where)
    if request.settings.forecast:
        graphs = graphs.take(timeline.time_order(graphs.covariates))
    study = Study.of(graphs, request.settings)
    large = bool(collection.path) and study.seconds > _LARGE_SECONDS
    with request.runner(collection.path, large=large) as runner:
        compare = _forecast if study.settings.forecast else _on_splits
        links = compare(request, study, collection, study.binary_graphs().on(runner))
    reasons, total = comparison.failures(links)
    if len(reasons):
        warn(
            f"{reasons.sum():,} of {total:,} runs gave NaN, and the result's 'reason' says why. "
            f"Most often: {reasons.index[0]}"
        )
    return request.finish("linkpred", links, source_of(collection))


def _on_splits(request: Request, study: Study, collection: Graphs, graphs: Graphs) -> xr.Dataset:
    settings, pool, cautions = study.settings, ranking.Pool(), list[str]()
    drawn, sampled = (settings.holdout, settings.seed), study.sampled
    splits = [Split(*drawn, repeat, sampled) for repeat in range(settings.repeats)]
    if settings.test:
        tables = request.given("test"), request.given("exclude")
        listed, cautions = listed_split(
            collection, graphs, *tables, ListedSplit(*drawn, 0, sampled)
        )
        splits, sampled = [listed], sampled and listed.only_edges
    for caution in cautions:
        warn(caution)
    repeats = holdout.compare(study, graphs, splits, request.checkpoint(study.graphs), pool)
    return result.of_splits(study, repeats, pool, sampled).assign_attrs(
        warnings=json.dumps(cautions)
    )


def _forecast(request: Request, study: Study, collection: Graphs, graphs: Graphs) -> xr.Dataset:
    pool = ranking.Pool()
    cautions = timeline.order_warnings(narrowed(collection, study.settings.where).covariates)
    for caution in cautions:
        warn(caution)
    arrays = forecast.forecast(study, graphs, request.checkpoint(study.graphs), pool)
    return result.of_forecast(study, arrays, pool).assign_attrs(warnings=json.dumps(cautions))


def top_edges(
    links: ResultOrPath,
    method: str | None = None,
    rank: int | None = None,
    *,
    where: str | Sequence[str] = (),
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Each graph's top-scoring absent edges, by the method and rank of best average precision.

    Of a forecast, it lists the likeliest edges of the next snapshot.
    `method` and `rank` choose another run. `output` is a CSV file to write.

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
    table = summary.top_edges(chosen, settings.method, settings.rank)
    if output:
        write_file(to_csv(table).encode(), absolute(output), overwrite)
    return table
