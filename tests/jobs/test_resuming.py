"""Submitting to a folder that has been used before."""

import os
import shutil
import time
from contextlib import nullcontext

import numpy as np
import pytest

import jointembed as je
from jointembed import progress
from jointembed.job import state
from tests.formats.samples import stack
from tests.jobs.small import SMALL, assert_undisturbed, write_job

FROM_FILES = """
[import]
source = "graphs"
covariates = "traits.csv"
[embed]
n_components = 2
"""
pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")


def heard(job, stop_at=None, **options):
    """The activities of a submission, which Ctrl-C ends at the activity `stop_at`."""
    activities = []

    def listen(activity, done, total):
        activities.append(activity)
        if activity == stop_at:
            raise KeyboardInterrupt

    with progress.listening(listen):
        if stop_at:
            with pytest.raises(KeyboardInterrupt):
                je.submit(job, **options)
        else:
            je.submit(job, **options)
    return activities


def written(folder, name):
    return (folder / name / "zarr.json").stat().st_mtime_ns


def test_a_fit_resumes_and_a_finished_job_does_nothing(tmp_path, folder, undisturbed):
    job = write_job(tmp_path, SMALL, report=True)
    assert "pass 2" in heard(job, stop_at="pass 3")
    assert je.status(job).stages == {
        "simulate": "finished",
        "embed": "stopped",
        "report": "pending",
    }
    assert not (folder / "fit.zarr").exists()

    resumed = heard(job, stop_at="drawing")
    assert "pass 2" not in resumed
    assert "pass 3" in resumed
    heard(job)
    assert_undisturbed(folder, undisturbed)
    assert not list(folder.glob(".job/checkpoints/*/*"))

    moved = shutil.move(folder, folder.with_name("moved"))
    assert heard(job, output=moved) == []
    assert je.status(moved).results["embed"] == f"{moved}/fit.zarr"


def test_old_checkpoints_are_not_used_for_other_data(job, folder, tmp_path, undisturbed):
    other = SMALL.replace("[simulate]", "[simulate]\nseed = 1")
    heard(write_job(tmp_path, other), stop_at="pass 3")
    heard(write_job(tmp_path, SMALL), overwrite=True)
    assert_undisturbed(folder, undisturbed)


def test_changed_settings_replace_results_only_when_asked(tmp_path, folder):
    heard(write_job(tmp_path, SMALL + '[regress]\ntarget = "trait"\nrefit = false'))
    graphs, fit = written(folder, "graphs.zarr"), written(folder, "fit.zarr")

    job = write_job(
        tmp_path, SMALL.replace("[embed]\nn_components = 4", "[embed]\nn_components = 2")
    )
    with pytest.raises(je.InputError, match=r"'n_components' has changed from 4.*--overwrite"):
        je.submit(job)
    heard(job, stop_at="pass 2", overwrite=True)
    assert written(folder, "fit.zarr") == fit

    heard(job)
    assert je.open_result(folder / "fit.zarr").sizes["component"] == 2
    assert written(folder, "graphs.zarr") == graphs
    assert not (folder / "regression.zarr").exists()  # it was of the old fit


def test_changed_files_are_noticed_by_their_content(tmp_path, folder):
    (tmp_path / "graphs").mkdir()
    for number, matrix in enumerate(np.random.default_rng(0).integers(1, 4, (6, 8, 8))):
        np.savetxt(tmp_path / f"graphs/s{number}.txt", matrix + matrix.T, fmt="%d")
    table = tmp_path / "traits.csv"
    table.write_text("id,y\n" + "".join(f"s{number},{number}\n" for number in range(6)))
    job, graph = write_job(tmp_path, FROM_FILES), tmp_path / "graphs/s3.txt"
    heard(job)
    graph.touch()
    assert heard(job) == []

    table.write_text(table.read_text().replace("s5,5", "s5,9"))
    with pytest.raises(je.InputError, match="the files of 'covariates' have changed"):
        je.submit(job)
    heard(job, overwrite=True)
    assert je.open_result(folder / "fit.zarr").y.values[-1] == 9

    before = graph.stat()
    graph.write_text(graph.read_text().replace("4", "5"))
    os.utime(graph, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(je.InputError, match="the files of 'source' have changed"):
        je.submit(job)


def test_damaged_and_foreign_outputs_are_never_taken_as_finished(tmp_path, folder):
    job = write_job(tmp_path, SMALL, report=True)
    heard(job, stop_at="drawing")
    (folder / "report.html").write_text("my notes")
    with pytest.raises(je.JointEmbedError, match="will not be replaced"):
        je.submit(job, overwrite=True)
    (folder / "fit.zarr/loadings/c/0/0").unlink()
    with pytest.raises(je.InputError, match=r"fit.zarr was damaged"):
        je.submit(job)


def test_a_job_can_start_from_a_collection(tmp_path, folder):
    je.simulate_mreg(graphs=8, vertices=20, output=tmp_path / "g.zarr")
    job = write_job(tmp_path, 'graphs = "g.zarr"\n[embed]\nn_components = 1')
    heard(job)
    assert je.open_result(folder / "fit.zarr").attrs["source"] == str(tmp_path / "g.zarr")
    je.simulate_mreg(graphs=8, vertices=20, output=tmp_path / "g.zarr", seed=1, overwrite=True)
    with pytest.raises(je.InputError, match="other data"):
        je.submit(job)


def test_a_wrong_target_is_found_before_the_embedding(tmp_path, folder):
    with pytest.raises(je.InputError, match="Did you mean 'trait'"):
        je.submit(write_job(tmp_path, SMALL + '[regress]\ntarget = "trate"'))
    assert not (folder / "fit.zarr").exists()


def test_a_driver_that_slept_through_a_takeover_writes_nothing(job, folder):
    def sleep_while_another_takes_over(activity, done, total):
        if activity == "pass 2" and state.latest_run(str(folder)) == 1:
            state.write_record(state.Status(folder="", run=2), state.run_file(str(folder), 2))
            beat = je.status(folder).updated
            while (
                state.read_record(state.Status, state.run_file(str(folder), 1)).updated < beat + 1
            ):
                time.sleep(0.05)

    with (
        progress.listening(sleep_while_another_takes_over),
        pytest.raises(je.JointEmbedError, match="taken over"),
    ):
        je.submit(job)
    assert not (folder / "fit.zarr").exists()


def test_a_silent_driver_on_another_machine_counts_as_gone(job, folder):
    driver = state.Driver(host="elsewhere", pid=1)
    record = state.Status(folder="", run=1, driver=driver)
    state.write_record(record, state.run_file(str(folder), 1))
    with pytest.raises(je.InputError, match=r"already running.*elsewhere"):
        je.submit(job)
    record.updated -= state.SILENCE + 1
    state.write_record(record, state.run_file(str(folder), 1))
    assert je.status(folder).state == "interrupted"
    assert "pass 1" in heard(job, stop_at="pass 1")


@pytest.mark.parametrize(
    ("stage", "change", "outcome"),
    [
        ("import", "table", "The input 'covariates' changed"),
        ("import", "new file", "The input 'source' changed"),
        ("embed", "collection", "graphs.zarr changed"),
        ("embed", "table", "warning"),
        ("embed", "harmless", "nothing"),
    ],
)
def test_an_input_that_changes_while_the_job_runs_is_noticed(
    tmp_path, folder, stage, change, outcome
):
    job, table = write_job(tmp_path, FROM_FILES), tmp_path / "traits.csv"
    (tmp_path / "graphs").mkdir()
    for k, matrix in enumerate(stack(m=5)):
        np.save(tmp_path / ("graphs" if k < 4 else "") / f"s{k}.npy", matrix)
    table.write_text("id,age\n" + "".join(f"s{k},2{k}\n" for k in range(5)))
    changes = {
        "table": lambda: table.write_text(table.read_text().replace("21", "99")),
        "new file": lambda: shutil.copy(tmp_path / "s4.npy", tmp_path / "graphs"),
        "collection": lambda: je.import_graphs(
            tmp_path / "s4.npy", output=folder / "graphs.zarr", append=True
        ),
        "harmless": lambda: (table.touch(), (folder / "graphs.zarr/notes.txt").touch()),
    }

    def meddle(activity, done, total):
        if change in changes and state.latest_status(str(folder)).stages[stage] == "running":
            changes.pop(change)()

    failing = pytest.raises(je.JointEmbedError, match=outcome)
    with progress.listening(meddle), failing if "changed" in outcome else nullcontext():
        je.submit(job)
    assert change not in changes
    status = je.status(folder)
    if "changed" in outcome:
        with pytest.raises(je.InputError, match="--overwrite"):
            je.submit(job)
    assert any("earlier data" in each for each in status.warnings) == (outcome == "warning")
