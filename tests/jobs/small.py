"""A job of several passes and checkpoints that takes a fraction of a second."""

import sys
import tomllib
from pathlib import Path

import numpy as np

import jointembed as je
from jointembed import progress
from jointembed.cli import main
from tests.cluster.processes import until

SMALL = """
[simulate]
graphs = 208
vertices = 30
n_components = 4
chunk_size = 26
loading_ranges = [[1, 6], [1, 5], [1, 4], [1, 3]]

[embed]
n_components = 4
method = "greedy"
"""
# Each part means something to a shell or to sbatch.
ODD_NAME = """it's a "run" $HOME $(touch x) 5%j #1; é"""


def python_in(folder):
    """This very Python, at a path inside `folder`."""
    folder.mkdir(exist_ok=True)
    (folder / "env").symlink_to(sys.prefix)
    return folder / "env" / Path(sys.executable).relative_to(sys.prefix)


def write_job(folder, text, report=False):
    """Drawing the report would take several times as long as all else in a small job."""
    path = folder / "job.toml"
    path.write_text(text if report else f"report = false\n{text}")
    return path


def fit_of(text):
    """A job's fit, from the Python functions in one process."""
    tables = tomllib.loads(text)
    return je.embed(je.simulate_mreg(**tables["simulate"]), **tables["embed"], workers=0)


def submit_unfinished(site, *arguments):
    """Start `jointembed submit`, whose fit cannot end until `site.folder` has a file named go.

    It leaves a file named held there when it begins to wait.
    """
    return site.start("tests.jobs.small:_held_back", "submit", *arguments)


def _held_back(arguments):
    def hold(activity, done, total):
        if activity == "pass 3":
            Path("held").touch()
            until(Path("go").exists)

    with progress.listening(hold):
        main(arguments)


def until_mid_fit(folder):
    until(lambda: list(folder.glob(".job/checkpoints/embed/**/*.npz")))


def assert_undisturbed(folder, undisturbed):
    assert je.status(folder).state == "finished", je.status(folder)
    fit = je.open_result(f"{folder}/fit.zarr")
    for name in ("loadings", "components"):
        np.testing.assert_allclose(fit[name], undisturbed[name], atol=1e-4)
    assert fit.attrs["passes"] == undisturbed.attrs["passes"]
