"""Jobs on a real Slurm, started here on one host. As root, with Debian's `slurm-wlm` installed:

pytest -m slurm
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import jointembed as je
from tests.cluster.processes import until
from tests.conftest import ROOT
from tests.jobs.small import ODD_NAME, SMALL, assert_undisturbed, python_in, write_job

pytestmark = pytest.mark.slurm

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={home}/munge.socket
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


@pytest.fixture(scope="module", autouse=True)
def slurm():
    host = socket.gethostname().partition(".")[0]
    assert shutil.which("slurmctld"), "install slurm-wlm"
    assert socket.gethostbyname(host).startswith("127."), "Slurm would listen beyond loopback"
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)  # munged insists
        settings = CONFIGURATION.format(host=host, home=home, ports=[free_port(), free_port()])
        (home / "slurm.conf").write_text(settings)
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command))
            stack.callback(daemon.terminate)

        subprocess.run(["mungekey", "--keyfile", home / "munge.key"], check=True)
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={home}/munge.socket", *files)
        until((home / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        until(lambda: output_of("sinfo", "--noheader", "--format=%T") == "idle")
        yield


def queue_is_empty():
    return not output_of("squeue", "--noheader")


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
