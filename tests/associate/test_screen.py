"""Many traits at once: patterns, fewer tests, missing values and the false discovery rate."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import jointembed as je
from benchmarks.series import autoregressive
from jointembed.analyses.associate import by_kernel, narration
from jointembed.features import strips


def with_effect(graphs, trait, size):
    pattern = np.random.default_rng(3).normal(size=graphs.shape[1:])
    pattern = (pattern + pattern.T) * (1 - np.eye(len(pattern)))
    return graphs + size * np.multiply.outer(np.asarray(trait), pattern)


@pytest.mark.parametrize("directed", [False, True])
def test_the_kernel_gives_the_statistics_of_the_effect_graphs(noise, people, monkeypatch, directed):
    monkeypatch.setattr(strips, "_NARROWEST", 7)
    graphs = with_effect(noise, people.score, 0.2)
    graphs[:9, 2, 5] = graphs[:9, 5, 2] = np.nan
    graphs = je.as_graphs(graphs * (1 + np.tri(14) * directed), directed=directed)
    options = {"covariates": people, "adjust": "age", "group": "who", "permutations": 99}
    targets, tests = ["score", "strain"], ["global", "whitened"]
    located = je.associate(graphs, targets, **options).sel(test=tests)
    for most_graphs in (5000, 0):
        monkeypatch.setattr(by_kernel, "_MOST_GRAPHS", most_graphs)
        found = je.associate(graphs, targets, tests=tests, **options)
        assert "vertex_p_value" not in found
        for name in ("test_statistic", "test_p_value", "effect_size", "effect_size_interval"):
            assert_allclose(found[name], located[name], atol=1e-3, err_msg=name)


def test_fewer_tests_are_combined_and_places_remain(noise, people):
    graphs = noise.copy()
    graphs[:, 3, 8] = graphs[:, 8, 3] = noise[:, 3, 8] + 3 * people.score
    found = je.associate(graphs, "score", covariates=people, tests="edge,total", permutations=99)
    assert found["test"].values.tolist() == ["edge", "total"]
    assert (found.p_value.item(), found.edge_row[0, 0], found.edge_col[0, 0]) == (0.01, 3, 8)
    assert "whitened" not in je.info(found, details=True)


def test_a_missing_value_drops_the_graph_for_that_trait_only(noise, people, tmp_path):
    graphs = with_effect(noise, people.score, 0.3)
    gaps = people.assign(score=people.score.mask(people.index < 20), arm=people.arm[5:])
    options = {"adjust": "age", "numbers": "age", "permutations": 199}
    found = je.associate(
        graphs, ["score", "arm", "strain", "score:arm"], covariates=gaps, **options
    )
    assert found.n_observed.values.tolist() == [40, 55, 60, 40]
    assert "the 40 graphs that have score" in _page(found.sel(target=["score"]), tmp_path)

    score = found.sel(target="score")
    weights = graphs[20:, score.pair_from, score.pair_to]
    terms = sm.add_constant(people[["score", "age"]][20:].to_numpy())
    assert_allclose(score.pair_effect, np.linalg.lstsq(terms, weights)[0][1], atol=1e-4)
    alone = je.associate(graphs, "score", covariates=gaps, **options).isel(target=0)
    assert score.p_value == alone.p_value == 0.005
    assert score.effect_size == pytest.approx(float(alone.effect_size), abs=0.03)
    assert_allclose(score.pair_standard_error.mean(), alone.pair_standard_error.mean(), rtol=0.1)


def test_graphs_that_lack_a_trait_cannot_make_a_finding(noise, people):
    """They differ from the rest, and a trait filled in for them would go with that."""
    lacks = np.arange(60) < 25
    rng = np.random.default_rng(5)
    traits = (
        pd.DataFrame(5 + rng.normal(size=(60, 60))).add_prefix("t").mask(pd.Series(lacks), axis=0)
    )
    traits = traits.assign(whole=rng.normal(size=60)).rename_axis("graph")
    graphs = with_effect(noise, lacks, 2) * (1 + 2 * lacks)[:, None, None]
    options = {"tests": "global", "permutations": 99, "weights": "raw", "ignore": "order"}
    found = je.associate(graphs, "all", covariates=traits, **options)
    assert found.n_obs == 60
    assert (found.p_value <= 0.05).sum() <= 8
    assert 0.35 < found.p_value.mean() < 0.65


def test_gaps_in_the_traits_of_a_series_make_no_findings():
    rng = np.random.default_rng(0)
    halves = autoregressive(rng, 0.8, 90, 12, 12)
    traits = pd.DataFrame(autoregressive(rng, 0.8, 90, 60)).mask(rng.random((90, 60)) < 0.25)
    traits = traits.add_prefix("t").assign(day=np.arange(90)).rename_axis("graph")
    found = je.associate(
        halves + halves.mT, "t*", covariates=traits, tests="global", permutations=99
    )
    assert "a series by day" in found.attrs["study_design"]
    assert (found.p_value <= 0.05).sum() <= 8


def test_a_screen_from_the_command_line(noise, people, cli, tmp_path):
    rng = np.random.default_rng(2)
    traits = pd.DataFrame(rng.normal(size=(60, 40))).add_prefix("item ").rename_axis("graph")
    traits = traits.assign(site=people.strain, age=people.age, constant=1, few=people.score[:4])
    traits.to_csv(tmp_path / "traits.csv")
    np.save(tmp_path / "stack.npy", with_effect(noise, traits["item 7"], 0.5))
    graphs = tmp_path / "graphs.zarr"
    je.import_graphs(tmp_path / "stack.npy", covariates=tmp_path / "traits.csv", output=graphs)
    options = ["--tests", "global", "--adjust", "age", "--permutations", "199"]

    printed = cli("associate", graphs, "--target", "all", *options, "-o", tmp_path / "all.csv")
    assert "1 of the 40 traits beyond age and site" in " ".join(printed.stdout.split())
    table = pd.read_csv(tmp_path / "all.csv", index_col="target")
    # 199 flips of its own would give one trait among 40 no q-value below 0.2.
    assert table.index[table["q_value"] <= 0.05].tolist() == ["item_7"]

    found = je.associate(graphs, "all", tests="global", adjust="age", permutations=19)
    assert set(json.loads(found.attrs["skipped"])) == {"constant", "few"}
    assert "The strongest traits" in _page(found, tmp_path)
    for needs_places in (je.table, je.plot_association):
        with pytest.raises(je.InputError, match="only global tests"):
            needs_places(found)
    some = je.associate(graphs, ["item 1?", "item_7"], tests="global", permutations=19)
    assert some.sizes["target"] == 11
    with pytest.raises(je.InputError, match="matches no trait"):
        je.associate(graphs, "sit*")
    with pytest.raises(je.InputError, match="constant"):
        je.associate(graphs, ["all", "constant"])


def _page(result, folder):
    je.report(result, folder / "report.html")
    return (folder / "report.html").read_text()


def test_a_pattern_says_what_it_leaves_out(noise, people):
    traits = people[["score"]].assign(s_one=people.age, s_family=np.arange(60) % 7)
    with pytest.warns(je.JointEmbedWarning, match="leaves out .*: s_family"):
        found = je.associate(noise, "s_*", covariates=traits, tests="global", permutations=19)
    assert found.target.values.tolist() == ["s_one"]


def test_the_report_of_a_screen_agrees_with_its_result(tmp_path):
    rng = np.random.default_rng(0)
    scans = je.as_graphs(list(rng.normal(size=(40, 50, 10))), timeseries=True)
    traits = pd.DataFrame(rng.normal(size=(40, 8))).add_prefix("t").rename_axis("graph")
    traits.loc[:9, "t0"] = np.nan
    found = je.associate(scans, "t*", covariates=traits, tests="global", permutations=19)
    found["q_value"][:3] = 0.01
    section = narration.narrate(found)
    assert section.key_numbers == {"traits found": 3}
    assert "associated with 3 of" in section.findings[0].answer
    methods = " ".join(section.methods)
    assert "matrix logarithm" in methods
    assert "at least 30" in methods
