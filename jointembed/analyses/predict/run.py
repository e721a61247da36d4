"""Applying the model that `inference.predictor` describes."""

import json
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from jointembed import layout, schema
from jointembed.analyses.embed.run import as_trained
from jointembed.analyses.inference.adjustment import terms_of
from jointembed.analyses.inference.analysis import read_input
from jointembed.analyses.inference.sample import column_of, covariates_of
from jointembed.analyses.inference.settings import TOTAL_WEIGHT
from jointembed.analyses.predict.settings import PredictSettings
from jointembed.analyses.request import Request, source_of, takes
from jointembed.analyses.selection import matching
from jointembed.errors import InputError, listing, warn
from jointembed.features.embedding import EmbeddingMap
from jointembed.features.kernel import KernelMap
from jointembed.formats.objects import graphs_for
from jointembed.graphs import Graphs
from jointembed.models.model import checked
from jointembed.store.results import ResultOrPath

# Times the length to which graphs are shortened, itself twice the median.
_FAR = 1.5


@takes(PredictSettings)
def predict(result: ResultOrPath, graphs: Any, **options: Any) -> xr.Dataset:
    """Apply the `result` of `regress` or `classify` to new graphs, matching vertices by name.

    It gives `predicted(graph)`, and `probability(graph, class)` for classes. The new graphs need
    any covariates that the model adjusts for.

    >>> classifier = je.classify(graphs.take(range(20)), "kind")
    >>> je.predict(classifier, graphs.take([20, 21, 22]))["probability"].shape
    (3, 2)
    """
    request = Request(PredictSettings, options, result, graphs)
    settings, model = request.settings, read_input(result, "regression", "classification")
    _check(model)
    collection = graphs_for(model, graphs)
    covariates = covariates_of(collection.covariates, request)
    marks = matching(covariates, settings.where)
    with request.runner_over(collection) as runner:
        graphs = (collection.take(marks) if settings.where else collection).on(runner)
        read = _from_pairs if "pair_slope" in model else _from_features
        values, totals, cautions = read(model, graphs)
    covariates = covariates[marks]
    design = _design(model, covariates, totals, cautions)
    found = schema.with_labels(_predictions(model, design, values), "graph", covariates)
    for caution in cautions:
        warn(caution)
    found.attrs = {"target": schema.settings(model)["target"], "warnings": json.dumps(cautions)}
    return request.finish("prediction", found, source_of(collection))


def _check(model: xr.Dataset) -> None:
    verb = "regress" if model.attrs["kind"] == "regression" else "classify"
    if "term_slope" not in model:
        raise InputError(
            f"This {model.attrs['kind']} holds no model. None is stored by the first release, for "
            "nearest neighbour on a collection, for very many classes, or for a fit that was cut "
            f"to some vertices. Run `jointembed {verb}` again, on the collection or the whole fit."
        )
    whole = (layout.is_whole(model, str(dim)) for dim in model.dims if dim != "graph")
    if not (layout.has_its_vertices(model) and all(whole)):
        raise InputError(f"Part of this result has been taken out. Give it as `{verb}` made it.")


def _from_pairs(model: xr.Dataset, graphs: Graphs) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The graphs' part of the outputs, their total weights, and cautions."""
    kernel = KernelMap.from_dataset(model)
    scale_matters = any(weights.keeps_scale for weights in kernel.weight_maps)
    graphs, cautions = as_trained(graphs, model, scale_matters)
    sums, totals, lengths = kernel.transform(graphs)
    far = (lengths == 0) | (lengths > _FAR * model["view_longest"].values[0])
    if far.any() and not cautions:
        cautions.append(
            f"{listing(graphs.ids[far], 4)} lie far from all training graphs, or have no observed "
            "pair, so their predictions mean little. Check that they are whole, and their units."
        )
    return sums, totals, cautions


def _from_features(model: xr.Dataset, graphs: Graphs) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The graphs' features, their total weights, and cautions."""
    embedding = EmbeddingMap.from_dataset(model)
    graphs, cautions = as_trained(graphs, model, embedding.weights.keeps_scale)
    projected = embedding.transform(graphs)
    return projected.features, projected.measures.total_weight, cautions


def _design(
    model: xr.Dataset, covariates: pd.DataFrame, totals: np.ndarray, cautions: list[str]
) -> np.ndarray:
    """(graph, term): the intercept, and the covariates about their training means."""
    column = partial(column_of, xr.Dataset({TOTAL_WEIGHT: ("graph", totals)}), covariates)
    levels = json.loads(model.attrs["predictor_levels"])
    try:
        terms = terms_of(column, levels, len(covariates)).to_numpy()
    except InputError as error:
        raise InputError(f"The model adjusts for {listing(levels)}. {error}") from None
    unknown = ~np.isfinite(terms)
    if unknown.any():
        cautions.append(
            f"{listing(covariates.index[unknown.any(axis=1)], 4)} lack a value of "
            f"{listing(levels)}, or have a level that the training graphs did not. They are "
            "predicted at the training graphs' mean."
        )
    centred = np.where(unknown, 0, terms - model["term_mean"].values[1:])
    return np.column_stack([np.ones(len(terms)), centred])


def _predictions(model: xr.Dataset, design: np.ndarray, values: np.ndarray) -> xr.Dataset:
    outputs, choice = design @ checked(model, "term_slope", "predictor_term", "output"), None
    if "neighbour_features" in model:
        from sklearn.neighbors import NearestNeighbors

        points = checked(model, "neighbour_features", "graph", "feature")
        centre = np.median(points, axis=0)
        values = values - design @ checked(model, "term_feature", "predictor_term", "feature")
        search = NearestNeighbors(n_neighbors=1).fit(points - centre)
        votes = model["observed"].values[search.kneighbors(values - centre)[1]]
        outputs += float(model["neighbour_vote"]) * (votes == model["class"].values)
        choice = votes[:, 0] if design.shape[1] == 1 else None
    elif "feature_slope" in model:
        outputs += values @ checked(model, "feature_slope", "feature", "output")
    else:
        outputs += values
    if model.attrs["kind"] == "regression":
        return xr.Dataset({"predicted": ("graph", outputs[:, 0])})
    names = model["class"].values
    variables = {
        "predicted": ("graph", names[outputs.argmax(axis=1)] if choice is None else choice),
        "probability": (("graph", "class"), softmax(outputs, axis=1)),
    }
    return xr.Dataset(variables, {"class": names})
