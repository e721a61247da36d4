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

# HOST-PID-RANDOM.partial. Format 1's drafts name no writer.
_ENDING = r"(?:(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{8}\.partial"
# A draft untouched for this long gets a warning. Sooner would name the drafts of long jobs.
_STALE_SECONDS = 24 * 3600


def new_draft(target: str) -> str:
    """Never the same twice, since workers of a killed run may still write to its draft."""
    return beside(target, f"{host_digest()}-{os.getpid()}-{uuid.uuid4().hex[:8]}.partial")


def drafts_of(target: str) -> list[str]:
    """The drafts of which something is left: the draft, or the output that it was to replace."""
    parent, name = os.path.split(target)
    pattern = re.compile(rf"\.{re.escape(name)}\.({_ENDING})(\.previous)?")
    matches = [pattern.fullmatch(neighbour) for neighbour in names_in(parent)]
    return sorted({beside(target, match[1]) for match in matches if match})


def is_abandoned(draft: str) -> bool:
    writer = re.search(rf"\.{_ENDING}$", draft)
    return bool(writer and writer["host"] == host_digest() and has_ended(int(writer["pid"])))


def has_ended(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def warn_of_stale_drafts(target: str) -> None:
    """Another host's drafts are for the user to delete."""
    for draft in drafts_of(target):
        leftover = draft if exists(draft) else f"{draft}.previous"
        with suppress(OSError):  # it may go at any moment
            if _is_stale(leftover):
                message = f"{leftover} has lain untouched for over a day. Delete it if no job runs."
                progress.note(message, logging.WARNING)


def _is_stale(location: str) -> bool:
    fs, path = filesystem(location)
    files = [f"{path}/{name}" for name in files_in(location)] if is_folder(location) else [path]
    ages = (time.time() - fs.modified(file).timestamp() for file in files)
    return bool(files) and all(age > _STALE_SECONDS for age in ages)


def host_digest() -> str:
    """A digest of the host's name, its process namespace and the user.

    Containers share their host's name but not its processes, and users may not see each other's.
    """
    namespace = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    user = 0 if sys.platform == "win32" else os.getuid()
    return f"{zlib.crc32(f'{socket.gethostname()} {namespace} {user}'.encode()):08x}"
