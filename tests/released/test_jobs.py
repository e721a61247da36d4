"""Job folders that the first release left, and its collections as the graphs of a job."""

import json
import shutil

import pytest
import xarray as xr

import jointembed as je
from jointembed.progress import listening
from tests.released.comparing import assert_as_released

STAGES = {
    "import": "graphs.zarr",
    "embed": "fit.zarr",
    "regress": "regression.zarr",
    "classify": "classes.zarr",
    "interpret": "interpretation.zarr",
    "linkpred": "links.zarr",
    "report": "report.html",
}
pytestmark = [
    pytest.mark.usefixtures("released"),
    pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning"),
]


def written(folder):
    """When each file of the outputs was written."""
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if ".job" not in path.parts}


@pytest.mark.parametrize(("job", "name"), [("finished.toml", "finished"), ("sweep.toml", "swept")])
def test_a_finished_job_skips_every_stage(job, name, tmp_path):
    folder = shutil.copytree(name, tmp_path / "run")
    before, heard = written(folder), []
    with listening(lambda *report: heard.append(report)):
        assert je.submit(job, folder, workers=0).state == "finished"
    assert heard == []
    assert written(folder) == before


def test_a_finished_job_has_its_status(released, cli):
    folder = released / "finished"
    assert je.status(folder).results == {k: f"{folder}/{name}" for k, name in STAGES.items()}
    shown = json.loads(cli("status", folder, "--json", "--wait").stdout)
    assert shown.keys() >= json.loads((folder / ".job/runs/1.json").read_bytes()).keys()
    assert (shown["state"], shown["stages"]) == ("finished", dict.fromkeys(STAGES, "finished"))


def test_a_finished_job_is_reported_over_its_own_page(tmp_path):
    page = tmp_path / "report.html"
    shutil.copy("finished/report.html", page)
    je.report("finished", page, title="Drawn again", overwrite=True)
    text = page.read_text(encoding="utf-8")
    assert all(word in text for word in ["Drawn again", *list(STAGES.values())[:-1]])


def test_an_interrupted_job_ends_as_a_fresh_one_does(tmp_path):
    folder = shutil.copytree("interrupted", tmp_path / "run")
    status = je.status(folder)
    assert status.state == "interrupted"
    assert status.stages == {"import": "finished", "embed": "stopped", "report": "pending"}
    imported = written(folder / "graphs.zarr")
    # A later version may discard the checkpoints, with a warning.
    fit = je.open_result(je.submit("interrupted.toml", folder, workers=0).results["embed"])
    assert written(folder / "graphs.zarr") == imported
    assert_as_released(fit, "embed-centred", free=["source_fingerprint"])  # other chunks
    fresh = je.embed(folder / "graphs.zarr", 2, center=True)
    xr.testing.assert_allclose(fit["components"], fresh["components"], atol=5e-3)


def test_a_collection_is_the_graphs_of_a_job(released, tmp_path):
    # A sparse one is, in test_figures.py.
    job = tmp_path / "job.toml"
    job.write_text(f"graphs = '{released}/dense.zarr'\n[embed]\nn_components = 2")
    assert_as_released(je.open_result(je.submit(job, workers=0).results["embed"]), "joint")
