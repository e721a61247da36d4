"""`linkpred`, which runs in batches and resumes from those that finished, and `edges`."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.links import ranking, stack, summary
from jointembed.analyses.links.batch import Batch, run_batch
from jointembed.analyses.links.listed import listed_split
from jointembed.analyses.links.predictors import Predictors
from jointembed.analyses.links.settings import RANKLESS_METHODS, EdgeSettings, LinkSettings
from jointembed.analyses.links.split import NON_EDGES_PER_EDGE, ListedSplit, Split, keys_of
from jointembed.analyses.links.study import OUTCOMES, Study
from jointembed.analyses.request import Request, protect, source_of, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError, require_extra, warn
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays, Checkpoint, step_name
from jointembed.graphs.products import torch_device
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
        binary, settings, cautions = study.binary_graphs().on(runner), study.settings, list[str]()
        drawn = (settings.holdout, settings.seed)
        splits = [Split(*drawn, repeat, study.sampled) for repeat in range(settings.repeats)]
        if settings.test:
            tables = request.given("test"), request.given("exclude")
            empty = ListedSplit(*drawn, 0, study.sampled)
            splits[0], cautions = listed_split(collection, binary, *tables, empty)
        for caution in cautions:
            warn(caution)
        repeats, pool = _compare(study, binary, splits, request.checkpoint(graphs))
    result = _dataset(study, repeats, pool, splits[0]).assign_attrs(warnings=json.dumps(cautions))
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
    """Each graph's top-scoring absent edges, by the method and rank of best average precision.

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


def _dataset(study: Study, repeats: list[Arrays], pool: ranking.Pool, split: Split) -> xr.Dataset:
    variables, graphs = study.variables, study.graphs
    result = _outcomes(repeats)
    result = result.assign({k: (v.dims, repeats[0][k]) for k, v in variables.details.items()})
    result = result.assign_coords({k: v for k, v in variables.coords.items() if k in result.dims})
    result = result.assign(_pooled(result, pool)).assign(summary.differences(result))
    if "example" in result.dims:
        result = result.assign_coords(example=graphs.ids[: result.sizes["example"]].to_numpy())
        if "block" in graphs.vertices:
            shown = result["example_vertex"]
            blocks = graphs.vertices["block"].astype(str).fillna("").to_numpy(object)
            result["example_block"] = shown.copy(data=blocks[shown.values])
    # The last name stands for -1: a place for which no absent pair was left.
    names = np.append(graphs.vertices.index.astype(str).to_numpy(object), "")
    if (labels := schema.name_column(graphs.vertices)) is not None:
        labels = np.append(labels.to_numpy(object), "")
        for name in sorted({"top_source", "top_target"}.intersection(result)):
            result[f"{name}_name"] = result[name].copy(data=labels[result[name].values])
    sampled = study.sampled and getattr(split, "only_edges", True)
    for name in {"top_source", "top_target", "example_vertex"}.intersection(result):
        result[name] = result[name].copy(data=names[result[name].values])
    result.attrs = {
        "settings": study.settings.model_dump_json(),
        "n_vertices": graphs.n_vertices,
        "threshold": study.settings.threshold,
        "non_edges_sampled": sampled,
        "note": _SAMPLING_NOTE if sampled else "",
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
    result = result.assign(each[["test_pairs", "test_edges", "ranked_edges"]].sum("repeat"))
    if len(repeats) > 1:
        result = result.assign({f"{k}_by_repeat": each[k] for k in (*METRICS, "reason")})
        result = result.assign_coords(repeat=np.arange(len(repeats)) + 1)
    return result


def _pooled(result: xr.Dataset, pool: ranking.Pool) -> xr.Dataset:
    """Figures of all graphs' held-out pairs together, since a small graph has few."""
    found = np.full((2, result.sizes["method"], result.sizes["rank"]), np.nan)
    for (row, column), counts in pool.counts().items():
        ranks = slice(None) if result["method"][row] in RANKLESS_METHODS else column
        kept = counts.pairs > 0
        if 0 < counts.edges.sum() < counts.pairs.sum():
            given = counts.edges[kept], counts.pairs[kept]
            found[0, row, ranks] = ranking.auroc(*given)
            found[1, row, ranks] = ranking.average_precision(*given)
    dims = "method", "rank"
    pooled = xr.Dataset({"auroc": (dims, found[0]), "average_precision": (dims, found[1])})
    by_edge = result[["mrr", "hits_at_10"]].weighted(result["test_edges"]).mean("graph")
    pooled = pooled.assign(by_edge).where(result["auroc"].notnull().any("graph"))
    return pooled.rename({name: f"pooled_{name}" for name in pooled})


def _compare(
    study: Study, graphs: Graphs, splits: list[Split], checkpoint: Checkpoint
) -> tuple[list[Arrays], ranking.Pool]:
    """The variables of each repeat, and the scores of all of them."""
    runner, pool = graphs.runner, ranking.Pool()
    if study.settings.device != "cpu":
        list(runner.map(_check_device, [study.settings.device], "checking the device"))
    steps = [{f"{_step(k)}-graphs-{s[0]}-{s[1]}": s for s in study.spans} for k in splits]
    parts: dict[str, Arrays] = {}
    waiting: dict[str, Batch] = {}

    def keep(name: str, arrays: Arrays | None) -> None:
        if arrays is not None:
            pool.add_table(arrays["pool"])
            parts[name] = {k: v for k, v in arrays.items() if k != "pool"}

    for split, spans in zip(splits, steps, strict=True):
        for name in spans:
            keep(name, checkpoint.load(name))
        if left := [name for name in spans if name not in parts]:
            batch = _batches(study, graphs, checkpoint, split)
            waiting |= {name: batch(*spans[name]) for name in left}
    results = runner.map(run_batch, list(waiting.values()), "predicting links") if waiting else ()
    for name, arrays in zip(waiting, results, strict=True):
        checkpoint.save(name, arrays)
        keep(name, arrays)
    return [_joined([parts.pop(name) for name in spans]) for spans in steps], pool


def _step(split: Split) -> str:
    """A name for checkpoints, which changes with the lists of a split."""
    lists = split.lists.values() if isinstance(split, ListedSplit) else ()
    return step_name(f"split-{split.repeat}", *(x for p, y in lists for x in (len(p), p.ids, y)))


def _batches(study: Study, graphs: Graphs, checkpoint: Checkpoint, split: Split) -> Callable:
    """Learn what must be learnt from the whole collection. Gives each span's batch its part."""
    settings, keys = study.settings, keys_of(graphs.ids)
    names, stacks, step = set(settings.methods), {}, _step(split)
    if "stack" in names:
        names |= stack.parts(len(graphs))
        stacks = stack.learn(graphs, keys, split, settings, checkpoint, f"{step}-inner")
    predictors = Predictors.learnt(names, graphs, keys, split, settings, checkpoint, step)
    examples = settings.examples if split.repeat == 0 else 0
    return lambda start, stop: Batch(
        variables=study.variables,
        split=split.for_graphs(keys[start:stop]),
        load=graphs.source(start, stop),
        keys=keys[start:stop],
        n_examples=max(0, min(examples, stop) - start),
        predictors=predictors.part(slice(start, stop)),
        stacks=stacks,
    )


def _check_device(name: str) -> None:
    torch_device(name)


def _joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
