"""`regress`, `classify` and `associate` on graphs that follow each other in time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jointembed as je
from benchmarks.series import autoregressive

M = 60
VERBS = {
    "regress": lambda graphs, **options: je.regress(graphs, "y", weights="raw", **options),
    "classify": lambda graphs, **options: je.classify(graphs, "high", weights="raw", **options),
    "associate": lambda graphs, **options: je.associate(graphs, "y", **options),
}


def graphs_of(loadings):
    rng = np.random.default_rng(0)
    h, noise = rng.normal(size=(8, loadings.shape[1])), rng.normal(size=(len(loadings), 8, 8))
    return np.einsum("tk,ik,jk->tij", loadings, h, h) + noise + noise.mT


def table(y, **more):
    return pd.DataFrame({"y": y, "high": y > np.median(y), **more})


@pytest.fixture(scope="module")
def drifting():
    return autoregressive(np.random.default_rng(0), 0.9, M, 3)


@pytest.mark.parametrize("verb", VERBS)
def test_a_series_is_noticed_and_its_folds_are_stretches(verb, drifting):
    stack, options = graphs_of(drifting[:, :2]), {"permutations": 19}
    options["covariates"] = table(drifting[:, 2])
    result = VERBS[verb](stack, **options)
    assert "a series in their stored order, in 16 runs" in je.info(result)
    assert "series" not in VERBS[verb](stack, ignore="order", **options).study_design
    if verb != "associate":
        for folds, count in ((result.fold, 10), (VERBS[verb](stack, blocks=4, **options).fold, 4)):
            assert (np.diff(folds) >= 0).all()
            assert folds.max() == count


@pytest.mark.parametrize(
    "case", ["binned", "monthly", "sorted by class", "sorted by place", "time of a task"]
)
def test_only_a_series_is_taken_for_one(case, rng):
    y, loadings = rng.normal(size=M), rng.normal(size=(M, 2))
    place = np.arange(M) // 12 % 4  # the first comes in two batches
    more = {
        "binned": {"time": np.arange(M) * 3600},
        "monthly": {"when": pd.date_range("2020", periods=M, freq="MS")},
        "time of a task": {"time": np.sort(rng.uniform(1, 9, M))},
        "sorted by place": {"place": place},
    }
    if case == "sorted by class":
        y.sort()
        loadings[M // 2 :] += 3
    if case == "sorted by place":
        y += place % 2
        loadings += 3 * rng.normal(size=(4, 2))[place]
    stack, covariates = graphs_of(loadings), table(y, **more.get(case, {}))
    options = {"covariates": covariates, "permutations": 19}
    results = (
        je.associate(stack, "high", **options),
        je.classify(je.embed(stack, 2), "high", refit=False, **options),
    )
    is_series = ["a series" in each.study_design for each in results]
    assert is_series == [case in ("binned", "monthly")] * 2


@pytest.mark.parametrize("verb", VERBS)
def test_a_real_effect_is_found_in_any_stored_order(verb, drifting, rng):
    stack, y = graphs_of(drifting[:, :2]), drifting[:, 0] + rng.normal(0, 0.2, M)
    times = rng.permutation(M)
    in_order = VERBS[verb](stack, covariates=table(y, time=np.arange(M)), permutations=99)
    mixed = VERBS[verb](stack[times], covariates=table(y[times], time=times), permutations=99)
    assert in_order.p_value == mixed.p_value <= 0.05


@pytest.mark.parametrize("phi", [0.8, 0.97])
def test_neighbours_that_are_near_copies_are_still_a_series(rng, phi):
    halves = autoregressive(rng, phi, M, 400).reshape(M, 20, 20)
    options = {"covariates": table(autoregressive(rng, 0.9, M)), "permutations": 19}
    assert "a series" in je.associate(halves + halves.mT, "y", **options).study_design


def test_a_shared_trend_is_no_finding_unless_the_target_is_the_time(rng):
    time = np.arange(M)
    stack = graphs_of(time[:, None] / 20 + rng.normal(size=(M, 1)))
    options = {"covariates": table(time / 20 + rng.normal(size=M), time=time), "permutations": 99}
    found = je.associate(stack, "y", **options)
    assert "a steady trend" in found.study_design
    assert found.p_value > 0.05
    assert je.associate(stack, "time", **options).p_value <= 0.05


def test_errors_of_terms_are_the_jackknife_over_stretches(drifting, rng):
    y, times = drifting[:, 2], rng.permutation(M)
    fit = je.embed(graphs_of(drifting[:, :2]), 2)
    result = je.regress(fit, "y", covariates=table(y, time=times), refit=False, blocks=4)
    design, blocks = result["design"].values, times // 15
    without = [np.linalg.lstsq(design[blocks != k], y[blocks != k])[0] for k in range(4)]
    squares = ((without - result["coefficient"].values) ** 2).sum(axis=0)
    assert_allclose(result["standard_error"], np.sqrt(squares))
    assert np.isnan(result["f_p_value"])


def test_the_command_takes_blocks_but_not_with_groups(rng, cli, tmp_path):
    np.save(tmp_path / "graphs.npy", graphs_of(rng.normal(size=(M, 2))))
    table(rng.normal(size=M)).to_csv(tmp_path / "table.csv", index_label="id")
    cli("import", "graphs.npy", "--covariates", "table.csv", "-o", "graphs.zarr")
    command = "associate", "graphs.zarr", "--target", "y", "--permutations", 19, "--blocks", 5
    assert "taken as a series" in cli(*command).stdout
    assert "give only one" in cli(*command, "--group", "high", fails=True).stderr
