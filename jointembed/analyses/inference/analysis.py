"""What the analyses of a fit do around their work: read it, and find the way back to its graphs."""

import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed.fitting import in_vertex_order
from jointembed.analyses.embed.settings import EmbedSettings
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample, covariates_of, select
from jointembed.analyses.request import Request
from jointembed.errors import InputError, JointEmbedError, warn
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.graphs.passes import NO_CHECKPOINT
from jointembed.graphs.preparation import Preparation
from jointembed.store.location import absolute, exists
from jointembed.store.results import ResultOrPath, as_result

Work = Callable[[Sample, Any, Refitter], xr.Dataset]
_GRAPHS_COMPARED = 8


def read_input(request: Request, result: ResultOrPath, *kinds: str) -> xr.Dataset:
    if isinstance(result, str | os.PathLike) and absolute(result) == request.output:
        raise InputError(f"The output would replace its own input, {request.output}.")
    fit = as_result(result, *kinds)
    # Features mix all the loadings, and a refit has no way to tell which were chosen.
    if "loadings" in fit and fit.sizes.get("component") != fit.sizes.get("feature"):
        raise InputError(
            "This fit was cut to some of its components. Give the whole fit, or project on to "
            "those components first: je.project(fit.sel(component=[2, 5]), graphs)."
        )
    return fit


def predict(
    request: Request, kind: str, work: Work, fit: ResultOrPath, graphs: Any, *adjust: str
) -> xr.Dataset:
    """`analyse` the graphs that have the target, refitting in each fold unless told not to."""
    settings = request.settings
    fitted = read_input(request, fit, "embedding")
    covariates = covariates_of(fitted, settings.covariates, settings.id_column)
    sample = select(fitted, covariates, [settings.target, *adjust], settings.group)
    # Projected graphs had no part in their components, so there is nothing to refit.
    refits = settings.refit and not fitted.attrs.get("projected")
    loss = "the cross-validated figures are without refitting, and may be too high"
    return analyse(request, kind, work, sample, graphs, loss if refits else None)


def analyse(
    request: Request,
    kind: str,
    work: Work,
    sample: Sample,
    graphs: Any,
    without_graphs: str | None,
) -> xr.Dataset:
    """Do the `work`, on `graphs` or else the fit's own collection.

    `without_graphs` tells the user what is lost if neither is there; None means not to refit.
    """
    fit, notes = sample.fit, list(sample.cautions)
    found = None
    if without_graphs and graphs is not None:
        found = _matching(as_graphs(graphs), sample)
    elif without_graphs:
        try:
            found = _matching(_source(fit), sample)
        except JointEmbedError as error:
            notes.append(f"{error} So {without_graphs}.")
    if found:
        sample = sample.in_order_of(found.ids)
    with request.runner_over(found) if found else request.runner(large=False) as runner:
        checkpoint = request.checkpoint(found) if found else NO_CHECKPOINT
        ordered = found and in_vertex_order(found.on(runner), fit.indexes["vertex"])
        refitter = Refitter(runner, ordered, _refit_settings(fit), checkpoint)
        result = work(sample, request.settings, refitter)
    if unfinished := refitter.converged.count(False):
        notes.append(
            f"{unfinished} of {len(refitter.converged)} refits did not converge. "
            "Embed with fewer components, or with a higher --max-passes."
        )
    for note in notes:
        warn(note)
    result.attrs |= {
        "refitted": found is not None,
        "embedding_settings": fit.attrs.get("embedding_settings", fit.attrs["settings"]),
        "warnings": json.dumps(notes),
    }
    source = {name: fit.attrs.get(name, "") for name in ("source", "source_fingerprint")}
    return request.finish(kind, result, source | ({"source": found.path or ""} if found else {}))


def _refit_settings(fit: xr.Dataset) -> EmbedSettings:
    settings = schema.embedding_settings(fit)
    if "component" in fit.sizes:  # the number that 'auto' chose, so that refits can be compared
        settings["n_components"] = fit.sizes["component"]
    return EmbedSettings.build(settings)


def _source(fit: xr.Dataset) -> Graphs:
    """The stored collection, if its fingerprint shows it to be as it was."""
    path, fingerprint = fit.attrs.get("source"), fit.attrs.get("source_fingerprint")
    if not path or not fingerprint:
        raise InputError("The fit is not of a stored collection, and `graphs` was not given.")
    if not exists(path):
        raise InputError(f"The collection {path} is gone (if it has moved, give it as --graphs).")
    graphs = as_graphs(path)
    if graphs.attrs.get("fingerprint") != fingerprint:
        raise InputError(f"The collection {path} has changed since it was embedded.")
    return graphs


def _matching(graphs: Graphs, sample: Sample) -> Graphs:
    fit = sample.fit
    fingerprints = {graphs.attrs.get("fingerprint"), fit.attrs.get("source_fingerprint")}
    if (
        len(fingerprints - {None, ""}) > 1
        or not sample.covariates.index.isin(graphs.ids).all()
        or graphs.n_vertices != fit.sizes["vertex"]
        or not (all(fingerprints) or _same_totals(graphs, sample))
    ):
        raise InputError(f"The graphs in {graphs.path or '`graphs`'} are not those of the fit.")
    return graphs


def _same_totals(graphs: Graphs, sample: Sample) -> bool:
    """Arrays have no fingerprint, but the total weights of a few graphs tell most apart."""
    if "total_weight" not in sample.fit:
        return True
    settings = _refit_settings(sample.fit)
    preparation = Preparation(settings.weights, settings.diagonal == "fit")
    some = np.unique(np.linspace(0, len(sample) - 1, _GRAPHS_COMPARED).astype(int))
    totals, largest = [], 0.0
    for at in graphs.ids.get_indexer(sample.covariates.index[some]).tolist():
        block = preparation.observed(graphs.source(at, at + 1)())[0]
        totals.append(block.sum_by_graph(block.weights)[0])
        largest = max(largest, block.sum_by_graph(np.abs(block.weights))[0])
    # Rounding follows the sizes of the terms, which include the mean graph's if it was subtracted.
    largest += np.abs(sample.fit.get("mean_weight", 0)).sum().item()
    return np.allclose(totals, sample.fit["total_weight"].values[some], rtol=0, atol=1e-4 * largest)
