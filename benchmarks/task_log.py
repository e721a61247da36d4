"""For `dask worker --preload`: a line in the file $TASK_LOG for each task that is begun."""

import os

from distributed import WorkerPlugin


class TaskLog(WorkerPlugin):
    def transition(self, key, start, finish, **details):
        if finish == "executing" and isinstance(key, tuple):
            with open(os.environ["TASK_LOG"], "a") as log:
                log.write(f"{key[0]} {key[1]}\n")


async def dask_setup(worker):
    await worker.plugin_add(TaskLog())
