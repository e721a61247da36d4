"""Passes and maps on real workers, and the workers that we start."""

import os
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

import dask.config
import numpy as np
import psutil
import pytest

from jointembed import progress
from jointembed.cluster.dask_runner import DaskRunner
from jointembed.cluster.placement import runner_for
from jointembed.errors import ClusterError
from jointembed.reduction import ByGraph
from jointembed.runner import LocalRunner, Shared, Task, in_order
from jointembed.settings import ClusterSettings
from tests.cluster.processes import alive, until

SCRIPT = """
import os, sys
import jointembed as je

print("started")
before = dict(os.environ)
fit = je.embed(je.simulate_mreg(graphs=8, vertices=20), 1, workers=2)
print(fit.sizes["graph"], [k for k in os.environ if "THREADS" in k and k not in before], flush=True)
"""


class Both(NamedTuple):
    total: np.ndarray
    rows: ByGraph


def test_a_tree_of_tasks_sums_in_a_fixed_order(client, tmp_path, monkeypatch):
    monkeypatch.setattr("jointembed.cluster.shares._TASK_BYTES", 1)
    values = np.random.default_rng(0).standard_normal(40) * 10.0 ** np.arange(-20, 20)

    def load(index):
        with open(tmp_path / "loads", "a") as log:
            log.write(".")
        return values[index : index + 1]

    def visit(block, delay):
        time.sleep(delay)
        return Both(block, block)

    one_pass = DaskRunner(client).map_reduce([partial(load, i) for i in range(40)], 40, keep=True)
    delays = np.random.default_rng(1).random((3, 40, 1)) / 200
    results = [one_pass(visit, list(map(tuple, each)), "summing") for each in delays]
    assert len({result.total.tobytes() for result in results}) == 1
    assert results[0].total == pytest.approx(values.sum())
    np.testing.assert_array_equal(results[0].rows, values)
    assert (tmp_path / "loads").read_text() == "." * 40  # held between passes


def test_a_long_map_keeps_its_order(client):
    items = [b"bytes", "text", ("a", 1), *range(100)]
    assert list(DaskRunner(client).map(lambda item: item, items, "echoing")) == items


@pytest.mark.parametrize("where", ["threads", "workers"])
def test_running_tasks_stop_when_their_caller_does(where, client, tmp_path):
    def endless(name):
        (tmp_path / name).touch()
        try:
            while True:
                progress.report("spinning", 0, 0)
                time.sleep(0.01)
        finally:
            (tmp_path / name).unlink()

    def interrupt(*report):
        if (tmp_path / "a").exists():
            raise KeyboardInterrupt

    given = client if where == "workers" else LocalRunner(2)
    with (
        pytest.raises(KeyboardInterrupt),
        runner_for(ClusterSettings(), given, False, []) as runner,
        progress.listening(interrupt),
    ):
        list(runner.map(endless, ["a", "b"], "waiting"))
    until(lambda: not any(tmp_path.iterdir()))


def greeting(address, context):
    """Dask's first byte to a new TLS connection, or none if it refuses that."""
    host, port = address.removeprefix("tls://").split(":")
    with (
        socket.create_connection((host, int(port))) as plain,
        suppress(ssl.SSLError, ConnectionError),
        context.wrap_socket(plain) as encrypted,
    ):
        return encrypted.recv(1)
    return b""


def assert_only_our_key_connects(client):
    ours = client.security.get_connection_args("client")["ssl_context"]
    keyless = ssl.create_default_context(cafile=client.security.tls_ca_file)
    keyless.check_hostname = False
    keyless.verify_flags = ours.verify_flags
    addresses = [client.scheduler.address]
    for address, worker in client.scheduler_info()["workers"].items():
        addresses += [address, worker["nanny"]]
    for address in addresses:
        assert greeting(address, ours)
        assert not greeting(address, keyless)
    assert os.stat(os.path.dirname(client.security.tls_client_key)).st_mode & 0o077 == 0


def test_local_workers_are_private_and_survive_a_deadly_task_or_result():
    class DeadlyToSend:
        def __init__(self, item):
            pass

        def __reduce__(self):
            os._exit(1)

    others = set(psutil.Process().children(recursive=True))
    with runner_for(ClusterSettings(workers=2, memory_limit="1GB"), None, False, []) as runner:
        family = set(psutil.Process().children(recursive=True)) - others
        sockets = [each for process in family for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        assert_only_our_key_connects(runner.client)
        impatient = {
            "jointembed.stall-timeout": "250ms",
            "distributed.scheduler.allowed-failures": 1,
        }
        with (
            dask.config.set(impatient),
            pytest.raises(
                ClusterError, match=r"One result was lost with 2 workers in turn.*memory"
            ),
        ):
            list(runner.map(DeadlyToSend, [1], "sending"))
        with pytest.raises(ClusterError, match=r"One task ended 4 workers in turn.*memory"):
            list(runner.map(os._exit, [1], "dying"))
        assert list(runner.map(os.getenv, ["OPENBLAS_NUM_THREADS"], "asking")) == ["1"]
    assert not any(map(alive, family))


def test_local_workers_end_when_their_driver_is_killed(site):
    large = ["--graphs", 10**5, "--vertices", 200, "--workers", 2]
    driver = site.jointembed("simulate", "mreg", "-o", "g.zarr", *large)
    until(lambda: list(site.folder.glob(".g.zarr.*/weights/c")))
    family = psutil.Process(driver.pid).children(recursive=True)
    driver.kill()
    assert len(family) >= 2
    until(lambda: not any(map(alive, family)))


def test_a_script_needs_no_main_guard_and_keeps_its_environment(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "started\n8 []\n", done.stderr


def test_a_shared_value_reaches_every_worker_whatever_tasks_do_to_it(client):
    """Tasks fill a value's caches, and such a value may no longer be fit to be pickled."""

    def lock_up(value):
        value.setdefault("lock", threading.Lock())

    with closing(DaskRunner(client)) as runner:
        shared = Shared.value({})
        in_order(runner, [Task(lock_up, shared)], "locking")
        [future] = runner._submitter._shared.values()
        client.replicate([future])
        assert len(client.who_has([future])[future.key]) == 2
