"""The job folders that b51101c and deb55c1 left."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
import xarray as xr

import jointembed as je
from jointembed.progress import listening
from tests.released.calls import CALLS
from tests.released.records import read_json

pytestmark = [
    pytest.mark.parametrize("release", CALLS),
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning"),
]


def times_written(folder):
    """When each file of the outputs was written."""
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if ".job" not in path.parts}


def test_a_finished_sweep_is_not_run_again(tmp_path):
    run = shutil.copytree("swept", tmp_path / "run")
    before = times_written(run)
    progress = []
    with listening(lambda *report: progress.append(report)):
        assert je.submit("swept.toml", run, workers=0).state == "finished"
    assert progress == []
    assert times_written(run) == before


def test_a_job_that_lacks_only_its_report_makes_only_that(release, folder, tmp_path):
    run = shutil.copytree("finished", tmp_path / "run")
    before = times_written(run)
    with pytest.raises(je.InputError, match="'classifier' has changed from 'nearest'"):
        je.submit("finished.toml", run, workers=0)
    # The changelog's step for a job that left these options to their defaults.
    text = Path("finished.toml").read_text(encoding="utf-8")
    job = folder / "finished-by-nearest.toml"
    text = text.replace("[associate]", '[associate]\nweights = "raw"')
    if release != "b51101c":  # which had no such option
        text = text.replace("[linkpred]", "[linkpred]\nvertex_biases = false")
    job.write_text(text.replace("[classify]", '[classify]\nclassifier = "nearest"'))
    assert je.submit(job, run, workers=0).state == "finished"
    after = times_written(run)
    del after[run / "report.html"]
    assert after == before
    page = (run / "report.html").read_text(encoding="utf-8")
    assert [store.name for store in run.glob("*.zarr") if store.name not in page] == []


def test_a_finished_job_has_its_status(folder, cli):
    stages = [*tomllib.loads(Path("finished.toml").read_text(encoding="utf-8")), "report"]
    recorded = read_json("finished/.job/runs/1.json")
    results = {stage: f"{folder}/finished/{recorded['outputs'][stage]}" for stage in stages}
    assert je.status("finished").results == results
    shown = json.loads(cli("status", folder / "finished", "--json", "--wait").stdout)
    assert shown.keys() >= recorded.keys()
    assert (shown["state"], shown["stages"]) == ("finished", dict.fromkeys(stages, "finished"))


def test_an_interrupted_job_ends_as_a_fresh_one_does(tmp_path):
    run = shutil.copytree("interrupted", tmp_path / "run")
    status = je.status(run)
    assert status.state == "interrupted"
    assert status.stages == {"import": "finished", "embed": "stopped", "report": "pending"}
    imported = times_written(run / "graphs.zarr")
    # Checkpoints of another release may be discarded, with a warning.
    fit = je.open_result(je.submit("interrupted.toml", run, workers=0).results["embed"])
    assert times_written(run / "graphs.zarr") == imported
    fresh = je.embed(run / "graphs.zarr", 2, center=True)
    xr.testing.assert_allclose(fit["components"], fresh["components"], atol=5e-3)


@pytest.mark.parametrize("name", ["dense.zarr", "sparse.zarr"])
def test_a_stored_collection_is_the_graphs_of_a_job(name, folder, tmp_path):
    job = tmp_path / "job.toml"
    job.write_text(f"report = false\ngraphs = '{folder / name}'\n[embed]\nn_components = 2")
    fit = je.open_result(je.submit(job, workers=0).results["embed"])
    assert fit.attrs["source"] == str(folder / name)
    in_memory = je.embed(je.open_graphs(name).to_xarray().compute(), 2)
    xr.testing.assert_allclose(fit["components"], in_memory["components"], atol=5e-3)
