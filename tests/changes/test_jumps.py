"""The evidence for a jump against whole matrices, and the search among places."""

import numpy as np

from benchmarks.series import autoregressive
from jointembed.analyses.changes import jumps
from jointembed.analyses.changes.search import Evidence, find_changes


def test_the_evidence_is_that_of_whole_covariance_matrices(monkeypatch):
    drifts, evenness = np.array([0.3, 0.9]), np.array([0, 0.5])
    monkeypatch.setattr(jumps, "_DRIFTS", drifts[:, None])
    monkeypatch.setattr(jumps, "_EVENNESS", evenness[:, None])
    monkeypatch.setattr(jumps, "_SPIKE", 1000)
    rng = np.random.default_rng(0)
    values, noise, gaps = rng.normal(size=12), rng.uniform(0.5, 2, 12), rng.integers(1, 4, 11)
    differences = np.diff(np.eye(12), axis=0)

    def likelihood(jump_variances):
        total = 0
        for drift, even in zip(drifts, evenness, strict=True):
            white = (1 - drift) / 2 * (even + (1 - even) * noise)
            covariance = differences * white @ differences.T + np.diag(
                drift * gaps + jump_variances
            )
            squares = np.diff(values) @ np.linalg.solve(covariance, np.diff(values))
            total += np.linalg.det(covariance) ** -0.5 * squares ** (-11 / 2)
        return np.log(total)

    expected = [likelihood(25 * at) - likelihood(0) for at in np.eye(11)]
    times, no_changes = np.append(0, gaps.cumsum()), np.empty(0, int)
    found = [
        jumps._log_bayes_factor(values, noise, times, at, no_changes, 0) for at in range(1, 12)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_distances_leave_out_each_snapshots_noise():
    rng = np.random.default_rng(0)
    variances = rng.uniform(0.5, 3, 120)
    signal = np.repeat([0.0, 1], 60)[:, None]
    view = signal + np.sqrt(variances)[:, None] * rng.normal(size=(120, 20_000))
    series = jumps.GraphSeries.of(view, np.arange(120), period=1)
    np.testing.assert_allclose(series.noise / 20_000, variances, rtol=0.1)
    straddles = np.arange(110) // 10 == 5
    np.testing.assert_allclose(series.distances[:110, 10] / 20_000, straddles, atol=0.15)


def changes_in(values):
    evidence = Evidence([jumps.NumberSeries(values, np.arange(len(values)))])
    return [change.place for change in find_changes(evidence, 1)]


def test_drift_and_trends_are_no_changes():
    rng = np.random.default_rng(0)
    assert sum(bool(changes_in(autoregressive(rng, 0.9, 25))) for _ in range(40)) <= 3
    assert changes_in(rng.normal(size=40) + np.arange(40) / 2) == []


def test_a_long_series_with_many_changes():
    values = np.random.default_rng(0).normal(size=600) + 12 * (np.arange(600) // 75 % 2)
    assert changes_in(values) == list(range(75, 600, 75))
