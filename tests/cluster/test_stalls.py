"""No wait is endless, and none that can still end is cut short."""

import os
import signal
import socket
import time
from contextlib import closing, contextmanager
from functools import partial

import dask.config
import numpy as np
import psutil
import pytest
from distributed import Client, get_worker

from jointembed import progress
from jointembed.cluster.dask_runner import DaskRunner
from jointembed.cluster.placement import runner_for
from jointembed.cluster.preflight import needs_of
from jointembed.cluster.roster import Roster
from jointembed.cluster.waiting import NO_WORKERS
from jointembed.errors import ClusterError, InputError
from jointembed.reduction import Rows
from jointembed.settings import ClusterSettings
from tests.cluster.processes import until

SMALL_WORKER = ("--name", "small", "--memory-limit", "600MB")


@pytest.fixture(autouse=True)
def impatient():
    with dask.config.set({"jointembed.stall-timeout": "500ms"}):
        yield


@contextmanager
def runner_on(cluster):
    with (
        Client(cluster.address, set_as_default=False) as client,
        closing(DaskRunner(client)) as runner,
    ):
        yield runner


def leaking_task(seconds=0.0):
    """A task that takes the worker named small over 80% of its memory, and gives its pid."""

    def leak(item):
        worker = get_worker()
        if worker.name == "small":
            worker.leaked = np.ones(max(1, 520 * 10**6 - psutil.Process().memory_info().rss), "u1")
            until(lambda: worker.status.name == "paused")
            time.sleep(seconds)
        return Rows(np.array([os.getpid()]))

    return leak


def test_a_paused_worker_may_finish_its_task_and_is_then_named(site):
    cluster = site.cluster(workers=0)
    small = cluster.add_worker(*SMALL_WORKER)
    message = r"No task has run.*\(small\) has paused, with .* a limit of 572.20 MiB.*memory limit"
    with runner_on(cluster) as runner:
        (result,) = runner.map(leaking_task(seconds=1.75), [0], "leaking")
        assert result.values == [small.pid]
        with pytest.raises(ClusterError, match=message):
            list(runner.map(abs, [1], "waiting"))


def test_a_paused_workers_tasks_go_to_another(site, monkeypatch):
    monkeypatch.setattr("jointembed.cluster.shares._TASK_BYTES", 1)
    cluster = site.cluster(workers=0)
    cluster.add_worker(*SMALL_WORKER)

    def add_a_worker(activity, done, total):
        if activity == NO_WORKERS and len(cluster.workers) == 1:
            # Dask itself moves a task only from a worker that has more tasks than threads.
            until(lambda: sum(map(len, runner.client.processing().values())) == 1)
            cluster.add_worker()
            until(lambda: runner.n_threads)

    with runner_on(cluster) as runner, progress.listening(add_a_worker):
        one_pass = runner.map_reduce([partial(np.zeros, 1)] * 2, 2, keep=False)
        pids = one_pass(leaking_task(), [()] * 2, "leaking").values.tolist()
    assert len(pids) == 2
    assert cluster.workers[1].pid in pids


def test_workers_are_awaited_until_the_schedulers_own_timeout(site, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT", "1500ms")
    with (
        runner_on(site.cluster(workers=0)) as runner,
        pytest.raises(ClusterError, match=r"no worker to run this for 1.50 s.*no-workers-timeout"),
    ):
        list(runner.map(abs, [1], "waiting"))


def test_a_scheduler_that_stops_answering(site):
    cluster = site.cluster(workers=0)
    with runner_on(cluster) as runner, dask.config.set({"jointembed.scheduler-timeout": "250ms"}):
        cluster.scheduler.signal(signal.SIGSTOP)  # its kernel keeps the connections open
        with pytest.raises(ClusterError, match="scheduler has not answered"):
            list(runner.map(abs, [1], "waiting"))
        cluster.scheduler.signal(signal.SIGCONT)


def test_a_worker_that_the_scheduler_cannot_connect_to(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "100ms")
        cluster = site.cluster(workers=0)
    message = "the scheduler cannot connect to it"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        addresses = ["--listen-address", "tcp://127.0.0.1:0", "--contact-address"]
        addresses.append(f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        quiet = ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        own = [cluster.address, *addresses, *quiet, "--local-directory", site.folder]
        site.start("distributed.cli.dask_worker:main", *own)
        with Client(cluster.address, set_as_default=False) as client:
            with (
                pytest.raises(ClusterError, match=message),
                runner_for(ClusterSettings(), client, False, []),
            ):
                pass
            # As if it had joined after the checks: it runs the task, and cannot deliver.
            with needs_of([], [], []) as needs, pytest.raises(ClusterError, match=message):
                list(DaskRunner(client, Roster(client, needs)).map(abs, [1], "fetching"))


def test_a_timeout_that_is_no_time(client):
    with (
        dask.config.set({"jointembed.stall-timeout": "soon"}),
        pytest.raises(InputError, match="Give a time"),
    ):
        list(DaskRunner(client).map(abs, [1], "waiting"))
