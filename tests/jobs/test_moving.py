"""A study's folder, with its job file, inputs and results, is moved or copied."""

import json
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest
import xarray as xr

import jointembed as je
from jointembed import progress
from jointembed.job import digests
from jointembed.store import weights
from jointembed.store.checkpoints import FolderCheckpoint
from tests.cluster.processes import until
from tests.formats.samples import stack
from tests.jobs.small import SMALL, assert_undisturbed, submit_unfinished, until_mid_fit, write_job

IMPORT = '[import]\nsource = "graphs"\ncovariates = "traits.csv"\n'
COLLECTION = 'graphs = "graphs.zarr"\n'
EMBED = "[embed]\nn_components = 2\n"
REGRESS = '[regress]\ntarget = "age"\nfolds = 2\npermutations = 19\n'
pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")


@pytest.fixture
def study(tmp_path):
    """A folder with twelve graphs, both as files and as a collection."""
    study = tmp_path / "study"
    (study / "graphs").mkdir(parents=True)
    for k, matrix in enumerate(stack(m=12)):
        np.save(study / f"graphs/s{k}.npy", matrix)
    table = study / "traits.csv"
    table.write_text("id,age\n" + "".join(f"s{k},{20 + k}\n" for k in range(12)))
    je.import_graphs(study / "graphs", covariates=table, output=study / "graphs.zarr")
    return study


def careless_copy(source, target):
    """As `cp -r` does, this gives every file a new time."""
    return shutil.copytree(source, target, copy_function=shutil.copy)


def times(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def activities(job, output=None):
    heard = []
    with progress.listening(lambda activity, done, total: heard.append(activity)):
        assert je.submit(job, output, workers=0).state == "finished"
    return heard


@pytest.mark.parametrize(
    ("transfer", "graphs", "collection"),
    [
        (shutil.move, IMPORT, "results/job/graphs.zarr"),
        (careless_copy, IMPORT, "results/job/graphs.zarr"),
        (careless_copy, COLLECTION, "graphs.zarr"),
    ],
    ids=["moved", "copied", "copied with its collection"],
)
def test_a_study_goes_on_where_it_lies(cli, study, tmp_path, transfer, graphs, collection):
    cli("submit", write_job(study, graphs + EMBED), "--workers", 0)
    other = tmp_path / "elsewhere" / "renamed"
    other.parent.mkdir()
    transfer(study, other)
    if transfer is careless_copy:  # whatever used the original's graphs would get these
        je.simulate_mreg(graphs=5, vertices=9, output=study / collection, overwrite=True)
        original = times(study)
    folder = other / "results" / "job"
    fit = times(folder / "fit.zarr")

    shown = json.loads(cli("status", other / "job.toml", "--json").stdout)
    assert (shown["state"], shown["folder"]) == ("finished", str(folder))
    assert activities(other / "job.toml") == []

    done = cli("submit", write_job(other, graphs + EMBED + REGRESS), "--workers", 0)
    assert "[embed] finished earlier; skipped" in done.stderr
    assert str(study) not in done.stdout + done.stderr
    assert times(folder / "fit.zarr") == fit
    regression = je.open_result(folder / "regression.zarr")
    assert regression.attrs["refitted"]
    fresh = je.embed(other / collection, 2)
    expected = je.regress(fresh, "age", folds=2, permutations=19)
    xr.testing.assert_allclose(regression["predicted"], expected["predicted"], rtol=1e-4)
    if transfer is careless_copy:
        assert times(study) == original
    else:
        assert not study.exists()


def test_a_moved_sweep_keeps_its_imports_and_its_finished_cases(study, tmp_path):
    def interrupt(activity, done, total):
        if (activity, done) == ("cases", 1):
            raise KeyboardInterrupt

    job = write_job(study, IMPORT + "[sweep]\nembed.n_components = [1, 2]")
    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        je.submit(job, workers=0)
    moved = Path(shutil.move(study, tmp_path / "moved"))
    checkpoints = moved / "results/job/.job/checkpoints"
    saved = {p: p.stat().st_mtime_ns for p in checkpoints.rglob("*") if p.is_file()}
    assert any(path.name == "case-0.npz" for path in saved)

    def check_nothing_is_made_again(activity, done, total):
        if (activity, done) == ("cases", 2):
            seen.append(len(list(checkpoints.rglob("*.zarr"))))
            assert {path: path.stat().st_mtime_ns for path in saved} == saved

    seen = []
    with progress.listening(check_nothing_is_made_again):
        assert je.submit(moved / "job.toml", workers=0).state == "finished"
    assert set(seen) == {1}


def test_large_stores_survive_a_careless_copy_and_large_files_say_why_not(
    study, tmp_path, monkeypatch
):
    monkeypatch.setattr(digests, "_MOST_BYTES_READ", 0)
    je.submit(write_job(study, IMPORT).rename(study / "files.toml"), workers=0)
    je.submit(write_job(study, COLLECTION + "[embed]\nn_components = 1", report=True), workers=0)

    assert activities(shutil.copytree(study, tmp_path / "careful") / "files.toml") == []
    copy = careless_copy(study, tmp_path / "careless")
    # The page has no manifest, so it alone is made again.
    assert activities(copy / "job.toml")[0] == "drawing"
    with pytest.raises(je.InputError, match="copied without their times"):
        je.submit(copy / "files.toml")
    (copy / "results/job/fit.zarr/loadings/c/0/0").unlink()
    with pytest.raises(je.InputError, match=r"fit.zarr was damaged"):
        je.submit(copy / "job.toml")


def test_a_folder_goes_to_s3_and_back(s3, study, tmp_path, caplog):
    # Each variable of a result takes several requests, so the results are few and small.
    job, bucket = write_job(study, IMPORT), fsspec.filesystem("s3", use_listings_cache=False)
    je.submit(job, workers=0)
    bucket.put(f"{study}/results/job/", f"{s3}/moving/job", recursive=True)

    write_job(study, IMPORT + EMBED)
    caplog.clear()
    with caplog.at_level("INFO", "jointembed"):
        je.submit(job, f"{s3}/moving/job", workers=0)
    assert caplog.messages[:2] == ["[import] finished earlier; skipped", "[embed] running"]
    bucket.get(f"{s3}/moving/job/", str(tmp_path / "back"), recursive=True)
    assert activities(job, tmp_path / "back") == []
    assert je.open_result(tmp_path / "back/fit.zarr").sizes["graph"] == 12


def test_a_copy_of_a_running_job_is_not_that_job(site, cli, job, folder, tmp_path, undisturbed):
    running = submit_unfinished(site, job, "--workers", 0)
    until_mid_fit(folder)
    copy, link = tmp_path / "copy", tmp_path / "link"
    link.symlink_to(folder)
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("*.partial"))  # they come and go
    copied_at = je.status(folder).updated
    until(lambda: je.status(folder).updated > copied_at)

    assert je.status(link).state == "running"
    assert f"Job interrupted: {copy}" in cli("status", copy).stdout
    assert f"copied from {folder}" in cli("cancel", copy).stdout
    cli("submit", job, "-o", copy, "--workers", 0)
    assert_undisturbed(copy, undisturbed)
    assert je.status(folder).state == "running"
    assert not (folder / "fit.zarr").exists()

    (site.folder / "go").touch()
    assert running.wait() == 0, running.output
    assert_undisturbed(folder, undisturbed)


def test_a_job_whose_folder_is_moved_stops_and_resumes_there(tmp_path, folder, undisturbed):
    job, moved = write_job(tmp_path, SMALL), tmp_path / "moved"

    def move_and_linger(activity, done, total):
        if activity == "pass 3" and not moved.exists():
            shutil.move(folder, moved)
            until(lambda: progress.report("lingering", 0, 0), seconds=20)

    with (
        progress.listening(move_and_linger),
        pytest.raises(je.JointEmbedError, match="moved or deleted while the job ran"),
    ):
        je.submit(job, workers=0)
    assert not folder.exists()
    # The driver was this process, which lives on, so only its silence can tell that it stopped.
    record = moved / ".job/runs/1.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"updated": 0}))
    assert "pass 2" not in activities(job, moved)
    assert_undisturbed(moved, undisturbed)


@pytest.mark.parametrize("part", ["", "results/job"], ids=["study", "job's folder"])
@pytest.mark.parametrize("moment", ["reading", "pass 1", "writing"])
def test_a_move_between_heartbeats_is_named_and_leaves_nothing(study, tmp_path, moment, part):
    job, moved = write_job(study, IMPORT + EMBED + REGRESS), tmp_path / "moved"

    def move(activity, done, total):
        if activity == moment and not moved.exists():
            (study / part).rename(moved)

    with (
        progress.listening(move),
        pytest.raises(je.JointEmbedError, match="moved or deleted while the job ran"),
    ):
        je.submit(job, workers=0)
    assert not (study / part).exists()
    assert (study / part).parent.exists()


def test_a_move_just_before_a_checkpoint_is_named_and_leaves_nothing(study, tmp_path, monkeypatch):
    save = FolderCheckpoint.save

    def move_and_save(checkpoint, step, arrays):
        study.rename(tmp_path / "moved")
        save(checkpoint, step, arrays)

    monkeypatch.setattr(FolderCheckpoint, "save", move_and_save)
    with pytest.raises(je.JointEmbedError, match="moved or deleted while the job ran"):
        je.submit(write_job(study, COLLECTION + EMBED), workers=0)
    assert not study.exists()


def test_a_move_while_an_output_is_written_leaves_nothing(study, tmp_path, monkeypatch):
    write = weights.write

    def move_and_write(*arguments):
        study.rename(tmp_path / "moved")
        Path(arguments[1]).mkdir(parents=True)  # as Zarr does for a chunk
        return write(*arguments)

    monkeypatch.setattr(weights, "write", move_and_write)
    with pytest.raises(je.JointEmbedError, match="moved or deleted while the job ran"):
        je.submit(write_job(study, SMALL), workers=0)
    assert not study.exists()
