"""One driver at a time in a folder, on a shared disk or on S3, where there are no locks.

Runs are numbered. A driver owns the folder by creating the next run's status file, which only
one can do, and keeps it by rewriting that file at every heartbeat. One that finds a later run
stops.
"""

import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jointembed import progress
from jointembed.errors import InputError, JointEmbedError, recorded_warnings
from jointembed.job.state import (
    Driver,
    Status,
    cancel_file,
    latest_run,
    latest_status,
    reserve_file,
    run_file,
    write_record,
)
from jointembed.store.location import accessing, create, exists, is_remote, remove

# Between heartbeats. Longer asks less of the disk or of S3, and makes `status` and `cancel` lag.
_BEAT_SECONDS = 1.0
# A status this fresh is taken to have a live driver. Longer refuses more submissions at once, and
# wrongly refuses more of those that follow a crash on another machine.
_FRESH_SECONDS = 5 * _BEAT_SECONDS
# With no heartbeat for this long, a driver looks at its folder before it goes on. It must be well
# under `state.SILENCE`, after which another may take over. Shorter waits more on a slow disk.
_OVERDUE_SECONDS = 10 * _BEAT_SECONDS
# Held on a disk until a run ends, so that its last status can say that the disk is full.
_RESERVE_BYTES = 2**15
_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "FSSPEC_S3_SECRET")


class Cancelled(BaseException):
    """Ends a driver's work. As with KeyboardInterrupt, nothing on the way may swallow it."""


class Claim:
    """A driver's hold on its folder. One thread publishes the status, while another works."""

    def __init__(self, status: Status) -> None:
        self.status = status
        self._lock = threading.Lock()
        self._meter = progress.Meter()
        self._last_beat = 0.0
        self._reason_to_stop: str | None = None
        self._inodes = _inodes_from(status.folder)

    def publish(self) -> None:
        """Write the status, and learn whether to stop."""
        folder, run = self.status.folder, self.status.run
        with self._lock:
            newest_run = latest_run(folder)
            if newest_run < run and self.has_lost_folder():
                self._reason_to_stop = _moved(folder)
                return  # writing would make the folder anew
            if newest_run > run:
                self._reason_to_stop = "Another driver has taken over the job's folder."
            elif exists(cancel_file(self.status)):
                self._reason_to_stop = "The job was cancelled. Submit it again to resume it."
            self.status.updated = time.time()
            write_record(self.status, run_file(folder, run))
            self._last_beat = self.status.updated

    def has_lost_folder(self) -> bool:
        """Whether the folder has been moved or deleted."""
        with suppress(JointEmbedError, OSError):  # what is out of reach may still be there
            return not exists(run_file(self.status.folder, self.status.run))
        return False

    def remove_stray_folders(self) -> None:
        """Remove the empty folders that a write which was under way has made in the former place.

        The job's folder would otherwise land inside them, if it were moved back.
        """
        for folder, inode in self._inodes.items():
            with suppress(OSError):  # it is not there, or not empty
                if folder.stat().st_ino != inode:
                    folder.rmdir()

    def stop_if_asked(self) -> None:
        """Raise `Cancelled` if the job was cancelled, or if the folder is not this driver's."""
        # After a sleep, such as a laptop's, the folder may be someone else's.
        if time.time() - self._last_beat > _OVERDUE_SECONDS:
            self.publish()
        # A disk is quick to ask, so a move is noticed before anything more is written.
        if not is_remote(self.status.folder) and self.has_lost_folder():
            raise Cancelled(_moved(self.status.folder))
        if self._reason_to_stop:
            raise Cancelled(self._reason_to_stop)

    def on_progress(self, activity: str, done: int, total: int) -> None:
        self.status.progress = self._meter.read(activity, done, total, time.monotonic())
        self.stop_if_asked()

    def beat_until(self, ended: threading.Event) -> None:
        while not ended.wait(_BEAT_SECONDS):
            with suppress(Exception):  # a lasting fault is raised by `stop_if_asked`
                self.publish()


def require_idle(folder: str) -> Status | None:
    """The status of the folder's last run, if it had any. Refuses a folder whose driver lives.

    If that driver has only just gone quiet, this waits until it speaks again or counts as gone.
    """
    last = latest_status(folder)
    while last and last.state == "running":
        if last.age < _FRESH_SECONDS:
            raise _already_running(folder, last.driver)
        progress.report("waiting to see whether the last driver is alive", 0, 0)
        time.sleep(_BEAT_SECONDS)
        last = latest_status(folder)
    return last


@contextmanager
def claimed(status: Status, worker: str | None = None) -> Iterator[Claim]:
    """Own the folder, keep a copy of `status` up to date in it, and record how the block ends.

    A status that names a submission goes on with that one, whose driver handed over or died.
    `worker` is the address of the Dask worker that this process is, if it is one.
    """
    status = _start_next_run(status, worker)
    claim = Claim(status)
    ended = threading.Event()
    heartbeat = threading.Thread(target=claim.beat_until, args=(ended,), daemon=True)
    try:
        heartbeat.start()
        with progress.listening(claim.on_progress), recorded_warnings(status.warnings):
            claim.stop_if_asked()
            yield claim
        status.end("finished")
    except Cancelled as reason:
        status.end("cancelled")
        raise JointEmbedError(str(reason)) from None
    except Exception as error:
        status.end("failed")
        if claim.has_lost_folder():  # the error is only what followed from that
            raise JointEmbedError(_moved(status.folder)) from error
        is_for_users = isinstance(error, JointEmbedError | OSError)
        status.error = _without_secrets(str(error) if is_for_users else repr(error))
        raise
    except BaseException:
        status.end("interrupted")
        raise
    finally:
        ended.set()
        _release_reserve(status)
        with suppress(JointEmbedError, OSError):  # the first error matters more
            claim.publish()
        if claim.has_lost_folder():
            claim.remove_stray_folders()


def _inodes_from(folder: str) -> dict[Path, int]:
    """Of a folder on a disk and then of each above it, to tell them from later namesakes."""
    if is_remote(folder):
        return {}
    return {path: path.stat().st_ino for path in [Path(folder), *Path(folder).parents]}


def _moved(folder: str) -> str:
    return (
        f"{folder} was moved or deleted while the job ran. Submit the job again where it lies now."
    )


def _start_next_run(status: Status, worker: str | None) -> Status:
    """Create the next run's status file, with this process as its driver, and return its status."""
    folder = status.folder
    if status.submission:
        last = latest_status(folder)
        # A run that is claimed but not yet written has no submission.
        if last is None or last.submission not in (status.submission, ""):
            raise JointEmbedError(f"{folder} has passed to another submission.")
    else:
        last = require_idle(folder)
    status = status.model_copy(deep=True)
    status.run = last.run + 1 if last else 1
    status.submission = status.submission or uuid.uuid4().hex[:12]
    status.driver = Driver.this_process(worker)
    status.updated = time.time()
    with accessing(folder, "write"):
        _hold_reserve(status)
        was_first = create(run_file(folder, status.run), status.model_dump_json().encode())
    if not was_first:
        raise _already_running(folder, None)
    return status


def _hold_reserve(status: Status) -> None:
    if not is_remote(status.folder):
        create(reserve_file(status), os.urandom(_RESERVE_BYTES))  # a disk may compress zeros


def _release_reserve(status: Status) -> None:
    if not is_remote(status.folder):
        with suppress(OSError):
            remove(reserve_file(status))


def _already_running(folder: str, driver: Driver | None) -> InputError:
    where = f"{folder} ({driver})" if driver else folder
    return InputError(
        f"A job is already running in {where}. "
        "Follow it with `jointembed status`, or stop it with `jointembed cancel`."
    )


def _without_secrets(message: str) -> str:
    for variable in _SECRETS:
        secret = os.environ.get(variable)
        if secret:
            message = message.replace(secret, "***")
    return message
