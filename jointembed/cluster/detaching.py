"""Moving a job's driver on to one of a cluster's workers."""

import time
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from distributed import Client, Security, fire_and_forget, get_worker, secede

from jointembed.cluster.connection import client_of
from jointembed.cluster.remote import entrance, sealed
from jointembed.cluster.stalls import timeout_seconds
from jointembed.cluster.waiting import Watch, patiently

# Puts the driver ahead of any tasks that are waiting on the cluster.
_PRIORITY = 10


def start_on_cluster(
    drive: Callable[..., None], find_fault: Callable[[], str | None], client: Client
) -> Callable[[], None]:
    """Start `drive(client=, worker=)` on a worker where `find_fault()` gives None.

    The scheduler starts it again on another worker if that one dies or leaves. Returns a function
    that raises if the driver has failed or cannot start; call it every `waiting.TICK_SECONDS`.
    """
    key = f"driver-{uuid.uuid4().hex}"
    task = _driver_task(sealed(partial(_drive_here, drive)), sealed(find_fault))
    future = client.submit(task, key=key, priority=_PRIORITY)
    fire_and_forget(future)
    watch = Watch(client, tag=key)

    def raise_if_failed() -> None:
        watch.tick()
        if future.done():
            patiently(client, future.result, report=lambda: None)

    return raise_if_failed


def _driver_task(drive: bytes, find_fault: bytes) -> Callable[..., None]:
    """The task that runs the driver or, on a worker that is unfit for it, passes it to another.

    Dask may restart it on any worker, even one that joined after the checks and has no jointembed.
    So it is nested, to be pickled by value, and uses only the standard library and Dask.
    """
    enter = entrance()
    patience = timeout_seconds("stall-timeout")

    def run_driver(unfit: frozenset[str] = frozenset()) -> None:
        worker: Any = get_worker()
        secede()  # give the thread's place to the tasks that the driver will wait for
        # `worker_client` would look for a client's certificate, and workers have only their own.
        security = Security(
            require_encryption=worker.security.require_encryption,
            tls_ca_file=worker.security.tls_ca_file,
            tls_client_cert=worker.security.tls_worker_cert,
            tls_client_key=worker.security.tls_worker_key,
        )
        try:
            fault = enter(find_fault)
        except ImportError as error:
            fault = f"lacks the job's code. {error}"
        if fault is None:
            enter(drive, security)
            return

        unfit |= {worker.address}
        deadline = time.monotonic() + patience
        with Client(worker.scheduler.address, security=security, set_as_default=False) as client:
            while not (others := client.nthreads().keys() - unfit):
                if time.monotonic() > deadline:
                    raise RuntimeError(f"No worker can run the job's driver. This one {fault}")
                time.sleep(0.25)
            # The restriction is loose, so that the driver outlives all of those workers.
            future = client.submit(
                run_driver,
                unfit,
                key=f"driver-{uuid.uuid4().hex}",
                priority=_PRIORITY,
                workers=list(others),
                allow_other_workers=True,
            )
            fire_and_forget(future)

    return run_driver


def _drive_here(drive: Callable[..., None], security: Security) -> None:
    worker = get_worker()
    with client_of(worker.scheduler.address, security, timeout=None) as client:
        drive(client=client, worker=worker.address)
