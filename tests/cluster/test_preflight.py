"""A worker that cannot do the work is named, and lives on."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask.config
import numpy as np
import pytest
from distributed import Client

import jointembed as je
from jointembed.cluster.placement import runner_for
from jointembed.errors import ClusterError
from jointembed.reduction import Rows
from jointembed.settings import ClusterSettings
from tests.cluster.processes import until

SMALL = {"graphs": 8, "vertices": 20}


@contextmanager
def worker_with_other_code(cluster, folder):
    """A worker in a fresh interpreter that finds `folder` first."""
    command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker"]
    command += cluster.worker_arguments("--name", "odd")
    with subprocess.Popen(command, env={**os.environ, "PYTHONPATH": str(folder)}) as worker:
        try:
            until(lambda: "name: odd" in cluster.scheduler.output)
            yield worker
        finally:
            worker.kill()


def test_a_worker_without_this_jointembed(site, tmp_path):
    package, cluster = tmp_path / "other/jointembed", site.cluster(workers=1)
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("raise ModuleNotFoundError('No module named jointembed')")
    place = {"scheduler": cluster.address, "output": tmp_path / "g.zarr"}
    with (
        runner_for(ClusterSettings(scheduler=cluster.address), None, False, []) as earlier,
        worker_with_other_code(cluster, package.parent) as worker,
    ):
        with pytest.raises(ClusterError, match=r"\(odd\) cannot run this: No module named"):
            je.simulate_mreg(**SMALL, **place)

        shutil.copytree(Path(je.__file__).parent, package, dirs_exist_ok=True)
        (package / "runner.py").write_text("# one commit later")
        with pytest.raises(ClusterError, match=r"\(odd\).*holds other code"):
            je.simulate_mreg(**SMALL, **place)
        assert not place["output"].exists()

        # It joined after this runner's checks.
        cluster.workers[0].kill()
        with (
            dask.config.set({"jointembed.stall-timeout": "100ms"}),
            pytest.raises(ClusterError, match=r"\(odd\).*holds other code.*No other worker"),
        ):
            list(earlier.map(abs, [1], "trying"))
        with Client(cluster.address, set_as_default=False) as client:
            assert client.submit(os.getpid).result() == worker.pid


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_with_another_disk(site, tmp_path, monkeypatch):
    # /proc/self/cwd is one path that leads to different folders in different processes.
    cluster, here = site.cluster(workers=0), "/proc/self/cwd"
    cluster.add_worker("--name", "far")
    (tmp_path / "driver").mkdir()
    monkeypatch.chdir(tmp_path / "driver")
    je.simulate_mreg(**SMALL, output="g.zarr")
    with pytest.raises(ClusterError, match=rf"\(far\) cannot see {here}/g.zarr"):
        je.embed(f"{here}/g.zarr", 2, scheduler=cluster.address)

    je.simulate_mreg(**SMALL, output=tmp_path / "g.zarr", seed=1)
    with pytest.raises(ClusterError, match=r"\(far\) sees other data"):
        je.embed(f"{here}/g.zarr", 2, scheduler=cluster.address)

    with pytest.raises(ClusterError, match=rf"\(far\) cannot write to {here}"):
        je.simulate_mreg(**SMALL, output=f"{here}/new.zarr", scheduler=cluster.address)
    assert os.listdir() == ["g.zarr"]


@pytest.mark.parametrize("work", ["map", "pass"])
def test_a_late_worker_without_the_output_folder_is_left_out(
    site, far_site, work, monkeypatch, caplog
):
    cluster, here = site.cluster(workers=1), "/proc/self/cwd"
    monkeypatch.chdir(site.folder)

    def write(number):
        Path(here, f"{number}.out").touch()
        return Rows(np.array([number]))

    with runner_for(ClusterSettings(scheduler=cluster.address), None, False, [], [here]) as runner:
        far = cluster.add_worker("--name", "far", site=far_site)
        until(lambda: runner.n_threads == 2)
        if work == "map":
            numbers = [rows.values[0] for rows in runner.map(write, range(8), "writing")]
        else:
            one_pass = runner.map_reduce([partial(int, i) for i in range(8)], 2**29, keep=False)
            numbers = one_pass(write, [()] * 8, "writing").values.tolist()
    assert numbers == list(range(8))
    assert len(list(site.folder.glob("*.out"))) == 8
    assert not list(far_site.folder.glob("*.out"))
    assert f"(far) cannot write to {here}" in caplog.text
    assert far.running
    assert not list(site.folder.glob(".jointembed*"))


def test_a_worker_without_memory_for_a_block(site):
    cluster = site.cluster(workers=1)
    small = cluster.add_worker("--name", "small", "--memory-limit", "800MB")
    graphs = je.simulate_mreg(graphs=200, vertices=1000, chunk_size=200)
    with pytest.raises(ClusterError, match=r"\(small\) has 762.94 MiB.*--chunk-size"):
        je.embed(graphs, 2, scheduler=cluster.address)
    assert small.running


def test_an_unreachable_scheduler(site, cli, tmp_path):
    (tmp_path / "job.toml").write_text("[simulate]")
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        refusing, mute = (f"tcp://127.0.0.1:{s.getsockname()[1]}" for s in (closed, silent))
        others = [
            site.jointembed("simulate", "mreg", "-o", "g.zarr", "--scheduler", mute),
            site.jointembed("submit", "job.toml", "--scheduler", "not an address:x"),
            site.jointembed("submit", "job.toml", "--scheduler-file", "absent.json"),
        ]
        done = cli("submit", "job.toml", "--scheduler", refusing, fails=True)
        assert done.stderr.startswith(f"Error: Cannot reach a Dask scheduler at {refusing}.")
        for other in others:
            assert other.wait() == 1
            assert len(other.output.splitlines()) == 1, other.output
    assert {path.suffix for path in tmp_path.iterdir()} == {".toml", ".log"}
