"""`embed` and `project`."""

import json
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed.settings import EmbedSettings, ProjectSettings
from jointembed.analyses.request import Request, source_of, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError, listing, warn
from jointembed.features.embedding import EmbeddingMap, FitRecord
from jointembed.formats.objects import as_graphs, graphs_for
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.profile import profile, profile_warnings
from jointembed.store.results import ResultOrPath, as_result

_MANY = 0.2  # of the graphs


@takes(EmbedSettings)
def embed(graphs: Any, n_components: int | Literal["auto"] = 10, **options: Any) -> xr.Dataset:
    """Learn shared components, and each graph's loadings on them.

    `graphs` is a collection or its path; an (m, n, n) NumPy, Dask, Zarr or xarray array; or a
    list of SciPy sparse or networkx graphs. The result holds `components(vertex, component)`,
    `loadings(graph, component)`, `features(graph, feature)` and `residual(graph)`.

    >>> fit = je.embed(graphs, n_components=2)
    >>> fit["components"].shape, fit["loadings"].shape
    ((20, 2), (24, 2))
    """
    request = Request(EmbedSettings, {"n_components": n_components, **options}, graphs)
    collection = as_graphs(graphs)
    with request.runner_over(collection) as runner:
        graphs = narrowed(collection, request.settings.where).on(runner)
        fitted = EmbeddingMap(request.settings).fit(graphs, request.checkpoint(graphs))
        fit = fitted.record
        usual = profile(graphs)
    unfinished = (
        f"The fit had not converged after {fit.passes} passes. "
        "Raise --max-passes or --tolerance, or ask for fewer components."
    )
    cautions = [unfinished] * (not fit.converged) + fitted.model.warnings(fit.embedding.loadings)
    cautions += _unexplained(fit, graphs, request.settings)
    result = _dataset(fitted.model, fit, graphs, request.settings, cautions).assign_attrs(
        profile=usual
    )
    return request.finish("embedding", result, source_of(collection))


@takes(ProjectSettings)
def project(fit: ResultOrPath, graphs: Any, **options: Any) -> xr.Dataset:
    """Embed new graphs with a fit's components and preprocessing, matching vertices by name.

    The result has the variables of `embed`, with the new graphs along `graph`.

    >>> je.project(fit, graphs.take([5, 2]))["loadings"].shape
    (2, 2)
    """
    request = Request(ProjectSettings, options, fit, graphs)
    fitted = as_result(fit, "embedding")
    collection = graphs_for(fitted, graphs)
    settings = EmbedSettings.build(schema.settings(fitted) | {"where": request.settings.where})
    feature_map = EmbeddingMap.from_dataset(fitted).on_device(request.settings.device)
    model = feature_map.model
    with request.runner_over(collection) as runner:
        graphs = narrowed(collection, request.settings.where).on(runner)
        ordered, cautions = as_trained(graphs, fitted, feature_map.weights.keeps_scale)
        if isinstance(fit, xr.Dataset):
            _warn_of_order(fit, fitted, settings.centred, graphs.vertices.index)
        embedding = feature_map.transform(ordered)
    projection = FitRecord(embedding, 1, fitted.attrs.get("converged", True))
    result = _dataset(
        model, projection, replace(graphs, vertices=model.vertices), settings, cautions
    )
    result.attrs |= {"projected": True, "profile": fitted.attrs.get("profile", "")}
    return request.finish("embedding", result, source_of(collection))


def as_trained(graphs: Graphs, result: xr.Dataset, scale_matters: bool) -> tuple[Graphs, list[str]]:
    """New graphs in a result's order of vertices, and cautions if they are unlike its own."""
    if graphs.directed != bool(result.attrs.get("directed")):
        new, old = ("", "un") if graphs.directed else ("un", "")
        raise InputError(
            f"The new graphs are {new}directed, and the training graphs were {old}directed. "
            f"Import them {'without' if graphs.directed else 'with'} --directed."
        )
    names = schema.labels(result, "vertex").index
    _check_vertices(names, graphs.vertices.index)
    usual = result.attrs.get("profile")
    cautions = profile_warnings(usual, profile(graphs), scale_matters) if usual else []
    return graphs.in_vertex_order(names), cautions


def _dataset(
    model: Any, fit: FitRecord, graphs: Graphs, settings: EmbedSettings, cautions: list[str]
) -> xr.Dataset:
    result = model.to_dataset(fit.embedding)
    if fit.loss_curve is not None:
        sizes = {"n_components": np.arange(len(fit.loss_curve)) + 1}
        result["loss_curve"] = xr.DataArray(fit.loss_curve.clip(min=0), sizes)
    if "undetermined" in result:
        ids = listing(graphs.ids[result["undetermined"].values])
        cautions = [
            f"Too few pairs are observed to fix the loadings of {ids}. "
            "`regress` and `classify` drop such graphs; leave them out of other analyses.",
            *cautions,
        ]
    for caution in cautions:
        warn(caution)
    return graphs.label(result).assign_attrs(
        passes=fit.passes,
        converged=bool(fit.converged),
        method=settings.method,
        settings=settings.model_dump_json(),
        warnings=json.dumps(cautions),
    )


def _unexplained(fit: FitRecord, graphs: Graphs, settings: EmbedSettings) -> list[str]:
    """A caution if many graphs are passed over for others, or are fitted no better than noise."""
    if fit.embedding.loadings is None or fit.embedding.explained is None:
        return []
    (m, d), n = fit.embedding.loadings.shape, graphs.n_vertices
    energy, explained = fit.embedding.measures.energy, fit.embedding.explained
    # Even a perfect fit explains little of large sparse graphs, so 1% alone would say nothing.
    by_chance = d * (2 * n**0.5 + m**0.5) ** 2 / (m * n_pairs(n, graphs.directed))
    least = min(0.01, max(explained.sum() / (energy.sum() or 1) / 10, by_chance))
    poor = (explained < least * energy) & (energy > 0)
    if poor.sum() < max(2, _MANY * np.count_nonzero(energy)):
        return []
    other = ", or --loss poisson if some have hubs or few edges" * (settings.loss == "squared")
    return [
        f"The fit explains under 1% of {poor.sum():,} of the {m:,} graphs "
        f"({listing(graphs.ids[poor], 3)}), so their loadings say little. "
        f"Try more components{other}."
    ]


def _check_vertices(old: pd.Index, new: pd.Index) -> None:
    """New graphs must have the fit's vertices by name or, where one side has none, by number."""
    wanted, present = old.astype(str), new.astype(str)
    if set(wanted) == set(present):
        return
    if not (_is_bare(new) or _may_be_positions(old, new) or _may_be_positions(new, old)):
        differences = {"lack": wanted.difference(present), "add": present.difference(wanted)}
        faults = [f"{verb} {listing(names)}" for verb, names in differences.items() if len(names)]
        drop = " --drop-unlisted" * bool(len(differences["add"]))
        raise InputError(
            f"The new graphs must have the fit's vertices, but they {' and '.join(faults)}. "
            f"Embed all the graphs again, or import the new ones with --vertices v.csv{drop}. "
            "This writes that table: "
            "je.open_result(FIT).vertex.to_series().to_csv('v.csv', index=False)"
        )
    if len(old) != len(new):
        raise InputError(f"The fit has {len(old)} vertices, but the new graphs {len(new)}.")
    if not _is_bare(new):
        warn(
            f"The fit's vertices are {listing(old, 3)}, and the new graphs' {listing(new, 3)}, so "
            "they are matched by position. Import both with one --vertices table to match by name."
        )


def _warn_of_order(given: xr.Dataset, restored: xr.Dataset, centred: bool, new: pd.Index) -> None:
    """The two cases in which labels cannot settle what a reordered fit means."""
    names, present = restored.indexes["vertex"].astype(str), new.astype(str)
    if set(names) != set(present):
        if not given.indexes["vertex"].equals(restored.indexes["vertex"]):
            warn(
                "The fit's vertices have been reordered, and the new graphs do not name theirs. "
                f"They are taken in the order in which the fit was made: {listing(names, 3)}."
            )
    elif centred and "layout" not in restored.attrs and not names.equals(present):
        warn(
            "This fit does not record the order of its vertices, which its mean graph depends on. "
            "If you have sorted them, give the fit as it was stored."
        )


def _is_bare(names: pd.Index) -> bool:
    """Whether these are the vertices of an array."""
    return isinstance(names, pd.RangeIndex) and _counts_from(0, names)


def _may_be_positions(numbers: pd.Index, other: pd.Index) -> bool:
    """Vertices without names are stored as 0, 1, ..., which say nothing about other names."""
    unrelated = not pd.api.types.is_integer_dtype(other) or _counts_from(1, other)
    return _counts_from(0, numbers) and unrelated


def _counts_from(first: int, names: pd.Index) -> bool:
    return names.equals(pd.RangeIndex(first, first + len(names)))
