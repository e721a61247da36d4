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
    """Start `drive` in a process that outlives this one. Returns a check that it has not failed."""
    os.makedirs(logs, exist_ok=True)
    log = os.path.join(logs, "driver.log")
    with open(log, "ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=child_environment(),
            **OWN_SESSION,
        )
    assert process.stdin
    with process.stdin as pipe:
        pickle.dump(drive, pipe)

    def check() -> None:
        if process.poll():
            raise JointEmbedError(f"The job's driver could not start. See {log}.")

    return check


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("jointembed").setLevel(logging.INFO)
    warnings.showwarning = lambda message, *details, **more: logging.warning("Warning: %s", message)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        pickle.load(sys.stdin.buffer)()
    except JointEmbedError as error:
        sys.exit(f"Error: {error}")
