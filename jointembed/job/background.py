"""A detached driver on this machine, for jobs that start their own workers."""

import logging
import os
import pickle
import signal
import subprocess
import sys
import warnings
from collections.abc import Callable

from jointembed.cluster.local import OWN_SESSION, child_environment
from jointembed.errors import JointEmbedError


def start_in_background(drive: Callable[[], None], logs: str) -> Callable[[], None]:
    """Start `drive` in a process that outlives this one, with its log in the folder `logs`.

    Returns a function that raises if that process has failed.
    """
    os.makedirs(logs, exist_ok=True)
    log = os.path.join(logs, "driver.log")
    with open(log, "ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.main()"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=child_environment(),
            **OWN_SESSION,
        )
    assert process.stdin
    with process.stdin as pipe:
        pickle.dump(drive, pipe)

    def raise_if_failed() -> None:
        exit_code = process.poll()  # None while it runs
        if exit_code:
            raise JointEmbedError(f"The job's driver could not start. See {log}.")

    return raise_if_failed


def main() -> None:
    """The detached process: it calls the function that arrives, pickled, on standard input."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("jointembed").setLevel(logging.INFO)
    warnings.showwarning = lambda message, *details, **more: logging.warning("Warning: %s", message)
    # `kill` then acts as Ctrl-C does, so that the status records the interruption.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        drive = pickle.load(sys.stdin.buffer)
        drive()
    except JointEmbedError as error:
        sys.exit(f"Error: {error}")
