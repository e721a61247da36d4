"""Embedding a collection, and projecting new graphs on to a fit."""

import json
from dataclasses import replace

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.blocks import SparseBlock, n_pairs
from jointembed.checkpoint import NO_CHECKPOINT, Checkpoint
from jointembed.embedding.alignment import aligned
from jointembed.embedding.joint_embedding import fit_joint_embedding, project_joint_embedding
from jointembed.embedding.preparation import Preparation, mean_graph
from jointembed.errors import InputError, warn
from jointembed.graphs import Graphs
from jointembed.settings.embedding import JOINT_METHODS, EmbedSettings


def fit(
    graphs: Graphs, settings: EmbedSettings, checkpoint: Checkpoint = NO_CHECKPOINT
) -> xr.Dataset:
    _check_sizes(graphs, settings)
    preparation = preparation_for(graphs, settings, settings.device)
    centred = settings.center or settings.method == "pca"
    if centred:
        saved = checkpoint.remember("mean", lambda: _edges(mean_graph(graphs, preparation)))
        preparation = replace(preparation, mean=_graph(saved, graphs.n_vertices))
    if settings.method in JOINT_METHODS:
        result = fit_joint_embedding(graphs, preparation, settings, checkpoint)
    else:
        from jointembed.embedding.baselines import fit_baseline

        result = fit_baseline(graphs, preparation, settings)
    if centred:
        result.attrs["passes"] += 1
    return _finished(result, settings, preparation.mean)


def project(fitted: xr.Dataset, graphs: Graphs, device: str = "cpu") -> xr.Dataset:
    """Embed graphs with a fit's components and preprocessing."""
    settings = settings_of(fitted)
    graphs = aligned(graphs, schema.labels(fitted, "vertex"))
    preparation = preparation_for(graphs, settings, device)
    if "mean_weight" in fitted:
        preparation = replace(preparation, mean=_graph(fitted, graphs.n_vertices))
    if settings.method in JOINT_METHODS:
        result = project_joint_embedding(fitted, graphs, preparation)
    else:
        from jointembed.embedding.baselines import project_baseline

        result = project_baseline(fitted, graphs, preparation, settings)
    return _finished(result, settings, preparation.mean).assign_attrs(projected=True)


def settings_of(fitted: xr.Dataset) -> EmbedSettings:
    return EmbedSettings.build(json.loads(fitted.attrs["settings"]))


def _finished(result: xr.Dataset, settings: EmbedSettings, mean: SparseBlock | None) -> xr.Dataset:
    if mean is not None:
        result = result.assign({name: ("mean_edge", part) for name, part in _edges(mean).items()})
    messages = result.attrs.get("warnings", [])
    for message in messages:
        warn(message)
    return result.assign_attrs(
        schema.identity("embedding"),
        method=settings.method,
        settings=settings.model_dump_json(),
        warnings=json.dumps(messages),
    )


def preparation_for(graphs: Graphs, settings: EmbedSettings, device: str) -> Preparation:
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


def _edges(mean: SparseBlock) -> dict[str, np.ndarray]:
    return {"mean_row": mean.rows, "mean_col": mean.cols, "mean_weight": mean.weights}


def _graph(edges: dict | xr.Dataset, n: int) -> SparseBlock:
    rows, cols, weights = (np.asarray(edges[f"mean_{part}"]) for part in ("row", "col", "weight"))
    return SparseBlock(np.array([0, len(rows)]), rows, cols, weights, n)
