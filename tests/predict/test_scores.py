"""Held-out scores: their intervals, their gains over baselines, and sites that are held out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import jointembed as je
from benchmarks import cohorts, designs
from jointembed.analyses.inference.cross_validation import TraitPredictions
from jointembed.analyses.inference.scores import Scorer

QUICK = {"weights": "raw", "permutations": 0}


@pytest.fixture(scope="module")
def source():
    return designs.source("simulated")


def evidence_for(scores):
    return TraitPredictions((scores > 0.5).astype(int), evidence=np.outer(scores, [-1, 1]))


def test_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    observed, evidence = rng.integers(3, size=90), rng.integers(1, 5, (90, 3)) * 1.0
    predictions = TraitPredictions(evidence.argmax(axis=1), evidence=evidence)
    scorer = Scorer(observed, np.arange(90) // 2, seed=0)
    aurocs = [metrics.roc_auc_score(observed == k, evidence[:, k]) for k in range(3)]
    assert_allclose(scorer.auroc(predictions).resampled[0], np.mean(aurocs))
    assert_allclose(
        scorer.balanced_accuracy(predictions).resampled[0],
        metrics.balanced_accuracy_score(observed, predictions.values),
    )


@pytest.mark.parametrize(("n_in_class", "widest"), [(45, 0.3), (5, 0.75)])
def test_intervals_cover_the_truth(n_in_class, widest):
    rng, classes = np.random.default_rng(0), (np.arange(90) < n_in_class).astype(int)
    scorers = (Scorer(classes, np.arange(90), seed) for seed in range(100))
    intervals = [
        each.auroc(evidence_for(rng.normal(size=90) + classes)).interval for each in scorers
    ]
    low, high = np.transpose(intervals)
    assert np.mean((low < 0.7602) & (high > 0.7602)) >= 0.95  # Φ(1 / √2)
    assert np.mean(high - low) < widest


def test_a_rare_class_scores_at_chance_where_there_is_nothing_to_learn(source):
    results = []
    for seed in range(20):
        study = designs.rare_class(source, np.random.default_rng(seed))
        results.append(je.classify(study.stack, "y", covariates=study.covariates, **QUICK))
    low, high = np.transpose([each.auroc_interval for each in results])
    assert abs(np.mean([each.auroc for each in results]) - 0.5) < 0.1
    assert np.sum((low < 0.5) & (high > 0.5)) >= 18
    assert sorted(results[0].fold.values[results[0].observed == "b"]) == [1, 2, 3, 4, 5]


def test_with_covariates_the_headline_is_the_gain(source):
    rng = np.random.default_rng(0)
    age = rng.normal(size=120)
    table = cohorts.table(age=age, y=age + rng.normal(0, 0.6, 120) > 0)
    stack = source.mean + source.draw(rng, 120)
    result = je.classify(stack, "y", covariates=table, adjust="age", permutations=99)
    gain = result.sel(baseline="covariates")
    assert result.auroc > 0.8
    assert_allclose(gain.auroc_gain, result.auroc - result.covariates_auroc)
    assert gain.auroc_gain_interval[0] <= 0 <= gain.auroc_gain_interval[1]
    # The two scores rise and fall together, and the paired interval knows it.
    assert np.ptp(gain.auroc_gain_interval.values) < np.ptp(result.auroc_interval.values) / 2
    assert "does not rule out that the graphs add nothing" in " ".join(je.info(result).split())
    assert "chance" not in je.info(result, details=True)


@pytest.fixture(scope="module")
def sites(source):
    """The score shows in five vertices. The sites differ in their graphs, scores and classes."""
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(4), [40, 30, 30, 20])
    score = rng.normal(size=120) + site / 2
    stack = source.mean + source.draw(rng, 120) + source.draw(rng, 4)[site] / 2
    stack[:, :5, :5] += 1.5 * score[:, None, None]
    return stack, cohorts.table(score=score, high=score > 0.7, site=np.array(list("ABCD"))[site])


def test_each_site_is_a_fold_with_scores_of_its_own(sites):
    stack, table = sites
    regression = je.regress(stack, "score", covariates=table, hold_out="site", **QUICK)
    classes = je.classify(stack, "high", covariates=table, hold_out="site", **QUICK)
    assert regression.n_subjects == 120
    for number, (name, rows) in enumerate(table.groupby("site").indices.items()):
        assert set(regression.fold.values[rows]) == set(classes.fold.values[rows]) == {number + 1}
        r_squared = metrics.r2_score(table.score[rows], regression.predicted[rows])
        auroc = metrics.roc_auc_score(table.high[rows], classes.probability[rows, 1])
        assert_allclose(regression.cv_r_squared_by_site.sel(held_out=name), r_squared)
        assert_allclose(classes.auroc_by_site.sel(held_out=name), auroc)
    assert classes.auroc > 0.8
    assert classes.covariates_auroc == 0.5  # a new site's share of each class is not known


def test_a_held_out_site_is_predicted_as_a_new_one(sites):
    stack, table = sites
    whole = je.regress(stack, "score", covariates=table, hold_out="site", **QUICK)
    model = je.regress(stack[:100], "score", covariates=table[:100], **QUICK)
    with pytest.warns(
        je.JointEmbedWarning, match="No training graph had the site D|unlike the training"
    ):
        new = je.predict(model, stack[100:], covariates=table[100:].reset_index(drop=True))
    assert_allclose(new.predicted, whole.predicted[100:], atol=2e-2)


def test_a_subject_at_two_sites_cannot_be_held_out(sites):
    stack, table = sites
    table = table.assign(subject=np.r_[:119, 0])
    with pytest.raises(je.InputError, match=r"same subject have different .* \(0, 119\)"):
        je.regress(stack, "score", covariates=table, hold_out="site")


def test_a_class_at_one_site_cannot_be_held_out(sites):
    stack, table = sites
    table = table.assign(case=table.high & (table.site == "B"))
    with pytest.raises(je.InputError, match=r"classes at only one site \(True\)"):
        je.classify(stack, "case", covariates=table, hold_out="site")


def test_the_command_gives_a_table_and_a_picture_by_site(sites, cli, tmp_path):
    np.save(tmp_path / "stack.npy", sites[0])
    sites[1].to_csv(tmp_path / "table.csv")
    cli("import", "stack.npy", "--covariates", "table.csv", "-o", "graphs.zarr")
    command = "classify", "graphs.zarr", "--target", "high", "--hold-out", "site"
    printed = cli(*command, "-o", "classes.nc").stdout
    assert "4 folds, one for each site" in printed
    assert "At each site, from a model of the others" in printed
    cli("report", "classes.nc", "-o", "report.html")
    assert "Scores by site" in (tmp_path / "report.html").read_text()
    labels = je.plot_sites(je.open_result(tmp_path / "classes.nc")).axes[0].get_yticklabels()
    assert [label.get_text()[0] for label in labels] == list("ABCD")
