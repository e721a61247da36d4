"""What `regress`, `classify` and `interpret` share: covariates, and the way back to the graphs."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.api.edited import refuse_cut_components
from jointembed.api.request import Request, as_result
from jointembed.blocks.totals import total_weights
from jointembed.checkpoint import NO_CHECKPOINT
from jointembed.embedding.fit import preparation_for
from jointembed.errors import InputError, JointEmbedError, warn
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.predict.refitting import Refitter
from jointembed.predict.sample import Sample
from jointembed.settings.embedding import EmbedSettings
from jointembed.store.location import absolute, exists

ResultOrPath = xr.Dataset | str | os.PathLike
_GRAPHS_COMPARED = 8


def read_input(request: Request, result: ResultOrPath, *kinds: str) -> xr.Dataset:
    if isinstance(result, str | os.PathLike) and absolute(result) == request.output:
        raise InputError(f"The output would replace its own input, {request.output}.")
    found = as_result(result, *kinds)
    refuse_cut_components(found)
    return found


def covariates_of(fit: xr.Dataset, path: str | None, id_column: str | None) -> pd.DataFrame:
    """The fit's own covariates and those in a file, which take the place of their namesakes."""
    own = schema.labels(fit, "graph")
    if path is None:
        if id_column:
            raise InputError("--id-column names a column of --covariates FILE. Give that too.")
        return own
    from jointembed.formats.covariates import join_covariates

    joined = join_covariates(own.index, path, id_column)
    return own.assign(**{schema.coordinate_name(k): v.to_numpy() for k, v in joined.items()})


def analyse(
    request: Request,
    kind: str,
    work: Callable[[Sample, Any, Refitter], xr.Dataset],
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
        refitter = Refitter(runner, found, _refit_settings(fit), checkpoint)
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
        "embedding_settings": _embedding_settings(fit),
        "warnings": json.dumps(notes),
    }
    source = {name: fit.attrs.get(name, "") for name in ("source", "source_fingerprint")}
    return request.finish(kind, result, source | ({"source": found.path or ""} if found else {}))


def _embedding_settings(fit: xr.Dataset) -> str:
    return fit.attrs.get("embedding_settings", fit.attrs["settings"])


def _refit_settings(fit: xr.Dataset) -> EmbedSettings:
    settings = json.loads(_embedding_settings(fit))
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
    preparation = preparation_for(graphs, settings, "cpu")
    some = np.unique(np.linspace(0, len(sample) - 1, _GRAPHS_COMPARED).astype(int))
    totals, largest = [], 0.0
    for at in graphs.ids.get_indexer(sample.covariates.index[some]).tolist():
        block = preparation.observed(graphs.source(at, at + 1)())[0]
        totals.append(total_weights(block)[0])
        largest = max(largest, total_weights(replace(block, weights=np.abs(block.weights)))[0])
    # Rounding follows the sizes of the terms, which include the mean graph's if it was subtracted.
    largest += np.abs(sample.fit.get("mean_weight", 0)).sum().item()
    return np.allclose(totals, sample.fit["total_weight"].values[some], rtol=0, atol=1e-4 * largest)
