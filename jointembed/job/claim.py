"""One driver at a time in a folder, on a shared disk or on S3, where there are no locks.

Runs are numbered. A driver owns the folder by creating the next run's status file, which only
one can do, and keeps it by rewriting that file. One that finds a later run stops.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from jointembed import progress
from jointembed.errors import InputError, JointEmbedError, recorded_warnings
from jointembed.job.state import (
    Driver,
    Status,
    cancel_file,
    latest_run,
    latest_status,
    run_file,
    write_record,
)
from jointembed.store.location import accessing, create, exists

_BEAT = 1.0  # seconds
_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "FSSPEC_S3_SECRET")


class Cancelled(BaseException):
    """Ends a driver's work. As with KeyboardInterrupt, nothing on the way may swallow it."""


class Claim:
    def __init__(self, status: Status) -> None:
        self.status = status
        self._lock = threading.Lock()
        self._checked = 0.0
        self._stop: str | None = None

    def publish(self) -> None:
        """Write the status, and learn whether to stop."""
        with self._lock:
            if latest_run(self.status.folder) > self.status.run:
                self._stop = "Another driver has taken over the job's folder."
            elif exists(cancel_file(self.status)):
                self._stop = "The job was cancelled. Submit it again to resume it."
            self._checked = self.status.updated = time.time()
            write_record(self.status, run_file(self.status.folder, self.status.run))

    def check(self) -> None:
        # After a sleep, such as a laptop's, the folder may be someone else's.
        if time.time() - self._checked > 10 * _BEAT:
            self.publish()
        if self._stop:
            raise Cancelled(self._stop)

    def listen(self, activity: str, done: int, total: int) -> None:
        self.status.progress = progress.describe(activity, done, total)
        self.check()

    def beat(self, until: threading.Event) -> None:
        while not until.wait(_BEAT):
            with suppress(Exception):  # a lasting fault is raised by `check`
                self.publish()


def require_idle(folder: str) -> Status | None:
    """The last run's status, unless it is still running."""
    while (last := latest_status(folder)) and last.state == "running":
        if last.age < 5 * _BEAT:
            raise _busy(folder, last.driver)
        progress.report("waiting to see whether the last driver is alive", 0, 0)
        time.sleep(_BEAT)
    return last


@contextmanager
def claimed(status: Status, worker: str | None = None) -> Iterator[Claim]:
    """Own the folder, keep `status` up to date in it, and record how the block ends.

    A status that names a submission goes on with that one, whose driver handed over or died.
    """
    claim = Claim(_next_run(status, worker))
    status, ended = claim.status, threading.Event()
    heart = threading.Thread(target=claim.beat, args=(ended,), daemon=True)
    try:
        heart.start()
        with progress.listening(claim.listen), recorded_warnings(status.warnings):
            claim.check()
            yield claim
        status.end("finished")
    except Cancelled as reason:
        status.end("cancelled")
        raise JointEmbedError(str(reason)) from None
    except Exception as error:
        status.end("failed")
        known = isinstance(error, JointEmbedError | OSError)
        status.error = _without_secrets(str(error) if known else repr(error))
        raise
    except BaseException:
        status.end("interrupted")
        raise
    finally:
        ended.set()
        with suppress(JointEmbedError, OSError):  # on a full disk, the first error matters more
            claim.publish()


def _next_run(status: Status, worker: str | None) -> Status:
    folder = status.folder
    last = latest_status(folder) if status.submission else require_idle(folder)
    if status.submission and (last is None or last.submission not in (status.submission, "")):
        raise JointEmbedError(f"{folder} has passed to another submission.")
    status = status.model_copy(deep=True)
    status.run = last.run + 1 if last else 1
    status.submission = status.submission or uuid.uuid4().hex[:12]
    status.driver = Driver(host=socket.gethostname(), pid=os.getpid(), worker=worker)
    status.updated = time.time()
    with accessing(folder, "write"):
        if create(run_file(folder, status.run), status.model_dump_json().encode()):
            return status
    raise _busy(folder, None)


def _busy(folder: str, driver: Driver | None) -> InputError:
    return InputError(
        f"A job is already running in {folder}{f' ({driver})' if driver else ''}. "
        "Follow it with `jointembed status`, or stop it with `jointembed cancel`."
    )


def _without_secrets(message: str) -> str:
    for secret in filter(None, map(os.environ.get, _SECRETS)):
        message = message.replace(secret, "***")
    return message
