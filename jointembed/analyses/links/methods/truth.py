"""`truth`: the probabilities that a simulation drew its edges with, as a reference."""

import json
from functools import partial

import numpy as np

from jointembed.analyses.links.methods.inputs import MethodInput, TrainingGraphs
from jointembed.analyses.links.methods.prediction import Prediction
from jointembed.graphs import unnamed
from jointembed.graphs.pairs import Pairs
from jointembed.models.joint import JointModel


def learn(graphs: TrainingGraphs, rank: int) -> list[Prediction]:
    """Each graph's prediction, which needs nothing of the graph itself."""
    truth, space = graphs.unsplit.truth, graphs.unsplit.space
    if "true_probabilities" in truth:
        groups, probabilities = truth["true_group"].values, truth["true_probabilities"].values
        return [Prediction(partial(_block_model_chances, groups, probabilities))] * len(graphs)

    model = JointModel(
        vertices=unnamed(space.n_vertices, "vertex"),
        space=space,
        components=truth["true_components"].values,
        target_components=None if space.symmetric else truth["true_target_components"].values,
    )
    simulation = json.loads(graphs.unsplit.attrs.get("simulation", "{}"))
    drew_counts = simulation.get("edges") == "poisson"
    return [
        Prediction(partial(_mreg_chances, model, loadings, drew_counts))
        for loadings in truth["true_loadings"].values
    ]


def predict(given: MethodInput) -> Prediction:
    return given.learnt


def _block_model_chances(groups: np.ndarray, probabilities: np.ndarray, pairs: Pairs) -> np.ndarray:
    rows, cols = pairs.ends
    return probabilities[groups[rows], groups[cols]]


def _mreg_chances(
    model: JointModel, loadings: np.ndarray, drew_counts: bool, pairs: Pairs
) -> np.ndarray:
    means = model.predict(loadings, pairs).clip(min=0)
    if drew_counts:
        return -np.expm1(-means)  # the chance that a Poisson count is not 0
    return means.clip(max=1)
