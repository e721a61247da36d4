"""Jobs: a TOML file of stages, run into one folder, and resumed from it."""

from jointembed.job.control import cancel, status, submit
from jointembed.job.state import Status

__all__ = ["Status", "cancel", "status", "submit"]
