"""Applying the model that `inference.predictor` describes."""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from jointembed import layout, schema
from jointembed.analyses.embed.matching import as_trained
from jointembed.analyses.inference.analysis import read_input, require_graphs
from jointembed.analyses.inference.sample import covariates_of, with_measures
from jointembed.analyses.predict.scoring import in_training, scores_of
from jointembed.analyses.predict.settings import PredictSettings
from jointembed.analyses.request import Request, source_of, takes
from jointembed.analyses.selection import matching
from jointembed.design.columns import refuse_sentinels
from jointembed.design.settings import MISSING_PAIRS, TOTAL_WEIGHT
from jointembed.design.terms import Coding, filled_in
from jointembed.english import count
from jointembed.errors import InputError, listing, warn
from jointembed.features.embedding import EmbeddingMap
from jointembed.features.kernel import KernelMap
from jointembed.formats.objects import graphs_for
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block
from jointembed.models.model import checked
from jointembed.reduction import Rows
from jointembed.store.results import ResultOrPath

# A graph is named as far from the training graphs beyond this many times the length to which graphs
# are shortened, itself twice the median. A lower limit names more graphs that are merely large.
_FAR = 1.5
# New graphs are unlike the training ones if their mean is shifted by so many standard deviations.
# Besides, chance may give a squared shift of so many times 1 / graphs, as it can where all pairs
# share much of their noise. Lower values name smaller differences, and more that are only chance.
_UNLIKE_SHIFT = 0.15
_CHANCE_SHIFT = 4
_USUAL = "the training mean, given any other covariates"


@takes(PredictSettings)
def predict(result: ResultOrPath, graphs: Any, **options: Any) -> xr.Dataset:
    """Apply the model of a regression or a classification to new graphs.

    Parameters
    ----------
    result : Dataset or path
        The result of `regress` or `classify`.
    graphs : Graphs, array or path
        The new graphs. Their vertices are matched with the model's by name. A covariate that they
        lack, or a site that is new, gets the training mean, given the other covariates.

    Returns
    -------
    xarray.Dataset
        It holds `predicted(graph)` and, for classes, `probability(graph, class)`. If the new graphs
        have the target, it holds the scores too, with their intervals.

    Examples
    --------
    >>> classifier = je.classify(graphs.take(range(20)), "kind")
    >>> je.predict(classifier, graphs.take([20, 21, 22]))["probability"].shape
    (3, 2)
    """
    request = Request(PredictSettings, options, result, graphs)
    settings = request.settings
    model = read_input(result, "regression", "classification")
    require_graphs(model)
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
        coding = Coding.from_attributes(model.attrs)
        measures = {TOTAL_WEIGHT: mapped.total_weight}
        if MISSING_PAIRS in coding.levels:
            measures[MISSING_PAIRS] = chosen.on(runner).passes(keep=False)(_missing_pairs).values
    design, design_warnings = _design(model, coding, with_measures(covariates, measures))

    by_prefix = {"": _predictions(model, design, mapped.features)}
    if coding.levels and "covariates_slope" in model:
        outputs = design @ checked(model, "covariates_slope", "predictor_term", "output")
        by_prefix["covariates_"] = _from_outputs(model, outputs)
    was_trained_on = in_training(model, chosen, mapped.total_weight)
    scores, score_warnings = scores_of(model, covariates, by_prefix, was_trained_on)
    shift, shift_warnings = _shift(mapped.squared_shift, len(chosen), int(model["n_obs"]))
    predictions = by_prefix[""].merge(scores).assign(cohort_shift=shift)
    predictions = schema.with_labels(predictions, "graph", covariates)

    messages = mapped.warnings + shift_warnings + design_warnings + score_warnings
    for message in messages:
        warn(message)
    predictions.attrs["target"] = schema.settings(model)["target"]
    predictions.attrs["adjusted"] = json.dumps(list(coding.levels))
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
    # Between their mean and the training graphs', over a training graph's squared distance from it.
    squared_shift: float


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
    shifts = [
        _squared_mean(sums, squares, len(graphs)) / view.usual_length / view.usual_length
        for view, sums, squares in zip(kernel_map.views, values.sums, values.squares, strict=True)
    ]
    return _MappedGraphs(values.kernel, values.total_weight, messages, max(shifts))


def _through_embedding(model: xr.Dataset, graphs: Graphs, extrapolate: bool) -> _MappedGraphs:
    embedding_map = EmbeddingMap.from_dataset(model)
    graphs, messages = as_trained(graphs, model, embedding_map.weights.keeps_scale, extrapolate)
    embedding = embedding_map.transform(graphs)
    shift = np.nan
    if "feature_mean" in model:
        spreads = checked(model, "feature_spread", "feature")
        centred = embedding.features - checked(model, "feature_mean", "feature")
        standard = np.nan_to_num(centred / np.where(spreads > 0, spreads, np.inf))
        shift = _squared_mean(standard.sum(axis=0), np.sum(standard**2), len(graphs)) / len(spreads)
    return _MappedGraphs(embedding.features, embedding.measures.total_weight, messages, shift)


def _squared_mean(sums: np.ndarray, squares: float, n_graphs: int) -> float:
    """The squared length of some graphs' mean, less what their noise adds to it.

    That is the mean inner product of two of them, so a single graph has none.
    """
    return float(sums @ sums - squares) / (n_graphs * (n_graphs - 1) or np.nan)


def _shift(squared_shift: float, n_new: int, n_trained: int) -> tuple[float, list[str]]:
    """How far the new graphs' mean lies from the training graphs', and a warning if it is far."""
    squared_shift -= 1 / n_trained  # the training mean has its own noise
    shift = float(np.sqrt(np.maximum(squared_shift, 0)))
    if not squared_shift > _UNLIKE_SHIFT**2 + _CHANCE_SHIFT * (1 / n_new + 1 / n_trained):
        return shift, []
    return shift, [
        f"The new graphs are unlike the training graphs: their mean is shifted by {shift:.2f} "
        "standard deviations, as by another scanner, pipeline or population. Expect lower scores "
        "than in cross-validation, and predictions that are too high or too low throughout."
    ]


def _missing_pairs(block: Block) -> Rows:
    block = block.without_self_loops()
    return Rows(block.sum_by_graph(np.isnan(block.weights)))


def _design(model: xr.Dataset, coding: Coding, table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """(graph, term): the intercept and the terms about their training means; and any warnings."""
    parts, messages = [np.empty((len(table), 0))], []
    for name in coding.levels:
        values = _covariate(model, coding, table, name)
        parts.append(coding.terms_of(name, values).to_numpy(float))
        is_unknown = ~np.isfinite(parts[-1]).all(axis=1)
        if (lacks := values.isna().to_numpy()).any():
            graphs = "The new graphs" if lacks.all() else listing(table.index[lacks], 4)
            messages.append(f"{graphs} lack {name}, so they get {_USUAL}.")
        if (is_new := is_unknown & ~lacks).any():
            messages.append(
                f"No training graph had the {name} {listing(values[is_new].unique(), 4)}, so "
                f"{count(is_new.sum(), 'graph')} got {_USUAL}. Whatever sets them apart shifts all "
                "their predictions."
            )
    centred = np.hstack(parts) - model["term_mean"].values[1:]
    centred[~np.isfinite(centred)] = np.nan
    # Without a covariance, the terms say nothing of each other, and each is filled with its mean.
    covariance = np.eye(centred.shape[1])
    if "term_covariance" in model:
        covariance = checked(model, "term_covariance", "predictor_term", "other_term")[1:, 1:]
    return np.column_stack([np.ones(len(table)), filled_in(centred, covariance)]), messages


def _covariate(model: xr.Dataset, coding: Coding, table: pd.DataFrame, name: str) -> pd.Series:
    """The new graphs' values, which are all NaN if they have no such column."""
    try:
        values = schema.column(table, name)
    except InputError:
        return pd.Series(np.nan, table.index)
    if coding.levels[name] is None and name not in schema.settings(model)["numbers"]:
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
    return _from_outputs(model, outputs, predicted)


def _from_outputs(
    model: xr.Dataset, outputs: np.ndarray, predicted: np.ndarray | None = None
) -> xr.Dataset:
    """The class with the largest of the `outputs` is predicted, unless others are given."""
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
