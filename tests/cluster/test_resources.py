"""What a process takes: no more than its allocation, and no more with each fit."""

import gc
import json
import os
import sys
import threading
import weakref

import psutil
import pytest

import jointembed as je
from jointembed.cluster.placement import client_for, runner_for
from jointembed.cluster.resources import usable_cores, usable_memory
from jointembed.graphs.preparation import Preparation
from jointembed.settings import ClusterSettings
from tests.cluster.processes import until

GIB = 2**30


def print_sizes(arguments):
    """Runs in a process of its own, under the limit that Slurm and some containers set."""
    import resource

    resource.setrlimit(resource.RLIMIT_RSS, (GIB, GIB))
    with runner_for(ClusterSettings(), None, False, []) as runner:
        print(json.dumps([runner.can_hold(GIB // 4), runner.can_hold(GIB // 2)]), flush=True)
    je.simulate_mreg(graphs=2, output="g.zarr", workers=5)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_RSS")
def test_a_memory_limit_that_dask_knows(site):
    process = site.start("tests.cluster.test_resources:print_sizes")
    assert process.wait() == 1
    assert process.output.startswith("[true, false]")
    assert "has memory for 4 workers, not 5" in process.output


@pytest.mark.parametrize(
    ("variables", "cores", "memory"),
    [
        ({"CPUS_PER_TASK": "1", "CPUS_ON_NODE": "8", "MEM_PER_NODE": "1024"}, 1, GIB),
        ({"CPUS_ON_NODE": "1", "MEM_PER_CPU": "512"}, 1, GIB // 2),
        ({"CPUS_ON_NODE": "4096", "MEM_PER_NODE": "0"}, None, None),
    ],
)
def test_slurms_variables(monkeypatch, variables, cores, memory):
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    expected = cores or usable_cores(), memory or usable_memory()
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    with runner_for(ClusterSettings(), None, False, []) as runner:
        assert (runner.n_threads, usable_memory()) == expected


def test_local_workers_fill_the_allocation_and_leave_nothing(monkeypatch):
    def in_use():
        process = psutil.Process()
        return {*process.children(), *(file.path for file in process.open_files())}

    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "3072")
    threads, before = set(threading.enumerate()), in_use()
    with client_for(ClusterSettings(), None, large=True) as client:
        workers = client.scheduler_info()["workers"].values()
        assert [worker["memory_limit"] for worker in workers] == [3 * GIB]
    assert in_use() <= before
    # Dask has one pool for the whole process, whose threads stay.
    until(lambda: all("Offload" in each.name for each in set(threading.enumerate()) - threads))


def test_fits_on_a_client_leave_nothing_on_it(client):
    def on_workers(function):
        return set().union(*client.run(lambda dask_worker: set(function(dask_worker))).values())

    def spans_after_a_fit():
        je.embed(graphs, 2, client=client)
        until(lambda: on_workers(lambda worker: worker.data) <= data)
        return on_workers(lambda worker: (k[1] for k in worker.digests_total if k[0] == "execute"))

    graphs = je.simulate_mreg(graphs=8, vertices=20, chunk_size=2)
    data = on_workers(lambda worker: worker.data)
    spans, threads = spans_after_a_fit(), set(threading.enumerate())
    assert spans_after_a_fit() == spans
    until(lambda: all("Offload" in each.name for each in set(threading.enumerate()) - threads))


def test_a_fit_in_this_process_needs_no_garbage_collection():
    graphs = je.simulate_mreg(graphs=40, vertices=40, chunk_size=10)
    threads = set(threading.enumerate())
    gc.disable()
    try:
        preparation = Preparation().centred(graphs.passes())
        preparation(graphs.source(0, 2)())
        mean = weakref.ref(preparation.mean.weights)
        del preparation
        assert mean() is None
        je.embed(graphs, 1, workers=0)
    finally:
        gc.enable()
    assert set(threading.enumerate()) <= threads
