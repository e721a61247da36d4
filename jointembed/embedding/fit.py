"""Embedding a collection, and projecting new graphs on to a fit."""

import json
from dataclasses import replace
from operator import methodcaller

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.blocks import SparseBlock, n_pairs
from jointembed.checkpoint import NO_CHECKPOINT, Checkpoint
from jointembed.embedding.joint_embedding import fit_joint_embedding, project_joint_embedding
from jointembed.embedding.preparation import Preparation, mean_graph
from jointembed.errors import InputError, listing, warn
from jointembed.graphs import Graphs
from jointembed.settings.embedding import EmbedSettings

JOINT_METHODS = ("joint", "greedy")


def fit(
    graphs: Graphs, settings: EmbedSettings, checkpoint: Checkpoint = NO_CHECKPOINT
) -> xr.Dataset:
    _check_sizes(graphs, settings)
    preparation = _preparation(graphs, settings, settings.device)
    centred = settings.center or settings.method == "pca"
    if centred:
        saved = checkpoint.remember("mean", lambda: _edges(mean_graph(graphs, preparation)))
        preparation = replace(preparation, mean=_graph(saved, graphs.n_vertices))
    if settings.method in JOINT_METHODS:
        result = fit_joint_embedding(graphs, preparation, settings, checkpoint)
    else:
        from jointembed.embedding.baselines import fit_baseline

        result = fit_baseline(graphs, preparation, settings)
    if preparation.mean is not None:
        result = result.assign({k: ("mean_edge", v) for k, v in _edges(preparation.mean).items()})
        result.attrs["passes"] += 1
    return _finished(result, settings)


def project(fitted: xr.Dataset, graphs: Graphs, device: str = "cpu") -> xr.Dataset:
    """Embed graphs with a fit's components and preprocessing."""
    settings = settings_of(fitted)
    graphs = _aligned(graphs, schema.labels(fitted, "vertex"))
    preparation = _preparation(graphs, settings, device)
    if "mean_weight" in fitted:
        preparation = replace(preparation, mean=_graph(fitted, graphs.n_vertices))
    if settings.method in JOINT_METHODS:
        result = project_joint_embedding(fitted, graphs, preparation)
    else:
        from jointembed.embedding.baselines import project_baseline

        result = project_baseline(fitted, graphs, preparation, settings)
    if preparation.mean is not None:
        result = result.assign({k: ("mean_edge", v) for k, v in _edges(preparation.mean).items()})
    return _finished(result, settings).assign_attrs(projected=True)


def settings_of(fitted: xr.Dataset) -> EmbedSettings:
    return EmbedSettings.build(json.loads(fitted.attrs["settings"]))


def _finished(result: xr.Dataset, settings: EmbedSettings) -> xr.Dataset:
    messages = result.attrs.get("warnings", [])
    for message in messages:
        warn(message)
    return result.assign_attrs(
        schema.identity("embedding"),
        method=settings.method,
        settings=settings.model_dump_json(),
        warnings=json.dumps(messages),
    )


def _preparation(graphs: Graphs, settings: EmbedSettings, device: str) -> Preparation:
    if device == "cuda" and graphs.sparse:
        raise InputError("--device cuda is for dense collections. Use --device cpu for this one.")
    return Preparation(
        settings.weights,
        diagonal=settings.diagonal == "fit",
        torch_device=None if device == "cpu" else device,
    )


def _check_sizes(graphs: Graphs, settings: EmbedSettings) -> None:
    m, n, d = len(graphs), graphs.n_vertices, settings.n_components
    if m < 2:
        raise InputError(f"Embedding needs at least two graphs, and there is {m}. Add more graphs.")
    if n < 2:
        raise InputError(f"Embedding needs at least two vertices, and there is {n}.")
    limits = {"pca": min(m - 1, n_pairs(n - 1)), "eigenmap": n - 1}
    most = limits.get(settings.method, min(n, n_pairs(n if settings.diagonal == "fit" else n - 1)))
    if d != "auto" and d > most:
        raise InputError(
            f"{d} components are too many for {m} graphs on {n} vertices. Use -d {most} or less."
        )


def _aligned(graphs: Graphs, vertices: pd.DataFrame) -> Graphs:
    """The graphs with the fit's vertices, in the fit's order."""
    wanted, present = vertices.index, graphs.vertices.index
    # Arrays have no names: their vertices are numbered, and can only be matched by position.
    named = not any(
        pd.api.types.is_integer_dtype(i) and i.equals(pd.RangeIndex(len(i)))
        for i in (wanted, present)
    )
    wanted, present = wanted.astype(str), present.astype(str)
    if named or set(wanted) == set(present):
        differences = {"lack": wanted.difference(present), "add": present.difference(wanted)}
        if faults := [f"{k} {listing(v)}" for k, v in differences.items() if len(v)]:
            raise InputError(
                f"The new graphs must have the fit's vertices, but they {' and '.join(faults)}. "
                "Import them with the same --vertices table."
            )
        if not wanted.equals(present):
            graphs = graphs.transformed(methodcaller("reordered", present.get_indexer(wanted)))
    elif len(wanted) != len(present):
        raise InputError(f"The fit has {len(wanted)} vertices, but the new graphs {len(present)}.")
    return replace(graphs, vertices=vertices)


def _edges(mean: SparseBlock) -> dict[str, np.ndarray]:
    return {"mean_row": mean.rows, "mean_col": mean.cols, "mean_weight": mean.weights}


def _graph(edges: dict | xr.Dataset, n: int) -> SparseBlock:
    rows, cols, weights = (np.asarray(edges[f"mean_{part}"]) for part in ("row", "col", "weight"))
    return SparseBlock(np.array([0, len(rows)]), rows, cols, weights, n)
