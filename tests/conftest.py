import contextlib
import logging
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import dask.config
import pytest
from click.testing import CliRunner
from hypothesis import settings

from jointembed.cli import main
from tests.cluster.processes import forking
from tests.store.server import Gateway, serving

settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent
# A cluster that idles through the whole session would spend a minute on watching itself.
AT_REST = {
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.memory.monitor-interval": "10s",
    "distributed.worker.profile.enabled": False,
}


@pytest.fixture(scope="session")
def client():
    """Two real worker processes."""
    from distributed import Client, LocalCluster

    forking()
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver", **AT_REST}):
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, **place)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def cli(tmp_path):
    """Runs the real command line in this process, and checks that it succeeds or fails cleanly."""

    def run(*arguments, fails=False):
        logger, on_kill = logging.getLogger("jointembed"), signal.getsignal(signal.SIGTERM)
        with contextlib.chdir(tmp_path), warnings.catch_warnings(action="always"):
            done = CliRunner().invoke(
                main, list(map(str, arguments)), prog_name="jointembed", catch_exceptions=False
            )
        # What the command sets for the rest of its process.
        logger.handlers, logger.propagate = [], True
        signal.signal(signal.SIGTERM, on_kill)
        assert (done.exit_code != 0) == fails, done.output
        return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)

    return run


@pytest.fixture
def cli_process(tmp_path):
    """Like `cli`, in a new process: for what depends on its start, its end or its environment."""

    def run(*arguments, fails=False):
        command = [sys.executable, "-m", "jointembed", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def _gateway():
    return Gateway()


@pytest.fixture
def gateway(s3, _gateway):
    yield _gateway
    _gateway.answer = None


@pytest.fixture(scope="session")
def s3(tmp_path_factory, _gateway):
    """The URL of a bucket on moto's server, for this process and those it starts from now on."""
    with serving(_gateway, tmp_path_factory.mktemp("aws")) as bucket:
        yield bucket
