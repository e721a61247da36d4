"""What editors, type checkers and installers are told of the package."""

import ast
import doctest
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

import jointembed as je
from scripts import stubs
from tests.conftest import ROOT

PROGRAM = """
import jointembed as je

fit = je.embed("graphs.zarr", 3, method="greedy", workers=2)
reveal_type(je.regress(fit, "age", adjust=["sex", "site"]))
je.embed("graphs.zarr", centre=True)
je.linkpred("graphs.zarr", holdout="a tenth")
"""
# Packages that are used without an import statement, and by what.
LOADED_BY_NAME = {
    "aiobotocore": "s3fs",
    "h5netcdf": "xarray",
    "s3fs": "fsspec",
    "cryptography": "distributed",
}


def test_the_stubs_are_current():
    assert stubs.STUB.read_text() == stubs.stub(), "run python scripts/stubs.py"


def test_mypy_sees_keywords_and_results(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # With the project's settings, so that a later `mypy` finds the libraries in its cache.
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    notes = re.findall(r"program\.py:.*(?:error|Reveal).*", done.stdout)
    assert len(notes) == 3, done.stdout + done.stderr
    assert 'Revealed type is "xarray.core.dataset.Dataset"' in notes[0]
    assert 'Unexpected keyword argument "centre" for "embed"; did you mean "center"?' in notes[1]
    assert 'Argument "holdout" to "linkpred" has incompatible type "str"' in notes[2]


@pytest.mark.parametrize(
    "name", [name for name in je.__all__ if not re.search("Error|Warning|__", name)]
)
def test_everything_public_has_an_example(name):
    assert doctest.DocTestParser().get_examples(getattr(je, name).__doc__)


def test_the_declared_packages_are_those_that_are_imported():
    def plain(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    modules = set()
    for path in (ROOT / "jointembed").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    owners = packages_distributions()
    imported = {
        plain(owners[name][0]) for name in modules - {"jointembed", *sys.stdlib_module_names}
    }
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    declared = {plain(name) for names in (project["dependencies"], *extras) for name in names}
    assert imported | set(LOADED_BY_NAME) == declared
