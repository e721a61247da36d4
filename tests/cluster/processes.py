"""Real schedulers, workers and commands on loopback, to be killed at will.

Each is forked from a server that has imported the libraries, which saves seconds a process.
"""

import contextlib
import json
import multiprocessing
import os
import signal
import threading
import time
from multiprocessing import forkserver
from pathlib import Path
from pkgutil import resolve_name

import dask.config
import psutil

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PRELOADED = [
    "distributed.cli.dask_scheduler",
    "distributed.cli.dask_worker",
    "jointembed.cli.commands",
    "jointembed.cluster.detaching",
    "jointembed.cluster.dask_runner",
    "jointembed.job",
    "s3fs",
    "tests.cluster.warm",
]


def forking():
    """The context whose processes are forked from the server."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    with contextlib.chdir(Path(__file__).parents[2]):  # where it finds `tests`
        forkserver.ensure_running()
    return context


def until(condition, seconds=120, pause=0.01):
    """The condition's first true value. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Command:
    """A command-line program in a process group of its own, as a shell would start it."""

    def __init__(self, main, arguments, log, environment):
        self.log = Path(log)
        self.log.touch()
        call = (main, list(map(str, arguments)), self.log, {**os.environ, **environment})
        self._process = forking().Process(target=_run, args=call, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def output(self):
        return self.log.read_text()

    @property
    def running(self):
        return self._process.is_alive()

    def wait(self):
        until(lambda: not self.running)
        return self._process.exitcode

    def signal(self, number):
        if self.running:
            os.kill(self.pid, number)

    def kill(self):
        self._process.kill()
        self._process.join()


def _run(main, arguments, log, environment):
    os.setsid()
    os.chdir(log.parent)
    os.environ.clear()
    os.environ.update(environment)
    with open(log, "a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    dask.config.refresh()
    resolve_name(main)(arguments)


def _end_with_parent():
    multiprocessing.parent_process().join()
    os._exit(1)


class Site:
    """Starts processes with their logs in `folder`, and ends whichever are left at the close."""

    def __init__(self, folder):
        self.folder, self.commands = Path(folder), []

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for command in self.commands:
            command.kill()

    def start(self, main, *arguments, **environment):
        log = self.folder / f"process-{len(self.commands)}.log"
        self.commands.append(Command(main, arguments, log, environment))
        return self.commands[-1]

    def jointembed(self, *arguments, **environment):
        return self.start("jointembed.cli:main", *arguments, **environment)

    def cluster(self, workers=2, options=()):
        return Cluster(self, workers, options)


class Cluster:
    """`dask scheduler` and `dask worker`, as started by hand."""

    def __init__(self, site, workers, options):
        self.site, self.options, self.workers = site, options, []
        self.file = site.folder / f"scheduler-{len(site.commands)}.json"
        own = [*LOOPBACK, *options, "--port", 0, "--scheduler-file", self.file]
        self.scheduler = site.start("distributed.cli.dask_scheduler:main", *own)
        until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]
        for _ in range(workers):
            self.add_worker()

    def worker_arguments(self, *options):
        own = ["--no-nanny", "--nthreads", "1", "--local-directory", str(self.site.folder)]
        return [self.address, *LOOPBACK, *own, *map(str, (*self.options, *options))]

    def add_worker(self, *options, site=None, **environment):
        """A worker of another `site` has that one's folder as its working directory."""
        arguments = self.worker_arguments(*options)
        worker = (site or self.site).start(
            "distributed.cli.dask_worker:main", *arguments, **environment
        )
        until(lambda: "Registered to" in worker.output)
        self.workers.append(worker)
        return worker

    def worker_with(self, pid):
        return next(worker for worker in self.workers if worker.pid == pid)
