"""Jobs on real processes, some of which are killed. Each must give the undisturbed result."""

import os
import signal

import psutil
import pytest
from distributed import Client

import jointembed as je
from jointembed import progress
from jointembed.errors import ClusterError
from jointembed.job.driver import drive_detached, new_status
from jointembed.job.file import read_job
from jointembed.job.ledger import Ledger
from jointembed.job.state import latest_status
from tests.cluster.processes import alive, until
from tests.jobs.small import SMALL, assert_undisturbed, submit_unfinished, until_mid_fit, write_job

ENDLESS = SMALL + '[regress]\ntarget = "trait"\npermutations = 1000000\nfolds = 48\n'


def test_workers_die_leave_and_join_mid_pass(site, job, folder, undisturbed):
    cluster = site.cluster()
    first, second = cluster.workers
    events = {"pass 2": first.kill, "pass 3": lambda: second.signal(signal.SIGTERM)}
    waits = []

    def disturb(activity, done, total):
        # A pass first reports when its tasks have been sent.
        events.pop(activity, lambda: None)()
        if activity == "pass 3":
            second.wait()
        if activity == "waiting for workers" and not waits:
            waits.append(cluster.add_worker())

    with progress.listening(disturb):
        je.submit(job, scheduler=cluster.address)
    assert waits
    assert not events
    assert_undisturbed(folder, undisturbed)


def test_a_detached_job_outlives_its_drivers_worker(site, job, folder, undisturbed):
    cluster = site.cluster()
    submit = site.jointembed("submit", job, "--detach", "--scheduler-file", cluster.file)
    until_mid_fit(folder)
    first = je.status(folder).driver
    cluster.worker_with(first.pid).kill()
    assert submit.wait() == 0, submit.output

    final = je.status(folder, wait=True)
    assert final.driver.worker not in (None, first.worker)
    assert_undisturbed(folder, undisturbed)

    cluster.scheduler.kill()
    status = site.jointembed("status", job)
    assert status.wait() == 0
    assert "Job finished" in status.output


def test_a_detached_job_outlives_a_worker_that_leaves(site, job, folder, undisturbed):
    cluster = site.cluster()
    driver = je.submit(job, scheduler=cluster.address, detach=True).driver
    cluster.worker_with(driver.pid).signal(signal.SIGTERM)
    je.status(folder, wait=True)
    assert_undisturbed(folder, undisturbed)


def test_a_driver_that_restarts_on_a_worker_without_the_folder_moves_on(
    site, far_site, job, undisturbed, monkeypatch
):
    cluster, folder = site.cluster(workers=1), "/proc/self/cwd/run"
    monkeypatch.chdir(site.folder)
    je.submit(job, folder, scheduler=cluster.address, detach=True)
    cluster.workers[0].signal(signal.SIGSTOP)
    far = cluster.add_worker(site=far_site)
    cluster.workers[0].kill()
    # The submitter and the first driver have connected, and now the restarted one does.
    until(lambda: cluster.scheduler.output.count("Receive client connection") == 3)
    near = cluster.add_worker()

    assert je.status(folder, wait=True).driver.pid == near.pid
    assert_undisturbed(folder, undisturbed)
    assert far.running
    assert not (far_site.folder / "run").exists()


def test_a_driver_that_is_cut_off_leaves_its_job_for_another(site, job, folder):
    cluster, ledger = site.cluster(workers=0), Ledger(read_job(job, None, {}))
    with Client(cluster.address, set_as_default=False) as client:
        cluster.scheduler.signal(signal.SIGKILL)
        with pytest.raises(ClusterError, match="scheduler was lost"):
            drive_detached(ledger, False, new_status(ledger.job, []), client, "tcp://node:1")
    status = latest_status(str(folder))
    assert status.state == "interrupted"  # `status --wait` would give up on a failed job
    assert "scheduler was lost" in status.error


def test_a_killed_client_is_resumed(site, job, folder, undisturbed):
    cluster = site.cluster(workers=1)
    client = submit_unfinished(site, job, "--scheduler", cluster.address)
    until_mid_fit(folder)
    client.kill()
    assert je.status(folder).state == "interrupted"

    again = site.jointembed("submit", job, DASK_SCHEDULER_ADDRESS=cluster.address)
    assert again.wait() == 0, again.output
    assert "[simulate] finished earlier" in again.output
    assert cluster.scheduler.output.count("Receive client connection") == 2
    assert_undisturbed(folder, undisturbed)


def test_a_job_moves_to_a_new_scheduler(site, job, folder, undisturbed):
    old = site.cluster(workers=1)
    client = submit_unfinished(site, job, "--scheduler", old.address)
    until_mid_fit(folder)
    old.scheduler.kill()
    (site.folder / "go").touch()
    assert client.wait() == 1
    assert "scheduler was lost" in client.output
    assert "Traceback" not in client.output
    assert "scheduler was lost" in je.status(folder).error

    je.submit(job, scheduler=site.cluster(workers=1).address)
    assert_undisturbed(folder, undisturbed)


def test_ctrl_c_leaves_no_process_and_a_job_that_resumes(site, job, folder, undisturbed):
    client = submit_unfinished(site, job, "--workers", 2)
    until_mid_fit(folder)
    family = psutil.Process(client.pid).children(recursive=True)
    os.killpg(client.pid, signal.SIGINT)
    assert client.wait() == 1
    assert len(family) >= 2
    assert not any(map(alive, family))
    assert "Traceback" not in client.output
    assert je.status(folder).state == "interrupted"

    je.submit(job)
    assert_undisturbed(folder, undisturbed)


def test_cancel_stops_a_detached_job_and_its_tasks(site, tmp_path, folder):
    job, cluster = write_job(tmp_path, ENDLESS), site.cluster(workers=1)
    je.submit(job, scheduler=cluster.address, detach=True)
    until(lambda: je.status(job).stages["regress"] == "running")
    cancel = site.jointembed("cancel", folder)
    assert cancel.wait() == 0
    assert "Job cancelled" in cancel.output
    with Client(cluster.address, set_as_default=False) as client:
        until(
            lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
        )
    assert sorted(je.status(job).results) == ["embed", "simulate"]
    assert not (folder / "regression.zarr").exists()


def test_a_job_detaches_without_a_scheduler(site, job, folder, undisturbed):
    submit = site.jointembed("submit", job, "--detach")
    assert submit.wait() == 0, submit.output
    assert je.status(folder, wait=True).driver.pid != submit.pid
    assert_undisturbed(folder, undisturbed)


def test_a_detached_jobs_error_is_in_its_status(site, tmp_path, folder):
    job = write_job(tmp_path, SMALL + '[regress]\ntarget = "trate"\n')
    je.submit(job, scheduler=site.cluster(1).address, detach=True)
    status = site.jointembed("status", folder, "--wait")
    assert status.wait() == 1
    assert "Job failed" in status.output
    assert "Did you mean 'trait'?" in status.output


def test_of_two_submissions_one_runs(site, job, folder, undisturbed):
    cluster = site.cluster(workers=0)
    both = [site.jointembed("submit", job, "--scheduler", cluster.address) for _ in range(2)]
    (loser,) = until(lambda: [each for each in both if not each.running])
    assert "already running" in loser.output
    (winner,) = set(both) - {loser}
    until(lambda: "Waiting for workers" in winner.output)
    until(lambda: "waiting for workers" in str(je.status(folder)))
    cluster.add_worker()
    assert winner.wait() == 0
    assert_undisturbed(folder, undisturbed)
