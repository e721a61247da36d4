"""Applying the model that `inference.predictor` describes."""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from jointembed import layout, schema
from jointembed.analyses.embed.matching import as_trained
from jointembed.analyses.inference.analysis import read_input
from jointembed.analyses.inference.sample import covariates_of, with_measures
from jointembed.analyses.predict.settings import PredictSettings
from jointembed.analyses.request import Request, source_of, takes
from jointembed.analyses.selection import matching
from jointembed.design.columns import refuse_sentinels
from jointembed.design.settings import TOTAL_WEIGHT
from jointembed.design.terms import Coding
from jointembed.errors import InputError, listing, warn
from jointembed.features.embedding import EmbeddingMap
from jointembed.features.kernel import KernelMap
from jointembed.formats.objects import graphs_for
from jointembed.graphs import Graphs
from jointembed.models.model import checked
from jointembed.store.results import ResultOrPath

# A graph is named as far from the training graphs beyond this many times the length to which graphs
# are shortened, itself twice the median. A lower limit names more graphs that are merely large.
_FAR = 1.5


@takes(PredictSettings)
def predict(result: ResultOrPath, graphs: Any, **options: Any) -> xr.Dataset:
    """Apply the model of a regression or a classification to new graphs.

    Parameters
    ----------
    result : Dataset or path
        The result of `regress` or `classify`.
    graphs : Graphs, array or path
        The new graphs. Their vertices are matched with the model's by name, and they need any
        covariates that the model adjusts for.

    Returns
    -------
    xarray.Dataset
        It holds `predicted(graph)` and, for classes, `probability(graph, class)`.

    Examples
    --------
    >>> classifier = je.classify(graphs.take(range(20)), "kind")
    >>> je.predict(classifier, graphs.take([20, 21, 22]))["probability"].shape
    (3, 2)
    """
    request = Request(PredictSettings, options, result, graphs)
    settings = request.settings
    model = read_input(result, "regression", "classification")
    _check_model(model)
    collection = graphs_for(model, graphs)
    covariates = covariates_of(collection.covariates, request)
    mask = matching(covariates, settings.where)
    covariates = covariates[mask]
    chosen = collection.take(mask) if settings.where else collection
    with request.runner_over(collection) as runner:
        if "pair_slope" in model:
            mapped = _through_kernel(model, chosen.on(runner), settings.extrapolate)
        else:
            mapped = _through_embedding(model, chosen.on(runner), settings.extrapolate)
    design, design_warnings = _design(model, covariates, mapped.total_weight)
    predictions = _predictions(model, design, mapped.features)
    predictions = schema.with_labels(predictions, "graph", covariates)

    messages = mapped.warnings + design_warnings
    for message in messages:
        warn(message)
    predictions.attrs["target"] = schema.settings(model)["target"]
    predictions.attrs["warnings"] = json.dumps(messages)
    return request.finish("prediction", predictions, source_of(collection))


def _check_model(model: xr.Dataset) -> None:
    verb = "regress" if model.attrs["kind"] == "regression" else "classify"
    if "term_slope" not in model:
        raise InputError(
            f"This {model.attrs['kind']} holds no model. Run `jointembed {verb}` again, on the "
            "collection or the whole fit. None is stored for nearest neighbour on a collection, "
            "for very many classes, or for a fit that was cut to some vertices."
        )
    whole = (layout.is_whole(model, str(dim)) for dim in model.dims if dim != "graph")
    if not (layout.has_its_vertices(model) and all(whole)):
        raise InputError(f"Part of this result has been taken out. Give it as `{verb}` made it.")


class _MappedGraphs(NamedTuple):
    """What a model's feature map makes of new graphs."""

    features: np.ndarray  # (graph, feature); a kernel has one for each output
    total_weight: np.ndarray  # (graph,)
    warnings: list[str]


def _through_kernel(model: xr.Dataset, graphs: Graphs, extrapolate: bool) -> _MappedGraphs:
    kernel_map = KernelMap.from_dataset(model)
    scale_matters = any(weight_map.keeps_scale for weight_map in kernel_map.weight_maps)
    graphs, messages = as_trained(graphs, model, scale_matters, extrapolate)
    values = kernel_map.transform(graphs)
    far = (values.lengths == 0) | (values.lengths > _FAR * kernel_map.views[0].longest)
    if far.any() and not messages:
        messages.append(
            f"{listing(graphs.ids[far], 4)} lie far from all training graphs, or have no observed "
            "pair, so their predictions mean little. Check that they are whole, and their units."
        )
    return _MappedGraphs(values.kernel, values.total_weight, messages)


def _through_embedding(model: xr.Dataset, graphs: Graphs, extrapolate: bool) -> _MappedGraphs:
    embedding_map = EmbeddingMap.from_dataset(model)
    graphs, messages = as_trained(graphs, model, embedding_map.weights.keeps_scale, extrapolate)
    embedding = embedding_map.transform(graphs)
    return _MappedGraphs(embedding.features, embedding.measures.total_weight, messages)


def _design(
    model: xr.Dataset, covariates: pd.DataFrame, total_weight: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """(graph, term): the intercept and the terms about their training means; and any warning."""
    table = with_measures(covariates, {TOTAL_WEIGHT: total_weight})
    coding = Coding.from_attributes(model.attrs)
    parts = [
        coding.terms_of(name, _covariate(model, coding, table, name)) for name in coding.levels
    ]
    terms = np.hstack([np.empty((len(table), 0)), *parts])
    unknown = ~np.isfinite(terms)
    messages = []
    if unknown.any():
        by_name = zip(coding.levels, parts, strict=True)
        lacking = [name for name, part in by_name if not np.isfinite(part.to_numpy()).all()]
        messages.append(
            f"{listing(covariates.index[unknown.any(axis=1)], 4)} lack a value of "
            f"{listing(lacking)}, or have a level that the training graphs did not. They are "
            "predicted at the training graphs' mean."
        )
    centred = np.where(unknown, 0, terms - model["term_mean"].values[1:])
    return np.column_stack([np.ones(len(terms)), centred]), messages


def _covariate(model: xr.Dataset, coding: Coding, table: pd.DataFrame, name: str) -> pd.Series:
    """The new graphs' values. They may lack a covariate that the model's user never asked for."""
    settings = schema.settings(model)
    try:
        values = schema.column(table, name)
    except InputError as error:
        if name in (*settings["adjust"], settings["strata"]):
            raise InputError(f"The model adjusts for {listing(coding.levels)}. {error}") from None
        return pd.Series(np.nan, table.index)
    if coding.levels[name] is None and name not in settings["numbers"]:
        refuse_sentinels(values, name)
    return values


def _predictions(model: xr.Dataset, design: np.ndarray, features: np.ndarray) -> xr.Dataset:
    """`predicted` for each new graph and, from a classifier, the `probability` of each class.

    From the `design` (graph, term) and the `features` (graph, feature),

        outputs (graph, output) = design · term_slope + features · feature_slope.

    For nearest neighbour, the second part is a vote for the neighbour's class. A regression has one
    output, which is its prediction. A classifier has one for each class, and their softmax gives
    the probabilities.
    """
    outputs = design @ checked(model, "term_slope", "predictor_term", "output")
    predicted = None
    if "neighbour_features" in model:
        neighbour_classes = _classes_of_neighbours(model, design, features)
        voted = neighbour_classes[:, None] == model["class"].values
        outputs[voted] += float(model["neighbour_vote"])
        if design.shape[1] == 1:  # without covariates, the neighbour's answer stands
            predicted = neighbour_classes
    elif "feature_slope" in model:
        outputs += features @ checked(model, "feature_slope", "feature", "output")
    else:  # a kernel's features have their slopes already
        outputs += features

    if model.attrs["kind"] == "regression":
        return xr.Dataset({"predicted": ("graph", outputs[:, 0])})
    names = model["class"].values
    if predicted is None:
        predicted = names[outputs.argmax(axis=1)]
    variables = {
        "predicted": ("graph", predicted),
        "probability": (("graph", "class"), softmax(outputs, axis=1)),
    }
    return xr.Dataset(variables, {"class": names})


def _classes_of_neighbours(
    model: xr.Dataset, design: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """(graph,): the name of the class of each one's nearest training graph."""
    from sklearn.neighbors import NearestNeighbors  # slow to import

    training_points = checked(model, "neighbour_features", "graph", "feature")
    points = features - design @ checked(model, "term_feature", "predictor_term", "feature")
    centre = np.median(training_points, axis=0)  # distances lose precision far from the origin
    search = NearestNeighbors(n_neighbors=1).fit(training_points - centre)
    nearest = search.kneighbors(points - centre, return_distance=False)[:, 0]
    return model["observed"].values[nearest]
