"""Reaching a Dask scheduler, and moving a job's driver on to one of its workers."""

import json
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, Security, fire_and_forget, get_worker, secede
from distributed.utils import silence_logging_cmgr

from jointembed.cluster.remote import entrance, sealed
from jointembed.cluster.waiting import in_thread, patiently, require_scheduler
from jointembed.errors import ClusterError, InputError
from jointembed.settings import ClusterSettings

# For the first contact; a busy scheduler gets Dask's longer limit later. Longer forgives a slower
# network, and takes longer to report a wrong address.
_CONTACT_SECONDS = 5


@contextmanager
def connect(settings: ClusterSettings) -> Iterator[Client]:
    """A client of the scheduler that the settings name, or else Dask's configuration."""
    if settings.scheduler_file:
        address = _address_in(settings.scheduler_file)
    else:
        address = settings.scheduler or dask.config.get("scheduler-address")
    security: Any = _security(settings)
    if security.require_encryption and "://" not in address:
        address = f"tls://{address}"
    if address.startswith("tls://") and not security.tls_ca_file:
        raise InputError(
            f"{address} needs certificates. Give --tls-ca-file, --tls-cert and --tls-key."
        )
    with silence_logging_cmgr(logging.CRITICAL), client_of(address, security) as client:
        yield client


@contextmanager
def client_of(
    address: str, security: Security | None = None, timeout: float | None = _CONTACT_SECONDS
) -> Iterator[Client]:
    """A client that neither its start nor its end can hang. No `timeout` means Dask's own."""
    attempt = in_thread(lambda: Client(address, security=security, set_as_default=False))
    try:
        client = attempt.result(timeout)
    except Exception as error:
        suspect = "the certificates" if address.startswith("tls://") else "whether it uses tls://"
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address}. Check the address, that `dask scheduler` "
            f"is running there, and {suspect}."
        ) from error
    try:
        yield client
    finally:
        wait([in_thread(client.close)], _CONTACT_SECONDS)


def _address_in(file: str) -> str:
    """A scheduler that was started a moment ago may not have written its file yet."""
    deadline = time.monotonic() + _CONTACT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return json.loads(Path(file).expanduser().read_bytes())["address"]
        time.sleep(0.1)
    raise ClusterError(
        f"There is no scheduler file at {file}. `dask scheduler --scheduler-file` writes one."
    )


def _security(settings: ClusterSettings) -> Security:
    """Dask's own TLS configuration, with any files that the settings name."""
    named = {
        "tls_ca_file": settings.tls_ca_file,
        "tls_client_cert": settings.tls_cert,
        "tls_client_key": settings.tls_key,
    }
    files = {key: os.path.expanduser(path) for key, path in named.items() if path}
    for path in files.values():
        if not os.path.isfile(path):
            raise InputError(f"The TLS file {path} does not exist.")
    return Security(**files)


def start_on_cluster(drive: Callable[..., None], client: Client) -> Callable[[], None]:
    """Start `drive(client=, worker=)` on a worker. Returns a function that raises if it failed.

    The scheduler starts it again on another worker if that one dies or leaves.
    """
    call = sealed(partial(_on_worker, drive))
    # The priority puts it ahead of any tasks that are waiting on the cluster.
    future = client.submit(entrance(), call, key=f"driver-{uuid.uuid4().hex}", priority=10)
    fire_and_forget(future)

    def raise_if_failed() -> None:
        require_scheduler(client)
        if future.done():
            patiently(client, future.result, report=lambda: None)

    return raise_if_failed


def _on_worker(drive: Callable[..., None]) -> None:
    worker: Any = get_worker()
    secede()  # give the thread's place to the tasks that the driver will wait for
    # Dask's `worker_client` would look for a client's certificate, and workers have only their own.
    security = Security(
        require_encryption=worker.security.require_encryption,
        tls_ca_file=worker.security.tls_ca_file,
        tls_client_cert=worker.security.tls_worker_cert,
        tls_client_key=worker.security.tls_worker_key,
    )
    with client_of(worker.scheduler.address, security, timeout=None) as client:
        drive(client=client, worker=worker.address)
