"""Everything that touches Dask.

The way in is `placement.runner_for`. It gives threads, or a `dask_runner.DaskRunner` on workers
that it starts (`local`) or reaches (`connection`) and checks (`preflight`). A job may first
start `slurm`. `remote` and `tasks` are the code that runs on workers, and `waiting` is how the
driver waits for it.
"""
