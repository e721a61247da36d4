import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jointembed as je

MODELS = {
    "nearest": [KNeighborsClassifier(1)],
    "logistic": [StandardScaler(), LogisticRegression()],
}


@pytest.mark.parametrize("classifier", MODELS)
def test_matches_a_scikit_learn_pipeline(stack, fit, classifier):
    options = {"classifier": classifier, "folds": 3, "permutations": 19, "ignore": "graph"}
    result = je.classify(fit, "kind", graphs=stack, **options)
    classes, split = fit["kind"].values, PredefinedSplit(result["fold"].values)
    pipeline = make_pipeline(je.JointEmbedding(n_components=2), *MODELS[classifier])
    predicted = cross_val_predict(pipeline, stack, classes, cv=split)
    assert_array_equal(result["predicted"], predicted)
    assert_array_equal(result["confusion"], confusion_matrix(classes, predicted))
    assert result["accuracy"] == np.mean(predicted == classes)
    assert result["p_value"] == 1 / 20
    weight = fit["total_weight"].values[:, None]
    by_weight = cross_val_predict(make_pipeline(*MODELS[classifier]), weight, classes, cv=split)
    assert result["total_weight_accuracy"] == np.mean(by_weight == classes)


def test_grouping_stops_a_subject_from_giving_away_its_class(fit):
    fit = fit.assign_coords(coin=("graph", np.repeat(np.arange(20) % 2, 3)))
    options = {"classifier": "nearest", "refit": False, "ignore": "graph"}
    leaky = je.classify(fit, "coin", **options)
    grouped = je.classify(fit, "coin", group="who", **options)
    assert leaky["p_value"] < 0.05 < grouped["p_value"]
    assert (grouped["fold"].groupby("who").std() == 0).all()


def test_scans_are_matched_by_leaving_one_out(fit):
    result = je.classify(fit.rename(who="subject"), "subject", folds=1000, refit=False)
    assert len(np.unique(result["fold"])) == 60
    assert result["p_value"] == 1 / 1000


def test_ties_do_not_favour_the_graphs_stored_first(fit):
    fit = fit.assign_coords(rare=("graph", np.arange(60) < 6))
    result = je.classify(
        fit.assign(total_weight=fit["total_weight"] * 0), "rare", classifier="nearest", refit=False
    )
    assert result["total_weight_accuracy"] > 0.6


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.ones(60), {}, "is constant"),
        (np.r_[np.arange(59) % 2, 7], {}, r"only one graph \(7\)"),
        (np.linspace(0, 1, 60), {}, "jointembed regress"),
        (np.arange(60) // 3, {"group": "who"}, "leave out --group"),
        (np.ones(60), {"target": "kind", "group": "y"}, "only one y"),
    ],
)
def test_refuses_what_cannot_be_learnt(fit, values, options, message):
    with pytest.raises(je.InputError, match=message):
        je.classify(
            fit.assign_coords(y=("graph", values)), refit=False, **{"target": "y"} | options
        )


@pytest.mark.parametrize("folds", [10, 60])
def test_one_huge_graph_leaves_the_others_their_neighbours(fit, folds):
    huge = fit.copy(deep=True)
    huge["features"][0] *= 1e8
    result = je.classify(huge.rename(who="subject"), "subject", refit=False, folds=folds)
    points, own = huge["features"].values, result["fold"].values
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    nearest = np.where(own[:, None] == own, np.inf, distances).argmin(axis=1)
    assert result["predicted"].values[1:].tolist() == fit["who"].values[nearest[1:]].tolist()
