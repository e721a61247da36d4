"""`linkpred` and `edges`."""

import os
from typing import Any

import pandas as pd
import xarray as xr

from jointembed.api.request import Request, as_result, source_of, takes
from jointembed.errors import InputError, require_extra, warn
from jointembed.formats.objects import as_graphs
from jointembed.links import tables
from jointembed.links.compare import compare
from jointembed.links.study import Study
from jointembed.settings.links import EdgeSettings, LinkSettings
from jointembed.store.location import absolute
from jointembed.store.results import write_file
from jointembed.store.tables import to_csv

# Stored collections that take longer than this go to worker processes when no place is named.
_LARGE_SECONDS = 30


@takes(LinkSettings)
def linkpred(graphs: Any, **options: Any) -> xr.Dataset:
    """Hold pairs out of every graph, and compare how well each method predicts them.

    `graphs` is anything that `embed` takes. `top_edges` reads the predicted edges from the result.
    """
    request = Request(LinkSettings, options)
    for module in ("torch", "torcheval"):
        require_extra(module, "torch", "Link prediction")
    graphs = as_graphs(graphs)
    study = Study.of(graphs, request.settings)
    large = bool(graphs.path) and study.seconds > _LARGE_SECONDS
    with request.runner(graphs.path, large=large) as runner:
        result = compare(study, runner, request.checkpoint(graphs))
    reasons, total = tables.failures(result)
    if len(reasons):
        warn(
            f"{reasons.sum():,} of {total:,} runs gave NaN, and the result's 'reason' says why. "
            f"Most often: {reasons.index[0]}"
        )
    return request.finish("linkpred", result, source_of(graphs))


def top_edges(
    links: xr.Dataset | str | os.PathLike,
    method: str | None = None,
    rank: int | None = None,
    *,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Each graph's top-scoring absent edges, by the method and rank with the best AUROC.

    `method` and `rank` choose another run. `output` is a CSV file to write.
    """
    settings = EdgeSettings.build({"method": method, "rank": rank})
    if output and not os.fspath(output).lower().endswith(".csv"):
        raise InputError("The edges are written as CSV. Name the output like edges.csv.")
    table = tables.top_edges(as_result(links, "linkpred"), settings.method, settings.rank)
    if output:
        write_file(to_csv(table).encode(), absolute(output), overwrite)
    return table
