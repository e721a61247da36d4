"""`linkpred` and `edges`."""

import os
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.analyses.links import tables
from jointembed.analyses.links.compare import compare
from jointembed.analyses.links.settings import EdgeSettings, LinkSettings
from jointembed.analyses.links.split import NON_EDGES_PER_EDGE
from jointembed.analyses.links.study import Study
from jointembed.analyses.links.variables import OUTCOMES
from jointembed.analyses.request import Request, source_of, takes
from jointembed.errors import InputError, require_extra, warn
from jointembed.formats.objects import as_graphs
from jointembed.graphs.passes import Arrays
from jointembed.store.location import absolute
from jointembed.store.results import ResultOrPath, as_result, write_file
from jointembed.store.tables import to_csv
from jointembed.verbs import METRICS

_SAMPLING_NOTE = (
    f"Non-edges were sampled, about {NON_EDGES_PER_EDGE} for each held-out edge. AUROC and recall "
    "estimate their values on all pairs; the other metrics describe only the sample."
)
# Stored collections that take longer than this go to worker processes when no place is named.
_LARGE_SECONDS = 30


@takes(LinkSettings)
def linkpred(graphs: Any, **options: Any) -> xr.Dataset:
    """Hold pairs out of every graph, and compare how well each method predicts them.

    `graphs` is anything that `embed` takes. The result holds `auroc(graph, method, rank)` and the
    other metrics, and the predicted edges, which `top_edges` lists.

    >>> je.linkpred(graphs, methods=["svd", "mean"], ranks=2, holdout=0.2)["auroc"].shape
    (24, 2, 1)
    """
    request = Request(LinkSettings, options)
    for module in ("torch", "torcheval"):
        require_extra(module, "torch", "Link prediction")
    graphs = as_graphs(graphs)
    study = Study.of(graphs, request.settings)
    large = bool(graphs.path) and study.seconds > _LARGE_SECONDS
    with request.runner(graphs.path, large=large) as runner:
        result = _dataset(study, compare(study, runner, request.checkpoint(graphs)))
    reasons, total = tables.failures(result)
    if len(reasons):
        warn(
            f"{reasons.sum():,} of {total:,} runs gave NaN, and the result's 'reason' says why. "
            f"Most often: {reasons.index[0]}"
        )
    return request.finish("linkpred", result, source_of(graphs))


def top_edges(
    links: ResultOrPath,
    method: str | None = None,
    rank: int | None = None,
    *,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Each graph's top-scoring absent edges, by the method and rank with the best AUROC.

    `method` and `rank` choose another run. `output` is a CSV file to write.

    >>> links = je.linkpred(graphs, methods="svd", holdout=0.2, top=3)
    >>> len(je.top_edges(links))
    72
    """
    settings = EdgeSettings.build({"method": method, "rank": rank})
    if output and not os.fspath(output).lower().endswith(".csv"):
        raise InputError("The edges are written as CSV. Name the output like edges.csv.")
    table = tables.top_edges(as_result(links, "linkpred"), settings.method, settings.rank)
    if output:
        write_file(to_csv(table).encode(), absolute(output), overwrite)
    return table


def _dataset(study: Study, repeats: list[Arrays]) -> xr.Dataset:
    variables, graphs = study.variables, study.graphs
    result = _outcomes(repeats)
    details = {
        name: (variable.dims, repeats[0][name]) for name, variable in variables.details.items()
    }
    result = result.assign(details)
    result = result.assign_coords({k: v for k, v in variables.coords.items() if k in result.dims})
    if "example" in result.dims:
        result = result.assign_coords(example=graphs.ids[: result.sizes["example"]].to_numpy())
        if "block" in graphs.vertices:
            shown = result["example_vertex"]
            blocks = graphs.vertices["block"].astype(str).fillna("").to_numpy(object)
            result["example_block"] = shown.copy(data=blocks[shown.values])
    # The last name stands for -1: a place for which no absent pair was left.
    names = np.append(graphs.vertices.index.astype(str).to_numpy(object), "")
    for name in {"top_source", "top_target", "example_vertex"}.intersection(result):
        result[name] = result[name].copy(data=names[result[name].values])
    result.attrs = {
        "settings": study.settings.model_dump_json(),
        "n_vertices": graphs.n_vertices,
        "threshold": study.settings.threshold,
        "non_edges_sampled": study.sampled,
        "note": _SAMPLING_NOTE if study.sampled else "",
    }
    return graphs.label(result)


def _outcomes(repeats: list[Arrays]) -> xr.Dataset:
    """Metrics are means over the repeats that gave one; a reason stands where none did."""
    each = xr.Dataset(
        {
            name: ((*variable.dims, "repeat"), np.stack([part[name] for part in repeats], axis=-1))
            for name, variable in OUTCOMES.items()
        }
    )
    each["reason"] = each["reason"].astype(object)
    scored = each["auroc"].count("repeat")
    result = each[list(METRICS)].sum("repeat") / scored.where(scored > 0)
    result["reason"] = each["reason"].isel(repeat=0).where(scored == 0, "")
    result = result.assign(each[["test_pairs", "test_edges"]].sum("repeat"))
    if len(repeats) > 1:
        result = result.assign({f"{k}_by_repeat": each[k] for k in (*METRICS, "reason")})
        result = result.assign_coords(repeat=np.arange(len(repeats)) + 1)
    return result
