"""`regress`, `classify` and `associate` on a series: the warning, and `--blocks`."""

import json

import numpy as np
import pandas as pd
import pytest

import jointembed as je
from benchmarks.series import autoregressive
from jointembed.analyses.inference.resampling import BlockShuffles

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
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


def warned(result):
    return any("--blocks" in each for each in json.loads(result.attrs["warnings"]))


@pytest.fixture(scope="module")
def drifting():
    return autoregressive(np.random.default_rng(0), 0.9, M, 3)


@pytest.mark.parametrize("verb", VERBS)
def test_a_series_is_warned_of_until_it_is_in_blocks(verb, drifting):
    stack, options = graphs_of(drifting[:, :2]), {"permutations": 19}
    options["covariates"] = table(drifting[:, 2])
    assert warned(VERBS[verb](stack, **options))
    result = VERBS[verb](stack, blocks=5, **options)
    assert not warned(result)
    assert "in 5 blocks" in je.info(result)
    if verb != "associate":
        assert result["fold"].values.tolist() == np.repeat([1, 2, 3, 4, 5], 12).tolist()


@pytest.mark.parametrize("case", ["binned", "monthly", "sorted by class", "time of a task"])
def test_only_a_series_is_warned_of(case):
    rng = np.random.default_rng(0)
    y, loadings = rng.normal(size=M), rng.normal(size=(M, 2))
    times = {
        "binned": {"time": np.arange(M) * 3600},
        "monthly": {"time": pd.date_range("2020", periods=M, freq="MS")},
        "time of a task": {"time": np.sort(rng.uniform(1, 9, M))},
    }
    if case == "sorted by class":
        y.sort()
        loadings[M // 2 :] += 3
    stack, covariates = graphs_of(loadings), table(y, **times.get(case, {}))
    options = {"covariates": covariates, "permutations": 19}
    results = (
        je.associate(stack, "high", **options),
        je.classify(je.embed(stack, 2), "high", refit=False, **options),
    )
    assert [warned(each) for each in results] == [case in ("binned", "monthly")] * 2


def test_shuffles_move_runs_and_stay_in_their_strata():
    order, strata = np.random.default_rng(0).permutation(40), np.arange(40) % 2
    whole, within = (BlockShuffles(order, 4, 0, each) for each in (0 * strata, strata))
    for number in range(20):
        moments = np.argsort(order)[whole[number][order]]
        assert sorted(moments) == list(range(40))
        assert np.count_nonzero(np.diff(moments) % 40 != 1) <= 4
        assert (strata[within[number]] == strata).all()


def test_blocks_hold_the_level_and_find_a_real_effect(drifting):
    fit, rng = je.embed(graphs_of(drifting[:, :2]), 2), np.random.default_rng(1)

    def rejects(y, blocks):
        options = {"covariates": table(y), "refit": False, "permutations": 39, "blocks": blocks}
        return bool(je.regress(fit, "y", **options)["p_value"] <= 0.05)

    targets = autoregressive(rng, 0.9, M, 12).T
    assert sum(rejects(y, None) for y in targets) >= 5
    assert sum(rejects(y, 5) for y in targets) <= 2
    assert rejects(drifting[:, 0] + rng.normal(0, 0.2, M), 5)


def test_errors_of_terms_are_the_jackknife_over_blocks_in_order_of_time(drifting):
    y, times = drifting[:, 2], np.random.default_rng(0).permutation(M)
    fit = je.embed(graphs_of(drifting[:, :2]), 2)
    result = je.regress(fit, "y", covariates=table(y, time=times), refit=False, blocks=4)
    design, blocks = result["design"].values, times // 15
    without = [np.linalg.lstsq(design[blocks != k], y[blocks != k])[0] for k in range(4)]
    squares = ((without - result["coefficient"].values) ** 2).sum(axis=0)
    np.testing.assert_allclose(result["standard_error"], np.sqrt(squares * 3 / 4))


def test_the_command_refuses_too_many_blocks_and_groups(drifting, cli, tmp_path):
    np.save(tmp_path / "graphs.npy", graphs_of(drifting))
    table(drifting[:, 0]).to_csv(tmp_path / "table.csv", index_label="id")
    cli("import", "graphs.npy", "--covariates", "table.csv", "-o", "graphs.zarr")
    command = "associate", "graphs.zarr", "--target", "y", "--permutations", 19, "--blocks"
    assert "in 5 blocks" in cli(*command, 5).stdout
    assert "fewer --blocks" in cli(*command, 31, fails=True).stderr
    assert "give only one" in cli(*command, 5, "--group", "high", fails=True).stderr


def test_the_component_effect_leaves_out_self_loops(drifting):
    stack, y = graphs_of(drifting[:, :1]), drifting[:, 0]
    one = je.associate(stack, "y", covariates=table(y), permutations=1).isel(target=0)
    rows, cols = np.triu_indices(8, 1)
    slopes = np.polyfit(y, stack[:, rows, cols], 1)[0]
    outer = one["component"].values[rows] * one["component"].values[cols]
    assert one["component_effect"] == pytest.approx(slopes @ outer / (outer @ outer), rel=1e-4)
