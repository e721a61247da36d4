"""The cores and memory that this process may use: its container's or Slurm job's, or the host's.

Dask reads the CPU affinity, RLIMIT_RSS and a container's cgroup. It does not find the cgroups that
Slurm nests, and not every site enforces those, so Slurm's own variables count as well.
"""

import os

import dask.system
import psutil


def usable_cores() -> int:
    cores = dask.system.cpu_count()
    slurm_cores = _slurm_number("CPUS_PER_TASK") or _slurm_number("CPUS_ON_NODE")
    return min(cores, slurm_cores) if slurm_cores else cores


def usable_memory() -> int:
    """In bytes."""
    from distributed.system import memory_limit  # `distributed` takes a quarter of a second

    limit = memory_limit()
    slurm_mebibytes = _slurm_number("MEM_PER_NODE")
    if not slurm_mebibytes:
        slurm_mebibytes = _slurm_number("MEM_PER_CPU") * _slurm_number("CPUS_ON_NODE")
    return min(limit, slurm_mebibytes * 2**20) if slurm_mebibytes else limit


def free_memory() -> int:
    """The bytes that this process can still take."""
    used = psutil.Process().memory_info().rss
    return min(psutil.virtual_memory().available, usable_memory() - used)


def _slurm_number(name: str) -> int:
    """The variable SLURM_`name`, or 0 if it is not set. To Slurm too, 0 means no limit."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0
