"""Everything that touches Dask.

The way in is `placement.runner_for`. It gives threads, or a `dask_runner.DaskRunner` on workers
that it starts (`local`) or reaches (`connection`). `preflight` checks those, and `roster` keeps
the verdicts. A job may first start `slurm`, or move its driver to a worker (`detaching`). `shares`
makes the tasks of a pass, and `submission` sends tasks. `remote` and `tasks` are the code that runs
on workers. `waiting` is how the driver waits for it, and `stalls` finds the waits that would never
end.
"""
