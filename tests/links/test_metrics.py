"""The metrics against torcheval and scikit-learn."""

import warnings

import numpy as np
import pytest
import torch
from sklearn import metrics

from jointembed.analyses.links.metrics import PooledCounts, ScoreCounts

with warnings.catch_warnings(action="ignore"):  # torcheval imports deprecated parts of torch
    from torcheval.metrics import functional

THRESHOLD = 0.2
RNG = np.random.default_rng(0)
LABELS = RNG.random(300) < 0.3
NOISY = 0.3 * LABELS + RNG.normal(0.2, 0.4, 300)  # some lie outside (0, 1)
SCORES = {
    "distinct": NOISY,
    "tied": NOISY.round(1),
    "all at the threshold": np.full(300, THRESHOLD),
    "none predicted": NOISY - 5,
    "perfect": LABELS.astype(float),
    "the reverse": 1.0 - LABELS,
}


def all_metrics(counts):
    return counts.order_metrics() | counts.probability_metrics(THRESHOLD)


@pytest.mark.parametrize("case", SCORES)
def test_metrics_match_torcheval(case):
    scores, labels = torch.from_numpy(SCORES[case]), torch.from_numpy(LABELS.astype(np.int64))
    chances = scores.clamp(0.001, 0.999)
    expected = {
        "auroc": functional.binary_auroc(scores, labels.double()),
        "mse": functional.mean_squared_error(chances, labels.double()),
        "accuracy": functional.binary_accuracy(scores, labels, threshold=THRESHOLD),
        "precision": functional.binary_precision(scores, labels, threshold=THRESHOLD),
        "recall": functional.binary_recall(scores, labels, threshold=THRESHOLD),
        "normalized_entropy": functional.binary_normalized_entropy(chances, labels.double()),
    }
    if case == "distinct":  # with ties, torcheval's is not the mean over the ways to break them
        expected["average_precision"] = functional.binary_auprc(scores, labels)
    ours = all_metrics(ScoreCounts.of(SCORES[case], LABELS))
    for name, value in expected.items():
        assert ours[name] == pytest.approx(value.item(), abs=1e-6), name


def test_weighted_non_edges_match_scikit_learn():
    weights = np.where(LABELS, 1, np.random.default_rng(1).uniform(1, 20, 300))
    chances, predicted = NOISY.clip(0.001, 0.999), NOISY >= THRESHOLD
    density = np.full(300, np.average(LABELS, weights=weights))

    def weighted(metric, values):
        return metric(LABELS, values, sample_weight=weights)

    expected = {
        "auroc": weighted(metrics.roc_auc_score, NOISY),
        "average_precision": weighted(metrics.average_precision_score, NOISY),
        "mse": weighted(metrics.mean_squared_error, chances),
        "accuracy": weighted(metrics.accuracy_score, predicted),
        "precision": weighted(metrics.precision_score, predicted),
        "recall": weighted(metrics.recall_score, predicted),
        "normalized_entropy": weighted(metrics.log_loss, chances)
        / weighted(metrics.log_loss, density),
    }
    assert all_metrics(ScoreCounts.of(NOISY, LABELS, weights)) == pytest.approx(expected)


@pytest.mark.parametrize("labels", [[], [0, 0], [1, 1]])
def test_one_class_has_no_order_metrics(labels):
    counts = ScoreCounts.of(np.arange(len(labels), dtype=float), np.array(labels, bool))
    assert np.isnan(list(counts.order_metrics().values())).all()


def test_pooled_counts_are_those_of_all_parts_together():
    pooled = PooledCounts()
    for part in np.array_split(np.arange(300), 100):
        task = PooledCounts()
        task.add(1, ScoreCounts.of(-NOISY[part], LABELS[part]))
        task.add(0, ScoreCounts.of(NOISY[part], LABELS[part]))
        pooled.add_array(task.to_array())
    expected = metrics.roc_auc_score(LABELS, NOISY)
    assert pooled.of_run(0).auroc() == pytest.approx(expected)
    assert pooled.of_run(1).auroc() == pytest.approx(1 - expected)
