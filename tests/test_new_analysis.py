"""The examples of docs/architecture.md, each added to a copy of the package."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import jointembed as je
from tests.conftest import ROOT

JOB = "[simulate]\ngraphs = 6\nvertices = 40\n[embed]\nn_components = 2\n[norms]\norder = 1\n"


@pytest.fixture
def extended(tmp_path):
    """Runs the command line of a copy of the package, to which the example has been added."""
    package = shutil.copytree(ROOT / "jointembed", tmp_path / "copy" / "jointembed")
    example = (ROOT / "tests" / "new_analysis").glob("*.py")
    (package / "analyses" / "norms").mkdir()
    for path in example:
        shutil.copy(path, package / "analyses" / "norms")
    (row,) = re.findall(
        r"```python\n(Verb\(.*?)```", (ROOT / "docs" / "architecture.md").read_text(), re.S
    )
    table = (package / "verbs.py").read_text()
    (package / "verbs.py").write_text(table.replace("    # A job's [sweep]", f"{row},\n    #"))

    def run(*arguments):
        command = [sys.executable, "-m", "jointembed", *arguments]
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_it_has_a_command_a_stage_a_score_and_a_section(extended, tmp_path):
    (tmp_path / "job.toml").write_text(JOB)
    printed = extended("submit", "job.toml", "-o", "job")
    page = (tmp_path / "job" / "report.html").read_text()
    norms = abs(je.open_result(tmp_path / "job" / "fit.zarr")["features"]).sum("feature")
    finding = f"The mean norm is {float(norms.mean()):.4g}."
    assert finding in printed
    assert finding in page
    assert '<img alt="Norms"' in page

    extended("norms", "job/fit.zarr", "--order", "1", "-o", "norms.csv")
    assert pd.read_csv(tmp_path / "norms.csv")["norm"].tolist() == pytest.approx(norms.values)

    (tmp_path / "sweep.toml").write_text(f"report = false\n{JOB}[sweep]\nnorms.order = [1, 2]")
    extended("submit", "sweep.toml", "-o", "sweep")
    scores = je.open_result(tmp_path / "sweep" / "sweep.zarr")["norm"].squeeze()
    assert scores[1] < scores[0] == pytest.approx(norms.mean())


def test_a_weight_transform_is_a_function_and_an_entry_in_one_file(extended, tmp_path):
    page = (ROOT / "docs" / "architecture.md").read_text()
    (function,) = re.findall(r"```python\n(def _root.*?)```", page, re.S)
    (entry,) = re.findall(r'^"root": Transform.*\n', page, re.M)
    module = tmp_path / "copy" / "jointembed" / "features" / "weights.py"
    start = "TRANSFORMS = {\n"
    module.write_text(module.read_text().replace(start, function + start + entry))
    upper = np.triu(np.random.default_rng(0).poisson(3, (12, 8, 8)), 1)
    np.save(tmp_path / "counts.npy", upper + upper.mT)
    pd.DataFrame({"id": range(12), "y": np.arange(12) ** 2}).to_csv(tmp_path / "y.csv", index=False)
    (tmp_path / "job.toml").write_text(
        '[import]\nsource = "counts.npy"\ncovariates = "y.csv"\n'
        '[embed]\nn_components = 1\nweights = "root"\n'
        '[associate]\ntarget = "y"\nweights = "root"\npermutations = 99\n'
    )
    extended("submit", "job.toml", "--workers", "0")
    (fit,) = tmp_path.rglob("fit.zarr")
    totals = je.open_result(fit)["total_weight"]
    np.testing.assert_allclose(totals, np.sqrt(upper).sum(axis=(1, 2)), rtol=1e-5)
    assert "square roots of the weights" in (fit.parent / "report.html").read_text()
