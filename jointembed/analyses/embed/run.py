"""`embed` and `project`."""

import json
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed.matching import as_trained, warn_if_reordered
from jointembed.analyses.embed.settings import ProjectSettings
from jointembed.analyses.request import Request, source_of, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import listing, warn
from jointembed.features.embedding import EmbeddingMap, FitRecord
from jointembed.features.settings import EmbedSettings
from jointembed.features.weightings import names_for
from jointembed.formats.objects import as_graphs, graphs_for
from jointembed.graphs import Graphs
from jointembed.graphs.profile import profile
from jointembed.models.model import Embedding, Model
from jointembed.store.results import ResultOrPath, as_result

# A fit warns if it explains next to nothing of this share of the graphs. A lower share would warn
# of more fits that serve most of their graphs well.
_MANY_GRAPHS = 0.2


@takes(EmbedSettings)
def embed(graphs: Any, n_components: int | Literal["auto"] = 10, **options: Any) -> xr.Dataset:
    """Learn shared components, and each graph's loadings on them.

    Joint Embedding finds the unit vectors h_k and the loadings λ_ik that minimise
    Σ_i ‖A_i − Σ_k λ_ik h_k h_kᵀ‖² over the graphs A_i.

    Parameters
    ----------
    graphs : Graphs, path, array or list
        A collection or its path; an (m, n, n) NumPy, Dask, Zarr or xarray array; or a list of
        SciPy sparse or networkx graphs.

    Returns
    -------
    xarray.Dataset
        The fit, with `components(vertex, component)`, `loadings(graph, component)`,
        `features(graph, feature)` and `residual(graph)`.

    Examples
    --------
    >>> fit = je.embed(graphs, n_components=2)
    >>> fit["components"].shape, fit["loadings"].shape
    ((20, 2), (24, 2))
    """
    request = Request(EmbedSettings, {"n_components": n_components, **options}, graphs)
    settings, collection = request.settings, as_graphs(graphs)
    with request.runner_over(collection) as runner:
        graphs = narrowed(collection, settings.where).on(runner)
        [weights] = names_for(graphs, [settings.weights])
        settings = request.settings = settings.model_copy(update={"weights": weights})
        fitted = EmbeddingMap(settings).fit(graphs, request.checkpoint(graphs))
        training_profile = profile(graphs)

    model, record = fitted.model, fitted.record
    warnings = []
    if not record.converged:
        warnings.append(
            f"The fit had not converged after {record.passes} passes. "
            "Raise --max-passes or --tolerance, or ask for fewer components."
        )
    warnings += model.warnings(record.embedding.loadings)
    warnings += _warnings_of_unexplained_graphs(record.embedding, graphs, settings)
    result = _dataset(model, record, graphs, settings, warnings)
    result.attrs["profile"] = training_profile
    return request.finish("embedding", result, source_of(collection))


@takes(ProjectSettings)
def project(fit: ResultOrPath, graphs: Any, **options: Any) -> xr.Dataset:
    """Embed new graphs with a fit's components and preprocessing.

    Parameters
    ----------
    fit : xarray.Dataset or path
        A result of `embed`.
    graphs : Graphs, path, array or list
        Anything that `embed` takes. Vertices are matched by name, and those of an array by
        position.

    Returns
    -------
    xarray.Dataset
        The variables of `embed`, with the new graphs along `graph`.

    Examples
    --------
    >>> je.project(fit, graphs.take([5, 2]))["loadings"].shape
    (2, 2)
    """
    request = Request(ProjectSettings, options, fit, graphs)
    restored = as_result(fit, "embedding")
    collection = graphs_for(restored, graphs)
    fitted = EmbeddingMap.from_dataset(restored).on_device(request.settings.device)
    with request.runner_over(collection) as runner:
        graphs = narrowed(collection, request.settings.where).on(runner)
        # Loadings are right for the graphs as they are, in whatever units.
        scale_matters = fitted.weights.keeps_scale
        in_order, warnings = as_trained(graphs, restored, scale_matters, extrapolate=True)
        if isinstance(fit, xr.Dataset):
            warn_if_reordered(fit, restored, graphs.vertices.index)
        embedding = fitted.transform(in_order)

    # The result is a fit like the given one, and so it records that fit's settings.
    settings = EmbedSettings.build(schema.settings(restored) | {"where": request.settings.where})
    record = FitRecord(embedding, passes=1, converged=restored.attrs["converged"])
    named = replace(graphs, vertices=fitted.model.vertices)
    result = _dataset(fitted.model, record, named, settings, warnings)
    result.attrs |= {"projected": True, "profile": restored.attrs["profile"]}
    return request.finish("embedding", result, source_of(collection))


def _dataset(
    model: Model, record: FitRecord, graphs: Graphs, settings: EmbedSettings, warnings: list[str]
) -> xr.Dataset:
    """The labelled result. Its warnings are both given and recorded."""
    result = model.to_dataset(record.embedding)
    if record.loss_curve is not None:
        sizes = {"n_components": np.arange(len(record.loss_curve)) + 1}
        result["loss_curve"] = xr.DataArray(record.loss_curve.clip(min=0), sizes)
    if "undetermined" in result:
        ids = listing(graphs.ids[result["undetermined"].values])
        warnings = [
            f"Too few pairs are observed to fix the loadings of {ids}. "
            "`regress` and `classify` drop such graphs; leave them out of other analyses.",
            *warnings,
        ]
    for message in warnings:
        warn(message)
    return graphs.label(result).assign_attrs(
        passes=record.passes,
        converged=bool(record.converged),
        method=settings.method,
        settings=settings.model_dump_json(),
        warnings=json.dumps(warnings),
    )


def _warnings_of_unexplained_graphs(
    embedding: Embedding, graphs: Graphs, settings: EmbedSettings
) -> list[str]:
    """A warning if many graphs are passed over for others, or are fitted no better than noise."""
    if embedding.loadings is None or embedding.explained is None:
        return []
    m, d = embedding.loadings.shape
    energy, explained = embedding.measures.energy, embedding.explained
    # Even a perfect fit explains little of large sparse graphs, so under 1% is not poor in itself.
    # A poor graph is also under a tenth of the overall share, or under what noise would give.
    overall = explained.sum() / (energy.sum() or 1)
    n_rows, n_cols = graphs.space.shape
    of_noise = d * (n_rows**0.5 + n_cols**0.5 + m**0.5) ** 2 / (m * graphs.space.n_pairs())
    least_share = min(0.01, max(overall / 10, of_noise))
    poor = (explained < least_share * energy) & (energy > 0)
    if poor.sum() < max(2, _MANY_GRAPHS * np.count_nonzero(energy)):
        return []
    remedy = "Try more components"
    if settings.loss == "squared":
        remedy += ", or --loss poisson if some have hubs or few edges"
    return [
        f"The fit explains under 1% of {poor.sum():,} of the {m:,} graphs "
        f"({listing(graphs.ids[poor], 3)}), so their loadings say little. {remedy}."
    ]
