"""Clusters whose size changes: from zero, back to zero, and upwards between passes."""

import os
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from distributed import Client, Scheduler, SpecCluster
from distributed.deploy.spec import ProcessInterface

import jointembed as je
from jointembed import progress
from jointembed.cluster.dask_runner import DaskRunner
from jointembed.cluster.placement import runner_for
from jointembed.reduction import Rows
from jointembed.settings import ClusterSettings
from tests.cluster.processes import LOOPBACK, until
from tests.jobs.small import SMALL, write_job


class Worker(ProcessInterface):
    """`dask worker` in a process of its own, which Dask's `Adaptive` starts and ends."""

    def __init__(self, scheduler, name, site):
        super().__init__()
        own = ["--no-nanny", "--nthreads", 1, "--name", name, "--local-directory", site.folder]
        self.command = site.start("distributed.cli.dask_worker:main", scheduler, *LOOPBACK, *own)

    async def close(self):
        self.command.kill()
        await super().close()


@pytest.fixture
def adaptive(site):
    place = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    scheduler = {"cls": Scheduler, "options": place}
    with SpecCluster({}, scheduler, {"cls": Worker, "options": {"site": site}}) as cluster:
        cluster.adapt(minimum=0, maximum=2, interval="20ms", wait_count=2)
        yield cluster


def test_a_job_on_a_cluster_that_scales_from_zero(adaptive, site, tmp_path):
    job, workers = write_job(tmp_path, SMALL), adaptive.scheduler.workers
    undisturbed = je.embed(je.simulate_mreg(graphs=8, vertices=20), 2, workers=0)
    with Client(adaptive, set_as_default=False) as client:
        lost = []

        def lose_all_workers(activity, done, total):
            if activity == "pass 2" and not lost:
                lost.extend(site.commands)
                # `Adaptive` may ask for a worker of the same name before this one has been closed,
                # and so keep it.
                while any(command.running for command in lost):
                    adaptive.sync(adaptive.scale_down, list(adaptive.workers))

        with progress.listening(lose_all_workers):
            fit = je.embed(je.simulate_mreg(graphs=8, vertices=20), 2, client=client)
        np.testing.assert_allclose(fit["components"], undisturbed["components"], atol=1e-4)
        assert len(site.commands) > len(lost) > 0
        until(lambda: not workers)  # nothing of ours keeps one

    folder = je.submit(job, scheduler=adaptive.scheduler_address, detach=True).folder
    assert je.status(folder, wait=True).state == "finished"
    until(lambda: not workers)


def test_one_long_pass_makes_the_cluster_grow(adaptive, tmp_path):
    def meet_the_other(block):
        (tmp_path / f"{os.getpid()}.pid").touch()
        until(lambda: len(list(tmp_path.glob("*.pid"))) == 2, seconds=30)
        return Rows(block)

    adaptive.adapt(minimum=0, maximum=2, interval="20ms", target_duration="100ms")
    with (
        Client(adaptive, set_as_default=False) as client,
        runner_for(ClusterSettings(), client, False, []) as runner,
    ):
        one_pass = runner.map_reduce([partial(np.full, 1, i) for i in range(8)], 2**29, keep=False)
        assert one_pass(meet_the_other, [()] * 8, "meeting").values.tolist() == list(range(8))


def test_blocks_are_shared_out_again_when_the_cluster_grows(site):
    cluster = site.cluster(workers=1)
    with (
        Client(cluster.address, set_as_default=False) as client,
        closing(DaskRunner(client)) as runner,
    ):
        one_pass = runner.map_reduce([partial(np.full, 1, i) for i in range(4)], 32, keep=True)

        def visits():
            visit = lambda block: Rows(np.array([[block[0], os.getpid()]]))  # noqa: E731
            blocks, pids = one_pass(visit, [()] * 4, "visiting").values.T
            assert blocks.tolist() == [0, 1, 2, 3]
            return set(pids)

        assert visits() == {cluster.workers[0].pid}
        cluster.add_worker()
        until(lambda: runner.n_threads == 2)
        assert visits() == {worker.pid for worker in cluster.workers}
        until(lambda: sum(key[0].startswith("hold") for key in client.who_has()) == 2)
