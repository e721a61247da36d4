"""Worker processes on this machine.

They and their scheduler belong to a host process, which ends them all when its standard input
closes. So they never outlive the driver, however it dies; they do not import the user's script
again; and Dask changes nothing in the user's environment.
"""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

import psutil

from jointembed.errors import ClusterError

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Imported once, before the workers are forked.
_PRELOADED = ["jointembed.cluster.tasks", "jointembed.store.collections", "scipy.linalg"]
_CONFIG = {
    # A worker that pauses with nothing to spill would wait for ever.
    "distributed.worker.memory.pause": False,
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# A worker that dies is back within seconds. With none for this long, its nanny has gone too.
_NO_WORKERS_TIMEOUT = "1 minute"
# For workers to end by themselves. Longer kills fewer, and holds up the command's end for more.
_EXIT_SECONDS = 2
# Popen's options for a process that neither Ctrl-C nor the closing of our terminal reaches.
OWN_SESSION: dict[str, Any]
if sys.platform == "win32":
    OWN_SESSION = {
        "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    }
else:
    OWN_SESSION = {"start_new_session": True}


def child_environment() -> dict[str, str]:
    """For a Python process that must find the modules that this one finds."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


@contextmanager
def local_scheduler(workers: int, memory_bytes: int) -> Iterator[tuple[str, str]]:
    """The address of a scheduler on loopback, whose workers have all started, and its key's folder.

    Each worker has one thread, and `memory_bytes` of memory. Other users of this machine can reach
    loopback too, so all connections need a TLS key that only this user can read.
    """
    command = [sys.executable, "-P", "-m", __name__, str(workers), str(memory_bytes)]
    with (
        # The host removes it too, but Windows keeps the files that workers still have open.
        tempfile.TemporaryDirectory(prefix="jointembed-", ignore_cleanup_errors=True) as scratch,
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [*command, scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=child_environment() | _ONE_THREAD,
            **OWN_SESSION,  # Ctrl-C is for the driver alone
        ) as host,
    ):
        try:
            assert host.stdout
            address = host.stdout.readline().decode().strip()
            if not address:
                log.seek(0)
                last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise ClusterError(f"Local workers could not start ({last_line}). Try --workers 0.")
            yield address, scratch
        finally:
            _stop_host(host)


def _stop_host(host: subprocess.Popen) -> None:
    """Tell the host to end, and kill it and any of its descendants that do not."""
    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(host.pid).children(recursive=True)
    assert host.stdin
    host.stdin.close()
    try:
        host.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        host.kill()
    deadline = time.monotonic() + _EXIT_SECONDS
    for process in descendants:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
            process.kill()


def _host(workers: int, memory_limit: int, scratch: str) -> None:
    """The host process: start the cluster, tell the driver its address, and wait to be ended."""
    # The pipes are ours alone. On Windows, a read of standard input blocks its other users.
    from_driver = os.dup(0)
    to_driver = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # standard input is empty from here on
    os.dup2(2, 1)  # and standard output goes to the log

    def end_with_the_driver() -> None:
        os.read(from_driver, 1)  # the driver writes nothing, so this returns when the pipe closes
        shutil.rmtree(scratch, ignore_errors=True)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGTERM)  # the host's own process group
        os._exit(0)  # Dask's workers also end by themselves when their parent has

    Thread(target=end_with_the_driver, daemon=True).start()
    method = "forkserver" if sys.platform == "linux" else "spawn"
    if method == "forkserver":
        from multiprocessing import forkserver  # only where the platform has it

        multiprocessing.set_forkserver_preload(_PRELOADED)
        forkserver.ensure_running()  # it imports while we do

    # These are slow to import, and the driver, which imports this module too, may not need them.
    import dask.config
    from distributed import LocalCluster

    from jointembed.cluster.tls import write_new_key

    dask.config.set({**_CONFIG, "distributed.worker.multiprocessing-method": method})
    dask.config.set({"temporary-directory": scratch})
    timeout_key = "distributed.scheduler.no-workers-timeout"
    dask.config.set({timeout_key: dask.config.get(timeout_key) or _NO_WORKERS_TIMEOUT})
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        protocol="tls://",
        security=write_new_key(scratch),
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        dashboard=False,
    ) as cluster:
        print(cluster.scheduler_address, file=to_driver, flush=True)
        Event().wait()  # for ever


if __name__ == "__main__":
    _host(workers=int(sys.argv[1]), memory_limit=int(sys.argv[2]), scratch=sys.argv[3])
