"""`linkpred` in real processes, in which torch cannot be found."""

import os

import pytest
import xarray as xr

import jointembed as je
from jointembed.cli import main
from tests.cluster.conftest import site  # noqa: F401
from tests.jobs.small import write_job

# Python runs `sitecustomize` as it starts, and so do the workers that it starts in turn.
HIDE_TORCH = """
import sys
from importlib.machinery import PathFinder

class WithoutTorch(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in ("torch", "torcheval"):
            return None
        return super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutTorch
"""
REMEDY = "pip install '.[torch]'"


@pytest.fixture
def without_torch(cli_process, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(HIDE_TORCH)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    je.simulate_sbm(graphs=3, vertices=30, blocks=2, output=tmp_path / "g")
    return cli_process


@pytest.fixture
def forked_without_torch(site):  # noqa: F811
    """Quicker to start, from a process that has imported everything but torch."""

    def run(*arguments, fails=False):
        command = site.start("tests.links.test_without_torch:_main_without_torch", *arguments)
        assert (command.wait() != 0) == fails, command.output
        assert "Traceback" not in command.output
        return command.output

    return run


def _main_without_torch(arguments):
    exec(HIDE_TORCH, {})
    main(arguments)


def test_sgd_is_left_out_and_the_others_give_the_same(without_torch, tmp_path):
    flags = ["--methods", "all", "--ranks", 2, "--holdout", 0.2]
    done = without_torch("linkpred", "g", *flags, "-o", "l.zarr")
    assert "'sgd' was left out" in done.stdout
    assert REMEDY in done.stdout
    links = je.open_result(tmp_path / "l.zarr")
    assert REMEDY in links.attrs["left_out"]

    with_torch = je.linkpred(tmp_path / "g", methods="all", ranks=2, holdout=0.2)
    assert "left_out" not in with_torch.attrs
    for name in ("auroc", "mse", "mrr"):
        xr.testing.assert_allclose(links[name], with_torch[name].drop_sel({"method": "sgd"}))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(("--methods", "svd,sgd"), "The method 'sgd'"), (("--device", "cuda"), "--device cuda")],
)
def test_what_is_asked_for_by_name_is_refused_before_any_work(forked_without_torch, flags, cause):
    told = forked_without_torch("linkpred", "not-even-opened", *flags, "-o", "l.zarr", fails=True)
    assert f"{cause} needs torch" in told
    assert REMEDY in told


def test_a_forecast_leaves_nothing_out(forked_without_torch, tmp_path):
    graphs = je.simulate_sbm(graphs=3, vertices=30, blocks=2, output=tmp_path / "g")
    told = forked_without_torch("linkpred", graphs.path, "--forecast", 1, "-o", "l.zarr")
    assert "stack" in told
    assert "torch" not in told


def test_a_job_fans_out_over_workers(without_torch, tmp_path):
    # With so many edges, stack needs one inner split and not five.
    je.simulate_sbm(graphs=2, vertices=200, blocks=2, within=0.9, output=tmp_path / "full")
    job = "graphs = 'full'\n[cluster]\nworkers = 2\n[linkpred]\nranks = [1]\nepochs = 50\n"
    write_job(tmp_path, job)
    without_torch("submit", "job.toml", "-o", "out")
    assert je.open_result(tmp_path / "out/links.zarr")["auroc"].notnull().all()
    je.report(tmp_path / "out/links.zarr", tmp_path / "report.html")
    assert "was left out" in (tmp_path / "report.html").read_text()
