"""Drafts: the hidden neighbours in which outputs are written before they take their names.

A draft's name says which process on which host writes it. File locks may hold on one node only,
and S3 has none, so a draft counts as abandoned only on its own host, once that process has gone.
"""

import logging
import os
import re
import socket
import sys
import time
import uuid
import zlib
from contextlib import suppress

import psutil

from jointembed import progress
from jointembed.store.location import beside, exists, files_in, filesystem, is_folder, names_in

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
        left = draft if exists(draft) else f"{draft}.previous"
        fs, path = filesystem(left)
        with suppress(OSError):  # it may go at any moment
            paths = [f"{path}/{name}" for name in files_in(left)] if is_folder(left) else [path]
            if paths and all(time.time() - fs.modified(p).timestamp() > _DAY for p in paths):
                message = f"{left} has lain untouched for over a day. Delete it if no job runs."
                progress.note(message, logging.WARNING)


def _host() -> str:
    """Containers share their host's name but not its processes, and users may not see others'."""
    namespace = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    user = 0 if sys.platform == "win32" else os.getuid()
    return f"{zlib.crc32(f'{socket.gethostname()} {namespace} {user}'.encode()):08x}"
