"""Bipartite graphs that format 2 stored as squares, and its fits. See make_squares.py."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je

LOG = {"time_column": "time", "every": 1, "time_unit": "number", "bipartite": True}
pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")


@pytest.fixture(autouse=True)
def _among_the_stores(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("squares.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def assert_counts(graphs, logs, users, items):
    """That the graphs count the events of these logs, with their vertices in this order."""
    events = pd.concat(map(pd.read_csv, logs))
    counts = np.zeros((events["time"].max() + 1, len(users), len(items)))
    for time, user, item in events.itertuples(index=False):
        counts[time, users.index(user), items.index(item)] += 1
    assert_array_equal(graphs.to_xarray(), counts)
    names = [f"left_{user}" for user in users] + [f"right_{item}" for item in items]
    assert graphs.vertices.index.tolist() == names
    assert graphs.vertices["side"].tolist() == ["left"] * len(users) + ["right"] * len(items)


def test_squares_open_as_rectangles():
    series, arrows = je.open_graphs("series.zarr"), je.open_graphs("arrows.zarr")
    assert_counts(series, ["first.csv", "second.csv"], [1, 2, 3, 4, 0], [1, 2, 3, 7])
    assert_counts(arrows, ["first.csv"], [2, 1, 4, 3], [3, 1, 2])
    assert arrows.vertices["size"].tolist() == [1, 4, 5, 6, 0, 2, 3]
    assert "8 bipartite graphs on 4 × 3 vertices" in je.info("arrows.zarr", verify=True)


def test_an_append_stores_them_as_rectangles_and_keeps_their_fits():
    opened_before = je.open_graphs("series.zarr")
    Path("third.csv").write_text("time,source,target\n12,9,1\n12,1,5\n")
    je.import_graphs("third.csv", output="series.zarr", append=True, **LOG)
    series, logs = je.open_graphs("series.zarr"), ["first.csv", "second.csv", "third.csv"]
    assert series.attrs["format_version"] == 3
    assert_counts(series, logs, [1, 2, 3, 4, 0, 9], [1, 2, 3, 7, 5])
    assert_counts(opened_before, logs[:2], [1, 2, 3, 4, 0], [1, 2, 3, 7])
    assert je.interpret("series-fit.zarr", resamples=1).attrs["refitted"]


@pytest.mark.parametrize("name", ["series", "arrows"])
def test_a_fit_of_squares_serves_as_it_did(name):
    fit = je.open_result(f"{name}-fit.zarr")
    with pytest.warns(je.JointEmbedWarning, match="took bipartite graphs for square ones"):
        projected = je.project(fit, je.import_graphs("first.csv", **LOG))
    assert_allclose(projected["loadings"], fit["loadings"], atol=1e-3)
    assert je.interpret(fit, resamples=1).attrs["refitted"]
    assert je.interpret(fit, graphs=f"{name}.zarr", resamples=1).attrs["refitted"]
