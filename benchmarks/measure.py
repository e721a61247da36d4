"""Clocks and memory gauges."""

import multiprocessing
import subprocess
import threading
import time
from collections import namedtuple
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress

import psutil

from jointembed.cluster.placement import client_for
from jointembed.settings import ClusterSettings

Setup = namedtuple("Setup", "data scratch graspologic pykeen")


def timed(function):
    """Seconds taken, and the result."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def best_of(repeats, function):
    """The quickest of several runs: other load on the machine only ever adds time."""
    return min((timed(function) for _ in range(repeats)), key=lambda run: run[0])


def in_new_process(function, *arguments):
    """So that memory, caches and thread pools owe nothing to earlier work."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def peak_memory(pid=None):
    """Gives a dict that ends with the most MB resident in a process, and with its children."""
    process, done = psutil.Process(pid), threading.Event()
    peak = {"own": 0.0, "all": 0.0}

    def watch():
        while not done.wait(0.05):
            with suppress(psutil.Error):
                own = process.memory_info().rss
                rest = sum(child.memory_info().rss for child in process.children(recursive=True))
                peak["own"] = max(peak["own"], own / 1e6)
                peak["all"] = max(peak["all"], (own + rest) / 1e6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def run_command(*command):
    """A whole process: its seconds, its peak MB and what it printed."""
    start = time.perf_counter()
    with (
        subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process,
        peak_memory(process.pid) as peak,
    ):
        printed = process.communicate()[0]
        seconds = time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return seconds, peak["all"], printed


def local_workers(count, memory_limit=None):
    """A client of the workers that `--workers` starts."""
    return client_for(ClusterSettings(workers=count, memory_limit=memory_limit), None)


@contextmanager
def dask_workers(count, memory_limit, processes=True):
    """A client of single-threaded workers on loopback, with Dask's own defaults."""
    from distributed import Client, LocalCluster

    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    size = {"n_workers": count, "threads_per_worker": 1, "memory_limit": memory_limit}
    with LocalCluster(processes=processes, **place, **size) as cluster, Client(cluster) as client:
        yield client
