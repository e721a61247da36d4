"""What b51101c (format 1) and deb55c1 (format 2) stored opens whole, and serves wherever it did."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jointembed as je
from tests.released import calls
from tests.released.records import as_dataset, digests, opened, read_json

RELEASES = list(calls.CALLS)
STORES = [
    (release, name)
    for release in RELEASES
    for name in [*calls.outputs(release, (".zarr", ".nc")), "swept/sweep.zarr"]
]
pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning"),
]


@pytest.fixture(scope="module")
def fit(unpacked):
    return je.open_result(unpacked("deb55c1") / "joint.zarr")


def assert_includes(found, expected):
    """Opening a store may add entries."""
    assert {name: found.get(name, "is missing") for name in expected} == expected


def with_bare_paths(attrs):
    """A store names its collection and its tables where they are today."""
    bare = dict(attrs)
    if "source" in attrs:
        bare["source"] = Path(attrs["source"]).name
    if "tables" in attrs:
        bare["tables"] = [Path(path).name for path in json.loads(attrs["tables"])]
    return bare


def as_squares(dataset):
    """Bipartite graphs open as rectangles, and were recorded as symmetric squares."""
    rectangles = dataset["matrices"].values
    _, n_rows, n_cols = rectangles.shape
    upper = np.pad(rectangles, [(0, 0), (0, n_cols), (n_rows, 0)])
    return dataset.drop_vars("matrices").assign(
        matrices=(("graph", "row", "col"), upper + upper.mT)
    )


def without_account(recorded):
    """It told of mirroring, which rectangles do not have."""
    return recorded | {"attrs": {k: v for k, v in recorded["attrs"].items() if k != "account"}}


def assert_answered_alike(answer, question):
    answer = as_dataset(answer)
    recorded = read_json("recorded.json")["answers"][question]
    assert recorded
    for name, values in recorded.items():
        expected = np.array(values)
        if expected.dtype.kind == "f":
            # Sums in float32 depend on the processor, and so does where an iteration stops.
            margin = 3e-3 * np.abs(expected).max()
            np.testing.assert_allclose(answer[name], expected, rtol=0, atol=margin, err_msg=name)
        else:
            assert answer[name].values.tolist() == values, name


@pytest.mark.parametrize(("release", "name"), STORES)
def test_a_store_opens_whole_and_answers_as_it_did(release, name):
    recorded = read_json("recorded.json")["contents"][name]
    store = opened(name)
    dataset = as_dataset(store)
    if name == "bipartite.zarr":
        dataset, recorded = as_squares(dataset), without_account(recorded)
    assert_includes(digests(dataset), recorded["variables"])
    # True equals 1, so either may be given.
    assert_includes(with_bare_paths(dataset.attrs), with_bare_paths(recorded["attrs"]))
    assert je.info(store)

    for title, question in calls.questions(release).items():
        asked_of, *others = question.arguments
        if asked_of == name:
            assert_answered_alike(getattr(je, question.function)(store, *others), title)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ["dense.zarr", "sparse.zarr", "joint.zarr", "regression.nc"])
def test_plain_xarray_opens_a_store(name):
    recorded = read_json("recorded.json")["contents"][name]
    variables = dict(recorded["variables"])
    stored = xr.load_dataset(name, engine="zarr" if name.endswith(".zarr") else None)
    matrices = variables.pop("matrices", None)
    if "weights" in stored:  # unpacked as docs/storage.md shows
        n = stored.sizes["vertex"]
        rows, cols = np.triu_indices(n)
        unpacked = np.zeros((stored.sizes["graph"], n, n))
        unpacked[:, rows, cols] = unpacked[:, cols, rows] = stored["weights"].values
        stored["matrices"] = ("graph", "row", "col"), unpacked
        variables["matrices"] = matrices
    assert_includes(digests(stored), variables)
    assert_includes(stored.attrs, recorded["attrs"])


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ["sparse.zarr", "appended.zarr", "joint.zarr", "links.nc"])
def test_a_store_is_verified(name):
    assert je.info(name, verify=True).splitlines()[-1].startswith("Verified")


@pytest.mark.parametrize("release", RELEASES)
def test_a_fit_that_is_reordered_and_saved_keeps_its_meaning(tmp_path):
    reordered = je.open_result("centred.zarr").sortby("vertex", ascending=False).transpose()
    reordered.to_netcdf(tmp_path / "copy.nc")
    assert_answered_alike(je.project(tmp_path / "copy.nc", "later.zarr"), "project centred.zarr")


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ["greedy.zarr", "auto.zarr", "gaps.zarr"])
def test_a_fit_is_refitted_with_its_settings(name):
    fit = je.open_result(name)
    patterns = je.interpret(fit, graphs=Path(fit.attrs["source"]).name, resamples=1)
    np.testing.assert_allclose(patterns["vertex_score"].transpose("vertex", ...), fit.components)
    assert patterns.attrs["refitted"]
    assert (patterns["stability"] > 0.9).all()


@pytest.mark.parametrize(
    ("release", "name"),
    [
        ("b51101c", "idle-pca.zarr"),
        ("b51101c", "idle-omnibus.zarr"),
        ("deb55c1", "pca.zarr"),
        ("deb55c1", "chosen.zarr"),
        ("deb55c1", "directed-poisson.zarr"),
    ],
)
def test_a_fit_is_cross_validated_like_a_fresh_one(release, name):
    (made_by,) = [each for each in calls.CALLS[release] if each.output == name]
    graphs = made_by.arguments[0]
    fresh = made_by.run(output=None, max_passes=None, tolerance=1e-5)
    options = {"graphs": graphs, "folds": 2, "permutations": 0, "classifier": "nearest"}
    target = "subject" if name == "chosen.zarr" else "kind"
    classes = je.classify(name, target, **options)
    assert classes.attrs["refitted"]
    xr.testing.assert_equal(
        classes["predicted"], je.classify(fresh, target, **options)["predicted"]
    )


@pytest.mark.parametrize("release", RELEASES)
def test_a_regression_is_interpreted_by_its_forward_pattern():
    stored = je.interpret("regression.zarr", graphs="dense.zarr", resamples=0)
    as_stored = {"adjust": "age", "numbers": "age"}
    regression = je.regress("joint.zarr", "score", refit=False, permutations=0, **as_stored)
    fresh = je.interpret(regression, graphs="dense.zarr", resamples=0)
    np.testing.assert_allclose(stored["vertex_score"], fresh["vertex_score"], atol=1e-6)


@pytest.mark.parametrize("release", ["b51101c"])
def test_a_regression_without_a_model_says_so():
    with pytest.raises(je.InputError, match="holds no model"):
        je.predict("regression.zarr", "later.zarr")


@pytest.mark.parametrize("release", ["deb55c1"])
def test_the_changes_in_a_stored_series_are_found_again():
    changes = je.changes("series-fit.zarr", graphs="series.zarr")
    assert changes["change"].any()
    xr.testing.assert_equal(changes["change"], je.open_result("changes.zarr")["change"])


# Drawing is slow, so these are one of each sort that is not in the job of test_jobs.py.
REPORTED = {
    "b51101c": ["mase.zarr", "patterns.nc", "swept/sweep.zarr"],
    "deb55c1": ["pair-regression.nc", "forecast.nc"],
}


@pytest.mark.parametrize("release", RELEASES)
def test_stores_are_reported_over_a_page_of_that_release(release, tmp_path):
    page = Path(shutil.copy("swept/report.html", tmp_path))
    je.report(REPORTED[release], page, overwrite=True)
    text = page.read_text(encoding="utf-8")
    assert [name for name in REPORTED[release] if Path(name).name not in text] == []


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ["dense.zarr", "sparse.zarr", "missing.zarr"])
def test_graphs_are_appended(name, tmp_path):
    copy = shutil.copytree(name, tmp_path / name)
    both = calls.multiplex("later", copy, append=True).run()
    parts = [je.open_graphs(part).to_xarray() for part in (name, "later.zarr")]
    xr.testing.assert_equal(both.to_xarray(), xr.concat(parts, "graph"))


@pytest.mark.parametrize("release", ["deb55c1"])
def test_events_are_appended(tmp_path):
    copy = shutil.copytree("series.zarr", tmp_path / "series.zarr")
    both = calls.event_log("later-events", copy, append=True).run()
    logs = ["inputs/events.csv", "inputs/later-events.csv"]
    at_once = je.import_graphs(logs, time_column="time", every="1d")
    xr.testing.assert_equal(both.to_xarray(), at_once.to_xarray())


@pytest.mark.parametrize(
    ("release", "name"),
    [
        (release, name)
        for release in RELEASES
        for name in ["joint.zarr", "centred.nc", *calls.outputs(release, ".csv")]
    ],
)
def test_an_output_is_replaced_only_when_asked(name, fit, tmp_path):
    copy = tmp_path / name
    if Path(name).is_dir():
        shutil.copytree(name, copy)
    else:
        shutil.copy(name, copy)
    # Scores are the quickest result to write.
    pairs = pd.DataFrame({"graph": ["kpre"], "source": ["pole"], "target": ["arc"]})
    with pytest.raises(je.InputError, match="already exists"):
        je.score(fit, pairs, output=copy)
    scores = je.score(fit, pairs, output=copy, overwrite=True)
    written = pd.read_csv(copy) if copy.suffix == ".csv" else je.open_result(copy)
    np.testing.assert_allclose(written["score"], scores["score"], rtol=1e-6)
