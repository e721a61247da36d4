"""Real data for the tests, and what the examples in docstrings take for granted."""

import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import jointembed as je

DEFAULT_DATA = Path(__file__).parent.parent / "shared" / "data"
DATA = Path(os.environ.get("JOINTEMBED_DATA", DEFAULT_DATA))


@pytest.fixture(scope="session")
def data():
    """The folder of real collections."""
    if not DATA.is_dir():
        pytest.skip(f"no real data at {DATA}; set JOINTEMBED_DATA")
    return DATA.resolve()


def pytest_configure():
    gc.set_threshold(20_000)  # importing makes many objects, and little garbage
    keep_temporary_folders_in_memory()


def keep_temporary_folders_in_memory():
    """Where there is room. On a disk, writing a small store takes several times as long."""
    memory = "/dev/shm"
    if os.access(memory, os.W_OK) and shutil.disk_usage(memory).free > 8 * 2**30:
        runs_programs = not os.statvfs(memory).f_flag & os.ST_NOEXEC
        if runs_programs:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", memory)


def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in getattr(item, "fixturenames", ()):
            item.add_marker("real_data")


def pytest_collection_finish():
    gc.freeze()  # or the libraries' objects would be searched for garbage again and again
    threadpool_limits(1)  # the other cores have tests of their own


def pytest_sessionfinish(session):
    """Where real data is at hand, skipping a test of it is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(session.config, "workerinput"):
        return
    skipped = reporter.stats.get("skipped", [])
    real = sum("real_data" in getattr(report, "keywords", ()) for report in skipped)
    reporter.write_line(f"\nSkipped: {len(skipped)} tests, {real} of them on real data.")
    if real and (DATA.is_dir() or DEFAULT_DATA.is_dir()):
        reporter.write_line("That is a failure, since the data folder exists.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """24 `graphs` on 20 vertices with the covariates `score` and `kind`, `fit` and `links`."""
    folder, rng = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    simulated = je.simulate_sbm(graphs=24, vertices=20, blocks=2, within=0.7, between=0.2)
    np.save(folder / "graphs.npy", simulated.to_xarray().values)
    tables = {
        "covariates": {"id": range(24), "score": rng.normal(size=24), "kind": ["a", "b"] * 12},
        "vertices": {"vertex": range(20), "block": ["left"] * 10 + ["right"] * 10},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    paths = {name: folder / f"{name}.csv" for name in tables}
    graphs = je.import_graphs(folder / "graphs.npy", output=folder / "graphs.zarr", **paths)
    links = je.linkpred(graphs.take([0, 1]), methods=["svd", "sgd"], ranks=2, holdout=0.2)
    return {"graphs": graphs, "fit": je.embed(graphs, 2), "links": links}


@pytest.fixture(autouse=True)
def _doctest_names(request):
    """Each example runs in an empty folder."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        names = {"je": je, "np": np, "pd": pd, "Path": Path, **request.getfixturevalue("examples")}
        request.getfixturevalue("doctest_namespace").update(names)
