"""The cores and memory that this process may use: its container's or Slurm job's, or the host's.

Dask reads the CPU affinity, RLIMIT_RSS and a container's cgroup. It does not find the cgroups that
Slurm nests, and not every site enforces those, so Slurm's own variables count as well.
"""

import os

import dask.system
import psutil


def usable_cores() -> int:
    cores = dask.system.cpu_count()
    return min(cores, _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or cores)


def usable_memory() -> int:
    """In bytes. This imports `distributed`, which takes a quarter of a second."""
    from distributed.system import memory_limit

    limit = memory_limit()
    mebibytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    return min(limit, mebibytes * 2**20 or limit)


def free_memory() -> int:
    """The bytes that this process can still take."""
    used = psutil.Process().memory_info().rss
    return min(psutil.virtual_memory().available, usable_memory() - used)


def _slurm(name: str) -> int:
    """0 if it is not set. Slurm too means "no limit" by 0, as in --mem=0."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0
