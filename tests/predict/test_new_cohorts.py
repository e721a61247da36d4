"""`predict` scores itself, and says how it treats a cohort that is unlike the training one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

import jointembed as je

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
N = 12
PATTERN, SCANNER = np.random.default_rng(0).normal(size=(2, N, N))


def cohort(seed, m=120, shift=0.0):
    rng = np.random.default_rng(seed)
    score = rng.normal(size=m)
    halves = rng.normal(size=(m, N, N)) + 0.2 * score[:, None, None] * PATTERN + shift * SCANNER
    people = {
        "score": score,
        "dx": np.where(score > 0, "ill", "well"),
        "age": score + rng.normal(size=m),
    }
    return 10 + halves + halves.mT, pd.DataFrame(people).rename_axis("graph")


@pytest.fixture(scope="module")
def classifier():
    graphs, people = cohort(1)
    return je.classify(graphs, "dx", covariates=people, adjust="age", numbers="age", permutations=0)


def test_the_scores_are_those_of_scikit_learn(classifier):
    graphs, people = cohort(2)
    found = je.predict(classifier, graphs, covariates=people)
    is_ill = people["dx"] == "ill"
    assert_allclose(found.auroc, roc_auc_score(is_ill, found.probability.sel({"class": "ill"})))
    assert_allclose(found.accuracy, accuracy_score(people["dx"], found.predicted))
    assert_allclose(found.covariates_auroc, roc_auc_score(is_ill, people["age"]))
    assert found.auroc_interval[0] < found.auroc < found.auroc_interval[1]
    assert f"On 120 new graphs, the AUROC is {float(found.auroc):.2f}" in je.info(found)

    training, trained = cohort(1)
    model = je.regress(training, "score", covariates=trained, permutations=0)
    found = je.predict(model, graphs, covariates=people)
    assert_allclose(found.cv_r_squared, r2_score(people["score"], found.predicted))
    assert "cv_r_squared" not in je.predict(model, graphs)


def test_only_graphs_with_a_known_class_are_scored(classifier):
    graphs, people = cohort(2)
    people["dx"] = (
        people["dx"].str.upper().mask(people.index < 10).mask(people.index >= 115, "other")
    )
    with pytest.warns(je.JointEmbedWarning, match="knows no dx of other, so those 5"):
        found = je.predict(classifier, graphs, covariates=people)
    assert found.n_obs == 105
    assert_allclose(
        found.accuracy, np.mean(found.predicted[10:115] == people["dx"][10:115].str.lower())
    )
    only_ill = je.predict(classifier, graphs, covariates=people, where="dx=ILL")
    assert "accuracy" in only_ill
    assert "auroc" not in only_ill


def test_repeated_scans_do_not_narrow_the_interval(classifier):
    graphs, people = cohort(2, m=60)
    subject = np.arange(240) % 60
    repeated = people.iloc[subject].reset_index(drop=True).assign(subject=subject)
    once = je.predict(classifier, graphs, covariates=people).auroc_interval
    often = je.predict(classifier, graphs[subject], covariates=repeated.rename_axis("graph"))
    assert_allclose(often.auroc_interval, once, atol=1e-6)


def test_training_graphs_are_not_scored(tmp_path):
    graphs, people = cohort(1)
    np.save(tmp_path / "stack.npy", graphs)
    stored = je.import_graphs(tmp_path / "stack.npy", covariates=people, output=tmp_path / "g.zarr")
    model = je.regress(stored, "score", where="age>0", permutations=0)
    with pytest.warns(je.JointEmbedWarning, match="was trained on"):
        found = je.predict(model, stored)
    assert found.scored.values.tolist() == (people["age"] <= 0).tolist()
    in_memory = je.regress(graphs, "score", covariates=people, permutations=0)
    assert "cv_r_squared" not in je.predict(in_memory, graphs, covariates=people)


@pytest.mark.parametrize("of_fit", [False, True])
def test_a_shifted_cohort_is_named(of_fit):
    training, people = cohort(1)
    given, options = (
        (je.embed(training, 4, center=True), {"graphs": training}) if of_fit else (training, {})
    )
    model = je.regress(given, "score", covariates=people, permutations=0, folds=2, **options)
    assert je.predict(model, cohort(3)[0]).attrs["warnings"] == "[]"
    with pytest.warns(je.JointEmbedWarning, match="unlike the training graphs"):
        shifted = je.predict(model, cohort(3, shift=0.8)[0])
    if not of_fit:
        assert_allclose(shifted.cohort_shift, 0.8, rtol=0.25)


def test_a_lacking_covariate_is_taken_at_the_training_mean(classifier):
    graphs, people = cohort(2)
    with pytest.warns(je.JointEmbedWarning, match="The new graphs lack age"):
        lacking = je.predict(classifier, graphs, covariates=people.drop(columns="age"))
    at_mean = people.assign(age=cohort(1)[1]["age"].mean())
    assert_allclose(
        lacking.probability, je.predict(classifier, graphs, covariates=at_mean).probability
    )


@pytest.mark.parametrize(("name", "adjust"), [("n_volumes", ()), ("minutes", "minutes")])
def test_a_covariate_that_nearly_follows_from_the_sites_is_not_extrapolated(name, adjust):
    graphs, people = cohort(1)
    site = np.arange(120) // 30
    lengths = np.array([120.0, 200, 300, 150])[site]
    lengths[0] += 0.5
    people = people.assign(site=site, **{name: lengths})
    options = {"covariates": people, "adjust": adjust, "permutations": 0}
    if adjust:
        options["numbers"] = adjust
    by_site = je.regress(graphs, "score", hold_out="site", **options)
    assert by_site.cv_r_squared > 0.4
    model = je.regress(graphs, "score", where="site!=3", **options)
    assert je.predict(model, graphs, covariates=people, where="site=3").cv_r_squared > 0.4
