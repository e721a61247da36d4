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
    "distributed.comm.require-encryption": False,  # the user may have set it for another cluster
}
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
def local_scheduler(workers: int, memory_bytes: int) -> Iterator[str]:
    """The address of a scheduler on loopback, whose workers have all started."""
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
            if not (address := host.stdout.readline().decode().strip()):
                log.seek(0)
                cause = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise ClusterError(f"Local workers could not start ({cause}). Try --workers 0.")
            yield address
        finally:
            _end(host)


def _end(host: subprocess.Popen) -> None:
    family = []
    with suppress(psutil.Error):
        family = psutil.Process(host.pid).children(recursive=True)
    assert host.stdin
    host.stdin.close()
    host.wait()
    deadline = time.monotonic() + 2
    for process in family:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
            process.kill()


def _host(workers: int, memory_limit: int, scratch: str) -> None:
    # The pipes are ours alone. On Windows, a read of standard input blocks its other users.
    from_driver, answer = os.dup(0), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def end_with_the_driver() -> None:
        os.read(from_driver, 1)
        shutil.rmtree(scratch, ignore_errors=True)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGTERM)
        os._exit(0)  # Dask's workers also end by themselves when their parent has

    Thread(target=end_with_the_driver, daemon=True).start()
    method = "forkserver" if sys.platform == "linux" else "spawn"
    if method == "forkserver":
        from multiprocessing import forkserver

        multiprocessing.set_forkserver_preload(_PRELOADED)
        forkserver.ensure_running()  # it imports while we do

    import dask.config
    from distributed import LocalCluster

    dask.config.set({**_CONFIG, "distributed.worker.multiprocessing-method": method})
    dask.config.set({"temporary-directory": scratch})
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        dashboard=False,
    ) as cluster:
        print(cluster.scheduler_address, file=answer, flush=True)
        Event().wait()


if __name__ == "__main__":
    _host(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
