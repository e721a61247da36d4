"""Reaching a Dask scheduler."""

import json
import logging
import os
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, Security
from distributed.utils import silence_logging_cmgr

from jointembed.cluster.waiting import in_thread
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
