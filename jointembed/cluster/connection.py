"""Reaching a scheduler, or starting local workers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client, LocalCluster

from jointembed.errors import ClusterError
from jointembed.settings.base import ClusterSettings


@contextmanager
def connect(settings: ClusterSettings, client: Client | None, workers: int) -> Iterator[Client]:
    if client is not None:
        yield client
    elif settings.scheduler:
        try:
            client = Client(settings.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"Cannot reach a Dask scheduler at {settings.scheduler}. "
                "Check the address, and that `dask scheduler` is running there."
            ) from error
        with client:
            yield client
    else:
        with (
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=settings.memory_limit or "auto",
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                silence_logs=logging.CRITICAL,
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client
