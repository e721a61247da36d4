"""Jobs on two real Slurm clusters, started here on one host.

As root, with Debian's `slurm-wlm`, `slurmdbd` and `mariadb-server` installed: pytest -m slurm
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import jointembed as je
from jointembed import progress
from jointembed.cluster.waiting import NO_WORKERS
from tests.cluster.processes import until
from tests.conftest import ROOT
from tests.jobs.small import ODD_NAME, SMALL, assert_undisturbed, python_in, write_job

pytestmark = pytest.mark.slurm

CONFIGURATION = """
ClusterName={name}
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={munge}
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={accounting_port}
AccountingStoragePass={munge}
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=normal Nodes={host} Default=YES State=UP
PartitionName=hidden Nodes={host} Hidden=YES State=UP
"""
# Slurm finds other clusters through its accounting database.
ACCOUNTING = """
AuthInfo=socket={munge}
DbdHost={host}
DbdAddr=127.0.0.1
DbdPort={port}
PidFile={home}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
StorageUser=slurm
StoragePass={password}
"""
CLUSTER = """
[cluster.slurm]
jobs = 2
cores = 1
memory = "1GB"
walltime = "00:10:00"
interface = "lo"
"""


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start_accounting(start, home, host, munge):
    """Returns slurmdbd's port."""
    port, database_port, password = free_port(), free_port(), secrets.token_hex()
    database = ["--no-defaults", f"--datadir={home}/database", "--user=root"]
    subprocess.run(["mariadb-install-db", *database], check=True, capture_output=True)
    socket_file = f"--socket={home}/database.socket"
    start("mariadbd", *database, socket_file, "--bind-address=127.0.0.1", f"--port={database_port}")
    grant = f"GRANT ALL ON *.* TO slurm@localhost IDENTIFIED BY '{password}'; SELECT 1"
    until(lambda: output_of("mariadb", "--no-defaults", socket_file, "-e", grant), pause=0.2)
    ports = {"port": port, "database_port": database_port}
    settings = ACCOUNTING.format(host=host, home=home, munge=munge, password=password, **ports)
    (home / "slurmdbd.conf").touch(0o600)
    (home / "slurmdbd.conf").write_text(settings)
    start("slurmdbd", "-D")
    until(lambda: accepts_connections(port))
    return port


def accepts_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module", autouse=True)
def slurm():
    """The clusters "other" and "test", of which the second is this machine's own."""
    host = socket.gethostname().partition(".")[0]
    assert shutil.which("slurmctld"), "install slurm-wlm"
    assert shutil.which("slurmdbd"), "install slurmdbd and mariadb-server"
    assert socket.gethostbyname(host).startswith("127."), "Slurm would listen beyond loopback"
    with ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        top.chmod(0o755)  # munged insists
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command))
            stack.callback(daemon.terminate)

        munge = top / "munge.socket"
        subprocess.run(["mungekey", "--keyfile", top / "munge.key"], check=True)
        files = [f"--{kind}-file={top}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={munge}", *files)
        until(munge.exists)
        patch.setenv("SLURM_CONF", str(top / "slurm.conf"))  # slurmdbd looks beside this
        shared = {"host": host, "munge": munge}
        shared["accounting_port"] = start_accounting(start, top, host, munge)
        for name in ("other", "test"):
            home, ports = top / name, [free_port(), free_port()]
            home.mkdir()
            settings = CONFIGURATION.format(name=name, home=home, ports=ports, **shared)
            (home / "slurm.conf").write_text(settings)
            (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
            patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
            start("slurmctld", "-D")
            start("slurmd", "-D")
            until(lambda: output_of("sinfo", "--noheader", "--format=%T") == "idle")
        yield


def queue_is_empty(*options):
    return not any(map(str.isdigit, output_of("squeue", "--format=%i", *options).split()))


def wait_in_the_queue(job, monkeypatch):
    """Submit, let Slurm be asked a few times whether the jobs have ended, and press Ctrl-C."""
    monkeypatch.setattr("jointembed.cluster.slurm._SECONDS_BETWEEN_QUERIES", 0)
    reports = []

    def interrupt(activity, done, total):
        reports.append(activity)
        if reports.count(NO_WORKERS) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        je.submit(job)


def test_jobs_are_followed_and_cancelled_on_their_own_cluster(tmp_path, monkeypatch):
    job = write_job(tmp_path, CLUSTER + 'directives = ["--hold", "--clusters=other"]' + SMALL)
    wait_in_the_queue(job, monkeypatch)
    until(lambda: queue_is_empty("--clusters=other"), seconds=20)
    assert not queue_is_empty("--clusters=other", "--states=CANCELLED")


def test_jobs_that_squeue_hides_have_not_ended(tmp_path, monkeypatch):
    # Slurm hides nothing from root, so these commands run as another user.
    (tmp_path / "bin").mkdir()
    for name in ("sbatch", "squeue"):
        as_nobody = (
            f"exec setpriv --reuid=nobody --regid=nogroup --clear-groups {shutil.which(name)}"
        )
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\n{as_nobody} "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    job = write_job(tmp_path, CLUSTER + 'queue = "hidden"\ndirectives = ["--hold"]' + SMALL)
    wait_in_the_queue(job, monkeypatch)


def test_workers_start_and_stop_with_the_job(tmp_path, undisturbed):
    folder, job = tmp_path / ODD_NAME / "run", write_job(tmp_path, CLUSTER + SMALL)
    command = [python_in(folder.parent), "-m", "jointembed", "submit", job, "-o", folder]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_undisturbed(folder, undisturbed)
    logs = "".join(path.read_text() for path in folder.glob(".job/logs/*.err"))
    assert logs.count("Registered to:") == 2
    assert "tls://127.0.0.1" in logs
    until(queue_is_empty)


def test_cancelling_a_detached_job_frees_its_nodes(cli, tmp_path, folder):
    cli("submit", write_job(tmp_path, CLUSTER + 'directives = ["--hold"]' + SMALL), "--detach")
    until(lambda: je.status(folder).progress == "waiting for workers")
    assert not queue_is_empty()
    assert je.cancel(folder).state == "cancelled"
    until(queue_is_empty)


def test_slurms_refusal_is_passed_on(cli, tmp_path):
    done = cli("submit", write_job(tmp_path, CLUSTER + 'queue = "absent"' + SMALL), fails=True)
    assert "Invalid partition name" in done.stderr


def test_jobs_that_end_without_workers_end_the_wait(cli, tmp_path):
    done = cli("submit", write_job(tmp_path, CLUSTER + 'prologue = ["exit 1"]' + SMALL), fails=True)
    assert "The Slurm jobs have all ended" in done.stderr


def test_an_allocation_gives_the_cores_and_memory():
    program = "from jointembed.cluster.resources import *; print(usable_cores(), usable_memory())"
    found = output_of("srun", "--cpus-per-task=1", "--mem=600M", sys.executable, "-c", program)
    assert found == f"1 {600 * 2**20}"


def test_the_driver_can_be_a_slurm_job_too(tmp_path, undisturbed):
    (tmp_path / ODD_NAME).mkdir()
    job, folder = (
        write_job(tmp_path / ODD_NAME, CLUSTER + SMALL),
        tmp_path / ODD_NAME / "results/job",
    )
    script = ROOT / "deploy/slurm/driver.sbatch"
    small = ["--cpus-per-task=1", "--mem=1G"]
    subprocess.run(["sbatch", "--wait", *small, script, job], cwd=tmp_path, check=True)
    assert_undisturbed(folder, undisturbed)
