"""Linux's namespaces, for a disk that fills up and for a container. Neither needs root."""

import ctypes
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from tests.cluster.processes import forking

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWPID = 0x20000, 0x10000000, 0x20000000
MS_REC, MS_PRIVATE = 0x4000, 0x40000


def on_small_disk(folder, kibibytes, function):
    """`function(folder)`, in a process that sees a disk of this size there."""
    return _in_new_process(_with_small_disk, folder, kibibytes, function)


def in_container(function, *arguments):
    """`function(*arguments)` as text, in a process with this host's name and not its processes."""
    return _in_new_process(_with_own_processes, function, arguments)


def fill(folder):
    """Leave no room on the disk."""
    with open(folder / "filler", "wb", buffering=0) as file:
        file.write(bytes(shutil.disk_usage(folder).free))
    assert shutil.disk_usage(folder).free == 0


class _Unavailable(Exception):
    pass


def _in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, forking()) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except _Unavailable as reason:
            pytest.skip(f"namespaces are not available: {reason}")


def _system_call(name, *arguments):
    call = getattr(ctypes.CDLL(None, use_errno=True), name, None)
    if call is None or call(*arguments):
        raise _Unavailable(f"{name}: {os.strerror(ctypes.get_errno())}")


def _unshare(flags):
    user, group = os.getuid(), os.getgid()
    _system_call("unshare", flags | CLONE_NEWNS | (CLONE_NEWUSER if user else 0))
    if user:
        try:
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        except OSError as error:
            raise _Unavailable(error) from None
    # So that no mount is seen outside.
    _system_call("mount", None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None)


def _mount(kind, folder, options=""):
    _system_call("mount", kind, os.fsencode(folder), kind, ctypes.c_ulong(0), options.encode())


def _with_small_disk(folder, kibibytes, function):
    _unshare(0)
    _mount(b"tmpfs", folder, f"size={kibibytes}k")
    return function(folder)


def _with_own_processes(function, arguments):
    _unshare(CLONE_NEWPID)
    reader, writer = os.pipe()
    if os.fork() == 0:  # only a child is in the new namespace
        try:
            _mount(b"proc", "/proc")
            os.write(writer, str(function(*arguments)).encode())
        except _Unavailable:
            os._exit(1)
        finally:
            os._exit(0)
    os.close(writer)
    if os.wait()[1]:
        raise _Unavailable("/proc cannot be mounted")
    return os.read(reader, 2**16).decode()
