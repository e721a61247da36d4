"""Drafts: the hidden neighbours in which outputs are written before they take their names.

A draft's name says which process on which host writes it. File locks may hold on one node only,
and S3 has none, so a draft counts as abandoned only on its own host, once that process has gone.
"""

import logging
import os
import re
import socket
import time
import uuid
import zlib
from contextlib import suppress

import psutil

from jointembed import progress
from jointembed.store.location import beside, files_in, filesystem, is_folder, names_in

# The first release's drafts name no writer.
_ENDING = r"(?:(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{8}\.partial"
_DAY = 24 * 3600


def new_draft(target: str) -> str:
    """Never the same twice, since workers of a killed run may still write to its draft."""
    return beside(target, f"{_host()}-{os.getpid()}-{uuid.uuid4().hex[:8]}.partial")


def drafts_of(target: str) -> list[str]:
    """The drafts of which something is left: the draft, or the output that it was to replace."""
    parent, name = os.path.split(target)
    pattern = re.compile(rf"\.{re.escape(name)}\.({_ENDING})(\.previous)?")
    found = filter(None, map(pattern.fullmatch, names_in(parent)))
    return sorted({beside(target, match[1]) for match in found})


def is_abandoned(draft: str) -> bool:
    writer = re.search(rf"\.{_ENDING}$", draft)
    return bool(writer and writer["host"] == _host() and has_ended(int(writer["pid"])))


def has_ended(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def mention_old(target: str) -> None:
    """Another host's drafts are for the user to delete."""
    for draft in drafts_of(target):
        fs, path = filesystem(draft)
        with suppress(OSError):  # it may go at any moment
            paths = [f"{path}/{name}" for name in files_in(draft)] if is_folder(draft) else [path]
            if paths and all(time.time() - fs.modified(p).timestamp() > _DAY for p in paths):
                message = f"{draft} has lain untouched for over a day. Delete it if no job runs."
                progress.note(message, logging.WARNING)


def _host() -> str:
    """Containers may share their host's name, and yet number their processes apart."""
    namespace = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return f"{zlib.crc32(f'{socket.gethostname()} {namespace}'.encode()):08x}"
