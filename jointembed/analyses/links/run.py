"""`linkpred`, which runs in batches and resumes from those that finished, and `edges`."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.analyses.links import methods, summary
from jointembed.analyses.links.batch import Batch, run_batch
from jointembed.analyses.links.settings import EdgeSettings, LinkSettings
from jointembed.analyses.links.split import NON_EDGES_PER_EDGE, Split, keys_of
from jointembed.analyses.links.study import ACROSS_METHODS, OUTCOMES, Study
from jointembed.analyses.request import Request, protect, source_of, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError, require_extra, warn
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.graphs.products import torch_device
from jointembed.runner import Runner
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
    request = Request(LinkSettings, options, graphs)
    for module in ("torch", "torcheval"):
        require_extra(module, "torch", "Link prediction")
    collection = as_graphs(graphs)
    graphs = narrowed(collection, request.settings.where)
    study = Study.of(graphs, request.settings)
    large = bool(collection.path) and study.seconds > _LARGE_SECONDS
    with request.runner(collection.path, large=large) as runner:
        result = _dataset(study, _compare(study, runner, request.checkpoint(graphs)))
    reasons, total = summary.failures(result)
    if len(reasons):
        warn(
            f"{reasons.sum():,} of {total:,} runs gave NaN, and the result's 'reason' says why. "
            f"Most often: {reasons.index[0]}"
        )
    return request.finish("linkpred", result, source_of(collection))


def top_edges(
    links: ResultOrPath,
    method: str | None = None,
    rank: int | None = None,
    *,
    where: str | Sequence[str] = (),
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Each graph's top-scoring absent edges, by the method and rank with the best AUROC.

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
    result = narrowed(as_result(links, "linkpred"), settings.where)
    table = summary.top_edges(result, settings.method, settings.rank)
    if output:
        write_file(to_csv(table).encode(), absolute(output), overwrite)
    return table


def _dataset(study: Study, repeats: list[Arrays]) -> xr.Dataset:
    variables, graphs = study.variables, study.graphs
    result = _outcomes(repeats)
    result = result.assign({k: (v.dims, repeats[0][k]) for k, v in variables.details.items()})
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


def _compare(study: Study, runner: Runner, checkpoint: Checkpoint) -> list[Arrays]:
    """The variables of each repeat."""
    settings = study.settings
    if settings.device != "cpu":
        list(runner.map(_check_device, [settings.device], "checking the device"))
    graphs = study.binary_graphs().on(runner)
    steps = [{f"{k}-graphs-{s[0]}-{s[1]}": s for s in study.spans} for k in range(settings.repeats)]
    parts: dict[str, Arrays] = {}
    waiting: dict[str, Batch] = {}
    for repeat, spans in enumerate(steps):
        parts |= {name: saved for name in spans if (saved := checkpoint.load(name)) is not None}
        if left := [name for name in spans if name not in parts]:
            batch = _batches(study, graphs, checkpoint, repeat)
            waiting |= {name: batch(*spans[name]) for name in left}
    results = runner.map(run_batch, list(waiting.values()), "predicting links") if waiting else ()
    for name, arrays in zip(waiting, results, strict=True):
        checkpoint.save(name, arrays)
        parts[name] = arrays
    return [_joined([parts.pop(name) for name in spans]) for spans in steps]


def _batches(study: Study, graphs: Graphs, checkpoint: Checkpoint, repeat: int) -> Callable:
    """Learn what must be learnt from the whole collection. Gives each span's batch its part."""
    settings, keys = study.settings, keys_of(graphs.ids)
    split = Split(settings.holdout, settings.seed, repeat, study.sampled)
    hidden, fits = split.hidden(graphs, keys), {}
    counts = methods.PairCounts.of(hidden) if ACROSS_METHODS & {*settings.methods} else None
    for rank in settings.ranks if "joint" in settings.methods else ():
        fit = partial(methods.fit_jointly, hidden, rank, settings.seed)
        fits[rank] = checkpoint.remember(f"{repeat}-joint-{rank}", fit)
    truth = graphs.truth if "truth" in settings.methods else xr.Dataset()
    examples = settings.examples if repeat == 0 else 0
    return lambda start, stop: Batch(
        variables=study.variables,
        split=split,
        load=graphs.source(start, stop),
        keys=keys[start:stop],
        n_examples=max(0, min(examples, stop) - start),
        truth=truth.isel(graph=slice(start, stop), missing_dims="ignore"),
        counts=counts,
        joint_fits={k: _part_of(fit, slice(start, stop)) for k, fit in fits.items()},
    )


def _part_of(fitted: Arrays, graphs: slice) -> Arrays:
    return {k: v[graphs] if k == "loadings" else v for k, v in fitted.items()}


def _check_device(name: str) -> None:
    torch_device(name)


def _joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
