"""`init`, the example jobs and shell completion. tests/jobs runs the demo."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from click.shell_completion import ShellComplete

import jointembed as je
from jointembed.cli import main
from jointembed.job.examples import DEMO, STARTER
from jointembed.job.stages import build_stage
from tests.conftest import ROOT
from tests.embedding import naive

JOBS = ROOT / "jobs"


def test_the_installed_demo_is_the_clones():
    assert tomllib.loads(DEMO.read_text()) == tomllib.loads((JOBS / "demo.toml").read_text())


def test_a_new_job_file_needs_only_its_graphs(cli, tmp_path):
    assert "jointembed submit job.toml" in cli("init").stdout
    assert "graphs" in cli("submit", "job.toml", fails=True).stderr
    (tmp_path / "graphs").mkdir()
    np.save(tmp_path / "graphs/stack.npy", naive.planted(m=10, n=12, noise=1)[0])
    cli("submit", "job.toml")
    assert je.open_result(tmp_path / "results/job/fit.zarr").loadings.shape == (10, 5)


def test_init_replaces_nothing(cli, tmp_path):
    (tmp_path / "job.toml").write_text("mine")
    assert "exists already" in cli("init", fails=True).stderr
    assert (tmp_path / "job.toml").read_text() == "mine"
    assert "study.toml" in cli("init", "study", fails=True).stderr


@pytest.mark.parametrize("job", [STARTER, *sorted(JOBS.glob("*.toml"))], ids=lambda job: job.stem)
def test_every_setting_is_valid_even_if_commented_out(job, tmp_path):
    tables = tomllib.loads(re.sub(r"^# (?=\[|\w+ = )", "", job.read_text(), flags=re.M))
    tables.pop("cluster", None)
    for name, table in tables.items():
        build_stage(name, table, str(tmp_path), tables)


def test_the_jobs_data_are_documented():
    page = (ROOT / "docs/data.md").read_text(encoding="utf-8")
    for job in JOBS.glob("**/*.toml"):
        for path in re.findall(r'(?:source|covariates) = "(.*?)"', job.read_text()):
            assert f"`{(job.parent / path).resolve().relative_to(JOBS.resolve() / 'data')}" in page


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("cla", ["classify"]),
        ("--v", ["--version"]),
        ("simulate o", ["overlapping-sbm"]),
        ("embed g.zarr --we", ["--weights"]),
        ("embed g.zarr --weights r", ["raw", "rank"]),
        ("embed g.zarr -d 1 -d 2 --loss p", ["poisson"]),
        ("linkpred g.zarr --methods svd,k", ["svd,katz"]),
        ("embed g", ["file"]),
        ("submit job.toml -o r", ["file"]),
        ("import edges --covariates p", ["file"]),
    ],
)
def test_what_tab_offers(typed, offered):
    *words, last = typed.split()
    items = ShellComplete(main, {}, "jointembed", "").get_completions(words, last)
    assert [item.value if item.type == "plain" else item.type for item in items] == offered


@pytest.mark.skipif(not shutil.which("bash"), reason="no bash")
def test_the_manuals_line_for_bash():
    line = re.search(r"`(eval .*bash_source.*)`", (ROOT / "docs/index.md").read_text("utf-8"))[1]
    press = "COMP_WORDS=(jointembed ass) COMP_CWORD=1; _jointembed_completion jointembed"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", f"{line}; {press}; echo $COMPREPLY"],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "associate\n", done.stderr
