"""What the first release wrote still opens, whole, and serves wherever it did."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import jointembed as je
from tests.released.cases import CASES, IDLE, TABLES
from tests.released.comparing import assert_as_released, assert_includes
from tests.released.records import as_dataset, digests, opened, recorded

STORED = recorded("stored")
EMBEDDINGS = [name for name, old in STORED.items() if old["attrs"]["kind"] == "embedding"]
pytestmark = [
    pytest.mark.usefixtures("released"),
    pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning"),
]


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole_and_is_described_as_before(name, released):
    found, old = as_dataset(opened(name)), STORED[name]
    assert_includes(digests(found), old["variables"])
    assert_includes(found.attrs, old["attrs"])  # True equals 1, so either may be given
    lines = je.info(name).replace(f"{released}/", "").splitlines()
    # A regression's scores and its pattern, which is now the forward one, follow its tests.
    count = 5 if old["attrs"]["kind"] == "regression" else None
    if old["attrs"]["kind"] == "linkpred":  # its figures are now shared among several tables
        count, figures = 1, re.findall(r"[.\d]+±[.\d]+", " ".join(old["info"]))
        assert set(" ".join(lines).split()) >= set(figures) != set()
    assert lines[:count] == old["info"][:count]


def test_an_old_regression_shows_the_forward_pattern():
    old, new = (je.info(each) for each in ("regression.zarr", CASES["regression"]()))
    tables = [text.partition("Forward pattern")[2].split() for text in (old, new)]
    assert tables[0][:24:2] == tables[1][:24:2] != []
    with pytest.raises(je.InputError, match="holds no model"):
        je.predict("regression.zarr", "later.zarr")


def test_an_old_fit_that_is_reordered_and_saved_keeps_its_meaning(tmp_path):
    turned = je.open_result("centred.zarr").sortby("vertex", ascending=False).transpose()
    turned.to_netcdf(tmp_path / "turned.nc")
    assert_as_released(je.project(tmp_path / "turned.nc", "later.zarr"), "project-centred")


@pytest.mark.parametrize("name", STORED)
def test_xarray_alone_opens_it(name):
    old = STORED[name]
    with (
        xr.open_dataset(name) if name.endswith(".nc") else xr.open_zarr(name, chunks=None) as found
    ):
        assert digests(found) == old.get("arrays", old["variables"])
        assert found.attrs == old["attrs"]


@pytest.mark.parametrize("name", ["centred.nc", *(f"{name}.zarr" for name in IDLE)])
def test_a_fit_projects(name):
    # The other fits are projected in test_figures.py.
    case = Path(name).stem.removeprefix("idle-")
    assert_as_released(je.project(name, "later.zarr"), f"project-{case}")


@pytest.mark.parametrize("name", ["projection.zarr", "projection.nc"])
def test_a_projection_projects_as_its_fit_does(name):
    assert_as_released(je.project(name, "later.zarr"), "project-joint")


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_a_fit_is_analysed_and_refitted(name):
    fit = je.open_result(name)
    graphs = je.open_graphs(Path(fit.attrs["source"]).name)
    options = {"graphs": graphs, "folds": 2, "permutations": 9}
    classes = je.classify(fit, "kind", **options)
    assert classes["accuracy"] >= 0
    assert classes.attrs["refitted"] == ("projection" not in name)
    if fit.sizes["feature"] < len(graphs):  # else there are too many terms
        assert 0 < je.regress(fit, "score", **options)["r_squared"] < 1
    if "components" in fit:
        patterns = je.interpret(fit, graphs=graphs, resamples=1)
        np.testing.assert_allclose(
            patterns["vertex_score"].transpose("vertex", ...), fit.components
        )
        assert (patterns["stability"] > 0.9).all()


def test_netcdf_results_are_inputs():
    effect = je.interpret("regression.nc", graphs="dense.zarr", resamples=3, top=4)
    assert_as_released(effect, "effect")
    assert_as_released(je.top_edges("links.nc"), "edges")


def test_each_sort_is_reported(tmp_path):
    # Drawing is slow, so one of each sort. test_jobs.py reports on the plainest, as Zarr.
    sorts = ("sparse", "missing", "mreg", "auto", "mase", "eigenmap", *IDLE, "swept/sweep")
    names = [f"{sort}.zarr" for sort in sorts] + [name for name in STORED if name.endswith(".nc")]
    je.report(names, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [name for name in names if Path(name).name not in page] == []


@pytest.mark.parametrize("name", ["dense", "sparse", "missing"])
def test_graphs_are_appended(name, tmp_path):
    copy = shutil.copytree(f"{name}.zarr", tmp_path / "graphs.zarr")
    both = je.import_graphs(
        "inputs/later.csv", format="multiplex", **TABLES, append=True, output=copy
    )
    parts = [je.open_graphs(f"{part}.zarr").to_xarray() for part in (name, "later")]
    xr.testing.assert_equal(both.to_xarray(), xr.concat(parts, "graph"))


@pytest.mark.parametrize(
    "name",
    [
        *("joint.zarr", "centred.nc", "joint.csv", "pca.csv", "regression.csv"),
        *("classes.csv", "patterns.csv", "links.csv", "edges.csv"),
    ],
)
def test_an_output_is_replaced_only_when_asked(name, tmp_path):
    copy = tmp_path / name
    (shutil.copytree if Path(name).is_dir() else shutil.copy)(name, copy)
    case = CASES["edges" if copy.suffix == ".csv" else "joint"]  # the quickest to write
    with pytest.raises(je.InputError, match="already exists"):
        case(output=copy)
    case(output=copy, overwrite=True)
    if copy.suffix == ".csv":
        assert copy.read_text().splitlines()[0] == Path("edges.csv").read_text().splitlines()[0]
    else:
        assert_as_released(je.open_result(copy), "joint")
