"""The script of a Slurm job, run by a shell. `test_slurm.py` has sbatch read its directives."""

import os
import signal
import subprocess
import sys

import dask.config
import pytest
from distributed import Client

import jointembed as je
from jointembed.cluster.slurm_jobs import cluster_without_jobs
from jointembed.settings import SlurmSettings
from tests.cluster.processes import until
from tests.jobs.small import ODD_NAME, python_in

SETTINGS = SlurmSettings(cores=1, memory="1GB", host="127.0.0.1")


def test_paths_reach_the_worker_as_they_are(tmp_path, monkeypatch):
    logs = tmp_path / ODD_NAME / "logs"
    monkeypatch.setattr(sys, "executable", str(python_in(logs.parent)))
    with cluster_without_jobs(SETTINGS, str(logs)) as cluster:
        script = cluster.job_script().rstrip() + " --host 127.0.0.1 --no-nanny"
        with subprocess.Popen(["bash", "-c", script], cwd=tmp_path, start_new_session=True) as job:
            until(lambda: cluster.scheduler.workers or job.poll() is not None)
            assert job.poll() is None
            (address,) = cluster.scheduler.workers
            with Client(cluster, set_as_default=False) as client:
                pause = client.run(dask.config.get, "distributed.worker.memory.pause")
            os.killpg(job.pid, signal.SIGKILL)
    assert pause == {address: False}
    assert address.startswith("tls://")
    assert os.listdir(tmp_path) == [ODD_NAME]
    assert not os.listdir(logs)  # the key has gone


@pytest.mark.parametrize("name", ["a\nb", "a\\b"])
def test_a_folder_that_sbatch_cannot_name_is_refused(tmp_path, name):
    with (
        pytest.raises(je.InputError, match="Choose another output"),
        cluster_without_jobs(SETTINGS, str(tmp_path / name)),
    ):
        pass
