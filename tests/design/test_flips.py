import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jointembed.design import flips as flips_module
from jointembed.design.flips import Flips, linear_p_value, p_values
from jointembed.design.series import Series
from jointembed.design.units import Units

UNITS = np.repeat(np.arange(10), [1, 2, 3, 1, 2] * 2)


def test_a_unit_has_one_fair_sign_whatever_the_batch():
    units = np.arange(300) // 3
    flips = Flips(units, np.ones((300, 1)), None, seed=4)
    signs = flips.signs(range(400))
    assert (signs[0] == 1).all()
    assert_array_equal(signs, signs[:, ::3][:, units])
    assert_array_equal(flips.signs(range(37, 90)), signs[37:90])
    assert abs(signs[1:].mean()) < 0.02
    assert np.abs(np.corrcoef(signs[1:, ::3].T) - np.eye(100)).max() < 0.25


@pytest.mark.parametrize("entries", [2**23, 500])
def test_a_p_value_is_that_of_all_sign_patterns(rng, monkeypatch, entries):
    monkeypatch.setattr(flips_module, "_ENTRIES_IN_BATCH", entries)
    covariates = np.column_stack([np.ones(18), rng.normal(size=18)])
    columns, y = rng.normal(size=(18, 2)), rng.normal(size=18)
    beyond = np.eye(18) - covariates @ np.linalg.pinv(covariates)
    hat = beyond @ columns @ np.linalg.pinv(beyond @ columns)

    def score(signs):
        r = beyond @ (np.array(signs)[UNITS] * (beyond @ y))
        return r @ hat @ r / (r**2 @ hat.diagonal())

    scores = np.array([score(signs) for signs in itertools.product([1, -1], repeat=10)])
    expected = np.mean(scores >= scores[0] - 1e-12)
    found = linear_p_value(Flips(UNITS, covariates, None, 0), 9999, y[:, None], columns)
    assert 0.05 < expected < 0.95
    assert found == pytest.approx(expected, abs=0.02)


def test_ties_count_against_a_finding():
    null = np.array([3, 1, 3 - 1e-7, 5])
    assert p_values(np.array([3, 6, 0]), null).tolist() == [0.75, 0.25, 1]


def test_scans_of_a_subject_are_left_uncorrelated(rng):
    residuals = 2 * rng.normal(size=(10, 20_000))[UNITS] + rng.normal(size=(18, 20_000))
    assert_allclose(
        np.cov(Units(UNITS).decorrelation(residuals) @ residuals), np.eye(18), atol=0.05
    )


def test_neighbours_in_a_series_are_left_uncorrelated(rng):
    values = rng.normal(size=(4000, 2))
    for t in range(1, 4000):
        values[t] += 0.8 * values[t - 1]
    stored = rng.permutation(4000)
    series, intercept = Series(np.argsort(stored), "time"), np.full((4000, 1), 4000**-0.5)
    matrix = series.decorrelation(values[stored, :1], values[stored, 1:], intercept)
    for column in (matrix @ values[stored])[series.order].T:
        assert abs(np.corrcoef(column[1:], column[:-1])[0, 1]) < 0.05
