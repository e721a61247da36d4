"""A job's driver as a task on the cluster, so that the submitting process can go."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from distributed import Client, Security, fire_and_forget, get_worker, secede

from jointembed.cluster.connection import client_of
from jointembed.cluster.remote import entrance, sealed
from jointembed.cluster.waiting import patiently, require_scheduler


def start_on_cluster(drive: Callable[..., None], client: Client) -> Callable[[], None]:
    """Start `drive(client=, worker=)` on a worker. Returns a check that it has not failed.

    The scheduler starts it again on another worker if that one dies or leaves.
    """
    call, key = sealed(partial(_on_worker, drive)), f"driver-{uuid.uuid4().hex}"
    future = client.submit(entrance(), call, key=key, priority=10)
    fire_and_forget(future)

    def check() -> None:
        require_scheduler(client)
        if future.done():
            patiently(client, future.result, lambda: None)

    return check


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
    with client_of(worker.scheduler.address, security, patience=None) as client:
        drive(client=client, worker=worker.address)
