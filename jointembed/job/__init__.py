"""Jobs: a TOML file of stages, run into one folder, and resumed from it.

`control.submit` has `file` read the job into a `plan.Job` of `stages`, asks the `ledger` which of
them remain, takes a `claim` on the folder, and has the `driver` run them. `state` is the status
that the driver leaves there. A [sweep] table becomes one stage, which `sweep_grid` reads and
`sweep` runs. `names` tells several tables of one verb apart, and `drafting` writes a new job file.
"""

from jointembed.job.control import cancel, status, submit
from jointembed.job.state import Status

__all__ = ["Status", "cancel", "status", "submit"]
